"""Replaces the loops that can be pipelined, and says of every loop what became of it."""

from collections.abc import Callable

from target_sim.c62x import isa
from target_sim.c62x.backend import flow
from target_sim.c62x.backend.code import (
    ALLOCATABLE,
    CALL,
    LOOP,
    PREDICATES,
    STACK_POINTER,
    Node,
    Op,
    Routine,
    add_constant,
    find_shape,
    move,
)
from target_sim.c62x.backend.ir import Control, Guard, Loop, Reg, Symbol
from target_sim.c62x.backend.liveness import Liveness
from target_sim.c62x.backend.memory import Tracker
from target_sim.c62x.backend.pipeline import feedback, lifetimes, relief
from target_sim.c62x.backend.pipeline.body import Body, extract
from target_sim.c62x.backend.pipeline.check import agrees
from target_sim.c62x.backend.pipeline.counting import Trips, count_trips
from target_sim.c62x.backend.pipeline.expand import Expansion
from target_sim.c62x.backend.pipeline.rehearsal import Rehearsal
from target_sim.c62x.backend.pipeline.search import search
from target_sim.c62x.backend.simplify import coalesce, propagate_copies, remove_dead_code

MAX_OPS = 160
_USUAL_TRIPS = 32


def pipeline_loops(routine: Routine, opt: int, reserved: set[Reg], new_label: Callable[[], str]) -> None:
    if not (loops := _candidates(routine, opt)):
        return
    for loop in loops:
        loop.pipeline(reserved, new_label)
    for loop in loops:
        propagate_copies(loop.preheader)
    flow.tidy(routine)
    remove_dead_code(routine)
    if not routine.returns_twice:
        coalesce(routine)


def rehearse_loop(routine: Routine, reserved: set[Reg], longest: int) -> Rehearsal | None:
    """Only the search, for the routine's one loop, and up to an interval of `longest`."""
    for loop in _candidates(routine, 2):
        if found := loop.prepare():
            trips, body, control = found
            least, usual = _expected_trips(trips, loop.node.loop)
            return Rehearsal(body, control, reserved, search(body, control, reserved, usual, least, longest))
    return None


def _candidates(routine: Routine, opt: int) -> list["_Loop"]:
    nests = flow.find_loops(routine)
    before = flow.predecessors(routine.nodes)
    candidates = []
    for nest in nests:
        facts = nest.header.loop
        if facts and facts.remainder:
            continue
        if obstacle := _obstacle(nest, opt):
            nest.header.feedback = feedback.refused(routine, facts, *obstacle) if facts else None
        else:
            candidates.append((nest.header, flow.preheader(routine, nest, before)))
    if not candidates:
        return []
    liveness, constants = Liveness(routine.nodes), routine.constants()
    return [_Loop(routine, node, preheader, constants, liveness) for node, preheader in candidates]


def _obstacle(nest: flow.Nest, opt: int) -> tuple[str, Op | None] | None:
    """What rules out pipelining at a glance, and where."""
    ops = [op for node in nest.nodes for op in node.ops]
    if not nest.innermost:
        return feedback.OUTER, None
    if call := next((op for op in ops if op.kind == CALL), None):
        return feedback.CALLS, call
    if opt < 2:
        return feedback.LEVEL, None
    if len(nest.nodes) > 1:
        branches = [node.end for node in nest.nodes if node.end and nest.header not in node.successors]
        return feedback.BRANCHES, next(iter(branches), None)
    if control := next((op for op in ops if op.name == "MVC" or op.dest is STACK_POINTER), None):
        return feedback.CONTROL, control
    if not ops or ops[-1].name != "B":
        return feedback.UNCOUNTED, None
    return (feedback.LARGE, None) if len(ops) > MAX_OPS else None


