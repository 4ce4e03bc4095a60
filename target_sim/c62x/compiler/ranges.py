"""Signed intervals that values lie in. They decide which multiplies fit 16 bits and which extensions go."""

from collections.abc import Callable, Sequence
from typing import Any

from target_sim.c62x.compiler.nodes import ANY, LEAST, MOST, Block, Node, Range, range_of, walk


def of_bits(bits: int, signed: bool) -> Range:
    if bits >= 32:
        return ANY
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)


def contains(outer: Range, inner: Range) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def meet(a: Range, b: Range) -> Range:
    """Where both hold. Facts that contradict each other are in dead code, and any answer will do."""
    least, most = max(a[0], b[0]), min(a[1], b[1])
    return (least, most) if least <= most else a


def _spanning(*values: int) -> Range:
    least, most = min(values), max(values)
    return (least, most) if least >= LEAST and most <= MOST else ANY


def _bitwise(a: Range, b: Range) -> Range:
    top = 1 << max((~x if x < 0 else x).bit_length() for x in (*a, *b))
    return (0 if min(a[0], b[0]) >= 0 else -top), top - 1


def _and(a: Range, b: Range) -> Range:
    limits = [most for least, most in (a, b) if least >= 0]
    return (0, min(limits)) if limits else _bitwise(a, b)


def _less(a: Range, b: Range) -> Range:
    return int(a[1] < b[0]), int(a[0] < b[1])


def _unsigned(a: Range) -> Range:
    return a if a[0] >= 0 else (a[0] + (1 << 32), a[1] + (1 << 32)) if a[1] < 0 else (0, (1 << 32) - 1)


def _shift_left(a: Range, b: Range) -> Range:
    return _spanning(*(x << y for x in a for y in b)) if contains((0, 31), b) else ANY


_RULES: dict[str, Callable[..., Range]] = {
    "ADD": lambda a, b: _spanning(a[0] + b[0], a[1] + b[1]),
    "SUB": lambda a, b: _spanning(a[0] - b[1], a[1] - b[0]),
    "MUL": lambda a, b: _spanning(*(x * y for x in a for y in b)),
    "AND": _and,
    "OR": _bitwise,
    "XOR": _bitwise,
    "SHL": _shift_left,
    "SHR": lambda a, b: _spanning(*a, 0),
    "SHRU": lambda a, b: (0, a[1]) if a[0] >= 0 else ANY,
    "CMPEQ": lambda a, b: (int(a[0] == a[1] == b[0] == b[1]), int(a[0] <= b[1] and b[0] <= a[1])),
    "CMPLT": _less,
    "CMPLTU": lambda a, b: _less(_unsigned(a), _unsigned(b)),
    "MIN": lambda a, b: (min(a[0], b[0]), min(a[1], b[1])),
    "MAX": lambda a, b: (max(a[0], b[0]), max(a[1], b[1])),
    "MINU": lambda a, b: _spanning(0, min(_unsigned(a)[1], _unsigned(b)[1])),
    "MAXU": lambda a, b: _spanning(*a, *b),
    "SELECT": lambda _, a, b: _spanning(*a, *b),
    "ABS": lambda a: (0, min(MOST, max(-a[0], a[1]))),
    "NORM": lambda a: (0, 31),
    "LMBD": lambda a, b: (0, 32),
}


def bounds(op: str, info: Any, operands: Sequence[Range]) -> Range:
    if op == "FIELD":
        lowest, width, signed = info
        shifted, whole = (operands[0][0] >> lowest, operands[0][1] >> lowest), of_bits(width, signed)
        return shifted if contains(whole, shifted) else whole
    rule = _RULES.get(op)
    return rule(*operands) if rule else ANY


_STEPS = ((0, 1), (0, 255), (-32768, 32767), (0, 65535), (0, MOST), ANY)


def narrow_phis(blocks: list[Block]) -> None:
    """Find the ranges of phis by assuming the least and widening in steps until nothing changes."""
    phis = [phi for block in blocks for phi in block.phis]
    known = {phi: phi.range for phi in phis}
    order = walk(arg for phi in phis for arg in (phi, *phi.args))
    floating = [node for node in order if not node.block and node.args]
    found: dict[Node, Range | None] = dict.fromkeys(phis + floating)
    for rounds in range(10**9):
        for node in floating:
            operands = [found.get(arg, range_of(arg)) for arg in node.args]  # type: ignore[arg-type]
            if None not in operands:
                found[node] = meet(bounds(node.op, node.info, operands), node.range)  # type: ignore[arg-type]
        changed = False
        for phi in phis:
            ends = [x for arg in phi.args for x in found.get(arg, range_of(arg)) or ()]  # type: ignore[arg-type]
            if not ends:
                continue
            old, new = found[phi], meet(known[phi], (min(ends), max(ends)))
            if old and not contains(old, new):
                steps = _STEPS if rounds < 8 else (ANY,)
                new = meet(known[phi], next(s for s in steps if contains(s, new) and contains(s, old)))
            elif old:
                continue
            found[phi], changed = new, True
        if not changed:
            break
    for node, interval in found.items():
        node.range = interval or node.range
