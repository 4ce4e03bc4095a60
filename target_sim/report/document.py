"""A report as data. A result describes itself once in these blocks, for text, Markdown and HTML alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from target_sim.files import PathName, write_file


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
    guide: bool = False
    """A reference, such as a roof or the diagonal: a dashed line, whatever the kind of chart."""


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


class Segment(NamedTuple):
    label: str
    start: float
    end: float
    note: str = ""
    """Shown after the label in the legend and on hover."""


@dataclass(frozen=True)
class Lane:
    label: str
    segments: Sequence[Segment]
    extent: float
    """The value at the right-hand edge."""
    mark: float | None = None
    """A limit, drawn as a line."""


@dataclass(frozen=True)
class Strips:
    """Horizontal bars cut into segments, with a colour for each label. Shown in HTML only."""

    lanes: Sequence[Lane]
    caption: str = ""


@dataclass(frozen=True)
class Grid:
    """A schedule: a row for each cycle and a column for each unit. Shown in HTML only."""

    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


class SourceLine(NamedTuple):
    number: int | None
    """None for lines left out."""
    text: str
    share: float = 0.0
    cycles: int = 0
    stalls: str = ""
    assembly: Sequence[str] = ()


@dataclass(frozen=True)
class Listing:
    """A source file with the cost and the machine code of each line. Shown in HTML only."""

    file: str
    lines: Sequence[SourceLine]


Block = str | Table | Bullets | Code | Chart | Picture | Strips | Grid | Listing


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

    def to_html(self) -> str:
        """One page that needs nothing else."""
        from target_sim.report.html import render_html

        return render_html(self.document(full=True))

    def save_html(self, path: PathName) -> None:
        write_file(path, self.to_html())

    def to_markdown(self) -> str:
        from target_sim.report.markdown import render_markdown

        return render_markdown(self.document())

    def _repr_html_(self) -> str:
        from target_sim.report.html import in_frame

        return in_frame(self.to_html())
