"""Rounding and overflow modes, reduced to the few constants that the loops need."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from target_sim.errors import ArgumentError, suggest
from target_sim.fixed.formats import Format

# Every mode adds a bias and rounds down. A row gives the bias, what to add to it for a negative value and
# what to add when the result would be odd, each as (halves of an LSB, units).
_BIASES = {
    "nearest_even": ((1, -1), (0, 0), (0, 1)),
    "nearest_posinf": ((1, 0), (0, 0), (0, 0)),
    "nearest_neginf": ((1, -1), (0, 0), (0, 0)),
    "nearest_away": ((1, 0), (0, -1), (0, 0)),
    "nearest_zero": ((1, -1), (0, 1), (0, 0)),
    "floor": ((0, 0), (0, 0), (0, 0)),
    "ceil": ((2, -1), (0, 0), (0, 0)),
    "to_zero": ((0, 0), (2, -1), (0, 0)),
    "away": ((2, -1), (-2, 1), (0, 0)),
    "to_odd": ((2, -1), (0, 0), (-2, 1)),
}
_FXPMATH_NAMES = {"around": "nearest_even", "trunc": "to_zero", "fix": "to_zero", "bit_trunc": "floor"}
ROUNDINGS = tuple(_BIASES)
OVERFLOWS = ("saturate", "wrap")
LANES = (32, 64, 128)


@dataclass
class Overflows:
    """Running totals, kept by each operation that is given this as `counts`."""

    results: int = 0
    """Results that were saturated or wrapped."""
    accumulator: int = 0
    """Additions that overflowed the accumulator."""


class Plan(NamedTuple):
    """The constants of one operation."""

    a_shift: int
    b_shift: int
    shift: int
    """Fraction bits to drop."""
    bias: int
    negative_bias: int
    odd_bias: int
    low: int
    high: int
    wrap: int
    sign_shift: int
    """Shifts any value down to 0 or -1."""
    sum_low: int
    sum_high: int


@lru_cache(4096)
def make_plan(
    value_bits: int,
    shift: int,
    result: Format,
    rounding: str,
    overflow: str,
    a_shift: int = 0,
    b_shift: int = 0,
    accumulator_bits: int = 1,
) -> tuple[Any, Any]:
    """The constants to bring signed values of `value_bits` into `result`, for long arrays and for short.

    The form that they take sets the width of the arithmetic: see `lanes.constants`. Short arrays do without
    32-bit lanes, which would only be one more loop to compile.
    """
    if (mode := _FXPMATH_NAMES.get(rounding, rounding)) not in _BIASES:
        raise ArgumentError(
            f"unknown rounding mode {rounding!r}", fix=f"Choose from: {', '.join(ROUNDINGS)}."
        )
    if overflow not in OVERFLOWS:
        raise ArgumentError(f"unknown overflow mode {overflow!r}", fix=suggest(str(overflow), OVERFLOWS))
    bias, negative, odd = ((halves << shift - 1) + units if shift else 0 for halves, units in _BIASES[mode])
    needed = max(value_bits + (shift > 0), shift + 2, result.bits + 2, accumulator_bits + 1)
    lane = next((lane for lane in LANES if lane >= needed), needed)
    limit = 1 << accumulator_bits - 1
    plan = Plan(
        a_shift,
        b_shift,
        shift,
        bias,
        negative,
        odd,
        low=result.min_raw,
        high=result.max_raw,
        wrap=int(overflow == "wrap"),
        sign_shift=lane - 1,
        sum_low=-limit,
        sum_high=limit - 1,
    )
    return _pack(plan, lane), _pack(plan._replace(sign_shift=max(lane, 64) - 1), max(lane, 64))


def _pack(plan: Plan, lane_bits: int) -> Any:
    if lane_bits not in LANES:
        return plan
    if lane_bits < 128:
        return np.array(plan, f"int{lane_bits}")
    return np.array([(value % 2**64, (value >> 64) % 2**64) for value in plan], np.uint64)
