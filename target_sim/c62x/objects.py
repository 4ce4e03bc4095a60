"""What passes from the compilers to the assembler, and from the assembler to the linker."""

from typing import Literal

from msgspec import Struct

from target_sim.image import Location, LoopFeedback, Note
from target_sim.signature import CType, Signature

Expression = tuple[int | float | str, ...]
"""Numbers, symbols and operators in postfix order."""

DATA_PAGE = "$bss"
"""The address that B14 holds."""

INTERRUPTS = "__TS_INTERRUPTS__"
"""Among the compilers' defines when the program has an interrupt handler."""

FixupKind = Literal["data", "low", "high", "short", "branch", "page"]


class Compiled(Struct, kw_only=True):
    """A C or linear assembly file as scheduled assembly, with what the text cannot say."""

    text: str
    loops: dict[str, LoopFeedback] = {}
    """By the label of the loop's kernel."""
    declared: dict[str, Location] = {}
    """Where the source defines each symbol. A variable has its section to itself."""
    signatures: dict[str, Signature] = {}
    variables: dict[str, CType] = {}
    records: dict[str, CType] = {}
    notes: tuple[Note, ...] = ()


class Fixup(Struct, array_like=True):
    """A value that only the linker knows.

    `data` fills `size_bytes`. `low` and `high` are halves for MVKL and MVKH, and `short` must fit MVK as it
    is. `page` is an offset from B14 in elements of `size_bytes`.
    """

    offset: int
    kind: FixupKind
    size_bytes: int
    expression: Expression
    location: Location


class InputSection(Struct, kw_only=True):
    """The smallest thing that the linker places or drops. Whatever `data` leaves of `size_bytes` is zero."""

    name: str
    data: bytes = b""
    size_bytes: int = 0
    align_bytes: int = 1
    bank_offset: int = 0
    """Bytes from an aligned address to the section's start."""
    code: bool = False
    writable: bool = True
    fixups: list[Fixup] = []
    lines: list[tuple[int, Location]] = []
    """Offsets where the source line changes."""


class Definition(Struct, array_like=True):
    """A symbol. Without a section, `offset` is its value."""

    section: int | None
    offset: int
    size_bytes: int
    kind: Literal["function", "label", "object", "absolute"]
    binding: Literal["local", "global", "weak", "common"]
    location: Location


class Module(Struct, kw_only=True):
    """One assembled file."""

    file: str
    sections: list[InputSection]
    definitions: dict[str, Definition]
    weak_references: list[str] = []
    source: Compiled
    """Its text is empty for a file that was written as assembly."""
    generated: bool = False
    """Whether a compiler made it, so that nothing relies on the order of its sections."""
