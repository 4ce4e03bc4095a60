"""Runs a float kernel with its variables held in fixed-point formats."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from target_sim.errors import ArgumentError, KernelError
from target_sim.fixed.binding import NAME_OUTPUTS, Binding, Outcome, Setup
from target_sim.fixed.formats import Format
from target_sim.fixed.lengths import check_lengths
from target_sim.fixed.measures import sqnr_db
from target_sim.fixed.operands import Array
from target_sim.fixed.tuning import Score
from target_sim.fixed.twin.build import SLOT, build_twin
from target_sim.fixed.twin.variables import Entry, Variable, add_probes, tell_apart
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
    own_noise: dict[str, float]
    ranges: dict[int, tuple[float, float]]
    """By index, for the variables that were used."""
    assignments: int


def _own_noise(output: Array) -> float:
    """The energy of a float output's last rounding. Long words emulated in floats repeat that rounding, and would
    seem exact; integer code does not. There is none in an output that leaves the float's last 8 bits unused."""
    if output.dtype.kind != "f":
        return 0
    if not output.ndim and abs(output) < 1e38 and output == (single := output.astype(np.float32)):
        output = single  # a lone float comes back from the kernel as a double
    steps = np.spacing(abs(output)).astype(np.float64)
    return float(np.vdot(steps, steps)) / 12 if np.any(output / steps % 256) else 0


class Emulator:
    def __init__(self, program: Program, entry: Entry, rounding: str, setup: Setup, max_cycles: int) -> None:
        self.function, self.half = entry.function, ROUNDINGS[rounding]
        self.setup, self.max_cycles = setup, max_cycles
        twin, self.variables = build_twin(program.sources, program.options, Variable, add_probes, entry)
        tell_apart(self.variables)
        self.machine, self.binding = twin.boot(), Binding(twin.image, self.function)

    def record(self, args: Mapping[str, Any], outputs: Sequence[str]) -> Recording:
        plenty = 2**62
        outcome, slots = self._run(args, outputs, {}, plenty)
        assignments = plenty - int(self.machine.read("__ts_counts")[0])
        check_lengths(
            self.binding, args, outcome, outputs, lambda other: self._run(other, outputs, {}, plenty)[0]
        )
        if not (outputs := outcome.select(outputs) or outcome.written()):
            raise self.binding.error(f"{self.function} changed no array and returned nothing", NAME_OUTPUTS)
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
        values = {name: self.binding.output(outcome, name) for name in outputs}
        noise = {name: _own_noise(outcome.after[name]) for name in outputs}
        return Recording(args, values, noise, ranges, assignments)

    def score(self, reference: Recording, formats: Mapping[int, Format]) -> Score:
        """Variables without a format stay in float."""
        try:
            limit = SLOWDOWN * reference.assignments + 10_000
            outcome, slots = self._run(reference.args, reference.outputs, formats, limit)
        except KernelError:
            return Score(-math.inf, math.inf, {})
        errors = {
            name: np.nan_to_num(outcome.after[name] - values, nan=1e150)
            for name, values in reference.outputs.items()
        }
        return Score(
            min(
                sqnr_db(reference.outputs[name], error, reference.own_noise[name])
                for name, error in errors.items()
            ),
            max(float(abs(error).max()) for error in errors.values()),
            {
                v.name: int(count)
                for v, count in zip(self.variables, slots["saturations"], strict=True)
                if count
            },
        )

    def _run(
        self,
        args: Mapping[str, Any],
        outputs: Collection[str],
        formats: Mapping[int, Format],
        assignments: int,
    ) -> tuple[Outcome, Array]:
        """Also gives the variables' slots."""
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
        outcome = self.binding.call(self.machine, args, self.setup, outputs, self.max_cycles)
        return outcome, self.machine.read("__ts_slots", SLOT)[:-1]
