"""What one instruction does. The meanings come from the instruction table."""

import re
from typing import Any

from target_sim.c62x import isa
from target_sim.c62x.isa import Form, Operand
from target_sim.c62x.simulator.chip import control, memory
from target_sim.c62x.simulator.chip.state import B15, SAT, STACK_OVERFLOW, TWO_WRITES, WORD, Op, State
from target_sim.jit.lowering import Snippet
from target_sim.jit.subset import inline, rarely


@inline
def read(s: State, register: int) -> int:
    return s.registers[register]


@inline
def post(s: State, op: Op, register: int, value: int, delay: int, live: int) -> None:
    """Queue a result. It lands at the end of the cycle that is `delay` after this one."""
    if live:
        slot = s.queue[s.tick + delay & 7]
        if slot.mask >> register & 1 and register != SAT:
            control.fail(s, TWO_WRITES, op.address, 0, 0, register, s.ops[slot.writers[register]].address)
        slot.mask |= 1 << register
        slot.values[register], slot.writers[register] = value, op.number


@inline
def issue(s: State, op: Op, live: int) -> None:
    """`live` is the predicate: the interpreter skips what is not, and translated code selects."""
    value = MEANINGS[op.meaning](s, op, live)
    if op.results:
        post(s, op, op.target, value & WORD if op.target < 32 else value, op.delay, live)
    if op.results == 2:
        post(s, op, op.target + 1, value >> 32 & 0xFF, 0, live)
    if op.watch_stack and not op.size_bytes:
        _watch_stack(s, op, value & WORD, live)


@inline
def _watch_stack(s: State, op: Op, value: int, live: int) -> None:
    if value < s.stack_lowest and live:
        lower_stack(s, op, value)


def lower_stack(s: State, op: Op, after: int) -> None:
    """Hand-written code may use B15 for anything, so only a step down from within the stack overflows."""
    if after >= s.stack_low:
        s.stack_lowest = after
    elif op.adjusts_stack and s.stack_low <= s.registers[B15] <= s.stack_high:
        control.fail(s, STACK_OVERFLOW, op.address, after, 0, 0, 0)


@inline
def _circular(s: State, register: int, before: int, after: int) -> int:
    """A4 to A7 and B4 to B7 can keep their bits above a block size (SPRU189F 3.8.2)."""
    if not s.amr or register & 12 != 4:
        return after
    mode = s.amr >> 2 * (register & 3) + (register >> 4 << 3) & 3
    inside = (2 << (s.amr >> (21 if mode == 2 else 16) & 31)) - 1
    return before & ~inside | after & inside if mode else after


@inline
def _address(s: State, op: Op, live: int) -> int:
    base = read(s, op.operands[0])
    offset = read(s, op.operands[1]) if op.indexed else op.operands[1]
    moved = _circular(s, op.operands[0], base, base + offset * op.scale) & WORD
    if op.modify:
        post(s, op, op.operands[0], moved, 0, live)
        if op.watch_stack:
            _watch_stack(s, op, moved, live)
    return base if op.post else moved


@inline
def _access(s: State, op: Op, size_bytes: int, is_store: int, live: int) -> int:
    address, value = _address(s, op, live), read(s, op.operands[2]) if is_store else 0
    if live:
        value = memory.load_or_store(s, op, address, size_bytes, value)
    if op.partner and not s.cached:
        memory.check_banks(s, op, s.ops[op.number + op.partner], address, live)
    return value


@inline
def skip(s: State, op: Op) -> None:
    """The interpreter's way with an instruction whose predicate is false."""
    if op.partner > 0:
        memory.check_banks(s, op, op, 0, 0)


@inline
def _sext(value: int, bits: int) -> int:
    return value << 64 - bits >> 64 - bits


@inline
def _saturate(s: State, op: Op, live: int, value: int, bits: int) -> int:
    saturated = 0
    if rarely(_sext(value, bits) != value):
        value, saturated = value >> 63 ^ (1 << bits - 1) - 1, live
    post(s, op, SAT, 1, op.delay + 1, saturated)
    return value


def sources(form: Form) -> list[Operand]:
    """The operands that a form reads, in the order of `Op.operands`."""
    return [operand for operand in form.operands if re.search(rf"\b{operand.name}\b", form.meaning)]


def _operand_text(form: Form, operand: Operand, field: str) -> str:
    if operand.type == "control":
        is_branch = form.kind == "branch"
        return f"leave_interrupt(s, {field})" if is_branch else f"read_control(s, {field}, op.address)"
    if operand.type not in ("register", "long"):
        return field
    text, bits = f"read(s, {field})", 32
    if operand.type == "long":
        text, bits = f"{text} | (read(s, {field} + 1) & 255) << 32", 40
    return f"sext({text}, {bits})" if operand.signed else text


def _text(form: Form) -> str:
    if form.size_bytes:
        value = f"access(s, op, {form.size_bytes}, {form.kind == 'store'}, live)"
        return f"return sext({value}, {8 * form.size_bytes})" if form.signed else f"return {value}"
    lines = [
        f"{operand.name} = {_operand_text(form, operand, f'op.operands[{position}]')}"
        for position, operand in enumerate(sources(form))
    ]
    value = form.meaning.replace("sat(", "saturate(s, op, live, ")
    if form.circular:
        value = f"circular(s, op.operands[0], src2, {value})"
    if form.operands[-1].type == "control" and form.kind == "compute":
        value = f"op.operands[1] << 32 | {value}"
    return "; ".join([*lines, f"return {value}"])


_TEXTS = {form: _text(form) for form in isa.FORMS if form.unit}
_NUMBERS = {text: number for number, text in enumerate(dict.fromkeys(_TEXTS.values()))}
MEANING_OF = {form: _NUMBERS[text] for form, text in _TEXTS.items()}
_NAMES = {
    "read": read,
    "access": _access,
    "circular": _circular,
    "saturate": _saturate,
    "sext": _sext,
    "zext": inline(isa.zext),
    "bit_length": isa.FUNCTIONS["bit_length"],
    "read_control": control.read_control,
    "leave_interrupt": control.leave_interrupt,
}
MEANINGS: tuple[Any, ...] = tuple(Snippet(f"def meaning(s, op, live): {text}", _NAMES) for text in _NUMBERS)
