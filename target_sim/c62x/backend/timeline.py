"""Packs operations on machine registers into execute packets, along one path through the code.

A conditional branch off the path is an `_Exit`. Its delay slots take later operations: those whose results
the other path ignores as they are, and any other under the opposite guard.
"""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

from target_sim.c62x import packets
from target_sim.c62x.backend import dependences, memory, shapes
from target_sim.c62x.backend.code import (
    BRANCH_CYCLES,
    END,
    LOAD,
    STACK_POINTER,
    STORE,
    Op,
    Routine,
    inverse,
    move,
    registers,
)
from target_sim.c62x.backend.ir import Guard, Reg

Issue = tuple[Op, int]
"""An operation and the side of its unit."""
Timed = Sequence[tuple[int, Op]]
_NEVER = 1 << 30


def crossing(op: Op, side: int) -> int:
    """The index into a shape's `needs` for running on a side."""
    if op.address:
        return (op.writes if op.dest else op.reads)[0].side or 0
    return sum(1 << i for i, source in enumerate(op.sources) if type(source) is Reg and source.side != side)


def placements(op: Op) -> list[tuple[int, int]]:
    """Each side on which an operation can run, with what it takes there."""
    home = registers(op.address.base if op.address else op.dest)
    sides = (home[0].side or 0,) if home else (1, 0) if op.side is None else (op.side,)
    found = [(side, need) for side in sides if (need := op.shape.needs[side][crossing(op, side)])]
    assert found, f"{op} has no form for these sides"
    return found


def _match_units(choices: Sequence[str], taken: str = "") -> str | None:
    """A different unit for each instruction, from those that it can use."""
    if len(taken) == len(choices):
        return taken
    attempts = (_match_units(choices, taken + unit) for unit in choices[len(taken)] if unit not in taken)
    return next(filter(None, attempts), None)


def assign_units(issues: Sequence[Issue]) -> list[str]:
    """A unit's letter for each instruction of a packet."""
    units = []
    for side in (0, 1):
        ops = [op for op, where in issues if where == side]
        found = _match_units(
            ["".join(op.shape.spellings[0 if op.address else crossing(op, side)]) for op in ops]
        )
        assert found is not None, f"no units for {ops}"
        units.append(iter(found))
    return [next(units[side]) for _, side in issues]


def operand_reads(op: Op) -> tuple[Reg, ...]:
    """The reads that count towards the limit for one register in one packet."""
    reads = op.reads[len(op.uses) : len(op.reads) - bool(op.guard)]
    return reads * 2 if op.shape.doubles else reads


def overreads(reads: Sequence[Reg], more: Sequence[Reg]) -> bool:
    return any(reads.count(reg) + more.count(reg) > packets.MAX_READS for reg in more)


@dataclass(slots=True)
class _Exit:
    cycle: int
    guard: Guard
    live: Container[Reg]
    """At its target."""
    known_from: int
    known_until: int = _NEVER
    """The cycles in which the guard's register holds the condition."""

    @property
    def taken(self) -> int:
        return self.cycle + BRANCH_CYCLES


