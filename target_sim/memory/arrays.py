"""Checks a NumPy or fixed-point array against the C type that a pointer points to."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from target_sim.errors import ArgumentError
from target_sim.signature import CType

_NUMPY_KINDS = {("int", True): "i", ("int", False): "u", ("float", True): "f", ("bool", False): "b"}


def is_fxp(value: Any) -> bool:
    """Without importing fxpmath: a program that has an `Fxp` has done that."""
    return "fxpmath" in sys.modules and isinstance(value, sys.modules["fxpmath"].Fxp)


def element_of(type: CType) -> CType:
    """The scalar or struct that an array of any rank is made of."""
    while type.kind == "array" and type.target:
        type = type.target
    return type


def dtype_of(type: CType) -> np.dtype | None:
    """For a number; None for any other type."""
    kind = _NUMPY_KINDS.get((type.kind, type.signed))
    return np.dtype(f"{kind}{type.size_bytes}") if kind else None


def fxp_integers(value: Any, target: CType, label: str) -> np.ndarray:
    """A copy of the raw integers, in the type that the kernel expects."""
    element = element_of(target)
    if element.kind == "void":
        size = next((size for size in (1, 2, 4) if 8 * size >= value.n_word), 8)
        element = CType("int", f"{8 * size}-bit integers", size, size, value.signed)
    room = 8 * element.size_bytes - (element.signed and not value.signed)
    fits = value.n_word <= room and (element.signed or not value.signed)
    if element.kind != "int" or not fits or np.iscomplexobj(value.val):
        raise ArgumentError(f"{label} is {value.dtype}, which does not fit the kernel's {element.name}")
    integers = np.array(value.val, dtype_of(element), order="C", ndmin=1)
    check_range(integers, element, {}, label)
    return integers


def check_array(array: np.ndarray, target: CType, records: Mapping[str, CType], label: str) -> None:
    if not array.flags.c_contiguous:
        fix = "C needs the elements row by row, without gaps: pass a copy made by np.ascontiguousarray."
        raise ArgumentError(f"{label} is not contiguous", fix=fix)
    if array.dtype.hasobject or not array.dtype.isnative or isinstance(array, np.ma.MaskedArray):
        raise ArgumentError(f"{label} is a masked, big-endian or object array", fix="Pass plain numbers.")
    element = element_of(target)
    if not _matches(array.dtype, element, records):
        dtype = dtype_of(element)
        fix = (
            f"Pass an array of {dtype}: .astype(np.{dtype})." if dtype else "Pass a dict, or a list of them."
        )
        raise ArgumentError(f"{label} holds {array.dtype}, but the kernel expects {element.name}", fix=fix)
    check_range(array, element, records, label)
    if target.kind == "array" and target.size_bytes:
        row = target.size_bytes // array.itemsize
        rows = {int(np.prod(array.shape[axis:])) for axis in range(array.ndim)}
        if array.size % row or (array.ndim > 1 and row not in rows):
            raise ArgumentError(
                f"{label} has shape {array.shape}, but the kernel expects rows of {target.name}"
            )


def check_range(array: np.ndarray, element: CType, records: Mapping[str, CType], label: str) -> None:
    """A 40-bit integer lies in 64 bits, and the kernel would drop the rest. The array's type matches."""
    if element.kind == "struct" and array.dtype.fields and (fields := records[element.record].fields):
        names = {offset: name for name, (_, offset, *_) in array.dtype.fields.items()}
        for field in fields:
            name = names[field.offset_bytes]
            check_range(array[name], element_of(field.type), records, f"{label}[{name!r}]")
    elif element.bits > 32 and array.size:
        low = -(1 << element.bits - 1) if element.signed else 0
        high = low + (1 << element.bits) - 1
        if array.min() < low or array.max() > high:
            index = np.argwhere(np.atleast_1d((array < low) | (array > high)))[0].tolist()
            raise ArgumentError(
                f"{label}{index} is {np.atleast_1d(array)[tuple(index)]}, "
                f"outside the range of {element.name} ({low} to {high})",
                fix="Scale the data to fit. For an output, start from np.zeros, not np.empty.",
            )


def _matches(dtype: np.dtype, element: CType, records: Mapping[str, CType]) -> bool:
    if element.kind in ("void", "other"):
        return True
    if element.kind in ("struct", "union"):
        return _matches_record(dtype, records[element.record], records)
    if element.kind == "int" and element.size_bytes == 1 and dtype.kind == "S":
        return True
    if element.kind == "int" and element.name.removeprefix("const ").startswith("enum"):
        return dtype.kind in "iu" and dtype.itemsize == element.size_bytes
    # Complex numbers are the interleaved pairs that C code expects.
    part = np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype
    return (wanted := dtype_of(element)) is not None and part == wanted


def _matches_record(dtype: np.dtype, record: CType, records: Mapping[str, CType]) -> bool:
    """A structured array with the same layout; or, if all members share a type, a plain array of that."""
    if not record.size_bytes:  # only declared here, so any bytes will do
        return True
    members = [(field.offset_bytes, element_of(field.type)) for field in record.fields]
    if dtype.fields is None:
        return all(_matches(dtype, type, records) for _, type in members)
    given = sorted(((field[1], field[0].base) for field in dtype.fields.values()), key=lambda field: field[0])
    return (dtype.itemsize, len(given)) == (record.size_bytes, len(members)) and all(
        offset == wanted and _matches(part, type, records)
        for (offset, part), (wanted, type) in zip(given, members, strict=True)
    )
