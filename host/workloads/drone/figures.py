"""Rendered people: the synthetic figures that train and test the pose network."""

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np
from numpy.random import Generator


class Pose(IntEnum):
    """Left and right are the picture's, and so the drone's: it flies the way the arm points."""

    OTHER = 0
    ENABLE = 1
    """Both arms raised."""
    DISABLE = 2
    """Both arms level."""
    RIGHT = 3
    """One arm level, pointing to the right of the picture; the other hangs."""
    LEFT = 4


MIRRORED = np.array([Pose.OTHER, Pose.ENABLE, Pose.DISABLE, Pose.LEFT, Pose.RIGHT])

# An upper arm's angle from hanging straight down, and the elbow's bend upwards, in degrees. The gaps
# between these ranges belong to no class: a person would not know what to call such an arm either.
ARMS = {
    "down": ((0, 28), (-15, 12)),
    "level": ((74, 104), (-8, 16)),
    "raised": ((130, 172), (-10, 55)),
    "low": ((36, 52), (-15, 5)),
    "on hip": ((30, 55), (-110, -75)),
    "folded": ((5, 25), (-140, -80)),
    "at head": ((25, 60), (135, 160)),
}
POSE_ARMS = {
    Pose.ENABLE: ("raised", "raised"),
    Pose.DISABLE: ("level", "level"),
    Pose.RIGHT: ("down", "level"),
    Pose.LEFT: ("level", "down"),
}
"""The arm on the left of the picture, then the one on the right."""
# A level arm beside one that is merely not hanging is left out, since it could be meant as a command.
OTHER_ARMS = [
    (left, right)
    for left in ARMS
    for right in ARMS
    if (left, right) not in POSE_ARMS.values() and ("level" not in (left, right) or "raised" in (left, right))
]

SKIN, SHIRT, TROUSERS, HAIR, SHOES = range(1, 6)


@dataclass(frozen=True)
class Body:
    """Lengths and radii as shares of the height."""

    head: float
    shoulder: float
    hip: float
    leg: float
    arm: float
    limb: float
    depth: float
    sleeve: float
    coat: float

    @classmethod
    def draw(cls, rng: Generator) -> "Body":
        u = rng.uniform
        bulk = u(0.8, 1.3)
        return cls(
            head=u(0.056, 0.076),
            shoulder=u(0.085, 0.11) * bulk**0.5,
            hip=u(0.07, 0.095) * bulk,
            leg=u(0.44, 0.52),
            arm=u(0.29, 0.42),
            limb=u(0.021, 0.029) * bulk,
            depth=u(0.06, 0.08) * bulk,
            sleeve=rng.choice([0.25, 0.5, 0.9]),
            coat=u(0.1, 0.3) * (rng.random() < 0.2),
        )


@dataclass(frozen=True)
class Stance:
    """Degrees. Each limb is its angle from straight down, positive to the picture's right, and its bend."""

    arms: tuple[tuple[float, float], ...]
    legs: tuple[tuple[float, float], ...]
    yaw: float = 0
    lean: float = 0
    roll: float = 0
    pitch: float = 0


def standing(rng: Generator, arms: tuple[str, str]) -> Stance:
    u = rng.uniform
    spread = u(0, 9) if rng.random() < 0.8 else u(9, 20)
    return Stance(
        arms=tuple(
            (side * u(*ARMS[name][0]), side * u(*ARMS[name][1]))
            for side, name in zip((-1, 1), arms, strict=True)
        ),
        legs=tuple((side * spread + u(-2, 2), u(-3, 3)) for side in (-1, 1)),
        yaw=u(-35, 35),
        lean=u(-4, 4),
        roll=u(-5, 5),
        pitch=u(0, 30),
    )