class Timeline:
    def __init__(self, routine: Routine) -> None:
        self.routine = routine
        self.packets: dict[int, list[Issue]] = defaultdict(list)
        self.labels: dict[int, list[str]] = defaultdict(list)
        self.used: dict[int, int] = defaultdict(lambda: shapes.EMPTY)
        self.reads: dict[int, list[Reg]] = defaultdict(list)
        self.ready: dict[Reg, int] = {}
        self.touched: dict[Reg, int] = {}
        """The last cycle in which an operation that reads or writes a register issues."""
        self.accesses: list[tuple[int, Op]] = []
        self.exits: list[_Exit] = []
        self.branches: set[int] = set()
        self.floor = 0
        self.done = 0
        """The cycle by which everything so far has issued and written its result."""

    @property
    def length(self) -> int:
        return max([self.done, self.floor] + [each.taken for each in self.exits])

    def earliest(self, op: Op) -> int:
        """By its dependences on what has been placed."""
        cycle = self.floor
        for reg in op.reads[len(op.uses) :]:
            cycle = max(cycle, self.ready.get(reg, 0))
        for reg in op.writes if op.kind < END else ():
            cycle = max(cycle, self.touched.get(reg, 0), self.ready.get(reg, 0) - op.latency(reg) + 1)
        if op.address or op.dest is STACK_POINTER:
            for when, other in self.accesses:
                if when >= cycle and self.conflict(other, op):
                    cycle = when + dependences.memory_latency(other, op)
        return cycle

    def conflict(self, first: Op, second: Op) -> bool:
        if not second.address:
            return self.routine.exposed_frame
        if first.access.volatile and second.access.volatile:
            return True
        return STORE in (first.kind, second.kind) and memory.may_alias(self.routine, first, second)

    def room(self, op: Op, cycle: int, options: list[tuple[int, int]]) -> tuple[int, int] | None:
        used = self.used[cycle]
        for side, need in options:
            if not used + need & shapes.FULL:
                reads = self.reads[cycle]
                return None if len(reads) > 2 and overreads(reads, operand_reads(op)) else (side, need)
        return None

    def shield(self, op: Op, cycle: int) -> Guard | bool:
        """What lets an operation run while exits are pending: nothing (True), a guard, or nothing will do."""
        guard = None
        for each in self.exits:
            if cycle >= each.taken:
                continue
            spare = op.is_harmless and cycle + op.shape.latency <= each.taken
            if spare and not any(reg in each.live for reg in op.writes):
                continue
            if op.guard == inverse(each.guard) and each.known_from <= cycle <= each.known_until:
                continue
            if guard or op.guard or not each.known_from <= cycle <= each.known_until:
                return False
            guard = inverse(each.guard)
        return guard or True

    def commit(self, op: Op, cycle: int, place: tuple[int, int], shield: Guard | bool = True) -> None:
        if isinstance(shield, Guard):
            op = op.copy()
            op.guard = shield
            op.refresh()
        self.packets[cycle].append((op, place[0]))
        self.used[cycle] += place[1]
        self.reads[cycle] += operand_reads(op)
        for reg in op.reads[len(op.uses) :] + op.writes:
            self.touched[reg] = max(self.touched.get(reg, 0), cycle)
        self.done = max(self.done, cycle + 1)
        if op.kind >= END:
            self.branches.add(cycle)
            return
        for reg in op.writes:
            self.ready[reg] = max(self.ready.get(reg, 0), cycle + op.latency(reg))
            self.done = max(self.done, self.ready[reg])
            for each in self.exits:
                if reg is each.guard.reg:
                    each.known_until = min(each.known_until, cycle)
        if op.kind in (LOAD, STORE):
            self.accesses.append((cycle, op))

    def put(self, op: Op, cycle: int, places: Mapping[Op, memory.Place] | None = None) -> int:
        """In the first cycle from `cycle` that has room."""
        options = placements(op)
        for each in self.exits:
            if each.guard.reg in op.writes:
                cycle = max(cycle, self.touched[each.guard.reg])
        while True:
            place = self.room(op, cycle, options)
            if place and op.address and places:
                beside = [other for other, _ in self.packets[cycle] if other in places]
                place = (
                    None if any(memory.bank_conflicts(other, op, places) > 0.8 for other in beside) else place
                )
            if place and (shield := self.shield(op, cycle)):
                self.commit(op, cycle, place, shield)
                return cycle
            cycle += 1

    def schedule(self, ops: list[Op], end: Op | None) -> None:
        """A stretch of operations, the most urgent first."""
        self.accesses = [each for each in self.accesses if each[0] >= self.floor]
        self.exits = [each for each in self.exits if each.taken > self.floor]
        edges, height, places = dependences.plan(self.routine, ops, end)
        earliest = [self.earliest(op) for op in ops]
        following = defaultdict(list)
        for edge in edges:
            following[edge.first].append(edge)
        for index in sorted(range(len(ops)), key=lambda index: -height[index]):
            cycle = self.put(ops[index], earliest[index], places)
            for edge in following[index]:
                earliest[edge.second] = max(earliest[edge.second], cycle + edge.latency)
        self.floor = max(self.floor, self.done - 4 * BRANCH_CYCLES)

    def barrier(self, op: Op) -> None:
        """CSR.SAT appears a cycle after a saturated result, and interrupts stop a cycle after GIE is cleared."""
        control = op.name == "MVC"
        self.floor = (
            self.put(op, self.length + (control and op.writes != ())) + 1 + (control and not op.writes)
        )

    def disarm(self, guard: Guard, cycle: int) -> int:
        """The first cycle from `cycle` for a branch under `guard`, which a taken exit must not let through.

        Where it saves time, each pending exit makes the guard fail.
        """
        pending = [each for each in self.exits if each.taken > cycle]
        safe = max([cycle] + [each.taken for each in pending])
        steps, when = [], max(self.floor, self.ready.get(guard.reg, 0), self.touched.get(guard.reg, 0))
        when = max([when] + [each.taken for each in self.exits if guard.reg in each.live])
        for each in pending:
            op = move(int(guard.negated), guard.reg, None, each.guard)
            when = max(when, each.known_from)
            while not (place := self.room(op, when, placements(op))):
                when += 1
            if guard.reg is each.guard.reg or when > each.known_until:
                return safe
            steps.append((op, when, place))
            when += 1
        if when >= safe:
            return safe
        for step in steps:
            self.commit(*step)
        return max(cycle, when)

    def branch_off(self, op: Op, live: Container[Reg]) -> None:
        """A conditional branch to a block where `live` are live."""
        assert op.guard
        cycle = max([self.earliest(op), self.done - BRANCH_CYCLES] + [each.cycle + 1 for each in self.exits])
        cycle = self.disarm(op.guard, cycle)
        while cycle in self.branches or not (place := self.room(op, cycle, placements(op))):
            cycle += 1
        self.commit(op, cycle, place)
        self.exits.append(_Exit(cycle, op.guard, live, self.ready.get(op.guard.reg, 0)))
        self.floor = max(self.floor, cycle - BRANCH_CYCLES)

    def leave(self, op: Op) -> None:
        """A jump, call or return; what follows starts when it has been taken."""
        cycle = max([self.earliest(op), self.done - BRANCH_CYCLES] + [each.cycle for each in self.exits])
        self.floor = self.put(op, cycle) + BRANCH_CYCLES
        self.exits = []

    def prolog(self, ops: Timed, cycles: int, counter: Reg | None) -> int:
        """Slide a finished schedule as far back as it fits, and return where it starts.

        With a `counter`, a kernel follows after `cycles`, and everything else has to be over by then.
        """
        start = max([self.floor] + [self.earliest(op) - offset for offset, op in ops])
        if counter:
            start = max(start, self.length - cycles)
            if primers := [offset for offset, op in ops if op.kind == END]:
                start = self.disarm(Guard(counter), start + primers[0]) - primers[0]
                start = max(
                    [start] + [self.earliest(op) - offset for offset, op in ops if counter in op.reads]
                )
        while not (steps := self.fit(ops, start)) and ops:
            start += 1
        for step in steps:
            self.commit(*step)
        return start

    def fit(self, ops: Timed, start: int) -> list[tuple[Op, int, tuple[int, int], Guard | bool]]:
        steps: list[tuple[Op, int, tuple[int, int], Guard | bool]] = []
        used: dict[int, int] = {}
        reads: dict[int, list[Reg]] = {}
        overwritten: dict[Reg, int] = {}
        for offset, op in ops:
            cycle = start + offset
            place = placements(op)[0]
            used[cycle] = used.get(cycle, self.used[cycle]) + place[1]
            shield = cycle not in self.branches if op.kind == END else self.shield(op, cycle)
            if not shield or used[cycle] & shapes.FULL:
                return []
            if self.reads[cycle]:
                if overreads(reads.setdefault(cycle, list(self.reads[cycle])), operand_reads(op)):
                    return []
                reads[cycle] += operand_reads(op)
            guard = shield if isinstance(shield, Guard) else op.guard
            for each in self.exits:
                relied_on = guard == inverse(each.guard) and cycle < each.taken
                if relied_on and overwritten.get(each.guard.reg, cycle) < cycle and op.kind != END:
                    return []
            for reg in op.writes:
                overwritten.setdefault(reg, cycle)
            steps.append((op, cycle, place, shield))
        return steps

    def kernel(self, label: str, start: int, ops: Timed, cycles: int) -> None:
        self.labels[start].append(label)
        self.fix(ops, start)
        self.floor, self.exits = start + cycles, []

    def fix(self, ops: Timed, start: int) -> None:
        """Place a finished schedule where nothing else is."""
        for offset, op in ops:
            self.commit(op, start + offset, placements(op)[0])
