"""Modulo scheduling by repair.

A first schedule keeps every dependence, but may ask too much of the units, the registers and the memory banks.
Annealing then moves the operations that are in trouble, with whatever depends on them, to other cycles or to
the other side.
"""

import math
from collections.abc import Iterable
from functools import lru_cache
from random import Random
from typing import NamedTuple

import numpy as np

from target_sim.c62x.backend import memory, shapes
from target_sim.c62x.backend.code import Op, registers
from target_sim.c62x.backend.dependences import FLOW
from target_sim.c62x.backend.ir import Pair, Reg
from target_sim.c62x.backend.pipeline.lifetimes import Graph
from target_sim.c62x.backend.pipeline.pressure import Pressure, Sharing
from target_sim.c62x.backend.timeline import crossing, operand_reads, overreads
from target_sim.c62x.packets import MAX_READS

# Costs, in instructions too many for a packet.
_REGISTER, _LENGTH = 0.25, 0.04
_STALL, _STALL_ONCE_FITTING = 0.3, 0.8
_LIFE, _CROWDED_LIFE = 0.012, 0.05
_HEAT, _COOL = 0.16, 0.004
_MAX_PUSHED, _MAX_FLIPPED = 28, 5
_MEMBERS = 2 * shapes.SIDE_BITS
"""Above a packet's resources lies a bit for each operation in it."""
_SIDE = (1 << shapes.SIDE_BITS) - 1
_FULL = shapes.FULL


@lru_cache(maxsize=1 << 14)
def _overflow(side: int) -> int:
    """About how many instructions have to leave one side of a packet."""
    over = [max(0, count - 127) for count in shapes.counts(side)]
    return max(over[:3] + over[4:8]) + over[3] + sum(over[8:])


def _members(packet: int) -> list[int]:
    found, bits = [], packet >> _MEMBERS
    while bits:
        found.append(index := bits.bit_length() - 1)
        bits ^= 1 << index
    return found


class _State(NamedTuple):
    times: list[int]
    packets: list[int]
    needs: list[int]
    clashes: list[int]
    stalls: list[float]
    pressure: tuple
    sharing: tuple | None


