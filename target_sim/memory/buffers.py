"""Referents as blocks of target memory, and which of those a kernel still points to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from target_sim.memory.binding import Referent
from target_sim.memory.space import Place

SMALL_OBJECT_BYTES = 4096


@dataclass(eq=False, slots=True)
class Buffer:
    """One struct or array, or several arrays that overlap on the host."""

    host_address: int
    """Of the first array; for anything else the negated `id`, which overlaps nothing."""
    size_bytes: int
    members: list[tuple[int, Referent]]
    """Each with its offset."""
    address: int = 0
    place: Place | None = None
    """What the user asked for."""
    points_to: list["Buffer"] = field(default_factory=list)
    """Buffers whose addresses the kernel stored in this one."""

    @property
    def key(self) -> tuple[int, int]:
        return self.host_address, self.size_bytes

    @property
    def name(self) -> str:
        return "/".join(referent.label for _, referent in self.members[:3])

    @property
    def writable(self) -> bool:
        return any(referent.array.flags.writeable for _, referent in self.members)

    @property
    def skew_bytes(self) -> int:
        """How far past an aligned address the buffer starts, so that its widest elements are aligned."""
        offset, widest = max(self.members, key=lambda member: member[1].array.dtype.alignment)
        return -offset % widest.array.dtype.alignment

    def overlaps(self, other: "Buffer") -> bool:
        start = max(self.host_address, other.host_address)
        return 0 < start < min(sum(self.key), sum(other.key))

    def changed_read_only(self, data: bytes) -> str | None:
        """A read-only view that `data` changes outside the writable ones. The engine sees only whole buffers."""
        for offset, referent in self.members:
            if not referent.array.flags.writeable:
                changed = np.frombuffer(data, np.uint8, referent.array.nbytes, offset) != referent.data
                for start, other in self.members:
                    if other.array.flags.writeable:
                        changed[max(start - offset, 0) : max(start - offset + other.array.nbytes, 0)] = False
                if changed.any():
                    return referent.label
        return None

    def widest_members(self) -> list[Referent]:
        """Without the views that another member covers."""
        kept, end = [], -1
        for offset, referent in self.members:
            if offset + referent.array.nbytes > end:
                kept.append(referent)
                end = offset + referent.array.nbytes
        return kept


def group(referents: Sequence[Referent]) -> list[Buffer]:
    """In the order of the arguments."""
    starts = [
        r.array.__array_interface__["data"][0] if r.shares_memory and r.array.size else -id(r.value)
        for r in referents
    ]
    buffers: list[Buffer] = []
    homes = {}
    for index in sorted(range(len(referents)), key=lambda i: (starts[i], -referents[i].array.nbytes)):
        start = starts[index]
        if not buffers or not 0 < start < sum(buffers[-1].key) or buffers[-1].host_address < 0:
            buffers.append(Buffer(start, 0, []))
        homes[index] = buffer = buffers[-1]
        offset = start - buffer.host_address
        buffer.members.append((offset, referents[index]))
        buffer.size_bytes = max(buffer.size_bytes, offset + referents[index].array.nbytes)
    return list(dict.fromkeys(homes[index] for index in range(len(referents))))


def pointed_to(
    objects: Iterable[bytes], buffers: Sequence[Buffer], base: int, word_bytes: int
) -> list[Buffer]:
    """The buffers whose addresses appear in any of `objects`.

    A small object may point anywhere into a buffer. A large one is mostly samples, some of which would look
    like such pointers, so there only the address of an array's first element counts.
    """
    if not buffers:
        return []
    ordered = sorted(buffers, key=lambda buffer: buffer.address)
    starts = np.array([base + buffer.address for buffer in ordered], np.uint64)
    ends = starts + np.array([buffer.size_bytes for buffer in ordered], np.uint64)
    firsts = np.array([base + b.address + offset for b in ordered for offset, _ in b.members], np.uint64)
    found: set[int] = set()
    for data in objects:
        words = np.frombuffer(data, f"<u{word_bytes}", len(data) // word_bytes)
        words = words[(words >= int(starts[0])) & (words <= int(ends[-1]))].astype(np.uint64)
        if len(data) > SMALL_OBJECT_BYTES:
            words = words[np.isin(words, firsts)]
        indices = np.searchsorted(starts, words, "right") - 1
        found.update(indices[words <= ends[indices]].tolist())
    return [ordered[index] for index in sorted(found)]
