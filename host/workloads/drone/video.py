"""Runs the pipeline over a user's video, and writes the annotated video and the command log."""

import csv
import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from itertools import chain, islice
from pathlib import Path
from statistics import mean
from typing import Any

import cv2
import numpy as np

from host.readers import Images, Video, is_collection, write_image
from host.workloads.drone.figures import Pose
from host.workloads.drone.networks import Weights
from host.workloads.drone.pipeline import (
    LEARNING_FRAMES,
    MAX_SIDE,
    MIN_HEIGHT,
    MIN_WIDTH,
    STAGES,
    Build,
    Outcome,
    Pipeline,
)
from host.workloads.drone.timing import time_frame
from target_sim.boards import load_board
from target_sim.errors import ArgumentError, InputError
from target_sim.files import PathName, make_folder, replacing
from target_sim.report.document import Bullets, Document, Reportable, Section, Table
from target_sim.report.units import format_seconds

COMMANDS = ("hover", "enable", "disable", "fly right", "fly left")
"""By `Pose`."""
CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
LOG_COLUMNS = ("frame", "seconds", "shift_x", "shift_y", "boxes", "people", "poses", "state", "command")
DEFAULT_FRAMES_A_SECOND = 30.0


@dataclass
class Event:
    """A command, and the frames for which it stood. Frames count from 0."""

    command: str
    first_frame: int
    last_frame: int


@dataclass(frozen=True)
class Sample:
    frame: int
    boxes: int
    seconds: dict[str, float]


@dataclass
class Flight(Reportable):
    source: str
    video: str
    log: str
    build: str
    board: str
    frames: int = 0
    frames_with_people: int = 0
    commands: list[Event] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def record(self, outcome: Outcome) -> None:
        name, last = COMMANDS[outcome.command], self.commands[-1] if self.commands else None
        if last and (last.command, last.last_frame + 1) == (name, self.frames):
            last.last_frame += 1
        elif outcome.command:
            self.commands.append(Event(name, self.frames, self.frames))
        self.frames_with_people += any(box.is_person for box in outcome.boxes)
        self.frames += 1

    def to_dict(self) -> dict[str, Any]:
        return {"schema": 1, **asdict(self)}

    def document(self, full: bool = False) -> Document:
        verdict = (
            f"Commands: {len(self.commands)}. People in {self.frames_with_people} of {self.frames} frames."
        )
        sections = []
        if self.commands:
            rows = [[event.command, str(event.first_frame), str(event.last_frame)] for event in self.commands]
            sections.append(Section("Commands", [Table(["Command", "First frame", "Last frame"], rows)]))
        if self.samples:
            seconds = mean(sum(sample.seconds.values()) for sample in self.samples)
            verdict += (
                f" {format_seconds(seconds)} a frame on {self.board}: {1 / seconds:.3g} frames a second."
            )
            rows = [
                [
                    str(s.frame),
                    str(s.boxes),
                    *map(format_seconds, [*s.seconds.values(), sum(s.seconds.values())]),
                ]
                for s in self.samples
            ]
            table = Table(["Frame", "Boxes", *(stage.capitalize() for stage in STAGES), "All"], rows, left=())
            sections.append(Section("Sampled frames, on one core from empty caches", [table]))
        sections.append(Section("Written", [Bullets([self.video, self.log])]))
        return Document(f"{self.source}, {self.build} build", verdict, self.notes, sections)


def fly(
    source: PathName,
    video: PathName,
    log: PathName | None = None,
    *,
    masks: PathName | None = None,
    build: Build = "best",
    board: str = "xu4-a15",
    samples: int = 5,
    max_frames: int | None = None,
    weights: Weights | None = None,
    progress: Callable[[int], None] | None = None,
) -> Flight:
    """`source` is a video, or a folder or zip of frames. `samples` evenly spaced frames run on `board`."""
    source, video = Path(source), Path(video)
    log = Path(log or video.parent / f"{video.stem}.csv")
    _check_outputs(source, video, log, masks)
    if (core := load_board(board)).clock_hz and core.core != "arm":
        raise ArgumentError(f"the drone runs on the XU4, not {core.name}", fix="Use xu4-a15, xu4-a7 or host.")
    frames, stated, frames_a_second = _open(source)
    expected = min(stated, max_frames or stated)
    frames = islice(frames, max_frames)
    opening = list(islice(frames, LEARNING_FRAMES + 1))
    if len(opening) <= LEARNING_FRAMES:
        cut = f" of the {stated} that it should have" if len(opening) < expected else ""
        cause = (
            f"only {len(opening)} frames were read{cut}, and the first {LEARNING_FRAMES} learn the background"
        )
        raise InputError(cause, source, fix="Use a longer video.")

    flight = Flight(str(source), str(video), str(log), build, core.name)
    size = opening[0].shape[1], opening[0].shape[0]
    working = _working_size(source, *size)
    if working != size:
        flight.notes.append(f"Frames are resized from {size[0]}x{size[1]} to {working[0]}x{working[1]}.")
    last = expected - 1 if expected > LEARNING_FRAMES else LEARNING_FRAMES + 100 * samples
    sampled = set(
        np.linspace(LEARNING_FRAMES, last, min(samples, last) if core.clock_hz else 0, dtype=int).tolist()
    )
    if sampled and build == "paper":
        flight.notes.append("The template search's time is extrapolated from strips of the template.")
    pipeline = Pipeline(*working, build, weights, frames_a_second)
    scale = size[0] / working[0]
    if masks:
        make_folder(masks)

    with ExitStack() as stack:
        codec = cv2.VideoWriter.fourcc(*CODECS[video.suffix.lower()])
        table = csv.writer(stack.enter_context(stack.enter_context(replacing(log)).open("w", newline="")))
        # As bytes, because OpenCV crashes on a string that holds a name which is not UTF-8.
        name: Any = os.fsencode(stack.enter_context(replacing(video)))
        writer = cv2.VideoWriter(name, codec, frames_a_second, size)
        stack.callback(writer.release)
        if not writer.isOpened():
            raise InputError(f"OpenCV cannot write a {size[0]}x{size[1]} video of this kind", video)
        table.writerow([*LOG_COLUMNS, *(f"{stage}_ms" for stage in STAGES)])
        for index, frame in enumerate(chain(opening, frames)):
            if frame.shape[1::-1] != size:
                cause = f"frame {index} is {frame.shape[1]}x{frame.shape[0]}, but the first is {size[0]}x{size[1]}"
                raise InputError(cause, source)
            small = cv2.resize(
                frame, working, interpolation=cv2.INTER_AREA if scale > 1 else cv2.INTER_LINEAR
            )
            times = [""] * len(STAGES)
            if index in sampled:
                pipeline.load(small)
                seconds = time_frame(pipeline, board)
                outcome = pipeline.outcome()
                flight.samples.append(Sample(index, len(outcome.boxes), seconds))
                times = [f"{value * 1e3:.4f}" for value in seconds.values()]
            else:
                outcome = pipeline.step(small)
            flight.record(outcome)
            mask = cv2.resize(outcome.mask, size, interpolation=cv2.INTER_NEAREST)
            writer.write(_annotate(frame, mask, outcome, scale))
            table.writerow([index, f"{index / frames_a_second:.3f}", *_log_row(outcome, scale), *times])
            if masks:
                write_image(Path(masks, f"mask{index:06}.png"), mask)
            if progress:
                progress(index + 1)
    if flight.frames < expected:
        flight.notes.append(
            f"The video is cut off or damaged: {flight.frames} of its {stated} frames could be read."
        )
    return flight


