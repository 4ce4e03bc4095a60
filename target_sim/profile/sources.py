"""The text of source files, for showing beside their costs."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from target_sim.errors import Error
from target_sim.files import read_text
from target_sim.image import Location


def source_lines(file: str) -> Sequence[str]:
    """Empty if the file is gone, as the sources of a prebuilt ELF may be."""
    try:
        return _read_lines(file, Path(file).stat().st_mtime_ns) if Path(file).is_file() else ()
    except (OSError, Error):
        return ()


def source_line(place: Location) -> str:
    """On one line, with single spaces and nothing that a terminal would act on."""
    text = "".join(source_lines(place.file)[place.line - 1 : place.line])[:400]
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


@lru_cache(maxsize=64)
def _read_lines(file: str, version: int) -> Sequence[str]:
    return read_text(file).removesuffix("\n").split("\n")


def loop_head(closing: Location | None) -> Location | None:
    """The line of a C loop's `for` or `while`. Vectorised code gives the closing branch a line of the body."""
    if closing is None or not closing.file.lower().endswith((".c", ".h")):
        return closing
    outer = None
    lines = source_lines(closing.file)[: closing.line]
    for number in range(len(lines), 0, -1):
        text = lines[number - 1].expandtabs()
        indent = len(text) - len(text.lstrip())
        if text.strip(" {") and not text.startswith("#") and (outer is None or indent < outer):
            if re.search(r"\b(for|while)\s*\(|\bdo\b", text):
                return Location(closing.file, number)
            outer = indent
    return closing
