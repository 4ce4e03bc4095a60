"""A linked program. Every toolchain produces one; engines run it and reports look addresses up in it."""

from bisect import bisect_right
from functools import cached_property
from typing import Literal

from msgspec import Struct

from target_sim.errors import short_path
from target_sim.signature import CType, Signature


class Section(Struct, frozen=True):
    """Bytes at an address. Whatever `data` leaves of `size_bytes` is zero."""

    name: str
    address: int
    size_bytes: int
    data: bytes
    writable: bool
    executable: bool
    owner: str = ""
    """What reports call it where several sections share a name: usually the one global that it holds."""


class Symbol(Struct, frozen=True):
    """A named address. A `label` is a place inside a function: callable, but it owns no cycles."""

    name: str
    address: int
    """Without the Thumb bit."""
    size_bytes: int
    kind: Literal["function", "label", "object", "absolute"]
    local: bool = False
    thumb: bool = False
    file: str = ""
    """The source that defines it, where the linker knows."""


class Location(Struct, frozen=True, array_like=True):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{short_path(self.file)}:{self.line}" if self.line else short_path(self.file)


class LineTable(Struct, frozen=True):
    """Row i covers the code from `addresses[i]` to the next row. Line 0 means that there is no source."""

    files: tuple[str, ...] = ()
    addresses: tuple[int, ...] = ()
    file_indices: tuple[int, ...] = ()
    lines: tuple[int, ...] = ()

    def locate(self, address: int) -> Location | None:
        row = bisect_right(self.addresses, address) - 1
        if row < 0 or not self.lines[row]:
            return None
        return Location(self.files[self.file_indices[row]], self.lines[row])


class Note(Struct, frozen=True):
    """Something that the user should know, though the build or the run went through."""

    text: str
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        return f"{Location(self.file, self.line or 0)}: {self.text}" if self.file else self.text


class LoopFeedback(Struct, frozen=True, kw_only=True):
    """What the C62x scheduler made of one source loop."""

    file: str
    line: int
    address: int = 0
    """First execute packet of the loop's kernel."""
    interval_cycles: int | None = None
    """Initiation interval; None when the loop is not software pipelined."""
    resource_bound_cycles: int = 0
    recurrence_bound_cycles: int = 0
    stages: int = 1
    unroll: int = 1
    resources: dict[str, int] = {}
    """Uses in one iteration, by unit or path and side: `.L1`, `.M2`, `1X`, `T2`."""
    limit: str = ""
    """What sets the interval or blocks pipelining, in a few words."""
    advice: tuple[Note, ...] = ()


class Image(Struct, frozen=True, kw_only=True, dict=True):
    sections: tuple[Section, ...]
    symbols: tuple[Symbol, ...]
    lines: LineTable = LineTable()
    signatures: dict[str, Signature] = {}
    """By function name, for the functions whose prototype is known."""
    variables: dict[str, CType] = {}
    """Types of globals, by name."""
    records: dict[str, CType] = {}
    """The structs and unions that pointers refer to, by `CType.record`."""
    elf_flags: int = 0
    notes: tuple[Note, ...] = ()
    loops: tuple[LoopFeedback, ...] = ()
    place: dict[str, str] = {}
    """Where a linker command file puts arguments, by parameter, unless the call says otherwise."""

    @cached_property
    def by_name(self) -> dict[str, Symbol]:
        """Symbols by name; a global hides a local of the same name."""
        return {s.name: s for s in sorted(self.symbols, key=lambda s: not s.local)}

    def symbols_in(self, address: int, size_bytes: int, kind: str) -> list[Symbol]:
        """In order of address."""
        inside = (each for each in self.symbols if 0 <= each.address - address < size_bytes)
        return sorted((each for each in inside if each.kind == kind), key=lambda each: each.address)

    def find(self, name: str) -> Symbol | None:
        """The symbol for a C name, with or without the underscore that TI's COFF tools put before it."""
        return self.by_name.get(name) or self.by_name.get("_" + name)
