"""Where loads and stores point: whether two can overlap, and whether they meet in a memory bank."""

from collections.abc import Hashable, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from target_sim.c62x import isa
from target_sim.c62x.backend.code import STORE, Op, Routine
from target_sim.c62x.backend.ir import Reg, Slot, Source, Symbol

BANK_BYTES, BANKS = 2, 4
_ROW_BYTES = BANK_BYTES * BANKS

Value = tuple[Hashable, int]
"""A root plus a constant. The root is None for a number, a symbol's name, a slot, a register as it was at the
start, an object that stands for some unknown result, or a frozenset of a few of those with their factors."""
_MAX_TERMS = 4


def terms(root: Hashable) -> dict[Hashable, int]:
    return dict(root) if isinstance(root, frozenset) else {} if root is None else {root: 1}


class Place(NamedTuple):
    """In iteration `i`, the address is `root + offset + i * stride`; with no stride, the root varies."""

    root: Hashable
    offset: int
    stride: int | None = 0


class Tracker:
    """Follows additions through straight-line code."""

    def __init__(self, routine: Routine, constants: Mapping[Reg, Op] | None = None) -> None:
        self.values: dict[Reg, Value] = {}
        self.constants = constants or {}
        # These may wrap round as circular pointers.
        self.opaque = routine.source.reserved

    def value(self, source: Source) -> Value:
        if isinstance(source, Reg):
            if source in self.opaque:
                return object(), 0
            if source in self.values:
                return self.values[source]
            return self._result(self.constants[source]) if source in self.constants else (source, 0)
        if isinstance(source, int):
            return None, source
        if isinstance(source, Symbol):
            return source.name, source.offset
        return (source, 0) if isinstance(source, Slot) else (object(), 0)

    def _sum(self, first: Source, second: Source, scale: int) -> Value:
        (root, offset), (other, more) = self.value(first), self.value(second)
        offset = isa.sext(offset + scale * more, 32)
        if other is None:
            return root, offset
        factors = terms(root)
        for atom, factor in terms(other).items():
            factors[atom] = isa.sext(factors.get(atom, 0) + scale * factor, 32)
        found = [(atom, factor) for atom, factor in factors.items() if factor]
        if len(found) == 1 and found[0][1] == 1:
            return found[0][0], offset
        return (frozenset(found) or None, offset) if len(found) <= _MAX_TERMS else (object(), 0)

    def _result(self, op: Op) -> Value:
        name, sources = op.name, op.sources
        if name == "MV":
            return self.value(sources[0])
        if name in SCALES and isinstance(op.dest, Reg):
            return self._sum(sources[0], sources[1], SCALES[name])
        if name == "SHL" and isinstance(op.dest, Reg) and isinstance(sources[1], int):
            return self._sum(0, sources[0], 1 << sources[1])
        return object(), 0

    def step(self, op: Op) -> Value | None:
        """Run one operation; for a load or store, return its address."""
        place = None
        results: dict[Reg, Value] = {}
        if address := op.address:
            scale = 1 if isinstance(address.offset, int) else op.shape.size_bytes
            moved = self._sum(address.base, address.offset, -scale if address.subtract else scale)
            place = self.value(address.base) if address.mode == "post" else moved
            if op.tied and op.tied[0] is not op.dest:
                results[op.tied[0]] = moved
        elif isinstance(op.dest, Reg):
            results[op.dest] = self._result(op)
        for reg in op.writes:
            self.values[reg] = results[reg] if reg in results and not op.guard else (object(), 0)
        return place

    def places(self, ops: Iterable[Op]) -> dict[Op, Place]:
        return {op: Place(*place) for op in ops if (place := self.step(op))}


SCALES = {"ADD": 1, "ADDR": 1, "SUB": -1} | {
    f"{verb}A{letter}": sign << power
    for verb, sign in (("ADD", 1), ("SUB", -1))
    for power, letter in enumerate("BHW")
}


