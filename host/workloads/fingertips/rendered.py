"""Drawn hands, whose tips are known exactly."""

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from host.workloads.fingertips.hands import SIDE


def render_hand(seed: int, forearm: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """A 400x400 mask with `1 + seed % 5` extended fingers, and the centres of their round ends."""
    rng = np.random.default_rng(seed)
    size, turn = rng.uniform(48, 60), rng.uniform(-np.pi, np.pi)
    mirror = rng.choice([-1, 1])
    to_pixels = size * np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    canvas = np.zeros((SIDE, SIDE), np.uint8)

    def limb(
        start: tuple[float, float], degrees: float, length: float, radii: tuple[float, float]
    ) -> np.ndarray:
        """A tapering capsule, in palm radii from the palm's centre; returns the centre of its end."""
        along = np.array([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])
        for part in np.linspace(0, 1, 60):
            centre = ((start + part * length * along) * (mirror, 1) - (0, 0.7)) @ to_pixels + SIDE / 2
            radius = np.interp(part, (0, 1), radii) * size
            cv2.circle(canvas, np.rint(centre * 16).astype(int).tolist(), round(radius * 16), 1, -1, shift=4)
        return centre

    limb((0, -0.1), 0, 0.35, (1, 1))
    limb((0, -0.5), 180 + rng.uniform(-15, 15), 5 if forearm else 0.6, (0.7, 1.0 if forearm else 0.68))
    # Thumb to little finger: root, direction in degrees, length.
    fingers = [((-0.6, -0.3), -58, 1.7), ((-0.62, 0.8), -16, 1.8), ((-0.17, 0.95), -2, 1.95)]
    fingers += [((0.28, 0.9), 13, 1.8), ((0.68, 0.65), 30, 1.5)]
    extended = rng.permutation(5)[: 1 + seed % 5]
    tips = []
    for index, (root, degrees, length) in enumerate(fingers):
        end = rng.uniform(0.16, 0.2) * (1.2 if index == 0 else 1)
        if index in extended:
            tips.append(
                limb(root, degrees + rng.uniform(-4, 4), length * rng.uniform(0.9, 1.1), (1.25 * end, end))
            )
        else:
            limb(root, degrees, rng.uniform(0.2, 0.4), (1.25 * end, 1.25 * end))
    # A ragged edge, as thresholding leaves.
    noise = cv2.GaussianBlur(rng.normal(0, 0.5, canvas.shape), (0, 0), 1.5)
    mask = cv2.GaussianBlur(canvas.astype(float), (0, 0), 1.5) + noise.clip(-0.4, 0.4) > 0.5
    return mask.astype(np.uint8), np.array(tips)


def tip_error(found: np.ndarray, truth: np.ndarray) -> float:
    """Mean distance in pixels, pairing found and true tips one to one."""
    distances = cdist(found, truth)
    return float(distances[linear_sum_assignment(distances)].mean())
