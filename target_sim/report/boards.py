"""The report on boards: their memories, and every figure with its source."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from board_models import Board
from target_sim.report.document import Block, Bullets, Document, Reportable, Section, Table
from target_sim.report.units import format_bytes, format_hz

_NOT_FIGURES = ("source", "sources", "name", "description", "accuracy", "regions")


@dataclass(frozen=True)
class BoardList(Reportable):
    boards: Sequence[Board]
    detailed: bool = False

    def to_dict(self) -> dict[str, Any]:
        return {"schema": 1, "boards": msgspec.to_builtins(list(self.boards))}

    def document(self, full: bool = False) -> Document:
        sections = [
            Section(f"{b.name}: {b.description}", _describe(b, full or self.detailed)) for b in self.boards
        ]
        hint = (
            [] if full or self.detailed else ["`target-sim boards NAME` lists every figure with its source"]
        )
        return Document("Boards", ", ".join(board.name for board in self.boards), hint, sections)


def _describe(board: Board, detailed: bool) -> list[Block]:
    if not board.clock_hz:
        return ["No timing."]
    regions = [
        [name, f"{r.address:#010x}", format_bytes(r.size_bytes), "code " * r.code + "data" * r.data, r.source]
        for name, r in board.regions.items()
    ]
    blocks: list[Block] = [
        f"{format_hz(board.clock_hz)}. Model: {board.accuracy}.",
        Table(["region", "address", "size", "holds", "source"], regions, left=(0, 3, 4)),
    ]
    figures = list(_figures(msgspec.to_builtins(board), "", board.source))
    if detailed:
        return [*blocks, Table(["figure", "value", "source"], figures, left=(0, 1, 2))]
    tables: dict[str, dict[str, None]] = {}
    for key, _, source in figures:
        tables.setdefault(key.partition(".")[0] if "." in key else "board", {})[source] = None
    return [
        *blocks,
        "Sources of the timings:",
        Bullets([f"{t}: {'; '.join(list(s)[:3])}" for t, s in tables.items()]),
    ]


def _figures(table: dict[str, Any], prefix: str, source: str) -> Iterator[list[str]]:
    """A key, its value and its source. A table with no source of its own has its parent's."""
    source = table.get("source", source)
    for key, value in table.items():
        own = table.get("sources", {}).get(key, source)
        if key in _NOT_FIGURES or value is None:
            continue
        if isinstance(value, dict):
            yield from _figures(value, f"{prefix}{key}.", own)
        else:
            yield [prefix + key, msgspec.json.encode(value).decode().replace(",", ", "), own]
