"""Shares a loop's operations between the two sides, by simulated annealing.

Each register has a side, and so has each load, store and branch. A source on the other side comes over the
cross path if it can, or else from a copy; a `shared` value always comes from a copy, which serves all its
readers. Copies of what the loop does not change are made before it, and cost only a register.
"""

from collections import Counter
from collections.abc import Hashable
from itertools import accumulate, chain
from random import Random
from typing import NamedTuple

from target_sim.c62x.backend import shapes
from target_sim.c62x.backend.code import ALLOCATABLE, PREDICATES, Op, move, registers
from target_sim.c62x.backend.dependences import FLOW
from target_sim.c62x.backend.ir import Pair, Reg
from target_sim.c62x.backend.pipeline.annealing import fill, run, sides
from target_sim.c62x.backend.pipeline.annealing.basics import ONE, by_word, fixed, needs_of
from target_sim.c62x.backend.pipeline.body import Body
from target_sim.c62x.backend.pipeline.lifetimes import Graph

_COPY = needs_of(move(Reg(), Reg()).shape)
_CAPACITIES = list(chain(*by_word(shapes.CAPACITIES)))
_FILES = [(len(file), sum(reg in PREDICATES for reg in file)) for file in ALLOCATABLE]


class _Source(NamedTuple):
    """As `sides.Source`."""

    bit: int
    variable: int
    value: int
    critical: bool


