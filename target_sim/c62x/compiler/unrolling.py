"""Chooses how far to unroll an inner loop and which accesses to widen, by trying them."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from target_sim.c62x.compiler.accesses import Accesses, is_plain
from target_sim.c62x.compiler.affine import Affine
from target_sim.c62x.compiler.aliasing import pointer_name
from target_sim.c62x.compiler.estimate import Estimate, estimate
from target_sim.c62x.compiler.facts import Facts
from target_sim.c62x.compiler.flow import Loop
from target_sim.c62x.compiler.graph import Graph
from target_sim.c62x.compiler.nodes import Block, Node, walk
from target_sim.c62x.compiler.reductions import balance_sums, find_reductions
from target_sim.c62x.compiler.replication import Replica, exits_of
from target_sim.image import Note

_FACTORS = (1, 2, 4, 8, 16)
_MOST_OPERATIONS = 64
"""Beyond this the pipeliner is slow, and runs out of registers."""
_USUAL_TRIPS, _USUAL_NESTED_TRIPS = 400, 64
_LEFTOVER_CYCLES = 10
"""For the tests round a remainder loop."""


class Plan(NamedTuple):
    factor: int
    reuse_loads: bool = False
    widen_loads: bool = False
    """Even those that must then be taken apart again. The multiplier reads either half for nothing."""
    merge_stores: bool = False


class Trial(NamedTuple):
    cycles: float
    plan: Plan
    replica: Replica
    estimate: Estimate


def only_multiplied(blocks: list[Block]) -> Callable[[Node], bool]:
    """Tells whether a load is of a halfword that only multiplies use."""
    users = defaultdict(set)
    for node in walk(
        (node for block in blocks for node in block.pinned()),
        children=lambda n: n.args if not n.block or n.block in blocks else (),
    ):
        for arg in node.args:
            users[arg].add(node.op)
    return lambda load: load.info.size_bytes == 2 and users[load] <= {"MUL", "SMPY", "PRODUCT"}


class Unroller:
    def __init__(self, graph: Graph, loop: Loop, facts: Facts) -> None:
        self.graph, self.make, self.loop, self.facts = graph, graph.make, loop, facts
        self.trips = loop.notes.trips
        induction = Affine(self.make, loop).steps
        found = find_reductions(loop, [node.args[0] for node in exits_of(loop)])
        self.reductions = [reduction for reduction in found if reduction.phis[0] not in induction]
        self.ways = 1

    def run(self) -> None:
        loop, requested = self.loop, self.loop.notes.requested_unroll
        best = plain = self.attempt(Plan(1))
        # Two accumulators put one on each side of the chip; a slower recurrence takes more.
        self.ways = max(1, 2 * min(2, plain.estimate.recurrence_cycles) // max(1, len(self.reductions)))
        accesses = Accesses(self.make, loop.header, loop)
        hopeless = accesses.is_serial() or any(node.op not in ("LOAD", "STORE") for node in loop.header.code)
        factors = (
            (requested,)
            if requested
            else ()
            if hopeless
            else sorted({*_FACTORS, min(3, self.trips.multiple)})
        )
        for factor in factors:
            if factor > (self.trips.most or factor) or (
                factor == 3 and self.trips.multiple % 3 and not requested
            ):
                continue
            if (
                not requested
                and factor > 1
                and best.estimate.operations * factor > 1.3 * _MOST_OPERATIONS * best.plan.factor
            ):
                break
            trials = self.variants(plain if factor == 1 else self.attempt(Plan(factor)))
            fitting = [
                t for t in trials if requested or factor == 1 or t.estimate.operations <= _MOST_OPERATIONS
            ]
            best = min(fitting if requested else [best, *fitting], key=lambda trial: trial.cycles)
        assert best.replica.header.notes
        best.replica.header.notes.advice += () if hopeless else self.advice(best, accesses)
        best.replica.install()

    def variants(self, basic: Trial) -> list[Trial]:
        trials = [basic]
        if basic.estimate.memory_bound:
            for change in ({"reuse_loads": True}, {"widen_loads": True}, {"merge_stores": True}):
                trial = self.attempt(basic.plan._replace(**change))
                trials += [trial] if trial.estimate.accesses < basic.estimate.accesses else []
            if len(trials) > 2 and trials[-1].plan.merge_stores:
                trials.append(self.attempt(trials[-2].plan._replace(merge_stores=True)))
        return trials

    def attempt(self, plan: Plan) -> Trial:
        make, facts = self.make, self.facts
        replica = Replica(self.graph, self.loop, plan.factor, self.reductions, min(plan.factor, self.ways))

        def step(action: Callable[[Accesses], None]) -> None:
            action(Accesses(make, replica.header, replica.loop))
            replica.scratch.refresh()

        step(Accesses.reuse_within)
        if plan.reuse_loads:
            step(Accesses.reuse_loaded)
        wanted = bool if plan.widen_loads else only_multiplied(replica.scratch.blocks)
        step(lambda accesses: accesses.widen_loads(facts, wanted))
        if plan.merge_stores:
            step(lambda accesses: accesses.merge_stores(facts))
        step(Accesses.hoist_invariants)
        step(lambda accesses: accesses.use_pointers(facts))
        balance_sums(make, replica.loop, set(Affine(make, replica.loop).steps))
        bound = estimate(make, replica.loop)
        return Trial(self.cycles(plan.factor, bound, bound.likely_cycles), plan, replica, bound)

    def cycles(self, factor: int, bound: Estimate, interval_cycles: float) -> float:
        """For the whole loop, with a typical trip count if its own is unknown. Larger code counts against it."""
        trips = self.trips
        count = max(
            trips.least, min(trips.most or 1 << 31, _USUAL_NESTED_TRIPS if self.loop.parent else _USUAL_TRIPS)
        )
        total = count / factor * interval_cycles * (1 + bound.operations / 500) + bound.depth_cycles
        if trips.multiple % factor:
            left = count % factor if trips.least == trips.most else (factor - 1) / 2
            total += _LEFTOVER_CYCLES + left * max(6, bound.depth_cycles - interval_cycles // 2)
        return total

    def advice(self, best: Trial, accesses: Accesses) -> tuple[Note, ...]:
        location, texts = self.loop.notes.location, []
        unaligned = {
            pointer_name(node.info.origin) or "the pointer"
            for node, site in accesses.sites.items()
            if is_plain(node)
            and site.stride in (-2, -1, 1, 2)
            and self.facts.congruence(accesses.affine.first(node.args[1]))[0] < 4
        }
        if unaligned and best.estimate.memory_bound:
            names = sorted(unaligned)
            texts.append(
                f"loads and stores limit this loop; if it starts on word-aligned addresses in {', '.join(names)}, "
                f"promise that alignment with _nassert((int){names[0].split()[0]} % 4 == 0) or __builtin_assume_aligned, "
                "and it can move a word at a time"
            )
        if self.trips.multiple % (factor := best.plan.factor):
            texts.append(
                f"unrolled {factor} times, with a slow loop for what is left over; if the trip count is a multiple "
                f"of {factor}, say so with #pragma MUST_ITERATE({factor}, , {factor})"
            )
        return tuple(Note(text, location and location.file, location and location.line) for text in texts)
