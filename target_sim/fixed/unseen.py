"""Inputs like the user's but with other rounding errors, for when `tune` is given only one set."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from target_sim.errors import ArgumentError, KernelError
from target_sim.fixed.arguments import arrays, mapped
from target_sim.fixed.formats import Format
from target_sim.fixed.operands import Array
from target_sim.fixed.twin.emulation import Emulator, Recording

DRAWS = 6
"""Sets of unseen inputs to try before a miss is reported."""
FEW_ELEMENTS = 16
"""The errors of an output this small can cancel by luck."""


def extra_sets(seen: Recording) -> int:
    """How many more sets the search needs from the start, lest it pick the widths that were lucky."""
    return 8 if min(output.size for output in seen.outputs.values()) < FEW_ELEMENTS else 0


def derived_inputs(emulator: Emulator, seen: Recording) -> Iterator[tuple[Recording, str]]:
    """Float runs with the largest array changed, each with a note on how."""
    varied = {name: a for name, a in arrays(seen.args).items() if a.size > 1 and a.min() < a.max()}
    if not varied:
        return
    name = max(varied, key=lambda name: varied[name].size)
    extra = extra_sets(seen)
    for attempt in range(extra + DRAWS):
        # Lucky widths are short, and it takes a larger change to round them another way.
        loss = 13 * (attempt + 1) if extra else 3 + 4 * attempt
        turn, gain = attempt / (extra + DRAWS), (1000 - loss) / 1000
        # Data of 16 bits or fewer, such as pixels, stay on their grid.
        variants = [(turn, 1)] if _is_short(varied[name]) else [(turn, gain), (None, gain)]
        for variant in variants:
            try:
                other = emulator.record(_changed(seen.args, name, *variant), list(seen.outputs))
            except (ArgumentError, KernelError):
                continue
            # Reordering can break a structure that the kernel needs, which shows in its output's power.
            powers = [
                (np.vdot(v, v), np.vdot(other.outputs[n], other.outputs[n])) for n, v in seen.outputs.items()
            ]
            if all(before / 2 <= after <= before * 2 for before, after in powers):
                how = f"'{name}' {_describe(*variant)}"
                yield (
                    other,
                    f"Unseen inputs were derived from yours: {how}. Held-out data (--confirm) is a better test.",
                )
                break


def _is_short(array: Array) -> bool:
    steps = array * (2 / Format.covering(0, float(abs(array * 1.0).max()), 16).step)
    return bool((steps == np.rint(steps)).all())


def _changed(args: Mapping[str, Any], name: str, turn: float | None, gain: float) -> dict[str, Any]:
    """Reversed and rotated by the share `turn`, unless that is None, and scaled."""

    def change(key: str, array: Array) -> Array:
        if key != name:
            return array
        moved = array if turn is None or not array.ndim else np.roll(array[::-1], int(turn * len(array)), 0)
        return np.asarray(moved * gain)

    changed = mapped(args, change)
    # One array given twice is an operation in place, and stays one.
    return changed | {key: changed[name] for key, value in args.items() if value is args.get(name, args)}


def _describe(turn: float | None, gain: float) -> str:
    moves = [] if turn is None else ["reversed and rotated" if turn else "reversed"]
    return ", ".join(moves + [f"times {gain}"] * (gain != 1))
