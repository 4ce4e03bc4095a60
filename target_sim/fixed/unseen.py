"""Inputs like the user's but with other rounding errors, for when `tune` is given only one set."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from target_sim.errors import ArgumentError, KernelError
from target_sim.fixed.binding import leaves
from target_sim.fixed.formats import Format
from target_sim.fixed.operands import Array
from target_sim.fixed.twin.emulation import Emulator, Recording

GAINS = (0.997, 0.991, 0.983)


def derived_inputs(emulator: Emulator, seen: Recording) -> Iterator[tuple[Recording, str]]:
    """Float runs with the largest array changed, each with a few words on how."""
    arrays = {name: a for name, a in leaves(seen.args) if np.size(a) > 1 and a.min() < a.max()}
    if not arrays:
        return
    name = max(arrays, key=lambda name: arrays[name].size)
    for attempt, gain in enumerate(GAINS):
        for array, how in _variants(arrays[name], gain, attempt * len(arrays[name]) // len(GAINS)):
            try:
                other = emulator.record(_with(seen.args, name, array), list(seen.outputs))
            except (ArgumentError, KernelError):
                continue
            # Reordering can break a structure that the kernel needs, which shows in its output's power.
            powers = [
                (np.vdot(v, v), np.vdot(other.outputs[n], other.outputs[n])) for n, v in seen.outputs.items()
            ]
            if all(before / 2 <= after <= before * 2 for before, after in powers):
                yield other, f"{name} {how}"
                break


def _variants(array: Array, gain: float, turn: int) -> list[tuple[Array, str]]:
    moved, how = np.roll(array[::-1], turn, 0), "reversed and rotated" if turn else "reversed"
    steps = array * (2 / Format.covering(0, float(abs(array * 1.0).max()), 16).step)
    if (steps == np.rint(steps)).all():
        return [(moved, how)]  # data of 16 bits or fewer, such as pixels, stay on their grid
    return [(moved * gain, f"{how}, times {gain}"), (array * gain, f"times {gain}")]


def _with(args: Mapping[str, Any], name: str, array: Array) -> dict[str, Any]:
    first, _, rest = name.partition(".")
    if rest:
        return {**args, first: _with(args[first], rest, array)}
    return {key: array if value is args[name] else value for key, value in args.items()}
