"""Stall cycles as a sum over buffers and pairs of buffers, learnt from runs.

Whatever has not been measured is taken to be as cheap as it can be. So the model's best choice is either
new, and worth a run, or already confirmed, and then no other choice can beat it.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

from target_sim.memory.space import ALIGN_BYTES
from target_sim.placement.problem import WORD_BYTES, Area, Choice, Item, Problem, Spot
from target_sim.run import Run

MAX_NODES = 12_000
_L2_LINE_BYTES = 128
_LEAST_SHARE = 0.4
"""Of a buffer's stalls in one external memory that it keeps in any other."""
_MOVE_CYCLES = 1e-3
"""Breaks ties in favour of aligned arrays, and of globals that stay where they are."""


class Model:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.frozen: Choice | None = None
        """If set, globals stay where this has them."""
        self.skew_cycles: dict[tuple[int, int], float] = {}
        """What an item's bank offset costs besides stalls, as when it breaks word loads."""
        self._stalls: dict[tuple[int, Area], float] = {}
        self._pairs: dict[tuple[int, int], dict[tuple[object, ...], int]] = {}
        self._own = [0] * len(problem.items)
        """Each item's bank conflicts with itself."""
        self._nodes = 0

    def learn(self, run: Run, choice: Choice) -> None:
        items = self.problem.items
        index = {item.name: number for number, item in enumerate(items)}
        conflicts: dict[tuple[int, int], int] = {}
        for entry in run.details["bank_conflicts"]:
            if all(name in index for name in entry["buffers"]):
                first, second = sorted(index[name] for name in entry["buffers"])
                conflicts[first, second] = conflicts.get((first, second), 0) + entry["cycles"]
        for (first, second), cycles in conflicts.items():
            if first == second:
                self._own[first] = cycles
            elif key := self._relation(choice[first], choice[second]):
                self._pairs.setdefault((first, second), {})[key] = cycles
        stalls = {buffer.name: buffer.stall_cycles or 0 for buffer in run.memory.buffers}
        for number, (item, spot) in enumerate(zip(items, choice, strict=True)):
            if not spot.area.on_chip or self.problem.board.caches:
                key = number, spot.area
                self._stalls[key] = min(self._stalls.get(key, math.inf), stalls.get(item.name, 0))

    def _relation(self, first: Spot, second: Spot) -> tuple[object, ...]:
        """All that decides whether two buffers meet in a bank; empty if they cannot."""
        across = self.problem.chip in (first.area, second.area)
        if not (first.area.on_chip and second.area.on_chip) or (first.area != second.area and not across):
            return ()
        distance = (second.skew_bytes - first.skew_bytes) % ALIGN_BYTES
        return (distance, first.skew_bytes % 2, *((first.area, second.area) if across else ()))

    def area_cycles(self, number: int, area: Area) -> float:
        item, board = self.problem.items[number], self.problem.board
        moved = _MOVE_CYCLES * (item.linked and area != self.problem.start[number].area)
        if (number, area) in self._stalls:
            return self._stalls[number, area] + moved
        if area.on_chip:
            return self._own[number] + moved
        memory = board.emif.sbsram if area.region == "sbsram" else board.emif.sdram
        least = (
            item.read_bytes * memory.read.stall_cycles + item.written_bytes * memory.write.stall_cycles
        ) / WORD_BYTES
        if board.caches:
            least = (
                min(item.read_bytes + item.written_bytes, item.size_bytes)
                / _L2_LINE_BYTES
                * memory.read.stall_cycles
            )
        seen = (self._stalls.get((number, other), 0) for other in self.problem.external)
        # A transfer's time is in no buffer's stalls, so a buffer that the CPU never touches stays put.
        idle = _MOVE_CYCLES * (area != self.problem.start[number].area)
        return max(least, _LEAST_SHARE * max(seen, default=0)) + moved + idle

    def _spot_cycles(self, number: int, spot: Spot, others: Sequence[tuple[int, Spot]]) -> float:
        cycles = self.skew_cycles.get((number, spot.skew_bytes), 0) + _MOVE_CYCLES * bool(spot.skew_bytes)
        return cycles + sum(self._pair_cycles(other, where, number, spot) for other, where in others)

    def _pair_cycles(self, other: int, where: Spot, number: int, spot: Spot) -> int:
        known = self._pairs.get((other, number))
        return known.get(self._relation(where, spot), 0) if known else 0

    def _costs(self, number: int, spots: Sequence[Spot], others: Sequence[tuple[int, Spot]]) -> list[float]:
        """Of each of an item's spots on chip. The search asks often, so each term is worked out once."""
        terms = self._terms.setdefault(number, {})
        if None not in terms:
            terms[None] = [self.area_cycles(number, s.area) + self._spot_cycles(number, s, ()) for s in spots]
        for other in others:
            if other not in terms:
                terms[other] = [self._pair_cycles(*other, number, spot) for spot in spots]
        return list(map(sum, zip(terms[None], *map(terms.__getitem__, others), strict=True)))

    def cycles(self, choice: Choice, trust: float = 1) -> float:
        """`trust` scales the stalls of external memory and caches, which depend on what lies nearby."""
        placed = list(enumerate(choice))
        return sum(
            trust * self.area_cycles(number, spot.area) + self._spot_cycles(number, spot, placed[:number])
            for number, spot in placed
        )

    def _fixed(self, number: int) -> Spot | None:
        item = self.problem.items[number]
        if not item.key:
            return self.problem.start[number]
        return self.frozen[number] if self.frozen and item.linked else None

    def _chip_spots(self, number: int, every_skew: bool = False) -> list[Spot]:
        problem = self.problem
        if fixed := self._fixed(number):
            return [fixed]
        skews = (
            problem.items[number].skews if every_skew or any(number in pair for pair in self._pairs) else (0,)
        )
        spots = [Spot(block, skew) for skew in skews for block in problem.blocks]
        return (
            spots
            if problem.chip in problem.blocks
            else [*spots, *(Spot(problem.chip, skew) for skew in skews)]
        )

    def best(self, known: Choice) -> Choice:
        """The cheapest choice that a bounded search finds, or `known`."""
        self._best, self._bound, self._nodes = known, self.cycles(known), 0
        problem, count = self.problem, len(self.problem.items)
        self._terms: dict[int, dict[tuple[int, Spot] | None, list[float]]] = {}
        self._options = []
        for number in range(count):
            fixed = self._fixed(number)
            areas = [fixed.area] if fixed else [problem.blocks[0], *problem.external]
            self._options.append(sorted((self.area_cycles(number, area), area) for area in areas))
        self._least = [
            sum(options[0][0] for options in self._options[number:]) for number in range(count + 1)
        ]
        self._choose_memory([], 0, problem.room(problem.chip))
        return self._best

    def _choose_memory(self, areas: list[Area], cycles: float, chip_bytes: int) -> None:
        """First on chip or in which external memory, for every item."""
        problem, number = self.problem, len(areas)
        self._nodes += 1
        if cycles + self._least[number] >= self._bound - _MOVE_CYCLES / 2 or self._nodes > MAX_NODES:
            return
        if number == len(problem.items):
            outside = {n: self._fixed(n) or Spot(area) for n, area in enumerate(areas) if not area.on_chip}
            inside = [(n, self._chip_spots(n)) for n in range(number) if n not in outside]
            cycles = sum(self.area_cycles(n, spot.area) for n, spot in outside.items())
            least = [min(self.area_cycles(n, spot.area) for spot in spots) for n, spots in inside]
            self._choose_banks(outside, inside, least, [], cycles + sum(least), self._nodes + MAX_NODES // 2)
            return
        item = problem.items[number]
        for cost, area in self._options[number]:
            if area.on_chip:
                if item.size_bytes <= chip_bytes:
                    self._choose_memory([*areas, area], cycles + cost, chip_bytes - item.size_bytes)
            elif self._fixed(number) or problem.fits(self._in(area, [*areas, area])):
                self._choose_memory([*areas, area], cycles + cost, chip_bytes)

    def _in(self, area: Area, areas: Sequence[Area]) -> list[tuple[Item, Spot]]:
        return [
            (item, Spot(area)) for item, own in zip(self.problem.items, areas, strict=False) if own == area
        ]

    def _choose_banks(
        self,
        outside: dict[int, Spot],
        inside: Sequence[tuple[int, Sequence[Spot]]],
        least: Sequence[float],
        placed: list[tuple[int, Spot]],
        cycles: float,
        last_node: int,
    ) -> None:
        """Then the block and bank of each item that is on chip."""
        items = self.problem.items
        if len(placed) == len(inside):
            spots = outside | dict(placed)
            self._best, self._bound = tuple(spots[number] for number in range(len(items))), cycles
            return
        number, candidates = inside[len(placed)]
        base = cycles - least[len(placed)]
        self._nodes += 1
        costs = [base + cost for cost in self._costs(number, candidates, placed)]
        for cost, position in sorted(zip(costs, range(len(costs)), strict=True)):
            if cost >= self._bound - _MOVE_CYCLES / 2 or self._nodes > last_node:
                return
            extended = [*placed, (number, candidates[position])]
            if self.problem.fits([(items[n], spot) for n, spot in extended]):
                self._choose_banks(outside, inside, least, extended, cost, last_node)

    def neighbours(self, choice: Choice) -> Iterator[Choice]:
        """One item moved, or two exchanged."""
        problem = self.problem
        movable = [number for number in range(len(choice)) if not self._fixed(number)]
        cached = bool(problem.board.caches)
        changes: list[dict[int, Spot]] = []
        for number in movable:
            skews = problem.items[number].skews if cached else (0,)
            outside = (Spot(area, skew) for area in problem.external for skew in skews)
            changes += [{number: spot} for spot in (*self._chip_spots(number, cached), *outside)]
        for first, second in combinations(movable, 2):
            if choice[first].area != choice[second].area:
                changes.append({first: Spot(choice[second].area), second: Spot(choice[first].area)})
        for change in changes:
            changed = tuple(change.get(number, spot) for number, spot in enumerate(choice))
            if problem.fits(list(zip(problem.items, changed, strict=True))):
                yield changed
