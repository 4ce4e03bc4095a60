"""Shares a loop's operations between the two sides, by simulated annealing.

Each register has a side, and so has each load, store and branch. A source on the other side comes over the
cross path if it can, or else from a copy; a `shared` value always comes from a copy, which serves all its
readers. Copies of what the loop does not change are made before it, and cost only a register.
"""

import math
from collections.abc import Hashable, Iterable
from functools import lru_cache
from operator import getitem
from random import Random

from target_sim.c62x.backend import shapes
from target_sim.c62x.backend.code import ALLOCATABLE, PREDICATES, Op, move, registers
from target_sim.c62x.backend.dependences import FLOW
from target_sim.c62x.backend.ir import Pair, Reg
from target_sim.c62x.backend.pipeline.body import Body
from target_sim.c62x.backend.pipeline.lifetimes import Graph

_OVERFLOW, _CRITICAL_COPY, _COPY, _REGISTER, _SPILL = 6.0, 8.0, 0.7, 0.08, 2.0
_HOT, _COLD = 1.2, 0.08
_CROSS_COPY = move(Reg(), Reg()).shape.needs
_FILES = [len(file) for file in ALLOCATABLE]
_PREDICATES = [sum(reg.side == side for reg in PREDICATES) for side in (0, 1)]


@lru_cache(maxsize=1 << 8)
def _resource_costs(room: int) -> list[float]:
    """By count: steep past a resource's capacity, and rising gently towards it."""
    return [_OVERFLOW * max(0, count - room) + 0.12 * count * count / room for count in range(256)]


def _fits(used: int, interval: int) -> bool:
    pairs = zip(shapes.counts(used), shapes.CAPACITIES, strict=True)
    return all(count <= capacity * interval for count, capacity in pairs)


