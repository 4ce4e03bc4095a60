"""Writes out a plan as prolog, kernel and epilog, with the code that leads into them and out of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from target_sim.c62x.backend.code import BRANCH_CYCLES, Op, Routine, add_constant, move
from target_sim.c62x.backend.ir import Address, Reg, Symbol
from target_sim.c62x.backend.pipeline.plan import Plan
from target_sim.c62x.backend.timeline import Timeline
from target_sim.image import LoopFeedback

Timed = list[tuple[int, Op]]


@dataclass(eq=False)
class Pipeline:
    """Finished code, which the register allocator sees as one operation.

    A loop with a known count that is too short for a kernel is all prolog.
    """

    label: str
    feedback: LoopFeedback | None
    prolog: Timed
    prolog_cycles: int
    kernel: Timed = field(default_factory=list)
    interval: int = 0
    epilog: Timed = field(default_factory=list)
    counter: Reg | None = None
    temporaries: list[Reg] = field(default_factory=list)
    """The registers that bring nothing in and take nothing out."""
    stalls: float = 0.0
    """Bank stalls to be expected in each trip."""

    def ops(self) -> dict[Op, None]:
        return {op: None for _, op in (*self.prolog, *self.kernel, *self.epilog)}

    def rename(self, names: Mapping[Reg, Reg]) -> None:
        for op in self.ops():
            op.rename(names, names)
        self.counter = self.counter and names.get(self.counter, self.counter)
        self.temporaries = [names.get(reg, reg) for reg in self.temporaries]

    def predicates(self) -> set[Reg]:
        return {op.guard.reg for op in self.ops() if op.guard}

    def lead_times(self) -> dict[Reg, int]:
        """How long before the kernel each register is first read."""
        return {reg: self.prolog_cycles - cycle for cycle, op in reversed(self.prolog) for reg in op.reads}

    def place(self, line: Timeline) -> None:
        start = line.prolog(self.prolog, self.prolog_cycles, self.counter)
        if self.kernel:
            line.kernel(self.label, start + self.prolog_cycles, self.kernel, self.interval)
            line.fix(self.epilog, line.floor)
        else:
            line.labels[start].append(self.label)


class Expansion:
    def __init__(self, plan: Plan, label: str) -> None:
        self.plan, self.label = plan, label
        self.variants: dict[tuple[Op, int], Op] = {}
        self.counter = plan.colours[plan.decrement.writes[0]]
        self.first_branch = plan.fill + plan.interval - BRANCH_CYCLES
        """When the branch issues that ends the kernel's first pass."""

    @property
    def uncounted_trips(self) -> int:
        """By how many trips the counter starts below the loop's count."""
        return self.plan.min_trips - (self.plan.fill + self.plan.decrement_slot < self.first_branch)

    def instance(self, op: Op, iteration: int = 0, trips: int = 1) -> Op:
        plan, lead = self.plan, 0
        pointer = plan.pointers.get(op)
        if pointer:
            lead = max(0, min(iteration + plan.lead(op, pointer.leader), trips)) - iteration
        if (op, lead) not in self.variants:
            self.variants[op, lead] = new = op.copy()
            if pointer and op is pointer.leader:
                new.address = Address(pointer.reg, pointer.step, "post")
            elif pointer:
                new.address = Address(pointer.reg, plan.displacement(op, lead))
            elif op is plan.branch:
                new.sources = (Symbol(self.label),)
            new.rename(plan.colours, plan.colours)
        return self.variants[op, lead]

    def flat(self, trips: int) -> Timed:
        """Every operation of a whole run."""
        plan = self.plan
        timed = [
            (time + iteration * plan.interval, self.instance(op, iteration, trips))
            for iteration in range(trips)
            for op, time in plan.times.items()
        ]
        return sorted(timed, key=lambda each: each[0])

    def unrolled(self, trips: int) -> Pipeline:
        timed = self.flat(trips)
        return Pipeline(self.label, None, timed, timed[-1][0] + 1)

    def looped(self) -> Pipeline:
        """The shortest run has one pass through the kernel; a longer one differs only in having more."""
        plan = self.plan
        fill, interval = plan.fill, plan.interval
        timed = self.flat(plan.min_trips)
        end = fill + interval
        timed += [(time, self.instance(plan.branch)) for time in range(self.first_branch, end, interval)]
        slot = fill + plan.decrement_slot
        timed += [
            (time, self.instance(plan.decrement))
            for time in range(slot, min(self.first_branch, slot) - 1, -interval)
        ]
        timed.sort(key=lambda each: each[0])
        start = timed[0][0]
        return Pipeline(
            self.label,
            None,
            [(time - start, op) for time, op in timed if time < fill],
            fill - min(start, fill),
            [(time - fill, op) for time, op in timed if fill <= time < end],
            interval,
            [(time - end, op) for time, op in timed if time >= end],
            self.counter,
        )

    def enclose(self, routine: Routine, pipeline: Pipeline, constants: Mapping[Reg, Op]) -> list[Op]:
        """The pipeline as an operation, between the copies of what goes in and what comes out."""
        plan, body = self.plan, self.plan.body
        location = plan.branch.location
        before = [*body.setup, *self._inputs(constants)]
        after = [move(plan.colours.get(reg, reg), body.outer[reg], location) for reg in body.results]
        for reg, stream in body.moved.items():
            last = next(each for each in plan.pointers.values() if each.stream.pointer is stream.pointer)
            gap = stream.offset - last.stream.offset - stream.stride
            after += add_constant(plan.colours[last.reg], gap, reg, location)
        for pair in plan.pairs:
            routine.pairs.update(dict.fromkeys(pair, pair))
        touched = dict.fromkeys(reg for op in pipeline.ops() for reg in op.reads + op.writes)
        entering = {reg for op in before for reg in op.writes} | {self.counter}
        leaving = {reg for op in after for reg in op.reads}
        uses = tuple(reg for reg in touched if reg in entering or reg.number is not None)
        defs = tuple(dict.fromkeys(reg for op in pipeline.ops() for reg in op.writes))
        pipeline.temporaries = [reg for reg in defs if reg not in uses and reg not in leaving]
        whole = Op("LOOP", (), None, None, location, uses=uses, defs=defs)
        whole.pipeline = pipeline
        return [op for op in (*before, whole, *after) if not (op.is_copy and op.reads[0] is op.dest)]

    def _inputs(self, constants: Mapping[Reg, Op]) -> Iterator[Op]:
        plan, body = self.plan, self.plan.body
        location, written = plan.branch.location, body.written()
        for pointer in dict.fromkeys(plan.pointers.values()):
            yield from add_constant(
                pointer.stream.pointer, pointer.stream.offset, plan.colours[pointer.reg], location
            )
        for (_, elements), reg in plan.steps.items():
            yield move(elements, plan.colours[reg], location)
        for reg, outer in body.outer.items():
            if (
                reg in plan.colours
                and (reg in body.carried or reg not in written)
                and plan.colours[reg] is not self.counter
            ):
                made = constants.get(outer)
                if made and not made.guard:
                    yield Op(made.name, made.sources, plan.colours[reg], None, made.location)
                else:
                    yield move(outer, plan.colours[reg], location)
