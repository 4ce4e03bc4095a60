"""The text of source files, for showing beside their costs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from target_sim.errors import Error
from target_sim.files import read_text
from target_sim.image import Location
from target_sim.toolchain.libc import is_library


class SourceTexts:
    """The user's files are read at once, so that a later edit does not change the report of an earlier build."""

    def __init__(self, files: Iterable[str]) -> None:
        self._lines = {file: _read_lines(file) for file in files if not is_library(file)}

    def lines(self, file: str) -> Sequence[str]:
        """Empty if the file is gone, as the sources of a prebuilt ELF may be."""
        if file not in self._lines:
            self._lines[file] = _read_lines(file)
        return self._lines[file]

    def edited(self) -> list[str]:
        return [file for file, lines in self._lines.items() if _read_lines(file) != lines]

    def line(self, place: Location) -> str:
        """On one line, with single spaces and nothing that a terminal would act on."""
        text = "".join(self.lines(place.file)[place.line - 1 : place.line])[:400]
        return " ".join("".join(c if c.isprintable() else " " for c in text).split())

    def loop_head(self, closing: Location | None) -> Location | None:
        """The line of a C loop's `for` or `while`. Vectorised code gives the closing branch a line of the body."""
        if closing is None or not closing.file.lower().endswith((".c", ".h")):
            return closing
        outer = None
        lines = self.lines(closing.file)[: closing.line]
        for number in range(len(lines), 0, -1):
            text = lines[number - 1].expandtabs()
            indent = len(text) - len(text.lstrip())
            if text.strip(" {") and not text.startswith("#") and (outer is None or indent < outer):
                if re.search(r"\b(for|while)\s*\(|\bdo\b", text):
                    return Location(closing.file, number)
                outer = indent
        return closing


def _read_lines(file: str) -> Sequence[str]:
    try:
        return read_text(file).removesuffix("\n").split("\n") if Path(file).is_file() else ()
    except (OSError, Error):
        return ()
