"""Arrays that the compiled model reaches by address."""

import mmap
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def reserve(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that take no memory until they are used."""
    flags = mmap.MAP_PRIVATE | getattr(mmap, "MAP_NORESERVE", 0)
    return np.frombuffer(mmap.mmap(-1, count * np.dtype(dtype).itemsize, flags), dtype)


def address_of(array: NDArray[Any]) -> int:
    return int(array.ctypes.data)


class Growing:
    """Records that are only ever added to. `owner[field]` follows their address."""

    def __init__(self, dtype: np.dtype, owner: Any, field: str) -> None:
        self._owner, self._field = owner, field
        self._store = np.zeros(64, dtype)
        self._owner[field] = address_of(self._store)
        self.count = 0

    @property
    def rows(self) -> NDArray[Any]:
        return self._store[: self.count]

    def extend(self, rows: Any) -> tuple[int, int]:
        """Gives the index of the first, and that after the last."""
        first, last = self.count, self.count + len(rows)
        if last > len(self._store):
            larger = np.zeros(2 * last, self._store.dtype)
            larger[:first] = self.rows
            self._store, self._owner[self._field] = larger, address_of(larger)
        if last > first:
            self._store[first:last] = rows
        self.count = last
        return first, last
