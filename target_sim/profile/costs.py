"""Cycles by source line, function and loop."""

from collections import Counter
from functools import cached_property

import numpy as np
from msgspec import Struct

from target_sim.engine import Counters, Counts, Edge
from target_sim.image import Image, Location, LoopFeedback, Symbol
from target_sim.profile.flow import Cycle, find_loops
from target_sim.profile.sources import SourceTexts
from target_sim.toolchain.libc import is_library

STALL_BOUND_SHARE = 0.3
"""Stalls are named as the limit once they take this share of the cycles."""


class Cost(Struct, frozen=True, kw_only=True):
    file: str | None
    line: int | None
    cycles: int
    instructions: int
    stalls: dict[str, int]
    """By cause, largest first; part of `cycles`."""

    @property
    def location(self) -> Location | None:
        return Location(self.file, self.line or 0) if self.file else None


class LineCost(Cost, frozen=True, kw_only=True):
    """Code with no source line is gathered by function, with `file` and `line` None."""

    function: str
    source: str
    """The line's text."""
    library_cycles: int = 0
    """Spent in the C library's functions that the line calls, such as a DSP's floats. Not part of `cycles`."""
    in_library: bool = False
    """Whether the line belongs to one of those functions."""


class FunctionCost(Cost, frozen=True, kw_only=True):
    """`cycles` are the function's own, inlined code included."""

    name: str
    calls: int
    inclusive_cycles: int
    limit: str


class LoopCost(Cost, frozen=True, kw_only=True):
    """`cycles` include inner loops and `call_cycles`; `instructions`, `stalls` and `units` leave calls out."""

    function: str
    address: int
    depth: int
    innermost: bool
    trips: int
    """Passes through the machine code's loop, each of which may do several of the source's iterations."""
    entries: int
    call_cycles: int
    units: dict[str, float]
    """The share of the cycles for which each unit or pipe is busy."""
    limit: str
    feedback: LoopFeedback | None
    """From the C62x scheduler."""


