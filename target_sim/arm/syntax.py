"""Machine code to instructions with parsed operands.

Capstone's text is parsed here because its detail records are slow in Python and miss registers.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

SP, LR, PC = 13, 14, 15
FIRST_D, FIRST_S = 32, 64
"""Registers are numbered: core from 0, doubles from 32, singles from 64."""

CONDITIONS = ("eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le")


class Register(NamedTuple):
    parts: tuple[int, ...]
    """One number, or the two doubles of a Q register."""
    lane: bool = False
    updated: bool = False
    negated: bool = False

    @property
    def number(self) -> int:
        return self.parts[0]


class Shift(NamedTuple):
    kind: str
    amount: "int | Register"


class Registers(NamedTuple):
    """A list in braces."""

    numbers: tuple[int, ...]
    lanes: str
    """Empty for whole registers, else "one" or "all"."""


class Memory(NamedTuple):
    base: int
    offset: "int | Register"
    shift: Shift | None
    align_bytes: int
    updated: bool


Operand = int | Register | Shift | Registers | Memory | str


class Line(NamedTuple):
    address: int
    size_bytes: int
    mnemonic: str
    operands: str
    condition: str
    """From the encoding or the enclosing IT block; empty for always."""


def disassemble(code: bytes, address: int, thumb: bool, it_state: int = 0) -> Iterator[Line]:
    """`it_state` is the CPSR's, for code that starts inside an IT block. Stops at what it cannot decode."""
    start = address
    if it_state:
        # The state has the form of an IT instruction's low byte.
        code, start = bytes([it_state, 0xBF]) + code, address - 2
    state = 0
    for at, size, mnemonic, operands in _capstone(thumb).disasm_lite(code, start):
        last = code[at - start + size - 1]
        if not thumb:
            number = last >> 4
        elif state & 15:
            number, state = state >> 4, state & 0xE0 | state << 1 & 0x1F
        elif size == 2 and last == 0xBF:
            number, state = 14, code[at - start]
        else:
            suffix = mnemonic.removesuffix(".w")[1:]
            number = CONDITIONS.index(suffix) if mnemonic[0] == "b" and suffix in CONDITIONS else 14
        if at >= address:
            yield Line(at, size, mnemonic, operands, CONDITIONS[number] if number < 14 else "")


@cache
def _capstone(thumb: bool) -> Any:
    import capstone

    decoder = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB if thumb else capstone.CS_MODE_ARM)
    decoder.syntax = capstone.CS_OPT_SYNTAX_NOREGNAME
    return decoder


_NAMES: dict[str, tuple[int, ...]] = {f"r{n}": (n,) for n in range(16)}
_NAMES |= {name: (9 + n,) for n, name in enumerate(("sb", "sl", "fp", "ip", "sp", "lr", "pc"))}
_NAMES |= {f"d{n}": (FIRST_D + n,) for n in range(32)} | {f"s{n}": (FIRST_S + n,) for n in range(32)}
_NAMES |= {f"q{n}": (FIRST_D + 2 * n, FIRST_D + 2 * n + 1) for n in range(16)}
_TOKENS = re.compile(r"\{[^}]*\}|\[[^\]]*\]!?|[^,\s][^,]*")


def parse_operands(text: str) -> tuple[Operand, ...]:
    return tuple(map(_parse, _TOKENS.findall(text)))


@lru_cache(maxsize=4096)
def _parse(token: str) -> Any:
    if token[0] == "#":
        return int(token[1:], 0) if re.fullmatch(r"#-?(0x[0-9a-f]+|\d+)", token) else token
    if token[0] == "{":
        numbers = tuple(n for name in re.findall(r"[a-z]+\d*", token) for n in _NAMES.get(name, ()))
        return Registers(numbers, "all" if "[]" in token else "one" if "[" in token else "")
    if token[0] == "[":
        first, *rest = token.strip("[]!").split(", ")
        base, _, bits = first.partition(":")
        offset, shift = (*map(_parse, rest), None, None)[:2]
        return Memory(_NAMES[base][0], offset or 0, shift, int(bits or "8", 0) // 8, token[-1] == "!")
    if token[:3] in ("lsl", "lsr", "asr", "ror", "rrx"):
        return Shift(token[:3], _parse(token[4:]) if token[4:] else 1)
    if parts := _NAMES.get(token.strip("-!").partition("[")[0]):
        return Register(parts, "[" in token, token[-1] == "!", token[0] == "-")
    return token
