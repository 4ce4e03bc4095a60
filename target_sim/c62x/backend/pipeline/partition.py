"""Shares a loop's operations between the two sides, by simulated annealing.

Each register has a side, and so has each load, store and branch. A source on the other side comes over the
cross path if it can, or else from a copy; a `shared` value always comes from a copy, which serves all its
readers. Copies of what the loop does not change are made before it, and cost only a register.
"""

import math
from collections.abc import Hashable
from functools import lru_cache
from random import Random

from target_sim.c62x.backend import shapes
from target_sim.c62x.backend.code import ALLOCATABLE, PREDICATES, Op, move, registers
from target_sim.c62x.backend.dependences import FLOW
from target_sim.c62x.backend.ir import Pair, Reg
from target_sim.c62x.backend.pipeline.body import Body
from target_sim.c62x.backend.pipeline.lifetimes import Graph

_OVERFLOW, _CRITICAL_COPY, _COPY, _REGISTER, _SPILL = 6.0, 8.0, 0.7, 0.08, 2.0
_HOT, _COLD = 1.2, 0.08
_HALF = (1 << shapes.SIDE_BITS) - 1
_CROSS_COPY = move(Reg(), Reg()).shape.needs
_PREDICATES = [sum(reg.side == side for reg in PREDICATES) for side in (0, 1)]


@lru_cache(maxsize=1 << 15)
def _side_cost(used: int, interval: int) -> float:
    """Steep past a resource's capacity, and rising gently towards it."""
    cost = 0.0
    for count, capacity in zip(shapes.counts(used), shapes.CAPACITIES, strict=True):
        if count:
            room = capacity * interval
            cost += _OVERFLOW * max(0, count - room) + 0.12 * count * count / room
    return cost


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
        self._describe_sources(graph)
        self._describe_registers(graph)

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

    def _demand(self, index: int) -> tuple[int, tuple[int, ...], float]:
        """An operation's need, the values that it wants copied, and the harm that those do."""
        sides = self.side
        side = sides[self.home[index]]
        cross, copied, harm = 0, (), 0.0
        for bit, variable, value, critical in self.sources[index]:
            if sides[variable] != side:
                if bit and not cross and not self.shared[value]:
                    cross = bit
                else:
                    copied += (value,)  # type: ignore[assignment]
                    harm += _CRITICAL_COPY * critical
        data = self.data[index]
        return self.ops[index].shape.needs[side][cross if data < 0 else sides[data]], copied, harm

    def _account(self, indices: set[int] | list[int], variables: list[int], sign: int) -> None:
        """Add to the totals, or take from them, what some operations and variables take."""
        for variable in variables:
            self.registers[self.side[variable]] += sign * self.load[variable]
            self.predicates[self.side[variable]] += sign * self.predicate_load[variable]
        for index in indices:
            need, copied, harm = self.demands[index]
            self.used += sign * need
            self.penalty += sign * harm
            side = self.side[self.home[index]]
            for value in copied:
                self.wanted[value] += sign
                if self.wanted[value] == (sign > 0):
                    if self.steady[value]:
                        self.registers[side] += sign
                    else:
                        self.used += sign * _CROSS_COPY[side][1]
                        self.penalty += sign * _COPY
                        self.registers[side] += sign * min(1.0, 2 / self.interval)

    def _cost(self) -> float:
        cost = self.penalty + _side_cost(self.used & _HALF, self.interval)
        cost += _side_cost(self.used >> shapes.SIDE_BITS, self.interval)
        for side in (0, 1):
            held = self.registers[side]
            cost += self.register_cost * held + _SPILL * max(0.0, held + self.margin - len(ALLOCATABLE[side]))
            cost += _OVERFLOW * max(0.0, self.predicates[side] - _PREDICATES[side])
        return cost

    def anneal(self, steps: int, crowded: bool) -> bool:
        """Go on from the present state, and say whether the result fits the interval.

        `crowded` makes registers dearer.
        """
        self.register_cost, self.margin = (4 * _REGISTER, 3) if crowded else (_REGISTER, 1)
        self._restart()
        random, side, demands = self.random.random, self.side, self.demands
        cost = self._cost()
        best = cost, list(side), list(self.shared)
        free = set(self.free)
        for step in range(steps if self.free or self.shareable else 0):
            flipped: list[int] = []
            toggled = -1
            if self.shareable and (not self.free or random() < 0.15):
                toggled = self.shareable[int(random() * len(self.shareable))]
                indices = set(self.readers[toggled])
            else:
                flipped = self._cluster(free)
                indices = set().union(*[self.affected[variable] for variable in flipped])
            old = [(index, demands[index]) for index in indices]
            self._change(indices, flipped, toggled, None)
            trial = self._cost()
            heat = _HOT * (_COLD / _HOT) ** (step / steps)
            if trial <= cost or random() < math.exp((cost - trial) / heat):
                cost = trial
                if cost < best[0] - 1e-9:
                    best = cost, list(side), list(self.shared)
            else:
                self._change(indices, flipped, toggled, old)
        _, self.side, self.shared = best
        self._restart()
        return _fits(self.used, self.interval) and not any(harm for _, _, harm in self.demands)

    def _restart(self) -> None:
        self.used, self.penalty = 0, 0.0
        self.registers, self.predicates = [0.0, 0.0], [0.0, 0.0]
        self.wanted = [0] * len(self.values)
        self.demands = [self._demand(index) for index in range(len(self.ops))]
        self._account(list(range(len(self.ops))), list(range(len(self.side))), 1)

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

    def _change(self, indices: set[int], flipped: list[int], toggled: int, known: list | None) -> None:
        self._account(indices, flipped, -1)
        for variable in flipped:
            self.side[variable] ^= 1
        if toggled >= 0:
            self.shared[toggled] ^= True
        for index, demand in known or [(index, self._demand(index)) for index in indices]:
            self.demands[index] = demand
        self._account(indices, flipped, 1)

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
            for value in self.demands[index][1]:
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
