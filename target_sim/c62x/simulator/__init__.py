"""The C62x simulator.

`chip` is the model, written once in the subset of Python that `jit` compiles. It runs as an interpreter;
`translator` expands the same source for hot code. The other modules are the part that stays in Python.
"""

from typing import Any

from board_models import Board
from board_models.c62x import C62xBoard
from target_sim.c62x.simulator.engine import C62xEngine
from target_sim.engine import Engine
from target_sim.image import Image

settings: dict[str, Any] = {"trace": None, "clock": None}


def boot(image: Image, board: Board) -> Engine:
    assert isinstance(board, C62xBoard)
    return C62xEngine(image, board)
