"""Python values as the target's bytes, and back. Nothing is converted silently."""

import struct
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from target_sim.errors import ArgumentError, suggest
from target_sim.memory.arrays import check_range, dtype_of, element_of, is_fxp
from target_sim.signature import CType, Field

if TYPE_CHECKING:
    from target_sim.memory.binding import Referent

_FLOAT_CODES = {2: "<e", 4: "<f", 8: "<d"}

PointerWriter = Callable[[Any, CType, str, bytearray, int], None]
"""Given a value, its pointer type, its label, and the bytes and offset where the pointer belongs."""
PointerReader = Callable[[int, CType, Any], Any]
"""Given a pointer, its type and the value that was there before."""


class Address(int):
    """A pointer into target memory that cannot be given as one of the caller's arrays, or a view of one."""

    origin: object = None
    """The life of the machine that gave it, outside which it means nothing."""
    anchor: "tuple[Referent, int] | None" = None
    """If it lies in or just past something of the caller's: that, and the offset. It then moves along with it."""

    def __repr__(self) -> str:
        return f"Address({self:#x})"


def encode(value: Any, type: CType, label: str, out: bytearray, at: int, pointer: PointerWriter) -> None:
    """Write `value` into `out` at offset `at`. `label` names it in errors."""
    end = at + type.size_bytes
    match type.kind:
        case "int" | "bool":
            number = _integer(value, type, type.bits or 8 * type.size_bytes, label)
            out[at:end] = number.to_bytes(type.size_bytes, "little", signed=type.signed)
        case "float":
            out[at:end] = _float(value, type, label)
        case "pointer":
            pointer(value, type, label, out, at)
        case "array":
            _encode_array(value, type, label, out, at, pointer)
        case "struct" | "union":
            _encode_record(value, type, label, out, at, pointer)
        case _:
            raise ArgumentError(
                f"{label} has type {type.name}, which cannot be passed", fix="Pass a pointer."
            )


def decode(data: bytes, type: CType, at: int, pointer: PointerReader, old: Any = None) -> Any:
    """The value at offset `at`. Dicts, lists and arrays in `old` are updated in place and returned."""
    raw = data[at : at + type.size_bytes]
    match type.kind:
        case "void":
            return None
        case "bool":
            return raw[0] != 0
        case "int":
            return _bits(raw, 0, type.bits or 8 * type.size_bytes, type.signed)
        case "float":
            return struct.unpack(_FLOAT_CODES[type.size_bytes], raw)[0]
        case "pointer":
            return pointer(int.from_bytes(raw, "little"), type, old)
        case "array":
            return _decode_array(data, type, at, pointer, old)
        case "struct" | "union":
            return _decode_record(data, type, at, pointer, old if isinstance(old, dict) else {})
    return raw


def describe(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype}"
    return f"{value!r:.40}" if np.isscalar(value) or value is None else f"a {value.__class__.__name__}"


def _integer(value: Any, type: CType, bits: int, label: str) -> int:
    if is_fxp(value) and value.size == 1:
        value = int(value.val)
    if not isinstance(value, int | np.integer | np.bool_):
        raise ArgumentError(f"{label} is {describe(value)}, but the kernel expects an integer ({type.name})")
    low = -(1 << bits - 1) if type.signed else 0
    high = 1 if type.kind == "bool" else low + (1 << bits) - 1
    if not low <= int(value) <= high:
        raise ArgumentError(f"{label} is {value}, outside the range of {type.name} ({low} to {high})")
    return int(value)


def _float(value: Any, type: CType, label: str) -> bytes:
    if not isinstance(value, int | float | np.integer | np.floating):
        raise ArgumentError(f"{label} is {describe(value)}, but the kernel expects a number ({type.name})")
    code = _FLOAT_CODES[type.size_bytes]
    try:
        data = struct.pack(code, float(value))
    except OverflowError:
        raise ArgumentError(f"{label} is {value}, outside the range of {type.name}") from None
    if isinstance(value, int | np.integer) and struct.unpack(code, data)[0] != int(value):
        raise ArgumentError(f"{label} is the integer {value}, which {type.name} cannot hold exactly")
    return data