def _check_outputs(source: Path, video: Path, log: Path, masks: PathName | None) -> None:
    if video.suffix.lower() not in CODECS:
        raise InputError(
            "the name does not end in a known video format", video, fix=f"Use {', '.join(CODECS)}."
        )
    if len({path.resolve() for path in (source, video, log)}) < 3:
        raise InputError("the input, the annotated video and the log must be three different files", source)
    for path in (video, log):
        if path.is_dir():
            raise InputError("this is a folder", path, fix="Name a file.")
    if masks and Path(masks).resolve().is_relative_to(source.resolve()):
        raise InputError("masks written among the frames would be read as frames next time", masks)


def _open(source: Path) -> tuple[Iterator[np.ndarray], int, float]:
    """The frames, how many there should be (0 if unknown), and how many make a second."""
    if not is_collection(source) and not zipfile.is_zipfile(source):
        video = Video(source)
        rate = video.frames_a_second if 0 < video.frames_a_second <= 1000 else DEFAULT_FRAMES_A_SECOND
        return iter(video), max(video.stated_frames, 0), rate
    images = Images(source)
    # A CDnet sequence keeps its frames in `input`, beside their labels.
    names = [name for name in images.names if Path(name).parent.name == "input"] or images.names
    if len(folders := sorted({Path(name).parent.as_posix() for name in names})) > 1:
        raise InputError(
            f"there are images in both {folders[0]} and {folders[1]}", source, fix="Give one sequence."
        )
    return map(images.read, names), len(names), DEFAULT_FRAMES_A_SECOND


def _working_size(source: Path, width: int, height: int) -> tuple[int, int]:
    """Shrunk by a whole factor or enlarged, until the kernels can take it."""
    shrink = -(-max(width, height) // MAX_SIDE)
    scale = max(1 / shrink, MIN_WIDTH / width, MIN_HEIGHT / height)
    size = round(width * scale), round(height * scale)
    if max(size) > MAX_SIDE:
        raise InputError(f"frames of {width}x{height} are too long and thin to stabilise", source)
    return size


def _state(outcome: Outcome) -> str:
    return "learning" if outcome.learning else "enabled" if outcome.enabled else "disabled"


def _log_row(outcome: Outcome, scale: float) -> list[int | str]:
    poses = [box.pose.name.lower() for box in outcome.boxes if box.is_person]
    shift = [round(part * scale) for part in outcome.shift]
    return [
        *shift,
        len(outcome.boxes),
        len(poses),
        " ".join(poses),
        _state(outcome),
        COMMANDS[outcome.command],
    ]


def _annotate(frame: np.ndarray, mask: np.ndarray, outcome: Outcome, scale: float) -> np.ndarray:
    """As BGR, for the video writer."""
    picture = cv2.cvtColor(frame, cv2.COLOR_RGB2BGR)
    cv2.add(picture, (0, 0, 70, 0), picture, mask)
    size = max(picture.shape[1] / 1100, 0.35)

    def label(text: str, x: int, y: int, colour: tuple[int, int, int]) -> None:
        (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)
        x, y = max(x, 0), max(y - below, height)
        cv2.rectangle(picture, (x, y - height), (x + width, y + below), (0, 0, 0), -1)
        cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)

    for box in outcome.boxes:
        x, y, width, height = (round(value * scale) for value in (box.x, box.y, box.width, box.height))
        colour = (0, 255, 0) if box.is_person else (170, 170, 170)
        cv2.rectangle(picture, (x, y, width, height), colour, 2 if box.is_person else 1)
        if box.is_person:
            label("person" if box.pose == Pose.OTHER else COMMANDS[box.pose], x, y, colour)
    label(f"{_state(outcome)}: {COMMANDS[outcome.command]}", 0, 0, (255, 255, 255))
    return picture
