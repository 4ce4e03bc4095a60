"""Synthetic video: a hovering camera's shake, and a rendered operator who gives commands."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from host.workloads.drone import figures
from host.workloads.drone.figures import Pose


def backdrop(rng: Generator, width: int, height: int) -> np.ndarray:
    """Pale blotchy ground with blocks on it, in RGB."""
    grain = sum(figures.smooth_noise(rng, (height, width), size) * size**0.4 for size in (3, 12, 60))
    scene = (np.array([165, 175, 160]) + 2.5 * np.atleast_3d(grain)).clip(0, 255).astype(np.uint8)
    for _ in range(40):
        x, y, across, down = rng.integers((0, 0, 4, 4), (width, height, width // 8, height // 8))
        scene[y : y + down, x : x + across] = rng.integers(130, 230) + rng.integers(-20, 20, 3)
    return scene


def shake(rng: Generator, size: tuple[int, int], shift_px: float, roll_degrees: float = 0) -> np.ndarray:
    """A random 2x3 warp: roll about the centre, a rolling shutter's shear of like size, and a shift."""
    roll, shear = rng.uniform(-roll_degrees, roll_degrees, 2)
    warp: np.ndarray = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), roll, 1)
    warp[0, 1:] += np.radians(shear) * np.array([1, -size[1] / 2])
    warp[:, 2] += rng.uniform(-shift_px, shift_px, 2)
    return warp


def warped(picture: np.ndarray, warp: np.ndarray) -> np.ndarray:
    return cv2.warpAffine(picture, warp, picture.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def operator_video(
    script: Sequence[tuple[Pose | None, int]],
    size: tuple[int, int] = (640, 480),
    shift_px: float = 6,
) -> Iterator[np.ndarray]:
    """RGB frames. The script lists poses and how many frames each is held; `None` is nobody in view."""
    rng = np.random.default_rng(0)
    scene = backdrop(rng, *size)
    body, clothes = figures.Body.draw(rng), figures.random_clothes(rng)
    clothes[[figures.SHIRT, figures.TROUSERS]] *= 0.6
    noise = rng.integers(0, 5, (size[1] + 64, size[0], 3), np.uint8)
    for pose, frames in script:
        staged = scene.copy()
        if pose is not None:
            stance = figures.standing(rng, figures.POSE_ARMS.get(pose, ("down", "down")))
            parts = figures.draw_parts(body, replace(stance, yaw=stance.yaw / 2), 0.42 * size[1])
            figures.paint(rng, staged, parts, clothes, size[0] // 2, int(0.58 * size[1]))
        for _ in range(frames):
            yield cv2.add(warped(staged, shake(rng, size, shift_px)), noise[rng.integers(64) :][: size[1]])
