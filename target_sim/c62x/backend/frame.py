"""The stack frame, once registers are allocated: its layout, entry and exit code, and slots' addresses.

From the stack pointer up lie a word for the callee and its arguments, the saved registers, and the slots from
smallest to largest. The word at the stack pointer on entry is the function's to use.
"""

from collections.abc import Iterator

from target_sim.c62x import isa
from target_sim.c62x.backend.allocate import spill_slot_access
from target_sim.c62x.backend.code import CALL, CALLER_SAVED, STACK_POINTER, B, Op, Routine, move
from target_sim.c62x.backend.ir import MACHINE, Address, Reg, Slot, Symbol
from target_sim.c62x.backend.lower import fits_offset, is_short
from target_sim.errors import BuildError

FRAME_POINTER, SCRATCH = B[13], B[12]
_FAR_ELEMENTS = 1 << 15
"""What the offset of a load or store through B15 can span."""
_LARGE_BYTES = 12 << 10


def _slots(routine: Routine) -> dict[Slot, None]:
    found: dict[Slot, None] = {}
    for op in routine.ops():
        slot = op.address.base if op.address else op.sources[0] if op.name == "ADDR" else None
        if isinstance(slot, Slot) and slot is not routine.incoming and slot is not routine.outgoing:
            found[slot] = None
    return found


def reserved_registers(routine: Routine) -> set[Reg]:
    """What the allocator has to leave alone. Offsets that no instruction can hold go through `SCRATCH`."""
    reserved = set(routine.source.reserved)
    if routine.dynamic_stack:
        reserved |= {FRAME_POINTER, SCRATCH}
    elif sum(slot.size_bytes for slot in _slots(routine)) + routine.outgoing.size_bytes > _LARGE_BYTES:
        reserved.add(SCRATCH)
    return reserved


def _preserved_registers(routine: Routine) -> tuple[Reg, ...]:
    """What has to be at the end as it was at the start."""
    free = set() if routine.source.interrupt else set(CALLER_SAVED)
    if routine.source.inline:
        free.remove(B[3])
        free.update(reg for op in routine.ops() if op.name == "RETURN" for reg in op.uses)
    return tuple(reg for reg in MACHINE if reg not in free)


def _written_registers(routine: Routine, reserved: set[Reg]) -> set[Reg]:
    written = {reg for op in routine.ops() for reg in op.writes} | reserved.difference(
        routine.source.reserved
    )
    if any(op.kind == CALL for op in routine.ops()):
        written.update(CALLER_SAVED)
    return written - {STACK_POINTER}


def _move_stack(amount: int) -> list[Op]:
    """In steps, so that it needs no register."""
    if 0 < abs(amount) < 16:
        return [Op("ADD", (STACK_POINTER, amount), STACK_POINTER)]
    step = 32760 if amount > 0 else -32760
    steps = [step] * (amount // step) + [amount % step]
    return [Op("ADDK", (each,), STACK_POINTER) for each in steps if each]


def build_frame(routine: Routine, reserved: set[Reg]) -> None:
    preserved, written = _preserved_registers(routine), _written_registers(routine, reserved)
    saved = {reg: Slot(4) for reg in preserved if reg in written}
    offsets = {routine.outgoing: 0}
    size = max(routine.outgoing.size_bytes, 4)
    for slot in (*saved.values(), *sorted(_slots(routine), key=lambda slot: slot.size_bytes)):
        offsets[slot] = size + -size % slot.align_bytes
        size = offsets[slot] + slot.size_bytes
    # An interrupt may come when the word at the stack pointer is in use.
    size = max(size - (0 if routine.source.interrupt else 4), routine.outgoing.size_bytes)
    size = 0 if len(offsets) == 1 and not routine.outgoing.size_bytes else size + -size % 8
    if size >= 1 << 28:
        raise _too_large(routine)
    offsets[routine.incoming] = size

    entry = _move_stack(-size) + [spill_slot_access("STW", slot, reg) for reg, slot in saved.items()]
    if routine.dynamic_stack:
        entry.append(move(STACK_POINTER, FRAME_POINTER))
    for op in entry:
        op.location = routine.source.location
    routine.nodes[0].ops[:0] = entry
    for node in routine.nodes:
        if (end := node.end) and end.name == "RETURN":
            leave = [move(FRAME_POINTER, STACK_POINTER)] if routine.dynamic_stack else []
            link = end.sources[0] if end.sources else None
            if isinstance(link, Reg) and link in saved:
                leave.append(move(link, B[3]))
                end.rename({link: B[3]}, {})
            leave += [spill_slot_access("LDW", slot, reg) for reg, slot in saved.items()] + _move_stack(size)
            for op in leave:
                op.location = end.location
            end.uses += preserved
            end.refresh()
            node.ops[-1:] = [*leave, end]
    on_stack_pointer = {routine.outgoing, *saved.values()}
    routine.exposed_frame = any(op.name == "ADDR" for op in routine.ops())

    def base_of(slot: Slot) -> Reg:
        return FRAME_POINTER if routine.dynamic_stack and slot not in on_stack_pointer else STACK_POINTER

    def expand(op: Op) -> Iterator[Op]:
        if op.address and isinstance(slot := op.address.base, Slot):
            assert isinstance(op.address.offset, int)
            offset, base, width = offsets[slot] + op.address.offset, base_of(slot), op.shape.size_bytes
            far = base is STACK_POINTER and offset % width == 0 and 0 <= offset < _FAR_ELEMENTS * width
            if far or fits_offset(offset, width):
                op.address = Address(base, offset)
            elif SCRATCH in reserved:
                yield from _constant(move(offset // width, SCRATCH, op.location))
                op.address = Address(base, SCRATCH)
            else:
                raise _too_large(routine)
            op.refresh()
            yield op
        elif op.name == "ADDR":
            whole, extra = op.sources
            assert isinstance(whole, Slot) and isinstance(extra, int) and isinstance(op.dest, Reg)
            offset, base = offsets[whole] + extra, base_of(whole)
            if -16 <= offset < 16 or (op.dest.side == base.side and fits_offset(offset, 4)):
                yield Op("ADD", (base, offset), op.dest, op.guard, op.location)
            else:
                yield from _constant(move(offset, op.dest, op.location, op.guard))
                yield Op("ADD", (op.dest, base), op.dest, op.guard, op.location)
        else:
            yield from _constant(op)

    for node in routine.nodes:
        node.ops = [each for op in node.ops for each in expand(op)]


def _constant(op: Op) -> list[Op]:
    """The two halves of a move that no single MVK can make."""
    if op.name != "MV" or op.is_copy or is_short(op.sources[0]):
        return [op]
    value = op.sources[0]
    low = isa.sext(value, 16) if isinstance(value, int) else value
    first = Op("MVKL" if isinstance(value, Symbol) else "MV", (low,), op.dest, op.guard, op.location)
    return [first, Op("MVKH", (value,), op.dest, op.guard, op.location)]


def _too_large(routine: Routine) -> BuildError:
    cause = f"the stack frame of '{routine.source.name}' is too large"
    return routine.refusal(cause, "Make large arrays static, or split the function.")
