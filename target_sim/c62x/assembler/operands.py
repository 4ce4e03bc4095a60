"""Registers, pairs and addresses as they are written."""

import re
from typing import NamedTuple

from target_sim.c62x.isa import REGISTERS
from target_sim.errors import BuildError

_NUMBERS = {spelling: number for number, name in enumerate(REGISTERS) for spelling in (name, name.lower())}
_ADDRESS = re.compile(r"\*(\+\+|--|\+|-)?([\w$.]+)(\+\+|--)?(?:\[(.*)\]|(\(.*\)))?")


class WrittenAddress(NamedTuple):
    """`*+base[offset]` and its kin, with the names not yet looked up."""

    base: str
    offset: str
    """`0` or `1` where none is written."""
    in_bytes: bool
    """Parentheses count bytes; square brackets count elements."""
    subtract: bool
    modify: bool
    post: bool


def parse_register(text: str) -> int | None:
    return _NUMBERS.get(text)


def require_register(text: str) -> int:
    if (number := parse_register(text)) is not None:
        return number
    if re.fullmatch(r"[AB](1[6-9]|2\d|3[01])", text, re.I):
        raise BuildError(f"{text} is a C64x register", fix="The C62x has A0 to A15 and B0 to B15.")
    usual = {"FP": "A15", "DP": "B14", "SP": "B15"}.get(text.upper())
    fix = f"Name it first: .asg {usual}, {text}" if usual else "The C62x has A0 to A15 and B0 to B15."
    raise BuildError(f"'{text}' is not a register", fix=fix)


def parse_pair(text: str) -> int:
    """The even register of `A5:A4`."""
    high, _, low = text.partition(":")
    odd, even = require_register(high.strip()), require_register(low.strip())
    if even % 2 or odd != even + 1:
        raise BuildError(
            f"{text} is not a register pair", fix="Name an odd register and the one below: A5:A4."
        )
    return even


def parse_address(text: str) -> WrittenAddress:
    match = _ADDRESS.fullmatch("".join(text.split()))
    if not match or (match[1] and match[3]) or match[4] == "":
        raise BuildError(
            f"'{text}' is not an address", fix="Write *A4, *+A4[2], *-A4(8), *++A4 or *A4--[A5]."
        )
    before, base, after, elements, in_bytes = match.groups("")
    sign = before or after
    modify = len(sign) == 2
    offset = elements or in_bytes or str(int(modify))
    if in_bytes and re.fullmatch(r"\([\w$.]+\)", in_bytes):
        offset = in_bytes[1:-1]
    return WrittenAddress(base, offset, bool(in_bytes), "-" in sign, modify, bool(after))
