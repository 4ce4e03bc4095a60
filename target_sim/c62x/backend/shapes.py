"""The ways in which the instruction table can carry out an operation, and what each takes from a packet.

A packet's resources are counted in one integer, a byte for each. Besides the four units there is a byte for
every set of .L, .S and .D: by Hall's theorem the units can be matched to the instructions exactly when no set
is oversubscribed. So a scheduler adds and masks, and units are chosen only when a packet is written out.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from target_sim.c62x import isa, packets
from target_sim.c62x.assembler.mnemonics import SWAPPED

FIELDS = ("L", "S", "D", "M", "LS", "LD", "SD", "LSD", "X", "T", "LR", "LW")
CAPACITIES = tuple(len(name) if set(name) <= set("LSD") else 1 for name in FIELDS) * 2
"""Of each byte, side A's first."""
SIDE_BITS = 8 * len(FIELDS)

EMPTY = int.from_bytes(bytes(127 - capacity for capacity in CAPACITIES), "little")
"""A packet with nothing in it. It is too full when adding needs sets a bit of `FULL`."""
FULL = int.from_bytes(b"\x80" * len(CAPACITIES), "little")
EMPTY_POOL = int.from_bytes(bytes(127 - 2 * capacity for capacity in CAPACITIES), "little")
"""A packet whose two sides are counted together, as side A."""

Kind = str | int
"""A source: `r` register, `l` pair, `c` control register, `s` label, `p` register that may be circular,
or a constant's value."""


def counts(need: int) -> bytes:
    return need.to_bytes(len(CAPACITIES), "little")


def unit_need(units: str, side: int) -> int:
    """One instruction that any of `units` can run."""
    inside = [index for index, name in enumerate(FIELDS[:8]) if set(units) <= set(name)]
    return sum(1 << 8 * index for index in inside) << side * SIDE_BITS


def _path_need(name: str) -> int:
    side = int(name.strip("XTLRW")) - 1
    return 1 << 8 * FIELDS.index(name.replace(str(side + 1), "")) + side * SIDE_BITS


def _need(units: str, form: isa.Form, side: int, cross: bool = False, data_side: int = 0) -> int:
    paths = [name for name in packets.resources(form, side, cross, data_side) if not name.startswith(".")]
    return unit_need(units, side) + sum(map(_path_need, paths))


class Spelling(NamedTuple):
    """A mnemonic and its sources: a string is a constant's text, an integer an index into the operation's."""

    mnemonic: str
    operands: tuple[int | str, ...]


class Shape:
    """An operation with its kinds of operand. `cross` has a bit for each source that is on the other side."""

    __slots__ = ("doubles", "latency", "needs", "pooled", "size_bytes", "spellings")

    def __init__(self) -> None:
        self.needs: list[list[int]] = [[0] * 4, [0] * 4]
        """By side and `cross`; 0 where no form fits. For a load or store, by side and side of the data."""
        self.spellings: list[dict[str, Spelling]] = [{} for _ in range(4)]
        """By `cross`, then by unit."""
        self.latency = 1
        self.size_bytes = 0
        self.pooled = 0
        """What it takes from `EMPTY_POOL`."""
        self.doubles = False
        """Whether a spelling reads its source twice."""


