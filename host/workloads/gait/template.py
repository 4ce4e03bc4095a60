"""Our features: the mean silhouette of head and legs, which coats and bags change least."""

import numpy as np

from host.workloads.gait.silhouettes import Box, locate, walks_left

HEIGHT, WIDTH = 64, 48
HEAD_END, LEGS_START = 12, 44
ROWS = np.r_[:HEAD_END, LEGS_START:HEIGHT]
SIZE = len(ROWS) * WIDTH


def normalise(mask: np.ndarray, box: Box) -> np.ndarray:
    """The walker at a standard height, centred on the upper body."""
    rows = box.top + (2 * np.arange(HEIGHT) + 1) * box.height // (2 * HEIGHT)
    columns = (box.centre + 64 + (2 * np.arange(WIDTH) + 1 - WIDTH) * box.height) >> 7
    return mask[rows][:, columns.clip(box.left, box.right - 1)] * (
        (columns >= box.left) & (columns < box.right)
    )


def mean_silhouette(masks: np.ndarray) -> np.ndarray:
    """Facing right."""
    boxes = [locate(mask) for mask in masks]
    mean = np.mean([normalise(mask, box) for mask, box in zip(masks, boxes, strict=True)], 0)
    return mean[:, ::-1] if walks_left(boxes) else mean


def template(masks: np.ndarray) -> np.ndarray:
    return mean_silhouette(masks)[ROWS].ravel()
