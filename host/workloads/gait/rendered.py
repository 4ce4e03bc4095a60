"""Drawn walkers, for when there is no data set: each person has their own build, stride and pace."""

import cv2
import numpy as np

WIDTH, HEIGHT = 160, 120


def render_walk(person: int, take: int, frames: int = 48) -> np.ndarray:
    """Silhouettes of 0 and 255. Odd takes walk to the left. A step takes `12 + person % 5` frames."""
    build, rng = np.random.default_rng(person), np.random.default_rng([person, take])
    head, stoop, thigh, swing, flex, girth = build.uniform(
        (0.05, -0.02, 0.03, 0.3, 0.4, 0.05), (0.08, 0.08, 0.05, 0.5, 0.9, 0.09)
    )
    size, phase = rng.uniform(80, 92), rng.uniform(0, 2 * np.pi)
    masks = np.zeros((frames, HEIGHT, WIDTH), np.uint8)

    def limb(mask: np.ndarray, start: np.ndarray, angle: float, length: float, radius: float) -> np.ndarray:
        end = start + size * length * np.array([np.sin(angle), np.cos(angle)])
        points = np.rint([start * 16, end * 16]).astype(int).tolist()
        cv2.line(mask, points[0], points[1], 255, round(2 * radius * size), shift=4)
        return end

    for index, mask in enumerate(masks):
        beat = phase + np.pi * index / (12 + person % 5)
        hip = np.array([34 + 92 * index / frames, 108 - 0.48 * size * np.cos(0.8 * swing * np.sin(beat))])
        neck = limb(mask, hip, np.pi - 3 * stoop, 0.3, girth)
        limb(mask, limb(mask, neck, np.pi - 6 * stoop, 0.11, 0.03), np.pi, 0.02, head)
        for side in beat, beat + np.pi:
            lead = swing * np.sin(side)
            ankle = limb(
                mask, limb(mask, hip, lead, 0.24, thigh), lead - flex * max(np.cos(side), 0), 0.24, 0.025
            )
            limb(mask, ankle, np.pi / 2, 0.07, 0.018)
            limb(mask, limb(mask, neck, -lead, 0.17, 0.025), 0.3 - lead, 0.17, 0.02)
    return masks[:, :, ::-1].copy() if take % 2 else masks
