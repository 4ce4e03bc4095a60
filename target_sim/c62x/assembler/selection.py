"""Finds the forms that a statement can mean, and units for a packet whose statements name none."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from target_sim.c62x import isa
from target_sim.c62x.assembler.mnemonics import (
    BRANCHES,
    LATER_CONTROLS,
    LATER_CORES,
    MNEMONICS,
    NEGATED,
    PSEUDO,
    SWAPPED,
)
from target_sim.c62x.assembler.operands import parse_address, parse_pair, parse_register, require_register
from target_sim.c62x.assembler.syntax import Statement
from target_sim.c62x.instruction import MAX_NOP_CYCLES, Address, Instruction, controls
from target_sim.c62x.isa import REGISTERS, Form, Operand
from target_sim.c62x.objects import DATA_PAGE, Expression, FixupKind
from target_sim.c62x.packets import Conflict, find_conflict, resources_of
from target_sim.errors import BuildError, suggest

Evaluate = Callable[[str], int | Expression]
"""Gives a number, or what is left for the linker to work out."""

_CONTROLS = isa.READABLE_CONTROLS | isa.WRITABLE_CONTROLS
_UNIT = re.compile(r"([LSMD]?)([12]?)(X?)(?:T([12]))?")
_HALVES = {"MVKL": "MVK", "MVKLH": "MVKH"}
_PAGE_POINTER = REGISTERS.index("B14")
_MAX_OFFSET, _MAX_FAR_OFFSET = 31, 32767


class _Argument(NamedTuple):
    type: str
    """An operand's type, or `symbol` for a value that the linker supplies."""
    value: int | Address = 0
    text: str = ""
    expression: Expression = ()


class Choices(NamedTuple):
    """The ways to assemble one statement, best first. They differ in the resources that they take."""

    instructions: list[Instruction]
    fixup: tuple[FixupKind, Expression] | None = None
    note: str = ""


class _Mismatch(Exception):
    """Why a form does not fit. The highest rank came closest, and makes the best message."""

    def __init__(self, rank: int, cause: str, fix: str = "") -> None:
        self.rank, self.cause, self.fix = rank, cause, fix


def check_mnemonic(statement: Statement) -> None:
    name = statement.mnemonic
    if core := LATER_CORES.get(name):
        raise BuildError(f"{name} is a {core} instruction, which the C62x does not have")
    if name not in MNEMONICS:
        fix = "A label needs a colon unless it starts in column 1." if not statement.operands else ""
        raise BuildError(f"unknown instruction '{name}'", fix=fix or suggest(name, sorted(MNEMONICS)))


def select(statement: Statement, evaluate: Evaluate) -> Choices:
    check_mnemonic(statement)
    name = statement.mnemonic
    if name in BRANCHES and statement.unit and not statement.operands:
        # GCC's labels look like units.
        statement = statement._replace(unit="", operands=(f".{statement.unit}",))
    arguments = [_argument(name, text, evaluate) for text in statement.operands]
    name, arguments, fixup, note = _normalise(name, arguments)
    predicate, negated = _predicate(statement)
    unit = _UNIT.fullmatch(statement.unit)
    assert unit
    letter, side, cross, data_side = unit.groups("")
    found: dict[tuple[str, ...], Instruction] = {}
    failures = []
    for form, spelt in _spellings(name, arguments, letter):
        try:
            instruction = _match(form, spelt, statement)
            if cross and not (
                instruction.cross or (form.size_bytes and instruction.data_side != instruction.side)
            ):
                raise _Mismatch(
                    6, f"no operand comes over the cross path that .{statement.unit} names", "Drop the X."
                )
            if data_side and (not form.size_bytes or instruction.data_side != int(data_side) - 1):
                raise _Mismatch(
                    6, f"T{data_side} moves data of register file {'AB'[int(data_side) - 1]} only"
                )
        except _Mismatch as failure:
            failures.append(failure)
            continue
        instruction = instruction._replace(predicate=predicate, negated=negated)
        found.setdefault(resources_of(instruction), instruction)
        if side and letter:
            break
        if form.operands and form.operands[0].type == "label" and not side:
            found[(".S2",)] = instruction._replace(side=1)
    if not found:
        raise _explain(statement, name, letter, arguments, failures)
    instructions = list(found.values())
    if side and not cross and instructions[0].cross:
        note = f"an operand is in the other register file, so this is assembled as .{statement.unit}X"
    return Choices(instructions, fixup, note)


