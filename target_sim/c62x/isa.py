"""The C62x instruction set in one table (SPRU189F chapter 3, as corrected by SPRZ168E).

A form's `meaning` is a Python expression over its operands' names, in unbounded signed integers. A source
is read as its `Operand` says; the value is then cut to the width of `dst`. Every meaning gives the same low
40 bits in 64-bit arithmetic that wraps, and no shift count exceeds 63.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

Unit = Literal["L", "S", "M", "D", ""]
Kind = Literal["compute", "load", "store", "branch", "nop", "idle"]

REGISTERS = tuple(f"{file}{number}" for file in "AB" for number in range(16))
"""A register's number is its index here, so its side is `number >> 4`."""
PREDICATES = (None, 16, 17, 18, 1, 2)
"""The register that each value of the creg field tests: B0, B1, B2, A1, A2."""
READABLE_CONTROLS = {"AMR": 0, "CSR": 1, "IFR": 2, "IER": 4, "ISTP": 5, "IRP": 6, "NRP": 7, "PCE1": 16}
WRITABLE_CONTROLS = {"AMR": 0, "CSR": 1, "ISR": 2, "ICR": 3, "IER": 4, "ISTP": 5, "IRP": 6, "NRP": 7}
FETCH_PACKET_BYTES = 32
DELAY_SLOTS = {"multiply": 1, "load": 4, "branch": 5}


def sext(value: int, bits: int) -> int:
    """The low `bits` as a signed number."""
    return (value + (1 << bits - 1) & (1 << bits) - 1) - (1 << bits - 1)


def zext(value: int, bits: int) -> int:
    """The low `bits` as an unsigned number."""
    return value & (1 << bits) - 1


def sat(value: int, bits: int) -> int:
    """The nearest signed number of `bits`. The CPU sets CSR.SAT when that changes the value."""
    return max(-(1 << bits - 1), min(value, (1 << bits - 1) - 1))


FUNCTIONS: dict[str, Callable[..., int]] = {
    "sext": sext,
    "zext": zext,
    "sat": sat,
    "bit_length": int.bit_length,
}
"""What a meaning may call. `bits` is always a literal, and `bit_length` never sees a negative number."""


@dataclass(frozen=True, slots=True)
class Operand:
    """One operand of a form, and the field that holds it.

    A `long` is an even register with the low byte of the next one. `address` is a base register with a
    register or a 5-bit offset; `far` is B14 or B15 with a 15-bit offset. A `label` counts words from the
    start of the branch's fetch packet.
    """

    name: str
    type: Literal["register", "long", "constant", "address", "far", "control", "label"]
    shift: int
    bits: int = 5
    signed: bool = False
    cross: bool = False
    """Whether it is the operand that can come over the cross path."""

    @property
    def limits(self) -> tuple[int, int]:
        """The least and greatest value of a constant."""
        least = -(1 << self.bits - 1) if self.signed else 0
        return least, least + (1 << self.bits) - 1


@dataclass(frozen=True, slots=True, eq=False)
class Form:
    """One opcode. Operands are in the order that assembly writes them."""

    mnemonic: str
    unit: Unit
    operands: tuple[Operand, ...]
    opcode: int
    meaning: str = ""
    """The new value of `dst`, or a branch's target. Loads, stores and NOPs have none."""
    kind: Kind = "compute"
    delay_slots: int = 0
    size_bytes: int = 0
    """What a load or store moves, and the factor on its offset."""
    signed: bool = False
    """Whether a load extends the sign."""
    circular: bool = False
    """Whether the sum keeps the high bits of `src2` when AMR makes that register circular."""
    side_b_only: bool = False

    @property
    def can_cross(self) -> bool:
        return any(operand.cross for operand in self.operands)

    def __repr__(self) -> str:
        return f"<{self.mnemonic} .{self.unit} {', '.join(operand.type for operand in self.operands)}>"


_SHIFTS = {"src1": 13, "src2": 18, "dst": 23}
_TYPES = {
    "sint": Operand("", "register", 0, signed=True),
    "uint": Operand("", "register", 0),
    "xsint": Operand("", "register", 0, signed=True, cross=True),
    "xuint": Operand("", "register", 0, cross=True),
    "slong": Operand("", "long", 0, signed=True),
    "ulong": Operand("", "long", 0),
    "scst5": Operand("", "constant", 0, signed=True),
    "ucst5": Operand("", "constant", 0),
    "ucst4": Operand("", "constant", 0, bits=4),
    "control": Operand("", "control", 0),
}
_OPFIELDS = {"L": (5, 0x18), "S": (6, 0x20), "M": (7, 0x00), "D": (7, 0x40)}
"""By unit: where the opfield starts, and the bits that mark the format (SPRU189F figure 3-1)."""


