"""Runs c_kernels/fingertips on a board."""

from dataclasses import dataclass

import numpy as np

import target_sim as ts
from host.workloads.fingertips.objectives import GRID, NO_HAND, PAPER, Palm, Settings, too_few_pixels
from host.workloads.fingertips.outline import MAX_TIPS
from host.workloads.targets import HOST, Target
from target_sim.errors import ArgumentError, InputError

MAX_SIDE = 640
_NO_HAND, _OUTLINE_TOO_LONG = -1, -2


@dataclass(frozen=True)
class Found:
    tips: np.ndarray
    """Rows of x and y."""
    palm: Palm
    run: ts.Run


def _call(function: str, mask: np.ndarray, count: int, target: Target, *work: object) -> Found:
    height, width = mask.shape
    if max(height, width) > MAX_SIDE or not 0 <= count <= MAX_TIPS:
        raise ArgumentError(f"the kernels take up to {MAX_SIDE} pixels a side and {MAX_TIPS} fingers")
    tips, palm = target.reals(MAX_TIPS, 2), np.zeros(3, np.int32)
    depth = np.zeros((-(-height // GRID) + 2, -(-width // GRID) + 2), np.uint8)
    pixels = np.ascontiguousarray(mask > 0, np.uint8)
    run = target.program("fingertips").call(function, pixels, width, height, count, tips, palm, depth, *work)
    if run.result == _NO_HAND:
        raise InputError(NO_HAND)
    if run.result == _OUTLINE_TOO_LONG:
        raise InputError("the outline is too ragged for a hand", fix="Smooth the mask.")
    return Found(target.decode(tips[: max(run.result, 0)]), Palm(*palm.tolist()), run)


def best(mask: np.ndarray, count: int | None = None, target: Target = HOST) -> Found:
    """Without a `count`, every extended finger."""
    capacity = 5 * sum(mask.shape)
    work = np.zeros((capacity, 2), np.int16), target.reals(capacity), capacity
    found = _call("fingertips_outline", mask, count or 0, target, *work)
    if count and len(found.tips) < count:
        raise InputError(f"the hand shows {len(found.tips)} ends like a finger's, not {count}")
    return found


def published(
    mask: np.ndarray,
    count: int,
    settings: Settings = PAPER,
    seed: int = 0,
    target: Target = HOST,
) -> Found:
    if count < 1:
        raise ArgumentError("the published method needs a count of 1 or more")
    fields = vars(settings) | {
        "max_spread": round(16 * settings.max_spread),
        "min_spread": round(16 * settings.min_spread),
        "whole_hand": int(settings.whole_hand),
        "seed": seed,
    }
    points = np.zeros((2 * settings.population, settings.pixels, 2), np.int16)
    found = _call("fingertips_eda", mask, count, target, points, target.reals(*mask.shape, 2), fields)
    if not len(found.tips):
        raise InputError(too_few_pixels(settings.pixels))
    return found
