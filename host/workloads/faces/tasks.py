"""Enrolling and identifying the user's own faces."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from host.workloads.faces.builds import BEST, Recogniser
from host.workloads.faces.images import read_faces, refuse_unreadable
from host.workloads.faces.model import MAX_FACES, Method, Model
from host.workloads.model_files import is_model, load_model, save_model
from target_sim.boards import BoardLike
from target_sim.errors import InputError
from target_sim.report.document import Bullets, Document, Reportable, Section, Table
from target_sim.report.units import format_seconds
from target_sim.run import Run

PROBES_A_CALL = 400
"""4 MB of raw images, which leaves room in SDRAM for the largest gallery."""


def _time(runs: list[Run]) -> dict[str, Any]:
    timed = runs[0].cycles is not None
    totals = {
        name: sum(getattr(run, name) for run in runs) if timed else None for name in ("cycles", "seconds")
    }
    return {"board": runs[0].board.name, **totals}


def _took(time: dict[str, Any]) -> str:
    cost = f" in {format_seconds(time['seconds'])} ({time['cycles']:,} cycles)" if time["cycles"] else ""
    return f"on {time['board']}{cost}"


def _unreadable(problems: list[str]) -> list[Section]:
    return [Section("Unreadable, and left out", [Bullets(problems)])] if problems else []


@dataclass(frozen=True)
class Enrolment(Reportable):
    model: Model
    path: Path
    time: dict[str, Any]
    unreadable: list[str]

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema": 1,
            "model": str(self.path),
            "faces": len(self.model.images),
            "people": list(dict.fromkeys(self.model.people)),
            "method": asdict(self.model.method) | {"components": len(self.model.weights)},
            **self.time,
            "unreadable": self.unreadable,
        }

    def document(self, full: bool = False) -> Document:
        model, method = self.model, self.model.method
        assumptions = [
            f"{method.size} pixels, {method.kernel} kernel, {len(model.weights)} components, fixed point.",
            f"The kernel matrix ran {_took(self.time)}. Its eigenvectors come from the host.",
        ]
        verdict = f"Enrolled {len(model.images)} faces of {len(set(model.people))} people in {self.path}."
        return Document("faces enrol", verdict, assumptions, _unreadable(self.unreadable))


class Match(NamedTuple):
    image: str
    person: str
    distance: float


@dataclass(frozen=True)
class Identification(Reportable):
    matches: list[Match]
    time: dict[str, Any]
    unreadable: list[str]

    def to_dict(self) -> dict[str, Any]:
        matches = [match._asdict() for match in self.matches]
        return {"schema": 1, "matches": matches, **self.time, "unreadable": self.unreadable}

    def document(self, full: bool = False) -> Document:
        rows = [(image, person, f"{distance:.3f}") for image, person, distance in self.matches]
        table = Section("Matches", [Table(("Image", "Person", "Distance"), rows, left=(0, 1))])
        verdict = f"Identified {len(rows)} {'image' if len(rows) == 1 else 'images'} {_took(self.time)}."
        caution = "Every image gets the nearest enrolled person, a stranger's too: a large distance is the only sign."
        return Document("faces identify", verdict, [caution], [table, *_unreadable(self.unreadable)])


def enrol(
    source: Path, path: Path, method: Method, board: BoardLike = "host", skip_unreadable: bool = False
) -> Enrolment:
    """Trains on a folder or zip that has a folder for each person, and saves the model at `path`."""
    if not source.exists():
        raise InputError("no such folder or zip", source)
    if path.is_file() and path.stat().st_size and not is_model(path):
        raise InputError(
            "this file is not a model, and would be lost", path, fix="Give the model another name."
        )
    faces = read_faces([source], MAX_FACES)
    if not skip_unreadable:
        refuse_unreadable(faces, "Remove them, or pass --skip-unreadable.")
    layout = "Put each person's images in a folder named after them."
    if len(set(faces.people)) < 2:
        raise InputError("there are fewer than two people to tell apart", source, fix=layout)
    folders = {Path(name).parent for name in faces.names}
    for name in faces.names:
        if any(Path(name).parent in folder.parents for folder in folders):
            raise InputError(
                "this image lies beside the people's folders, so whose it is is unknown", name, fix=layout
            )
    model, run = Recogniser(BEST, method, board).enrol(faces.images, faces.people)
    save_model(path, model, "faces")
    return Enrolment(model, path, _time([run]), faces.unreadable)


def identify(sources: Iterable[Path], path: Path, board: BoardLike = "host") -> Identification:
    """Names the nearest enrolled person for each image that can be read."""
    model, faces = load_model(path, Model, "faces"), read_faces(sources)
    if not faces.names:
        refuse_unreadable(faces, "")
    recogniser = Recogniser(BEST, model.method, board)
    starts = range(0, len(faces.names), PROBES_A_CALL)
    found = [recogniser.recognise(model, faces.images[start : start + PROBES_A_CALL]) for start in starts]
    nearest = [
        (model.people[t], float(d))
        for part in found
        for t, d in zip(part.templates, part.distances, strict=True)
    ]
    matches = [Match(name, *match) for name, match in zip(faces.names, nearest, strict=True)]
    return Identification(matches, _time([part.run for part in found]), faces.unreadable)
