"""The hand's mask, from a user's picture."""

import cv2
import numpy as np

from host.workloads.inputs import shape_levels
from target_sim.errors import InputError

SIDE = 400
"""Of the paper's images."""


def _edge(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _contrast(pixels: np.ndarray) -> np.ndarray:
    """Each pixel's greatest difference, in brightness or chroma, from the median of the frame's edge."""
    levels = shape_levels(pixels, grey=pixels.ndim == 2)
    channels = cv2.split(levels if levels.ndim == 2 else cv2.cvtColor(levels, cv2.COLOR_RGB2YCrCb))
    backgrounds = (np.quantile(_edge(channel), 0.5, method="lower") for channel in channels)
    return np.max(
        [np.maximum(c, b) - np.minimum(c, b) for c, b in zip(channels, backgrounds, strict=True)], 0
    )


def hand_mask(pixels: np.ndarray) -> np.ndarray:
    """The largest shape that differs from a plain or transparent background, filled, as 0 and 1.

    Most of the frame's edge must be background, which settles the polarity.
    """
    contrast = _contrast(pixels)
    peak, noise = int(contrast.max()), np.median(_edge(contrast))
    if noise > peak / 25:
        fix = "Give a mask, or a hand on a plain background. `target-sim run leaves` can make a mask."
        raise InputError("the background is not plain", fix=fix)
    # A photographed hand has a shaded side that only a low threshold keeps.
    two_tone = (contrast > 0.8 * peak).sum() > 0.7 * (contrast > 0.2 * peak).sum()
    threshold = peak / 2 if two_tone else peak / 40 + 5 * noise
    differs = cv2.medianBlur((contrast > threshold).astype(np.uint8), 3)
    contours, _ = cv2.findContours(differs, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        raise InputError("the mask is empty: every pixel is background")
    return cv2.drawContours(np.zeros_like(differs), [max(contours, key=cv2.contourArea)], 0, 1, cv2.FILLED)
