"""Estimates what double buffering would gain for data that stays in external memory."""

import math

from msgspec import Struct

from board_models.c62x import C62xBoard
from target_sim.placement.problem import CHIP_REGIONS, WORD_BYTES
from target_sim.profile.footprint import Allocation
from target_sim.run import Run

COPY_CALL_CYCLES = 150
"""For `ts_copy` and `ts_copy_wait`, without the waiting."""
_MIN_ROOM_BYTES = 8192
_MIN_TILE_BYTES = 64


class TileEstimate(Struct, frozen=True, kw_only=True):
    """Assumes that the kernel can work through these buffers in order, a tile of each at a time."""

    basis: str = "estimated"
    tile_bytes: dict[str, int]
    tiles: int
    compute_cycles: int
    transfer_cycles: int
    cycles: int
    speed_up: float


def estimate_double_buffering(run: Run) -> TileEstimate | None:
    board = run.board
    assert isinstance(board, C62xBoard) and run.cycles
    chip = next((name for name in CHIP_REGIONS if name in board.regions), None)
    data = [buffer for buffer in run.memory.buffers if buffer.kind in ("argument", "data")]
    streams = [buffer for buffer in data if buffer.region != chip and _moved_bytes(buffer)]
    if not chip or not streams or "transfers" in run.details:
        return None
    compute = run.cycles - sum(buffer.stall_cycles or 0 for buffer in streams)
    room = board.regions[chip].size_bytes - run.memory.regions[chip]
    for buffer in sorted(data, key=lambda buffer: -buffer.size_bytes):
        if buffer.region == chip and room < _MIN_ROOM_BYTES <= 4 * buffer.size_bytes:
            streams += [buffer] if _moved_bytes(buffer) else []
            room += buffer.size_bytes
    moved_bytes = sum(map(_moved_bytes, streams))
    if board.caches:
        # Tiles in L2's RAM still miss L1D, once for each 32-byte line.
        compute += (
            sum(min(each.read_bytes or 0, each.size_bytes) for each in streams)
            // 32
            * board.caches.l1d_miss_cycles
        )
    sdram = board.emif.sdram
    row_cycles = sdram.closed_row_cycles + 2 * (sdram.trp + sdram.trcd)
    transfer = round(
        moved_bytes / WORD_BYTES * sdram.read.element_cycles + moved_bytes / sdram.row_bytes * row_cycles
    )
    copies = sum(bool(buffer.read_bytes) + bool(buffer.written_bytes) for buffer in streams)
    sizes = {
        each.name: min(max(each.read_bytes or 0, each.written_bytes or 0), each.size_bytes)
        for each in streams
    }

    def cycles(tiles: int) -> float:
        """The first tile's arrival and the last one's departure overlap nothing, nor does the shorter job's share."""
        work = compute + tiles * copies * COPY_CALL_CYCLES
        moving = transfer + tiles * copies * sdram.write.start_cycles
        return max(work, moving) + min(work, moving) / tiles

    fewest = max(math.ceil(2 * sum(sizes.values()) / max(room, _MIN_TILE_BYTES)), 2)
    most = max(max(sizes.values()) // _MIN_TILE_BYTES, fewest)
    tiles = min({min(round(fewest * 1.1**step), most) for step in range(100)}, key=cycles)
    return TileEstimate(
        tile_bytes={name: -(-size // (WORD_BYTES * tiles)) * WORD_BYTES for name, size in sizes.items()},
        tiles=tiles,
        compute_cycles=compute,
        transfer_cycles=transfer,
        cycles=round(cycles(tiles)),
        speed_up=run.cycles / cycles(tiles),
    )


def _moved_bytes(buffer: Allocation) -> int:
    return sum(min(count or 0, buffer.size_bytes) for count in (buffer.read_bytes, buffer.written_bytes))