class Scheduler:
    """`control`, the counter's decrement and the branch, come last and need only a unit each.

    It changes the sides of the body's registers in place.
    """

    def __init__(
        self, graph: Graph, control: list[Op], interval: int, reserved: set[Reg], random: Random
    ) -> None:
        self.graph, self.body, self.interval, self.random = graph, graph.body, interval, random
        self.ops = ops = graph.body.ops + control
        self.count = len(graph.body.ops)
        self.pressure = Pressure(graph.body, control, interval, reserved)
        self.sharing: Sharing | None = None
        """Once few enough values are live."""
        weights: dict[tuple[int, int], int] = {}
        for first, second, latency, _, _, distance in graph.edges:
            if first != second:
                weight = latency - interval * distance
                weights[first, second] = max(weight, weights.get((first, second), weight))
        self.later: list[list[tuple[int, int]]] = [[] for _ in ops]
        self.earlier: list[list[tuple[int, int]]] = [[] for _ in ops]
        for (first, second), weight in weights.items():
            self.later[first].append((second, weight))
            self.earlier[second].append((first, weight))
        self.reads = [operand_reads(op) for op in ops]
        everything = [reg for reads in self.reads for reg in reads]
        popular = {reg for reg in set(everything) if everything.count(reg) > MAX_READS}
        self.popular = sum(1 << _MEMBERS + i for i, reads in enumerate(self.reads) if popular & {*reads})
        self.accesses = sum(1 << _MEMBERS + index for index, op in enumerate(ops) if op.address)
        self.conflicts: dict[tuple[int, int, int], float] = {}
        self._find_movable()
        self.steps, self.life_cost, self.stall_cost = 0, _LIFE, _STALL
        self.times, self.packets = [0] * len(ops), [shapes.EMPTY] * interval
        self.needs = [self._need(index) for index in range(len(ops))]
        self.clashes, self.stalls = [0] * interval, [0.0] * interval
        """For each cycle of the kernel: the instructions too many, and the bank stalls to be expected."""

    def _find_movable(self) -> None:
        """The registers that may change sides, each with the operations that name it."""
        self.users: dict[Reg, list[int]] = {}
        bound: set[Reg | None] = set(self.body.pinned)
        for index, op in enumerate(self.ops):
            for reg in dict.fromkeys(op.reads + op.writes):
                self.users.setdefault(reg, []).append(index)
            if op.address:
                bound.update(registers(op.address.base) + registers(op.address.offset))
            elif op.anchor or isinstance(op.dest, Pair):
                bound.update((op.anchor, *op.writes))
        self.movable = [
            [
                r
                for r in op.writes + op.reads
                if r not in bound and r not in self.body.pairs and r.number is None
            ]
            for op in self.ops
        ]

    def _need(self, index: int) -> int:
        """0 if no form takes its registers from the sides that they are on."""
        op = self.ops[index]
        side = (op.side if op.address or not op.writes else op.writes[0].side) or 0
        need = op.shape.needs[side][crossing(op, side)]
        return need and need | 1 << _MEMBERS + index

    def _overreads(self, packet: int) -> bool:
        reads = [reg for index in _members(packet & self.popular) for reg in self.reads[index]]
        return overreads((), reads)

    def _stalls(self, packet: int) -> float:
        accesses = packet & self.accesses
        if accesses.bit_count() != 2:
            return 0.0
        one, other = accesses.bit_length() - 1 - _MEMBERS, (accesses & -accesses).bit_length() - 1 - _MEMBERS
        key = one, other, (self.times[other] - self.times[one]) // self.interval
        if key not in self.conflicts:
            first, second = self.body.origin(self.ops[one]), self.body.origin(self.ops[other])
            self.conflicts[key] = memory.bank_conflicts(first, second, self.body.places, key[2])
        return self.conflicts[key]

    def _review(self, slots: Iterable[int]) -> None:
        for slot in slots:
            packet = self.packets[slot]
            clashes = packet & _FULL and _overflow(packet & _SIDE) + _overflow(
                packet >> shapes.SIDE_BITS & _SIDE
            )
            if self.popular and (packet & self.popular).bit_count() > 2:
                clashes += self._overreads(packet)
            self.clashes[slot], self.stalls[slot] = clashes, self._stalls(packet)

    def has_room(self, index: int, time: int) -> bool:
        packet = self.packets[time % self.interval] + self.needs[index]
        return not packet & _FULL and not (self.needs[index] & self.popular and self._overreads(packet))

    def put(self, index: int, time: int) -> None:
        self.times[index] = time
        self.packets[time % self.interval] += self.needs[index]

    def lift(self, index: int) -> None:
        self.packets[self.times[index] % self.interval] -= self.needs[index]

    def _save(self) -> _State:
        lists = self.times[:], self.packets[:], self.needs[:], self.clashes[:], self.stalls[:]
        return _State(*lists, self.pressure.save(), self.sharing.save() if self.sharing else None)

    def _restore(self, state: _State) -> None:
        self.times, self.packets, self.needs, self.clashes, self.stalls, pressure, sharing = state
        self.pressure.restore(pressure)
        if self.sharing and sharing:
            self.sharing.restore(sharing)

    def trouble(self) -> float:
        """How far the schedule is from one that fits."""
        return sum(self.clashes) + _REGISTER * (self.sharing or self.pressure).excess()

    def _cost(self) -> float:
        times = self.times[: self.count]
        return (
            self.trouble()
            + self.stall_cost * (sum(self.stalls) + self.interval - self.stalls.count(0.0)) / 2
            + self.life_cost * self.pressure.total
            + _LENGTH * (max(times) - min(times))
        )

    def start(self) -> None:
        """The better of a short schedule and, if that lacks registers, one that follows the source's order."""
        self._construct(0)
        if self.pressure.excess():
            self.life_cost = _CROWDED_LIFE
            cost, short = self._cost(), self._save()
            self._construct(self.interval)
            if self._cost() > cost:
                self._restore(short)

    def _construct(self, spread: int) -> None:
        """Each operation as soon as there is room; those that begin a chain are spread over some cycles."""
        gaps, interval, count = self.graph.gaps, self.interval, self.count
        latencies = np.array([op.shape.latency for op in self.body.ops], np.int32)
        tails = (self.graph.true_gaps + latencies).max(axis=1)
        fed = {edge.second for edge in self.graph.edges if edge.kind == FLOW and not edge.distance}
        heads = [index for index in range(count) if index not in fed]
        release = np.zeros(count, np.int32)
        release[heads] = np.maximum(tails.max() - tails[heads], np.arange(len(heads)) * spread // len(heads))
        early = (release[:, None] + gaps).max(axis=0)
        late = np.full(count, 1 << 20, np.int32)
        self.packets = [shapes.EMPTY] * interval
        for index in range(len(self.ops)):
            low, high = (int(early[index]), int(late[index])) if index < count else (0, interval)
            best, least = low, 9.0
            for time in range(low, min(high + 1, low + interval)):
                if self.has_room(index, time):
                    self.times[index] = time
                    stalls = self._stalls(self.packets[time % interval] + self.needs[index])
                    if stalls < least:
                        best, least = time, stalls
                    if not stalls or not self.ops[index].address:
                        best = time
                        break
            self.put(index, best)
            if index < count:
                np.maximum(early, best + gaps[index], out=early)
                np.minimum(late, best - gaps[:, index], out=late)
        self.steps += count // 2
        self._review(range(interval))
        self.pressure.update(range(len(self.ops)), self.times)

    def _shift(self, index: int, time: int, moved: dict[int, int]) -> bool:
        """Move an operation and push others ahead of it; `moved` collects where they were. False if too many."""
        times, packets, needs, interval = self.times, self.packets, self.needs, self.interval
        sign = 1 if time > times[index] else -1
        neighbours = self.later if sign > 0 else self.earlier
        pending = [(index, time)]
        most = _MAX_PUSHED if self.random.random() < 0.25 else _MAX_PUSHED // 4
        for index, time in pending:
            old = times[index]
            if (time - old) * sign > 0:
                moved.setdefault(index, old)
                if len(moved) > most:
                    return False
                times[index] = time
                packets[old % interval] -= needs[index]
                packets[time % interval] += needs[index]
                for other, weight in neighbours[index]:
                    if (time - times[other]) * sign + weight > 0:
                        pending.append((other, time + sign * weight))
        return True

    def _gap(self, index: int, sign: int, reach: int) -> int | None:
        """The nearest time in one direction that has room."""
        time, need, packets, interval = self.times[index], self.needs[index], self.packets, self.interval
        for trial in range(time + sign, time + sign * (reach + 1), sign):
            if not packets[trial % interval] + need & _FULL:
                return trial
        return None

    def _rival(self, slot: int, but: int = -1) -> int:
        """One of the operations that overfill a packet, or stall in it."""
        packet, needs = self.packets[slot], self.needs
        over = (packet & _FULL) >> 7
        members = _members(packet if over or self.clashes[slot] else packet & self.accesses)
        rivals = [index for index in members if needs[index] & over and index != but] or members
        return rivals[int(self.random.random() * len(rivals))]

    def _move(self, index: int, sign: int, moved: dict[int, int]) -> bool:
        """To a cycle with room, or to a near one whose occupant then moves on."""
        random, interval = self.random.random, self.interval
        time = self._gap(index, sign, interval - 1) if random() < 0.4 else None
        if time is None:
            time = self.times[index] + sign * (1 + int(random() ** 3 * interval * 1.1))
        if not self._shift(index, time, moved):
            return False
        if self.packets[time % interval] & _FULL and random() < 0.75:
            rival = self._rival(time % interval, but=index)
            onward = self._gap(rival, -sign if random() < 0.7 else sign, interval - 1)
            return onward is None or self._shift(rival, onward, moved)
        return True

    def _flip(self, reg: Reg, flipped: list[Reg], moved: dict[int, int]) -> bool:
        """Take a register to the other side, and others with it until every operation has a form."""
        broken: list[int] = []
        while True:
            reg.side = 1 - (reg.side or 0)
            flipped.append(reg)
            broken = [index for index in (*broken, *self.users[reg]) if not self._need(index)]
            if not broken:
                break
            others = [each for each in self.movable[broken[0]] if each not in flipped]
            if not others or len(flipped) == _MAX_FLIPPED:
                return False
            reg = self.random.choice(others)
        for index in dict.fromkeys(index for reg in flipped for index in self.users[reg]):
            need, moved[index] = self._need(index), self.times[index]
            self.packets[moved[index] % self.interval] += need - self.needs[index]
            self.needs[index] = need
        return True

    def _propose(self, focused: bool, flipped: list[Reg], moved: dict[int, int]) -> bool:
        random = self.random.random
        sign, reg = 1 if random() < 0.5 else -1, None
        crowded = self._is_crowded()
        troubles = self.clashes if any(self.clashes) else () if crowded else self.stalls
        slots = [slot for slot, trouble in enumerate(troubles) if trouble] if focused else ()
        if slots and not (crowded and random() < 0.5):
            index = self._rival(slots[int(random() * len(slots))])
        elif crowded and focused:
            if self.sharing:
                homeless, shift, culprits = self.sharing.dispute(self.random)
                if random() < 0.3:
                    self.sharing.update(culprits, (homeless, shift))
                    return True
                culprits.append(homeless)
            else:
                culprits = self.pressure.culprits()
            number = culprits[int(random() * len(culprits))]
            reg, index = self.pressure.regs[number], self.pressure.end(number, sign, self.times)
        elif random() < 0.3:
            times = self.times[: self.count]
            index = times.index(min(times) if sign > 0 else max(times))
        else:
            index = int(random() * len(self.ops))
        if focused and (movable := self.movable[index]) and random() < 0.25:
            return self._flip(
                reg if reg in movable else movable[int(random() * len(movable))], flipped, moved
            )
        return self._move(index, sign, moved)

    def _step(self, cost: float, heat: float, focused: bool) -> float:
        """Try one change, and return the cost after keeping it or taking it back."""
        self.steps += 1
        before, trouble = self._save(), 0.0 if focused else self.trouble()
        flipped: list[Reg] = []
        moved: dict[int, int] = {}
        if self._propose(focused, flipped, moved):
            interval, times = self.interval, self.times
            allowed = cost - heat * math.log(1.0 - self.random.random())
            self._review({time % interval for index, old in moved.items() for time in (old, times[index])})
            if self._is_crowded() or sum(self.clashes) - sum(before.clashes) < allowed - cost + 0.2:
                changed = self.pressure.update(moved, times)
                if self.sharing and changed:
                    self.sharing.update(changed)
                if (trial := self._cost()) <= allowed and (focused or self.trouble() <= trouble):
                    return trial
        self._restore(before)
        for reg in flipped:
            reg.side = 1 - (reg.side or 0)
        return cost

    def _is_crowded(self) -> bool:
        return bool(self.sharing.homeless) if self.sharing else self.pressure.is_over()

    def repair(self, patience: int) -> bool:
        """Until all fits and nothing stalls, or for `patience` steps after the last real progress."""
        cost = self._cost()
        best: tuple[float, _State, list[int | None]] | None = None
        least, limit = math.inf, self.steps + patience
        while self.steps < limit:
            trouble, stalls = self.trouble(), sum(self.stalls)
            if not trouble and (not best or stalls < best[0]):
                if not stalls:
                    return True
                best = stalls, self._save(), [reg.side for reg in self.users]
                self.stall_cost, limit = _STALL_ONCE_FITTING, self.steps + patience
                cost = self._cost()
            if trouble + stalls < 0.7 * least:
                least, limit = trouble + stalls, self.steps + patience
            cost = self._step(cost, _HEAT, focused=True)
        if best:
            self._restore(best[1])
            for reg, side in zip(self.users, best[2], strict=True):
                reg.side = side
        return not self.trouble()

    def share_registers(self, patience: int) -> bool:
        """Once the schedule fits but for that."""
        self.sharing = Sharing(self.pressure)
        return not self.sharing.homeless or self.repair(patience)

    def short_of(self) -> set[bool]:
        """False if there are too few registers, and True if there are too few predicates."""
        if self.sharing:
            return {self.pressure.regs[number] in self.pressure.guards for number in self.sharing.homeless}
        return {lane >= 2 for lane in self.pressure.short_lanes()}

    def polish(self, steps: int) -> None:
        """Shorten the schedule and the lives of its values."""
        cost = self._cost()
        for _ in range(steps):
            cost = self._step(cost, _COOL, focused=False)
