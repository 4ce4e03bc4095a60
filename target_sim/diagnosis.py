"""Faults and stray reads, explained by source line and by the array concerned."""

from collections.abc import Sequence
from pathlib import Path

from target_sim.engine import Call, Fault, Span
from target_sim.errors import KernelError
from target_sim.image import Image, Note
from target_sim.toolchain.libc import is_library

NEAR_BYTES = 1 << 16
PAGE_BYTES = 4096


def explain_fault(fault: Fault, call: Call, image: Image, warnings: Sequence[str]) -> KernelError:
    cause, fix = _describe(fault, call)
    trail = [address for address in (fault.pc, *fault.callers, call.entry.address) if address is not None]
    located = ((address, image.lines.locate(address)) for address in trail)
    address, place = next(((a, p) for a, p in located if p and not is_library(p.file)), (trail[0], None))
    if fault.pc is not None and (place is None or address != fault.pc) and fault.kind != "other":
        cause += f", in {name_address(fault.pc, image)}"
    extra = [f"{image.lines.locate(a) or name_address(a, image)}: {part}" for a, part in fault.related]
    advice = "\n  ".join(filter(None, (*extra, *warnings, fault.fix or fix)))
    return KernelError(cause, place.file, place.line, advice) if place else KernelError(cause, fix=advice)


def stray_read_note(pc: int, address: int, spans: Sequence[Span], image: Image) -> Note:
    return note_at(pc, f"reads {_position(address, 1, spans)}; allowed, but do not use the value", image)


def ends_a_string(pc: int, address: int, spans: Sequence[Span], image: Image) -> bool:
    """The library's string functions read the whole word that a string ends in, which is not the user's doing."""
    place = image.lines.locate(pc)
    in_library = place and is_library(place.file) and Path(place.file).name.startswith(("str", "stp"))
    return bool(in_library and _owner(address - address % 4, spans))


def note_at(pc: int | None, text: str, image: Image) -> Note:
    if pc is None:
        return Note(text)
    place = image.lines.locate(pc)
    return Note(text, place.file, place.line) if place else Note(f"{name_address(pc, image)}: {text}")


def name_address(address: int, image: Image) -> str:
    """`fir+0x1c`, or the bare address if it is not in the program's code."""
    before = [s for s in image.symbols if s.kind in ("function", "label") and s.address <= address]
    if not before or not any(0 <= address - s.address < s.size_bytes for s in image.sections):
        return f"{address:#x}"
    symbol = max(before, key=lambda s: (s.address, s.kind == "function"))
    return symbol.name if address == symbol.address else f"{symbol.name}+{address - symbol.address:#x}"


def _describe(fault: Fault, call: Call) -> tuple[str, str]:
    """The cause and the likely fix."""
    detail = f" ({fault.cause})" if fault.cause else ""
    access = f"{fault.size_bytes}-byte " if fault.size_bytes else ""
    where = _position(fault.address, fault.size_bytes or 1, call.spans)
    check = "Check the pointer, and the lengths that you pass against the arrays' sizes."
    match fault.kind:
        case "read":
            return f"{access}read of unmapped memory {where}{detail}", check
        case "write":
            owner = _owner(fault.address, call.spans)
            if owner and not owner.writable:
                fix = "Pass a writable array." if owner.kind == "argument" else check
                return f"{access}write to read-only memory {where}{detail}", fix
            return f"{access}write out of bounds, {where}{detail}", check
        case "misaligned":
            return f"misaligned {access}access {where}{detail}", "Align the data, or use narrower accesses."
        case "fetch":
            fix = "Check function pointers, and that the return address is kept across calls."
            return f"jump to {fault.address:#x}, where there is no code{detail}", fix
        case "stack":
            fix = "Look for runaway recursion or large local arrays, or build with a larger stack_bytes."
            return f"stack overflow{detail or f': the stack has {call.stack.size_bytes:,} bytes'}", fix
        case "limit":
            limit = fault.cause or f"{call.max_cycles:,} cycles"
            fix = "If this is not an endless loop, raise max_cycles (--max-cycles)."
            return f"still running at the cycle limit of {limit}", fix
    return fault.cause, ""


def _owner(address: int, spans: Sequence[Span]) -> Span | None:
    return next((s for s in spans if s.kind != "free" and 0 <= address - s.address < s.size_bytes), None)


def _position(address: int, size_bytes: int, spans: Sequence[Span]) -> str:
    owned = [span for span in spans if span.kind != "free"]

    def distance(span: Span) -> int:
        """Overruns are likelier than underruns, so a start counts as further away than an end."""
        return max(2 * (span.address - address), address - span.address - span.size_bytes + 1, 0)

    span = min(owned, key=distance)
    if 0 <= address < PAGE_BYTES and distance(span):
        return f"at {address:#x}, through a null pointer"
    if distance(span) > NEAR_BYTES:
        return f"at {address:#x}"
    name = f"'{span.name}'" if span.kind == "argument" else span.name
    offset = address - span.address
    if offset < 0:
        return f"{-offset:,} bytes before the start of {name}"
    past = "past the end of" if offset + size_bytes > span.size_bytes else "in"
    return f"{past} {name}, at byte {offset:,} of {span.size_bytes:,}"