def _encode_array(
    value: Any, type: CType, label: str, out: bytearray, at: int, pointer: PointerWriter
) -> None:
    assert type.target
    element = element_of(type)
    if isinstance(value, np.ndarray) and (dtype := dtype_of(element)):
        if value.dtype != dtype or value.nbytes != type.size_bytes:
            given = f"{value.size} of {value.dtype}"
            raise ArgumentError(f"{label} holds {given}, but the kernel expects {type.name}")
        check_range(value, element, {}, label)
        out[at : at + value.nbytes] = value.tobytes()
    elif isinstance(value, list | tuple) and len(value) == (type.count or 0):
        for index, item in enumerate(value):
            encode(item, type.target, f"{label}[{index}]", out, at + index * type.target.size_bytes, pointer)
    else:
        given = f"{len(value)} values" if isinstance(value, list | tuple) else describe(value)
        raise ArgumentError(f"{label} is {given}, but the kernel expects {type.name}")


def _decode_array(data: bytes, type: CType, at: int, pointer: PointerReader, old: Any) -> Any:
    assert type.target
    if not isinstance(old, list) and (dtype := dtype_of(element_of(type))):
        array = np.frombuffer(data[at : at + type.size_bytes], dtype).reshape(_shape(type))
        if not isinstance(old, np.ndarray) or not old.flags.writeable:
            return array.copy()
        old[...] = array.reshape(old.shape)
        return old
    items = old if isinstance(old, list) else list(old or [None] * (type.count or 0))
    for index, item in enumerate(items):
        items[index] = decode(data, type.target, at + index * type.target.size_bytes, pointer, item)
    return items


def _shape(type: CType) -> tuple[int, ...]:
    return (type.count or 0, *_shape(type.target)) if type.kind == "array" and type.target else ()


def _members(record: CType, at: int, optional: bool = False) -> Iterator[tuple[Field, int, bool]]:
    """Each named member, with its offset and whether it may be left out. Anonymous members are opened."""
    optional |= record.kind == "union"
    for field in record.fields:
        if not field.name:
            yield from _members(field.type, at + field.offset_bytes, optional)
        elif field.type.size_bytes:
            yield field, at + field.offset_bytes, optional


def _encode_record(
    value: Any, type: CType, label: str, out: bytearray, at: int, pointer: PointerWriter
) -> None:
    if not isinstance(value, Mapping):
        raise ArgumentError(
            f"{label} is {describe(value)}, but the kernel expects {type.name}", fix="Pass a dict."
        )
    members = {member[0].name: member for member in _members(type, at)}
    for name in value.keys() - members.keys():
        raise ArgumentError(f"{label}: {type.name} has no field '{name}'", fix=suggest(str(name), members))
    missing = [name for name, (_, _, optional) in members.items() if not optional and name not in value]
    if value and missing:
        fix = "Give every field, or pass {} for a struct of zeros."
        raise ArgumentError(f"{label} lacks {', '.join(missing)} of {type.name}", fix=fix)
    for name, item in value.items():
        field, start, _ = members[name]
        if field.bits is None:
            encode(item, field.type, f"{label}.{name}", out, start, pointer)
            continue
        lowest, width = field.bits
        number = _integer(item, field.type, width, f"{label}.{name}") % (1 << width)
        for index, byte in enumerate((number << lowest).to_bytes((lowest + width + 7) // 8, "little")):
            out[start + index] |= byte


def _decode_record(data: bytes, type: CType, at: int, pointer: PointerReader, value: dict[str, Any]) -> Any:
    fresh = not value
    for field, start, optional in _members(type, at):
        if optional and not fresh and field.name not in value:
            continue  # the caller chose another member of the union
        if field.bits:
            value[field.name] = _bits(data[start : start + 9], *field.bits, field.type.signed)
        else:
            value[field.name] = decode(data, field.type, start, pointer, value.get(field.name))
    return value


def _bits(raw: bytes, lowest: int, width: int, signed: bool) -> int:
    number = int.from_bytes(raw, "little") >> lowest & (1 << width) - 1
    return number - (number >> width - 1 << width) if signed else number
