"""What the `run` commands of fingertips, gait and leaves share."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np

from host.cli.options import Command, emit, output_option, protect, report_options
from host.readers import write_image
from host.workloads.targets import Target
from target_sim.report.document import Document, Picture, Reportable, Section
from target_sim.report.units import format_seconds

MAX_TILES = 120
TILE_SIDE = 480
BACKDROP = 40


@dataclass(frozen=True)
class Outcome(Reportable):
    summary: Document
    data: dict[str, Any]
    tiles: Sequence[np.ndarray]

    def to_dict(self) -> dict[str, Any]:
        return {"schema": 1, **self.data}

    def document(self, full: bool = False) -> Document:
        if not full:
            return self.summary
        png = cv2.imencode(".png", contact_sheet(self.tiles)[..., ::-1])[1].tobytes()
        section = Section("Picture", [Picture(png, self.summary.title)])
        return replace(self.summary, sections=[*self.summary.sections, section])


def tile(image: np.ndarray, caption: str, side: int = TILE_SIDE) -> np.ndarray:
    """An RGB image scaled to `side` pixels at its longest, over a line of text."""
    size = np.maximum(np.array(image.shape[1::-1]) * side // max(image.shape[:2]), 1)
    scaled = cv2.resize(image, size.tolist(), interpolation=cv2.INTER_AREA)
    framed = np.pad(scaled, ((2, 22), (2, side + 2 - size[0]), (0, 0)), constant_values=BACKDROP)
    # OpenCV crashes on a file name that is not UTF-8.
    return cv2.putText(
        framed,
        click.format_filename(caption)[-side // 7 :],
        (4, len(framed) - 7),
        cv2.FONT_HERSHEY_SIMPLEX,
        0.4,
        (255,) * 3,
    )


def contact_sheet(tiles: Sequence[np.ndarray]) -> np.ndarray:
    height, width = np.max([each.shape[:2] for each in tiles], 0)
    rows = math.ceil(len(tiles) / math.ceil(math.sqrt(len(tiles) * height / width)))
    columns = math.ceil(len(tiles) / rows)
    sheet = np.full((rows * height, columns * width, 3), BACKDROP, np.uint8)
    for index, each in enumerate(tiles):
        top, left = index // columns * height, index % columns * width
        sheet[top : top + each.shape[0], left : left + each.shape[1]] = each
    return sheet


def shows_outcome(command: Command) -> Command:
    """For a command that returns an `Outcome`: adds `--picture`, `--json` and `--html`, and prints it."""

    @output_option("--picture", help=f"Draw the results, up to {MAX_TILES} on one sheet.")
    @report_options
    @functools.wraps(command)
    def show(picture: str | None, as_json: bool, html: str | None, **given: Any) -> None:
        read = [path for value in given.values() for path in (value if isinstance(value, tuple) else [value])]
        protect(*(path for path in read if isinstance(path, Path)))
        outcome = command(**given)
        if picture:
            write_image(picture, contact_sheet(outcome.tiles))
        emit(outcome, as_json, html)

    return show


def target_options(command: Command) -> Command:
    """Adds `--board` and `--fixed/--float`, which reach the command as `target`."""

    @click.option(
        "--board", "-b", default="host", help="Run the kernels on this board, and time them [host]."
    )
    @click.option("--fixed/--float", "fixed", default=True, help="The kernels' arithmetic [fixed].")
    @functools.wraps(command)
    def with_target(board: str, fixed: bool, **given: Any) -> Any:
        return command(target=Target(board, fixed), **given)

    return with_target


def shown_seconds(seconds: float | None) -> str:
    return "-" if seconds is None else format_seconds(seconds)


FILE = click.Path(path_type=Path)
model_option = output_option("--output", "-o", required=True, help="The model to write.")
only_option = click.option(
    "--only", default="*", metavar="GLOB", help="In folders and zips, keep matching names."
)
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**31 - 1), default=0, help="For the random numbers [0]."
)