def assign_units(packet: Sequence[Sequence[Instruction]]) -> list[Instruction] | Conflict:
    """One choice for each statement such that all fit, or else the conflict that the best attempt met."""
    first = [choices[0] for choices in packet]
    if len(packet) == 1 or not (worst := find_conflict(first)):
        return first
    attempts: list[list[Instruction]] = [[]]
    while attempts:
        chosen = attempts.pop()
        if conflict := find_conflict(chosen):
            worst = max(worst, conflict, key=lambda each: each.position)
        elif len(chosen) == len(packet):
            return chosen
        else:
            attempts += [[*chosen, choice] for choice in reversed(packet[len(chosen)])]
    return worst


def _predicate(statement: Statement) -> tuple[int | None, bool]:
    if not statement.predicate:
        return None, False
    register = require_register(statement.predicate.removeprefix("!"))
    if register not in isa.PREDICATES:
        raise BuildError(
            f"{REGISTERS[register]} cannot be a predicate on the C62x", fix="Use A1, A2, B0, B1 or B2."
        )
    if statement.mnemonic in ("NOP", "IDLE"):
        raise BuildError(f"{statement.mnemonic} cannot be conditional")
    return register, statement.predicate.startswith("!")


def _argument(mnemonic: str, text: str, evaluate: Evaluate) -> _Argument:
    if (register := parse_register(text)) is not None:
        return _Argument("register", register, text)
    if text.startswith("*"):
        return _address(mnemonic, text, evaluate)
    if ":" in text and "'" not in text:
        return _Argument("long", parse_pair(text), text)
    name = text.upper()
    if (mnemonic == "MVC" and name in _CONTROLS) or (mnemonic in BRANCHES and name in ("IRP", "NRP")):
        return _Argument("control", _CONTROLS[name], name)
    if mnemonic == "MVC" and (core := LATER_CONTROLS.get(name)):
        raise BuildError(f"{name} is a {core} control register, which the C62x does not have")
    value = evaluate(text.removeprefix("#"))
    if not isinstance(value, int):
        return _Argument("symbol", 0, text, value)
    if not -(1 << 31) <= value < 1 << 32:
        raise BuildError(f"{text} does not fit in 32 bits")
    return _Argument("constant", isa.sext(value, 32), text)


def _address(mnemonic: str, text: str, evaluate: Evaluate) -> _Argument:
    size_bytes = isa.BY_MNEMONIC[mnemonic][0].size_bytes if mnemonic in isa.BY_MNEMONIC else 0
    if not size_bytes:
        raise BuildError(
            f"{mnemonic} cannot reach memory: '{text}'", fix="Load the value into a register first."
        )
    written = parse_address(text)
    address = Address(
        require_register(written.base), 0, False, written.subtract, written.modify, written.post
    )
    # GCC reaches a global that is named like a register as *+B14(a4).
    on_page = written.in_bytes and address.base == _PAGE_POINTER
    if (index := parse_register(written.offset)) is not None and not on_page:
        if index >> 4 != address.base >> 4:
            raise BuildError(f"the base and the offset of '{text}' must be in one register file")
        if written.in_bytes and size_bytes > 1:
            raise BuildError("an offset in a register counts elements", fix=f"Write [{written.offset}].")
        return _Argument("address", address._replace(offset=index, indexed=True), text)
    offset = evaluate(written.offset)
    plain = address.base >= _PAGE_POINTER and not address.modify
    if not isinstance(offset, int):
        if not plain or address.subtract or address.base != _PAGE_POINTER:
            if re.fullmatch(r"[AB]\d+", written.offset, re.I):
                require_register(written.offset)
            raise BuildError(f"the offset '{written.offset}' is neither a register nor a constant")
        return _Argument("far", address, text, offset if DATA_PAGE in offset else (*offset, DATA_PAGE, "-"))
    if written.in_bytes:
        if offset % size_bytes:
            raise BuildError(
                f"the offset {offset} is not a multiple of the {size_bytes} bytes that {mnemonic} moves"
            )
        offset //= size_bytes
    address = address._replace(offset=abs(offset), subtract=address.subtract ^ (offset < 0))
    limit = _MAX_FAR_OFFSET if plain and not address.subtract else _MAX_OFFSET
    if address.offset > limit:
        raise BuildError(
            f"the offset of '{text}' is out of range: {address.offset} elements, and at most {limit} fit",
            fix="Put the offset in a register.",
        )
    return _Argument("far" if address.offset > _MAX_OFFSET else "address", address, text)


