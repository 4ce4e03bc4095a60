"""Bandwidth, latency, AES-CBC and power against xu4-board.csv. Each figure there is the median of its runs."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np

import target_sim as ts
from board_models.arm import ArmBoard
from target_sim.arm.cluster import cluster_watts
from target_sim.boards import BoardLike, load_board
from tools.xu4 import openssl
from tools.xu4.rows import BOARDS, Result, read_csv

STREAMS = {
    "NEON read": "read",
    "NEON read prefetched (64 bytes step)": "read_preloaded",
    "NEON copy": "copy",
    "NEON copy prefetched (64 bytes step)": "copy_preloaded",
    "NEON copy backwards": "copy_backwards",
    "NEON copy backwards prefetched (64 bytes step)": "copy_backwards_preloaded",
    "VFP copy": "copy_vfp",
    "NEON fill": "fill",
    "NEON fill backwards": "fill_backwards",
    "ARM fill (STRD)": "fill_pairs",
    "ARM fill (STM with 8 registers)": "fill_multiple",
}
_STREAM_BYTES = 16 << 20
_HERE = Path(__file__).parent

Figures = dict[str, float]


def measured(reference: Path, core: str) -> Figures:
    """By test. Those of other clocks than the core's top one are named as in `idle x1 at 800 MHz`."""
    top_mhz = str((load_board(BOARDS[core]).clock_hz or 0) // 10**6)
    runs = defaultdict(list)
    for row in read_csv(reference / "xu4-board.csv"):
        if row["core"] == core:
            clock = f" at {row['mhz']} MHz" * (row["mhz"] != top_mhz)
            runs[row["test"] + clock].append(float(row["value"]))
    return {test: median(values) for test, values in runs.items()}


def megabytes_per_second(board: BoardLike, function: str) -> float:
    buffers = np.zeros(_STREAM_BYTES, np.uint8), np.zeros(_STREAM_BYTES, np.uint8)
    run = ts.build(_HERE / "streams.S", board=board).call(function, *buffers, _STREAM_BYTES, warm=True)
    return _STREAM_BYTES / run.seconds / 1e6


def chase_nanoseconds(program: ts.Program, size_bytes: int, chains: int) -> float:
    """For one load of every chain: the slope between two runs, of which the first has filled the caches."""
    words, lines = np.zeros(size_bytes // 4, np.uint32), size_bytes // 64
    settled, further = max(min(4 * lines, 1 << 17) // chains, 4096), 16384
    short, long = (
        program.call(f"chase_{chains}", words, lines, n).seconds for n in (settled, settled + further)
    )
    return (long - short) / further * 1e9


def bandwidth(core: str, figures: Figures) -> Iterator[Result]:
    for test, function in STREAMS.items():
        yield Result(
            "bandwidth", core, test, figures[test], megabytes_per_second(BOARDS[core], function), "MB/s"
        )


def latency(core: str, figures: Figures) -> Iterator[Result]:
    program = ts.build(_HERE / "chase.c", board=BOARDS[core])
    for chains in (1, 2, 4, 8):
        for kibibytes in (4 << power for power in range(13)):
            test = f"{chains}xPTR, {kibibytes} KiB"
            predicted = chase_nanoseconds(program, kibibytes << 10, chains)
            yield Result(
                "latency" if chains == 1 else "parallel misses", core, test, figures[test], predicted, "ns"
            )


def aes_cbc(core: str, figures: Figures) -> Iterator[Result]:
    board = load_board(BOARDS[core])
    for bits in (128, 192, 256):
        test = f"aes-{bits}-cbc encrypt, {openssl.BLOCK_BYTES} bytes"
        predicted = (board.clock_hz or 0) / openssl.cycles_per_byte(board, "cbc", bits) / 1e6
        yield Result("aes-cbc", core, test, figures[test] / 1000, predicted, "MB/s")


def power(core: str, figures: Figures) -> Iterator[Result]:
    """Only the formula: the workloads are not run, but taken never to wait for memory, or always to."""
    board = load_board(BOARDS[core])
    assert isinstance(board, ArmBoard)
    for test, watts in figures.items():
        if match := re.fullmatch(r"(\w+) x(\d) at (\d+) MHz", test):
            cores, waiting = int(match[2]) * (match[1] != "idle"), float(match[1] == "bw_mem_rd")
            predicted = cluster_watts(board, int(match[3]) * 10**6, cores, waiting)
            yield Result("power", core, test, watts, predicted, "W")


SUITES = {"bandwidth": bandwidth, "latency": latency, "aes-cbc": aes_cbc, "power": power}
