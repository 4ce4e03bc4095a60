"""`target-sim run gait`."""

import os
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import click
import cv2
import numpy as np

from host.cli.options import protect
from host.workloads import commands, inputs
from host.workloads.gait import features, model, network, template
from host.workloads.gait.recordings import Recording, each_recording
from host.workloads.gait.walks import Walk, find_walks
from host.workloads.model_files import load_model, save_model
from host.workloads.targets import Target
from target_sim.errors import InputError
from target_sim.report.document import Document, Section, Table

command = click.Group("gait", help="Enrol people from side views of their walks, then identify new walks.")


def draw(walk: Walk, caption: str) -> np.ndarray:
    """One step's contours and skeletons, then the mean silhouette with the rows that we compare in yellow."""
    panels = []
    for figure in features.figures(walk.masks[np.arange(4) * walk.step_frames // 4]):
        panel = np.repeat(figure[..., None] * np.uint8(90), 3, 2)
        panel[features.contour(figure) > 0], panel[features.thin(figure) > 0] = (80, 170, 255), (255, 80, 60)
        panels.append(panel)
    mean = np.repeat(255 * template.mean_silhouette(walk.masks)[..., None], 3, 2).astype(np.uint8)
    mean[template.ROWS, :, 2] = 0
    sized = [cv2.resize(each, (each.shape[1] * 160 // len(each), 160)) for each in (*panels, mean)]
    return commands.tile(np.hstack(sized), caption)


def _walks(recordings: list[Recording], left_out: inputs.LeftOut) -> list[tuple[Path, Walk]]:
    """A file that cannot be read stops everything."""
    walks = []
    for path, read in recordings:
        with inputs.about(path):
            frames = read(left_out)
        with left_out.attempt(path):
            walks += [(path, walk) for walk in find_walks(frames)]
    left_out.require(walks)
    return walks


def _owners(folder: Path, paths: list[Path]) -> dict[Path, str]:
    """The first part of each path that is not common to all, as a zip often wraps its content in a folder."""
    root = Path(os.path.commonpath([path.absolute() for path in paths]))
    if len(paths) < 2 or root in [path.absolute() for path in paths]:
        raise InputError(
            "the walks are of a single class", folder, fix="Give each person a folder of their own."
        )
    names = {path: Path(path.absolute().relative_to(root).parts[0]) for path in paths}
    if root != folder.absolute() and all(path.absolute().parent == root for path in paths):
        cause = f"everything is in '{root.name}', so the walks are of a single class"
        raise InputError(cause, folder, fix="Give the folder that holds one folder for each person.")
    return {
        path: click.format_filename(name.stem if name.suffix.lower() in inputs.VIDEO_SUFFIXES else name.name)
        for path, name in names.items()
    }


@command.command()
@click.argument("folder", type=commands.FILE)
@commands.model_option
@click.option(
    "--training",
    type=click.Choice(network.TRAININGS),
    default="swarm-start",
    help="For the paper's network [swarm-start].",
)
@commands.only_option
@commands.seed_option
@commands.shows_outcome
def train(folder: Path, output: str, training: network.Training, only: str, seed: int) -> commands.Outcome:
    """Enrol the people in FOLDER, which may be a zip.

    It holds a folder for each person, and that holds videos, or folders of frames or of silhouettes.
    """
    recordings = list(each_recording(folder, only))
    protect(*(each.path for each in recordings))
    owners = _owners(folder, [each.path for each in recordings])
    left_out = inputs.LeftOut()
    walks = _walks(recordings, left_out)
    passes = Counter(owners[path] for path, _ in walks)
    for path, owner in owners.items():
        if owner not in passes:
            raise left_out.errors[path]
    with inputs.about(folder):
        save_model(
            output, model.enrol([(owners[path], walk) for path, walk in walks], training, seed), "gait"
        )
    table = Table(["person", "passes"], [[person, str(count)] for person, count in passes.items()])
    verdict = f"Enrolled {len(passes)} people from {len(walks)} passes in {output}."
    summary = Document("Gait model", verdict, sections=[Section("People", [table]), *left_out.sections()])
    shown = list({owners[path]: walk for path, walk in walks}.items())[: commands.MAX_TILES]
    data = {"model": output, "passes": passes, "skipped": left_out.causes()}
    return commands.Outcome(summary, data, [draw(walk, person) for person, walk in shown])


@command.command()
@click.argument("model_file", metavar="MODEL", type=commands.FILE)
@click.argument("paths", metavar="RECORDING...", nargs=-1, required=True, type=commands.FILE)
@click.option("--published", is_flag=True, help="Use the paper's features and network instead of ours.")
@commands.only_option
@commands.target_options
@commands.shows_outcome
def identify(
    model_file: Path, paths: tuple[Path, ...], published: bool, only: str, target: Target
) -> commands.Outcome:
    """Name the walker in each pass. A RECORDING is a video, or a folder or zip of frames or of recordings."""
    gallery = load_model(model_file, model.Gallery, "gait")
    left_out = inputs.LeftOut(paths)
    walks = _walks([recording for path in paths for recording in each_recording(path, only)], left_out)
    passes, rows = [], []
    tiles: list[np.ndarray] = []
    for path, walk in walks:
        match = model.identify(gallery, walk, published, target)
        where = {"recording": str(path), "first_frame": walk.first_frame, "frames": len(walk.masks)}
        passes.append(
            where | {"cycle_frames": 2 * walk.step_frames, "person": match.people[0], **asdict(match)}
        )
        likeliest = [
            f"{person} ({score:.3f})" for person, score in zip(match.people[:2], match.scores, strict=False)
        ]
        name = click.format_filename("/".join(path.parts[-2:]))
        rows.append(
            [
                name,
                str(walk.first_frame),
                str(len(walk.masks)),
                *likeliest,
                commands.shown_seconds(match.seconds),
            ]
        )
        if len(tiles) < commands.MAX_TILES:
            tiles.append(draw(walk, f"{name} looks like {match.people[0]}"))
    method = "published" if published else "best"
    votes = Counter(each["person"] for each in passes)
    tally = ", ".join(f"{person} in {count}" for person, count in votes.most_common(3))
    score = "the network's output: higher" if published else "the distance between mean silhouettes: lower"
    table = Table(["recording", "from frame", "frames", "person", "next", "time"], rows, left=(0, 3, 4))
    summary = Document(
        f"Gait by the {method} method on {target}",
        f"Passes: {len(passes)}. The nearest is {tally}{', and others' * (len(votes) > 3)}.",
        ["A stranger gets the name of whoever is nearest.", f"In brackets is {score} is better."],
        [Section("Passes", [table]), *left_out.sections()],
    )
    return commands.Outcome(
        summary, {"method": method, **asdict(target), "passes": passes, "skipped": left_out.causes()}, tiles
    )