class Partition:
    def __init__(self, graph: Graph, control: list[Op], interval: int, random: Random) -> None:
        self.body, self.interval = graph.body, interval
        self.ops = ops = graph.body.ops + control
        self.written = {reg for op in ops for reg in op.writes}
        self.variable = self._variables()
        count = max(self.variable.values()) + 1
        self.home = [self.variable[_owner(op)] for op in ops]
        self.fixed: dict[int, int] = {}
        for key, variable in self.variable.items():
            pinned = isinstance(key, Reg) and key.number is not None
            if (
                isinstance(key, Reg | Op)
                and key.side is not None
                and (pinned or isinstance(key, Op) or key in self.written)
            ):
                self.fixed[variable] = key.side if pinned else self.fixed.get(variable, key.side)
        self.free = [variable for variable in range(count) if variable not in self.fixed]
        self.state = s = sides.Sides((random.getrandbits(62),), interval, len(ops), count)
        s.copy, s.free_count = _COPY, len(self.free)
        fill(s.files, _FILES)
        fill(s.room, [capacity * interval for capacity in _CAPACITIES])
        fill(s.free, self.free)
        self.neighbours: list[list[int]] = [[] for _ in range(count)]
        self._describe_operations(graph)
        self._describe_variables(graph, random)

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

    def _describe_operations(self, graph: Graph) -> None:
        """A value is a register between two of its writes."""
        s = self.state
        numbers: dict[tuple[Reg, int], int] = {}
        version: dict[Reg, int] = {}
        critical = {
            (edge.second, edge.reg)
            for edge in graph.edges
            if edge.kind == FLOW
            and self.interval * edge.distance - edge.latency <= graph.true_gaps.item(edge.second, edge.first)
        }
        sources: list[_Source] = []
        for index, op in enumerate(self.ops):
            if op.address:
                named = [(0, reg) for reg in registers(op.address.base) + registers(op.address.offset)]
            else:
                named = [(1 << place, each) for place, each in enumerate(op.sources) if isinstance(each, Reg)]
            # If only one source can cross, let it be the one whose copy costs most.
            named.sort(key=lambda each: ((index, each[1]) not in critical, each[1] not in self.written))
            home, first = self.home[index], len(sources)
            for bit, reg in named:
                crosses = op.shape.needs[0][bit] and sum(other is reg for _, other in named) == 1
                value = numbers.setdefault((reg, version.get(reg, 0)), len(numbers))
                sources.append(
                    _Source(bit if crosses else 0, self.variable[reg], value, (index, reg) in critical)
                )
            data = self.variable[(op.writes if op.dest else op.reads)[0]] if op.address else -1
            s.ops[index] = sides.Operation(needs_of(op.shape), home, data, first, len(sources))
            for variable in (*(source.variable for source in sources[first:]), data):
                if variable not in (home, -1):
                    self.neighbours[variable].append(home)
                    self.neighbours[home].append(variable)
            version.update(dict.fromkeys(op.writes, index + 1))
        self.values = list(numbers)
        steady = [reg not in self.written for reg, _ in self.values]
        readers = Counter(source.value for source in sources)
        shareable = [value for value, count in readers.items() if count > 1 or steady[value]]
        s.value_count, s.shareable_count = len(steady), len(shareable)
        fill(s.sources, sources)
        fill(s.values, [(each, each) for each in steady])
        fill(s.shareable, shareable)

    def _describe_variables(self, graph: Graph, random: Random) -> None:
        """Guess how much of a register, and of a predicate register, each takes."""
        life = dict.fromkeys((reg for op in self.ops for reg in op.reads + op.writes), 1)
        for first, second, latency, kind, reg, distance in graph.edges:
            if kind == FLOW and reg:
                wait = graph.gaps.item(first, second) + self.interval * distance - latency
                life[reg] = max(life[reg], wait + 1)
        guards = {op.guard.reg for op in self.ops if op.guard}
        load, predicate_load = [0] * len(self.neighbours), [0] * len(self.neighbours)
        counter = self.ops[-1].reads[0]
        for reg, cycles in life.items():
            always = reg not in self.written or reg is counter
            share = ONE if always else min(ONE, fixed(cycles / self.interval + 0.15))
            load[self.variable[reg]] += share
            predicate_load[self.variable[reg]] += share * (reg in guards)
        starts = [0, *accumulate(map(len, self.neighbours))]
        fill(self.state.neighbours, list(chain(*self.neighbours)))
        variables = [
            (self.fixed.get(n, random.getrandbits(1)), n not in self.fixed, *loads, *starts[n : n + 2])
            for n, loads in enumerate(zip(load, predicate_load, strict=True))
        ]
        fill(self.state.variables, variables)

    def anneal(self, steps: int, crowded: bool) -> bool:
        """Go on from the present state, and say whether the result fits the interval.

        `crowded` makes registers dearer.
        """
        self.state.crowded = crowded
        run(sides.anneal, self.state, steps)
        return bool(self.state.fits)

    @property
    def registers(self) -> float:
        """How many it expects to need."""
        return sum(file.load for file in self.state.files) / ONE

    @property
    def predicates(self) -> float:
        return sum(file.predicate_load for file in self.state.files) / ONE

    def apply(self) -> tuple[Body, list[Op]]:
        """The body and the control operations, on new registers that have sides, with the copies."""
        body, s = self.body.clone(), self.state
        side = [variable.side for variable in s.variables[: s.variable_count]]
        names = {
            key: key if key.number is not None else Reg(key.name, side[variable])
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
            sources = s.sources[s.ops[index].first_source : s.ops[index].last_source]
            copied = [source.value for source in sources if source.copied]
            used = dict(names) if copied else names
            for value in copied:
                reg, start = self.values[value]
                if value not in copies:
                    copies[value] = Reg(reg.name, side[self.home[index]])
                    if reg not in self.written:
                        body.outer[copies[value]] = reg
                    else:
                        inserted.setdefault(start, []).append(move(names[reg], copies[value], op.location))
                used[reg] = copies[value]
            new = body.rewrite(op, used, names)
            if op.guard:
                new.guard = op.guard._replace(reg=names[op.guard.reg])
            if op.address and op.sources:
                new.sources = (names[op.reads[0]],)
            new.side = side[self.home[index]]
            new.refresh()
            ops.append(new)
        count = len(self.body.ops)
        body.ops = [each for index, op in enumerate(ops[:count]) for each in (*inserted.get(index, ()), op)]
        return body, ops[count:]


def _owner(op: Op) -> Hashable:
    """What decides the side of an operation's unit."""
    return op if op.address or not op.writes else op.writes[0]
