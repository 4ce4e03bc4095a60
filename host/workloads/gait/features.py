"""The paper's four features. Lengths are in heights of the walker, who is turned to face right."""

import cv2
import numpy as np

from host.workloads.gait.silhouettes import locate, walks_left
from host.workloads.gait.walks import Walk

BANDS = 12
JOINT_BANDS = (1, 3, 8, 11)
"""Head, shoulders, knees and ankles."""
PER_FRAME = 2 * BANDS + 2 * len(JOINT_BANDS)
SIZE = 2 * PER_FRAME + 2
MARGIN = 3

# Bit k is the neighbour k eighths of a turn clockwise from north.
_NEIGHBOUR_BITS = np.array([[128, 1, 2], [64, 0, 4], [32, 16, 8]], np.float32)


def _removable() -> np.ndarray:
    """Zhang and Suen's rule for each of the two sub-steps and each pattern of neighbours."""
    bits = (np.arange(256) >> np.arange(8)[:, None]) & 1
    simple = (bits.sum(0) >= 2) & (bits.sum(0) <= 6) & ((np.roll(bits, -1, 0) > bits).sum(0) == 1)
    north, east, south, west = bits[::2]
    return simple & (np.array([east & south & (north | west), north & west & (east | south)]) == 0)


REMOVABLE = _removable()


def thin(figure: np.ndarray) -> np.ndarray:
    skeleton, before = figure.copy(), -1
    while before != (before := int(skeleton.sum())):
        for removable in REMOVABLE:
            skeleton[removable[cv2.filter2D(skeleton, -1, _NEIGHBOUR_BITS)]] = 0
    return skeleton


def contour(figure: np.ndarray) -> np.ndarray:
    return cv2.Canny(figure * 255, 100, 200)


def _band_ends(points: np.ndarray, height: int) -> np.ndarray:
    """The hindmost and foremost point of each band, at the band's middle height; NaN if it is empty."""
    ends = np.full((BANDS, 2, 2), np.nan)
    for band in range(BANDS):
        rows = points[MARGIN + band * height // BANDS : MARGIN + (band + 1) * height // BANDS]
        if len(columns := np.flatnonzero(rows.any(0))):
            ends[band, :, 0] = columns[0], columns[-1]
            ends[band, :, 1] = MARGIN + (2 * band + 1) * height // (2 * BANDS)
    return ends


def frame_features(figure: np.ndarray) -> tuple[np.ndarray, float]:
    """Distances from the centroid to the contour and angles from it to the joints; then the stride."""
    height = len(figure) - 2 * MARGIN
    edge = contour(figure)
    centroid = np.argwhere(edge).sum(0)[::-1] * 4 // np.count_nonzero(edge) / 4
    distances = np.linalg.norm(_band_ends(edge, height) - centroid, axis=2) / height
    joints = _band_ends(thin(figure), height)[JOINT_BANDS, :] - centroid
    angles = np.arctan2(joints[..., 0], np.abs(joints[..., 1]))
    stride = (joints[-1, 1, 0] - joints[-1, 0, 0]) / height
    return np.nan_to_num(np.append(distances, angles)), float(np.nan_to_num(stride))


def period_frames(areas: np.ndarray, step_frames: int) -> float:
    """Twice the mean gap between peaks of the pixel count; the legs' own period if it has under two peaks."""
    smooth, reach = np.convolve(areas, [1, 2, 1], "valid"), step_frames // 2
    peaks = [
        i
        for i in range(1, len(smooth) - 1)
        if smooth[max(i - reach, 0) : i + reach + 1].argmax() == min(i, reach)
    ]
    return 2 * (float(np.diff(peaks).mean()) if len(peaks) > 1 else step_frames)


def figures(masks: np.ndarray) -> list[np.ndarray]:
    boxes = [locate(mask) for mask in masks]
    way = -1 if walks_left(boxes) else 1
    crops = (mask[box.top : box.bottom, box.left : box.right] for mask, box in zip(masks, boxes, strict=True))
    return [np.pad(crop[:, ::way], MARGIN) for crop in crops]


def walk_features(walk: Walk) -> np.ndarray:
    """Each distance and angle's mean, then its mean deviation, the longest stride and the period."""
    crops = figures(walk.masks)
    rows, strides = zip(*map(frame_features, crops), strict=True)
    mean = np.mean(rows, 0)
    period = period_frames(np.array([crop.sum() for crop in crops], int), walk.step_frames)
    return np.concatenate([mean, np.abs(rows - mean).mean(0), [max(strides), period]])
