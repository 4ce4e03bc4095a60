"""Finishes a modulo schedule: where the kernel starts, pointers for the streams, and shared registers."""

from collections import defaultdict
from dataclasses import dataclass, field

from target_sim.c62x.backend.code import ALLOCATABLE, BRANCH_CYCLES, Op
from target_sim.c62x.backend.ir import Pair, Reg
from target_sim.c62x.backend.lower import fits_offset
from target_sim.c62x.backend.pipeline.body import Body, Stream
from target_sim.c62x.backend.pipeline.modulo import Scheduler


@dataclass(eq=False)
class Pointer:
    """Follows its `leader`'s stream by post-increment; other accesses are at offsets from it."""

    reg: Reg
    leader: Op
    stream: Stream
    step: int | Reg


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


def finish(scheduler: Scheduler, reserved: set[Reg]) -> Plan | int:
    """If the registers do not suffice for the pointers too, which side is short of them."""
    count, interval, placed = scheduler.count, scheduler.interval, scheduler.times
    start = min(placed[:count])
    times = {op: time - start for op, time in zip(scheduler.ops[:count], placed, strict=False)}
    stalls = scheduler.stalls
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
    _name_registers(plan, scheduler.homes())
    for side, file in enumerate(ALLOCATABLE):
        if len({reg for reg in plan.colours.values() if reg.side == side}) > len(set(file) - reserved):
            return side
    return plan


def _name_registers(plan: Plan, homes: dict[Reg, Reg]) -> None:
    """Values that share a register get one name. Which register it is, the allocator decides."""
    stand_ins = {op.address.base for op in plan.pointers if op.address}
    names: dict[Reg, Reg] = {}
    for reg, home in homes.items():
        if reg not in stand_ins:
            plan.colours[reg] = names.setdefault(home, Reg(reg.name, reg.side))
    for reg in (*plan.steps.values(), *(pointer.reg for pointer in plan.pointers.values())):
        plan.colours[reg] = reg
    parts = (part for op in plan.body.ops for part in (*op.sources, op.dest) if isinstance(part, Pair))
    plan.pairs = [Pair(plan.colours[low], plan.colours[high]) for low, high in parts]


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
