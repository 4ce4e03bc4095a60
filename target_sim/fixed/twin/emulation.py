"""Runs a float kernel with its variables held in fixed-point formats."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from target_sim.errors import ArgumentError, KernelError
from target_sim.fixed.binding import Binding, Setup, reference_values, results, snapshot, written
from target_sim.fixed.formats import Format
from target_sim.fixed.measures import sqnr_db
from target_sim.fixed.operands import Array
from target_sim.fixed.tuning import Score
from target_sim.fixed.twin.build import SLOT, build_twin
from target_sim.fixed.twin.variables import Variable, add_probes, tell_apart
from target_sim.program import Program

ROUNDINGS = {"nearest": 0.5, "floor": 0.0}
"""What integer code adds before it shifts, in LSBs."""
SLOWDOWN = 20
"""An emulated run with this many times the float run's assignments is taken never to end."""


@dataclass(frozen=True, eq=False)
class Recording:
    """A run in float."""

    args: Mapping[str, Any]
    outputs: dict[str, Array]
    ranges: dict[int, tuple[float, float]]
    """By index, for the variables that were used."""
    assignments: int


class Emulator:
    def __init__(self, program: Program, function: str, rounding: str, setup: Setup, max_cycles: int) -> None:
        self.function, self.half, self.setup, self.max_cycles = (
            function,
            ROUNDINGS[rounding],
            setup,
            max_cycles,
        )
        twin, self.variables = build_twin(
            program.sources, program.options, Variable, add_probes, function, *(name for name, _ in setup)
        )
        tell_apart(self.variables)
        self.machine, self.binding = twin.boot(), Binding(twin.image, function)

    def record(self, args: Mapping[str, Any], outputs: Sequence[str]) -> Recording:
        plenty = 2**62
        before, found, slots = self._run(args, {}, plenty)
        outputs = outputs or written(before, found)
        for name in set(outputs) - found.keys():
            raise self.binding.error(
                f"{self.function} has no output '{name}'", "An output is an array or the result."
            )
        if not outputs:
            raise self.binding.error(
                f"{self.function} changed no array and returned nothing", "Name the outputs."
            )
        ranges = {}
        for index, (variable, slot) in enumerate(zip(self.variables, slots, strict=True)):
            if slot["not_finite"]:
                cause = (
                    f"{variable.name} becomes NaN or infinite on these inputs, which fixed point cannot hold"
                )
                raise ArgumentError(cause, variable.file, variable.line)
            if slot["least"] <= slot["greatest"]:
                ranges[index] = float(slot["least"]), float(slot["greatest"]) + 0.0
        if not ranges:
            raise self.binding.error(f"{self.function} uses no float variable, so there is nothing to tune")
        values = {name: reference_values(self.function, name, found[name]) for name in outputs}
        return Recording(args, values, ranges, plenty - int(self.machine.read("__ts_counts")[0]))

    def score(self, reference: Recording, formats: Mapping[int, Format]) -> Score:
        """Variables without a format stay in float."""
        try:
            _, found, slots = self._run(reference.args, formats, SLOWDOWN * reference.assignments + 10_000)
        except KernelError:
            return Score(-math.inf, math.inf, {})
        errors = {
            name: np.nan_to_num(found[name] - values, nan=1e150) for name, values in reference.outputs.items()
        }
        return Score(
            min(sqnr_db(reference.outputs[name], error) for name, error in errors.items()),
            max(float(abs(error).max()) for error in errors.values()),
            {
                v.name: int(count)
                for v, count in zip(self.variables, slots["saturations"], strict=True)
                if count
            },
        )

    def _run(
        self, args: Mapping[str, Any], formats: Mapping[int, Format], assignments: int
    ) -> tuple[dict[str, Array], dict[str, Array], Array]:
        """The arrays before the call and after it, and the variables' slots."""
        slots = np.zeros(len(self.variables) + 1, SLOT)
        slots["least"], slots["greatest"], slots["half"] = np.inf, -np.inf, self.half
        slots["sentinel"][:-1] = [variable.sentinel for variable in self.variables]
        for index, format in formats.items():
            slots[["scale", "step", "low", "high"]][index] = (
                1 / format.step,
                format.step,
                format.min_raw,
                format.max_raw,
            )
        self.machine.reset()
        self.machine.write("__ts_slots", slots.view(np.float64))
        self.machine.write("__ts_counts", np.full(len(slots), assignments))
        given = self.binding.prepare(self.machine, args, self.setup, self.max_cycles)
        before = snapshot(given)
        run = self.machine.call(self.function, *given.values(), max_cycles=self.max_cycles)
        return before, results(given, run.result), self.machine.read("__ts_slots", SLOT)[:-1]
