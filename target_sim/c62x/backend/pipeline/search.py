"""Looks for the shortest interval at which a loop can be partitioned, scheduled and given registers."""

from dataclasses import dataclass, field
from random import Random

from target_sim.c62x.backend.code import BRANCH_CYCLES, Op
from target_sim.c62x.backend.dependences import Edge
from target_sim.c62x.backend.ir import Reg
from target_sim.c62x.backend.pipeline import lifetimes
from target_sim.c62x.backend.pipeline.body import Body
from target_sim.c62x.backend.pipeline.modulo import Scheduler
from target_sim.c62x.backend.pipeline.partition import Partition, fits
from target_sim.c62x.backend.pipeline.plan import Plan, finish

LIFETIMES, SIDES, SLOTS, REGISTERS = "lifetimes", "sides", "slots", "registers"
"""Why an interval was missed."""

_STEPS_AN_INTERVAL, _STEPS_A_LOOP = 7000, 24000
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
        self.crowded = False
        resource_bound = lifetimes.resource_bound(body.ops + control)
        self.outcome = Outcome(resource_bound, *lifetimes.recurrence_bound(len(body.ops), body.edges()))

    def cost(self, plan: Plan) -> float:
        """Cycles for the whole loop; the check for a short count takes a few."""
        return (
            (plan.interval + plan.stalls) * (self.trips - 1)
            + plan.length
            + 2 * (plan.min_trips > self.min_trips)
        )

    def run(self) -> Outcome:
        outcome = self.outcome
        interval = bound = max(outcome.resource_bound, outcome.recurrence_bound)
        longest = sum(op.shape.latency for op in self.body.ops) + BRANCH_CYCLES
        while interval <= longest and not (
            outcome.plan and interval >= outcome.plan.interval + outcome.plan.stalls
        ):
            hurried = self.steps > _STEPS_A_LOOP
            if hurried and (outcome.plan or self.steps > 2 * _STEPS_A_LOOP):
                break
            if miss := self.try_interval(interval, self.steps + _STEPS_AN_INTERVAL // (1 + 3 * hurried)):
                outcome.misses[interval] = miss
            interval += 1 + max(interval // 12, (interval - bound) // 3)
        return outcome

    def try_interval(self, interval: int, limit: int) -> str:
        """Returns why no plan came of it."""
        graph = lifetimes.relieve(self.body, interval, self.control)
        self.steps += 4 * len(self.body.ops)
        if not graph:
            return LIFETIMES
        size = len(graph.body.ops) + len(self.control)
        partition = Partition(graph, self.control, interval, self.random)
        miss, found, misfits = SIDES, 0, 0
        for round_number in range(12):
            steps = min(12 + 8 * misfits + size // 3, 40) * len(partition.free)
            self.steps += steps // 2 + 4 * size
            if partition.anneal(steps, self.crowded):
                body, control = partition.apply()
                sided = lifetimes.relieve(body, interval, control)
                scheduler = sided and Scheduler(sided, control, interval, self.random)
                if scheduler and fits(sum(scheduler.needs), interval):
                    plans, miss = self.schedule(scheduler, round_number, miss)
                    found += plans
            else:
                misfits += 1
            best = self.outcome.plan
            if self.steps > limit or misfits > 2 + 2 * (miss != SIDES) or found >= 6:
                break
            if best and found and not best.stalls:
                break
        return "" if found else miss

    def schedule(self, scheduler: Scheduler, round_number: int, miss: str) -> tuple[int, str]:
        """A few attempts with one partition: how many gave a plan, and why the others did not."""
        interval, size, found = scheduler.interval, len(scheduler.ops), 0
        accesses = sum(op.address is not None for op in scheduler.ops)
        for spare, strict in (
            (interval - 1, True),
            (interval + 1 + round_number, True),
            (interval + 1 + round_number, False),
        ):
            if not strict and (found or (self.outcome.plan and round_number)):
                continue
            if not scheduler.attempt(spare, strict and accesses > 1, 4 * size + 10):
                miss = miss if miss == REGISTERS else SLOTS
                continue
            scheduler.tighten()
            self.steps += 3 * size
            if not (plan := finish(scheduler, self.reserved)):
                miss, self.crowded = REGISTERS, True
                continue
            found += 1
            if not self.outcome.plan or self.cost(plan) < self.cost(self.outcome.plan):
                self.outcome.plan = plan
            if not plan.stalls:
                break
        self.steps += scheduler.steps
        return found, miss


def search(body: Body, control: list[Op], reserved: set[Reg], trips: int, min_trips: int) -> Outcome:
    """`trips` is a guess, which weighs the interval against the time to fill and drain the pipeline."""
    return _Search(body, control, reserved, trips, min_trips).run()
