"""Where arguments and results go: the AAPCS, with or without its VFP variant."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from target_sim.engine import Argument
from target_sim.image import Image
from target_sim.signature import CType

_EF_ARM_ABI_FLOAT_SOFT = 0x200


@dataclass
class Frame:
    core: bytearray = field(default_factory=bytearray)
    """r0 to r3."""
    singles: dict[int, bytes] = field(default_factory=dict)
    stack: bytearray = field(default_factory=bytearray)


def uses_vfp(image: Image, function: str) -> bool:
    signature = image.signatures.get(function)
    return not image.elf_flags & _EF_ARM_ABI_FLOAT_SOFT and not (signature and signature.variadic)


def vfp_member_bytes(type: CType) -> int:
    """The size of each member, if the type is one to four floats or vectors of one size; otherwise 0."""
    members = _members(type)
    size = next(iter(members), ("", 0))[1]
    return size if len(members) == 1 and size and type.size_bytes <= 4 * size else 0


def _members(type: CType) -> set[tuple[str, int]]:
    if type.kind == "float":
        return {("float", type.size_bytes)}
    if type.kind == "array" and type.target:
        return _members(type.target)
    if type.kind in ("struct", "union"):
        return {member for item in type.fields for member in _members(item.type)}
    return {("other", 0)}


def returns_in_memory(type: CType, vfp: bool) -> bool:
    return type.kind in ("struct", "union") and type.size_bytes > 4 and not (vfp and vfp_member_bytes(type))


def lay_out(arguments: Sequence[Argument], vfp: bool, hidden: bytes = b"") -> Frame:
    """`hidden` is the address for a result that is returned in memory."""
    frame = Frame(bytearray(hidden))
    singles_open = True
    for type, data in arguments:
        if type.kind in ("int", "bool") and len(data) < 4:
            data = (int.from_bytes(data, "little", signed=type.signed) & 0xFFFF_FFFF).to_bytes(4, "little")
        data += bytes(-len(data) % 4)
        align = 8 if type.align_bytes >= 8 else 4
        if vfp and (member_bytes := vfp_member_bytes(type)):
            singles_open = singles_open and _put_in_singles(frame, data, member_bytes)
            if singles_open:
                continue
        else:
            frame.core += bytes(-len(frame.core) % align)
            room = 16 - len(frame.core)
            if len(data) <= room:
                frame.core += data
                continue
            # A value may be split between registers and the stack only if nothing is on the stack yet.
            split = 0 if frame.stack else room
            frame.core += data[:split].ljust(room, b"\0")
            data = data[split:]
        frame.stack += bytes(-len(frame.stack) % align) + data
    return frame


def _put_in_singles(frame: Frame, data: bytes, member_bytes: int) -> bool:
    """Uses the lowest run that is free, which may be a gap that a double left."""
    count = len(data) // 4
    for first in range(0, 17 - count, member_bytes // 4):
        if frame.singles.keys().isdisjoint(range(first, first + count)):
            frame.singles |= {first + n: data[4 * n : 4 * n + 4] for n in range(count)}
            return True
    return False
