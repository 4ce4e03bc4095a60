"""One timed core: the board file's figures in the model's records, and its counts back out of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from board_models.arm import ArmBoard, Cache
from target_sim.arm import native, records
from target_sim.arm.blocks import Block
from target_sim.arm.lowering import Lowering
from target_sim.arm.model.views import core_at
from target_sim.arm.records import Flow, Policy
from target_sim.arm.tables import Growing, address_of, reserve
from target_sim.engine import MAX_CALLERS, Span

HOT_TRIPS = 800_000
"""A block is translated once it has run so often. That takes about as many more trips to pay for itself."""
_MAX_TRANSLATED_MICROS = 64
"""Ctrl-C cannot stop LLVM, which takes under a second for so many."""
_BETWEEN_CALLS_CYCLES = 100_000
"""Long enough for every miss and posted write of one call to end before the next."""
_STATE = slice(core_at.layout.cycle.offset, core_at.layout.queue_sizes.offset)
_NO_WORDS = (records.ZERO_WORD, 0, records.ZERO_WORD)
_EVENTS = ("l1_misses", "l2_misses", "tlb_misses", "dram_reads", "dram_writes", "mispredicts")


@dataclass(frozen=True)
class Tally:
    """Copies of what a core counted in one call."""

    board: ArmBoard
    cycles: int
    micros: NDArray[Any]
    blocks: NDArray[Any]
    edges: NDArray[Any]
    spans: NDArray[Any]
    events: dict[str, int]


class _Cache:
    def __init__(self, entries: int, ways: int, policy: Policy, scatter_bits: int = 0) -> None:
        self._lines = np.zeros(entries * records.LINE.itemsize, np.uint8)
        self._bytes = np.zeros(records.CACHE.itemsize, np.uint8)
        figures = (address_of(self._lines), entries // ways - 1, ways, policy, scatter_bits, 0, 0)
        self._bytes.view(records.CACHE)[0] = figures
        self._empty = self._bytes.copy()
        self.address = address_of(self._bytes)

    @classmethod
    def of(cls, table: Cache) -> "_Cache":
        policy = Policy[table.replacement.upper()]
        scatter_bits = max(table.contiguous_bytes.bit_length() - 1 - records.LINE_BITS, 0)
        return cls(table.size_bytes // records.LINE_BYTES, table.ways, policy, scatter_bits)

    def empty(self) -> None:
        self._lines.fill(0)
        self._bytes[:] = self._empty


class Core:
    def __init__(self, board: ArmBoard) -> None:
        self.board = board
        self._lowering = Lowering(board)
        self._bytes = np.zeros(records.CORE.itemsize, np.uint8)
        self.state: Any = self._bytes.view(records.CORE)[0]
        self.address = address_of(self._bytes)
        self._micros = Growing(records.MICRO, self.state, "micros")
        self._blocks = Growing(records.BLOCK, self.state, "blocks")
        self._blocks.extend(np.zeros(1, records.BLOCK))  # no block has the number 0
        self._edges = reserve(records.MAX_EDGES, records.EDGE)
        self._edge_slots = reserve(2 * records.MAX_EDGES, np.uint32)
        self._frames = reserve(records.MAX_CALL_DEPTH, records.FRAME)
        self._counters = np.zeros(board.branches.counters, np.uint8)
        self._targets = np.zeros(board.branches.indirect_targets, np.uint32)
        self._spans = np.zeros(0, records.SPAN)
        self._translations: list[Any] = []
        self._start = 0
        self._pace = (0, 0)
        tlb = board.tlb
        self._caches = {
            "l1i": _Cache.of(board.l1i),
            "l1d": _Cache.of(board.l1d),
            "l2": _Cache.of(board.l2),
            "load_tlb": _Cache(tlb.entries, tlb.entries, Policy.ROUND_ROBIN),
            "second_tlb": _Cache(tlb.second_entries, tlb.second_ways, Policy.LRU),
        }
        if tlb.split:
            self._caches["store_tlb"] = _Cache(tlb.entries, tlb.entries, Policy.ROUND_ROBIN)
        self._set(self._figures())
        self._set({name: cache.address for name, cache in self._caches.items()})
        self.state["store_tlb"] = self.state["store_tlb"] or self.state["load_tlb"]
        for name in ("edges", "edge_slots", "frames", "counters", "targets"):
            self.state[name] = address_of(getattr(self, f"_{name}"))
        self.state["queue_sizes"][: len(board.pipeline.pipes)] = list(board.pipeline.pipes.values())

    def reset(self) -> None:
        """Empties caches and predictors."""
        self._bytes[_STATE] = 0
        self._counters.fill(0)
        self._targets.fill(0)
        for cache in self._caches.values():
            cache.empty()

    def learn(self, blocks: Sequence[Block]) -> None:
        """Catches up with the blocks that have been decoded; the first has the number 1."""
        for block in blocks[self._blocks.count - 1 :]:
            parts = [self._lowering.lower(operation) for _, operation in block.code]
            micros = np.frombuffer(bytearray(b"".join(parts)), records.MICRO)
            places = [
                (line.address, *block.plan.words.get(line.address, _NO_WORDS)) for line, _ in block.code
            ]
            counts = [len(part) // records.MICRO.itemsize for part in parts]
            micros["address"], micros["word"], offsets, micros["other_word"] = np.repeat(places, counts, 0).T
            micros["offset"] += offsets.astype(np.int32)
            line, operation = block.code[-1]
            end = line.address + line.size_bytes
            conditional = bool(operation.condition or operation.name.startswith("cb"))
            loop_bytes = end - operation.operands[-1] if operation.flow == Flow.JUMP else 0
            buffered = 0 < loop_bytes <= self.board.branches.loop_buffer_bytes
            row = (
                block.plan.size_words,
                block.address,
                end,
                operation.flow,
                conditional,
                loop_bytes > 0,
                buffered,
            )
            self._blocks.extend(
                [(*self._micros.extend(micros), *row, line.address, len(block.code), 0, 0, -1, 0, 0)]
            )

    def begin(self, spans: Sequence[Span], max_cycles: int, exit: int, clock_hz: int, sharers: int) -> None:
        """`sharers` cores like this one are taken to load L2 and DRAM just as it does."""
        state = self.state
        rows = [(span.address, span.address + span.size_bytes, span.writable, 0, 0, 0) for span in spans]
        self._spans = np.array([(0,) * 6, *rows, (1 << 33, 1 << 33, 0, 0, 0, 0)], records.SPAN)
        self._start = start = int(state["retired"]) + _BETWEEN_CALLS_CYCLES
        state["spans"], state["span_count"], state["deadline"] = address_of(self._spans), len(rows), start
        state["deadline"] += min(max_cycles, 1 << 52)
        state["cycle"] = state["retired"] = start
        state["returns_held"] = 1
        self._set(dict.fromkeys(("used", "pairable", "turn", "stop", "depth", *_EVENTS), 0))
        self._frames[0] = (exit, 0, 0)
        micros, edges = self._micros.rows, self._edges[: state["edge_count"] + 1]
        micros["cycles"] = micros["stalls"] = micros["stray"] = micros["span"] = 0
        self.translate_hot_blocks()
        self._blocks.rows["earlier"] += self._blocks.rows["executed"]
        self._blocks.rows["executed"] = edges["count"] = edges["cycles"] = edges["open"] = 0
        if self._pace != (clock_hz, sharers):
            self._pace = (clock_hz, sharers)
            self._set(self._memory_figures(clock_hz / 1e9, sharers))
            state["calendars"] = 0

    def translate_hot_blocks(self) -> None:
        blocks = self._blocks.rows
        hot = blocks["earlier"] + blocks["executed"] >= HOT_TRIPS
        short = blocks["last"] - blocks["first"] <= _MAX_TRANSLATED_MICROS
        for number in np.flatnonzero(hot & short & (blocks["code"] == 0)):
            addresses = self.address, address_of(blocks[number:]), int(self.state["micros"])
            blocks["code"][number], library = native.translate(self.board.pipeline.in_order, *addresses)
            self._translations.append(library)

    @property
    def cycles(self) -> int:
        return int(self.state["retired"]) - self._start

    def callers(self) -> list[int]:
        depth = int(self.state["depth"])
        frames = self._frames[max(depth - MAX_CALLERS, 0) + 1 : depth + 1]
        return self._edges["source"][frames["edge"]][::-1].tolist()

    def tally(self) -> Tally:
        edges = self._edges[1 : self.state["edge_count"] + 1]
        micros = self._micros.rows.view(np.uint8).copy().view(records.MICRO)
        events = {name: int(self.state[name]) for name in _EVENTS}
        return Tally(
            self.board, self.cycles, micros, self._blocks.rows[1:].copy(), edges.copy(), self._spans, events
        )

    def _set(self, figures: dict[str, int]) -> None:
        for name, value in figures.items():
            self.state[name] = value

    def _figures(self) -> dict[str, int]:
        board = self.board
        pipeline, branches = board.pipeline, board.branches
        return {
            "in_order": pipeline.in_order,
            "width": pipeline.width,
            "window": pipeline.window,
            "load_queue": pipeline.load_queue,
            "forward_cycles": pipeline.forward_cycles,
            "drain_ticks": round(pipeline.drain_cycles * records.TICKS),
            "store_buffer_ticks": round(pipeline.store_buffer * pipeline.drain_cycles * records.TICKS),
            "mispredict_cycles": branches.mispredict_cycles,
            "taken_cycles": branches.taken_cycles,
            "counter_mask": branches.counters - 1,
            "history_mask": (1 << branches.history_bits) - 1,
            "target_mask": branches.indirect_targets - 1,
            "target_history_mask": (1 << branches.indirect_history_bits) - 1,
            "return_stack": branches.return_stack,
            "load_misses": board.l1d.load_misses,
            "store_misses": board.l1d.store_misses,
            "l2_cycles": board.l2.latency_cycles,
            "rest_cycles": board.l2.rest_cycles,
            "prefetch_lines": board.l2.prefetch_lines,
            "l1_stream_lines": board.streaming.l1_lines,
            "l2_stream_lines": board.streaming.l2_lines,
            "ascending_only": board.streaming.ascending_only,
            "tlb_cycles": board.tlb.miss_cycles,
            "walk_cycles": board.tlb.walk_cycles,
            "posted_writes": board.dram.posted_writes,
        }

    def _memory_figures(self, cycles_per_ns: float, sharers: int) -> dict[str, int]:
        dram = self.board.dram

        def ticks(cycles: float) -> int:
            return max(round(cycles * sharers * records.TICKS), records.TICKS)

        return {
            "dram_cycles": round(dram.latency_ns * cycles_per_ns),
            "row_miss_cycles": round(dram.row_miss_ns * cycles_per_ns),
            "turnaround_cycles": round(dram.turnaround_ns * cycles_per_ns),
            "l2_line_ticks": ticks(self.board.l2.line_cycles / min(sharers, self.board.l2.banks)),
            "read_ticks": ticks(dram.read_line_ns * cycles_per_ns),
            "write_ticks": ticks(dram.write_line_ns * cycles_per_ns),
            "shared_ticks": ticks(dram.shared_line_ns * cycles_per_ns),
            "eviction_ticks": round(dram.eviction_ns * cycles_per_ns * sharers * records.TICKS),
        }