def walking(rng: Generator, phase: float, way: int, effort: float = 1.0) -> Stance:
    """Seen from the side. `phase` is in radians, `way` is 1 for rightwards, and an effort of 2 is a run."""
    swing = way * np.sin(phase) * effort**0.7
    return Stance(
        arms=tuple((side * 25 * swing, way * (55 * effort - 40)) for side in (-1, 1)),
        legs=tuple((-side * 26 * swing, -way * rng.uniform(0, 30) * effort**1.5) for side in (-1, 1)),
        yaw=rng.uniform(65, 90),
        lean=way * rng.uniform(0, 7) * effort,
        pitch=rng.uniform(0, 30),
    )


def random_stance(rng: Generator, pose: Pose) -> Stance:
    if pose != Pose.OTHER:
        return standing(rng, POSE_ARMS[pose])
    kind, way = rng.random(), rng.choice([-1, 1])
    if kind < 0.35:
        return walking(rng, rng.uniform(0, 2 * np.pi), way, rng.uniform(0.7, 2))
    if kind < 0.47:
        stooping = walking(rng, rng.uniform(-0.3, 0.3), way)
        return Stance(stooping.arms, stooping.legs, stooping.yaw, lean=way * rng.uniform(15, 110))
    return standing(rng, ("down", "down") if kind < 0.57 else OTHER_ARMS[rng.integers(len(OTHER_ARMS))])


def draw_parts(body: Body, stance: Stance, height_px: float) -> np.ndarray:
    """A square picture of part numbers (0 where there is none), with the hips in the middle."""
    size = int(height_px * 1.7)
    parts = np.zeros((size, size), np.uint8)
    facing, turned = np.cos(np.radians(stance.yaw)), np.sin(np.radians(stance.yaw))
    roll, squash = np.exp(1j * np.radians(stance.roll)), np.cos(np.radians(stance.pitch))

    # Points are complex numbers: x to the right and y downwards, in body heights from the hips.
    def pixels(points: np.ndarray) -> np.ndarray:
        placed = (points.real + 1j * squash * points.imag) * roll * height_px + size / 2 * (1 + 1j)
        return np.rint(np.stack([placed.real, placed.imag], 1) * 16).astype(np.int32)

    def capsule(start: complex, end: complex, radii: tuple[float, float], part: int) -> None:
        ring = np.exp(2j * np.pi * np.arange(12) / 12)
        outline = np.concatenate([start + radii[0] * ring, end + radii[1] * ring])
        cv2.fillConvexPoly(parts, cv2.convexHull(pixels(outline)), part, shift=4)

    def towards(degrees: float, across: float = 1) -> complex:
        return complex(np.sin(np.radians(degrees)) * across, np.cos(np.radians(degrees)))

    up = -towards(-stance.lean)
    neck = up * (1 - body.leg - 2.2 * body.head)
    chest, waist = (float(np.hypot(half * facing, body.depth * turned)) for half in (body.shoulder, body.hip))
    for side, (angle, bend) in zip((-1, 1), stance.legs, strict=True):
        hip = complex(side * 0.5 * body.hip * facing)
        knee = hip + towards(angle) * body.leg * 0.48
        ankle = knee + towards(angle + bend) * body.leg * 0.46
        capsule(hip, knee, (1.9 * body.limb, 1.4 * body.limb), TROUSERS)
        capsule(knee, ankle, (1.4 * body.limb, body.limb), TROUSERS)
        capsule(ankle, ankle + 0.03 * side + 0.01j, (body.limb, 0.8 * body.limb), SHOES)
    capsule(neck, neck + up * body.head, (0.5 * body.head, 0.5 * body.head), SKIN)
    capsule(neck - up * 0.75 * chest, -up * (body.coat - 0.04), (chest, waist), SHIRT)
    capsule(neck + up * body.head, neck + up * 1.4 * body.head, (0.7 * body.head, 0.8 * body.head), SKIN)
    capsule(neck + up * 1.6 * body.head, neck + up * 1.6 * body.head, (0.75 * body.head,) * 2, HAIR)
    across = facing if abs(stance.yaw) < 60 else 1  # A walker's arms swing in the picture's plane.
    for side, (angle, bend) in zip((-1, 1), stance.arms, strict=True):
        shoulder = neck + up * (1j * side * body.shoulder * facing - 0.04)
        elbow = shoulder + towards(angle, across) * body.arm * 0.45
        hand = elbow + towards(angle + bend, across) * body.arm * 0.5
        capsule(elbow, hand, (body.limb, 0.75 * body.limb), SHIRT if body.sleeve > 0.5 else SKIN)
        capsule(shoulder, elbow, (1.25 * body.limb, body.limb), SHIRT if body.sleeve > 0.25 else SKIN)
        capsule(neck - up * 0.03, shoulder, (1.3 * body.limb, 1.3 * body.limb), SHIRT)
        capsule(hand, hand, (0.85 * body.limb, 0.85 * body.limb), SKIN)
    return parts


