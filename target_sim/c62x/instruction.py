"""One instruction with its operands, and its 32-bit word."""

from functools import lru_cache
from typing import NamedTuple

from target_sim.c62x import isa
from target_sim.c62x.isa import Form, Operand

MAX_NOP_CYCLES = 9
_B14 = 30


class Address(NamedTuple):
    """The operand of a load or store. The offset counts elements of the size that is moved."""

    base: int
    offset: int = 0
    indexed: bool = False
    """Whether `offset` is a register."""
    subtract: bool = False
    modify: bool = False
    post: bool = False
    """With `modify`: whether the access uses the base as it was."""


class Instruction(NamedTuple):
    """`operands` follows `form.operands`: registers by number (the even one of a pair), constants,
    control registers by address, an `Address`, or a label's distance in words from the fetch packet."""

    form: Form
    operands: tuple[int | Address, ...] = ()
    side: int = 0
    """Of the unit: 0 for A, 1 for B. The data of a load or store may be on the other."""
    cross: bool = False
    predicate: int | None = None
    negated: bool = False
    """Whether it runs when the predicate is zero."""
    parallel: bool = False
    """The p bit: the next word is in the same execute packet."""

    @property
    def unit(self) -> str:
        """Such as `.L1`; empty for NOP and IDLE."""
        return f".{self.form.unit}{self.side + 1}" if self.form.unit else ""

    @property
    def address(self) -> Address | None:
        return next((value for value in self.operands if isinstance(value, Address)), None)

    @property
    def values(self) -> dict[str, int]:
        """Every operand but the address, by name."""
        pairs = zip(self.form.operands, self.operands, strict=True)
        return {operand.name: value for operand, value in pairs if isinstance(value, int)}

    @property
    def data_side(self) -> int:
        """The register file that a load writes or a store reads."""
        return next(iter(self.values.values())) >> 4

    @property
    def cycles(self) -> int:
        """Cycles that it holds its execute packet for."""
        return self.values["extra_cycles"] + 1 if self.form.kind == "nop" else 1

    def reads(self) -> list[int]:
        """Registers that it reads, once for each read, without the predicate."""
        found: list[int] = []
        for operand, value in zip(self.form.operands, self.operands, strict=True):
            if isinstance(value, Address):
                found += [value.base, value.offset] if value.indexed else [value.base]
            elif operand.name != "dst" or "dst" in self.form.meaning:
                found += _registers(operand, value)
        return found

    def writes(self) -> list[tuple[int, int]]:
        """Registers that it writes, each with its delay slots."""
        found: list[tuple[int, int]] = []
        for operand, value in zip(self.form.operands, self.operands, strict=True):
            if isinstance(value, Address):
                found += [(value.base, 0)] * value.modify
            elif operand.name == "dst":
                found += [(register, self.form.delay_slots) for register in _registers(operand, value)]
        return found


def _registers(operand: Operand, value: int) -> list[int]:
    return [value] if operand.type == "register" else [value, value + 1] if operand.type == "long" else []


def encode(instruction: Instruction) -> int:
    """The word for an instruction whose operands fit its form."""
    form, values, side, cross, predicate, negated, parallel = instruction
    if form.kind in ("load", "store"):
        side = instruction.data_side
    word = form.opcode | isa.PREDICATES.index(predicate) << 29 | negated << 28 | cross << 12 | side << 1
    for operand, value in zip(form.operands, values, strict=True):
        if not isinstance(value, Address):
            bits = 4 if operand.type in ("register", "long") else operand.bits
            word |= isa.zext(value, bits) << operand.shift
        elif operand.type == "far":
            word |= value.offset << 8 | value.base - _B14 << 7
        else:
            mode = value.modify << 3 | value.indexed << 2 | value.post << 1 | (not value.subtract)
            offset = value.offset & 15 if value.indexed else value.offset
            word |= (value.base & 15) << 18 | offset << 13 | mode << 9 | value.base >> 4 << 7
    return word | parallel


def _fixed_bits(form: Form) -> int:
    """The bits that are the same in every word of a form."""
    free = 1 | (0xF0000002 if form.unit else 0) | form.can_cross << 12
    for operand in form.operands:
        # The C64x has 32 registers a side, and uses bit 8 for its doubleword accesses.
        widths = {"register": 0xF, "long": 0xE, "address": 0x7FFD}
        free |= widths.get(operand.type, (1 << operand.bits) - 1) << operand.shift
    return ~free & 0xFFFFFFFF


_OPCODES: dict[int, dict[int, Form]] = {}
for _form in sorted(isa.FORMS, key=lambda form: form.kind != "idle"):
    _OPCODES.setdefault(_fixed_bits(_form), {})[_form.opcode] = _form


@lru_cache(maxsize=1 << 16)
def decode(word: int) -> Instruction | None:
    """The instruction in a word, or None if the C62x has none such."""
    form = next((forms[word & mask] for mask, forms in _OPCODES.items() if word & mask in forms), None)
    creg, negated, side, cross = word >> 29, bool(word >> 28 & 1), word >> 1 & 1, bool(word >> 12 & 1)
    if form is None or creg >= len(isa.PREDICATES) or (negated and not creg):
        return None
    cross &= form.can_cross
    values = []
    for operand in form.operands:
        value = _decode_operand(form, operand, word, side ^ (cross and operand.cross))
        if value is None:
            return None
        values.append(value)
    side = next((value.base >> 4 for value in values if isinstance(value, Address)), side)
    if form.side_b_only and not side:
        return None
    return Instruction(form, tuple(values), side, cross, isa.PREDICATES[creg], negated, bool(word & 1))


def _decode_operand(form: Form, operand: Operand, word: int, side: int) -> int | Address | None:
    field = isa.zext(word >> operand.shift, operand.bits)
    match operand.type:
        case "register" | "long":
            return side << 4 | field
        case "far":
            return Address(_B14 + (field & 1), field >> 1)
        case "address":
            file, offset = (field & 1) << 4, field >> 6 & 31
            add, post, indexed, modify = (bool(field >> bit & 1) for bit in range(2, 6))
            if (post and not modify) or (indexed and offset > 15):
                return None
            return Address(
                file | field >> 11, file | offset if indexed else offset, indexed, not add, modify, post
            )
        case "control":
            return field if field in controls(form).values() else None
    if form.kind == "nop" and field >= MAX_NOP_CYCLES:
        return None
    return isa.sext(field, operand.bits) if operand.signed else field


def controls(form: Form) -> dict[str, int]:
    """The control registers that a form can name."""
    if form.kind == "branch":
        return {name: isa.READABLE_CONTROLS[name] for name in ("IRP", "NRP")}
    return isa.READABLE_CONTROLS if form.operands[0].type == "control" else isa.WRITABLE_CONTROLS
