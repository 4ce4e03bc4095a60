"""A report as data. A result describes itself once in these blocks, for text, Markdown and HTML alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Table:
    """Cells are formatted text. Columns named in `left` are words; the rest align as numbers."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: Sequence[int] = (0,)


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Series:
    """For bars `x` holds the labels."""

    name: str
    x: Sequence[float] | Sequence[str]
    y: Sequence[float]


@dataclass(frozen=True)
class Chart:
    """Drawn in HTML and image files only, so a table should carry the same figures."""

    kind: Literal["line", "scatter", "bar"]
    series: Sequence[Series]
    x_label: str = ""
    y_label: str = ""
    log_x: bool = False
    log_y: bool = False
    marks: dict[str, float] = field(default_factory=dict)
    """Labelled levels of y, such as a budget or a paper's claim."""


@dataclass(frozen=True)
class Picture:
    """Shown in HTML only."""

    png: bytes
    caption: str


Block = str | Table | Bullets | Code | Chart | Picture


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    """The answer comes first, then what it assumes, then the evidence."""

    title: str
    verdict: str
    assumptions: Sequence[str] = ()
    sections: Sequence[Section] = ()
    passed: bool | None = None


class Reportable:
    """Base of every result: it prints as text, shows as HTML in a notebook and converts to JSON data."""

    def to_dict(self) -> dict[str, Any]:
        """JSON-ready, with a `schema` number."""
        raise NotImplementedError

    def document(self, full: bool = False) -> Document:
        """`full` adds what only a page has room for."""
        raise NotImplementedError

    def __str__(self) -> str:
        from target_sim.report.text import render_text

        return render_text(self.document())
