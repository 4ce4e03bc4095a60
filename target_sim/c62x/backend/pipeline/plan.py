"""Finishes a modulo schedule: where the kernel starts, pointers for the streams, and shared registers."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from target_sim.c62x.backend.code import ALLOCATABLE, BRANCH_CYCLES, PREDICATES, Op
from target_sim.c62x.backend.ir import Pair, Reg
from target_sim.c62x.backend.lower import fits_offset
from target_sim.c62x.backend.pipeline.body import Body, Stream
from target_sim.c62x.backend.pipeline.modulo import Scheduler

_FOREVER = 1 << 30


@dataclass(eq=False)
class Pointer:
    """Follows its `leader`'s stream by post-increment; other accesses are at offsets from it."""

    reg: Reg
    leader: Op
    stream: Stream
    step: int | Reg


class _Life(NamedTuple):
    """Of a register in one iteration; `slots` has a bit for each cycle of the kernel that it takes."""

    start: int
    slots: int
    enters: bool
    leaves: bool


@dataclass(eq=False)
class Plan:
    """Iteration `i` issues an operation at `times[op] + i * interval`, and the kernel starts at `fill`."""

    body: Body
    interval: int
    times: dict[Op, int]
    decrement: Op
    branch: Op
    decrement_slot: int
    fill: int
    stalls: float
    """Expected from bank conflicts, an iteration."""
    pointers: dict[Op, Pointer] = field(default_factory=dict)
    steps: dict[tuple[int, int], Reg] = field(default_factory=dict)
    """By side and value, the registers for strides that an instruction cannot hold."""
    colours: dict[Reg, Reg] = field(default_factory=dict)
    pairs: list[Pair] = field(default_factory=list)
    registers: tuple[int, int] = (0, 0)

    @property
    def length(self) -> int:
        return max(time + op.shape.latency for op, time in self.times.items())

    @property
    def min_trips(self) -> int:
        """The iterations that have started when the kernel has run once."""
        return -(-self.fill // self.interval) + 1

    def displacement(self, op: Op, lead: int) -> int:
        """An access's offset from its pointer, when that has moved on `lead` more times than the access."""
        stream = self.body.streams[self.body.origin(op)]
        return stream.offset - self.pointers[op].stream.offset - lead * stream.stride

    def lead(self, op: Op, leader: Op) -> int:
        """In the kernel."""
        return -((self.times[leader] - self.times[op]) // self.interval)


def finish(scheduler: Scheduler, reserved: set[Reg]) -> Plan | None:
    """None if the registers do not suffice."""
    count, interval = scheduler.count, scheduler.interval
    placed = [time or 0 for time in scheduler.times]
    start = min(placed[:count])
    times = {op: time - start for op, time in zip(scheduler.ops[:count], placed, strict=False)}
    stalls = sum(scheduler.stalls(index, placed[index]) for index in range(count)) / 2
    # The kernel starts where the branch lands, and has to hold every operation: the sooner, the fewer
    # iterations the pipeline needs.
    scheduler.lift(count)
    scheduler.lift(count + 1)
    fill = max(0, max(times.values()) - interval + 1)
    while True:
        if scheduler.has_room(count + 1, branch := start + fill - BRANCH_CYCLES):
            scheduler.put(count + 1, branch)
            if (
                slot := next((s for s in range(interval) if scheduler.has_room(count, branch + s)), None)
            ) is not None:
                break
            scheduler.lift(count + 1)
        fill += 1
    scheduler.put(count, branch + slot)
    decrement_slot = (slot - BRANCH_CYCLES) % interval
    plan = Plan(
        scheduler.body, interval, times, scheduler.ops[-2], scheduler.ops[-1], decrement_slot, fill, stalls
    )
    _assign_pointers(plan)
    return plan if _colour(plan, reserved) else None


def _assign_pointers(plan: Plan) -> None:
    body = plan.body
    groups: dict[tuple[Reg, int], list[Op]] = defaultdict(list)
    for op in body.ops:
        if stream := body.streams.get(body.origin(op)):
            groups[stream.pointer, op.side or 0].append(op)

    def followers(leader: Op, ops: list[Op]) -> list[Op]:
        ahead = body.streams[body.origin(leader)]
        found = []
        for op in ops:
            gap, lead = body.streams[body.origin(op)].offset - ahead.offset, plan.lead(op, leader)
            # In the prolog or the epilog the pointer is less far from the access than in the kernel.
            if all(
                fits_offset(gap - each * ahead.stride, op.shape.size_bytes) for each in (lead, int(lead > 0))
            ):
                found.append(op)
        return found

    for (_, side), ops in groups.items():
        while ops:
            served = {leader: followers(leader, ops) for leader in ops}
            # A pointer that starts where the source's does needs no addition before the loop.
            leader = max(ops, key=lambda op: (len(served[op]), not body.streams[body.origin(op)].offset))
            stream, size = body.streams[body.origin(leader)], leader.shape.size_bytes
            step: int | Reg = stream.stride
            if not fits_offset(stream.stride, size):
                step = plan.steps.setdefault((side, stream.stride // size), Reg("", side))
            plan.pointers.update(dict.fromkeys(served[leader], Pointer(Reg("", side), leader, stream, step)))
            ops = [op for op in ops if op not in plan.pointers]


def _lives(plan: Plan) -> dict[Reg, _Life]:
    body, interval = plan.body, plan.interval
    landings: dict[Reg, list[int]] = defaultdict(list)
    reads: dict[Reg, list[int]] = defaultdict(list)
    continued = set()
    for op in body.ops:
        time = plan.times[op]
        stand_in = op.address.base if op in plan.pointers and op.address else None
        for reg in op.reads:
            if reg is not stand_in:
                reads[reg].append(time if reg in landings else time + interval)
        for reg in op.writes:
            if reg in body.carried and (reg in landings or not op.kills):
                continued.add(reg)
            landings[reg].append(time + op.latency(reg))
    whole = (1 << interval) - 1
    lives = {}
    for reg in {**reads, **landings}:
        if reg not in landings or reg in continued or reg.number is not None:
            lives[reg] = _Life(-_FOREVER, whole, True, True)
            continue
        start = min(landings[reg])
        cycles = min(max(landings[reg] + reads[reg]) - start + 1, interval)
        slots = (1 << cycles) - 1 << start % interval
        lives[reg] = _Life(
            start, (slots | slots >> interval) & whole, reg in body.carried, reg in body.results
        )
    for reg in (
        *plan.steps.values(),
        *(each.reg for each in plan.pointers.values()),
        plan.decrement.writes[0],
    ):
        lives[reg] = _Life(-_FOREVER, whole, True, True)
    return lives


def _can_share(first: _Life, second: _Life, interval: int) -> bool:
    """Besides taking turns in the kernel, neither may overwrite the other's first or last value."""
    return not first.slots & second.slots and all(
        not (one.enters and (other.enters or other.start < one.start - interval))
        and not (one.leaves and other.start > one.start)
        for one, other in ((first, second), (second, first))
    )


def _colour(plan: Plan, reserved: set[Reg]) -> bool:
    """Let values whose lives do not overlap share registers, and see whether the machine has enough."""
    body, lives = plan.body, _lives(plan)
    guards = {op.guard.reg for op in (*body.ops, plan.branch) if op.guard}
    paired = {
        half for op in body.ops for part in (*op.sources, op.dest) if isinstance(part, Pair) for half in part
    }
    tenants: dict[Reg, list[_Life]] = {}
    predicates: list[Reg] = []

    def has_room(colour: Reg, reg: Reg) -> bool:
        return colour.side == reg.side and all(
            _can_share(lives[reg], life, plan.interval) for life in tenants[colour]
        )

    def settle(reg: Reg, colour: Reg | None) -> Reg:
        plan.colours[reg] = colour = colour or Reg(reg.name, reg.side)
        tenants.setdefault(colour, []).append(lives[reg])
        return colour

    order = sorted(
        lives,
        key=lambda reg: (
            reg not in guards,
            reg not in paired,
            -lives[reg].slots.bit_count(),
            lives[reg].start,
        ),
    )
    for reg in order:
        if reg.number is not None:
            plan.colours[reg] = reg
        elif reg in paired and reg not in plan.colours:
            pair = body.pairs[reg]
            fitting = (each for each in plan.pairs if all(map(has_room, each, pair)))
            if found := next(fitting, None):
                settle(pair.low, found.low), settle(pair.high, found.high)
            else:
                plan.pairs.append(Pair(settle(pair.low, None), settle(pair.high, None)))
        elif reg not in paired:
            colour = settle(reg, next((each for each in tenants if has_room(each, reg)), None))
            if reg in guards and colour not in predicates:
                predicates.append(colour)
    plan.registers = sum(colour.side == 0 for colour in tenants), sum(colour.side == 1 for colour in tenants)
    for side, file in enumerate(ALLOCATABLE):
        free = [reg for reg in file if reg not in reserved]
        plain = [reg for reg in free if reg not in PREDICATES]
        if (
            plan.registers[side] > len(free)
            or sum(colour.side == side for colour in predicates) > len(free) - len(plain)
            or sum(pair.low.side == side for pair in plan.pairs)
            > sum(file[i] in plain and file[i + 1] in plain for i in range(0, len(file), 2))
        ):
            return False
    return True
