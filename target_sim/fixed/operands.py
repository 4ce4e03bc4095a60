"""Checks what users pass to the fixed-point operations, and converts to and from fxpmath."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from target_sim.errors import ArgumentError
from target_sim.fixed.formats import Format, FormatLike
from target_sim.memory.arrays import is_fxp

Array = NDArray[Any]
Inputs = FormatLike | tuple[FormatLike | None, FormatLike | None] | None
"""The formats of two raw operands: one for both, or one each."""


def as_array(values: Any, name: str) -> Array:
    """Real numbers as an array in this machine's byte order. Integers stay exact, as objects if need be."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise ArgumentError(f"the rows of {name} differ in length") from None
    if array.dtype.kind in "fO" and not isinstance(values, np.ndarray | float):
        items = np.array(values, object)
        if all(isinstance(item, int | np.integer) for item in items.flat):
            return items
    if array.dtype.kind == "O":
        if all(isinstance(item, int | np.integer) for item in array.flat):
            return array
        if all(isinstance(item, int | float | np.integer | np.floating) for item in array.flat):
            return array.astype(np.float64)
    if array.dtype.kind not in "iufb":
        raise ArgumentError(f"{name} must hold real numbers, not {array.dtype}")
    if array.dtype.kind == "b":
        return array.view(np.uint8)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def first_place(name: str, values: Array, wrong: Array) -> str:
    """Names the first wrong element: `x[3, 1] is nan`."""
    index = np.unravel_index(np.argmax(wrong), np.shape(wrong))
    return f"{name}{list(map(int, index)) if index else ''} is {values[index]}"


def require_finite(name: str, values: Array) -> None:
    if not (finite := np.isfinite(values)).all():
        raise ArgumentError(f"{first_place(name, values, ~finite)}, which fixed point cannot hold")


def operand(value: Any, format: FormatLike | None, name: str, default: Format | None) -> tuple[Array, Format]:
    """Raw integers, known to lie within their format, and that format."""
    stated = None if format is None else Format.parse(format)
    if type(value) is not np.ndarray and is_fxp(value):
        if value.scaled or np.iscomplexobj(value.val):
            raise ArgumentError(f"{name} is a complex or scaled Fxp, which has no Q format")
        own = Format(value.n_word, value.n_frac, bool(value.signed))
        if stated not in (None, own):
            raise ArgumentError(f"{name} is an Fxp in {own}, not {stated}")
        return np.asarray(value.val).astype(own.dtype), own
    if (stated := stated or default) is None:
        raise ArgumentError(f"the format of {name} is not given", fix="Raw integers need their format.")
    if type(value) is np.ndarray and value.dtype is stated.dtype and stated.bits == 8 * value.itemsize:
        return value, stated
    raw = as_array(value, name)
    if raw.size and raw.dtype.kind == "f":
        raise ArgumentError(
            f"{name} holds {raw.dtype} values, not raw integers", fix="Convert it with `quantize` first."
        )
    if raw.size and (int(raw.min()) < stated.min_raw or int(raw.max()) > stated.max_raw):
        place = first_place(name, raw, np.asarray((raw < stated.min_raw) | (raw > stated.max_raw)))
        raise ArgumentError(
            f"{place}, outside the raw range of {stated}, {stated.min_raw} to {stated.max_raw}",
            fix="State the operand's format, or read a bit pattern with `from_bits`.",
        )
    return raw.astype(stated.dtype, copy=False), stated


def operands(a: Any, b: Any, inputs: Inputs, result: Format) -> tuple[Array, Format, Array, Format]:
    pair = inputs if isinstance(inputs, (tuple, list)) else (inputs, inputs)
    if len(pair) != 2:
        raise ArgumentError(f"inputs must be one format or two, not {len(pair)}")
    return *operand(a, pair[0], "a", result), *operand(b, pair[1], "b", result)


def deliver(raw: Array, format: Format, overflows: int, *given: Any) -> Any:
    """The result as an `Fxp` if an operand was one, and a scalar as a Python integer."""
    for value in given:
        if type(value) is not np.ndarray and is_fxp(value):
            result = to_fxp(raw, format)
            result.status["overflow"] = overflows > 0
            return result
    return raw if raw.ndim else int(raw)


def to_fxp(raw: Any, format: FormatLike) -> Any:
    """Raw integers as an `Fxp`."""
    from fxpmath import Fxp

    raw, format = operand(raw, format, "raw", None)
    result = Fxp(None, format.signed, format.bits, format.fraction_bits)
    # The constructor would clip the values with one Python call each.
    result.val = raw.astype(result.val.dtype)
    result.real = result.get_val()
    return result


def from_bits(patterns: Any, format: FormatLike) -> Any:
    """The raw integers that bit patterns stand for, as when 0xFFFF in a memory dump is -1 in Q1.15."""
    format = Format.parse(format)
    unsigned, _ = operand(patterns, Format(format.bits, format.fraction_bits, False), "patterns", None)
    spare = 8 * format.dtype.itemsize - format.bits
    return deliver(np.asarray((unsigned << spare).astype(format.dtype) >> spare), format, 0)