def _operand(name: str, type_name: str) -> Operand:
    return replace(_TYPES[type_name], name=name, shift=_SHIFTS[name])


def _forms(mnemonic: str, meaning: str, order: str = "src1 src2 dst", **units: dict[int, str]) -> list[Form]:
    """Each unit maps an opfield to the manual's operand types, in assembly order."""
    return [
        Form(
            mnemonic,
            unit,  # type: ignore[arg-type]
            tuple(map(_operand, order.split(), types.split())),
            opfield << _OPFIELDS[unit][0] | _OPFIELDS[unit][1],
            meaning,
            delay_slots=DELAY_SLOTS["multiply"] if unit == "M" else 0,
        )
        for unit, rows in units.items()
        for opfield, types in rows.items()
    ]


_SWAPPED, _UNARY = "src2 src1 dst", "src2 dst"
_INTS, _UINTS, _SMALL = "sint xsint sint", "uint xuint uint", "scst5 xsint sint"
_DST = _operand("dst", "sint")


def _logic(mnemonic: str, operator: str, on_l: int, on_s: int) -> list[Form]:
    small = "scst5 xuint uint"
    meaning = f"src1 {operator} src2"
    return _forms(mnemonic, meaning, L={on_l: _UINTS, on_l - 1: small}, S={on_s: _UINTS, on_s - 1: small})


def _compare(mnemonic: str, operator: str, opfield: int) -> list[Form]:
    sign, small = ("u", "ucst4") if mnemonic.endswith("U") else ("s", "scst5")
    sources = (
        f"{sign}int x{sign}int",
        f"{small} x{sign}int",
        f"x{sign}int {sign}long",
        f"{small} {sign}long",
    )
    rows = {opfield - step: f"{pair} uint" for step, pair in enumerate(sources)}
    return _forms(mnemonic, f"1 if src1 {operator} src2 else 0", L=rows)


def _shift(mnemonic: str, meaning: str, rows: dict[int, tuple[str, str]]) -> list[Form]:
    """Each row gives the register form; the constant form's opfield is one less."""
    both = {
        opfield - step: f"{source} {count} {result}"
        for opfield, (source, result) in rows.items()
        for step, count in enumerate(("uint", "ucst5"))
    }
    return _forms(mnemonic, meaning, _SWAPPED, S=both)


def _bit_field(mnemonic: str, meaning: str, constant_opfield: int, register_opfield: int) -> list[Form]:
    bounds = Operand("csta", "constant", 13), Operand("cstb", "constant", 8)
    by_register = meaning.replace("csta", "(src1 >> 5 & 31)").replace("cstb", "(src1 & 31)")
    return [
        Form(mnemonic, "S", (_operand("src2", "uint"), *bounds, _DST), constant_opfield << 6 | 0x08, meaning),
        *_forms(mnemonic, by_register, _SWAPPED, S={register_opfield: "xuint uint uint"}),
    ]


def _multiplies() -> Iterator[Form]:
    half = {"sl": "sext({}, 16)", "ul": "zext({}, 16)", "sh": "({} >> 16)", "uh": "zext({} >> 16, 16)"}
    for mnemonic, opfield, first, second in (
        ("MPY", 0x19, "sl", "sl"), ("MPYU", 0x1F, "ul", "ul"),
        ("MPYUS", 0x1D, "ul", "sl"), ("MPYSU", 0x1B, "sl", "ul"),
        ("MPYH", 0x01, "sh", "sh"), ("MPYHU", 0x07, "uh", "uh"),
        ("MPYHUS", 0x05, "uh", "sh"), ("MPYHSU", 0x03, "sh", "uh"),
        ("MPYHL", 0x09, "sh", "sl"), ("MPYHLU", 0x0F, "uh", "ul"),
        ("MPYHULS", 0x0D, "uh", "sl"), ("MPYHSLU", 0x0B, "sh", "ul"),
        ("MPYLH", 0x11, "sl", "sh"), ("MPYLHU", 0x17, "ul", "uh"),
        ("MPYLUHS", 0x15, "ul", "sh"), ("MPYLSHU", 0x13, "sl", "uh"),
        ("SMPY", 0x1A, "sl", "sl"), ("SMPYH", 0x02, "sh", "sh"),
        ("SMPYHL", 0x0A, "sh", "sl"), ("SMPYLH", 0x12, "sl", "sh"),
    ):  # fmt: skip
        product = f"{half[first].format('src1')} * {half[second].format('src2')}"
        meaning = f"sat({product} << 1, 32)" if mnemonic.startswith("S") else product
        yield from _forms(mnemonic, meaning, M={opfield: _INTS})
    yield from _forms("MPY", "src1 * sext(src2, 16)", M={0x18: _SMALL})
    yield from _forms("MPYSU", "src1 * zext(src2, 16)", M={0x1E: _SMALL})


