"""CSV files of numbers."""

import csv
import re
from collections.abc import Sequence

import numpy as np

from target_sim.errors import InputError
from target_sim.files import PathName, read_text

MAX_CSV_BYTES = 256 << 20

_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE | re.ASCII)
_MISSING = r"#N/A|#[A-Z/0]+[!?]"  # a spreadsheet's error values
_NO_HEADING = re.compile(
    rf"\W{{0,3}}\d[\W\d]*(e[-+]?\d+)?|nan|[-+]?inf|n/?a|null|none|[-?]|{_MISSING}", re.IGNORECASE
)
_EMPTY = re.compile(rf'\s*(?!{_MISSING})#.*|(?!""$)[ \t,;|"\x1a]*')  # "" alone is how pandas writes a gap


def read_csv(path: PathName) -> np.ndarray:
    """One row or column gives a vector. Title and header rows, `#` comments and empty rows are passed over.

    The result is int64 if every cell is an integer, and otherwise float64.
    """
    lines = read_text(path, MAX_CSV_BYTES).replace("\N{MINUS SIGN}", "-").split("\n")
    numbers = [number for number, line in enumerate(lines, 1) if not _EMPTY.fullmatch(line)]
    sample = [lines[number - 1].strip() for number in numbers[-100:]]
    separator = next(
        (mark for mark in "\t;|," if 2 * sum(mark in line for line in sample) >= len(sample)), " "
    )
    headings = _count_headings(lines, numbers, separator, path)
    rows = [lines[number - 1].rstrip(f"{separator} \t\x1a") for number in numbers[headings:]]
    if not rows:
        raise InputError("the file holds no numbers", path)
    table = _parse([row.replace(f'{separator} "', f'{separator}"') for row in rows], separator)
    if table is None:
        raise _first_fault(rows, numbers[headings:], separator, path)
    if separator == "," and table.dtype.kind == "i" and table.shape[1] == 2 and len(table) > 1:
        # One column of 0,25 reads as two of whole numbers. A heading, a leading zero or a -0 gives it away.
        one_heading = headings and "," not in lines[numbers[headings - 1] - 1]
        if table[:, 1].min() >= 0 and (one_heading or re.search(r"^-0,|,0\d", "\n".join(rows), re.MULTILINE)):
            fix = "Use a decimal point, or give each column a heading."
            raise InputError(
                "this may be two columns, or one with decimal commas", path, numbers[headings], fix
            )
    return table.reshape(-1) if 1 in table.shape else table


def _count_headings(lines: Sequence[str], numbers: Sequence[int], separator: str, path: PathName) -> int:
    for count, number in enumerate(numbers):
        cells = _cells(lines[number - 1], separator)
        if cells == [""] or any(map(_NO_HEADING.fullmatch, cells)):
            return count
        if not cells[0] and len(cells) == len(_cells(lines[numbers[-1] - 1], separator)):
            cause = "the first column has no heading, so it looks like an index"
            raise InputError(cause, path, number, "Save it without the index.")
    return len(numbers)


def _parse(rows: Sequence[str], separator: str) -> np.ndarray | None:
    whole = not re.search(r"[.a-zA-Z]|\d{19}", "\n".join(rows))
    try:
        return np.loadtxt(
            rows,
            np.int64 if whole else np.float64,
            comments=None,
            delimiter=separator.strip(" ") or None,
            quotechar='"',
            ndmin=2,
        )
    except ValueError:
        return None


def _cells(line: str, separator: str) -> list[str]:
    text = " ".join(line.split()) if separator == " " else line
    parts = next(csv.reader([text], delimiter=separator, skipinitialspace=True)) if '"' in text else None
    cells = [part.strip() for part in parts or text.split(separator)]
    while len(cells) > 1 and not cells[-1]:
        cells.pop()
    return cells


def _first_fault(rows: Sequence[str], numbers: Sequence[int], separator: str, path: PathName) -> InputError:
    width = len(_cells(rows[0], separator))
    fix = "Use a decimal point, and no thousands separators, units or labels."
    for row, number in zip(rows, numbers, strict=True):
        cells = _cells(row, separator)
        for column, cell in enumerate(cells, 1):
            if not _NUMBER.fullmatch(cell):
                cause = f"'{cell[:40]}' in column {column} is not a number"
                return InputError(cause if cell else f"column {column} is empty", path, number, fix)
        if len(cells) != width:
            return InputError(f"this row has {len(cells)} values, but the first has {width}", path, number)
    return InputError("the quotation marks do not pair up", path)
