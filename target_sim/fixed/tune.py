"""Finds formats for a float C kernel by emulating them on the host."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from target_sim.errors import ArgumentError, suggest
from target_sim.files import PathName
from target_sim.fixed.arguments import RETURN, Arguments, by_name, check_names
from target_sim.fixed.binding import Setup
from target_sim.fixed.formats import MAX_BITS, Format
from target_sim.fixed.search import Widths, shortest
from target_sim.fixed.tuning import Choice, Goal, Score, Tuning
from target_sim.fixed.twin.emulation import ROUNDINGS, Emulator, Recording
from target_sim.fixed.twin.variables import Entry
from target_sim.fixed.unseen import DRAWS, derived_inputs, extra_sets
from target_sim.machine import MAX_CYCLES
from target_sim.program import Program, build

ANY_WIDTH = range(2, 33)
CURVE_WIDTHS = (4, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32)
FLOAT_NOISE_DB = 110
"""Beyond about this, single precision's own rounding is a good part of what a comparison sees."""


def tune(
    sources: Program | PathName | Iterable[PathName],
    function: str,
    args: Arguments,
    *,
    sqnr: float | None = None,
    max_error: float | None = None,
    outputs: Sequence[str] = (),
    widths: Iterable[int] | None = None,
    confirm: Arguments | Callable[[], Arguments] | None = None,
    margin_db: float = 0.5,
    headroom_bits: int = 0,
    unsigned: bool = False,
    rounding: str = "nearest",
    setup: Setup = (),
    max_cycles: int = MAX_CYCLES,
    **options: Any,
) -> Tuning:
    """The shortest word lengths, among `widths`, that give every output `sqnr` dB or stay within `max_error`.

    `args` holds real values, by name or in call order, and is left unchanged. `confirm` holds other values for
    some or all of them, which the search does not see, or is a function that draws such values; by default they
    are derived from `args`. The search aims `margin_db` above the goal. `headroom_bits` widens every range, and
    `unsigned` drops the sign bit of variables that were never negative.
    `setup` calls run first, and `options` go to `build`.
    """
    goal, allowed = _check_goal(sqnr, max_error, margin_db), _check_widths(widths)
    if rounding not in ROUNDINGS:
        raise ArgumentError(f"tune cannot emulate rounding '{rounding}'", fix=suggest(rounding, ROUNDINGS))
    if not 0 <= headroom_bits <= 32:
        raise ArgumentError(f"the headroom must be 0 to 32 bits, not {headroom_bits}")
    program = sources if isinstance(sources, Program) else build(sources, "host", **options)
    signature = program.function(function)[1]
    real = by_name(args, signature)
    outputs = [outputs] if isinstance(outputs, str) else list(outputs)
    check_names("the output", outputs, [*real, RETURN, *program.image.variables])
    whole = tuple(
        name for name, v in real.items() if isinstance(v, np.ndarray) and v.ndim and not v.dtype.names
    )
    entry = Entry(function, tuple(name for name, _ in setup), whole, (*real, *outputs))
    emulator = Emulator(program, entry, rounding, setup, max_cycles)
    seen = emulator.record(real, outputs)
    search = _Search(emulator, seen, goal, margin_db, allowed, headroom_bits, unsigned)

    def record(other: Arguments) -> Recording:
        values = by_name(other, signature)
        check_names("the input to confirm on,", values, real)
        return emulator.record(real | values, list(seen.outputs))

    trials: Iterable[tuple[Recording, str]]
    extra = extra_sets(seen)
    if confirm is None:
        trials = derived_inputs(emulator, seen)
    elif callable(confirm):
        trials = ((record(confirm()), "The unseen inputs are a fresh draw.") for _ in range(extra + DRAWS))
    else:
        trials = [(record(confirm), "The unseen inputs are a separate set.")]
    if extra:
        # The last set is always left to confirm on.
        trials = list(trials)
        for _ in trials[:-1][:extra]:
            search.include(trials.pop(0)[0], search.pool)
    best, unseen = search.shortest(), None
    note = "No unseen inputs could be derived from these. Give some with --confirm."
    for trial in trials:
        # Widths that only happened to suit the inputs so far get longer, and face a fresh set.
        if unseen:
            search.include(unseen, search.inputs)
            best = search.shortest()
        unseen, note = trial
        if search.excess(best, unseen) <= 1 or search.excess(best, seen) > 1:
            break

    notes = [
        f"Emulated on the host: each expression is exact, then rounded ({rounding}) and saturated where it is "
        "stored. Library functions count as exact.",
        note,
    ]
    if idle := [v.name for index, v in enumerate(emulator.variables) if index not in seen.ranges]:
        notes.append(f"Not reached by these inputs, and so given no format: {', '.join(idle)}.")
    if FLOAT_NOISE_DB < search.score(best).sqnr_db < math.inf:
        notes.append("A float has only 24 bits: for figures this high, declare the variables double.")
    if unseen and search.excess(best, unseen) > 1 >= search.excess(best, seen):
        notes.append(
            "Tune on more varied inputs, or add headroom if the unseen ones saturate, or else margin."
        )
    curve = (
        allowed if len(allowed) <= len(CURVE_WIDTHS) else [bits for bits in CURVE_WIDTHS if bits in allowed]
    )
    uniform = {bits: search.score((bits,) * len(best)).sqnr_db for bits in curve}
    confirmation = search.score(best, unseen) if unseen else None
    return Tuning(function, goal, search.choices(best), search.score(best), confirmation, uniform, notes)


