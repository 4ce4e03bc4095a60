"""Contact sheets of tomato leaves from a fixed scribble, and of coffee leaves in three classes."""

from pathlib import Path

import click
import cv2
import numpy as np

from host.readers import write_image
from host.workloads.commands import contact_sheet
from host.workloads.data_sets import data_set
from host.workloads.leaves import claims, experiments
from host.workloads.leaves.command import draw
from host.workloads.leaves.model import UNMARKED

COLOURS = np.array([(0, 0, 0), (0, 176, 0), (255, 0, 0)], np.uint8)


def scribbled(image: np.ndarray) -> experiments.Scene:
    """The tomato set has no masks. Its leaves are centred, so a ring marks the leaf and a frame the ground."""
    height, width = image.shape[:2]
    marks = np.full((height, width), UNMARKED, np.int8)
    cv2.rectangle(marks, (2, 2), (width - 3, height - 3), 0, 3)
    cv2.circle(marks, (width // 2, height // 2), width // 9, 1, 9)
    return experiments.Scene(image, marks, marks)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
def main(data: Path, folder: Path) -> None:
    tomato, coffee = data_set(data, "plantvillage"), data_set(data, "coffee_leaves")
    if not (tomato and coffee):
        raise click.UsageError("DATA needs plantvillage and coffee_leaves.")
    sheets = {
        "tomato": [scribbled(image) for _, image in tomato.each(lambda name: "Tomato" in name)],
        "coffee": claims.coffee_scenes(coffee),
    }
    for name, scenes in sheets.items():
        labelled = ((s.image, experiments.segment(experiments.train_on(s), s.image)) for s in scenes)
        tiles = [draw(image, labels, COLOURS, f"{name} {n}") for n, (image, labels) in enumerate(labelled, 1)]
        write_image(folder / f"{name}.png", contact_sheet(tiles))


if __name__ == "__main__":
    main()
