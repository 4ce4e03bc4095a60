"""`target-sim run leaves`."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import numpy as np

from host.readers import read_image, write_image
from host.workloads import commands, inputs
from host.workloads.leaves import kernels, model, segmenting, training
from host.workloads.leaves.marks import read_marks
from host.workloads.model_files import load_model, save_model
from host.workloads.targets import Target
from target_sim.files import make_folder
from target_sim.inputs.images import read_pixels
from target_sim.report.document import Document, Section, Table

command = click.Group("leaves", help="Learn colours from scribbles or a mask, then segment images by them.")


def _colours(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[list[int]]:
    for text in texts:
        if not re.fullmatch("#?[0-9a-fA-F]{6}", text):
            raise click.BadParameter(f"'{text}' is not a colour such as 808080", context, option)
    return [list(bytes.fromhex(text[-6:])) for text in texts]


def _names(segmenter: model.Segmenter) -> list[str]:
    return [f"#{colour.tobytes().hex()}" for colour in segmenter.colours]


def draw(image: np.ndarray, labels: np.ndarray, colours: np.ndarray, caption: str) -> np.ndarray:
    if np.ptp(colours, 0).max() < 64:
        # A mask of class numbers is all but black.
        colours = np.repeat(np.linspace(0, 255, len(colours), dtype=np.uint8)[:, None], 3, 1)
    colours = np.vstack([colours, np.full(3, commands.BACKDROP, np.uint8)])  # for UNMARKED
    step = max(labels.shape) // 1280 + 1
    return commands.tile(np.hstack([image[::step, ::step], colours[labels[::step, ::step]]]), caption, 640)


@command.command()
@click.argument("image", type=commands.FILE)
@click.option(
    "--scribbles",
    type=commands.FILE,
    help="Strokes in a colour a class, on a blank or clear sheet, or on IMAGE.",
)
@click.option("--mask", type=commands.FILE, help="Every pixel in its class's colour.")
@commands.model_option
@click.option(
    "--ignore", multiple=True, callback=_colours, metavar="RRGGBB", help="A colour that is no class."
)
@click.option(
    "--method",
    type=click.Choice(list(training.TRAINERS)),
    default="reduced",
    help="The paper's is sparse, with --swarm [reduced].",
)
@click.option("--kernel", type=click.Choice(["rbf", "polynomial"]), default="rbf", help="[rbf]")
@click.option("--swarm", is_flag=True, help="Tune the kernel's scale and the penalty by particle swarm.")
@click.option("--penalty", type=float, help=f"C, without --swarm [{training.DEFAULT_PENALTY:g}].")
@click.option("--samples", type=click.IntRange(1), default=100, help="Training pixels for each class [100].")
@commands.seed_option
@commands.shows_outcome
def train(
    image: Path, scribbles: Path | None, mask: Path | None, output: str, ignore: list[list[int]], method: str,
    kernel: str, swarm: bool, penalty: float | None, samples: int, seed: int,
) -> commands.Outcome:  # fmt: skip
    """Learn two to sixteen classes from the marked pixels of IMAGE."""
    if (scribbles and mask) or (marks := scribbles or mask) is None:
        raise click.UsageError("Give one of --scribbles and --mask.")
    if penalty is not None and (swarm or not 1e-6 <= penalty < np.inf):
        raise click.UsageError("--penalty takes a number of 1e-6 or more, and does not go with --swarm.")
    pixels = read_image(image)
    kind: model.Kind = "gaussian" if kernel == "rbf" else "polynomial"
    with inputs.about(marks):
        labels, colours = read_marks(pixels, read_pixels(marks), scribbles is not None, ignore)
        chosen = model.sample(pixels, labels, samples, seed)
        fitted = model.fit(*chosen, method, swarm, kind, penalty or training.DEFAULT_PENALTY, seed)
        segmenting.require_precision(fitted[0], pixels)
    segmenter = model.Segmenter(*fitted, colours)
    save_model(output, segmenter, "leaves")
    svm = segmenter.svm
    found = kernels.look_up(kernels.fill_table(svm)[0], pixels)[0]
    classes: list[dict[str, Any]] = [
        {
            "colour": name,
            "marked": int((labels == label).sum()),
            "recall": float((found[labels == label] == label).mean()),
        }
        for label, name in enumerate(_names(segmenter))
    ]
    rows = [[each["colour"], f"{each['marked']:,}", f"{each['recall']:.1%}"] for each in classes]
    summary = Document(
        "Leaves model",
        f"Saved a {method} SVM of {len(svm.vectors)} vectors in {output}.",
        [f"The {kernel} kernel with gamma {svm.kernel.gamma:.3g}; penalty {segmenter.penalty:.3g}."],
        [Section("Classes", [Table(["colour", "marked pixels", "labelled as marked"], rows)])],
    )
    data = {
        "model": output,
        "vectors": len(svm.vectors),
        "kernel": asdict(svm.kernel),
        "penalty": segmenter.penalty,
    }
    return commands.Outcome(summary, data | {"classes": classes}, [draw(pixels, found, colours, image.name)])


def _write_mask(folder: Path, image: Path, mask: np.ndarray, taken: set[Path]) -> str:
    """Named after the image, with a number if an earlier image had the same name."""
    names = (folder / f"{image.stem}{f'-{n}' * (n > 1)}.segmented.png" for n in range(1, len(taken) + 2))
    path = next(name for name in names if name not in taken)
    taken.add(path)
    make_folder(folder)
    write_image(path, mask)
    return str(path)


@command.command()
@click.argument("model_file", metavar="MODEL", type=commands.FILE)
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True, type=commands.FILE)
@click.option(
    "--masks", type=commands.FILE, metavar="DIR", help="Write each result here, as NAME.segmented.png."
)
@click.option("--published", is_flag=True, help="Evaluate the SVM at every pixel, with no colour table.")
@click.option(
    "--table-bits",
    type=click.IntRange(4, 7),
    default=kernels.TABLE_BITS,
    help=f"Of each channel; 5 keeps up to 16 classes on a DSP's chip [{kernels.TABLE_BITS}].",
)
@commands.only_option
@commands.target_options
@commands.shows_outcome
def segment(
    model_file: Path, images: tuple[Path, ...], masks: Path | None, published: bool, table_bits: int, only: str,
    target: Target,
) -> commands.Outcome:  # fmt: skip
    """Give every pixel a class. An IMAGE may be a video, a folder or a zip."""
    segmenter = load_model(model_file, model.Segmenter, "leaves")
    names, left_out = _names(segmenter), inputs.LeftOut(images)
    table, filling = (None, None) if published else kernels.fill_table(segmenter.svm, target, table_bits)
    setup = filling.seconds if filling else None
    results, rows = [], []
    tiles: list[np.ndarray] = []
    taken: set[Path] = set()
    for path, stored in inputs.each_image(images, only, left_out):
        with left_out.attempt(path):
            found = segmenting.segment(segmenter, stored, table, target)
        if path in left_out.errors:
            continue
        shares = found.shares(len(names))
        results.append(
            {
                "image": str(path),
                "mask": _write_mask(masks, path, found.mask(segmenter.colours), taken) if masks else None,
                "shares": dict(zip(names, shares, strict=True)),
                "agreement": found.agreement,
                "seconds": found.seconds,
            }
        )
        percents = (f"{share:.1%}" for share in (*shares, found.agreement))
        rows.append([click.format_filename(path.name), *percents, commands.shown_seconds(found.seconds)])
        if len(tiles) < commands.MAX_TILES:
            tiles.append(draw(found.image, found.labels, segmenter.colours, path.name))
    left_out.require(results)
    method = "published" if published else "best"
    notes = [f"Agreement is with the SVM in double precision, on {segmenting.CHECKED_PIXELS} random pixels."]
    summary = Document(
        f"Leaves by the {method} method on {target}",
        f"Images segmented: {len(rows)}." + f" The masks are in {masks}." * bool(masks),
        notes + [f"Filling the colour table takes {commands.shown_seconds(setup)} more, once."] * bool(setup),
        [
            Section("Share of each class", [Table(["image", *names, "agreement", "time"], rows)]),
            *left_out.sections(),
        ],
    )
    data = {"setup_seconds": setup, "images": results, "skipped": left_out.causes()}
    return commands.Outcome(summary, {"method": method, **asdict(target), **data}, tiles)
