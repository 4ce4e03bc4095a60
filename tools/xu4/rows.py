"""Published figures, and which of them calibration may look at."""

import csv
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

BOARDS = {"A15": "xu4-a15", "A7": "xu4-a7"}


@dataclass(frozen=True)
class Result:
    suite: str
    core: str
    name: str
    measured: float
    predicted: float
    unit: str
    held_out: bool = False

    @property
    def key(self) -> tuple[str, str, str]:
        return self.suite, self.core, self.name

    @property
    def error(self) -> float:
        return self.predicted / self.measured - 1


@dataclass(frozen=True)
class Routine:
    """A row of xu4-routines.csv."""

    suite: str
    version: str
    file: str
    symbol: str
    core: str
    cycles: float
    unit: str
    note: str
    held_out: bool = False

    @property
    def group(self) -> str:
        """The file that holds it; dav1d's rows list every file that their commit touched."""
        if self.suite != "dav1d":
            return self.file
        stem = Path(self.file.split()[0]).stem.removesuffix("16").removesuffix("_common")
        return stem + "16" * (stem not in ("looprestoration", "msac") and self.deep)

    @property
    def deep(self) -> bool:
        """Whether a dav1d routine works on 16-bit pixels."""
        return "bpc" in self.symbol and "_8bpc" not in self.symbol

    def result(self, predicted: float) -> Result:
        case = self.note.split(";")[0].split(" ")[0]
        where = self.version if self.suite == "dav1d" else self.file.removeprefix("mpn/arm/")
        name = f"{where} {self.symbol}" + f" {case}" * case.endswith(("norm", "frac", "aligned"))
        return Result(self.suite, self.core, name, self.cycles, predicted, self.unit, self.held_out)


def read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def read_routines(reference: Path) -> list[Routine]:
    """Every third file of each suite, in order of name, is held out."""
    rows = [row for row in read_csv(reference / "xu4-routines.csv") if "not score" not in row["note"]]
    routines = msgspec.convert(rows, list[Routine], strict=False)
    held_out = set()
    for suite in {routine.suite for routine in routines}:
        held_out.update(sorted({routine.group for routine in routines if routine.suite == suite})[2::3])
    return [replace(routine, held_out=routine.group in held_out) for routine in routines]
