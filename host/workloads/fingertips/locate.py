"""From a picture of any size to tips in its own pixels."""

import cv2
import numpy as np

from host.workloads.fingertips import kernels
from host.workloads.fingertips.hands import SIDE, hand_mask
from host.workloads.fingertips.objectives import Palm, Settings
from host.workloads.targets import HOST, Target

MIN_HAND_SIDE = 200


def locate(
    pixels: np.ndarray,
    count: int | None = None,
    published: Settings | None = None,
    seed: int = 0,
    target: Target = HOST,
) -> tuple[np.ndarray, kernels.Found]:
    """The hand's mask and its tips, by our solver or, given its settings, the published one."""
    mask = hand_mask(pixels)
    left, top, width, height = cv2.boundingRect(mask)
    if max(mask.shape) <= kernels.MAX_SIDE and max(width, height) >= MIN_HAND_SIDE:
        return mask, _solve(mask, count, published, seed, target)
    # The margin is cut short at the frame, so an arm that left the picture still does.
    margin = max(width, height) // 50 + 1
    corner = np.maximum([left - margin, top - margin], 0)
    crop = mask[corner[1] : top + height + margin, corner[0] : left + width + margin]
    size = np.maximum(np.array(crop.shape[::-1]) * SIDE // max(crop.shape), 1)
    scaled = (
        cv2.resize(
            crop * 255,
            size.tolist(),
            interpolation=cv2.INTER_AREA if max(crop.shape) > SIDE else cv2.INTER_LINEAR,
        )
        > 127
    )
    found, scale = _solve(scaled, count, published, seed, target), crop.shape[::-1] / size
    x, y = np.rint(corner + scale * (found.palm.x, found.palm.y)).astype(int).tolist()
    palm = Palm(x, y, round(found.palm.radius * scale.max()))
    return mask, kernels.Found(corner + (found.tips + 0.5) * scale - 0.5, palm, found.run)


def _solve(
    mask: np.ndarray, count: int | None, published: Settings | None, seed: int, target: Target
) -> kernels.Found:
    ours = kernels.best(mask, count, target)
    if published is None or not len(ours.tips):
        return ours
    # The paper takes K as given, and would place K tips on any shape.
    return kernels.published(mask, len(ours.tips), published, seed, target)


def draw(mask: np.ndarray, found: kernels.Found) -> np.ndarray:
    picture = np.repeat(mask[..., None] * np.uint8(170), 3, 2)
    pen = max(found.palm.radius // 25, 1)
    cv2.circle(picture, (found.palm.x, found.palm.y), found.palm.radius, (0, 90, 220), pen, cv2.LINE_AA)
    for tip in np.rint(found.tips).astype(int).tolist():
        cv2.circle(picture, tip, 3 * pen, (230, 30, 30), -1, cv2.LINE_AA)
    return picture
