"""Tries placements on the simulator, in the order that the model suggests."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import product
from typing import NamedTuple

from target_sim.errors import Error
from target_sim.files import is_elf
from target_sim.memory.values import Address
from target_sim.placement.model import Model
from target_sim.placement.problem import CE_BYTES, LARGE_BYTES, Choice, Problem
from target_sim.placement.snapshot import Snapshot
from target_sim.run import Run

MAX_RUNS, MIN_RUNS = 300, 12
MAX_CYCLES = 150_000_000
"""Simulated in all, unless `MIN_RUNS` take more. The limits are counts, so the answer is repeatable."""
MAX_LINKS = 8
"""Each arrangement of the globals is another program, which the simulator has to translate anew."""
MAX_ROUNDS = 40
MAX_ENUMERATED = 4
"""Arrays for which every choice of regions is tried on the C6211."""
_TRUST = 0.5

Attempt = Callable[[Mapping[str, str]], Run]


class Trial(NamedTuple):
    place: dict[str, str]
    run: Run
    cycles: int


class Search:
    def __init__(
        self,
        attempt: Attempt,
        arguments: Snapshot,
        place: Mapping[str, str],
        progress: Callable[[int], None] | None,
    ) -> None:
        self._attempt, self._arguments, self._progress = attempt, arguments, progress
        self.runs = self._cycles = 0
        self.changed_results = 0
        """Placements that were set aside since the kernel then computes something else."""
        self.finished = True
        """False if a limit ended the search."""
        self.before, self._outputs = self._simulate(dict(place))
        self.best = self.before
        self._links: set[frozenset[tuple[str, str]]] = set()
        self._tried: dict[Choice, Trial | None] = {}

    def _simulate(self, place: dict[str, str]) -> tuple[Trial, object]:
        """Also gives all that the call computed."""
        self.runs += 1
        if self._progress:
            self._progress(self.runs)
        try:
            run = self._attempt(place)
            result = None if isinstance(run.result, Address) else repr(run.result)
            outputs = result, run.output, self._arguments.contents()
        finally:
            self._arguments.restore()
        assert run.cycles is not None
        self._cycles += run.cycles
        return Trial(place, run, run.cycles), outputs

    def _try(self, place: dict[str, str]) -> Trial | None:
        """None if the placement does not fit, or if the kernel fails or gives other results with it."""
        try:
            trial, outputs = self._simulate(place)
        except Error:
            return None
        if outputs != self._outputs:
            self.changed_results += 1
            return None
        return trial

    def _has_budget(self) -> bool:
        self.finished = self.runs < MIN_RUNS or (self.runs < MAX_RUNS and self._cycles < MAX_CYCLES)
        return self.finished

    def run(self, keep: Collection[str], element_bytes: Mapping[str, int]) -> None:
        self._place_code(keep)
        self._problem = problem = Problem(self.best.run, self.best.place, keep, element_bytes)
        self._model = model = Model(problem)
        self._choice = problem.start
        self._tried[problem.start] = self.best
        model.learn(self.best.run, problem.start)
        for _ in range(MAX_ROUNDS):
            choice = model.best(self._choice)
            if choice in self._tried or not self._has_budget():
                break
            self._blame_skews(choice, self._try_choice(choice))
        while self._polish():
            pass
        self._simplify()
        if problem.board.caches:
            self._try_every_region()

    def _place_code(self, keep: Collection[str]) -> None:
        """If code has spilt to external memory, give the fast memory to the functions that run most."""
        run = self.best.run
        board, program = run.board, run.program
        home = next((name for name in board.layout.prefer if board.regions[name].code), "")
        sizes = {each.name: each for each in run.memory.symbols if each.kind == "function"}
        hot = [
            each
            for each in run.functions
            if each.name in sizes and each.name not in keep and "$" not in each.name
        ]
        if (
            home not in ("ipram", "l2")
            or is_elf(program.sources[0])
            or all(sizes[each.name].region == home for each in hot)
        ):
            return
        place, room = dict(self.best.place), board.regions[home].size_bytes
        for function in sorted(hot, key=lambda each: -each.instructions / sizes[each.name].size_bytes):
            # With padding, and a trampoline or two.
            if (size_bytes := sizes[function.name].size_bytes + 96) <= room:
                place[function.name], room = home, room - size_bytes
        if (trial := self._try(place)) and trial.cycles < self.best.cycles:
            self.best = trial

    def _try_choice(self, choice: Choice) -> Trial | None:
        self._tried[choice] = None
        self._links.add(frozenset(self._problem.linked_place(choice).items()))
        try:
            trial = self._tried[choice] = self._try(self._problem.place(choice))
        except Error:
            trial = None
        if trial:
            self._model.learn(
                trial.run, choice if self._problem.board.caches else self._problem.choice_of(trial.run)
            )
            if trial.cycles < self.best.cycles:
                self.best, self._choice = trial, choice
        if len(self._links) >= MAX_LINKS:
            self._model.frozen = self._choice
        return trial

    def _extra_work(self, trial: Trial | None) -> float:
        """Cycles that are not stalls, beyond those of the first run. Polling makes them meaningless."""
        if trial is None:
            return math.inf
        if "transfers" in trial.run.details:
            return 0
        now, before = (each.cycles - sum(each.run.stalls.values()) for each in (trial, self.before))
        return max(now - before, 0)

    def _blame_skews(self, choice: Choice, trial: Trial | None) -> None:
        """Find which arrays need their alignment, by shifting each on its own."""
        known = self._model.skew_cycles
        suspects = [
            (n, spot.skew_bytes)
            for n, spot in enumerate(choice)
            if spot.skew_bytes and (n, spot.skew_bytes) not in known
        ]
        extra = self._extra_work(trial)
        for number, skew in suspects:
            if extra and len(suspects) > 1:
                alone = tuple(
                    spot if n == number else spot._replace(skew_bytes=0) for n, spot in enumerate(choice)
                )
                known[number, skew] = self._extra_work(
                    self._tried[alone] if alone in self._tried else self._try_choice(alone)
                )
            else:
                known[number, skew] = extra
            # What fails on a halfword boundary fails on every other, and on odd bytes.
            for other in self._problem.items[number].skews[1:]:
                if known[number, skew] and other & -other <= skew & -skew:
                    known.setdefault((number, other), known[number, skew])

    def _polish(self) -> bool:
        """Try small changes, for what the model leaves out: SDRAM rows, cache sets and transfers."""
        stalls = self.best.run.stalls
        avoidable = sum(stalls.values()) - stalls.get("fetch", 0) + self._extra_work(self.best)
        rated = ((self._model.cycles(each, _TRUST), each) for each in self._model.neighbours(self._choice))
        before = self.best
        for cycles, choice in sorted(rated, key=lambda pair: pair[0]):
            if cycles >= avoidable or self.best is not before:
                break
            relinks = frozenset(self._problem.linked_place(choice).items()) not in self._links
            if choice not in self._tried and not (relinks and len(self._links) >= MAX_LINKS):
                if not self._has_budget():
                    break
                self._try_choice(choice)
        return self.best is not before

    def _simplify(self) -> None:
        """Offsets that only name a bank are easier to read, and still hold when sizes change."""
        if self._choice == self._problem.start:
            return
        short = self._problem.place(self._choice, exact=False)
        bare = {key: text for key, text in short.items() if key != "stack" or key in self.before.place}
        near = {key: text.replace(f"+{CE_BYTES:#x}", "") for key, text in bare.items()}
        self._adopt_first([near, bare, short])
        # Once one global moves, all have an entry, though the small ones may do as well without.
        small = {item.key for item in self._problem.items if item.linked and item.size_bytes < LARGE_BYTES}
        if idle := (small & self.best.place.keys()) - self.before.place.keys():
            self._adopt_first([{key: text for key, text in self.best.place.items() if key not in idle}])

    def _try_every_region(self) -> None:
        """Cache misses depend on every address at once, which the model cannot follow. Few arrays need none."""
        problem = self._problem
        keys = [item.key for item in problem.items if item.key and item.kind == "argument"]
        regions = dict.fromkeys(area.region for area in (problem.chip, *problem.external))
        for choice in product(regions, repeat=len(keys)) if len(keys) <= MAX_ENUMERATED else ():
            if not self._has_budget():
                return
            trial = self._try(self.before.place | dict(zip(keys, choice, strict=True)))
            if trial and trial.cycles < self.best.cycles:
                self.best = trial

    def _adopt_first(self, places: Iterable[dict[str, str]]) -> None:
        """The first that is no slower."""
        for items in dict.fromkeys(tuple(place.items()) for place in places):
            if (trial := self._try(dict(items))) and trial.cycles <= self.best.cycles:
                self.best = trial
                return
