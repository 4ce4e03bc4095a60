"""A section as it is assembled: its contents in order, and the padding that fetch packets need."""

from dataclasses import dataclass, field
from typing import NamedTuple

from target_sim.c62x.assembler.syntax import Statement
from target_sim.c62x.isa import FETCH_PACKET_BYTES
from target_sim.c62x.objects import Expression
from target_sim.image import Location


@dataclass(frozen=True, slots=True)
class Position:
    """A place in a section. Only adding a number, or subtracting another place there, has a meaning."""

    section: "Section"
    offset: int

    def __add__(self, other: object) -> "Position":
        return Position(self.section, self.offset + other) if isinstance(other, int) else NotImplemented

    __radd__ = __add__

    def __sub__(self, other: object) -> "Position | int":
        if isinstance(other, Position) and other.section is self.section:
            return self.offset - other.offset
        return self + -other if isinstance(other, int) else NotImplemented

    def __eq__(self, other: object) -> bool:
        raise TypeError

    def __bool__(self) -> bool:
        raise TypeError


@dataclass(slots=True, eq=False)
class Mark:
    """Where a label is. After code, the offset is known only once the section is laid out."""

    section: "Section"
    offset: int | None = None


class Slot(NamedTuple):
    statement: Statement
    location: Location
    marks: list[Mark]
    """Labels in the middle of a packet."""


@dataclass(slots=True)
class Packet:
    slots: list[Slot]
    offset: int = 0
    padding: int = 0
    """NOPs in parallel with it."""

    @property
    def size_bytes(self) -> int:
        return 4 * (len(self.slots) + self.padding)


@dataclass(slots=True)
class Data:
    """`content` and then zeros, or the value of `expression`."""

    size_bytes: int
    statement: Statement
    content: bytes = b""
    expression: Expression = ()
    offset: int = 0


class Align(NamedTuple):
    boundary_bytes: int


@dataclass(eq=False)
class Section:
    name: str
    writable: bool = True
    align_bytes: int = 1
    bank_offset: int = 0
    items: list[Mark | Packet | Data | Align] = field(default_factory=list)
    size_bytes: int = 0
    """Exact until the first instruction, and again after `lay_out`."""
    code: bool = False
    named_text: bool = False
    """Whether the source asked for `.text`, so that even words of data are meant as code."""

    def mark(self) -> Mark:
        mark = Mark(self, None if self.code else self.size_bytes)
        self.items.append(mark)
        return mark

    def align(self, boundary_bytes: int, with_labels: bool = False) -> None:
        """`with_labels` takes along the labels that have nothing after them yet."""
        if boundary_bytes == 1:
            return
        marks = self._take_marks() if with_labels else []
        self.align_bytes = max(self.align_bytes, boundary_bytes)
        self.items += [Align(boundary_bytes), *marks]
        self.size_bytes += -self.size_bytes % boundary_bytes
        for mark in marks:
            mark.offset = None if self.code else self.size_bytes

    def add_data(self, data: Data) -> None:
        self.items.append(data)
        self.size_bytes += data.size_bytes

    def add_instruction(self, statement: Statement, location: Location) -> None:
        marks = self._take_marks()
        last = self.items[-1] if self.items else None
        if statement.parallel:
            if not isinstance(last, Packet):
                raise statement.error("'||' has no instruction before it")
            last.slots.append(Slot(statement, location, marks))
            return
        if not isinstance(last, Packet):
            self.align(4)
        self.code = True
        self.items += [*marks, Packet([Slot(statement, location, [])])]

    def open_slots(self) -> int:
        """How many instructions the packet that `||` would join has."""
        last = next((item for item in reversed(self.items) if not isinstance(item, Mark)), None)
        return len(last.slots) if isinstance(last, Packet) else 0

    def _take_marks(self) -> list[Mark]:
        marks = []
        while self.items and isinstance(last := self.items[-1], Mark):
            marks.append(last)
            self.items.pop()
        return marks

    def lay_out(self) -> None:
        """Give everything its offset."""
        offset = 0
        recent: list[Packet] = []
        for item in self.items:
            if isinstance(item, Mark):
                continue
            if isinstance(item, Data):
                gap, recent = 0, []
            elif isinstance(item, Align):
                gap = -offset % item.boundary_bytes
            else:
                room = -offset % FETCH_PACKET_BYTES
                gap = room if item.size_bytes > room else 0
            if gap and recent:
                _pad(recent, min(gap, -offset % FETCH_PACKET_BYTES) // 4)
            offset += gap
            if offset % FETCH_PACKET_BYTES == 0:
                recent = []
            if not isinstance(item, Align):
                item.offset = offset
                offset += item.size_bytes
            if isinstance(item, Packet):
                recent.append(item)
        self.size_bytes = offset
        self.code |= self.named_text and offset > 0
        self._place_marks()

    def _place_marks(self) -> None:
        """A label goes with the packet after it, or else follows what is before it."""
        end = 0
        waiting: list[Mark] = []
        for item in self.items:
            if isinstance(item, Mark):
                item.offset = end
                waiting.append(item)
                continue
            if isinstance(item, Packet):
                for index, slot in enumerate(item.slots):
                    for mark in slot.marks if index else waiting:
                        mark.offset = item.offset + 4 * index
            end = (
                end + -end % item.boundary_bytes if isinstance(item, Align) else item.offset + item.size_bytes
            )
            waiting = []


def _pad(packets: list[Packet], words: int) -> None:
    """Lengthen the packets of the current fetch packet, so that the gap after them costs no cycles.

    As in GNU as, 1, 2 and 4 NOPs go to the last packet that starts on 8, 16 and 32 bytes. That keeps every
    alignment that was asked for earlier.
    """
    starts = [packet.offset for packet in packets]
    for count in (1, 2, 4):
        if words & count:
            index = max((index for index, start in enumerate(starts) if start % (8 * count) == 0), default=0)
            packets[index].padding += count
            for later in packets[index + 1 :]:
                later.offset += 4 * count