def may_alias(routine: Routine, first: Op, second: Op) -> bool:
    """By what the two point into, whatever their offsets."""
    assert first.address and second.address
    one, other = first.access, second.access
    if isinstance(one.alias, Slot) or isinstance(other.alias, Slot):
        return one.alias is other.alias
    return one.alias is None or other.alias is None or routine.source.may_alias(one.alias, other.alias)


def _related(first: Op, second: Op, places: Mapping[Op, Place], carried: bool) -> tuple[int, int] | None:
    """The second's offset from the first in one iteration, and their common stride, if that is known."""
    one, other = places[first], places[second]
    if one.root == other.root and one.stride == other.stride and not (carried and one.stride is None):
        return other.offset - one.offset, one.stride or 0
    a, b = first.access, second.access
    same = a.base is not None and a.base == b.base and a.stride_bytes == b.stride_bytes
    if same and not (carried and a.stride_bytes is None):
        return b.offset_bytes - a.offset_bytes, a.stride_bytes or 0
    return None


def distance(routine: Routine, first: Op, second: Op, places: Mapping[Op, Place], least: int) -> int | None:
    """The fewest iterations, from `least` (0 or 1), after which `second` has to wait for `first`."""
    if first.access.volatile and second.access.volatile:
        return least
    if first.kind != STORE and second.kind != STORE:
        return None
    related = _related(first, second, places, bool(least))
    if related is None:
        roots = places[first].root, places[second].root
        distinct = all(isinstance(root, Slot) for root in roots) and roots[0] is not roots[1]
        return least if not distinct and may_alias(routine, first, second) else None
    gap, stride = related
    low, high = -second.shape.size_bytes, first.shape.size_bytes
    if stride < 0:
        gap, stride, low, high = -gap, -stride, -high, -low
    iterations = max(least, (low - gap) // stride + 1) if stride else least
    return iterations if low < gap + iterations * stride < high else None


def is_guess(first: Op, second: Op, places: Mapping[Op, Place]) -> bool:
    """Whether a dependence between them is there only because nothing says otherwise."""
    return _related(first, second, places, True) is None and not first.access.volatile


def bank_conflicts(first: Op, second: Op, places: Mapping[Op, Place]) -> float:
    """The share of iterations in which two accesses of one packet and one iteration stall."""
    return bank_conflicts_by_lag(first, second, places)[0] / 64


def bank_conflicts_by_lag(first: Op, second: Op, places: Mapping[Op, Place]) -> bytes:
    """That share in 64ths, for `second` being 0 to 7 iterations behind; after that it repeats.

    Unrelated arrays are taken to start on 8 bytes and in one block, as they do by default; that guess counts
    for a little less.
    """
    patterns, lags = [], _ROW_BYTES
    for op in (first, second):
        access, place = op.access, places[op]
        if access.banks:
            base, start, step = access.banks
            patterns.append((base, start, place.stride or 0 if step is None else step))
        elif access.base is not None and access.stride_bytes is not None:
            patterns.append((access.base, access.offset_bytes, access.stride_bytes))
        elif place.stride is not None:
            patterns.append((place.root, place.offset, place.stride))
        elif places[first].root == places[second].root:
            patterns.append((place.root, place.offset, 0))
            lags = 1
        else:
            return bytes(_ROW_BYTES)
    (root, offset, stride), (other_root, other_offset, other_stride) = patterns
    width = max(first.shape.size_bytes, second.shape.size_bytes, BANK_BYTES)
    within_row = (each % _ROW_BYTES for each in (offset, stride, other_offset, other_stride))
    return _meetings(*within_row, width, 8 if root == other_root else 7)[:lags].ljust(_ROW_BYTES, b"\0")


@lru_cache(maxsize=4096)
def _meetings(
    offset: int, stride: int, other_offset: int, other_stride: int, width: int, weight: int
) -> bytes:
    """For each lag, `weight` for every iteration in eight in which they reach the same banks."""
    row = range(_ROW_BYTES)
    banks = [(offset + i * stride) % _ROW_BYTES // width for i in row]
    others = [(other_offset + i * other_stride) % _ROW_BYTES // width for i in row]
    return bytes(weight * sum(banks[i] == others[i - lag] for i in row) for lag in row)