def _rewrites(name: str, kinds: tuple[Kind, ...]) -> Iterator[Spelling]:
    """Spellings with the same result."""
    written = tuple(str(kind) if isinstance(kind, int) else index for index, kind in enumerate(kinds))
    constants = [kind for kind in kinds if isinstance(kind, int)]
    if name == "MV":
        yield Spelling("ADD", ("0", 0))
        yield Spelling("ADD", (0, "0"))
    elif name in ("ADD", "SUB") and len(constants) == 1 and (name == "ADD" or isinstance(kinds[1], int)):
        source = 1 if isinstance(kinds[0], int) else 0
        amount = constants[0] if name == "ADD" else -constants[0]
        yield Spelling("ADD", (str(amount), source))
        verb = "SUB" if amount < 0 else "ADD"
        yield Spelling(verb, (source, str(abs(amount))))
        for letter, scale in (("H", 2), ("W", 4)):
            if amount % scale == 0 and kinds[source] == "r":
                yield Spelling(f"{verb}A{letter}", (source, str(abs(amount) // scale)))
    else:
        yield Spelling(name, written)
        if name in SWAPPED:
            yield Spelling(SWAPPED[name], written[::-1])
        if name == "SSUB" and len(kinds) == 2 and isinstance(kinds[1], int) and not isinstance(kinds[0], int):
            yield Spelling("SADD", (str(-kinds[1]), 0))
        if name == "SHL" and kinds == ("r", 1):
            yield Spelling("ADD", (0, 0))


_TYPES = {"r": "register", "p": "register", "l": "long", "c": "control", "s": "label"}


def _fits(form: isa.Form, spelling: Spelling, kinds: tuple[Kind, ...], dest: str, cross: int) -> bool:
    if len(form.operands) != len(spelling.operands) + bool(dest):
        return False
    if dest and form.operands[-1].type != _TYPES[dest]:
        return False
    for operand, given in zip(form.operands, spelling.operands, strict=False):
        if isinstance(given, str):
            if operand.type != "constant" or not operand.limits[0] <= int(given) <= operand.limits[1]:
                return False
        elif operand.type != _TYPES[str(kinds[given])] or (cross >> given & 1 and not operand.cross):
            return False
    return True


def _on_units(mnemonic: str, units: str, operands: tuple[int | str, ...]) -> Shape:
    shape = Shape()
    shape.spellings[0] = dict.fromkeys(units, Spelling(mnemonic, operands))
    for side in (0, 1):
        shape.needs[side][0] = unit_need(units, side)
    shape.pooled = shape.needs[0][0]
    return shape


def _memory(form: isa.Form) -> Shape:
    shape = _on_units(form.mnemonic, form.unit, ())
    shape.needs = [[_need(form.unit, form, side, False, data) for data in (0, 1)] for side in (0, 1)]
    shape.latency, shape.size_bytes = form.delay_slots + 1, form.size_bytes
    return shape


@lru_cache(maxsize=8192)
def shape_of(name: str, kinds: tuple[Kind, ...], dest: str) -> Shape | None:
    """None if the machine has no such instruction. `dest` is a kind, or empty."""
    forms = isa.BY_MNEMONIC.get(name, [])
    if forms and forms[0].size_bytes:
        return _memory(forms[0])
    if name in ("MVKL", "MVKH", "ADDK", "ADDR"):
        return _on_units(name, "S", (0,))
    if name == "MV" and kinds[0] not in ("r", "p"):
        return _on_units("ZERO", "LSD", ()) if kinds[0] == 0 else _on_units("MVK", "S", (0,))
    shape = Shape()
    rewrites = list(_rewrites(name, kinds))
    registers = sum(1 << index for index, kind in enumerate(kinds) if kind in ("r", "p"))
    for cross in (mask for mask in (0, 1, 2) if mask & registers == mask):
        found, fitting = shape.spellings[cross], None
        for spelling in rewrites:
            for form in isa.BY_MNEMONIC.get(spelling.mnemonic, ()):
                if form.unit not in found and _fits(form, spelling, kinds, dest, cross):
                    found[form.unit] = Spelling("MV", (0,)) if name == "MV" else spelling
                    shape.doubles |= spelling.operands == (0, 0)
                    fitting = form
        if fitting:
            shape.latency = fitting.delay_slots + 1
            for side in (1,) if fitting.side_b_only else (0, 1):
                shape.needs[side][cross] = _need("".join(found), fitting, side, bool(cross))
    shape.pooled = unit_need("".join(shape.spellings[0]), 0)
    return shape if shape.spellings[0] else None
