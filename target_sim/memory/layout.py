"""Gives the stack, the heap and each buffer an address, and remembers them from one call to the next."""

from collections.abc import Collection, Sequence
from typing import Literal

from board_models import Board
from target_sim.engine import Span
from target_sim.errors import ArgumentError
from target_sim.image import Image
from target_sim.memory.buffers import Buffer
from target_sim.memory.space import ALIGN_BYTES, Place, Space
from target_sim.options import BuildOptions

HEAP_SYMBOL = "__ts_heap"
MAX_IDLE_BUFFERS = 64
MIN_STACK_BYTES = 256

_RESERVED: dict[str, Literal["stack", "heap"]] = {".stack": "stack", ".sysmem": "heap"}
"""Sections that a linker command file sets aside."""


def image_spans(image: Image) -> list[Span]:
    spans = []
    for section in image.sections:
        kind = _RESERVED.get(section.name)
        spans.append(
            Span(
                kind or section.owner or section.name,
                section.address,
                section.size_bytes,
                section.writable or kind is not None,
                kind or ("code" if section.executable else "data"),
            )
        )
    return spans


class Layout:
    def __init__(self, board: Board, image: Image, options: BuildOptions, sections: Sequence[Span]) -> None:
        self._board, self._options = board, options
        self._needs_heap = image.find(HEAP_SYMBOL) is not None
        self._space = Space(board, ((span.address, span.address + span.size_bytes) for span in sections))
        self._sections = [span for span in sections if span.kind in ("code", "data")]
        self.stack = next((span for span in sections if span.kind == "stack"), None)
        self.heap = next((span for span in sections if span.kind == "heap"), None)
        self.buffers: dict[tuple[int, int], Buffer] = {}
        """By `Buffer.key`, least recently used first. Idle ones keep their address while there is room."""

    def arrange(
        self, buffers: Sequence[Buffer], held: Collection[Buffer], stack: Place | None, heap: Place | None
    ) -> list[Buffer]:
        """Returns `buffers`, each replaced by the one already there if there is one. `held` must not move."""
        active = [self._adopt(buffer, held) for buffer in buffers]
        in_use = {*active, *held}
        for buffer in self._idle(in_use)[:-MAX_IDLE_BUFFERS]:
            self._drop(buffer)
        new = [buffer for buffer in active if not buffer.address]
        asked = [buffer for buffer in new if buffer.place]
        # Those with an offset go first, from the top down, so that each gets the very address if it can.
        for buffer in sorted(asked, key=lambda b: -b.place[1] if b.place and b.place[1] is not None else 1):
            self._place(buffer, in_use)
        if stack and self.stack:
            self._space.release(self.stack.address, self.stack.size_bytes)
            self.stack = None
        self.stack = self.stack or self._place_stack(stack, in_use)
        for buffer in new:
            if not buffer.place:
                self._place(buffer, in_use)
        if self._needs_heap and not self.heap:
            self.heap = self._place_heap(heap, in_use)
        for buffer in active:
            for offset, referent in buffer.members:
                referent.address = buffer.address + offset
        return active

    def spans(self, active: Sequence[Buffer]) -> list[Span]:
        spans = [*self._sections, *filter(None, (self.stack, self.heap))]
        names = {span.name for span in spans}
        for buffer in active:
            name = buffer.name
            while name in names:
                name += "'"
            names.add(name)
            spans.append(Span(name, buffer.address, buffer.size_bytes, buffer.writable, "argument"))
        return sorted(spans + self._space.unowned(spans), key=lambda span: span.address)

    def _adopt(self, buffer: Buffer, held: Collection[Buffer]) -> Buffer:
        for other in [old for old in self.buffers.values() if old.key == buffer.key or old.overlaps(buffer)]:
            if other.key == buffer.key and buffer.place in (None, other.place):
                other.members = buffer.members
                self.buffers[other.key] = self.buffers.pop(other.key)
                return other
            if other in held:
                raise ArgumentError(
                    f"{buffer.name} would have to move, but the kernel kept a pointer to it from an earlier call",
                    fix="In that earlier call pass the whole array, placed where it should stay; or pass a copy.",
                )
            self._drop(other)
        return buffer

    def _idle(self, in_use: Collection[Buffer]) -> list[Buffer]:
        """One that holds or is the target of a stored pointer is not idle: it may be passed again."""
        linked = {b for old in self.buffers.values() if old.points_to for b in (old, *old.points_to)}
        return [old for old in self.buffers.values() if old not in in_use and old not in linked]

    def _drop(self, buffer: Buffer) -> None:
        del self.buffers[buffer.key]
        self._space.release(buffer.address, buffer.size_bytes)

    def _place(self, buffer: Buffer, in_use: Collection[Buffer]) -> None:
        buffer.address = self._take(buffer.name, buffer.size_bytes, buffer.place, in_use, buffer.skew_bytes)
        self.buffers[buffer.key] = buffer

    def _place_stack(self, place: Place | None, in_use: Collection[Buffer]) -> Span:
        size = self._options.stack_bytes or self._default_size(self._board.layout.stack_bytes, place)
        size = -(-size // ALIGN_BYTES) * ALIGN_BYTES
        return Span("stack", self._take("the stack", size, place, in_use, at_top=True), size, True, "stack")

    def _place_heap(self, place: Place | None, in_use: Collection[Buffer]) -> Span:
        size = self._options.heap_bytes or self._board.layout.heap_bytes
        if place and not self._options.heap_bytes:
            size = self._default_size(size, place)
        return Span("heap", self._take("the heap", size, place, in_use), size, True, "heap")

    def _default_size(self, size_bytes: int, place: Place | None) -> int:
        """A size that the user did not choose shrinks to what is left, rather than leave its region."""
        room = self._space.largest_gap(place or self._space.preferred()[0]) - 2 * ALIGN_BYTES
        return min(size_bytes, room // ALIGN_BYTES * ALIGN_BYTES) if room >= MIN_STACK_BYTES else size_bytes

    def _take(
        self,
        name: str,
        size_bytes: int,
        place: Place | None,
        in_use: Collection[Buffer],
        skew_bytes: int = 0,
        at_top: bool = False,
    ) -> int:
        places = [place] if place else self._space.preferred()
        for choice in places:
            address = self._space.take(size_bytes, choice, skew_bytes, at_top)
            if address is None and size_bytes <= self._board.regions[choice.region].size_bytes:
                region = self._board.regions[choice.region]
                for buffer in self._idle(in_use):
                    if region.address <= buffer.address < region.end:
                        self._drop(buffer)
                address = self._space.take(size_bytes, choice, skew_bytes, at_top)
            if address is not None:
                return address
        raise self._space.refusal(name, size_bytes, places)
