"""Turns a core's counts by micro-operation into the shared counters by address."""

from collections.abc import Sequence

import numpy as np

from target_sim.arm.blocks import Block
from target_sim.arm.core import Tally
from target_sim.arm.emulator import EXIT
from target_sim.arm.records import Cause
from target_sim.engine import Counters, Counts, Span, Traffic

CAUSES = {
    Cause.DEPENDENCY: "dependency",
    Cause.PIPE: "pipe",
    Cause.BRANCH: "branch",
    Cause.FETCH: "fetch",
    Cause.TLB: "TLB miss",
    Cause.L2: "L1 miss",
    Cause.DRAM: "L2 miss",
    Cause.STORE: "store buffer",
}


def count_instructions(tally: Tally) -> int:
    return int(tally.blocks["executed"] @ tally.blocks["instructions"])


def make_counters(tally: Tally, blocks: Sequence[Block], spans: Sequence[Span], cycles: int) -> Counters:
    """`cycles` is less than the tally's when cores share the work, and every time shrinks to suit."""
    runs = np.repeat(tally.blocks["executed"], tally.blocks["last"] - tally.blocks["first"])
    micros, runs = tally.micros[runs > 0], runs[runs > 0]
    addresses, owners = np.unique(micros["address"], return_inverse=True)
    scale = cycles / tally.cycles

    def by_address(values: Counts) -> Counts:
        sums = np.zeros((len(addresses), *values.shape[1:]), np.int64)
        np.add.at(sums, owners, values)
        return sums

    stalls = by_address(micros["stalls"])
    parts = _shrink(np.column_stack([stalls, by_address(micros["cycles"]) - stalls.sum(1)]), cycles)
    executed = np.zeros_like(addresses)
    untimed = {}
    for block, count in zip(blocks, tally.blocks["executed"], strict=False):
        if count:
            executed[np.searchsorted(addresses, [line.address for line, _ in block.code])] += count
            for line, operation in block.code:
                if operation.kind == "unknown" or operation.kind not in tally.board.instructions:
                    untimed[line.address] = line.mnemonic

    pipeline = tally.board.pipeline
    units = {"issue slots": by_address(runs * micros["slots"]) * scale / pipeline.width}
    for number, name in enumerate(pipeline.pipes):
        halves = (micros["pipe"] == number).astype(np.int64) + (micros["other_pipe"] == number)
        units[f"{name} pipe"] = by_address(runs * micros["busy"] * halves) * scale / 2

    edges = tally.edges[(tally.edges["count"] > 0) & (tally.edges["target"] != EXIT)]
    columns = [edges[name] for name in ("source", "target", "count", "kind")]
    latency = tally.board.instructions["unknown"].latency_cycles
    return Counters(
        addresses,
        executed,
        parts.sum(1),
        {name: parts[:, cause] for cause, name in CAUSES.items()},
        np.column_stack([*columns, np.rint(edges["cycles"] * scale).astype(np.int64)]),
        {name: np.rint(values).astype(np.int64) for name, values in units.items()},
        {int(micro["address"]): int(micro["stray"]) for micro in micros[micros["stray"] != 0][::-1]},
        {
            span.name: Traffic(
                int(row["read_bytes"]), int(row["written_bytes"]), round(row["stall_cycles"] * scale)
            )
            for span, row in zip(spans, tally.spans[1:], strict=False)
        },
        [
            (at, f"`{name}` has no timing entry: assumed to take {latency} cycles")
            for at, name in untimed.items()
        ],
    )


def _shrink(counts: Counts, total: int) -> Counts:
    """Whole numbers in the same proportions that add up to `total`."""
    running = np.cumsum(counts)
    if running[-1] == total:
        return counts
    scaled = np.rint(running / running[-1] * total).astype(np.int64)
    return np.diff(scaled, prepend=0).reshape(counts.shape)