def _normalise(
    name: str, arguments: list[_Argument]
) -> tuple[str, list[_Argument], tuple[FixupKind, Expression] | None, str]:
    """Turn operands as they are written into the fields of the table's forms."""
    first = arguments[0] if arguments else _Argument("")
    if name == "NOP":
        cycles = first.value if first.type == "constant" else 1 if not arguments else 0
        assert isinstance(cycles, int)
        if not 1 <= cycles <= MAX_NOP_CYCLES:
            raise BuildError(f"NOP takes a count from 1 to {MAX_NOP_CYCLES}, not {first.text}")
        return name, [_Argument("constant", cycles - 1), *arguments[1:]], None, ""
    if far := next(
        (argument for argument in arguments if argument.type == "far" and argument.expression), None
    ):
        return name, arguments, ("page", far.expression), ""
    name = "B" if name in BRANCHES else name
    if first.type not in ("constant", "symbol") or name not in ("B", "ADDK", "MVK", "MVKL", "MVKH", "MVKLH"):
        return _HALVES.get(name, name), arguments, None, ""
    assert isinstance(first.value, int)
    if name == "B":
        return name, [_Argument("label"), *arguments[1:]], ("branch", first.expression or (first.value,)), ""
    kind: FixupKind = "high" if name == "MVKH" else "low" if name in ("MVKL", "MVKLH") else "short"
    value, note = first.value, ""
    if name == "MVK" and 0x8000 <= value <= 0xFFFF:
        note = (
            f"MVK extends the sign, so {first.text} gives {value - 0x10000}; for more bits use MVKL and MVKH"
        )
    if name in ("MVKH", "MVKLH"):
        value = isa.zext(value >> 16 * (name == "MVKH"), 16)
    elif name == "MVKL" or note:
        value = isa.sext(value, 16)
    arguments = [first._replace(type="constant", value=value), *arguments[1:]]
    return _HALVES.get(name, name), arguments, (kind, first.expression) if first.expression else None, note


def _spellings(name: str, arguments: list[_Argument], letter: str) -> Iterator[tuple[Form, list[_Argument]]]:
    """Each form that could give the statement's result, with the operands in its order."""
    options: list[tuple[str, list[_Argument], str]] = []
    if name in PSEUDO:
        if len(arguments) != (1 if name == "ZERO" else 2):
            raise BuildError(
                f"{name} takes {'1 operand' if name == 'ZERO' else '2 operands'}, not {len(arguments)}"
            )
        result = arguments[-1]
        lowest = result.value & 16 if isinstance(result.value, int) else 0
        named = {"s": arguments[0], "d": result, "r": _Argument("register", lowest)}
        for unit, templates in PSEUDO[name].items():
            for real, *words in map(str.split, templates):
                options.append(
                    (real, [named.get(word) or _Argument("constant", int(word)) for word in words], unit)
                )
    else:
        options.append((name, arguments, ""))
    if len(arguments) == 3:
        first, second, result = arguments
        if name in SWAPPED:
            options.append((SWAPPED[name], [second, first, result], ""))
        if name == "ADD" and first.type == "constant":
            first, second = second, first
        if name in NEGATED and second.type == "constant" and isinstance(second.value, int):
            opposite = second._replace(value=-second.value)
            options.append((NEGATED[name], [first, opposite, result], "D"))
            if name != "ADD":
                options.append((NEGATED[name], [opposite, first, result], ""))
    for real, spelt, unit in options:
        for form in isa.BY_MNEMONIC[real]:
            if unit in ("", form.unit) and letter in ("", form.unit):
                yield form, spelt


