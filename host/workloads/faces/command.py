"""`target-sim run faces`."""

from pathlib import Path
from typing import Any

import click

from host.cli.main import EXIT_BAD_INPUT
from host.cli.options import emit, protect, report_options

_PATH = click.Path(path_type=Path)
_board_option = click.option("--board", "-b", default="host", help="A board's name, or a board file [host].")


@click.group("faces")
def command() -> None:
    """Recognise faces by kernel PCA. Each image shows one face that fills the frame."""


@command.command()
@click.argument("faces", type=_PATH)
@click.option("--model", "-m", type=_PATH, required=True, metavar="FILE", help="Where to save the model.")
@click.option("--kernel", type=click.Choice(["gaussian", "polynomial", "linear"]), default="gaussian")
@click.option("--sigma", default=10.0, help="Of the Gaussian kernel, on pixels from 0 to 1 [10].")
@click.option("--degree", default=2, help="Of the polynomial kernel [2].")
@click.option("--components", default=50, help="How many to keep [50].")
@click.option("--shrink", default=4, help="Divide the 92x112 images' sides by this [4].")
@click.option("--normalise", is_flag=True, help="Even out brightness and contrast, for varied lighting.")
@click.option("--classifier", type=click.Choice(["nearest", "means"]), default="nearest")
@click.option("--skip-unreadable", is_flag=True, help="Name unreadable files and go on without them.")
@_board_option
@report_options
def enrol(
    faces: Path,
    model: Path,
    skip_unreadable: bool,
    board: str,
    as_json: bool,
    html: str | None,
    **method: Any,
) -> None:
    """Train on FACES, a folder or zip with a folder of images for each person."""
    from host.workloads.faces import tasks
    from host.workloads.faces.model import Method

    protect(faces, model)
    emit(tasks.enrol(faces, model, Method(**method), board, skip_unreadable), as_json, html)


@command.command()
@click.argument("images", nargs=-1, required=True, type=_PATH)
@click.option("--model", "-m", type=_PATH, required=True, metavar="FILE", help="What `enrol` saved.")
@_board_option
@report_options
def identify(images: tuple[Path, ...], model: Path, board: str, as_json: bool, html: str | None) -> int:
    """Name the nearest enrolled person for each of IMAGES: files, folders or zips.

    If some cannot be read, the rest are still identified and the exit status is 2.
    """
    from host.workloads.faces import tasks

    protect(model, *images)
    result = tasks.identify(images, model, board)
    emit(result, as_json, html)
    for problem in result.unreadable:
        click.echo(problem, err=True)
    return EXIT_BAD_INPUT if result.unreadable else 0
