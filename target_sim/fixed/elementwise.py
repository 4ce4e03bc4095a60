"""Conversions and arithmetic, element by element. Each result is exact, then rounded once."""

from functools import cache, lru_cache
from types import ModuleType
from typing import Any

import numpy as np

from target_sim.errors import ArgumentError
from target_sim.fixed.formats import Format, FormatLike
from target_sim.fixed.operands import (
    Array,
    Inputs,
    as_array,
    deliver,
    first_place,
    operand,
    operands,
    require_finite,
)
from target_sim.fixed.rounding import Overflows, Plan, make_plan
from target_sim.memory.arrays import is_fxp

SHORT = 2048
"""Shorter arrays of unusual types all go through int64, so that few loops have to be compiled."""
_USUAL = {"hhh", "iii"}


@cache
def loops() -> ModuleType:
    """Imported on first use, since Numba is slow to load."""
    from target_sim.fixed import loops

    return loops


def signed_bits(format: Format) -> int:
    """The width of a signed integer that holds every raw value."""
    return format.bits + (not format.signed)


def run_loop(name: str, arrays: list[Array], extra: tuple, plans: tuple, dtype: Any) -> tuple[Array, Any]:
    """Runs a loop over arrays of one shape; gives its output and what it returned."""
    loop, first = getattr(loops(), name), arrays[0]
    size = first.size
    native = size >= SHORT or first.dtype.char + arrays[-1].dtype.char + dtype.char in _USUAL
    plan = plans[not native or size >= 2**31]
    if first.ndim != 1 or not (first.flags.c_contiguous and arrays[-1].flags.c_contiguous):
        arrays = [array.ravel() for array in arrays]
    if type(plan) is Plan:
        out = np.empty(size, object)
        counted = loop.py_func(*(array.tolist() for array in arrays), *extra, plan, out)
    else:
        out = np.empty(size, dtype if native else np.int64)
        counted = loop(*(arrays if native else map(widened, arrays)), *extra, plan, out)
    out = out if out.dtype is dtype else out.astype(dtype)
    return out if first.ndim == 1 else out.reshape(first.shape), counted


def widened(array: Array) -> Array:
    return array if array.itemsize == 8 else array.astype(np.int64)


def finish(raw: Array, overflows: int, format: Format, counts: Overflows | None, *given: Any) -> Any:
    if counts is not None:
        counts.results += overflows
    return deliver(raw, format, overflows, *given)


def rescale(
    raw: Array, bits: int, fraction_bits: int, format: Format, rounding: str, overflow: str
) -> tuple[Array, int]:
    """Integers that fit in `bits`, sign included, brought into `format`; and how many overflowed."""
    left = max(format.fraction_bits - fraction_bits, 0)
    plans = make_plan(
        bits + left, fraction_bits + left - format.fraction_bits, format, rounding, overflow, left
    )
    return run_loop("requantize", [raw], (), plans, format.dtype)


def quantize(
    values: Any,
    format: FormatLike,
    rounding: str = "nearest_even",
    overflow: str = "saturate",
    *,
    counts: Overflows | None = None,
    name: str = "values",
) -> Any:
    """The raw integers that stand for real values. `name` is what an error calls them."""
    format = Format.parse(format)
    if type(values) is not np.ndarray and is_fxp(values):
        raw, source = operand(values, None, name, None)
        return requantize(raw, source, format, rounding, overflow, counts=counts)
    array = as_array(values, name)
    if array.dtype.kind == "f":
        raw, overflows = _quantize_floats(array, format, rounding, overflow, name)
    else:
        # Past 128 bits the loop runs on Python's integers, and so takes objects.
        objects = (
            max((int(item).bit_length() for item in array.flat), default=0) if array.dtype == object else 0
        )
        bits = 129 + objects if array.dtype == object else 8 * array.itemsize + 1
        raw, overflows = rescale(array, bits, 0, format, rounding, overflow)
    return finish(raw, overflows, format, counts)


