"""Puts a call's arguments back as they were, so that it can be run again."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from target_sim.memory.arrays import is_fxp


class Snapshot:
    """Works in place, so views of one buffer go on overlapping."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._saved: list[tuple[Any, Any]] = []
        waiting, seen = list(values), set()
        while waiting:
            value = waiting.pop()
            if id(value) in seen:
                continue
            seen.add(id(value))
            if is_fxp(value):
                self._saved.append((value, np.array(value.val)))
            elif isinstance(value, dict | list) or (isinstance(value, np.ndarray) and value.flags.writeable):
                self._saved.append((value, value.copy()))
            if isinstance(value, dict | list | tuple):
                waiting += value.values() if isinstance(value, dict) else value

    def restore(self) -> None:
        for value, saved in self._saved:
            if isinstance(value, dict):
                value.clear()
                value.update(saved)
            elif is_fxp(value):
                value.set_val(saved, raw=True)
            else:
                value[... if isinstance(value, np.ndarray) else slice(None)] = saved

    def contents(self) -> list[bytes]:
        """What the arrays hold now."""
        arrays = (np.asarray(value.val) if is_fxp(value) else value for value, _ in self._saved)
        return [array.tobytes() for array in arrays if isinstance(array, np.ndarray)]
