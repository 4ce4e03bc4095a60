"""Register allocation: greedy, by priority, with eviction. Every value already has its side."""

from collections import defaultdict, deque
from dataclasses import dataclass, field

from target_sim.c62x.backend.code import (
    ALLOCATABLE,
    CALL,
    CALLER_SAVED,
    LOOP,
    PREDICATES,
    RETURN_ADDRESS,
    Op,
    Routine,
    aligned_pairs,
    move,
    registers,
)
from target_sim.c62x.backend.ir import MACHINE, Access, Address, Guard, Pair, Reg, Slot
from target_sim.c62x.backend.liveness import live_ranges

_ESSENTIAL = 1e30
"""The priority of a value that lives only as long as one operation needs it."""

Choice = tuple[Reg, ...]


@dataclass(eq=False, slots=True)
class _Value:
    """A register, or the two halves of a pair."""

    regs: tuple[Reg, ...]
    ranges: list[tuple[int, int]]
    start: int
    stop: int
    predicate: bool
    weight: float
    priority: float = 0.0
    copies: list[tuple[float, int, Reg]] = field(default_factory=list)
    """For each copy: its weight, which half it moves, and the register at its other end."""
    choice: Choice | None = None


class _Round:
    """One attempt. What it cannot place is listed in `failed`, with a register to wait in if there is one."""

    def __init__(self, routine: Routine, essential: set[Reg], reserved: set[Reg]) -> None:
        self.routine, self.essential = routine, essential
        self.constants = routine.constants()
        self.files = [[reg for reg in file if reg not in reserved] for file in ALLOCATABLE]
        self.reserved = reserved
        self.busy: dict[Reg, int] = dict.fromkeys(MACHINE, 0)
        self.tenants: dict[Reg, dict[_Value, None]] = defaultdict(dict)
        self.costly = set(MACHINE if routine.source.interrupt else set(MACHINE) - set(CALLER_SAVED))
        """What would have to be saved and is not in use yet."""
        self.values: dict[Reg, _Value] = {}
        self.failed: list[tuple[_Value, int | None]] = []
        self.measure()
        self.fixed = dict(self.busy)

    def measure(self) -> None:
        routine = self.routine
        ranges = live_ranges(routine.nodes)
        weights: dict[Reg, float] = defaultdict(float)
        guards: set[Reg] = set()
        copies = []
        position = calls = 0
        for node in routine.nodes:
            weight = node.weight
            for op in node.ops:
                for reg in op.reads + op.writes:
                    weights[reg] += weight
                if op.guard:
                    guards.add(op.guard.reg)
                if op.kind == CALL:
                    calls |= 1 << position + 1
                    self.busy[RETURN_ADDRESS] |= 1 << position
                elif op.kind == LOOP:
                    guards.update(op.pipeline.predicates())
                    self.essential.update(op.pipeline.temporaries)
                elif op.is_copy:
                    copies.append((weight, op.reads[0], op.writes[0]))
                position += 2
        for reg in CALLER_SAVED:
            self.busy[reg] |= calls
        for reg, (start, bits) in ranges.items():
            if reg.number is not None:
                self.busy[reg] |= bits << start
            elif reg not in self.values:
                regs = tuple(routine.pairs.get(reg, (reg,)))
                spans, stop = [(start, bits)], start + bits.bit_length()
                weight, length = weights[reg], bits.bit_count()
                if len(regs) > 1:
                    spans = [ranges.get(half, (start, 0)) for half in regs]
                    start = min(first for first, _ in spans)
                    stop = max(first + mask.bit_length() for first, mask in spans)
                    weight = sum(weights[half] for half in regs)
                    length = sum(mask.bit_count() for _, mask in spans)
                value = _Value(
                    regs, spans, start, stop, reg in guards, weight * (0.4 if reg in self.constants else 1)
                )
                if self.essential.isdisjoint(regs):
                    value.priority = value.weight / (length + 8)
                else:
                    value.priority = _ESSENTIAL * (1 + 2 * value.predicate + (len(regs) > 1))
                self.values.update(dict.fromkeys(regs, value))
        for weight, source, dest in sorted(copies, key=lambda copy: -copy[0]):
            for reg, other in ((source, dest), (dest, source)) if source.side == dest.side else ():
                if reg in self.values:
                    self.values[reg].copies.append((weight, self.values[reg].regs.index(reg), other))

    def machine(self, reg: Reg) -> Reg | None:
        if reg.number is not None:
            return reg
        value = self.values[reg]
        return value.choice[value.regs.index(reg)] if value.choice else None

    def choices(self, value: _Value, side: int | None = None) -> list[Choice]:
        file = self.files[value.regs[0].side or 0 if side is None else side]
        if len(value.regs) == 2:
            return list(aligned_pairs(file))
        return [(reg,) for reg in file if side is not None or not value.predicate or reg in PREDICATES]

    def is_free(self, value: _Value, choice: Choice, busy: dict[Reg, int]) -> bool:
        (start, bits), (high_start, high_bits) = value.ranges[0], value.ranges[-1]
        return not (busy[choice[0]] >> start & bits or busy[choice[-1]] >> high_start & high_bits)

    def take(self, value: _Value, choice: Choice | None) -> None:
        """Move into a choice, or with None, out of the present one."""
        for reg, (start, bits) in zip(choice or value.choice or (), value.ranges, strict=True):
            self.busy[reg] ^= bits << start
            self.costly.discard(reg)
            if choice:
                self.tenants[reg][value] = None
            else:
                del self.tenants[reg][value]
        value.choice = choice

    def hinted(self, value: _Value) -> Choice | None:
        """A free choice that makes a copy needless, directly or by way of one more value."""
        wishes = [(half, self.machine(other)) for _, half, other in value.copies]
        for _, half, other in value.copies[:4]:
            if other in self.values and not self.values[other].choice:
                wishes += [(half, self.machine(far)) for _, _, far in self.values[other].copies[:4]]
        choices = self.choices(value) if any(wish for _, wish in wishes) else []
        for half, wish in wishes:
            for choice in choices if wish else ():
                if choice[half] is wish and self.is_free(value, choice, self.busy):
                    return choice
        return None

    def idlest(self, value: _Value, choices: list[Choice]) -> Choice | None:
        """The free choice with most room round the value, which leaves the scheduler most freedom."""
        best, best_room = None, -1000
        window = 48
        start, stop = value.start, value.stop
        for choice in choices:
            if self.is_free(value, choice, self.busy):
                busy = self.busy[choice[0]]
                before = (busy << window >> start) & (1 << window) - 1
                after = busy >> stop & (1 << window) - 1 | 1 << window
                room = min(window - before.bit_length(), (after & -after).bit_length() - 1)
                if choice[0] in self.costly:
                    room -= 100
                elif room == window and not (choice[0] in PREDICATES and not value.predicate):
                    return choice
                if room > best_room:
                    best, best_room = choice, room
        return best

    def cheapest_eviction(self, value: _Value) -> tuple[Choice, list[_Value]] | None:
        best, best_cost = None, (value.priority, 0.0)
        for choice in self.choices(value):
            if not self.is_free(value, choice, self.fixed):
                continue
            victims: dict[_Value, None] = {}
            for reg, (start, bits) in zip(choice, value.ranges, strict=True):
                for tenant in self.tenants[reg]:
                    if tenant.start < value.stop and value.start < tenant.stop and tenant.choice:
                        first, mask = tenant.ranges[tenant.choice.index(reg)]
                        if (mask >> start - first if start > first else mask << first - start) & bits:
                            victims[tenant] = None
            cost = max(victim.priority for victim in victims), sum(victim.weight for victim in victims)
            if cost < best_cost:
                best, best_cost = (choice, list(victims)), cost
        return best

    def run(self, earlier: dict[Reg, Choice]) -> None:
        """Values keep the places that an earlier round gave them, if they can."""

        def rank(value: _Value) -> tuple[int, float]:
            if value.predicate or len(value.regs) == 2:
                return (0 if value.predicate else 1), value.start
            if any(other.number is not None for _, _, other in value.copies):
                return 2, -value.copies[0][0]
            return (3, -value.weight) if value.stop - value.start > 60 or value.copies else (4, value.start)

        queue: deque[_Value] = deque()
        for value in sorted(dict.fromkeys(self.values.values()), key=rank):
            choice = earlier.get(value.regs[0])
            if (
                choice
                and (choice[0] in PREDICATES or not value.predicate)
                and self.is_free(value, choice, self.busy)
            ):
                self.take(value, choice)
            else:
                queue.append(value)
        homeless = []
        while queue:
            value = queue.popleft()
            choice = self.hinted(value) or self.idlest(value, self.choices(value))
            if not choice and (eviction := self.cheapest_eviction(value)):
                choice, victims = eviction
                for victim in victims:
                    self.take(victim, None)
                    queue.append(victim)
            if choice:
                self.take(value, choice)
            elif value.priority >= _ESSENTIAL:
                cause = f"too few registers are left for '{self.routine.source.name}'"
                raise self.routine.refusal(cause, "Reserve or name fewer machine registers.")
            else:
                homeless.append(value)
        for value in sorted(homeless, key=lambda value: -value.priority):
            self.failed.append((value, self.lodge(value)))

    def lodge(self, value: _Value) -> int | None:
        """A side with a free register in which a value can wait: a copy is cheaper than a load."""
        reg = value.regs[0]
        if len(value.regs) == 1 and reg not in self.constants and reg.name != _LODGED:
            for side in (reg.side or 0, 1 - (reg.side or 0)):
                if choice := self.idlest(value, self.choices(value, side)):
                    self.take(value, choice)
                    return side
        return None


