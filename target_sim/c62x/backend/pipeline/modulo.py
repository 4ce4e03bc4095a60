"""Modulo scheduling by repair.

A first schedule keeps every dependence, but may ask too much of the units, the registers and the memory banks.
Annealing then moves the operations that are in trouble, with whatever depends on them, to other cycles or to
the other side. This module describes a loop to the compiled code in `annealing`, and reads the result.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import combinations
from random import Random

import numpy as np

from target_sim.c62x.backend import memory
from target_sim.c62x.backend.code import ALLOCATABLE, PREDICATES, Op, aligned_pairs, registers
from target_sim.c62x.backend.dependences import FLOW
from target_sim.c62x.backend.ir import MACHINE, Pair, Reg
from target_sim.c62x.backend.pipeline.annealing import fill, repair, run, schedule, values
from target_sim.c62x.backend.pipeline.annealing.basics import needs_of
from target_sim.c62x.backend.pipeline.annealing.state import NONE, Operation, Register, Schedule
from target_sim.c62x.backend.pipeline.lifetimes import Graph
from target_sim.c62x.backend.timeline import operand_reads
from target_sim.c62x.packets import MAX_READS

_ORIGIN = 1 << 30
"""In intervals. Compiled code cannot divide a negative time."""


class Scheduler:
    """`control`, the counter's decrement and the branch, come last and need only a unit each.

    It changes the sides of the body's registers in place.
    """

    def __init__(
        self, graph: Graph, control: list[Op], interval: int, reserved: set[Reg], random: Random
    ) -> None:
        self.graph, self.body, self.interval = graph, graph.body, interval
        self.ops = graph.body.ops + control
        self.count = count = len(graph.body.ops)
        self.regs = list(dict.fromkeys(reg for op in self.ops for reg in op.reads + op.writes))
        self.files = [[reg for reg in file if reg not in reserved] for file in ALLOCATABLE]
        self.state = s = Schedule((random.getrandbits(62),), interval, len(self.ops), count)
        s.life_cost, s.stall_cost = repair.LIFE, repair.STALL
        np.frombuffer(s.gaps, np.int64, count * count)[:] = graph.gaps.ravel()  # type: ignore[call-overload]
        numbers = {reg: number for number, reg in enumerate(self.regs)}
        self._describe_operations(numbers)
        self._describe_registers(numbers)
        self._describe_files()
        self._describe_banks()

    def _describe_operations(self, numbers: dict[Reg, int]) -> None:
        reads = [operand_reads(op) for op in self.ops]
        counts = Counter(reg for each in reads for reg in each)
        uses: list[tuple[int, ...]] = []
        written: set[Reg] = set()
        for index, op in enumerate(self.ops):
            first_use = len(uses)
            for reg in dict.fromkeys(op.reads):
                delay = 0 if reg in written else self.interval
                uses.append((index, numbers[reg], delay, False, reads[index].count(reg)))
            uses += [(index, numbers[reg], op.latency(reg), True, 0) for reg in op.writes]
            written.update(op.writes)
            home, data, crossing = NONE, NONE, [NONE, NONE]
            if op.address:
                data = numbers[(op.writes if op.dest else op.reads)[0]]
            else:
                home = numbers[op.writes[0]] if op.writes else NONE
                crossing[: len(op.sources)] = [numbers[x] if type(x) is Reg else NONE for x in op.sources]
            popular = any(counts[reg] > MAX_READS for reg in reads[index])
            placing = home, op.side or 0, data, *crossing[:2]
            self.state.ops[index] = Operation(needs_of(op.shape), *placing, first_use, len(uses), popular)
        self.state.use_count = len(uses)
        fill(self.state.uses, uses)

    def _describe_registers(self, numbers: dict[Reg, int]) -> None:
        body, s = self.body, self.state
        bound: set[Reg | None] = set(body.pinned)
        for op in self.ops:
            if op.address:
                bound.update(registers(op.address.base) + registers(op.address.offset))
            elif op.anchor or isinstance(op.dest, Pair):
                bound.update((op.anchor, *op.writes))
        passing = body.written() - body.carried.union(body.results)
        guards = {op.guard.reg for op in self.ops if op.guard}
        pairs = [part for op in self.ops for part in (*op.sources, op.dest) if isinstance(part, Pair)]
        lows, highs = {high: numbers[low] for low, high in pairs}, {low: numbers[high] for low, high in pairs}
        s.reg_count = len(self.regs)
        for number, reg in enumerate(self.regs):
            counted = reg.number is None
            always = not (counted and reg in passing)
            movable = counted and reg not in bound and reg not in body.pairs
            halves = lows.get(reg, NONE), highs.get(reg, NONE)
            s.regs[number] = Register(counted, always, reg in guards, movable, *halves)
        fill(s.now.values, [(reg.side or 0, 0, 0, NONE) for reg in self.regs])

    def _describe_files(self) -> None:
        lanes = [*self.files, *([reg for reg in file if reg in PREDICATES] for file in self.files)]
        plain = ([reg for reg in file if reg not in PREDICATES] for file in self.files)
        self.state.room[:], self.state.allowed[:] = [*map(len, lanes)], [*map(_bits, lanes)]
        self.state.paired[:] = [_bits(low for low, _ in aligned_pairs(file)) for file in plain]

    def _describe_banks(self) -> None:
        body, conflicts = self.body, self.state.conflicts
        accesses = [(index, body.origin(op)) for index, op in enumerate(self.ops) if op.address]
        for (earlier, second), (later, first) in combinations(accesses, 2):
            shares = memory.bank_conflicts_by_lag(first, second, body.places)
            conflicts[later * self.count + earlier] = int.from_bytes(shares, "little")

    @property
    def times(self) -> list[int]:
        return self.state.now.times[: len(self.ops)]

    @property
    def stalls(self) -> float:
        """To be expected from bank conflicts, an iteration."""
        return self.state.stalls / 64

    @property
    def excess(self) -> int:
        """Registers too many, summed over the cycles."""
        return sum(self.state.excess)

    def has_room(self, index: int, time: int) -> bool:
        return bool(run(schedule.has_room, self.state, index, time))

    def put(self, index: int, time: int) -> None:
        run(schedule.put, self.state, index, time)

    def lift(self, index: int) -> None:
        run(schedule.lift, self.state, index)

    def start(self) -> None:
        """The better of a short schedule and, if that lacks registers, one that follows the source's order."""
        self._construct(0)
        if self.excess:
            self.state.life_cost = repair.CROWDED_LIFE
            if run(repair.review, self.state) < self._construct(self.interval):
                self._construct(0)

    def _construct(self, spread: int) -> int:
        """The operations that begin a chain are spread over some cycles. Returns the cost."""
        latencies = np.array([op.shape.latency for op in self.body.ops], np.int32)
        tails = (self.graph.true_gaps + latencies).max(axis=1)
        fed = {edge.second for edge in self.graph.edges if edge.kind == FLOW and not edge.distance}
        heads = [index for index in range(self.count) if index not in fed]
        release = np.zeros(self.count, np.int32)
        release[heads] = np.maximum(tails.max() - tails[heads], np.arange(len(heads)) * spread // len(heads))
        for index, time in enumerate([*(release[:, None] + self.graph.gaps).max(axis=0).tolist(), 0, 0]):
            self.state.ops[index].earliest = _ORIGIN * self.interval + time
        run(schedule.construct, self.state)
        return run(repair.review, self.state)

    def repair(self, patience: int) -> bool:
        """Until all fits and nothing stalls, or for `patience` steps after the last real progress."""
        fits = run(repair.repair, self.state, patience)
        for reg, value in zip(self.regs, self.state.now.values, strict=False):
            reg.side = value.side
        return bool(fits)

    def polish(self, steps: int) -> None:
        """Shorten the schedule and the lives of its values."""
        run(repair.polish, self.state, steps)

    def share_registers(self, patience: int) -> bool:
        """Once the schedule fits but for that."""
        run(values.pack, self.state)
        run(repair.review, self.state)
        return not self.state.shortage or self.repair(patience)

    def withhold(self, side: int) -> None:
        """Leave one more register of a side unused."""
        self.files[side].pop()
        self._describe_files()

    def short_of(self) -> set[bool]:
        """False if there are too few registers, and True if there are too few predicates."""
        s = self.state
        if s.sharing:
            return {bool(s.regs[n].guards) for n in range(s.reg_count) if values.is_homeless(s, n)}
        return {lane >= 2 for lane, excess in enumerate(s.excess) if excess}

    def homes(self) -> dict[Reg, Reg]:
        chosen = zip(self.regs, self.state.now.values, strict=False)
        return {reg: MACHINE[value.home] for reg, value in chosen if value.home != NONE}


def _bits(regs: Iterable[Reg]) -> int:
    return sum(1 << MACHINE.index(reg) for reg in regs)
