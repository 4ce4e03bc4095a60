"""Looks for the shortest interval at which a loop can be partitioned, scheduled and given registers."""

import math
from dataclasses import dataclass, field
from random import Random

from target_sim.c62x.backend.code import ALLOCATABLE, BRANCH_CYCLES, PREDICATES, Op
from target_sim.c62x.backend.dependences import Edge
from target_sim.c62x.backend.ir import Reg
from target_sim.c62x.backend.pipeline import lifetimes, relief
from target_sim.c62x.backend.pipeline.body import Body
from target_sim.c62x.backend.pipeline.lifetimes import Graph
from target_sim.c62x.backend.pipeline.modulo import Scheduler
from target_sim.c62x.backend.pipeline.partition import Partition
from target_sim.c62x.backend.pipeline.plan import Plan, finish

LIFETIMES, SIDES, SLOTS, REGISTERS = "lifetimes", "sides", "slots", "registers"
"""Why an interval was missed."""

_PATIENCE, _POLISH = 40, 2
"""Steps for each operation."""
_CROWDED, _HOPELESS = 16, 36
"""Registers that are taken all the time, and registers that the partition expects to need."""
_STEPS_AN_INTERVAL, _STEPS_A_LOOP = 6000, 20000
"""Effort is counted in steps, not seconds, so that the code never depends on the machine that compiles it."""


@dataclass
class Outcome:
    resource_bound: int
    recurrence_bound: int
    chain: list[Edge]
    """The tightest recurrence."""
    plan: Plan | None = None
    misses: dict[int, str] = field(default_factory=dict)


