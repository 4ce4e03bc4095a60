"""The fused loops: each computes, rounds, saturates or wraps, and counts overflows in one pass.

Arrays are flat. The loops return the number of overflows. `lanes` says how `plan` sets their width.
"""

import math
from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

from target_sim.fixed.lanes import constants, quotient, widen, word

BLOCK = 512
"""Sums in progress at a time: few enough to stay in the first-level cache."""

loop = njit(cache=True, nogil=True, error_model="numpy")


@register_jitable
def limit(value: Any, low: Any, high: Any, wrap: Any) -> Any:
    if wrap != 0:
        return ((value - low) & (high - low)) + low
    value = low if value < low else value
    return high if value > high else value


@register_jitable
def narrow(value: Any, p: Any) -> Any:
    """The raw result, and whether it overflowed."""
    negative = p.negative_bias & (value >> p.sign_shift)
    odd = p.odd_bias & ((((value >> p.shift) & 1) ^ 1) - 1)
    rounded = (value + p.bias + negative + odd) >> p.shift
    result = limit(rounded, p.low, p.high, p.wrap)
    return word(result), result != rounded


@loop
def quantize(values: Any, scale: float, bound: float, plan: Any, out: Any) -> tuple[int, int]:
    """`scale` makes half an LSB 1. Also counts the values that are NaN or, once scaled, beyond `bound`."""
    p = constants(plan)
    overflows = beyond = p.low & 0
    for i in range(len(out)):
        halves = values[i] * scale
        inside = abs(halves) <= bound
        halves = halves if inside else math.copysign(bound, halves)
        whole = np.floor(halves)
        # The lowest bit stands for all that lies below half an LSB.
        out[i], overflowed = narrow((widen(whole, p.low) << 1) + int(whole != halves), p)
        overflows, beyond = overflows + overflowed, beyond + (not inside)
    return word(overflows), word(beyond)


@loop
def quantize_by_default(values: Any, scale: float, low: float, high: float, out: Any) -> tuple[int, bool]:
    """To nearest even and saturating, for results that fit in int32. Also says whether all are finite."""
    overflows, finite = 0, True
    for i in range(len(out)):
        rounded = np.rint(values[i] * scale)
        kept = rounded if rounded > low else low
        kept = kept if kept < high else high
        out[i] = np.int32(kept)
        overflows += kept != rounded
        finite &= abs(rounded) < np.inf
    return overflows, finite


@loop
def requantize(a: Any, plan: Any, out: Any) -> int:
    p = constants(plan)
    overflows = p.low & 0
    for i in range(len(out)):
        out[i], overflowed = narrow(widen(a[i], p.low) << p.a_shift, p)
        overflows = overflows + overflowed
    return word(overflows)


@loop
def add(a: Any, b: Any, subtract: bool, plan: Any, out: Any) -> int:
    p = constants(plan)
    overflows = p.low & 0
    for i in range(len(out)):
        x, y = widen(a[i], p.low) << p.a_shift, widen(b[i], p.low) << p.b_shift
        out[i], overflowed = narrow(x - y if subtract else x + y, p)
        overflows = overflows + overflowed
    return word(overflows)


@loop
def multiply(a: Any, b: Any, plan: Any, out: Any) -> int:
    p = constants(plan)
    overflows = p.low & 0
    for i in range(len(out)):
        out[i], overflowed = narrow((widen(a[i], p.low) * widen(b[i], p.low)) << p.a_shift, p)
        overflows = overflows + overflowed
    return word(overflows)


@loop
def divide(a: Any, b: Any, plan: Any, out: Any) -> int:
    """The shifts give a quotient in halves of an LSB."""
    p = constants(plan)
    overflows = p.low & 0
    for i in range(len(out)):
        x, y = widen(a[i], p.low) << p.a_shift, widen(b[i], p.low) << p.b_shift
        x_sign, y_sign = x >> p.sign_shift, y >> p.sign_shift
        x, y, sign = (x ^ x_sign) - x_sign, (y ^ y_sign) - y_sign, x_sign ^ y_sign
        halves = quotient(x, y)
        out[i], overflowed = narrow((((halves << 1) + (halves * y != x)) ^ sign) - sign, p)
        overflows = overflows + overflowed
    return word(overflows)


@loop
def plain_dot(a: Any, b: Any) -> int:
    """For sums that fit in 64 bits."""
    total: Any = 0
    for i in range(len(a)):
        total += np.int64(a[i]) * np.int64(b[i])
    return total


@loop
def measured_dot(a: Any, b: Any) -> tuple[int, int]:
    """For products that fit in 64 bits: their sum, which may wrap, and a bound on their magnitudes."""
    total: Any = 0
    bound: Any = 0
    for i in range(len(a)):
        product = np.int64(a[i]) * np.int64(b[i])
        total, bound = total + product, bound | (product ^ (product << 1))
    return total, bound


@loop
def plain_sums(a: Any, b: Any, starts: Any, out: Any) -> None:
    """`out[i, j]` is the sum of `a[i, k] * b[starts[k] + j]`, for sums that `out` holds exactly."""
    inner, columns = a.shape[1], out.shape[1]
    for first in range(0, columns, BLOCK):
        for i in range(len(a)):
            sums = out[i, first : first + BLOCK]
            sums[:] = 0
            for k in range(0, inner - 3, 4):
                a0, a1, a2, a3 = a[i, k], a[i, k + 1], a[i, k + 2], a[i, k + 3]
                b0, b1 = b[starts[k] + first :], b[starts[k + 1] + first :]
                b2, b3 = b[starts[k + 2] + first :], b[starts[k + 3] + first :]
                for j in range(len(sums)):
                    sums[j] += a0 * b0[j] + a1 * b1[j] + a2 * b2[j] + a3 * b3[j]
            for k in range(inner & -4, inner):
                a0, b0 = a[i, k], b[starts[k] + first :]
                for j in range(len(sums)):
                    sums[j] += a0 * b0[j]


@loop
def limited_sums(a: Any, b: Any, starts: Any, plan: Any, out: Any) -> int:
    """As `plain_sums`, but the accumulator saturates or wraps after each product, in order of k."""
    p = constants(plan)
    overflows = p.low & 0
    inner, columns = a.shape[1], out.shape[1]
    for first in range(0, columns, BLOCK):
        for i in range(len(a)):
            sums = out[i, first : first + BLOCK]
            sums[:] = 0
            for k in range(inner):
                factor, row = widen(a[i, k], p.low), b[starts[k] + first :]
                for j in range(len(sums)):
                    exact = widen(sums[j], p.low) + factor * widen(row[j], p.low)
                    kept = limit(exact, p.sum_low, p.sum_high, p.wrap)
                    sums[j], overflows = word(kept), overflows + (kept != exact)
    return word(overflows)


@loop
def limited_dot(a: Any, b: Any, plan: Any, out: Any) -> int:
    p = constants(plan)
    overflows = total = p.low & 0
    for i in range(len(a)):
        exact = total + widen(a[i], p.low) * widen(b[i], p.low)
        total = limit(exact, p.sum_low, p.sum_high, p.wrap)
        overflows = overflows + (total != exact)
    out[0] = word(total)
    return word(overflows)
