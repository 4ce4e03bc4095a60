"""What every board file holds. Each kind of core adds its own tables in a subclass of `Board`."""

from typing import Annotated

from msgspec import Meta, Struct

Positive = Annotated[int, Meta(gt=0, le=1 << 48)]
NonNegative = Annotated[int, Meta(ge=0, le=1 << 48)]


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A TOML table of figures."""

    source: str
    """The manual or measurement behind the table's figures, or "estimate"."""
    sources: dict[str, str] = {}
    """By key, for figures that come from elsewhere than `source`."""


class Region(Table, frozen=True, kw_only=True):
    """Memory that code or data can be placed in."""

    address: NonNegative
    size_bytes: Positive
    code: bool = True
    data: bool = True
    within: str | None = None
    """Set when this is another name for a part of a larger region."""

    @property
    def end(self) -> int:
        return self.address + self.size_bytes


class Layout(Table, frozen=True, kw_only=True):
    """Where arguments, the stack and the heap go unless the user says otherwise."""

    prefer: tuple[str, ...]
    """Regions, fastest first: each thing goes in the first that has room."""
    stack_bytes: Positive
    heap_bytes: Positive
    guard_bytes: NonNegative
    """Unowned bytes left between neighbours, so that a write past one does not land in the next."""
    array_align_bytes: Positive = 8
    lowest_address: NonNegative = 0
    """Arrays go above this, so that neither a small integer nor an offset from NULL looks like one's address."""
    page_bytes: NonNegative = 0
    """If not 0, each array ends as near to the end of a page as its alignment allows."""
    pointer_bytes: Positive = 4
    paged: bool = False
    """Whether memory without an owner is unmapped. If not, regions that hold no argument are free to use."""


class Board(Table, frozen=True, kw_only=True):
    name: str
    description: str
    core: str
    """The kind of core: a key of `board_models.SCHEMAS`."""
    clock_hz: Positive | None = None
    accuracy: str = ""
    """How far the model's times can be trusted, in a phrase that reports print beside the time."""
    error_fraction: Annotated[float, Meta(ge=0)] = 0.0
    """The model's mean absolute error, where it has been measured."""
    regions: dict[str, Region] = {}
    layout: Layout

    def roofs(self, clock_hz: int) -> tuple[float, dict[str, float]] | None:
        """The most instructions a cycle, and the most bytes a cycle that the CPU gets from each memory."""
        return None