class _Loop:
    def __init__(
        self, routine: Routine, node: Node, preheader: Node, constants: dict[Reg, Op], liveness: Liveness
    ) -> None:
        self.routine, self.node, self.preheader, self.constants = routine, node, preheader, constants
        self.location = node.ops[-1].location
        self.exit = node.successors[node.successors[0] is node]
        self.live_in, self.live_out = liveness.at_start[node], liveness.at_start[self.exit]

    def prepare(self) -> tuple[Trips, Body, list[Op]] | None:
        """The count, the body and the operations that control it; or else the feedback says why not."""
        live_in, live_out = self.live_in, self.live_out
        routine, node, facts = self.routine, self.node, self.node.loop
        entry = Tracker(routine, self.constants)
        entry.places(self.preheader.ops)
        trips = count_trips(routine, node, entry, self.constants)
        if not trips:
            node.feedback = (
                feedback.refused(routine, facts, feedback.UNCOUNTED, node.ops[-1]) if facts else None
            )
            return None
        body = extract(routine, node, entry, self.constants, live_in, live_out)
        if not body.ops:
            node.feedback = feedback.refused(routine, facts, feedback.EMPTY, None) if facts else None
            return None
        counter = Reg()
        control = [
            Op("SUB", (counter, trips.step), counter, Guard(counter), self.location),
            Op("B", (Symbol(""),), None, Guard(counter), self.location),
        ]
        if any(place.stride is None for place in body.places.values()):
            hopeful = extract(routine, node, entry, self.constants, live_in, live_out, hopeful=True)
            if hopeful.promises and _bound(hopeful, control) < _bound(body, control):
                body = hopeful
        relief.hold_constants(body, control)
        return trips, body, control

    def pipeline(self, reserved: set[Reg], new_label: Callable[[], str]) -> None:
        routine, node, facts = self.routine, self.node, self.node.loop
        if not (found := self.prepare()):
            return
        trips, body, control = found
        least, usual = _expected_trips(trips, facts)
        outcome = facts.rehearsal.outcome_for(body, control, reserved) if facts and facts.rehearsal else None
        outcome = outcome or search(body, control, reserved, usual, least)
        if not (plan := outcome.plan):
            node.feedback = feedback.report(routine, facts, body, outcome, guarded=False) if facts else None
            return
        expansion = Expansion(plan, new_label())
        known = trips.count if isinstance(trips.count, int) else None
        pipeline = expansion.unrolled(known) if known and known <= plan.min_trips else expansion.looped()
        pipeline.stalls = plan.stalls
        ops = expansion.enclose(routine, pipeline, self.constants)
        guarded = known is None and plan.min_trips > least
        start = self.start_counter(trips, expansion, guarded) if pipeline.kernel else []
        test = self.test([start] * guarded + [promise.test(self.location) for promise in body.promises])
        if not agrees(node.ops[:-1], ops, expansion, known, self.live_out, self.constants):
            raise routine.refusal(
                f"the pipeline for the loop at {self.location} fails its check", "Build with opt=1."
            )
        pipeline.feedback = feedback.report(routine, facts, body, outcome, guarded) if facts else None
        if test:
            _keep_test(test[-1].reads[0], next(op for op in ops if op.kind == LOOP))
        if routine.mask_interrupts:
            ops = _masked(ops)
        fast = Node(ops, [self.exit], depth=node.depth - 1)
        routine.nodes.append(fast)
        self.preheader.ops += test if guarded else start + test
        self.preheader.successors = [node, fast] if test else [fast]
        node.cold, node.loop = True, None

    def test(self, tests: list[list[Op]]) -> list[Op]:
        """Runs them all, and branches to the plain loop unless the last result of each is zero."""
        if not tests:
            return []
        ops, failed = list(tests[0]), tests[0][-1].writes[0]
        for more in tests[1:]:
            ops += [*more, Op("OR", (failed, more[-1].writes[0]), failed := Reg(), None, self.location)]
        return [*ops, Op("B", (), None, Guard(failed), self.location)]

    def start_counter(self, trips: Trips, expansion: Expansion, guarded: bool) -> list[Op]:
        """With `guarded`, the last result is set for counts that the pipeline cannot run."""
        location, step, count = self.location, trips.step, trips.count
        if isinstance(count, int):
            return [move(isa.sext(count - expansion.uncounted_trips, 32), expansion.counter, location)]
        ops = list(trips.setup)
        if trips.zero_means_one and expansion.plan.min_trips == 1:
            ops += [
                move(count, count := Reg(), location),
                move(step, count, location, Guard(count, negated=True)),
            ]
        ops += add_constant(count, -expansion.uncounted_trips * step, expansion.counter, location)
        if guarded:
            limit: int | Reg = expansion.plan.min_trips * step
            if not find_shape("CMPLTU", (count, limit), count):
                ops.append(move(limit, limit := Reg(), location))
            ops.append(Op("CMPLTU", (count, limit), Reg(), None, location))
        return ops


def _bound(body: Body, control: list[Op]) -> int:
    recurrence, _ = lifetimes.recurrence_bound(len(body.ops), body.edges())
    return max(recurrence, lifetimes.resource_bound(body.ops + control))


def _keep_test(test: Reg, loop: Op) -> None:
    """If a predicate is to spare, keep the test for the plain loop, so that the prolog can start under it."""
    regs, predicates = set(loop.reads + loop.writes), loop.pipeline.predicates()
    for side in (1, 0):
        spare = sum(reg.side == side for reg in PREDICATES) - sum(reg.side == side for reg in predicates)
        if spare and sum(reg.side == side for reg in regs) < len(ALLOCATABLE[side]) - 3:
            test.side, loop.uses = side, (*loop.uses, test)
            loop.refresh()
            return


def _expected_trips(trips: Trips, facts: Loop | None) -> tuple[int, int]:
    """The least count, and a likely one."""
    if isinstance(trips.count, int):
        return trips.count, trips.count
    least = facts.min_trips if facts else 1
    return least, min(max(least, _USUAL_TRIPS), (facts and facts.max_trips) or 1 << 30)


def _masked(ops: list[Op]) -> list[Op]:
    """With GIE clear: an interrupt would let results land while their registers are still in use."""
    csr, location = Control("CSR"), ops[-1].location
    old, off, enabled, now, restored = (Reg() for _ in range(5))
    steps = [("MVC", (csr,), old), ("AND", (-2, old), off), ("AND", (1, old), enabled), ("MVC", (off,), csr)]
    undoing = [("MVC", (csr,), now), ("OR", (now, enabled), restored), ("MVC", (restored,), csr)]
    before, after = ([Op(*step, None, location) for step in part] for part in (steps, undoing))  # type: ignore[arg-type]
    return [*before, *ops, *after]
