"""What each ARMv7 instruction reads, writes and accesses, and the timing class that it belongs to.

Both cores share this; their board files give each class its figures.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from target_sim.arm.records import Flow
from target_sim.arm.syntax import (
    FIRST_D,
    FIRST_S,
    LR,
    PC,
    SP,
    Memory,
    Register,
    Registers,
    Shift,
    parse_operands,
)

NZ, CARRY, FLOAT_FLAGS, GREATER_EQUAL = 16, 17, 18, 19
"""Flags are numbered after the core registers. Overflow goes with carry."""


def _classes(**names: str) -> dict[str, str]:
    return {name: kind for kind, text in names.items() for name in text.split()}


_PACKED = " ".join(
    prefix + name
    for prefix in ("s", "u", "q", "uq", "sh", "uh")
    for name in ("add8", "add16", "sub8", "sub16", "asx", "sax")
)
_INTEGER = _classes(
    nop="nop yield it setend clrex pli dbg hint",
    move="mov mvn movw movt adr",
    alu="add adc sub sbc rsb rsc addw subw and orr orn eor bic cmp cmn tst teq",
    shift="lsl lsr asr ror rrx",
    extend="uxtb uxth sxtb sxth uxtb16 sxtb16",
    alu_shift="uxtab uxtah sxtab sxtah uxtab16 sxtab16 pkhbt pkhtb",
    bit_field="ubfx sbfx bfi bfc rev rev16 revsh rbit",
    count_zeros="clz sel",
    saturate="qadd qsub qdadd qdsub ssat usat ssat16 usat16",
    packed=_PACKED,
    multiply="mul mla mls smulbb smulbt smultb smultt smulwb smulwt smlabb smlabt smlatb smlatt smlawb smlawt"
    " smuad smuadx smusd smusdx smlad smladx smlsd smlsdx smmul smmulr smmla smmlar smmls smmlsr usad8 usada8",
    multiply_long="umull smull umlal smlal smlalbb smlalbt smlaltb smlaltt smlald smlaldx smlsld smlsldx",
    multiply_long_twice="umaal",
    divide="udiv",
    signed_divide="sdiv",
    branch="b bl bx blx bxj cbz cbnz",
    system="dmb dsb isb mrs msr vmsr",
)
_ARITHMETIC = {"add", "adc", "sub", "sbc", "rsb", "rsc", "cmp", "cmn"}
_COMPARES = {"cmp", "cmn", "tst", "teq"}

_FLOAT = _classes(
    add="vadd vsub",
    multiply="vmul vnmul",
    multiply_add="vmla vmls vnmla vnmls",
    fused="vfma vfms vfnma vfnms",
    divide="vdiv vsqrt",
)
_NEON_FLOAT = _classes(
    neon_float_add="vadd vsub vabd vpadd vmax vmin vpmax vpmin vceq vcge vcgt vcle vclt vacge vacgt"
    " vcvt vrecpe vrsqrte",
    neon_float_multiply="vmul",
    neon_float_multiply_add="vmla vmls vfma vfms vrecps vrsqrts",
)
_NEON = _classes(
    neon_logic="vmov vmvn vand vorr vorn veor vbic",
    neon_select="vbsl vbit vbif",
    neon_bits="vcnt vclz vcls vrev16 vrev32 vrev64",
    neon_difference="vabd vabdl",
    neon_add="vadd vsub vaddl vsubl vaddw vsubw vneg vmovl",
    neon_compare="vceq vcge vcgt vcle vclt vtst vmax vmin vpmax vpmin vhadd vhsub vrhadd",
    neon_complex="vabs vqabs vqneg vqadd vqsub vpadd vpaddl",
    neon_narrow="vmovn vaddhn vsubhn vraddhn vrsubhn",
    neon_accumulate="vaba vabal vpadal vrsra",
    neon_shift_accumulate="vsra",
    neon_shift="vshl vshr vshll vshrn",
    neon_shift_complex="vrshr vrshrn vqshl vqshlu vqshrn vqshrun vqrshrn vqrshrun vqmovn vqmovun",
    neon_shift_register="vrshl vqrshl",
    neon_insert="vsli vsri",
    neon_multiply="vmul vmull vmla vmlal vmls vmlsl vqdmulh vqrdmulh vqdmull vqdmlal vqdmlsl",
    neon_permute="vext vdup",
    neon_zip="vzip vuzp",
    neon_transpose="vtrn vswp",
    neon_table="vtbl vtbx",
    neon_float_add="vrecpe vrsqrte",
)
_ACCUMULATES = re.compile(r"v(n?ml[as]l?|qdml[as]l|fn?m[as]|abal?|padal|r?sra)")
_MERGES = {"vbsl", "vbit", "vbif", "vsli", "vsri", "vtbx"}
_TRANSFER = re.compile(r"(ld|st)r(ex)?(s?[bh]|d)?t?|pldw?|tb[bh]|v(ld|st)r")
_MULTIPLE = re.compile(r"v?((ld|st)m(ia|ib|da|db)?|push|pop)")


@dataclass
class Access:
    """The bytes at `base`, plus or minus the shifted `index`, plus `offset`."""

    base: int
    size_bytes: int
    store: bool
    registers: tuple[int, ...]
    """The data, in the order of transfer."""
    offset: int = 0
    index: Register | None = None
    shift: Shift | None = None
    align_bytes: int = 1
    step: int | Register | None = None
    """What is added to the base afterwards. `shift` applies to it too."""
    signed: bool = False
    lane: bool = False
    """It fills one lane and keeps the rest."""


@dataclass
class Operation:
    name: str
    """Without condition, `s` or data type."""
    operands: tuple[Any, ...]
    condition: str
    kind: str = "unknown"
    sets_flags: bool = False
    reads: list[tuple[int, ...]] = field(default_factory=list)
    """An entry for each operand; a Q register has two parts."""
    shifted: list[tuple[int, ...]] = field(default_factory=list)
    accumulators: list[tuple[int, ...]] = field(default_factory=list)
    writes: list[tuple[int, ...]] = field(default_factory=list)
    form: str = "plain"
    """`quad` on Q registers, `long` on both D and Q."""
    access: Access | None = None
    flow: Flow = Flow.NONE

    def written(self) -> set[int]:
        numbers = {number for parts in self.writes for number in parts}
        if self.access and not self.access.store:
            numbers.update(self.access.registers)
        if self.access and self.access.step is not None:
            numbers.add(self.access.base)
        return numbers


@lru_cache(maxsize=1 << 14)
def analyse(mnemonic: str, operand_text: str, condition: str) -> Operation:
    """The result is shared: do not change it."""
    name, *types = mnemonic.split(".")
    name = "it" if re.fullmatch("it[te]*", name) else name.removesuffix(condition)
    operation = Operation(name, parse_operands(operand_text), condition)
    if name not in _INTEGER and name[-1] == "s" and name[:-1] in _INTEGER:
        operation.name, operation.sets_flags = name[:-1], True
    if operation.name in _INTEGER:
        _integer(operation)
    elif _TRANSFER.fullmatch(name):
        _single_transfer(operation)
    elif _MULTIPLE.fullmatch(name) and "^" not in operand_text:
        _multiple_transfer(operation)
    elif re.fullmatch("v(ld|st)[1-4]", name):
        _structure_transfer(operation, int(types[0]) // 8)
    elif name[0] == "v":
        _vector(operation, types)
    if operation.kind == "unknown":
        # Assume the worst, so that no address is worked out from a register that it changed.
        operation.reads = _registers(operation.operands)
        operation.writes = [*operation.reads, (NZ,), (CARRY,)]
    if operation.kind != "branch" and PC in operation.written():
        popped = operation.access is not None and operation.access.base == SP
        operation.flow = Flow.RETURN if popped or operation.reads == [(LR,)] else Flow.INDIRECT
    return operation


def flags_tested(condition: str) -> list[tuple[int, ...]]:
    if condition in ("eq", "ne", "mi", "pl"):
        return [(NZ,)]
    return [(CARRY,)] if condition in ("hs", "lo", "vs", "vc") else [(NZ,), (CARRY,)]


def _registers(operands: tuple[Any, ...]) -> list[tuple[int, ...]]:
    found: list[tuple[int, ...]] = []
    for operand in operands:
        if isinstance(operand, Shift):
            operand = operand.amount
        if isinstance(operand, Register):
            found.append(operand.parts)
        elif isinstance(operand, Registers):
            found += [(number,) for number in operand.numbers]
    return found


def _integer(op: Operation) -> None:
    name, operands = op.name, op.operands
    op.kind = _INTEGER[name]
    registers = _registers(operands)
    if op.kind == "nop":
        return
    if op.kind == "branch":
        op.reads = registers
        indirect = bool(registers) and not name.startswith("cb")
        if name in ("bl", "blx"):
            op.writes, op.flow = [(LR,)], Flow.INDIRECT_CALL if indirect else Flow.CALL
        else:
            op.flow = Flow.JUMP if not indirect else Flow.RETURN if registers == [(LR,)] else Flow.INDIRECT
        return
    results = 0 if name in (*_COMPARES, "msr", "vmsr") else 2 if op.kind.startswith("multiply_long") else 1
    op.writes, op.reads = registers[:results], registers[results:]
    two_address = op.kind in ("alu", "shift") and len(operands) == 2 and name != "rrx"
    if two_address or name in ("movt", "bfi", "bfc"):  # Thumb's short forms leave out the first source
        op.reads = op.writes + op.reads
    if results == 2 and name not in ("umull", "smull"):
        op.accumulators = op.writes[:]
    elif op.kind == "multiply" and len(op.reads) == 3:
        op.accumulators = [op.reads.pop()]

    shift = operands[-1] if operands and isinstance(operands[-1], Shift) else None
    by_register = isinstance(shift.amount, Register) if shift else op.kind == "shift" and len(op.reads) == 2
    if op.kind == "move" and shift:
        op.kind = "shift" if name == "mov" else "alu_shift"
    elif op.kind == "alu":
        op.kind = "alu_shift" if shift else "alu_immediate" if isinstance(operands[-1], int) else "alu"
    if by_register and op.kind != "shift":
        op.kind = "alu_shift_register"
    if op.kind.startswith("alu_shift"):
        op.reads, op.shifted = op.reads[: -1 - by_register], op.reads[-1 - by_register :]

    if name in ("adc", "sbc", "rsc", "rrx", "mrs") or (shift and shift.kind == "rrx"):
        op.reads.append((CARRY,))
    if op.sets_flags or name in (*_COMPARES, "msr"):
        op.sets_flags = True
        op.writes.append((NZ,))
        if name in _ARITHMETIC or "shift" in op.kind or name == "msr":
            op.writes.append((CARRY,))
    if op.kind == "packed" and name[1] not in "hq" and name[0] != "q":
        op.writes.append((GREATER_EQUAL,))
    elif name == "sel":
        op.reads.append((GREATER_EQUAL,))


def sets_all_flags(op: Operation) -> bool:
    return op.name in _ARITHMETIC or op.name in ("msr", "vmrs")


def _single_transfer(op: Operation) -> None:
    name = op.name
    position = next(i for i, operand in enumerate(op.operands) if isinstance(operand, Memory))
    memory, after = op.operands[position], op.operands[position + 1 :]
    data = [parts[0] for parts in _registers(op.operands[:position])]
    store, exclusive = "st" in name[:3], "ex" in name
    if exclusive and store:
        op.writes = [(data.pop(0),)]
    if name[0] == "v":
        precision, size = ("float", 4) if data[0] >= FIRST_S else ("double", 8)
        op.kind = precision + ("_store" if store else "_load")
    elif name.startswith("pld"):
        op.kind, size = "preload", 1
    else:
        size = {"b": 1, "h": 2, "d": 8}.get(name.removesuffix("t")[-1], 4)
        op.kind = ("store" if store else "load") + ("_pair" if size == 8 else "")
        data = [PC] if name.startswith("tb") else data
    align = size if exclusive else 4 if name[0] == "v" or size == 8 else 1
    access = op.access = Access(memory.base, size, store, tuple(data), align_bytes=align)
    access.signed, access.shift = name.startswith("ldrs"), memory.shift
    if isinstance(memory.offset, Register):
        access.index = memory.offset
    else:
        access.offset = memory.offset
    if memory.updated:
        access.step = memory.offset
    elif after:
        access.step, access.shift = after[0], after[1] if after[1:] else None


def _multiple_transfer(op: Operation) -> None:
    name = op.name.removeprefix("v")
    numbers = op.operands[-1].numbers
    size = len(numbers) * (8 if FIRST_D <= numbers[0] < FIRST_S else 4)
    store = name in ("push", "stm", "stmia", "stmib", "stmda", "stmdb")
    base = Register((SP,), updated=True) if name[0] == "p" else op.operands[0]
    mode = "db" if name == "push" else name[3:] or "ia"
    offset = {"ia": 0, "ib": 4, "da": 4 - size, "db": -size}[mode]
    step = (size if mode[0] == "i" else -size) if base.updated else None
    op.access = Access(base.number, size, store, numbers, offset, align_bytes=4, step=step)
    direction = "store" if store else "load"
    if op.name[0] == "v":
        op.kind = f"float_{direction}_multiple"
    else:
        op.kind = f"{direction}_multiple" if len(numbers) > 1 else direction
        # A push or pop of one register may be a plain store or load, which need not be aligned.
        op.access.align_bytes = 1 if len(numbers) == 1 and name[0] == "p" else 4


def _structure_transfer(op: Operation, element_bytes: int) -> None:
    registers, memory, *after = op.operands
    members, store = int(op.name[3]), op.name.startswith("vst")
    size = members * element_bytes if registers.lanes else 8 * len(registers.numbers)
    step = after[0] if after else size if memory.updated else None
    op.access = Access(memory.base, size, store, registers.numbers, align_bytes=memory.align_bytes, step=step)
    op.access.lane = registers.lanes == "one"
    shape = "_lane" if registers.lanes else "_structure" if members > 1 else ""
    op.kind = ("neon_store" if store else "neon_load") + shape


def _vector(op: Operation, types: list[str]) -> None:
    name, operands = op.name, op.operands
    registers = _registers(operands)
    op.writes, op.reads = registers[:1], registers[1:]
    whole = {len(o.parts) for o in operands if isinstance(o, Register) and not o.lane and o.number >= FIRST_D}
    op.form = "long" if whole == {1, 2} else "quad" if whole == {2} else "plain"
    scalar = "f64" in types or any(parts[0] >= FIRST_S for parts in registers)
    if name == "vmrs":
        op.kind, op.reads = "float_flags", [(FLOAT_FLAGS,)]
        op.writes, op.sets_flags = registers or [(NZ,), (CARRY,)], not registers
    elif any(parts[0] < FIRST_D for parts in registers):
        _core_transfer(op, registers)
    elif name in ("vcmp", "vcmpe"):
        op.kind, op.reads, op.writes = "float_compare", registers, [(FLOAT_FLAGS,)]
    elif scalar and name in _FLOAT:
        op.kind = ("double_" if "f64" in types else "float_") + _FLOAT[name]
    elif scalar and name in ("vmov", "vabs", "vneg"):
        op.kind = "float_move"
    elif scalar and name.startswith("vcvt"):
        op.kind = "float_convert"
    elif "f32" in types and name in _NEON_FLOAT:
        op.kind = _NEON_FLOAT[name]
    elif name in _NEON:
        _neon_integer(op, types, registers)
    if _ACCUMULATES.fullmatch(name):
        op.accumulators = op.writes[:]


def _core_transfer(op: Operation, registers: list[tuple[int, ...]]) -> None:
    to_core = registers[0][0] < FIRST_D
    op.writes = [parts for parts in registers if (parts[0] < FIRST_D) == to_core]
    op.reads = [parts for parts in registers if (parts[0] < FIRST_D) != to_core]
    lane = op.operands[0].lane
    op.kind = "to_core" if to_core else "to_lane" if lane or op.name == "vdup" else "from_core"
    if lane:
        op.accumulators = op.writes[:]


def _neon_integer(op: Operation, types: list[str], registers: list[tuple[int, ...]]) -> None:
    name = op.name
    op.kind = _NEON[name]
    if op.kind == "neon_multiply":
        op.kind += {"8": "8", "16": "16"}.get(types[0][1:], "32")
    elif op.kind in ("neon_zip", "neon_transpose"):
        op.reads, op.writes = registers, registers
    elif op.kind == "neon_table" and len(registers) > 4:
        op.kind = "neon_table_long"
    elif name in ("vshl", "vqshl") and len(registers) == 3:
        op.kind = "neon_shift_register"
    if name in _MERGES or (name in ("vorr", "vbic") and len(registers) == 1):
        op.reads = op.reads + op.writes
