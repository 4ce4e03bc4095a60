"""`target-sim run fingertips`."""

from dataclasses import asdict
from pathlib import Path

import click
import numpy as np

from host.workloads import commands, inputs
from host.workloads.fingertips.locate import draw, locate
from host.workloads.fingertips.objectives import PAPER
from host.workloads.fingertips.outline import MAX_TIPS
from host.workloads.targets import Target
from target_sim.report.document import Document, Section, Table


@click.command("fingertips")
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True, type=commands.FILE)
@click.option(
    "--count", "-k", type=click.IntRange(1, MAX_TIPS), help="Extended fingers [found in each image]."
)
@click.option("--published", is_flag=True, help="Use the paper's solver instead of ours.")
@commands.only_option
@commands.seed_option
@commands.target_options
@commands.shows_outcome
def command(
    images: tuple[Path, ...], count: int | None, published: bool, only: str, seed: int, target: Target
) -> commands.Outcome:
    """Find the fingertips in hand masks, or in photographs of a hand on a plain background.

    An IMAGE may be a video, a folder or a zip. The hand may be lighter or darker than its background.
    """
    hands, rows, left_out = [], [], inputs.LeftOut(images)
    tiles: list[np.ndarray] = []
    for path, pixels in inputs.each_image(images, only, left_out):
        with left_out.attempt(path):
            mask, found = locate(pixels, count, PAPER if published else None, seed, target)
        if path in left_out.errors:
            continue
        tips, seconds = found.tips.round(2).tolist(), found.run.seconds
        hands.append({"image": str(path), "tips": tips, "palm": asdict(found.palm), "seconds": seconds})
        places = " ".join(f"({x:.0f}, {y:.0f})" for x, y in tips) or "no finger is extended"
        rows.append(
            [click.format_filename(path.name), str(len(tips)), places, commands.shown_seconds(seconds)]
        )
        if len(tiles) < commands.MAX_TILES:
            tiles.append(commands.tile(draw(mask, found), f"{path.stem[:30]}: {len(tips)}", 256))
    left_out.require(hands)
    method = "published" if published else "best"
    summary = Document(
        f"Fingertips by the {method} method on {target}",
        f"Tips found: {sum(int(row[1]) for row in rows)}. Images: {len(rows)}.",
        ["Fingers that touch count as one. Times run from the mask to the tips."],
        [
            Section("Hands", [Table(["image", "fingers", "tips (x, y)", "time"], rows, left=(0, 2))]),
            *left_out.sections(),
        ],
    )
    data = {"method": method, **asdict(target), "hands": hands, "skipped": left_out.causes()}
    return commands.Outcome(summary, data, tiles)