class Partition:
    def __init__(self, graph: Graph, control: list[Op], interval: int, random: Random) -> None:
        self.body, self.interval, self.random = graph.body, interval, random
        self.ops = ops = graph.body.ops + control
        self.written = {reg for op in ops for reg in op.writes}
        self.variable = self._variables()
        count = max(self.variable.values()) + 1
        self.home = [self.variable[_owner(op)] for op in ops]
        self.side = [random.getrandbits(1) for _ in range(count)]
        self.fixed: dict[int, int] = {}
        fixed = self.fixed
        for key, variable in self.variable.items():
            pinned = isinstance(key, Reg) and key.number is not None
            if (
                isinstance(key, Reg | Op)
                and key.side is not None
                and (pinned or isinstance(key, Op) or key in self.written)
            ):
                fixed[variable] = key.side if pinned else fixed.get(variable, key.side)
        for variable, side in fixed.items():
            self.side[variable] = side
        self.free = [variable for variable in range(count) if variable not in fixed]
        self.costs = [_resource_costs(capacity * interval) for capacity in shapes.CAPACITIES]
        self.needs = [op.shape.needs for op in ops]
        self._describe_sources(graph)
        self._describe_registers(graph)
        self.used, self.penalty = 0, 0.0
        self.registers, self.predicates = [0.0, 0.0], [0.0, 0.0]
        self.wanted: list[int] = []
        """How many operations read each copy, which goes by twice its value plus its side."""
        self.demands: list[tuple[int, tuple[int, ...], float]] = []
        """Each operation's need, the copies that it reads, and the harm that those do."""

    def _variables(self) -> dict[Hashable, int]:
        """One for all the registers and operations that have to be on one side."""
        leader: dict[Hashable, Hashable] = {}

        def find(key: Hashable) -> Hashable:
            while leader.setdefault(key, key) is not key:
                key = leader[key]
            return key

        for op in self.ops:
            for reg in op.reads + op.writes:
                leader[find(reg)] = find(self.body.pairs.get(reg, (reg,))[0])
            for bound in (op.anchor, *(source.low for source in op.sources if isinstance(source, Pair))):
                leader[find(bound or _owner(op))] = find(_owner(op))
        numbers: dict[Hashable, int] = {}
        return {key: numbers.setdefault(find(key), len(numbers)) for key in list(leader)}

    def _describe_sources(self, graph: Graph) -> None:
        """A value is a register between two of its writes."""
        self.values: list[tuple[Reg, int]] = []
        numbers: dict[tuple[Reg, int], int] = {}
        version: dict[Reg, int] = {}
        slack: dict[tuple[int, Reg | None], int] = {}
        true = [edge for edge in graph.edges if edge.kind == FLOW]
        for edge in true:
            spare = (
                self.interval * edge.distance - edge.latency - int(graph.true_gaps[edge.second, edge.first])
            )
            slack[edge.second, edge.reg] = min(spare, slack.get((edge.second, edge.reg), spare))
        self.sources: list[list[tuple[int, int, int, bool]]] = []
        """For each operation: a source's bit in `needs` (0 if it cannot cross), variable, value, and whether a
        copy would lengthen the interval."""
        self.data: list[int] = []
        self.affected: list[set[int]] = [set() for _ in self.side]
        self.neighbours: list[list[int]] = [[] for _ in self.side]
        for index, op in enumerate(self.ops):
            if op.address:
                named = [(0, reg) for reg in registers(op.address.base) + registers(op.address.offset)]
            else:
                named = [(1 << place, each) for place, each in enumerate(op.sources) if isinstance(each, Reg)]
            found = []
            for bit, reg in named:
                key = reg, version.get(reg, 0)
                if key not in numbers:
                    numbers[key] = len(self.values)
                    self.values.append(key)
                crosses = op.shape.needs[0][bit] and sum(other is reg for _, other in named) == 1
                found.append(
                    (bit if crosses else 0, self.variable[reg], numbers[key], slack.get((index, reg), 1) < 1)
                )
            # If only one source can cross, let it be the one whose copy costs most.
            self.sources.append(
                sorted(found, key=lambda each: (not each[3], self.values[each[2]][0] not in self.written))
            )
            self.data.append(self.variable[(op.writes if op.dest else op.reads)[0]] if op.address else -1)
            self.affected[self.home[index]].add(index)
            for variable in [each[1] for each in found] + [self.data[-1]] * bool(op.address):
                self.affected[variable].add(index)
                if variable != self.home[index]:
                    self.neighbours[variable].append(self.home[index])
                    self.neighbours[self.home[index]].append(variable)
            version.update(dict.fromkeys(op.writes, index + 1))
        self.steady = [reg not in self.written for reg, _ in self.values]
        self.shared = list(self.steady)
        self.readers: list[list[int]] = [[] for _ in self.values]
        for index, found in enumerate(self.sources):
            for _, _, value, _ in found:
                self.readers[value].append(index)
        self.shareable = [
            value for value, readers in enumerate(self.readers) if len(readers) > 1 or self.steady[value]
        ]

    def _describe_registers(self, graph: Graph) -> None:
        """Guess how much of a register, and of a predicate register, each variable takes."""
        life = dict.fromkeys((reg for op in self.ops for reg in op.reads + op.writes), 1.0)
        for edge in graph.edges:
            if edge.kind == FLOW and edge.reg:
                wait = int(graph.gaps[edge.first, edge.second]) + self.interval * edge.distance - edge.latency
                life[edge.reg] = max(life[edge.reg], wait + 1.0)
        guards = {op.guard.reg for op in self.ops if op.guard}
        self.load = [0.0] * len(self.side)
        self.predicate_load = [0.0] * len(self.side)
        counter = self.ops[-1].reads[0]
        for reg, cycles in life.items():
            always = reg not in self.written or reg is counter
            share = 1.0 if always else min(1.0, (cycles + 0.15 * self.interval) / self.interval)
            self.load[self.variable[reg]] += share
            self.predicate_load[self.variable[reg]] += share * (reg in guards)

    def _revise(self, indices: Iterable[int]) -> None:
        """Work out anew what these operations need. The annealer spends most of its time here."""
        sides, shared, demands, wanted = self.side, self.shared, self.demands, self.wanted
        used, penalty = self.used, self.penalty
        for index in indices:
            side = sides[self.home[index]]
            cross, harm = 0, 0.0
            copied: tuple[int, ...] = ()
            for bit, variable, value, critical in self.sources[index]:
                if sides[variable] != side:
                    if bit and not cross and not shared[value]:
                        cross = bit
                    else:
                        copied += (2 * value + side,)
                        harm += _CRITICAL_COPY * critical
            data = self.data[index]
            need = self.needs[index][side][cross if data < 0 else sides[data]]
            old_need, old_copied, old_harm = demands[index]
            demands[index] = need, copied, harm
            used += need - old_need
            penalty += harm - old_harm
            for copies, sign in ((old_copied, -1), (copied, 1)) if copied != old_copied else ():
                for copy in copies:
                    wanted[copy] += sign
                    if wanted[copy] != (sign > 0):
                        continue
                    if self.steady[copy >> 1]:
                        self.registers[copy & 1] += sign
                    else:
                        used += sign * _CROSS_COPY[copy & 1][1]
                        penalty += sign * _COPY
                        self.registers[copy & 1] += sign * min(1.0, 2 / self.interval)
        self.used, self.penalty = used, penalty

    def _flip(self, variables: list[int]) -> None:
        for variable in variables:
            side = self.side[variable] = self.side[variable] ^ 1
            self.registers[side] += self.load[variable]
            self.registers[1 - side] -= self.load[variable]
            if load := self.predicate_load[variable]:
                self.predicates[side] += load
                self.predicates[1 - side] -= load

    def _cost(self) -> float:
        cost = self.penalty + sum(map(getitem, self.costs, shapes.counts(self.used)))
        for side in (0, 1):
            held = self.registers[side]
            cost += self.register_cost * held
            if (over := held + self.margin - _FILES[side]) > 0:
                cost += _SPILL * over
            if (over := self.predicates[side] - _PREDICATES[side]) > 0:
                cost += _OVERFLOW * over
        return cost

    def anneal(self, steps: int, crowded: bool) -> bool:
        """Go on from the present state, and say whether the result fits the interval.

        `crowded` makes registers dearer.
        """
        self.register_cost, self.margin = (4 * _REGISTER, 3) if crowded else (_REGISTER, 1)
        self._restart()
        random, affected = self.random.random, self.affected
        cost = self._cost()
        best = cost, self.side, self.shared
        free = set(self.free)
        for step in range(steps if self.free or self.shareable else 0):
            totals = self.used, self.penalty, self.registers, self.predicates
            before = self.side, self.shared, self.demands, self.wanted
            self.registers, self.predicates = self.registers[:], self.predicates[:]
            self.demands, self.wanted = self.demands[:], self.wanted[:]
            if self.shareable and (not self.free or random() < 0.15):
                toggled = self.shareable[int(random() * len(self.shareable))]
                self.shared = self.shared[:]
                self.shared[toggled] ^= True
                self._revise(self.readers[toggled])
            else:
                first, *others = flipped = self._cluster(free)
                self.side = self.side[:]
                self._flip(flipped)
                self._revise(
                    affected[first].union(*[affected[v] for v in others]) if others else affected[first]
                )
            trial = self._cost()
            if trial <= cost or random() < math.exp(
                (cost - trial) / (_HOT * (_COLD / _HOT) ** (step / steps))
            ):
                cost = trial
                if cost < best[0] - 1e-9:
                    best = cost, self.side, self.shared
            else:
                self.used, self.penalty, self.registers, self.predicates = totals
                self.side, self.shared, self.demands, self.wanted = before
        _, self.side, self.shared = best
        self._restart()
        return _fits(self.used, self.interval) and not any(harm for _, _, harm in self.demands)

    def _restart(self) -> None:
        self.used, self.penalty = 0, 0.0
        self.registers, self.predicates = [0.0, 0.0], [0.0, 0.0]
        for side, load, predicate_load in zip(self.side, self.load, self.predicate_load, strict=True):
            self.registers[side] += load
            self.predicates[side] += predicate_load
        self.wanted, self.demands = [0] * 2 * len(self.values), [(0, (), 0.0)] * len(self.ops)
        self._revise(range(len(self.ops)))

    def _cluster(self, free: set[int]) -> list[int]:
        """A variable, often with some that it feeds or is fed by on its side, or with one to swap with."""
        random = self.random.random
        found = [self.free[int(random() * len(self.free))]]
        chance = random()
        if chance < 0.15:
            other = self.free[int(random() * len(self.free))]
            return [*found, other] if self.side[other] != self.side[found[0]] else found
        for variable in found if chance < 0.6 else ():
            for other in self.neighbours[variable]:
                near = other in free and self.side[other] == self.side[variable] and other not in found
                if near and len(found) < 6 and random() < 0.5:
                    found.append(other)
        return found

    def apply(self) -> tuple[Body, list[Op]]:
        """The body and the control operations, on new registers that have sides, with the copies."""
        body = self.body.clone()
        names = {
            key: key if key.number is not None else Reg(key.name, self.side[variable])
            for key, variable in self.variable.items()
            if isinstance(key, Reg)
        }
        body.outer = {new: old for old, new in names.items()}
        body.pinned = frozenset(new for old, new in names.items() if self.variable[old] in self.fixed)
        body.carried = {names[reg] for reg in body.carried}
        body.results = [names[reg] for reg in body.results]
        body.pairs = {
            names[reg]: Pair(
                *(names.get(half) or names.setdefault(half, Reg("", names[reg].side)) for half in pair)
            )
            for reg in list(names)
            if (pair := body.pairs.get(reg))
        }
        copies: dict[int, Reg] = {}
        inserted: dict[int, list[Op]] = {}
        ops = []
        for index, op in enumerate(self.ops):
            used = dict(names) if self.demands[index][1] else names
            for value in (copy >> 1 for copy in self.demands[index][1]):
                reg, start = self.values[value]
                if value not in copies:
                    copies[value] = Reg(reg.name, self.side[self.home[index]])
                    if self.steady[value]:
                        body.outer[copies[value]] = reg
                    else:
                        inserted.setdefault(start, []).append(move(names[reg], copies[value], op.location))
                used[reg] = copies[value]
            new = body.rewrite(op, used, names)
            if op.guard:
                new.guard = op.guard._replace(reg=names[op.guard.reg])
            if op.address and op.sources:
                new.sources = (names[op.reads[0]],)
            new.side = self.side[self.home[index]]
            new.refresh()
            ops.append(new)
        count = len(self.body.ops)
        body.ops = [each for index, op in enumerate(ops[:count]) for each in (*inserted.get(index, ()), op)]
        return body, ops[count:]


def _owner(op: Op) -> Hashable:
    """What decides the side of an operation's unit."""
    return op if op.address or not op.writes else op.writes[0]
