"""The paper's sweeps and comparisons on rendered hands, and our check on real ones."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import cv2
import numpy as np

from host.workloads.claims import clearly_above
from host.workloads.fingertips import kernels, rivals
from host.workloads.fingertips.objectives import (
    PAPER,
    Landscape,
    Settings,
    depth_map,
    thin_parts,
    widest_disc,
)
from host.workloads.fingertips.rendered import render_hand, tip_error
from host.workloads.targets import HOST, Target

FIRST_TEST_HAND = 100
"""Lower seeds were looked at while the solvers were written."""
SWEEPS: dict[str, tuple[Any, ...]] = {
    "pixels": (40, 50, 60, 70, 80),
    "population": (20, 25, 30, 35, 40),
    "max_spread": (13, 14, 15, 16, 17),
    "min_spread": (2, 3, 4, 5, 6),
}

Hand = tuple[np.ndarray, np.ndarray]
Solver = Callable[[np.ndarray, int, int], np.ndarray]
"""From a mask, a count and a seed to tips."""


@dataclass(frozen=True)
class Trial:
    errors: np.ndarray
    """In pixels, a row for each hand and a column for each seed."""
    cpu_seconds: float

    @property
    def mean(self) -> float:
        return float(self.errors.mean())

    def beats(self, other: "Trial") -> bool:
        return clearly_above(other.errors.mean(1), self.errors.mean(1))


def rendered_hands(count: int, forearm: bool = False) -> list[Hand]:
    """The paper's hands end at the wrist."""
    return [render_hand(FIRST_TEST_HAND + index, forearm) for index in range(count)]


def trial(solver: Solver, hands: Sequence[Hand], seeds: int) -> Trial:
    start = time.process_time()
    errors = [
        [tip_error(solver(mask, len(tips), seed), tips) for seed in range(seeds)] for mask, tips in hands
    ]
    return Trial(np.array(errors), (time.process_time() - start) / np.size(errors))


def published(settings: Settings = PAPER, target: Target = HOST) -> Solver:
    return lambda mask, count, seed: kernels.published(mask, count, settings, seed, target).tips


def best(target: Target = HOST) -> Solver:
    return lambda mask, count, seed: kernels.best(mask, count, target).tips


def rival(name: str, per_gene: bool = False) -> Solver:
    solve = {"nsga2": rivals.nsga2, "mocell": rivals.mocell}[name]
    return lambda mask, count, seed: solve(Landscape(mask), count, PAPER, seed, per_gene)


def sweep(parameter: str, hands: Sequence[Hand], seeds: int) -> list[Trial]:
    varied = (replace(PAPER, **{parameter: value}) for value in SWEEPS[parameter])
    return [trial(published(settings), hands, seeds) for settings in varied]


def is_knee(trials: Sequence[Trial]) -> bool:
    """Up to the middle value the error falls, at least twice as far as after it, and the time rises less."""
    first, middle, last = trials[::2]
    slows = first.mean - middle.mean > 2 * (middle.mean - last.mean)
    return middle.beats(first) and slows and 2 * middle.cpu_seconds < first.cpu_seconds + last.cpu_seconds


def is_minimum(trials: Sequence[Trial]) -> bool:
    """The middle value beats both ends, and no value beats it."""
    first, middle, last = trials[::2]
    return middle.beats(first) and middle.beats(last) and not any(each.beats(middle) for each in trials)


def plausible(mask: np.ndarray, tips: np.ndarray) -> bool:
    """The real sets have no true tips. This asks that each lies on a thin part of the hand, within 0.4 palm
    radii of its convex hull, and with background between it and every other tip."""
    points = np.rint(tips).astype(int).clip(0, np.subtract(mask.shape[::-1], 1))
    hull, radius = cv2.convexHull(cv2.findNonZero(mask)), widest_disc(depth_map(mask)).radius
    outermost = all(cv2.pointPolygonTest(hull, point.tolist(), True) <= 0.4 * radius for point in points)
    lines = (np.linspace(a, b, 200).astype(int) for a, b in combinations(points, 2))
    apart = not any(mask[line[:, 1], line[:, 0]].all() for line in lines)
    return bool(thin_parts(mask)[points[:, 1], points[:, 0]].all() and outermost and apart)
