"""Metadata nodes. There are far more than anyone reads, so each is parsed when it is first asked for."""

import os
import re
from typing import NamedTuple

_FIELD = re.compile(r'(\w+): ("[^"]*"|!\w+\([^)]*\)|[^,)]+)')
_ITEM = re.compile(r'!"[^"]*"|[^,\s][^,]*')
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|\\)")


def unquote(text: str) -> bytes:
    """The bytes of a string as the IR spells it, between quotes."""
    inner = text[text.index('"') + 1 : -1].encode()
    return _ESCAPE.sub(lambda m: b"\\" if m[1] == b"\\" else bytes([int(m[1], 16)]), inner)


class Position(NamedTuple):
    file: str
    line: int
    column: int = 0
    inlined_at: "Position | None" = None


class Metadata:
    def __init__(self) -> None:
        self.text: dict[str, str] = {}
        self._fields: dict[str, dict[str, str]] = {}
        self._positions: dict[str, Position] = {}

    def fields(self, reference: str) -> dict[str, str]:
        """A node such as `!DILocalVariable(name: "x")` as `{"kind": "DILocalVariable", "name": "x"}`."""
        if reference not in self._fields:
            kind, _, body = self.text.get(reference, reference).partition("(")
            fields = {k: os.fsdecode(unquote(v)) if v[0] == '"' else v for k, v in _FIELD.findall(body)}
            self._fields[reference] = fields | {"kind": kind[1:]}
        return self._fields[reference]

    def items(self, reference: str) -> list[str]:
        """The members of a list such as `!{!3, !"int", i64 0}`, as they are spelled."""
        text = self.text.get(reference, "")
        return _ITEM.findall(text[2:-1]) if text.startswith("!{") else []

    def position(self, reference: str) -> Position:
        """Where a location, variable or function is in the source. The line is 0 if Clang merged several."""
        if reference not in self._positions:
            node = scope = self.fields(reference)
            while "file" not in scope and "scope" in scope:
                scope = self.fields(scope["scope"])
            file = self.fields(scope.get("file", ""))
            path = os.path.join(file.get("directory", ""), file.get("filename", ""))  # noqa: PTH118
            caller = self.position(node["inlinedAt"]) if "inlinedAt" in node else None
            line, column = int(node.get("line", 0)), int(node.get("column", 0))
            self._positions[reference] = Position(path, line, column, caller)
        return self._positions[reference]
