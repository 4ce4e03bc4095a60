"""Figures saved from one check, to hold a later one to."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct

from target_sim.diffs import SavedRun
from target_sim.files import PathName, read_saved, write_file

SCHEMA = 1


class Entry(Struct):
    """One kernel."""

    figures: dict[str, float]
    """The worst over its inputs, by the names of the budgets."""
    run: SavedRun
    """The slowest."""


class _Baseline(Struct):
    schema: int
    kernels: dict[str, Entry]


def save_baseline(path: PathName, entries: Mapping[str, Entry]) -> None:
    write_file(
        path, msgspec.json.format(msgspec.json.encode(_Baseline(SCHEMA, dict(entries))), indent=1) + b"\n"
    )


def load_baseline(path: PathName) -> dict[str, Entry]:
    return read_saved(path, _Baseline, SCHEMA, "a baseline").kernels
