"""Machine code as a table of cycles by the eight units."""

from collections.abc import Sequence

from target_sim.c62x.disassembler import format_instruction
from target_sim.c62x.instruction import decode
from target_sim.image import Image

UNITS = (".L1", ".S1", ".M1", ".D1", ".L2", ".S2", ".M2", ".D2")


def schedule_rows(image: Image, addresses: Sequence[int]) -> list[list[str]]:
    """A row is the cycle's number, then what each unit starts. `addresses` are whole execute packets."""
    rows: list[list[str]] = []
    cells, cycles = dict.fromkeys(UNITS, ""), 1
    for address, following in zip(addresses, [*addresses[1:], None], strict=True):
        section = next((s for s in image.sections if 0 <= address - s.address < len(s.data)), None)
        word = section.data[address - section.address :][:4] if section else b""
        instruction = decode(int.from_bytes(word, "little"))
        if instruction and instruction.unit:
            words = [
                w
                for w in format_instruction(instruction, address).split()
                if not w.startswith(instruction.unit)
            ]
            head = 1 + (instruction.predicate is not None)
            cells[instruction.unit] = f"{' '.join(words[:head])}\n{''.join(words[head:])}"
        cycles = max(cycles, instruction.cycles if instruction else 1)
        if not (instruction and instruction.parallel and following == address + 4):
            for cycle in range(cycles):
                rows.append([str(len(rows)), *(text * (cycle == 0) for text in cells.values())])
            cells, cycles = dict.fromkeys(UNITS, ""), 1
    return rows
