"""The names in a procedure: symbolic and machine registers, and expressions."""

import re
from typing import Literal

from target_sim.c62x import isa
from target_sim.c62x.assembler import expressions
from target_sim.c62x.assembler.directives import Collector
from target_sim.c62x.assembler.operands import parse_address, parse_register, require_register
from target_sim.c62x.backend.ir import MACHINE, Address, Pair, Reg, Source, Symbol
from target_sim.c62x.objects import Expression
from target_sim.errors import BuildError, suggest

STACK_POINTER, PAGE_POINTER = MACHINE[31], MACHINE[30]
CIRCULAR = MACHINE[4:8] + MACHINE[20:24]


def evaluate(collector: Collector, text: str) -> int | Expression:
    """A number, or what the linker has to work out."""
    value = collector.symbols.resolve(collector.parse(text))
    return value if isinstance(value, tuple) else expressions.as_integer(value)


def infix(value: int | float | Expression) -> str:
    """With enough parentheses for either dialect."""
    if not isinstance(value, tuple):
        return str(expressions.as_integer(value))
    stack: list[str] = []
    for item in value:
        if not isinstance(item, str):
            stack.append(f"({item})" if item < 0 else str(item))
        elif expressions.symbols((item,)):
            stack.append(item)
        elif item.startswith("("):
            stack[-1] = f"({item[1]}{stack[-1]})"
        else:
            stack[-2:] = [f"({stack[-2]}{item}{stack[-1]})"]
    return stack[0]


class Names:
    """A machine register that the author names is a variable like any other, on that register's side.

    Only those in `pinned` stay where they are.
    """

    def __init__(self, collector: Collector) -> None:
        self.collector = collector
        self.declared: dict[str, Reg] = {}
        self.mapped: dict[str, str] = {}
        self.machine: dict[Reg, Reg] = {}
        """The variable that stands for each machine register that is named."""
        self.pinned = {PAGE_POINTER}

    def declare(self, text: str, side: int | None = None) -> None:
        for name in (part.strip() for part in text.split(":")):
            if not re.fullmatch(expressions.SYMBOL, name):
                raise BuildError(f"'{name}' cannot be a register's name", fix="Separate the names by commas.")
            if parse_register(name) is None:
                reg = self.declared.setdefault(name, Reg(name))
                if side is not None and reg.side == 1 - side:
                    raise BuildError(f"'{name}' is declared on both sides")
                reg.side = reg.side if side is None else side

    def find(self, text: str) -> Reg | None:
        text = self.mapped.get(text, text)
        if (number := parse_register(text)) is None:
            return self.declared.get(text)
        machine = MACHINE[number]
        if machine is STACK_POINTER:
            raise BuildError("a procedure cannot use B15", fix="The optimiser manages the stack; use .reg.")
        if machine in self.pinned:
            return machine
        return self.machine.setdefault(machine, Reg(machine.name, machine.side))

    def register(self, text: str) -> Reg:
        if reg := self.find(text := text.strip()):
            return reg
        if re.fullmatch(r"[AB]\d+", text, re.I):
            require_register(text)
        if not re.fullmatch(expressions.SYMBOL, text):
            raise BuildError(f"expected a register, not '{text}'" if text else "an operand is missing")
        close = suggest(text, self.declared)
        fix = close if close.startswith("Did") else f"Declare it: .reg {text}"
        raise BuildError(f"'{text}' is not a declared register", fix=fix)

    def dest(self, text: str) -> Reg | Pair:
        high, colon, low = text.partition(":")
        if not colon:
            return self.register(text)
        pair = Pair(self.register(low), self.register(high))
        if pair.low is pair.high:
            raise BuildError(f"'{text}' names one register twice")
        return pair

    def source(self, text: str) -> Source:
        """A register, a pair or a number."""
        if (":" in text and "'" not in text) or self.find(text):
            return self.dest(text)
        if text.startswith("*"):
            raise BuildError(f"only loads and stores reach memory: '{text}'", fix="Load it into a register.")
        value = self.constant(text)
        return self.register(text) if isinstance(value, Symbol) else value

    def constant(self, text: str) -> int | Symbol:
        if self.find(text):
            raise BuildError(f"expected a constant, not the register '{text}'", fix="MV copies a register.")
        value = evaluate(self.collector, text)
        if isinstance(value, int):
            if not -(1 << 31) <= value < 1 << 32:
                raise BuildError(f"{text} does not fit in 32 bits")
            return isa.sext(value, 32)
        for name in expressions.symbols(value):
            if self.find(name):
                raise BuildError(f"the register '{name}' cannot be part of an expression")
        match value:
            case (str(name), int(offset), "+" | "-" as sign):
                return Symbol(name, offset if sign == "+" else -offset)
        return Symbol(infix(value))

    def address(self, text: str, size_bytes: int) -> Address:
        written = parse_address(text)
        base = self.register(written.base)
        mode: Literal["offset", "pre", "post"] = (
            "offset" if not written.modify else "post" if written.post else "pre"
        )
        if index := self.find(written.offset):
            if written.in_bytes and size_bytes > 1:
                raise BuildError("an offset in a register counts elements", fix=f"Write [{written.offset}].")
            if base.number is not None and index.side == 1 - (base.side or 0) and index.number is not None:
                raise BuildError(f"the base and the offset of '{text}' must be in one register file")
            return Address(base, index, mode, written.subtract)
        offset = self.constant(written.offset)
        if isinstance(offset, Symbol):
            if base is PAGE_POINTER and mode == "offset" and not written.subtract:
                return Address(offset)
            return Address(base, self.register(written.offset))
        if written.in_bytes and offset % size_bytes:
            raise BuildError(f"the offset {offset} is not a multiple of the {size_bytes} bytes that it moves")
        offset *= (1 if written.in_bytes else size_bytes) * (-1 if written.subtract else 1)
        return Address(base, offset, mode)
