"""The inner loops of the partitioner and the modulo scheduler, in the subset that `target_sim.jit` compiles.

Each annealer tries a change and then works out the whole cost anew, which is quick enough in machine code.
"""

from collections.abc import Callable, Sequence
from ctypes import addressof
from functools import cache
from typing import Any

from target_sim.c62x.backend.pipeline.annealing import repair, schedule, sides, values
from target_sim.jit.subset import Record

_ENTRIES: list[Any] = [
    sides.anneal,
    schedule.construct,
    schedule.has_room,
    schedule.put,
    schedule.lift,
    repair.review,
    repair.repair,
    repair.polish,
    values.pack,
]


@cache
def _compiled() -> tuple[object, dict[Any, Callable[..., int]]]:
    """The library, which has to be held, and its functions."""
    from target_sim.jit.linking import Library

    library = Library(_ENTRIES, ("jit", "c62x/backend/pipeline/annealing", "c62x/backend/shapes.py"))
    return library, {entry: library.function(entry) for entry in _ENTRIES}


def fill(array: Any, rows: Sequence[Any]) -> None:
    """Set the start of a record's array. A tuple stands for a record's first fields."""
    array[: len(rows)] = rows


def run(function: Callable[..., Any], root: Record, *numbers: int) -> int:
    """Call a function's machine code."""
    return _compiled()[1][function](addressof(root), *numbers)
