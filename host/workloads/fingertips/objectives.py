"""The palm, the search space and the paper's two objectives. Points are (x, y)."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from target_sim.errors import ArgumentError, InputError

GRID = 4
"""Palm-sized distances are measured on every fourth pixel, so that their map fits in a DSP's RAM."""
STEP, DIAGONAL = 3, 4
"""Chamfer weights."""
MIN_PALM_RADIUS = 10
RAYS = 16
HALF_TURN = RAYS // 2 + 1

_ANGLES = np.arange(RAYS) * 2 * np.pi / RAYS
_DIRECTIONS_Q14 = np.rint(np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], 1) * (1 << 14)).astype(int)

NO_HAND = f"the mask is empty, or has no palm with a radius of {MIN_PALM_RADIUS} pixels"


@dataclass(frozen=True)
class Palm:
    x: int
    y: int
    radius: int


@dataclass(frozen=True)
class Settings:
    """The published solver's. The paper gives the first four; the spreads are its "sampling variances"."""

    pixels: int = 60
    population: int = 30
    max_spread: float = 15
    min_spread: float = 4
    generations: int = 100
    whole_hand: bool = False
    """Search the palm and wrist too."""

    def __post_init__(self) -> None:
        sizes = 5 <= self.pixels <= 500 and 2 <= self.population <= 64 and self.generations >= 1
        if not (sizes and 0.5 <= self.min_spread <= self.max_spread <= 100):
            raise ArgumentError(
                "the search takes 5 to 500 pixels, 2 to 64 individuals and spreads of 0.5 to 100"
            )


PAPER = Settings()


def chamfer(inside: np.ndarray, frame: int = 0) -> np.ndarray:
    """Distance to the nearest false cell, in thirds of a cell; cells beyond the frame hold `frame`."""
    depth = np.pad(np.where(inside, 1 << 14, 0), 1, constant_values=frame)
    ramp = STEP * np.arange(depth.shape[1])
    for view in depth, depth[::-1, ::-1]:
        for above, row in pairwise(view[:-1]):
            corners = np.minimum(above[:-2], above[2:]) + DIAGONAL
            row[1:-1] = np.minimum(row[1:-1], np.minimum(above[1:-1] + STEP, corners))
            row[:-1] = (np.minimum.accumulate(row - ramp) + ramp)[:-1]
    return depth[1:-1, 1:-1]


def depth_map(mask: np.ndarray) -> np.ndarray:
    return chamfer(mask[::GRID, ::GRID] > 0)


def palm_at(depth: np.ndarray, cell: int) -> Palm:
    row, column = divmod(int(cell), depth.shape[1])
    return Palm(column * GRID, row * GRID, int(depth[row, column]) * GRID // STEP)


def widest_disc(depth: np.ndarray) -> Palm:
    palm = palm_at(depth, int(depth.argmax()))
    if palm.radius < MIN_PALM_RADIUS:
        raise InputError(NO_HAND)
    return palm


def thin_parts(mask: np.ndarray) -> np.ndarray:
    """The hand without whatever a disc of half the palm's radius can reach: palm, wrist and forearm."""
    depth = depth_map(mask)
    half = int(depth.max()) // 2
    clear = chamfer(depth < half, frame=1 << 14) > half + half // 2
    return (mask > 0) & clear.repeat(GRID, 0).repeat(GRID, 1)[: mask.shape[0], : mask.shape[1]]


def roundness(mask: np.ndarray, points: np.ndarray, palm_radius: int) -> np.ndarray:
    """Z1: 0 at the centre of a semicircle, and 1 where no half-turn of rays ends within reach.

    Over each half-turn of rays, the mean deviation of their lengths plus half a pixel, divided by their mean.
    The half pixel is the lengths' own rounding; without it any pixel on a straight edge would be perfect.
    """
    reach = palm_radius * 5 // 8
    padded = np.pad(mask > 0, 2 * reach + 2)
    pitch = np.array([1, padded.shape[1]])
    starts = (points + 2 * reach + 2) @ pitch
    lengths = np.empty((len(points), RAYS), int)
    for ray, direction in enumerate(_DIRECTIONS_Q14):
        offsets = ((np.arange(1, reach + 1)[:, None] * direction + (1 << 13)) >> 14) @ pitch
        inside = padded.ravel()[starts[:, None] + offsets]
        inside[:, -1] = False
        lengths[:, ray] = inside.argmin(1) + 1
    best = np.ones(len(points))
    for first in range(RAYS):
        arc = lengths[:, (first + np.arange(HALF_TURN)) % RAYS]
        total = arc.sum(1)
        deviation = np.abs(HALF_TURN * arc - total[:, None]).sum(1) + HALF_TURN**2 // 2
        best = np.where(arc.max(1) < reach, np.minimum(best, deviation / (HALF_TURN * total)), best)
    return np.where(padded.ravel()[starts], best, 1)


def palm_distance(points: np.ndarray, palm: Palm) -> np.ndarray:
    """Z2, in pixels."""
    return np.hypot(points[..., 0] - palm.x, points[..., 1] - palm.y)


class Landscape:
    """Both objectives, to be minimised, at every pixel that a solver may choose."""

    def __init__(self, mask: np.ndarray, whole_hand: bool = False) -> None:
        self.palm = widest_disc(depth_map(mask))
        self.allowed = mask > 0 if whole_hand else thin_parts(mask)
        self.pixels = np.argwhere(self.allowed)[:, ::-1]
        self.costs = np.zeros((*mask.shape, 2))
        self.costs[self.allowed, 0] = roundness(mask, self.pixels, self.palm.radius)
        self.costs[self.allowed, 1] = -palm_distance(self.pixels, self.palm)

    def evaluate(self, individuals: np.ndarray) -> np.ndarray:
        """(f1, -f2) of each individual: the means over its pixels."""
        return self.costs[individuals[..., 1], individuals[..., 0]].mean(-2)

    def random_individuals(self, count: int, pixels: int, rng: np.random.Generator) -> np.ndarray:
        if len(self.pixels) < 2 * pixels:
            raise InputError(too_few_pixels(pixels))
        return np.stack([rng.choice(self.pixels, pixels, replace=False) for _ in range(count)])


def too_few_pixels(pixels: int) -> str:
    return f"no finger is extended: the search needs {2 * pixels} pixels outside the palm"
