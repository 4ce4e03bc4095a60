"""Modulo scheduling by slack (Huff 1993): the most confined operation goes first, close to its neighbours,
and pushes out whatever is in its way."""

from collections.abc import Iterable
from random import Random

import numpy as np

from target_sim.c62x.backend import memory, shapes
from target_sim.c62x.backend.code import Op
from target_sim.c62x.backend.dependences import FLOW
from target_sim.c62x.backend.pipeline.lifetimes import UNRELATED, Graph
from target_sim.c62x.backend.timeline import operand_reads, overreads, placements
from target_sim.c62x.packets import MAX_READS

_PLACED = 1e9


class Scheduler:
    """`control`, the counter's decrement and the branch, come last and need only a unit each."""

    def __init__(self, graph: Graph, control: list[Op], interval: int, random: Random) -> None:
        self.body, self.interval, self.random = graph.body, interval, random
        self.ops = ops = graph.body.ops + control
        self.count = count = len(graph.body.ops)
        self.needs = [placements(op)[0][1] for op in ops]
        self.gaps = np.full((len(ops), len(ops)), UNRELATED, np.int32)
        self.gaps[:count, :count] = graph.gaps
        np.fill_diagonal(self.gaps, 0)
        self.soonest = self.gaps.max(axis=0)
        self.tails = (self.gaps + np.array([op.shape.latency for op in ops], np.int32)).max(axis=1)
        self.critical = int((self.soonest + self.tails).max())
        self.producers: list[list[int]] = [[] for _ in ops]
        self.consumers: list[list[int]] = [[] for _ in ops]
        for edge in graph.edges:
            if edge.kind == FLOW and edge.first != edge.second:
                self.producers[edge.second].append(edge.first)
                self.consumers[edge.first].append(edge.second)
        self.reads = [operand_reads(op) for op in ops]
        everything = [reg for reads in self.reads for reg in reads]
        self.popular = [any(everything.count(reg) > MAX_READS for reg in reads) for reads in self.reads]
        used = shapes.counts(sum(self.needs))
        self.scarcity = [
            max(
                total / capacity / interval
                for own, total, capacity in zip(shapes.counts(need), used, shapes.CAPACITIES, strict=True)
                if own
            )
            for need in self.needs
        ]
        self.trouble = [0] * len(ops)
        """How often each operation has found no room."""
        self.conflicts: dict[tuple[int, int, int], float] = {}
        self.steps = 0
        self.times: list[int | None] = []
        self.slots: list[list[int]] = []
        self.used: list[int] = []

    def stalls(self, index: int, time: int) -> float:
        """Expected bank stalls an iteration, with what else is in that cycle of the kernel."""
        total = 0.0
        for other in self.slots[time % self.interval] if self.ops[index].address else ():
            if self.ops[other].address and other != index:
                key = index, other, ((self.times[other] or 0) - time) // self.interval
                if key not in self.conflicts:
                    first, second = (self.body.origin(self.ops[each]) for each in key[:2])
                    self.conflicts[key] = memory.bank_conflicts(first, second, self.body.places, key[2])
                total += self.conflicts[key]
        return total

    def has_room(self, index: int, time: int) -> bool:
        slot = time % self.interval
        if self.used[slot] + self.needs[index] & shapes.FULL:
            return False
        if self.popular[index]:
            return not overreads(
                [reg for other in self.slots[slot] for reg in self.reads[other]], self.reads[index]
            )
        return True

    def put(self, index: int, time: int) -> None:
        self.times[index] = time
        self.slots[time % self.interval].append(index)
        self.used[time % self.interval] += self.needs[index]

    def lift(self, index: int) -> None:
        slot = (self.times[index] or 0) % self.interval
        self.times[index] = None
        self.slots[slot].remove(index)
        self.used[slot] -= self.needs[index]

    def _best(self, index: int, times: Iterable[int], strict: bool) -> int | None:
        best, least = None, 0.0 if strict else 9.0
        for time in times:
            if self.has_room(index, time):
                if not (stalls := self.stalls(index, time)):
                    return time
                if stalls < least:
                    best, least = time, stalls
        return best

    def _is_late(self, index: int) -> bool:
        """Whether issuing late keeps fewer values alive than issuing early."""
        inputs = sum(self.times[other] is not None for other in self.producers[index])
        return not inputs and any(self.times[other] is not None for other in self.consumers[index])

    def attempt(self, spare: int, strict: bool, budget: int) -> bool:
        """Fill `times` within `spare` cycles more than the longest chain; `strict` forbids bank conflicts."""
        ops, gaps, interval, random = self.ops, self.gaps, self.interval, self.random
        self.times = times = [None] * len(ops)
        self.slots, self.used = [[] for _ in range(interval)], [shapes.EMPTY] * interval
        first, last = self.soonest, self.critical + spare - self.tails
        last[self.count :] = last.max() + interval
        early, late = first.copy(), last.copy()
        bias = np.array([random.random() - 1.5 * each for each in self.scarcity]) * (1 + interval / 8)
        at = np.zeros(len(ops), np.int32)
        placed = np.zeros(len(ops), bool)
        for _ in range(budget):
            self.steps += 1
            index = int(np.where(placed, _PLACED, late - early + bias).argmin())
            low, high = int(early[index]), int(late[index])
            if self._is_late(index):
                window = range(high, max(low, high - interval + 1) - 1, -1)
            else:
                window = range(low, min(high, low + interval - 1) + 1)
            time = self._best(index, window, strict)
            ejected = []
            if time is None:
                self.trouble[index] += 1
                bias[index] -= 0.5
                around = range(
                    max(int(first[index]), low - 1), min(int(last[index]), high + 1, low + interval) + 1
                )
                time = self._best(index, around, strict) if random.random() < 0.4 else None
                time = random.choice(around) if time is None else time
                if not low <= time <= high:
                    broken = (at + gaps[:, index] > time) | (time + gaps[index] > at)
                    ejected = np.flatnonzero(broken & placed).tolist()
                    for other in ejected:
                        self.lift(other)
                ejected += self._make_room(index, time, strict)
            self.put(index, time)
            at[index], placed[index] = time, True
            if ejected:
                placed[ejected] = False
                early = np.maximum(first, (at[placed, None] + gaps[placed]).max(axis=0))
                late = np.minimum(last, (at[placed] - gaps[:, placed]).min(axis=1))
            elif None not in times:
                return True
            else:
                np.maximum(early, time + gaps[index], out=early)
                np.minimum(late, time - gaps[:, index], out=late)
        return False

    def _make_room(self, index: int, time: int, strict: bool) -> list[int]:
        slot, ejected = time % self.interval, []
        while not self.has_room(index, time) or (strict and self.stalls(index, time)):
            over = (self.used[slot] + self.needs[index] & shapes.FULL) >> 7
            rivals = [other for other in self.slots[slot] if self.needs[other] & over]
            if not over and self.has_room(index, time):
                rivals = [other for other in self.slots[slot] if self.ops[other].address]
            ejected.append(self.random.choice(rivals or self.slots[slot]))
            self.lift(ejected[-1])
        return ejected

    def window(self, index: int) -> range:
        """Where an operation can go while the others stay, without lengthening the schedule."""
        at = np.array([time or 0 for time in self.times], np.int32)
        lows, highs = at + self.gaps[:, index], at - self.gaps[index]
        lows[index], highs[index] = at[: self.count].min(), at[: self.count].max()
        return range(int(lows.max()), int(highs.min()) + 1)

    def tighten(self) -> None:
        """Move operations towards those that they feed or are fed by, to free registers."""
        for _ in range(3):
            changed = False
            for index in sorted(range(self.count), key=lambda each: -(self.times[each] or 0)):
                time = self.times[index]
                assert time is not None
                ends = sum(
                    all((self.times[c] or 0) <= time for c in self.consumers[p])
                    for p in set(self.producers[index])
                )
                pull = bool(self.consumers[index]) - ends
                if not pull:
                    continue
                window, stalls = self.window(index), self.stalls(index, time)
                self.lift(index)
                for trial in reversed(window) if pull > 0 else window:
                    if trial == time or (self.has_room(index, trial) and self.stalls(index, trial) <= stalls):
                        changed |= trial != time
                        time = trial
                        break
                self.put(index, time)
            if not changed:
                return