def _address_arithmetic() -> Iterator[Form]:
    for scale, letter in enumerate("BHW"):
        for step, (name, operator) in enumerate((("ADDA", "+"), ("SUBA", "-"))):
            opfield = 0x30 + 4 * scale + step
            rows = {opfield: "sint sint sint", opfield + 2: "sint ucst5 sint"}
            for form in _forms(name + letter, f"src2 {operator} (src1 << {scale})", _SWAPPED, D=rows):
                yield replace(form, circular=True)


def _loads_and_stores() -> Iterator[Form]:
    for opfield, mnemonic in enumerate(("LDHU", "LDBU", "LDB", "STB", "LDH", "STH", "LDW", "STW")):
        for mark, address in (
            (0x4, Operand("address", "address", 7, 16)),
            (0xC, Operand("address", "far", 7, 16)),
        ):
            load = mnemonic.startswith("LD")
            yield Form(
                mnemonic,
                "D",
                (address, _DST) if load else (replace(_DST, name="src"), address),
                opfield << 4 | mark,
                kind="load" if load else "store",
                delay_slots=DELAY_SLOTS["load"] if load else 0,
                size_bytes=1 << "BHW".index(mnemonic[2]),
                signed=load and not mnemonic.endswith("U"),
                side_b_only=address.type == "far",
            )


def _branch(operand: Operand, opcode: int) -> Form:
    indirect = operand.type != "label"
    return Form(
        "B", "S", (operand,), opcode, operand.name, "branch", DELAY_SLOTS["branch"], side_b_only=indirect
    )


def _abs(bits: int) -> str:
    """The most negative number becomes the most positive, and CSR.SAT stays as it is."""
    return f"src2 if src2 >= 0 else ~src2 if src2 == {-(1 << bits - 1)} else -src2"


_CST16 = Operand("cst", "constant", 7, 16, signed=True)
_FIELD = "(-1 << csta & (2 << cstb) - 1)"
_SIGNIFICANT = "bit_length(src2 if src2 >= 0 else ~src2)"