class _Search:
    def __init__(self, body: Body, control: list[Op], reserved: set[Reg], trips: int, min_trips: int) -> None:
        self.body, self.control, self.reserved = body, control, reserved
        self.trips, self.min_trips = trips, min_trips
        self.random = Random(len(body.ops))
        self.steps = 0
        self.shortage = 0.0
        """The registers too many in an average cycle of the last schedule that failed."""
        self.tried: set[int] = set()
        self.short_of_predicates = self.was_tight = False
        self.evictions = int(relief.steady_registers(body) >= _CROWDED)
        """One more than the invariants to evict. From 1, registers count for more in the partition."""
        resource_bound = lifetimes.resource_bound(body.ops + control)
        self.outcome = Outcome(resource_bound, *lifetimes.recurrence_bound(len(body.ops), body.edges()))

    def cost(self, plan: Plan) -> float:
        """Cycles for the whole loop; the check for a short count takes a few."""
        return (
            (plan.interval + plan.stalls) * (self.trips - 1)
            + plan.length
            + 2 * (plan.min_trips > self.min_trips)
        )

    def run(self, longest: int | None) -> Outcome:
        """Up from the bound in growing strides, then down again through the intervals that those passed over."""
        outcome = self.outcome
        interval = bound = max(outcome.resource_bound, outcome.recurrence_bound)
        longest = longest or sum(op.shape.latency for op in self.body.ops) + BRANCH_CYCLES
        while interval <= longest and interval < self.best_interval and self.steps < 2 * _STEPS_A_LOOP:
            self.try_interval(interval)
            interval += 1 + max(interval // 12, (interval - bound) // 3, int(interval * self.shortage / 20))
        while outcome.plan and self.steps < _STEPS_A_LOOP:
            interval = outcome.plan.interval - 1
            if interval < bound or interval in self.tried:
                break
            self.try_interval(interval)
        return outcome

    @property
    def best_interval(self) -> float:
        plan = self.outcome.plan
        return plan.interval + plan.stalls if plan else math.inf

    def try_interval(self, interval: int) -> None:
        self.tried.add(interval)
        self.shortage = 0.0
        body = self.eased(interval)
        miss = self.try_body(body, interval)
        if (
            miss == REGISTERS
            and self.shortage < 3
            and len((easier := self.eased(interval)).ops) > len(body.ops)
            and self.steps < _STEPS_A_LOOP
        ):
            miss = self.try_body(easier, interval) and miss
        if miss:
            self.outcome.misses[interval] = miss

    def eased(self, interval: int) -> Body:
        body = relief.copy_guards(self.body, interval) if self.short_of_predicates else self.body
        return (
            relief.evict_invariants(body, interval, self.control, self.evictions - 1)
            if self.evictions
            else body
        )

    def try_body(self, body: Body, interval: int) -> str:
        """Returns why no plan came of it."""
        # The longer the interval, the less a miss costs.
        effort = _STEPS_AN_INTERVAL * 8 // max(8, interval)
        limit = self.steps + effort // (1 + 3 * (self.steps > _STEPS_A_LOOP))
        self.steps += len(body.ops)
        if not (graph := lifetimes.relieve(body, interval, self.control)):
            return REGISTERS if len(body.ops) > len(self.body.ops) else LIFETIMES
        partition = Partition(graph, self.control, interval, self.random)
        miss, found, misfits, loosen = SIDES, 0, 0, self.was_tight
        for _ in range(8):
            steps = min(8 + 8 * misfits + len(graph.body.ops) // 5, 30) * len(partition.free)
            self.steps += steps // 2 + len(graph.body.ops)
            fits = partition.anneal(steps, self.evictions > 0)
            if (needed := partition.registers) > _HOPELESS:
                self.shortage = needed - sum(map(len, ALLOCATABLE))
                self.evictions += int(self.shortage)
                self.short_of_predicates |= partition.predicates > len(PREDICATES)
                return "" if found else REGISTERS
            if fits:
                why = self.schedule(*partition.apply(), interval, loosen)
                found, miss = found + (not why), why or miss
                if why == SLOTS:
                    loosen, self.was_tight = not loosen or interval >= 8, interval >= 8
            else:
                misfits += 1
            hopeless = misfits > 2 + (miss != SIDES) or (miss == REGISTERS and self.shortage > 1)
            if (
                self.steps > limit
                or hopeless
                or found >= (1 if interval == 1 else 4 if interval < 6 else 2)
                or self.best_interval == interval
            ):
                break
        return "" if found else miss

    def schedule(self, body: Body, control: list[Op], interval: int, loosen: bool) -> str:
        """Returns why no plan came of one partition."""
        if not (graph := lifetimes.relieve(body, interval, control)):
            return SIDES
        if loosen:
            graph = self.loosened(graph, control, interval)
        scheduler = Scheduler(graph, control, interval, self.reserved, self.random)
        scheduler.start()
        plan = self.complete(scheduler)
        self.steps += scheduler.state.steps + len(body.ops) // 2
        if plan:
            self.outcome.plan = min(plan, self.outcome.plan or plan, key=self.cost)
            return ""
        self.shortage = scheduler.excess / interval
        short = scheduler.short_of()
        self.evictions += (False in short) * (1 + int(self.shortage) * (self.evictions > 0))
        self.short_of_predicates |= True in short
        return SLOTS if scheduler.state.clashes and self.shortage < 1 else REGISTERS

    def complete(self, scheduler: Scheduler) -> Plan | None:
        size = len(scheduler.ops)
        if not scheduler.repair(_PATIENCE * size):
            return None
        scheduler.polish(_POLISH * size)
        while scheduler.share_registers(_PATIENCE * size):
            if isinstance(plan := finish(scheduler, self.reserved), Plan):
                return plan
            if not scheduler.files[plan]:
                break
            scheduler.withhold(plan)
        return None

    def loosened(self, graph: Graph, control: list[Op], interval: int) -> Graph:
        """With copies of the values that outlive the interval in a schedule that lets them."""
        edges = [edge for edge in graph.edges if not lifetimes.is_reuse(edge)]
        free = Scheduler(
            graph._replace(edges=edges, gaps=graph.true_gaps), control, interval, set(), self.random
        )
        free.start()
        free.polish(3 * _POLISH * len(free.ops))
        self.steps += free.state.steps
        times, true_gaps = free.times, graph.true_gaps
        late = [
            edge
            for edge in graph.edges
            if times[edge.second] + interval * edge.distance < times[edge.first] + edge.latency
            if true_gaps[edge.first, edge.second] == lifetimes.UNRELATED
        ]
        for edges in (late, self.random.sample(late, len(late) // 2)):
            body = graph.body.clone()
            if lifetimes.split(body, edges) and (looser := lifetimes.relieve(body, interval, control)):
                return looser
        return graph


def search(
    body: Body, control: list[Op], reserved: set[Reg], trips: int, min_trips: int, longest: int | None = None
) -> Outcome:
    """`trips` is a guess, which weighs the interval against the time to fill and drain the pipeline."""
    return _Search(body, control, reserved, trips, min_trips).run(longest)
