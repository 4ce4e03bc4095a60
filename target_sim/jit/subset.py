"""What code in the compiled subset may use besides plain statements.

Every number is a 64-bit integer that wraps. `//` and `%` take no negative operands. `and`, `or` and `not`
give truth values, and both sides of them, or of a conditional expression, may be evaluated unless one holds
a call. Data lives in records, which Python reads and writes through ctypes.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, TypeVar, get_args, get_origin

import msgspec

Function = TypeVar("Function", bound=Callable[..., Any])
R = TypeVar("R", bound="Record")

FIXED = "fixed"
Fixed = Annotated[int, FIXED]
"""A field that translated code may take as a constant."""

INLINED: set[Callable[..., Any]] = set()


def inline(function: Function) -> Function:
    """Expand the function wherever it is called, so that constant arguments fold."""
    INLINED.add(function)
    return function


class Record(ctypes.Structure):
    """Subclasses are decorated with `record`."""


FIXED_FIELDS: set[tuple[type, str]] = set()


def record(cls: type[R]) -> type[R]:
    """Lay out the annotated fields: numbers, records, `Annotated[list[...], length]` and board tables."""
    notes = cls.__annotations__
    FIXED_FIELDS.update((cls, name) for name, note in notes.items() if FIXED in get_args(note))
    cls._fields_ = [(name, _layout(note)) for name, note in notes.items()]
    return cls


def _layout(note: Any) -> Any:
    if get_origin(note) is Annotated and get_origin(get_args(note)[0]) is list:
        return _layout(get_args(get_args(note)[0])[0]) * get_args(note)[1]
    if get_origin(note) is tuple:
        return ctypes.c_int64 * len(get_args(note))
    if isinstance(note, type) and issubclass(note, msgspec.Struct):
        return _mirror(note)
    return note if isinstance(note, type) and issubclass(note, Record) else ctypes.c_int64


@cache
def _mirror(table: type[msgspec.Struct]) -> type[Record]:
    figures = [field for field in msgspec.structs.fields(table) if field.name not in ("source", "sources")]
    cls: type[Record] = record(
        type(table.__name__, (Record,), {"__annotations__": {f.name: f.type for f in figures}})
    )
    FIXED_FIELDS.update((cls, field.name) for field in figures)
    return cls


def copy_table(target: Any, table: msgspec.Struct) -> None:
    """Fill the record that stands for a board's table."""
    for name, _ in target._fields_:
        if isinstance(value := getattr(table, name), msgspec.Struct):
            copy_table(getattr(target, name), value)
        else:
            setattr(target, name, value)


def peek(address: int, size_bytes: int) -> int:
    """The unsigned number at a host address. The size is a constant."""
    return int.from_bytes(ctypes.string_at(address, size_bytes), "little")


def poke(address: int, size_bytes: int, value: int) -> None:
    ctypes.memmove(address, (value % (1 << 8 * size_bytes)).to_bytes(size_bytes, "little"), size_bytes)


def copy(target: int, source: int, size_bytes: int) -> None:
    ctypes.memmove(target, source, size_bytes)


def call_block(code: int, root: Record) -> int:
    """Call the function at a host address that keeps no registers for its caller."""
    raise NotImplementedError("only compiled code can make this call")


def rarely(condition: int) -> bool:
    """The condition, whose code is to be laid out for its being false."""
    return bool(condition)


def lowest_bit(value: int) -> int:
    """The number of the lowest bit that is set."""
    return (value & -value).bit_length() - 1


def rotate_right(value: int, bits: int) -> int:
    return value % (1 << 64) >> bits | value % (1 << bits) << 64 - bits


def below(first: int, second: int) -> bool:
    """Compares as unsigned numbers, so it is false of a negative `first`."""
    return first % (1 << 64) < second % (1 << 64)
