"""From frames to silhouettes, and where the walker is in each."""

from typing import NamedTuple

import cv2
import numpy as np

THRESHOLD = 20
BACKGROUND_FRAMES = 31


class Box(NamedTuple):
    """The walker's bounds; `right` and `bottom` are exclusive."""

    left: int
    right: int
    top: int
    bottom: int
    centre: int
    """The upper body's mean column, in 128ths of a pixel. Unlike the box, it does not swing with the legs."""

    @property
    def height(self) -> int:
        return self.bottom - self.top


def background_frames(frames: np.ndarray) -> np.ndarray:
    return frames[np.linspace(0, len(frames) - 1, min(len(frames), BACKGROUND_FRAMES)).astype(int)]


def background(frames: np.ndarray) -> np.ndarray:
    return np.sort(frames, 0)[len(frames) // 2]


def silhouette(frame: np.ndarray, empty: np.ndarray) -> np.ndarray:
    """Subtraction that allows for the camera's gain, then a 3x3 majority and a closing."""
    difference = frame.astype(int) - empty
    shift = np.sort(difference[::4, ::4], None)[difference[::4, ::4].size // 2]
    mask = (np.abs(difference - shift) > THRESHOLD).astype(np.uint8)
    for needed in 5, 1, 9:
        around = cv2.boxFilter(mask, -1, (3, 3), normalize=False, borderType=cv2.BORDER_REPLICATE)
        mask = (around >= needed).astype(np.uint8)
    return mask


def _heaviest_run(counts: np.ndarray, gap: int) -> tuple[int, int]:
    """Gaps are bridged because subtraction often cuts a body at the belt or neck."""
    used = np.flatnonzero(counts)
    run = max(np.split(used, np.flatnonzero(np.diff(used) > gap) + 1), key=lambda run: counts[run].sum())
    return int(run[0]), int(run[-1]) + 1


def locate(mask: np.ndarray) -> Box:
    """All zeros for an empty mask."""
    if not mask.any():
        return Box(0, 0, 0, 0, 0)
    gap = len(mask) // 10 + 1
    left, right = _heaviest_run(mask.sum(0), gap)
    top, bottom = _heaviest_run(mask[:, left:right].sum(1), gap)
    columns = left + np.nonzero(mask[top : (top + bottom + 1) // 2, left:right])[1]
    return Box(left, right, top, bottom, int(columns.sum()) * 128 // len(columns))


def walks_left(boxes: list[Box]) -> bool:
    """A walker who stays in place, as on a treadmill, is taken as facing right."""
    return boxes[0].centre - boxes[-1].centre > 32 * boxes[0].height
