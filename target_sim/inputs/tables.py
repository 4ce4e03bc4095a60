"""CSV files of numbers."""

import csv
import re

import numpy as np

from target_sim.errors import InputError
from target_sim.files import PathName, read_text

MAX_CSV_BYTES = 256 << 20

_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE | re.ASCII)
_STARTS_AS_NUMBER = re.compile(r"\W{0,3}\d[\W\d]*(e[-+]?\d+)?|nan|[-+]?inf", re.IGNORECASE)


def read_csv(path: PathName) -> np.ndarray:
    """One row or column gives a vector. Title and header rows, `#` comments and empty rows are passed over.

    The result is int64 if every cell is an integer, and otherwise float64.
    """
    lines = read_text(path, MAX_CSV_BYTES).split("\n")
    content = [(number, line) for number, line in enumerate(lines, 1) if not _is_empty(line)]
    sample = [line.strip() for _, line in content[-100:]]
    separator = next(
        (mark for mark in "\t;|," if 2 * sum(mark in line for line in sample) >= len(sample)), " "
    )
    rows: list[list[str]] = []
    for number, line in content:
        cells = _cells(line, separator)
        if not rows and not any(map(_STARTS_AS_NUMBER.fullmatch, cells)):
            if not cells[0] and len(cells) == len(_cells(content[-1][1], separator)) and cells[1:]:
                raise InputError(
                    "the first column has no heading, so it looks like an index",
                    path,
                    number,
                    "Save it without the index.",
                )
            continue
        if not all(map(_NUMBER.fullmatch, cells)):
            raise _not_a_number(cells, path, number)
        if rows and len(cells) != len(rows[0]):
            raise InputError(
                f"this row has {len(cells)} values, but the first has {len(rows[0])}", path, number
            )
        rows.append(cells)
    if not rows:
        raise InputError("the file holds no numbers", path)
    if separator == "," and len(rows) > 1 and len(rows[0]) == 2:
        _refuse_decimal_commas(rows, content, path)
    whole = all(cell.lstrip("+-").isdigit() and len(cell) < 19 for row in rows for cell in row)
    table = np.array(rows, np.int64 if whole else np.float64)
    return table.reshape(-1) if 1 in table.shape else table


def _is_empty(line: str) -> bool:
    return line.lstrip().startswith("#") or not line.strip(' \t,;|"\x1a')


def _cells(line: str, separator: str) -> list[str]:
    text = line.strip() if separator == " " else line
    parts = next(csv.reader([text], delimiter=separator, skipinitialspace=True)) if '"' in text else None
    parts = parts or (text.split() if separator == " " else text.split(separator))
    cells = [part.strip().replace("\N{MINUS SIGN}", "-") for part in parts]
    while len(cells) > 1 and not cells[-1]:
        cells.pop()
    return cells


def _not_a_number(cells: list[str], path: PathName, line: int) -> InputError:
    column, cell = next((index, cell) for index, cell in enumerate(cells, 1) if not _NUMBER.fullmatch(cell))
    cause = f"'{cell[:40]}' in column {column} is not a number" if cell else f"column {column} is empty"
    return InputError(cause, path, line, "Use a decimal point, and no thousands separators, units or labels.")


def _refuse_decimal_commas(rows: list[list[str]], content: list[tuple[int, str]], path: PathName) -> None:
    """One column of 0,25 reads as two of whole numbers. A header, a leading zero or a -0 gives it away."""
    if not all(first.lstrip("-").isdigit() and second.isdigit() for first, second in rows):
        return
    headers = content[: -len(rows)]
    one_heading = bool(headers) and "," not in headers[-1][1]
    if one_heading or any(first == "-0" or (second[0] == "0" and second != "0") for first, second in rows):
        fix = "Use a decimal point, or give each column a heading."
        raise InputError(
            "this may be two columns, or one with decimal commas", path, content[-len(rows)][0], fix
        )
