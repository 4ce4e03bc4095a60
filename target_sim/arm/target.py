"""The XU4's two kinds of core, as the shared front sees them."""

from collections.abc import Sequence
from typing import Any

from board_models import Board
from board_models.arm import ArmBoard
from target_sim.arm import syntax
from target_sim.arm.build import SUFFIXES
from target_sim.arm.build import build as build
from target_sim.engine import Engine
from target_sim.image import Image

suffixes = SUFFIXES
settings: dict[str, Any] = {"clock": None, "cores": 1}


def boot(image: Image, board: Board) -> Engine:
    from target_sim.arm.engine import ArmEngine

    assert isinstance(board, ArmBoard)
    return ArmEngine(image, board)


def disassemble(image: Image, addresses: Sequence[int]) -> list[str]:
    """Each run of neighbours is decoded together, so that instructions in an IT block get their condition."""
    symbols = sorted((s.address, s.thumb) for s in image.symbols if s.kind in ("function", "label"))
    found: dict[int, str] = {}
    for address in sorted(addresses):
        section = next((s for s in image.sections if 0 <= address - s.address < len(s.data)), None)
        if address in found or section is None:
            continue
        thumb = next((thumb for start, thumb in reversed(symbols) if start <= address), False)
        code = section.data[address - section.address :][:4096]
        for line in syntax.disassemble(code, address, thumb):
            found[line.address] = f"{line.mnemonic} {line.operands}".strip()
    return [found.get(address, "") for address in addresses]