# fmt: off
FORMS: tuple[Form, ...] = (
    *_forms("ABS", _abs(32), _UNARY, L={0x1A: "xsint sint"}),
    *_forms("ABS", _abs(40), _UNARY, L={0x38: "slong slong"}),
    *_forms("ADD", "src1 + src2",
            L={0x03: _INTS, 0x23: "sint xsint slong", 0x21: "xsint slong slong", 0x02: _SMALL,
               0x20: "scst5 slong slong"},
            S={0x07: _INTS, 0x06: _SMALL}),
    *_forms("ADD", "src2 + src1", _SWAPPED, D={0x10: "sint sint sint", 0x12: "sint ucst5 sint"}),
    *_forms("ADDU", "src1 + src2", L={0x2B: "uint xuint ulong", 0x29: "xuint ulong ulong"}),
    *_forms("ADD2", "(src1 >> 16) + (src2 >> 16) << 16 | zext(src1 + src2, 16)", S={0x01: _INTS}),
    Form("ADDK", "S", (_CST16, _DST), 0x50, "dst + cst"),
    *_forms("SUB", "src1 - src2",
            L={0x07: _INTS, 0x17: "xsint sint sint", 0x27: "sint xsint slong", 0x37: "xsint sint slong",
               0x06: _SMALL, 0x24: "scst5 slong slong"},
            S={0x17: _INTS, 0x16: _SMALL}),
    *_forms("SUB", "src2 - src1", _SWAPPED, D={0x11: "sint sint sint", 0x13: "sint ucst5 sint"}),
    *_forms("SUBU", "src1 - src2", L={0x2F: "uint xuint ulong", 0x3F: "xuint uint ulong"}),
    *_forms("SUB2", "(src1 >> 16) - (src2 >> 16) << 16 | zext(src1 - src2, 16)", S={0x11: _INTS}),
    *_forms("SUBC", "(src1 - src2 << 1) + 1 if src1 >= src2 else src1 << 1", L={0x4B: _UINTS}),
    *_address_arithmetic(),
    *_forms("SADD", "sat(src1 + src2, 32)", L={0x13: _INTS, 0x12: _SMALL}),
    *_forms("SADD", "sat(src1 + src2, 40)", L={0x31: "xsint slong slong", 0x30: "scst5 slong slong"}),
    *_forms("SSUB", "sat(src1 - src2, 32)", L={0x0F: _INTS, 0x1F: "xsint sint sint", 0x0E: _SMALL}),
    *_forms("SSUB", "sat(src1 - src2, 40)", L={0x2C: "scst5 slong slong"}),
    *_forms("SAT", "sat(src2, 32)", _UNARY, L={0x40: "slong sint"}),
    *_logic("AND", "&", 0x7B, 0x1F),
    *_logic("OR", "|", 0x7F, 0x1B),
    *_logic("XOR", "^", 0x6F, 0x0B),
    *_compare("CMPEQ", "==", 0x53),
    *_compare("CMPGT", ">", 0x47),
    *_compare("CMPGTU", ">", 0x4F),
    *_compare("CMPLT", "<", 0x57),
    *_compare("CMPLTU", "<", 0x5F),
    *_forms("LMBD", "32 - bit_length(src2 if src1 & 1 else zext(~src2, 32))",
            L={0x6B: _UINTS, 0x6A: "scst5 xuint uint"}),
    *_forms("NORM", f"31 - {_SIGNIFICANT}", _UNARY, L={0x63: "xsint uint"}),
    *_forms("NORM", f"39 - {_SIGNIFICANT}", _UNARY, L={0x60: "slong uint"}),
    *_shift("SHL", "src2 << (src1 & 63)",
            {0x33: ("xsint", "sint"), 0x31: ("slong", "slong"), 0x13: ("xuint", "ulong")}),
    *_shift("SHR", "src2 >> (src1 & 63)", {0x37: ("xsint", "sint"), 0x35: ("slong", "slong")}),
    *_shift("SHRU", "src2 >> (src1 & 63)", {0x27: ("xuint", "uint"), 0x25: ("ulong", "ulong")}),
    *_shift("SSHL", "sat(src2 << (src1 & 31), 32)", {0x23: ("xsint", "sint")}),
    *_bit_field("EXTU", "zext(src2 << csta, 32) >> cstb", 0, 0x2B),
    *_bit_field("EXT", "sext(src2 << csta, 32) >> cstb", 1, 0x2F),
    *_bit_field("SET", f"src2 | {_FIELD}", 2, 0x3B),
    *_bit_field("CLR", f"src2 & ~{_FIELD}", 3, 0x3F),
    Form("MVK", "S", (_CST16, _DST), 0x28, "cst"),
    # The operand is the field: the upper half of what assembly writes.
    Form("MVKH", "S", (replace(_CST16, signed=False), _DST), 0x68, "cst << 16 | zext(dst, 16)"),
    *(replace(form, side_b_only=True)
      for form in _forms("MVC", "src2", _UNARY, S={0x0F: "control uint", 0x0E: "xuint control"})),
    *_multiplies(),
    *_loads_and_stores(),
    _branch(Operand("target", "label", 7, 21, signed=True), 0x10),
    _branch(_operand("src2", "xuint"), 0x360),
    # To IRP, which also copies PGIE to GIE, or to NRP, which also sets NMIE.
    _branch(_operand("src2", "control"), 0xE0),
    # The operand is the field: one less than the cycles that assembly writes.
    Form("NOP", "", (Operand("extra_cycles", "constant", 13, 4),), 0, kind="nop"),
    Form("IDLE", "", (), 0x1E000, kind="idle"),
)
# fmt: on

BY_MNEMONIC: dict[str, list[Form]] = {}
for _form in FORMS:
    BY_MNEMONIC.setdefault(_form.mnemonic, []).append(_form)
