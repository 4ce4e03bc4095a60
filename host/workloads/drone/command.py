"""`target-sim run drone`."""

from pathlib import Path
from typing import Any

import click

from host.cli.options import emit, output_option, progress_bar, protect, report_options


@click.command("drone")
@click.argument("source", metavar="VIDEO")
@output_option("--output", "-o", help="The annotated video, .mp4 or .avi [NAME.drone.mp4].")
@output_option("--log", help="The command log, a row a frame [the annotated video's name, as .csv].")
@click.option("--masks", metavar="DIR", help="Also write each frame's foreground mask here.")
@click.option("--build", type=click.Choice(["best", "paper"]), default="best", help="Whose method [best].")
@click.option(
    "--board", "-b", default="xu4-a15", help="Where sampled frames run; host times nothing [xu4-a15]."
)
@click.option(
    "--samples", type=click.IntRange(0), default=5, metavar="N", help="Frames to time on the board [5]."
)
@click.option(
    "--frames", "max_frames", type=click.IntRange(31, 2**31), metavar="N", help="Stop after N frames."
)
@click.option(
    "--weights", metavar="FILE", help="Networks from tools/train_drone.py, in place of the shipped ones."
)
@report_options
def command(
    source: str,
    output: str | None,
    log: str | None,
    weights: str | None,
    as_json: bool,
    html: str | None,
    **options: Any,
) -> None:
    """Find an operator's poses in a video, or a folder or zip of frames, and log the drone's commands.

    Both arms raised enables, and both level disables. One level arm flies the way it points in the picture.
    The first 30 frames learn the background.
    """
    from host.workloads.drone.networks import load_weights
    from host.workloads.drone.video import fly

    protect(source, weights)
    video = output or f"{Path(source).absolute().stem}.drone.mp4"
    with progress_bar("frames") as progress:
        flight = fly(
            source,
            video,
            log,
            weights=load_weights(weights) if weights else None,
            progress=progress,
            **options,
        )
    emit(flight, as_json, html)
