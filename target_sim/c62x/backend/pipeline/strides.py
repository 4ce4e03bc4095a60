"""Where a loop's accesses go from one iteration to the next.

A walk down a column moves by a stride that is known only at run time. If it works in place, each iteration
has to wait for the one before, in case that stride is zero. A `Promise` says that it is not, and the
pipeline then runs only after a test.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from math import gcd
from typing import NamedTuple

from target_sim.c62x.backend.code import STORE, Op, add_constant
from target_sim.c62x.backend.ir import Reg, Slot
from target_sim.c62x.backend.memory import Place, Tracker, terms
from target_sim.image import Location

_FAR_BITS = 20
"""Strides up to this size are taken, which no pipeline's worth of iterations can wrap round."""
_MAX_MULTIPLE, _MAX_SPAN_BYTES = 16, 1 << 12
_STAND_IN = 1 << 16
"""All strides that keep the promise give the same dependences, so this one serves for them."""


class Promise(NamedTuple):
    """`reg << shift` is at least `span_bytes`, in either direction."""

    reg: Reg
    shift: int
    span_bytes: int

    def test(self, location: Location | None) -> list[Op]:
        """The last result is zero if it holds."""
        scaled, size, beyond = Reg(), Reg(), Reg()
        return [
            Op("SHL", (self.reg, self.shift), scaled, None, location),
            Op("ABS", (scaled,), size, None, location),
            *add_constant(size, -self.span_bytes, beyond, location),
            Op("SHRU", (beyond, _FAR_BITS), Reg(), None, location),
        ]


def _step(tracker: Tracker, root: Hashable) -> tuple[dict[Reg, int], int] | None:
    """What an iteration adds to a root: multiples of registers that stay as they are, and a constant."""
    multiples: dict[Reg, int] = defaultdict(int)
    constant = 0
    for atom, factor in terms(root).items():
        if isinstance(atom, str | Slot):
            continue
        if not isinstance(atom, Reg):
            return None
        after, moved = tracker.value(atom)
        added = terms(after)
        if added.pop(atom, 0) != 1 or not all(
            isinstance(r, Reg) and tracker.value(r) == (r, 0) for r in added
        ):
            return None
        constant += factor * moved
        for reg, more in added.items():
            assert isinstance(reg, Reg)
            multiples[reg] += factor * more
    return {reg: factor for reg, factor in multiples.items() if factor}, constant


def constant_stride(tracker: Tracker, root: Hashable) -> int | None:
    """`tracker` has been through the loop once."""
    step = _step(tracker, root)
    return step[1] if step and not step[0] and abs(step[1]) < 1 << 24 else None


def promised_places(tracker: Tracker, addresses: Mapping[Op, Place]) -> tuple[dict[Op, Place], list[Promise]]:
    """For the accesses that move by one register, and that store."""
    walks: dict[tuple[Hashable, Reg, int], dict[Op, int]] = defaultdict(dict)
    for op, place in addresses.items():
        step = _step(tracker, place.root)
        if step and len(step[0]) == 1 and not step[1]:
            ((reg, stride),) = step[0].items()
            others = terms(place.root)
            multiple = others.pop(reg, 0)
            walks[frozenset(others.items()), reg, stride][op] = multiple
    places = {}
    promises: dict[tuple[Reg, int], int] = {}
    for walk, multiples in walks.items():
        _, reg, stride = walk
        unit = gcd(stride, *multiples.values())
        unit &= -unit
        offsets = [addresses[op].offset + end for op in multiples for end in (0, op.shape.size_bytes)]
        span = max(offsets) - min(offsets)
        small = (
            max(map(abs, (stride, *multiples.values()))) <= unit * _MAX_MULTIPLE and span < _MAX_SPAN_BYTES
        )
        if small and len(multiples) > 1 and any(op.kind == STORE for op in multiples):
            promises[reg, unit] = max(span, promises.get((reg, unit), 0))
            for op, multiple in multiples.items():
                offset = addresses[op].offset + multiple // unit * _STAND_IN
                places[op] = Place(walk, offset, stride // unit * _STAND_IN)
    return places, [Promise(reg, unit.bit_length() - 1, span) for (reg, unit), span in promises.items()]
