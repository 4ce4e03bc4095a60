"""Turns a mask or scribbles into a class for each pixel."""

from collections.abc import Sequence

import cv2
import numpy as np

from host.workloads.leaves.model import MAX_CLASSES, UNMARKED
from target_sim.errors import InputError

SAME_COLOUR = 40
"""In any channel: what JPEG or a soft brush does to a flat colour."""


def _packed(pixels: np.ndarray) -> np.ndarray:
    return pixels.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)


def _near(pixels: np.ndarray, colour: np.ndarray, tolerance: int = SAME_COLOUR) -> np.ndarray:
    return np.abs(pixels.astype(np.int16) - colour).max(-1) <= tolerance


def _commonest_first(pixels: np.ndarray) -> np.ndarray:
    values, counts = np.unique(_packed(pixels), return_counts=True)
    return values[np.argsort(-counts, kind="stable"), None] >> np.array([16, 8, 0]) & 255


def _palette(marks: np.ndarray, marked: np.ndarray) -> tuple[np.ndarray, int]:
    """The classes' colours, and how far a pixel may be from one."""
    colours = _commonest_first(marks[marked])
    if len(colours) <= MAX_CLASSES:
        return colours, 0
    spread = cv2.morphologyEx(marks, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(2)
    colours = _commonest_first(marks[marked & (spread <= SAME_COLOUR // 4)])
    palette: list[np.ndarray] = []
    while len(colours) and len(palette) <= MAX_CLASSES:
        palette.append(colours[0])
        colours = colours[~_near(colours, colours[0])]
    exact = sum((_near(marks, colour, SAME_COLOUR // 5) & marked).sum() for colour in palette)
    if len(palette) > MAX_CLASSES or exact < 0.6 * marked.sum():
        fix = "Paint each class in one flat colour, and save as PNG."
        raise InputError(f"the marks are not made of {MAX_CLASSES} flat colours or fewer", fix=fix)
    return np.array(palette), SAME_COLOUR


def read_marks(
    image: np.ndarray, marks: np.ndarray, scribbles: bool, ignore: Sequence[Sequence[int]] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """Labels, and each class's colour, darkest red first.

    Every colour of a mask is a class. Scribbles are drawn on a blank sheet or on a copy of the image.
    """
    if marks.shape != image.shape:
        sizes = [f"{each.shape[1]}x{each.shape[0]}" for each in (marks, image)]
        raise InputError(f"the marks are {sizes[0]} pixels but the image is {sizes[1]}")
    marked = np.ones(image.shape[:2], bool)
    if scribbles:
        sheets = (image, _commonest_first(marks.reshape(-1, 3))[0])
        marked = ~_near(marks, min(sheets, key=lambda sheet: np.abs(marks.astype(np.int16) - sheet).sum()))
    for colour in ignore:
        marked &= _packed(marks) != _packed(np.array(colour))
    if not marked.any():
        raise InputError("the marks are empty: no pixel has a class")
    palette, tolerance = _palette(marks, marked)
    palette = palette[np.argsort(_packed(palette))]
    labels = np.full(marked.shape, UNMARKED, np.int8)
    for label, colour in enumerate(palette):
        labels[marked & _near(marks, colour, tolerance)] = label
    return labels, palette.astype(np.uint8)
