"""Packs narrow values into a word, noticing those that were side by side in one already."""

from collections import defaultdict
from typing import NamedTuple

from target_sim.c62x.compiler.algebra import Algebra, low_bits
from target_sim.c62x.compiler.nodes import Node, Value, parts


class _Piece(NamedTuple):
    source: Value
    lowest: int
    width: int
    position: int

    @property
    def mask(self) -> int:
        return (1 << self.width) - 1 << self.position


def _pieces(value: Value, width: int, position: int) -> list[_Piece]:
    """The low `width` bits of a value, as fields of other values. Bits in no piece are zero."""
    if isinstance(value, Node) and value.op == "FIELD" and (value.info[1] >= width or not value.info[2]):
        return [_Piece(value.args[0], value.info[0], min(width, value.info[1]), position)]
    match parts(value, "SHL"):
        case (inner, int(shift)) if shift < width:
            return _pieces(inner, width - shift, position + shift)
    found = [piece for arg in parts(value, "OR") for piece in _pieces(arg, width, position)]
    if found and sum(piece.mask for piece in found).bit_count() == sum(piece.width for piece in found):
        return found
    return [_Piece(value, 0, width, position)]


def pack(make: Algebra, fields: list[tuple[Value, int, int]]) -> Value:
    """From each value's width and position. Bits above the highest field are undefined."""
    top = max(width + position for _, width, position in fields)
    if (
        top == 32
        and len(fields) == 2
        and (both := _by_halves(make, *sorted(fields, key=lambda field: field[2])))
    ):
        return both
    moves: dict[tuple[Value, int], list[_Piece]] = defaultdict(list)
    for piece in (piece for field in fields for piece in _pieces(*field)):
        moves[piece.source, piece.position - piece.lowest].append(piece)
    terms = []
    for (source, shift), (piece, *others) in moves.items():
        if others or not shift:
            moved = make("SHL", source, shift) if shift >= 0 else make("SHRU", source, -shift)
            mask = piece.mask + sum(other.mask for other in others)
            terms.append(moved if mask == (1 << top) - 1 else make("AND", moved, mask))
        else:
            width = 32 - piece.lowest if piece.position + piece.width == top else piece.width
            terms.append(make("SHL", make.field(source, piece.lowest, width), piece.position))
    return make.total("ADD", terms)


def _by_halves(make: Algebra, low: tuple[Value, int, int], high: tuple[Value, int, int]) -> Value | None:
    """ADD2 or SUB2, if the two halves are sums of things that are packed already."""
    a, b = low_bits(low[0], 16), low_bits(high[0], 16)
    if not (isinstance(a, Node) and isinstance(b, Node) and a.op == b.op and a.op in ("ADD", "SUB")):
        return None
    for others in (b.args, b.args[::-1])[: 2 if a.op == "ADD" else 1]:
        pairs = [((x, 16, 0), (y, 16, 16)) for x, y in zip(a.args, others, strict=True)]
        if all(x[0] == y[0] or _are_halves(x, y) or _by_halves(make, x, y) for x, y in pairs):
            return make(a.op + "2", *(pack(make, list(pair)) for pair in pairs))
    return None


def _are_halves(low: tuple[Value, int, int], high: tuple[Value, int, int]) -> bool:
    first, second = _pieces(*low), _pieces(*high)
    return first + second == [(first[0].source, 0, 16, 0), (first[0].source, 16, 16, 16)]
