"""Dot products, matrix products and convolutions with a stated accumulator.

Products are exact and are added in order to a signed accumulator, which saturates or wraps after each one.
The sum is rounded once. Where the data cannot overflow the accumulator, order does not matter and faster
loops give the same bits.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from target_sim.errors import ArgumentError, suggest
from target_sim.fixed.elementwise import SHORT, finish, loops, rescale, signed_bits, widened
from target_sim.fixed.formats import Format, FormatLike
from target_sim.fixed.operands import Array, Inputs, operands
from target_sim.fixed.rounding import Overflows, Plan, make_plan

CONVOLUTION_MODES = ("full", "same", "valid")
LEAST_SIDE = 64
"""Smaller matrices multiply as fast in float64, which needs no loop compiled."""


@dataclass
class _Summing:
    """What the three operations share."""

    a: Array
    a_format: Format
    b: Array
    b_format: Format
    format: Format
    accumulator: int
    rounding: str
    overflow: str
    overflows: int = 0
    sum_bits: int = 0

    @classmethod
    def check(
        cls,
        a: Any,
        b: Any,
        inputs: Inputs,
        format: FormatLike,
        accumulator: int,
        rounding: str,
        overflow: str,
    ) -> "_Summing":
        if not isinstance(accumulator, int) or not 2 <= accumulator <= 64:
            raise ArgumentError(f"an accumulator has 2 to 64 bits, such as 32, 40 or 64, not {accumulator!r}")
        format = Format.parse(format)
        return cls(*operands(a, b, inputs, format), format, accumulator, rounding, overflow)

    @property
    def product_bits(self) -> int:
        return signed_bits(self.a_format) + signed_bits(self.b_format)

    def fits(self, weights: Array, data: Array, measure: bool = True) -> bool:
        """Whether no row of `weights` can overflow the accumulator on `data`. Sets `sum_bits`."""
        bound = weights.shape[1] << self.product_bits - 2
        worth_measuring = bound >> (31 if data.size >= SHORT else min(self.accumulator - 1, 52))
        if measure and worth_measuring and weights.size and data.size:
            largest = max(-int(data.min()), int(data.max()))
            weight = abs(weights.astype(np.float64)).sum(1).max() * (1 + 2.0**-20)
            bound = min(bound, int(weight + 1) * largest)
        self.sum_bits = min(bound.bit_length() + 1, self.accumulator)
        return bound.bit_length() < self.accumulator

    def limited(self, loop: Any, arrays: list[Array], extra: tuple, shape: tuple[int, ...]) -> Array:
        """Runs a loop whose accumulator saturates or wraps after each product."""
        bits = max(self.product_bits, self.accumulator) + 1
        plan = make_plan(bits, 0, Format(1, 0), "floor", self.overflow, 0, 0, self.accumulator)[1]
        out = np.empty(shape, np.int64)
        if isinstance(plan, Plan):
            loop = loop.py_func
        elif max(array.size for array in arrays) < SHORT:
            arrays = [widened(array) for array in arrays]
        self.overflows = loop(*map(np.ascontiguousarray, arrays), *extra, plan, out)
        return out

    def sums(self, weights: Array, data: Array, starts: Array, columns: int, fits: bool) -> Array:
        """Element (i, j) sums `weights[i, k] * data[starts[k] + j]`."""
        shape = (len(weights), columns)
        if not fits:
            return self.limited(loops().limited_sums, [weights, data], (starts,), shape)
        narrow = max(signed_bits(self.a_format), signed_bits(self.b_format)) <= 32
        kind = np.int32 if narrow else np.int64
        out = np.empty(shape, np.int32 if narrow and self.sum_bits <= 32 else np.int64)
        loops().plain_sums(np.ascontiguousarray(weights, kind), np.ascontiguousarray(data, kind), starts, out)
        return out

    def result(self, sums: Array, counts: Overflows | None, *given: Any) -> Any:
        fraction_bits = self.a_format.fraction_bits + self.b_format.fraction_bits
        raw, overflows = rescale(
            sums, self.sum_bits, fraction_bits, self.format, self.rounding, self.overflow
        )
        if counts is not None:
            counts.accumulator += self.overflows
        return finish(raw, overflows, self.format, counts, *given)

    def dot(self) -> Array:
        a, b = np.ascontiguousarray(self.a), np.ascontiguousarray(self.b)
        if self.fits(a[None], b, measure=False):
            return np.array(
                [loops().plain_dot(a, b) if a.size >= SHORT else a.astype(np.int64) @ b.astype(np.int64)]
            )
        if self.product_bits <= 64 and a.size >= SHORT:
            total, bound = loops().measured_dot(a, b)
            if (a.size << (bound % 2**64).bit_length()).bit_length() <= self.accumulator:
                return np.array([total])
        return self.limited(loops().limited_dot, [a, b], (), (1,))

    def matmul(self) -> Array:
        if self.a.ndim == self.b.ndim == 1:
            return self.dot().reshape(())
        a, b = np.atleast_2d(self.a), self.b if self.b.ndim == 2 else self.b[:, None]
        fits = self.fits(a, b)
        if fits and self.suits_short_matmul(a, b):
            from target_sim.fixed import short_matmul

            sums = short_matmul.product(a, b)
        elif fits and self.sum_bits <= 53:
            sums = (a.astype(np.float64) @ b.astype(np.float64)).astype(np.int64)
        else:
            sums = self.sums(a, b.ravel(), np.arange(len(b)) * b.shape[1], b.shape[1], fits)
        return sums.reshape(self.a.shape[:-1] + self.b.shape[1:])

    def suits_short_matmul(self, a: Array, b: Array) -> bool:
        if (
            min(*a.shape, b.shape[1]) < LEAST_SIDE
            or max(map(signed_bits, (self.a_format, self.b_format))) > 16
        ):
            return False
        from target_sim.fixed import short_matmul

        return short_matmul.AVAILABLE

    def convolve(self, mode: str) -> Array:
        signal, taps = np.atleast_2d(self.a, self.b)
        height, width = signal.shape
        spans = [length - 1 for length in taps.shape]
        top, left = ({"full": span, "same": span - span // 2, "valid": 0}[mode] for span in spans)
        growth = {"full": 1, "same": 0, "valid": -1}[mode]
        rows, columns = height + growth * spans[0], width + growth * spans[1]
        weights, pitch = taps.reshape(1, -1), columns + spans[1]
        fits = self.fits(weights, signal)
        padded = np.zeros((rows + spans[0], pitch), signal.dtype)
        padded[top : top + height, left : left + width] = signal
        flat = padded.ravel()
        starts = (np.arange(spans[0], -1, -1)[:, None] * pitch + np.arange(spans[1], -1, -1)).ravel()
        if self.a.ndim == 1:
            return self.sums(weights, flat, starts, columns, fits)[0]
        sums, overflows = np.empty((rows, columns), np.int64), 0
        for row in range(rows):
            sums[row] = self.sums(weights, flat[row * pitch :][: starts[0] + columns], starts, columns, fits)
            overflows += self.overflows
        self.overflows = overflows
        return sums


def matmul(
    a: Any,
    b: Any,
    format: FormatLike,
    rounding: str = "nearest_even",
    overflow: str = "saturate",
    *,
    inputs: Inputs = None,
    accumulator: int = 64,
    counts: Overflows | None = None,
) -> Any:
    """`a @ b` in `format`, for vectors and matrices. Raw operands are in `inputs`, by default `format`."""
    job = _Summing.check(a, b, inputs, format, accumulator, rounding, overflow)
    if not (1 <= job.a.ndim <= 2 and 1 <= job.b.ndim <= 2 and job.a.shape[-1] == len(job.b)):
        raise ArgumentError(
            f"cannot take the product of shapes {job.a.shape} and {job.b.shape}",
            fix="Each is a vector or a matrix, and a's rows are as long as b's columns.",
        )
    return job.result(job.matmul(), counts, a, b)


dot = matmul
"""For vectors and matrices, as in NumPy, the dot product and the matrix product are one operation."""


def convolve(
    a: Any,
    b: Any,
    format: FormatLike,
    rounding: str = "nearest_even",
    overflow: str = "saturate",
    *,
    mode: str = "full",
    inputs: Inputs = None,
    accumulator: int = 64,
    counts: Overflows | None = None,
) -> Any:
    """The signal or image `a` filtered by the taps `b`, added from the first tap to the last.

    `mode` is as for `scipy.signal.convolve`. Raw operands are in `inputs`, by default `format`.
    """
    job = _Summing.check(a, b, inputs, format, accumulator, rounding, overflow)
    if mode not in CONVOLUTION_MODES:
        raise ArgumentError(f"unknown convolution mode {mode!r}", fix=suggest(str(mode), CONVOLUTION_MODES))
    shapes = f"cannot convolve shapes {job.a.shape} and {job.b.shape}"
    if not (1 <= job.a.ndim == job.b.ndim <= 2 and job.a.size and job.b.size):
        raise ArgumentError(shapes, fix="Both are vectors or both are matrices, and neither is empty.")
    if mode == "valid" and np.less(job.a.shape, job.b.shape).any():
        raise ArgumentError(shapes, fix='In mode "valid" the taps, b, must fit inside the signal, a.')
    return job.result(job.convolve(mode), counts, a, b)