def smooth_noise(rng: Generator, shape: tuple[int, ...], grain_px: float) -> np.ndarray:
    coarse = rng.standard_normal((int(shape[0] / grain_px) + 2, int(shape[1] / grain_px) + 2), np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def noisy_mask(rng: Generator, parts: np.ndarray, height_px: float) -> np.ndarray:
    """The figure as background subtraction might find it: swollen or thin, ragged, holed, with a shadow."""
    mask = (parts > 0).astype(np.float32)
    if rng.random() < 0.3:
        feet = int(np.flatnonzero(mask.any(1))[-1])
        centre = (int(len(mask) / 2 + rng.uniform(-0.15, 0.15) * height_px), feet)
        axes = (int(rng.uniform(0.05, 0.25) * height_px), int(rng.uniform(0.01, 0.04) * height_px))
        cv2.ellipse(mask, centre, axes, rng.uniform(-10, 10), 0, 360, 1.0, -1)
    soft = cv2.GaussianBlur(mask, (0, 0), height_px * rng.uniform(0.006, 0.014))
    soft *= 1 + rng.uniform(0, 0.3) * smooth_noise(rng, mask.shape, height_px / 30)
    holes = smooth_noise(rng, mask.shape, height_px / 18) > rng.uniform(1.3, 3.5)
    return ((soft > rng.uniform(0.2, 0.55)) & ~holes).astype(np.uint8) * np.uint8(255)


def random_clothes(rng: Generator) -> np.ndarray:
    """An RGB colour for each part number."""
    colours = rng.uniform(10, 235, (6, 1)) * rng.uniform(0.3, 1, (6, 1)) + rng.normal(0, 25, (6, 3))
    colours[SKIN] = np.array([225, 175, 145]) * rng.uniform(0.35, 1.05)
    colours[HAIR] = np.array([110, 85, 60]) * rng.uniform(0.1, 1.3)
    return colours.clip(0, 255).astype(np.float32)


def paint(rng: Generator, scene: np.ndarray, parts: np.ndarray, colours: np.ndarray, x: int, y: int) -> None:
    """Draws a shaded figure into an RGB scene with its hips at (x, y)."""
    half = len(parts) // 2
    rows, columns = np.nonzero(parts)
    shade = 1 + 0.1 * smooth_noise(rng, parts.shape, len(parts) / 25)[rows, columns, None]
    pixels = (colours[parts[rows, columns]] * shade).clip(0, 255)
    rows, columns = rows + y - half, columns + x - half
    inside = (rows >= 0) & (rows < scene.shape[0]) & (columns >= 0) & (columns < scene.shape[1])
    scene[rows[inside], columns[inside]] = pixels[inside]


SPLITS = {"train": (1, 1000, 2000), "validation": (2, 200, 400), "test": (3, 200, 400)}
"""Seed, images of each pose, and others. Every image has a body of its own, so test bodies are unseen."""


def pose_set(split: str) -> tuple[list[np.ndarray], np.ndarray]:
    """Noisy masks and their poses."""
    seed, each, others = SPLITS[split]
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.array(Pose), [others, each, each, each, each])
    masks = []
    for label in labels:
        height_px = rng.uniform(56, 140)
        parts = draw_parts(Body.draw(rng), random_stance(rng, Pose(label)), height_px)
        masks.append(noisy_mask(rng, parts, height_px))
    return masks, labels
