"""Chooses how far to unroll an inner loop and which accesses to widen, by trying them."""

from collections import Counter, defaultdict
from collections.abc import Callable
from math import ceil, log2
from typing import NamedTuple

from target_sim.c62x.compiler.accesses import Accesses, is_plain
from target_sim.c62x.compiler.affine import Affine
from target_sim.c62x.compiler.aliasing import pointer_name
from target_sim.c62x.compiler.balancing import relieve_shifters
from target_sim.c62x.compiler.estimate import CONTROL, Estimate, estimate
from target_sim.c62x.compiler.facts import Facts
from target_sim.c62x.compiler.flow import Loop
from target_sim.c62x.compiler.graph import Graph
from target_sim.c62x.compiler.narrowing import drop_extensions
from target_sim.c62x.compiler.nodes import MOST, Block, Node, walk
from target_sim.c62x.compiler.reductions import balance_sums, find_reductions
from target_sim.c62x.compiler.rehearsal import rehearse
from target_sim.c62x.compiler.replication import Replica, exits_of
from target_sim.image import Note

_FACTORS = (2, 3, 4, 8, 16)
_REHEARSED_OPERATIONS = 64
_DOUBT, _USUAL_MISS = 1.05, 1.25
"""Factors on an estimate: what it must beat a rehearsed loop by, and how far out it may well be."""
_WORTHWHILE = 1.05
"""What a larger factor must hope to gain, for its code and the time to compile it."""
_ALWAYS_TRIED_OPERATIONS = 28
"""A small loop may miss its estimate by a whole cycle in two, so it needs rivals."""
_MOST_OPERATIONS = 64
"""Beyond this the pipeliner is slow, and runs out of registers."""
_USUAL_TRIPS, _USUAL_NESTED_TRIPS = 400, 64
_BANK_RISK_CYCLES = 0.1
"""For each packet with two accesses, which may meet in a bank however well they are scheduled."""
_FEW_LOOPS, _SIZE_COST, _MOST_SIZE_COST = 12, 0.007, 0.15
"""With each further loop in a function, doubling a loop's code has to gain that much more: an unrolled loop
takes about 1 KB of the 64 on the chip, and the time to compile goes with the size."""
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
    untried: set[str]
    """The fields of `Plan` that would make a difference."""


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
    def __init__(self, graph: Graph, loop: Loop, facts: Facts, loop_count: int) -> None:
        """`loop_count` is the whole function's."""
        self.size_cost = 1 + min(_MOST_SIZE_COST, _SIZE_COST * max(0, loop_count - _FEW_LOOPS))
        self.graph, self.make, self.loop, self.facts = graph, graph.make, loop, facts
        self.trips = loop.notes.trips
        observed = [node.args[0] for node in exits_of(loop)]
        self.reductions = find_reductions(Affine(self.make, loop), loop, observed)
        self.ways = 1

    def run(self) -> None:
        loop, notes = self.loop, self.loop.notes
        trials = [self.attempt(Plan(1))]
        # Two accumulators put one on each side of the chip; a slower recurrence takes more.
        self.ways = max(1, 2 * min(2, trials[0].estimate.recurrence_cycles) // max(1, len(self.reductions)))
        accesses = Accesses(self.make, loop.header, loop)
        serial = accesses.is_serial()
        if notes.requested_unroll and notes.requested_unroll <= (self.trips.most or MOST):
            basic = self.attempt(Plan(notes.requested_unroll)) if notes.requested_unroll > 1 else trials[0]
            trials = [basic] if notes.remainder else self.variants(basic)
        elif not serial:
            trials = self.variants(trials[0])
            for factor in _FACTORS:
                smallest = min(trial.estimate.operations / trial.plan.factor for trial in trials)
                if (
                    factor > (self.trips.most or MOST)
                    or (smallest - 2 / factor) * factor > 1.2 * _MOST_OPERATIONS
                ):
                    break
                fits = factor.bit_count() == 1 or self.trips.multiple % factor == 0
                cheap = smallest * factor <= _ALWAYS_TRIED_OPERATIONS and self.size_cost == 1
                if fits and (
                    cheap
                    or _WORTHWHILE * self.prospect(trials, factor) < min(trial.cycles for trial in trials)
                ):
                    larger = self.variants(self.attempt(Plan(factor)))
                    trials += [trial for trial in larger if trial.estimate.operations <= _MOST_OPERATIONS]
        best = self.choose(trials)
        assert best.replica.header.notes
        best.replica.header.notes.advice += () if serial else self.advice(best, accesses)
        best.replica.install()

    def choose(self, trials: list[Trial]) -> Trial:
        """The estimate is a bound. A loop loses much by missing it, so the pipeliner has the last word."""
        proven: set[Plan] = set()
        failed: set[Plan] = set()
        budget = _REHEARSED_OPERATIONS
        while True:
            best, *others = sorted(trials, key=lambda t: t.cycles * (1 if t.plan in proven else _DOUBT))
            if best.plan in failed:
                return min(trials, key=lambda trial: trial.estimate.operations)
            if best.plan in proven or not others or budget <= 0:
                return best
            bound, factor = best.estimate, best.plan.factor
            budget -= max(bound.operations, _REHEARSED_OPERATIONS // 4)
            # A longer interval would lose to the next best, even if that missed its own bound a little.
            rival = min(trial.cycles * (1 if trial.plan in proven else _USUAL_MISS) for trial in others)
            longest = ceil(bound.likely_cycles)
            while self.cycles(factor, bound, longest + 1) < rival:
                longest += 1
            assert best.replica.header.notes
            rehearsal = best.replica.header.notes.rehearsal = rehearse(best.replica, longest)
            if not (interval := rehearsal and rehearsal.cycles):
                interval = 2 * longest
                failed.add(best.plan)
            proven.add(best.plan)
            trials[trials.index(best)] = best._replace(cycles=self.cycles(factor, bound, interval))

    def prospect(self, trials: list[Trial], factor: int) -> float:
        """The fewest cycles to be hoped for from a larger factor, going by the largest so far."""
        last = trials[-1].plan.factor
        scale, hopes = factor / last, []
        for bound in (trial.estimate for trial in trials if trial.plan.factor == last):
            needs = Counter({units: int(count * scale) for units, count in (bound.needs - CONTROL).items()})
            # Until four elements are moved at once, the further ones may come in the same words.
            accesses = needs[frozenset("D")] = int(bound.accesses * (scale if last >= 4 else 1))
            larger = bound._replace(needs=needs + CONTROL, accesses=accesses)
            hopes.append(self.cycles(factor, larger, larger.interval_cycles))
        return min(hopes)

    def variants(self, basic: Trial) -> list[Trial]:
        trials = [basic]
        if basic.estimate.accesses < 1.3 * basic.estimate.interval_cycles:
            return trials
        for change in ({"reuse_loads": True}, {"widen_loads": True}, {"merge_stores": True}):
            if set(change) <= basic.untried:
                trials.append(self.attempt(basic.plan._replace(**change)))
        if {"widen_loads", "merge_stores"} <= basic.untried:
            trials.append(self.attempt(basic.plan._replace(widen_loads=True, merge_stores=True)))
        return trials

    def attempt(self, plan: Plan) -> Trial:
        make, facts = self.make, self.facts
        replica = Replica(self.graph, self.loop, plan.factor, self.reductions, min(plan.factor, self.ways))
        accesses = Accesses(make, replica.header, replica.loop)

        def settled() -> Accesses:
            if all(node.forward is None for node in replica.header.code):
                return accesses
            replica.scratch.refresh()
            return Accesses(make, replica.header, replica.loop)

        accesses.reuse_within()
        if plan.reuse_loads:
            (accesses := settled()).reuse_loaded()
        (accesses := settled()).widen_loads(
            facts, bool if plan.widen_loads else only_multiplied(replica.scratch.blocks)
        )
        if plan.merge_stores:
            (accesses := settled()).merge_stores(facts)
        (accesses := settled()).hoist_invariants()
        untried = (accesses := settled()).opportunities(facts)
        accesses.use_pointers(facts)
        drop_extensions(replica.scratch)
        replica.scratch.refresh()
        balance_sums(make, replica.loop, set(Affine(make, replica.loop).steps))
        bound = estimate(make, replica.loop)
        if relieve_shifters(make, replica.loop, bound):
            bound = estimate(make, replica.loop)
        return Trial(self.cycles(plan.factor, bound, bound.likely_cycles), plan, replica, bound, untried)

    def cycles(self, factor: int, bound: Estimate, interval_cycles: float) -> float:
        """For the whole loop, with a typical trip count if its own is unknown. Larger code counts against it."""
        trips = self.trips
        count = max(
            trips.least, min(trips.most or 1 << 31, _USUAL_NESTED_TRIPS if self.loop.parent else _USUAL_TRIPS)
        )
        interval_cycles += _BANK_RISK_CYCLES * max(0, bound.accesses - interval_cycles)
        total = count / factor * interval_cycles * (1 + bound.operations / 500) + bound.depth_cycles
        if trips.multiple % factor:
            left = count % factor if trips.least == trips.most else (factor - 1) / 2
            total += _LEFTOVER_CYCLES + left * max(6, bound.depth_cycles - interval_cycles // 2)
        return total * self.size_cost ** log2(factor)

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
                f"loads and stores limit this loop; if it starts on word-aligned addresses in "
                f"{', '.join(names)}, promise that alignment with _nassert((int){names[0].split()[0]} % 4 == 0) "
                "or __builtin_assume_aligned, and it can move a word at a time"
            )
        if self.trips.multiple % (factor := best.plan.factor):
            texts.append(
                f"unrolled {factor} times, with a slow loop for what is left over; if the trip count is a multiple "
                f"of {factor}, say so with #pragma MUST_ITERATE({factor}, , {factor})"
            )
        return tuple(Note(text, location.file, location.line) if location else Note(text) for text in texts)
