"""Refuses an array that is shorter than the kernel takes it to be.

A read just past an array is allowed on every board, since pipelined loops make them. It is a mismatch of shapes only
if the outputs depend on it, which a second run on longer arrays shows.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from target_sim.errors import ArgumentError, Error
from target_sim.fixed.binding import Binding, Outcome
from target_sim.fixed.operands import Array

SPARE_ELEMENTS = 1024


def check_lengths(
    binding: Binding,
    args: Mapping[str, Any],
    found: Outcome,
    outputs: Collection[str],
    call: Callable[[Mapping[str, Any]], Outcome],
) -> None:
    """`found` is what `call` gave for `args`."""
    assert found.run
    strays = [note for note in found.run.notes if "past the end of" in note.text]
    if found.run.cycles and not strays:
        return  # the simulated boards see every read; the host sees none
    parameters = {name: args[name] for name in binding.parameters(args)}
    given = {name: a for name, a in parameters.items() if isinstance(a, np.ndarray) and a.ndim and a.size}
    longer = {id(array): _lengthened(array) for array in given.values()}

    sizes = {
        name: found.after[name].size
        for name in found.select(outputs) or found.written()
        if name in found.after
    }

    def results(outcome: Outcome) -> list[bytes]:
        return [outcome.after[name].ravel()[:size].tobytes() for name, size in sizes.items()]

    def lengthening(names: Collection[str]) -> list[bytes]:
        return results(call({**args, **{name: longer[id(given[name])] for name in names}}))

    try:
        if (whole := lengthening(given)) == results(found):
            return
        short = [
            name
            for name, array in given.items()
            if lengthening([other for other in given if given[other] is not array]) != whole
        ]
    except Error:
        return  # the longer arrays do not fit, so only the notes can tell
    for name in short:
        cause = (
            f"{binding.function} reads past the end of {name}, which has shape {given[name].shape}, "
            "and its results depend on what lies there"
        )
        fix = "Check the arrays' sizes against the counts that you pass."
        note = next((note for note in strays if f"'{name}'" in note.text), None)
        raise ArgumentError(cause, note.file, note.line, fix) if note else binding.error(cause, fix)


def _lengthened(array: Array) -> Array:
    """Its own rows again, so that the new values are as valid as the old."""
    spare_rows = -(-SPARE_ELEMENTS * len(array) // array.size)
    return np.concatenate([array, array[np.arange(spare_rows) % len(array)]])