def _match(form: Form, arguments: Sequence[_Argument], statement: Statement) -> Instruction:
    name = statement.mnemonic
    if len(arguments) != len(form.operands):
        count = len(form.operands)
        raise _Mismatch(0, f"{name} takes {count} operand{'s' * (count != 1)}, not {len(statement.operands)}")
    pairs = list(zip(form.operands, arguments, strict=True))
    if any(operand.type != argument.type for operand, argument in pairs):
        raise _Mismatch(1, "")
    for operand, argument in pairs:
        _check_value(form, operand, argument, name)
    values = tuple(argument.value for argument in arguments)
    if address := next((value for value in values if isinstance(value, Address)), None):
        _check_side(Instruction(form, values, address.base >> 4), statement)
        return Instruction(form, values, address.base >> 4)
    files = [
        (operand, argument, argument.value >> 4)
        for operand, argument in pairs
        if operand.type in ("register", "long") and isinstance(argument.value, int)
    ]
    side = 1 if form.side_b_only else files[-1][2] if files else int("2" in statement.unit[:2])
    _check_side(Instruction(form, values, side), statement)
    for operand, argument, file in files:
        if file != side and not operand.cross:
            raise _unreachable(form, argument.text, side, name)
    return Instruction(form, values, side, any(file != side for _, _, file in files))


def _check_value(form: Form, operand: Operand, argument: _Argument, name: str) -> None:
    if operand.type == "control" and argument.text not in controls(form):
        raise _Mismatch(3, f"{argument.text} cannot be {'written' if operand.name == 'dst' else 'read'}")
    if operand.type == "constant" and isinstance(argument.value, int):
        least, greatest = operand.limits
        if not least <= argument.value <= greatest:
            fix = "Use MVKL and MVKH." if name == "MVK" else "Put the constant in a register first."
            raise _Mismatch(
                3, f"{argument.text} is out of range for {name}, which takes {least} to {greatest}", fix
            )


def _unreachable(form: Form, register: str, side: int, name: str) -> _Mismatch:
    if form.side_b_only:
        return _Mismatch(4, f"{name} runs on .S2, which cannot write {register}")
    rule = (
        ".D units have no cross path on the C62x"
        if form.unit == "D"
        else "the cross path cannot carry this operand"
    )
    return _Mismatch(
        4,
        f"{name} on side {'AB'[side]} cannot read {register}: {rule}",
        "Only one 32-bit source can come from the other register file; move it over with MV.",
    )


def _check_side(instruction: Instruction, statement: Statement) -> None:
    if "21"[instruction.side] not in statement.unit[:2]:
        return
    unit, name = f".{statement.unit}", statement.mnemonic
    if address := instruction.address:
        cause = (
            f"{unit} cannot use the pointer {REGISTERS[address.base]}, which is in the other register file"
        )
    elif instruction.form.side_b_only:
        cause = f"this form of {name} runs on .S2 only, not on {unit}"
    else:
        cause = f"{unit} cannot write {statement.operands[-1]}, which is in the other register file"
    raise _Mismatch(5, cause, f"Use {instruction.unit}.")


def _explain(
    statement: Statement,
    name: str,
    letter: str,
    arguments: Sequence[_Argument],
    failures: Sequence[_Mismatch],
) -> BuildError:
    written = statement.mnemonic
    if not failures:
        units = sorted(PSEUDO.get(name) or {form.unit for form in isa.BY_MNEMONIC[name]})
        fix = f"Use {' or '.join(f'.{unit}' for unit in units)}." if any(units) else "It takes no unit."
        return BuildError(f"{written} does not run on a .{letter} unit on the C62x", fix=fix)
    best = max(failures, key=lambda failure: failure.rank)
    if best.cause:
        return BuildError(best.cause, fix=best.fix)
    for text in statement.operands:
        if re.fullmatch(r"[AB]\d+", text, re.I):
            require_register(text)
    if unknown := next((each.text for each in arguments if each.type == "symbol"), None):
        return BuildError(
            f"'{unknown}' is neither a register nor a constant of this file, as {written} needs",
            fix="Name a register with .asg, or load an address with MVKL and MVKH.",
        )
    words = {"long": "pair", "far": "address", "control": "control register"}
    shapes = dict.fromkeys(
        ", ".join(words.get(operand.type, operand.type) for operand in form.operands)
        for form in isa.BY_MNEMONIC.get(name, ())
        if letter in ("", form.unit) and form.kind != "nop"
    )
    fix = f"It takes: {'; '.join(shapes)}." if shapes else "It takes registers."
    unit = f" .{statement.unit}" if statement.unit else ""
    return BuildError(
        f"{written}{unit} has no form for the operands '{', '.join(statement.operands)}'", fix=fix
    )