def _check_goal(sqnr: float | None, max_error: float | None, margin_db: float) -> Goal:
    if sqnr is None and max_error is None:
        raise ArgumentError("there is no error goal", fix="Give an SQNR in dB, a maximum error, or both.")
    for name, value in {"SQNR": sqnr, "maximum error": max_error, "margin": margin_db}.items():
        if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
            raise ArgumentError(f"the {name} must be a finite number, not {value!r}")
    if margin_db < 0 or (max_error is not None and max_error <= 0):
        raise ArgumentError("the maximum error must be above 0, and the margin 0 or more")
    return Goal(sqnr, max_error)


def _check_widths(widths: Iterable[int] | None) -> list[int]:
    allowed = list(ANY_WIDTH if widths is None else widths)
    if not allowed or not all(isinstance(bits, Integral) and 1 <= bits <= MAX_BITS for bits in allowed):
        raise ArgumentError(f"word lengths are whole numbers from 1 to {MAX_BITS}, not {allowed}")
    return sorted(set(map(int, allowed)))


@dataclass
class _Search:
    """Remembers the score of each set of word lengths tried."""

    emulator: Emulator
    seen: Recording
    goal: Goal
    margin_db: float
    allowed: list[int]
    headroom_bits: int
    unsigned: bool

    def __post_init__(self) -> None:
        self.scores: dict[tuple[Widths, Recording], Score] = {}
        self.ranges = dict(self.seen.ranges)
        self.inputs, self.longest = [self.seen], (self.allowed[-1],) * len(self.seen.ranges)
        self.pool: list[Recording] = []
        """Sets that need only meet the goal together, as one long output would."""

    def formats(self, widths: Widths) -> dict[int, Format]:
        room = 2.0**self.headroom_bits
        return {
            index: Format.covering(low * room, high * room, bits, low < 0 or not self.unsigned)
            for (index, (low, high)), bits in zip(self.ranges.items(), widths, strict=True)
            if bits
        }

    def score(self, widths: Widths, inputs: Recording | None = None) -> Score:
        if (key := (widths, inputs or self.seen)) not in self.scores:
            self.scores[key] = self.emulator.score(key[1], self.formats(widths))
        return self.scores[key]

    def excess(self, widths: Widths, *inputs: Recording, margin_db: float = 0) -> float:
        return max(self.goal.excess(self.score(widths, each), margin_db) for each in inputs)

    def overall_excess(self, widths: Widths, margin_db: float) -> float:
        powers = {each: sum(float(np.vdot(v, v)) for v in each.outputs.values()) for each in self.pool}
        noise = sum(
            power * self.excess(widths, each, margin_db=margin_db) for each, power in powers.items() if power
        )
        return max(
            self.excess(widths, *self.inputs, margin_db=margin_db), noise / (sum(powers.values()) or 1)
        )

    def include(self, inputs: Recording, group: list[Recording]) -> None:
        """Makes the search meet the goal on these inputs too, if any widths can."""
        if self.excess(self.longest, inputs) > 1:
            # A range ended just short of a power of two, and these inputs pass it.
            for index in self.ranges.keys() & inputs.ranges.keys():
                ends = (*self.ranges[index], *inputs.ranges[index])
                self.ranges[index] = min(ends), max(ends)
            self.scores.clear()
        if self.excess(self.longest, inputs) <= 1:
            group.append(inputs)

    def shortest(self) -> Widths:
        margin_db = self.margin_db if self.overall_excess(self.longest, self.margin_db) <= 1 else 0
        return shortest(
            lambda widths: self.overall_excess(widths, margin_db), len(self.longest), self.allowed
        )

    def choices(self, widths: Widths) -> list[Choice]:
        """Parameters first, then in the order of the source."""
        alone = [tried for tried, _ in self.scores if tried.count(None) == len(tried) - 1]
        formats, choices = self.formats(widths), []
        for position, (index, span) in enumerate(self.ranges.items()):
            curve = {bits: self.score(tried).sqnr_db for tried in alone if (bits := tried[position])}
            choices.append(Choice(self.emulator.variables[index], *span, formats[index], curve))
        return sorted(choices, key=lambda c: (not c.variable.arguments, c.variable.file, c.variable.line))
