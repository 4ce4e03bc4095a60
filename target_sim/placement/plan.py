"""`place`, and the plan that it returns."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from board_models.c62x import C62xBoard
from target_sim.boards import BoardLike
from target_sim.errors import ArgumentError
from target_sim.files import PathName, is_elf, write_file
from target_sim.machine import Placement
from target_sim.memory.space import block_of
from target_sim.placement.command_file import linker_command
from target_sim.placement.problem import place_text
from target_sim.placement.search import Attempt, Search
from target_sim.placement.snapshot import Snapshot
from target_sim.placement.tiles import TileEstimate, estimate_double_buffering
from target_sim.profile.footprint import Allocation
from target_sim.program import Program, build
from target_sim.report.document import Block, Code, Document, Lane, Reportable, Section, Strips, Table
from target_sim.report.run import cycles_by_cause
from target_sim.report.units import format_bytes, format_seconds
from target_sim.report.views import memory_map, stacked
from target_sim.run import Run, plain

SCHEMA = 1


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Reportable):
    place: dict[str, str]
    """The best placement found, ready to pass to `call`."""
    after: Run
    before: Run
    before_place: dict[str, str]
    runs: int
    double_buffering: TileEstimate | None
    """For data that stays in external memory."""
    notes: Sequence[str]

    def __repr__(self) -> str:
        return f"<Plan for {self.after.function}: {self.place}, {self.before.cycles} to {self.cycles} cycles>"

    @property
    def cycles(self) -> int:
        assert self.after.cycles is not None
        return self.after.cycles

    def save_linker_command(self, path: PathName) -> None:
        """Write the layout as a TI linker command file, which `build` takes among its sources."""
        if is_elf(self.after.program.sources[0]):
            raise ArgumentError(
                "a linked ELF file cannot be linked again", fix="Pass the plan's `place` to the call."
            )
        write_file(path, linker_command(self.after))

    def to_dict(self) -> dict[str, Any]:
        def summary(place: Mapping[str, str], run: Run) -> dict[str, Any]:
            figures = {"cycles": run.cycles, "seconds": run.seconds, "stalls": run.stalls}
            return {"place": place, **figures, "buffers": run.memory.buffers}

        return plain(
            {
                "schema": SCHEMA,
                "function": self.after.function,
                "board": self.after.board.name,
                "before": summary(self.before_place, self.before),
                "best": summary(self.place, self.after),
                "runs": self.runs,
                "double_buffering": self.double_buffering,
                "notes": self.notes,
            }
        )

    def document(self, full: bool = False) -> Document:
        before, after = self.before, self.after
        assert before.cycles and after.seconds
        verdict = f"{self.cycles:,} cycles, {format_seconds(after.seconds)}"
        if self.cycles < before.cycles:
            verdict += f", down from {before.cycles:,}: {before.cycles / self.cycles:.2f} times as fast"
        else:
            verdict += ": no placement that was tried is faster than the present one"
        sections = [
            Section("Before and after", self._causes()),
            Section("Buffers", [self._buffers(), *(self._memory_maps() if full else ())]),
        ]
        if self.place:
            options = " ".join(f"--place {key}={text}" for key, text in self.place.items())
            sections.insert(0, Section("Placement", [Code(options), Code(f"place={self.place}")]))
        if self.double_buffering:
            sections.append(
                Section("Double buffering (an estimate, not simulated)", _describe(self.double_buffering))
            )
        assumptions = [
            f"confirmed by simulation; {self.runs} placement{'s' * (self.runs != 1)} tried",
            *self.notes,
        ]
        return Document(
            f"Placement of {after.function} on {after.board.name}", verdict, assumptions, sections
        )

    def _runs(self) -> dict[str, Run]:
        return {"before": self.before, "after": self.after}

    def _causes(self) -> list[Block]:
        causes = {name: cycles_by_cause(run.cycles, run.stalls) for name, run in self._runs().items()}
        rows = [
            (cause, *(f"{each.get(cause, 0):,}" for each in causes.values()))
            for cause in causes["before"] | causes["after"]
        ]
        lanes = [
            Lane(name, stacked(each, dict.fromkeys(each, "")), self.before.cycles or 0)
            for name, each in causes.items()
        ]
        return [Strips(lanes), Table(("cycles", *causes), rows)]

    def _memory_maps(self) -> list[Block]:
        """One picture, so that a buffer has one colour."""
        maps = (memory_map(run, f"{name}, ") for name, run in self._runs().items())
        return [Strips([lane for each in maps for lane in each.lanes])]

    def _buffers(self) -> Table:
        earlier = {buffer.name: buffer for buffer in self.before.memory.buffers}
        copied = self.after.details.get("transfers", {}).get("buffers", {})
        rows = []
        for new in self.after.memory.buffers:
            old = earlier.get(new.name, new)
            moved_bytes = new.traffic_bytes + sum(copied.get(new.name, {}).values())
            if new.kind == "argument" or moved_bytes or new.region != old.region:
                stalls = (f"{each.stall_cycles or 0:,}" for each in (old, new))
                sizes = map(format_bytes, (new.size_bytes, moved_bytes))
                rows.append((new.name, self._where(old), self._where(new), *stalls, *sizes))
        return Table(
            ("buffer", "was in", "now in", "stalls before", "after", "size", "traffic"), rows, left=(0, 1, 2)
        )

    def _where(self, buffer: Allocation) -> str:
        board = self.after.board
        name = block_of(buffer.address, buffer.size_bytes, board)
        return place_text(name, buffer.address - board.regions[name].address)


def _describe(estimate: TileEstimate) -> list[Block]:
    if estimate.speed_up < 1.05:
        return [f"It would gain little or nothing: about {estimate.cycles:,} cycles."]
    tiles = ", ".join(f"{size_bytes:,} bytes of {name}" for name, size_bytes in estimate.tile_bytes.items())
    return [
        f"About {estimate.cycles:,} cycles, {estimate.speed_up:.1f} times as fast, in {estimate.tiles} tiles of "
        f"{tiles}, with two of each on chip. Work takes {estimate.compute_cycles:,} cycles and transfers "
        f"{estimate.transfer_cycles:,}.",
        "This assumes that the kernel can go through those buffers in order, and that transfers do not meet it in "
        "the banks. ts_copy.h has the calls.",
    ]


def place(
    program: Program | PathName | Iterable[PathName],
    function: str,
    *args: Any,
    board: BoardLike = "c6201",
    place: Placement | None = None,
    keep: Collection[str] = (),
    **call: Any,
) -> Plan:
    """Find where a call's arrays, globals, stack and heap should lie. The arguments are left as they are.

    `program` may also be sources, to be built for `board`. `place` is the placement to start from and to
    compare with, and `keep` names what must stay there. Other keywords go to `Program.call`.
    """
    built = program if isinstance(program, Program) else build(program, board)
    names = call.get("names", ())
    values = {
        names[index] if index < len(names) else f"arg{index}": value for index, value in enumerate(args)
    }

    def attempt(where: Mapping[str, str]) -> Run:
        return built.call(function, *args, place=where, **call)

    return find_plan(built, function, attempt, values, place or {}, keep)


def find_plan(
    program: Program,
    function: str,
    attempt: Attempt,
    arguments: Mapping[str, Any],
    start: Placement,
    keep: Collection[str],
    progress: Callable[[int], None] | None = None,
) -> Plan:
    """`attempt` makes the call with a placement. `arguments` are its values in order, by the user's names."""
    if not isinstance(program.board, C62xBoard):
        raise ArgumentError(
            f"{program.board.name} has one memory, so there is nothing to place", fix="Use c6201 or c6211."
        )
    signature = program.function(function)[1]
    parameters = [parameter.name for parameter in signature.parameters] if signature else []
    labels = {name: "".join(parameters[index : index + 1]) or name for index, name in enumerate(arguments)}
    arguments = dict(zip(labels.values(), arguments.values(), strict=True))
    labels |= {str(index): label for index, label in enumerate(arguments)}

    def label(key: str | int) -> str:
        return labels.get(str(key), str(key))

    start = {label(key): text for key, text in start.items()}
    search = Search(attempt, Snapshot(arguments.values()), start, progress)
    search.run([label(key) for key in ([keep] if isinstance(keep, str) else keep)], _element_bytes(arguments))
    notes = []
    if search.changed_results:
        notes.append(
            f"{search.changed_results} were set aside, as the kernel's results depend on its addresses or timing"
        )
    if not search.finished:
        notes.append("the search stopped at its limit on runs, so a slightly better placement may exist")
    best = search.best
    notes += _squeezed(search.before.run, best.run)
    return Plan(
        best.place,
        best.run,
        search.before.run,
        start,
        search.runs,
        estimate_double_buffering(best.run),
        notes,
    )


def _squeezed(before: Run, after: Run) -> Iterator[str]:
    """The stack and heap give way to arrays, down to what this call needs."""
    sizes = {buffer.kind: buffer.size_bytes for buffer in before.memory.buffers}
    peaks = after.memory.peak_bytes
    for buffer in after.memory.buffers:
        if buffer.kind in peaks and buffer.size_bytes < sizes.get(buffer.kind, 0):
            yield (
                f"the {buffer.kind} shrinks to {buffer.size_bytes:,} bytes, of which this call uses "
                f"{peaks[buffer.kind]:,}; set its size to keep more"
            )


def _element_bytes(arguments: Mapping[str, Any]) -> dict[str, int]:
    """The alignment of each array that has a label."""
    fields = {
        f"{name}.{key}": value
        for name, each in arguments.items()
        if isinstance(each, dict)
        for key, value in each.items()
    }
    return {
        name: value.dtype.alignment
        for name, value in {**arguments, **fields}.items()
        if isinstance(value, np.ndarray)
    }
