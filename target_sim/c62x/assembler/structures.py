"""`.struct` and `.union`, which name offsets and reserve nothing (SPRU186N 4.10)."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from target_sim.c62x.assembler.syntax import Statement
from target_sim.errors import BuildError

OPENERS = (".struct", ".cstruct", ".union", ".cunion")


class Structure(NamedTuple):
    members: dict[str, int]
    size_bytes: int
    align_bytes: int


def read_structure(
    opener: Statement,
    statements: Iterator[Statement],
    constant: Callable[[str], int],
    element_bytes: dict[str, int],
    known: dict[str, Structure],
) -> dict[str, int]:
    """Reads to the end of the structure, adds it to `known`, and returns the constants that it defines."""
    members: dict[str, int] = {}
    start = end = constant(opener.operands[0]) if opener.operands else 0
    alignment = 1
    for statement in statements:
        word, operands = statement.mnemonic, statement.operands
        if word in (".endstruct", ".endunion"):
            end += -end % alignment if opener.mnemonic in (".cstruct", ".cunion") else 0
            known[opener.label] = Structure(members, end, alignment)
            prefix = f"{opener.label}." if opener.label else ""
            sizes = {name: end for name in (statement.label,) if name}
            return {prefix + name: offset for name, offset in members.items()} | sizes
        try:
            if word == ".tag" and operands and operands[0] in known:
                element, operands = known[operands[0]], operands[1:]
            elif word in element_bytes or word in ("", ".space"):
                size_bytes = element_bytes.get(word, len(word) and 1)
                element = Structure({}, size_bytes, max(size_bytes, 1))
            else:
                raise BuildError(f"'{str(statement).strip()}' cannot be a member of a structure")
            count = constant(operands[0]) if operands else 1
        except BuildError as error:
            raise statement.locate(error) from None
        offset = start if "union" in opener.mnemonic else end + -end % element.align_bytes
        if statement.label:
            members[statement.label] = offset
            members |= {
                f"{statement.label}.{name}": offset + inner for name, inner in element.members.items()
            }
        end, alignment = max(end, offset + count * element.size_bytes), max(alignment, element.align_bytes)
    raise opener.error(f"{opener.mnemonic} is never ended")
