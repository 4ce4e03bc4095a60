"""Every error that a user can cause."""

import difflib
from collections.abc import Iterable
from os import PathLike
from pathlib import Path


class Error(Exception):
    """Prints as `file:line: cause`, followed by the likely fix."""

    def __init__(
        self, cause: str, file: str | PathLike[str] | None = None, line: int | None = None, fix: str = ""
    ) -> None:
        super().__init__(cause, file, line, fix)
        self.cause = cause
        self.file = None if file is None else str(file)
        self.line = line
        self.fix = fix

    def __str__(self) -> str:
        place = "".join(f"{part}:" for part in (self.file and short_path(self.file), self.line) if part)
        message = f"{place} {self.cause}" if place else self.cause
        return f"{message}\n  {self.fix}" if self.fix else message


class InputError(Error):
    """A data, board or budget file cannot be used."""


class BuildError(Error):
    """Sources do not compile, assemble, link or fit."""


class ArgumentError(Error):
    """A call does not match the function or the board."""


class PlacementError(ArgumentError):
    """`place` names what is not there, or asks for more room than a region has."""


class KernelError(Error):
    """The kernel faulted or ran past its cycle limit."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A fix for a name that is not among `choices`: the nearest one, or else the first few."""
    names = {name.lower(): name for name in choices}
    if close := difflib.get_close_matches(word.lower(), names, n=1):
        return f"Did you mean '{names[close[0]]}'?"
    shown = list(names.values())
    return f"Choose from: {', '.join(shown[:12])}{', ...' if len(shown) > 12 else ''}." if shown else ""


def short_path(file: str) -> str:
    """A file as messages name it: from the working folder, or from the installation, if it lies below that."""
    path = Path(file)
    homes = (Path.cwd(), Path(__file__).parents[1])
    names = (str(path.relative_to(home)) for home in homes if path.is_relative_to(home) and home.name)
    return min(names, key=len, default=file)
