"""Finds formats for a float C kernel by emulating them on the host."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from target_sim.errors import ArgumentError, KernelError, suggest
from target_sim.files import PathName
from target_sim.fixed.binding import RETURN, Arguments, Setup, by_name, check_names, leaves
from target_sim.fixed.formats import MAX_BITS, Format
from target_sim.fixed.operands import Array
from target_sim.fixed.search import Widths, shortest
from target_sim.fixed.tuning import Choice, Goal, Score, Tuning
from target_sim.fixed.twin.emulation import ROUNDINGS, Emulator, Recording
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
    confirm: Arguments | None = None,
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
    some or all of them, which the search does not see; by default they are derived from `args`. The search aims
    `margin_db` above the goal. `headroom_bits` widens every range, and `unsigned` drops the sign bit of variables
    that were never negative. `setup` calls run first, and `options` go to `build`.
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
    check_names("the output", outputs, [*dict(leaves(real)), RETURN])
    other = confirm if confirm is None else by_name(confirm, signature)
    check_names("the input to confirm on,", other or (), list(real))

    emulator = Emulator(program, function, rounding, setup, max_cycles)
    seen = emulator.record(real, outputs)
    search = _Search(emulator, seen, headroom_bits, unsigned)
    count = len(seen.ranges)
    best = search.widths(goal, margin_db, allowed)
    formats = search.formats(best)
    if other is None:
        unseen, note = _derive(emulator, seen)
    else:
        unseen, note = (
            emulator.record(real | other, list(seen.outputs)),
            "The unseen inputs are a separate set.",
        )

    curve = sorted(allowed if len(allowed) <= len(CURVE_WIDTHS) else {*CURVE_WIDTHS} & {*allowed})
    choices = [
        Choice(emulator.variables[index], *span, formats[index], search.alone(position))
        for position, (index, span) in enumerate(seen.ranges.items())
    ]
    choices.sort(
        key=lambda choice: (not choice.variable.arguments, choice.variable.file, choice.variable.line)
    )
    notes = [
        f"Emulated on the host: each expression is exact, then rounded ({rounding}) and saturated where it is "
        "stored. Library functions count as exact.",
        note,
    ]
    if idle := [v.name for index, v in enumerate(emulator.variables) if index not in seen.ranges]:
        notes.append(f"Not reached by these inputs, and so given no format: {', '.join(idle[:12])}.")
    if search.score(best).sqnr_db > FLOAT_NOISE_DB and max(best) > 24:  # type: ignore[type-var,operator]
        notes.append(
            "Words over 24 bits are finer than a float: declare the variables double to measure them."
        )
    uniform = {bits: search.score((bits,) * count).sqnr_db for bits in curve}
    return Tuning(
        function,
        goal,
        choices,
        search.score(best),
        unseen and emulator.score(unseen, formats),
        uniform,
        notes,
    )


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


class _Search:
    """Remembers the score of each set of word lengths tried."""

    def __init__(self, emulator: Emulator, seen: Recording, headroom_bits: int, unsigned: bool) -> None:
        self.emulator, self.seen, self.headroom, self.unsigned = emulator, seen, 2.0**headroom_bits, unsigned
        self.scores: dict[Widths, Score] = {}

    def formats(self, widths: Widths) -> dict[int, Format]:
        return {
            index: Format.covering(
                low * self.headroom, high * self.headroom, bits, low < 0 or not self.unsigned
            )
            for (index, (low, high)), bits in zip(self.seen.ranges.items(), widths, strict=True)
            if bits
        }

    def score(self, widths: Widths) -> Score:
        if widths not in self.scores:
            self.scores[widths] = self.emulator.score(self.seen, self.formats(widths))
        return self.scores[widths]

    def widths(self, goal: Goal, margin_db: float, allowed: list[int]) -> Widths:
        count = len(self.seen.ranges)
        if goal.excess(self.score((allowed[-1],) * count), margin_db) > 1:
            margin_db = 0
        return shortest(lambda widths: goal.excess(self.score(widths), margin_db), count, allowed)

    def alone(self, position: int) -> dict[int, float]:
        tried = [widths for widths in self.scores if widths.count(None) == len(widths) - 1]
        return {bits: self.scores[widths].sqnr_db for widths in tried if (bits := widths[position])}


def _derive(emulator: Emulator, seen: Recording) -> tuple[Recording | None, str]:
    """Inputs like the user's but with other rounding errors: the largest array, reversed and made a little smaller.

    Reversal can break a structure that the kernel needs, which shows in the power of its output.
    """
    advice = "Real held-out data (`confirm`) is a better test."
    arrays = {
        name: array for name, array in leaves(seen.args) if array.size > 1 and array.min() < array.max()
    }
    if not arrays:
        return None, "There is no input array to derive unseen inputs from. Give other inputs with `confirm`."
    name = max(arrays, key=lambda name: arrays[name].size)
    steps = arrays[name] * (2.0 / Format.covering(0, float(abs(arrays[name] * 1.0).max()), 16).step)
    # Data of 16 bits or fewer, such as pixels, stay on their grid.
    scaled = arrays[name] if (steps == np.rint(steps)).all() else arrays[name] * 0.997
    trials = (
        [(scaled[::-1], "reversed")]
        if scaled is arrays[name]
        else [(scaled[::-1], "reversed and scaled by 0.997"), (scaled, "scaled by 0.997")]
    )
    for array, how in trials:
        try:
            other = emulator.record(_with(seen.args, name, array), list(seen.outputs))
        except (ArgumentError, KernelError):
            continue
        if all(
            0.5 <= (np.sum(other.outputs[n] ** 2) + 1e-300) / (np.sum(v**2) + 1e-300) <= 2
            for n, v in seen.outputs.items()
        ):
            return other, f"Unseen inputs were derived from yours: {name} {how}. {advice}"
    return None, f"No valid unseen inputs could be derived from {name}. Give other inputs with `confirm`."


def _with(args: Mapping[str, Any], name: str, array: Array) -> dict[str, Any]:
    first, _, rest = name.partition(".")
    if rest:
        return {**args, first: _with(args[first], rest, array)}
    return {key: array if value is args[name] else value for key, value in args.items()}
