"""Board descriptions: one TOML file a board, and their typed schema."""

from pathlib import Path

from board_models.schema import Board, Region

__all__ = ["BUILT_IN", "SCHEMAS", "Board", "Region"]

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}

SCHEMAS = {
    "native": "board_models.schema:Board",
    "arm": "board_models.arm:ArmBoard",
    "c62x": "board_models.c62x:C62xBoard",
}
"""A board file's `core`, and the class that describes the file."""