def _quantize_floats(
    values: Array, format: Format, rounding: str, overflow: str, name: str
) -> tuple[Array, int]:
    if values.dtype != np.float32 or values.size < SHORT:
        values = values.astype(np.float64, copy=False)
    if (rounding, overflow) == ("nearest_even", "saturate") and signed_bits(format) <= 32:
        raw, low, high = np.empty(values.shape, format.dtype), float(format.min_raw), float(format.max_raw)
        overflows, finite = loops().quantize_by_default(
            values.ravel(), 1 / format.step, low, high, raw.ravel()
        )
        if not finite:
            require_finite(name, values)
        return raw, overflows
    if format.fraction_bits < 0:
        # Scaling down could lose a tiny value altogether, and with it the way to round.
        tiny = np.float64(format.step / 8)
        values = np.asarray(np.where(abs(values) < tiny, np.sign(values) * tiny, values))
    scale = 2 / format.step

    def attempt(values: Array) -> tuple[Array, Any]:
        plans = make_plan(format.bits + 6, 2, format, rounding, overflow)
        return run_loop("quantize", [values], (scale, 2.0 ** (format.bits + 3)), plans, format.dtype)

    raw, (overflows, beyond) = attempt(values)
    if beyond:
        require_finite(name, values)
        if overflow == "wrap":
            # Whole turns of the word change no result; two keep the parity of even a one-bit word.
            raw = attempt(np.asarray(np.fmod(values, np.float64(format.step * 2.0 ** (format.bits + 1)))))[0]
    return raw, overflows


def dequantize(raw: Any, format: FormatLike | None = None) -> Any:
    """The values that raw integers stand for, as float64: exact for words of up to 53 bits."""
    raw, format = operand(raw, format, "raw", None)
    return raw * format.step if raw.ndim else int(raw) * format.step


def requantize(
    raw: Any,
    source: FormatLike | None,
    format: FormatLike,
    rounding: str = "nearest_even",
    overflow: str = "saturate",
    *,
    counts: Overflows | None = None,
) -> Any:
    """From `source`, which may be None for an `Fxp`, to `format`."""
    format = Format.parse(format)
    array, source = operand(raw, source, "raw", None)
    result, overflows = rescale(array, signed_bits(source), source.fraction_bits, format, rounding, overflow)
    return finish(result, overflows, format, counts, raw)


def _binary(name: str, doc: str) -> Any:
    def operation(
        a: Any,
        b: Any,
        format: FormatLike,
        rounding: str = "nearest_even",
        overflow: str = "saturate",
        *,
        inputs: Inputs = None,
        counts: Overflows | None = None,
    ) -> Any:
        format = Format.parse(format)
        x, x_format, y, y_format = operands(a, b, inputs, format)
        if name == "divide" and not y.all():
            raise ArgumentError(f"division by zero: {first_place('b', y, y == 0)}")
        if x.shape != y.shape:
            try:
                shape = np.broadcast_shapes(x.shape, y.shape)
            except ValueError:
                raise ArgumentError(f"cannot {name} shapes {x.shape} and {y.shape}") from None
            x, y = np.broadcast_to(x, shape).copy(), np.broadcast_to(y, shape).copy()
        loop, extra, plans = _plan(name, x_format, y_format, format, rounding, overflow)
        return finish(*run_loop(loop, [x, y], extra, plans, format.dtype), format, counts, a, b)

    operation.__name__ = operation.__qualname__ = name
    operation.__doc__ = f"""{doc} in `format`, broadcast as in NumPy.

    Raw operands are in `inputs`, one format or a pair, and by default in `format`. An `Fxp` brings its own.
    """
    return operation


@lru_cache(1024)
def _plan(
    name: str, a: Format, b: Format, result: Format, rounding: str, overflow: str
) -> tuple[str, tuple, tuple]:
    loop, extra, bits, shift, a_shift, b_shift = _arrange(name, a, b, result)
    return loop, extra, make_plan(bits, shift, result, rounding, overflow, a_shift, b_shift)


def _arrange(name: str, a: Format, b: Format, result: Format) -> tuple[str, tuple, int, int, int, int]:
    """The loop, its extra arguments, the exact value's width, the bits to drop, and each operand's shift."""
    a_bits, b_bits = signed_bits(a), signed_bits(b)
    if name == "multiply":
        drop = a.fraction_bits + b.fraction_bits - result.fraction_bits
        left = max(-drop, 0)
        # A product is at most a quarter of its range, which leaves room for the bias of a shorter shift.
        return name, (), a_bits + b_bits + left - (0 < drop < a_bits + b_bits - 1), drop + left, left, 0
    if name == "divide":
        gap = result.fraction_bits + 1 - a.fraction_bits + b.fraction_bits
        return (
            name,
            (),
            max(a_bits + max(gap, 0) + 2, b_bits + max(-gap, 0) + 1),
            2,
            max(gap, 0),
            max(-gap, 0),
        )
    common = max(a.fraction_bits, b.fraction_bits, result.fraction_bits)
    a_shift, b_shift = common - a.fraction_bits, common - b.fraction_bits
    bits = max(a_bits + a_shift, b_bits + b_shift) + 1
    return "add", (name == "subtract",), bits, common - result.fraction_bits, a_shift, b_shift


add = _binary("add", "a + b")
subtract = _binary("subtract", "a - b")
multiply = _binary("multiply", "a times b")
divide = _binary("divide", "a / b")
