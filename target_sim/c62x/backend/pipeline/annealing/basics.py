"""What both annealers use: fixed-point costs, random numbers and the resources of a packet."""

from functools import lru_cache
from typing import Annotated

from target_sim.c62x.backend import shapes
from target_sim.jit.subset import Record, inline, record

MOST_OPS, MOST_CYCLES = 256, 1024
"""In a loop with its copies and control, and in its interval."""
MOST_OPERANDS = 8 * MOST_OPS
"""An operation names at most two pairs, a guard and three results."""

ONE = 1 << 16
"""Costs are in fixed point."""


def fixed(number: float) -> int:
    return round(number * ONE)


_LN_2 = fixed(0.6931)


@record
class Dice(Record):
    state: int


@inline
def roll(dice: Dice, count: int) -> int:
    """A number below `count`, from Knuth's linear congruential generator."""
    dice.state = dice.state * 6364136223846793005 + 1442695040888963407
    return (dice.state >> 32 & 0xFFFFFFFF) * count >> 32


@inline
def chance(dice: Dice, percent: int) -> bool:
    return roll(dice, 100) < percent


@inline
def tolerance(dice: Dice, heat: int) -> int:
    """How much worse a change may be: `-heat * ln(u)`, with straight lines between the powers of two."""
    uniform = 1 + roll(dice, ONE)
    power = int.bit_length(uniform) - 1
    return ((17 - power) * ONE - (uniform * ONE >> power)) * _LN_2 // ONE * heat // ONE


@record
class Resources(Record):
    """The bytes of a need in `shapes`, as words: each side's units, and the paths of both."""

    a: int
    b: int
    paths: int


@record
class Needs(Record):
    """As `Shape.needs`."""

    by_side: Annotated[list[Annotated[list[Resources], 4]], 2]


def words(counts: bytes) -> tuple[int, ...]:
    """The fields of `Resources`."""
    return tuple(int.from_bytes(bytes(part), "little", signed=True) for part in by_word(counts))


def by_word(counts: bytes | tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
    a, b = counts[: len(shapes.FIELDS)], counts[len(shapes.FIELDS) :]
    return (*a[:8],), (*b[:8],), (*a[8:], *b[8:])


@lru_cache(maxsize=8192)
def needs_of(shape: shapes.Shape) -> Needs:
    return Needs(tuple(tuple(words(shapes.counts(n)) for n in (*side, 0, 0)[:4]) for side in shape.needs))


@inline
def add(total: Resources, need: Resources, sign: int) -> None:
    total.a += sign * need.a
    total.b += sign * need.b
    total.paths += sign * need.paths


@inline
def assign(target: Resources, a: int, b: int, paths: int) -> None:
    target.a, target.b, target.paths = a, b, paths