_LODGED = "lodged"


def spill_slot_access(
    name: str, slot: Slot, reg: Reg, like: Op | None = None, guard: Guard | None = None
) -> Op:
    """A word to or from a slot that nothing else can reach."""
    sources, dest = ((), reg) if name == "LDW" else ((reg,), None)
    location = like.location if like else None
    return Op(name, sources, dest, guard, location, address=Address(slot), access=Access(alias=slot))


def _work_in_place(op: Op, homes: dict[Reg, Reg | Slot | Op]) -> bool:
    """A predicate that waits on its own side has to come back only to be tested. True if any value must."""
    if homes.keys().isdisjoint(op.reads + op.writes):
        return False
    if op.kind == LOOP:
        return True
    near = {
        reg: home
        for reg in op.reads + op.writes
        if isinstance(home := homes.get(reg), Reg) and home.side == reg.side
        if not (op.guard and reg is op.guard.reg)
    }
    op.rename(near, near)
    return not homes.keys().isdisjoint(op.reads + op.writes)


def _spill(routine: Routine, homes: dict[Reg, Reg | Slot | Op], essential: set[Reg]) -> None:
    """Keep values in another register, in a slot, or as the operation that makes them."""

    def fetch(home: Reg | Slot | Op, reg: Reg, like: Op, guard: Guard | None = None) -> Op:
        if isinstance(home, Op):
            return Op(home.name, home.sources, reg, guard, like.location)
        if isinstance(home, Slot):
            return spill_slot_access("LDW", home, reg, like, guard)
        return move(home, reg, like.location, guard)

    def keep(reg: Reg, home: Reg | Slot | Op, like: Op, guard: Guard | None) -> Op:
        assert not isinstance(home, Op)
        op = (
            spill_slot_access("STW", home, reg, like, guard)
            if isinstance(home, Slot)
            else move(reg, home, like.location, guard)
        )
        op.fresh = like.fresh and isinstance(home, Reg)
        return op

    for node in routine.nodes:
        ops = []
        for op in node.ops:
            if not _work_in_place(op, homes):
                ops.append(op)
                continue
            if op.is_constant and isinstance(homes.get(op.writes[0]), Op):
                continue
            if op.is_copy and not op.guard and (op.reads[0] in homes) != (op.writes[0] in homes):
                source, dest = op.reads[0], op.writes[0]
                ops.append(
                    fetch(homes[source], dest, op) if source in homes else keep(source, homes[dest], op, None)
                )
                continue
            names: dict[Reg, Reg] = {}
            for reg in op.reads + op.writes:
                if reg in homes and reg not in names:
                    halves = routine.pairs.get(reg, (reg,))
                    paired = op.kind == LOOP or halves in (*op.sources, op.dest)
                    names.update({half: Reg(half.name, half.side) for half in (halves if paired else (reg,))})
                    if paired and len(halves) == 2:
                        pair = Pair(*(names[half] for half in halves))
                        routine.pairs.update(dict.fromkeys(pair, pair))
            essential.update(names.values())
            written = [reg for reg in dict.fromkeys(op.writes) if reg in homes]
            # An operation that changes its own guard cannot be followed by a store under that guard.
            blind = op.guard is not None and op.guard.reg in op.writes
            loaded = [reg for reg in names if reg in op.reads or (blind and reg in written)]
            ops += [fetch(homes[reg], names[reg], op) for reg in loaded]
            op.rename(names, names)
            ops.append(op)
            ops += [keep(names[reg], homes[reg], op, None if blind else op.guard) for reg in written]
            if written and set(registers(op.dest)) <= set(names.values()) and not blind:
                op.fresh = True
        node.ops = ops


def allocate(routine: Routine, reserved: set[Reg]) -> None:
    """Replace every virtual register by a machine register."""
    essential: set[Reg] = set()
    earlier: dict[Reg, Choice] = {}
    while True:
        attempt = _Round(routine, essential, reserved)
        attempt.run(earlier)
        if not attempt.failed:
            break
        homes: dict[Reg, Reg | Slot | Op] = {}
        earlier = {reg: value.choice for reg, value in attempt.values.items() if value.choice}
        for value, side in attempt.failed:
            for reg in value.regs:
                if side is not None:
                    homes[reg] = lodging = Reg(_LODGED, side)
                    earlier[lodging] = earlier.pop(reg)
                elif reg in attempt.constants:
                    homes[reg] = attempt.constants[reg]
                else:
                    homes[reg] = Slot(4)
        _spill(routine, homes, essential)
    names = {reg: machine for reg in attempt.values if (machine := attempt.machine(reg))}
    for node in routine.nodes:
        for op in node.ops:
            op.rename(names, names)
            op.fresh = False
        node.ops = [op for op in node.ops if not (op.is_copy and op.sources[0] is op.dest)]
