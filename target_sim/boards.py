"""Finds a board by name or path, and follows `extends`."""

import pkgutil
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from board_models import BUILT_IN, SCHEMAS, Board
from target_sim.errors import InputError, suggest
from target_sim.files import convert_toml, read_toml, toml_line

BoardLike = str | PathLike[str] | Board


def load_board(board: BoardLike) -> Board:
    """A built-in board by name, or the board that a TOML file describes."""
    if isinstance(board, Board):
        return board
    path = _find(str(board), Path())
    return _load_built_in(path) if path in BUILT_IN.values() else _load(path)


def _find(name: str, folder: Path) -> Path:
    if path := BUILT_IN.get(name.lower()):
        return path
    if not (folder / name).is_file():
        raise InputError(f"'{name}' is neither a board nor a board file", fix=suggest(name, BUILT_IN))
    return folder / name


def _load(path: Path) -> Board:
    table = _read(path, ())
    core = str(table.get("core"))
    if core not in SCHEMAS:
        raise InputError("the board has no known `core`", path, fix='Start from one: extends = "xu4-a15".')
    return convert_toml(table, pkgutil.resolve_name(SCHEMAS[core]), path)


_load_built_in = cache(_load)


def _read(path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    if path.resolve() in children:
        raise InputError("the board extends itself", path)
    table = {"name": path.stem} | _whole_numbers(read_toml(path))
    if (parent := table.pop("extends", None)) is None:
        return table
    try:
        parent_path = _find(str(parent), path.parent)
    except InputError as error:
        raise InputError(error.cause, path, toml_line(path, ["extends"]), error.fix) from None
    base = _read(parent_path, (*children, path.resolve()))
    if path not in BUILT_IN.values():
        # What was measured of the parent says nothing about a board with other figures.
        table = {"accuracy": f"not validated: your own board, extending {base['name']}"} | table
    return _merge(base, table, path.name)


def _whole_numbers(value: Any) -> Any:
    """TOML reads `1.4e9` as a float, which a count of hertz or bytes would refuse."""
    if isinstance(value, dict):
        return {key: _whole_numbers(item) for key, item in value.items()}
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _merge(base: dict[str, Any], own: dict[str, Any], file: str) -> dict[str, Any]:
    """`own` over `base`. A figure that is replaced no longer has the base's source."""
    merged = base | own
    for key, value in own.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _merge(base[key], value, file)
    if "source" in base and isinstance(own.get("sources", {}), dict):
        figures = [key for key, value in own.items() if not isinstance(value, dict)]
        inherited = {key: text for key, text in base.get("sources", {}).items() if key not in figures}
        if "source" not in own:
            inherited |= {key: file for key in figures if not isinstance(own[key], str)}
        merged["sources"] = inherited | own.get("sources", {})
    return merged