class Profile:
    """Counters joined to an image. Each list is ordered by cycles, largest first."""

    def __init__(self, counters: Counters, image: Image, entry: Symbol, texts: SourceTexts) -> None:
        self.counters, self._image, self._entry, self._texts = counters, image, entry, texts
        edges = counters.edges.reshape(-1, 5)
        self.calls = edges[edges[:, 3] == Edge.CALL]
        self.owners = self._find_owners()
        """The functions that cycles are charged to."""
        self.owner_of = self.owner_indices(counters.addresses)
        self.locations = [image.lines.locate(address) for address in counters.addresses.tolist()]

    def owner_indices(self, addresses: Counts) -> Counts:
        return np.searchsorted([owner.address for owner in self.owners], addresses, "right") - 1

    @cached_property
    def lines(self) -> list[LineCost]:
        groups: dict[Location | int, list[int]] = {}
        for index, (location, owner) in enumerate(zip(self.locations, self.owner_of.tolist(), strict=True)):
            groups.setdefault(location or owner, []).append(index)
        called: Counter[Location | None] = Counter()
        for caller, _, cycles in self.library_calls:
            called[caller] += cycles
        library = {f.name for f in self.functions if f.file and is_library(f.file)}
        costs = []
        for members in groups.values():
            hottest = max(members, key=self.counters.cycles.__getitem__)
            name = self.owners[self.owner_of[hottest]].name
            place = self.locations[hottest]
            source = self._texts.line(place) if place else ""
            own = self._sum(np.array(members), place)
            costs.append(
                LineCost(
                    function=name,
                    source=source,
                    library_cycles=called[place],
                    in_library=name in library,
                    **own,
                )
            )
        return sorted(costs, key=lambda cost: -cost.cycles)

    @cached_property
    def library_calls(self) -> list[tuple[Location, str, int]]:
        """Each call from the user's code into the C library: its line, the function and the cycles there."""
        found = []
        callees = self.owner_indices(self.calls[:, 1]).tolist()
        for (source, target, _, _, cycles), callee in zip(self.calls.tolist(), callees, strict=True):
            caller = self._image.lines.locate(self.counters.branches.get(source, source))
            home = self._image.lines.locate(target)
            if caller and home and not is_library(caller.file) and is_library(home.file):
                found.append((caller, self.owners[callee].name, cycles))
        return found

    @cached_property
    def functions(self) -> list[FunctionCost]:
        edges, total = self.counters.edges.reshape(-1, 5), int(self.counters.cycles.sum())
        callers, callees = self.owner_indices(edges[:, 0]), self.owner_indices(edges[:, 1])
        is_call = edges[:, 3] == Edge.CALL
        starts = np.isin(edges[:, 1], [owner.address for owner in self.owners])
        enters = is_call | ((edges[:, 3] == Edge.JUMP) & starts & (callers != callees))  # or a tail call
        outermost = self.owner_indices(np.array([self._entry.address]))[0]
        namesakes = Counter(owner.name for owner in self.owners)  # statics in several files
        costs = []
        for index in np.unique(self.owner_of).tolist():
            members, name = np.flatnonzero(self.owner_of == index), self.owners[index].name
            signature = self._image.signatures.get(name) if namesakes[name] == 1 else None
            declared = Location(signature.file, signature.line or 0) if signature and signature.file else None
            own = self._sum(members, declared or self.locations[members[0]])
            called = int(edges[is_call & (callers == index) & (callees != index), 4].sum())
            costs.append(
                FunctionCost(
                    name=name,
                    calls=int(edges[enters & (callees == index), 2].sum()) + int(index == outermost),
                    inclusive_cycles=total if index == outermost else min(own["cycles"] + called, total),
                    limit=_limit(own["cycles"], own["stalls"], self._unit_shares(members), None),
                    **own,
                )
            )
        return sorted(costs, key=lambda cost: -cost.cycles)

    @cached_property
    def loops(self) -> list[LoopCost]:
        return [cost for cost, _ in self.loop_bodies]

    @cached_property
    def loop_bodies(self) -> list[tuple[LoopCost, Counts]]:
        """Each loop with the indices of its instructions."""
        found = find_loops(self.counters, self._entry.address)
        children: dict[int | None, list[Cycle]] = {}
        for loop in found:
            children.setdefault(loop.parent, []).append(loop)
        costs = [
            (self._loop(loop, children.get(index, [])), loop.instructions) for index, loop in enumerate(found)
        ]
        return sorted(costs, key=lambda pair: -pair[0].cycles)

    def _loop(self, loop: Cycle, inner: list[Cycle]) -> LoopCost:
        addresses = self.counters.addresses
        own = np.setdiff1d(
            loop.instructions, [index for child in inner for index in child.instructions.tolist()]
        )
        own_addresses = set(addresses[own].tolist())
        feedback = next((item for item in self._image.loops if item.address in own_addresses), None)
        location = (
            Location(feedback.file, feedback.line)
            if feedback
            else self._texts.loop_head(self.locations[loop.latch])
        )
        total = self._sum(loop.instructions, location)
        units = self._unit_shares(loop.instructions)
        limit = _limit(total["cycles"], total["stalls"], units, feedback)
        owner = self.owner_of[loop.header]
        calls = self.calls[np.isin(self.calls[:, 0], addresses[loop.instructions])]
        calls = calls[self.owner_indices(calls[:, 1]) != owner]
        call_cycles = int(calls[:, 4].sum())
        if call_cycles > total["cycles"]:
            limit = f"calls to {self.owners[self.owner_indices(calls[:, 1])[calls[:, 4].argmax()]].name}"
        elif 2 * self.counters.cycles[own].sum() < total["cycles"]:
            limit = "its inner loops"
        total["cycles"] += call_cycles
        return LoopCost(
            function=self.owners[owner].name,
            address=int(addresses[loop.header]),
            depth=loop.depth,
            innermost=not inner,
            trips=loop.trips,
            entries=loop.entries,
            call_cycles=call_cycles,
            units=units,
            limit=limit,
            feedback=feedback,
            **total,
        )

    def _sum(self, members: Counts, location: Location | None) -> dict:
        """The fields of `Cost` for some instructions."""
        return {
            "file": location and location.file,
            "line": location and location.line,
            "cycles": int(self.counters.cycles[members].sum()),
            "instructions": int(self.counters.executed[members].sum()),
            "stalls": stall_totals(self.counters, members),
        }

    def _unit_shares(self, members: Counts) -> dict[str, float]:
        cycles = max(int(self.counters.cycles[members].sum()), 1)
        return {
            unit: round(int(busy[members].sum()) / cycles, 4) for unit, busy in self.counters.units.items()
        }

    def _find_owners(self) -> list[Symbol]:
        """Functions, and labels that were called: assembly seldom marks its local functions as such."""
        called = {self._entry.address, *self.calls[:, 1].tolist()}
        symbols = [
            s
            for s in self._image.symbols
            if s.kind == "function" or (s.kind == "label" and s.address in called)
        ]
        # Of several names for one address the last wins: the one called, else a public one.
        symbols.sort(key=lambda s: (s == self._entry, s.kind == "function", not s.local, -s.name.count("_")))
        by_address = {0: Symbol("(no symbol)", 0, 0, "function")} | {s.address: s for s in symbols}
        return [by_address[address] for address in sorted(by_address)]


def stall_totals(counters: Counters, members: Counts | slice = slice(None)) -> dict[str, int]:
    """The causes that cost something, largest first."""
    totals = ((cause, int(cycles[members].sum())) for cause, cycles in counters.stalls.items())
    return dict(sorted((item for item in totals if item[1]), key=lambda item: -item[1]))


def _limit(
    cycles: int, stalls: dict[str, int], units: dict[str, float], feedback: LoopFeedback | None
) -> str:
    if stalls and sum(stalls.values()) >= STALL_BOUND_SHARE * cycles:
        cause = next(iter(stalls))
        return f"{cause} stalls ({stalls[cause] / cycles:.0%})"
    if feedback and feedback.limit:
        return feedback.limit
    busiest = max(units, key=units.__getitem__, default=None)
    if busiest and units[busiest] >= 0.5:
        return f"{busiest} busy {units[busiest]:.0%}"
    return "latency or issue rate: no unit is half busy"
