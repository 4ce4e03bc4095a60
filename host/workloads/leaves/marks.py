"""Turns a mask or scribbles into a class for each pixel."""

from collections.abc import Sequence

import cv2
import numpy as np

from host.workloads.inputs import mask_levels, opaque
from host.workloads.leaves.model import MAX_CLASSES, UNMARKED
from target_sim.errors import InputError

SAME_COLOUR = 40
"""In any channel: what JPEG or a soft brush does to a flat colour."""
_SQUARE = np.ones((3, 3), np.uint8)


def _packed(pixels: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(pixels, -1, 0)
    return (red.astype(np.int32) << 8 | green) << 8 | blue


def _near(pixels: np.ndarray, colour: np.ndarray, tolerance: int = SAME_COLOUR) -> np.ndarray:
    """`colour` is one colour, or a whole image."""
    red, green, blue = np.moveaxis(
        np.maximum(pixels, colour) - np.minimum(pixels, colour) <= tolerance, -1, 0
    )
    return red & green & blue


def _commonest_first(packed: np.ndarray) -> np.ndarray:
    values, counts = np.unique(packed, return_counts=True)
    return (values[np.argsort(-counts, kind="stable"), None] >> np.array([16, 8, 0])).astype(np.uint8)


def _without_blends(colours: np.ndarray, packed: np.ndarray) -> np.ndarray:
    """A soft edge's colours lie between their neighbours', where even a thin stroke's stand out from them."""
    levels = packed.astype(np.float32)
    between = (cv2.erode(levels, _SQUARE) < levels) & (levels < cv2.dilate(levels, _SQUARE))
    return colours[[between[packed == colour].mean() < 0.75 for colour in _packed(colours)]]


def _palette(marks: np.ndarray, packed: np.ndarray, marked: np.ndarray) -> tuple[np.ndarray, int]:
    """The classes' colours, and how far a pixel may be from one."""
    colours = _commonest_first(packed[marked])
    if len(colours) <= MAX_CLASSES:
        return _without_blends(colours, packed), 0
    flat = _near(cv2.erode(marks, _SQUARE), cv2.dilate(marks, _SQUARE), SAME_COLOUR // 4)
    colours = _commonest_first(packed[marked & flat])
    palette: list[np.ndarray] = []
    while len(colours) and len(palette) <= MAX_CLASSES:
        palette.append(colours[0])
        colours = colours[~_near(colours, colours[0])]
    drawn = marks[marked]
    exact = (_near(drawn, colour, SAME_COLOUR // 5).sum() for colour in palette)
    if len(palette) > MAX_CLASSES or sum(exact) < 0.6 * len(drawn):
        fix = "Paint each class in one flat colour, at least 3 pixels wide, and save as PNG."
        raise InputError(f"the marks are not made of {MAX_CLASSES} flat colours or fewer", fix=fix)
    return np.array(palette), SAME_COLOUR


def _strokes(
    image: np.ndarray, marks: np.ndarray, packed: np.ndarray, layer: np.ndarray | None
) -> np.ndarray:
    """What was drawn on a transparent layer, on a copy of the image or on a blank sheet."""
    if layer is not None and (not layer.any() or _near(marks[layer], image[layer], 0).mean() < 0.5):
        return layer
    colours = _commonest_first(packed)
    if len(colours) <= MAX_CLASSES + 1:
        return packed != _packed(colours[0])
    # Where the image is blank too, the two sheets agree.
    untouched = max((_near(marks, sheet) for sheet in (image, colours[0])), key=np.count_nonzero)
    return ~untouched if layer is None else layer & ~untouched


def read_marks(
    image: np.ndarray, stored: np.ndarray, scribbles: bool, ignore: Sequence[Sequence[int]] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """Labels, and each class's colour, darkest red first. `stored` is as `read_pixels` gives it.

    Every colour of a mask is a class, and so is its transparent part.
    """
    layer = opaque(stored)
    marks = mask_levels(stored[..., :3] if stored.ndim == 3 else stored)
    if marks.shape != image.shape:
        sizes = [f"{each.shape[1]}x{each.shape[0]}" for each in (marks, image)]
        raise InputError(f"the marks are {sizes[0]} pixels but the image is {sizes[1]}")
    if layer is not None:
        paints_black = (layer & _near(marks, np.zeros(3, np.uint8))).any()
        marks = np.where(layer[..., None], marks, np.uint8(255 * (paints_black and not scribbles)))
    packed = _packed(marks)
    marked = _strokes(image, marks, packed, layer) if scribbles else np.ones(packed.shape, bool)
    for colour in ignore:
        marked &= packed != _packed(np.array(colour))
    if not marked.any():
        raise InputError("the marks are empty: no pixel has a class")
    palette, tolerance = _palette(marks, packed, marked)
    if len(palette) == 1 and not scribbles and not palette.any():
        raise InputError("the mask is empty: every pixel is black, a single class")
    palette = palette[np.argsort(_packed(palette))]
    labels = np.full(marked.shape, UNMARKED, np.int8)
    for label, colour in enumerate(palette):
        labels[marked & _near(marks, colour, tolerance)] = label
    return labels, palette
