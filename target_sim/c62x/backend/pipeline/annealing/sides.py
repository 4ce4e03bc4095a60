"""Anneals the sides of a loop's variables. `partition` describes the problem and fills in the record."""

from typing import Annotated

from target_sim.c62x.backend.pipeline.annealing.basics import (
    MOST_OPERANDS,
    MOST_OPS,
    ONE,
    Dice,
    Needs,
    Resources,
    add,
    assign,
    chance,
    fixed,
    roll,
    tolerance,
)
from target_sim.jit.subset import Record, inline, record

_OVERFLOW, _FULLNESS, _CRITICAL_COPY, _COPY, _REGISTER, _SPILL = map(fixed, (6, 0.12, 8, 0.7, 0.08, 2))
_HOT, _COOLING = fixed(1.2), fixed(2.7)
"""The heat falls by `exp(_COOLING)` in all."""
_MOST_FLIPPED = 6


@record
class Variable(Record):
    side: int
    free: int
    load: int
    """How much of a register it takes, in fixed point."""
    predicate_load: int
    first_neighbour: int
    last_neighbour: int
    best_side: int


@record
class Value(Record):
    steady: int
    """The loop does not change it."""
    shared: int
    best_shared: int
    copied_at: Annotated[list[int], 2]
    """For each side, the last evaluation that made a copy there."""


@record
class Source(Record):
    bit: int
    """In the index of `Shape.needs`; 0 if it cannot cross."""
    variable: int
    value: int
    critical: int
    """A copy would lengthen the interval."""
    copied: int


@record
class Operation(Record):
    needs: Needs
    home: int
    data: int
    """The variable that a load or store moves, or else -1."""
    first_source: int
    last_source: int


@record
class File(Record):
    room: int
    predicate_room: int
    load: int
    predicate_load: int


@record
class Sides(Record):
    dice: Dice
    interval: int
    op_count: int
    variable_count: int
    value_count: int
    free_count: int
    shareable_count: int
    crowded: int
    """Registers are dearer."""
    evaluations: int
    fits: int
    used: Resources
    copy: Needs
    room: Annotated[list[int], 24]
    """For each byte of `used`."""
    files: Annotated[list[File], 2]
    flipped: Annotated[list[int], _MOST_FLIPPED]
    ops: Annotated[list[Operation], MOST_OPS]
    sources: Annotated[list[Source], MOST_OPERANDS]
    values: Annotated[list[Value], MOST_OPERANDS]
    variables: Annotated[list[Variable], MOST_OPERANDS]
    free: Annotated[list[int], MOST_OPERANDS]
    shareable: Annotated[list[int], MOST_OPERANDS]
    neighbours: Annotated[list[int], 2 * MOST_OPERANDS]


def anneal(s: Sides, steps: int) -> None:
    """Go on from the present state, and end in the best one that was met."""
    cost = least = _cost(s)
    _remember(s)
    heat = _HOT * ONE
    for _ in range(steps):
        flipped, toggled = 0, -1
        if s.shareable_count and (not s.free_count or chance(s.dice, 15)):
            toggled = s.shareable[roll(s.dice, s.shareable_count)]
        else:
            flipped = _cluster(s)
        _change(s, flipped, toggled)
        trial = _cost(s)
        if trial > cost + tolerance(s.dice, heat // ONE):
            _change(s, flipped, toggled)
        else:
            cost = trial
            if cost < least:
                least = cost
                _remember(s)
        heat -= heat // ONE * _COOLING // steps
    for index in range(s.variable_count):
        s.variables[index].side = s.variables[index].best_side
    for index in range(s.value_count):
        s.values[index].shared = s.values[index].best_shared
    _cost(s)


def _remember(s: Sides) -> None:
    for index in range(s.variable_count):
        s.variables[index].best_side = s.variables[index].side
    for index in range(s.value_count):
        s.values[index].best_shared = s.values[index].shared


def _change(s: Sides, flipped: int, toggled: int) -> None:
    """A second call undoes the first."""
    for index in range(flipped):
        s.variables[s.flipped[index]].side ^= 1
    if toggled >= 0:
        s.values[toggled].shared ^= 1


def _cluster(s: Sides) -> int:
    """A variable, often with some that it feeds or is fed by on its side, or with one to swap with."""
    s.flipped[0] = s.free[roll(s.dice, s.free_count)]
    side, count, done = s.variables[s.flipped[0]].side, 1, 0
    if chance(s.dice, 15):
        s.flipped[1] = s.free[roll(s.dice, s.free_count)]
        return 1 + (s.variables[s.flipped[1]].side != side)
    if chance(s.dice, 47):
        return 1
    while done < count:
        variable = s.variables[s.flipped[done]]
        for at in range(variable.first_neighbour, variable.last_neighbour):
            other = s.neighbours[at]
            joins = s.variables[other].free and s.variables[other].side == side and count < _MOST_FLIPPED
            for index in range(count):
                joins = joins and s.flipped[index] != other
            if joins and chance(s.dice, 50):
                s.flipped[count] = other
                count += 1
        done += 1
    return count


def _cost(s: Sides) -> int:
    """Also sets `fits`, the files' loads, and which sources are copied."""
    s.evaluations += 1
    s.fits = 1
    assign(s.used, 0, 0, 0)
    for side in range(2):
        s.files[side].load = s.files[side].predicate_load = 0
    for index in range(s.variable_count):
        variable = s.variables[index]
        s.files[variable.side].load += variable.load
        s.files[variable.side].predicate_load += variable.predicate_load
    cost = 0
    for index in range(s.op_count):
        cost += _issue(s, s.ops[index])
    cost += _resource_cost(s, s.used.a, 0) + _resource_cost(s, s.used.b, 8)
    cost += _resource_cost(s, s.used.paths, 16)
    for side in range(2):
        file = s.files[side]
        weighted = (4 if s.crowded else 1) * _REGISTER * file.load
        weighted += _SPILL * max(0, file.load + ((3 if s.crowded else 1) - file.room) * ONE)
        weighted += _OVERFLOW * max(0, file.predicate_load - file.predicate_room * ONE)
        cost += weighted >> 16
    return cost


@inline
def _issue(s: Sides, op: Operation) -> int:
    """Add what an operation needs, and return the cost of its copies."""
    side, cross, cost = s.variables[op.home].side, 0, 0
    for index in range(op.first_source, op.last_source):
        source = s.sources[index]
        value = s.values[source.value]
        source.copied = s.variables[source.variable].side != side
        if source.copied and source.bit and not cross and not value.shared:
            cross, source.copied = source.bit, 0
        if source.copied and source.critical:
            cost += _CRITICAL_COPY
            s.fits = 0
        if source.copied and value.copied_at[side] != s.evaluations:
            value.copied_at[side] = s.evaluations
            if value.steady:
                s.files[side].load += ONE
            else:
                add(s.used, s.copy.by_side[side][1], 1)
                cost += _COPY
                s.files[side].load += min(ONE, 2 * ONE // s.interval)
    if op.data >= 0:
        cross = s.variables[op.data].side
    add(s.used, op.needs.by_side[side][cross], 1)
    return cost


def _resource_cost(s: Sides, counts: int, first: int) -> int:
    """Steep past a resource's capacity, and rising gently towards it."""
    cost = 0
    for index in range(8):
        count, room = counts >> 8 * index & 255, s.room[first + index]
        cost += _OVERFLOW * max(0, count - room) + _FULLNESS * count * count // room
        s.fits &= count <= room
    return cost
