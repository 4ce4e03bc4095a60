"""`restrict` on local pointers, which Clang drops, as scopes like those that it gives an inlined function.

`toolchain.dialect` passes each value of such a pointer through a marker. The promise holds in one execution of
the pointer's block, and debug locations say which accesses lie in that block.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from target_sim.toolchain.llvm_ir import Instruction, Metadata


def is_marker(made: Instruction) -> bool:
    return made.opcode == "call" and made.operands[-1].data == "__ts_restrict"


class _Spot(NamedTuple):
    """A place in a block of the source."""

    block: tuple[str, str]
    """Its lexical scope, and the call at which that was inlined."""
    position: tuple[int, int]
    """Line and column; zeros where Clang merged several."""


class LocalRestrict:
    def __init__(self, metadata: Metadata, code: list[Instruction]) -> None:
        self.metadata = metadata
        self.scopes: dict[str, str] = {}
        """By the marker's name. All the values of one pointer have the same scope."""
        self._starts: list[tuple[str, _Spot]] = []
        markers = [made for made in code if is_marker(made)]
        if any(
            "dbg" not in m.metadata or m.operands[1].kind != "int" or m.operands[2].kind != "int"
            for m in markers
        ):
            return  # Clang has merged some.
        starts = {marker: next(self._spots(marker.metadata["dbg"])) for marker in markers}
        scopes = {marker: f"{marker.operands[1].data}{start.block[1]}" for marker, start in starts.items()}
        # Copies that Clang made of a block may be different executions, which we could not tell apart.
        copies = Counter((scope, marker.operands[2].data) for marker, scope in scopes.items())
        copied = {scope for (scope, _), count in copies.items() if count > 1}
        for marker, scope in scopes.items():
            if scope not in copied and starts[marker].position[0]:
                self._starts.append((scope, starts[marker]))
            self.scopes[marker.name or ""] = scope

    def _spots(self, reference: str) -> Iterator[_Spot]:
        """Where a location is in each block around it, and around the calls that it was inlined at."""
        while reference:
            node = self.metadata.fields(reference)
            reference, position = node.get("inlinedAt", ""), (0, 0)
            while node["kind"] != "DISubprogram" and "scope" in node:
                if not position[0]:
                    position = int(node.get("line", 0)), int(node.get("column", 0))
                yield _Spot((node["scope"], reference), position)
                node = self.metadata.fields(node["scope"])

    def in_force(self, reference: str) -> set[str]:
        """The scopes that have begun, and not ended, at a location."""
        positions = dict(self._spots(reference)) if self._starts else {}
        return {scope for scope, start in self._starts if positions.get(start.block, (0, 0)) > start.position}
