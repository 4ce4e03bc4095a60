"""The outcome of one call."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import msgspec
import numpy as np

from board_models import Board
from target_sim.diagnosis import ends_a_string, note_at, stray_read_note
from target_sim.engine import Counters, Execution, Span
from target_sim.files import PathName, write_file
from target_sim.image import Note, Symbol
from target_sim.profile.costs import FunctionCost, LineCost, LoopCost, Profile, stall_totals
from target_sim.profile.footprint import Memory, measure_memory
from target_sim.report.document import Document, Reportable

if TYPE_CHECKING:
    from target_sim.program import Program

SCHEMA = 1

Start = Literal["cold", "warm", "kept"]


@dataclass(frozen=True, eq=False, repr=False)
class Run(Reportable):
    """The breakdowns are worked out on first use. On `host` they are empty, and the counts are None."""

    program: "Program"
    entry: Symbol
    result: Any
    """The return value; None for `void`."""
    _execution: Execution
    _spans: Sequence[Span]
    start: Start
    """The caches at the start: empty, filled by the same call, or as earlier calls on a machine left them."""
    output: str
    """What the kernel printed."""
    _warnings: Sequence[str]
    _heap_peak_bytes: int

    def __repr__(self) -> str:
        return f"<Run of {self.function} on {self.board.name}: result={self.result!r}, cycles={self.cycles}>"

    @property
    def function(self) -> str:
        return self.entry.name

    @property
    def board(self) -> Board:
        return self.program.board

    @property
    def cycles(self) -> int | None:
        return self._execution.cycles

    @property
    def instructions(self) -> int | None:
        return self._execution.instructions

    @property
    def clock_hz(self) -> int | None:
        return self.details.get("clock_hz", self.board.clock_hz)

    @property
    def seconds(self) -> float | None:
        return None if self.cycles is None or not self.clock_hz else self.cycles / self.clock_hz

    @property
    def details(self) -> Mapping[str, Any]:
        """What only this kind of board reports, such as `energy_joules`, `timeline` or `trace`."""
        return self._execution.details

    @cached_property
    def counters(self) -> Counters | None:
        return self._execution.counters() if self._execution.counters else None

    @cached_property
    def profile(self) -> Profile | None:
        program = self.program
        return Profile(self.counters, program.image, self.entry, program.texts) if self.counters else None

    @property
    def stalls(self) -> dict[str, int]:
        return stall_totals(self.counters) if self.counters else {}

    @property
    def lines(self) -> list[LineCost]:
        return self.profile.lines if self.profile else []

    @property
    def functions(self) -> list[FunctionCost]:
        return self.profile.functions if self.profile else []

    @property
    def loops(self) -> list[LoopCost]:
        return self.profile.loops if self.profile else []

    @cached_property
    def memory(self) -> Memory:
        traffic = self.counters.traffic if self.counters else {}
        peaks = self._execution.stack_peak_bytes, self._heap_peak_bytes
        return measure_memory(self.board, self.program.image, self._spans, traffic, *peaks)

    @cached_property
    def notes(self) -> list[Note]:
        """Compiler warnings, reads outside arrays, and whatever else the user should know."""
        image = self.program.image
        notes = [*image.notes, *map(Note, self._warnings)]
        if self.counters:
            strays = [
                stray_read_note(pc, at, self._spans, image)
                for pc, at in self.counters.stray_reads.items()
                if not ends_a_string(pc, at, self._spans, image)
            ]
            notes += {(note.file, note.line or note.text): note for note in reversed(strays)}.values()
            notes += [note_at(pc, text, image) for pc, text in self.counters.notes]
        return list(dict.fromkeys(notes))

    @property
    def assumptions(self) -> list[str]:
        from target_sim.report.run import assumptions

        return assumptions(self)

    @property
    def advice(self) -> list[Note]:
        """What to try, by source line, largest gain first."""
        from target_sim.report.advice import advise

        return advise(self)

    def save(self, path: PathName) -> None:
        """As JSON, which `diff` reads."""
        write_file(path, json.dumps(self.to_dict(), indent=1))

    def save_callgrind(self, path: PathName) -> None:
        """For KCachegrind and callgrind_annotate."""
        from target_sim.report.exports import callgrind

        write_file(path, callgrind(self))

    def save_chrome_trace(self, path: PathName) -> None:
        """For Perfetto."""
        from target_sim.report.exports import chrome_trace

        write_file(path, json.dumps(chrome_trace(self)))

    def to_dict(self) -> dict[str, Any]:
        names = "function result cycles seconds instructions clock_hz start assumptions stalls"
        names += " lines loops functions memory notes advice output details"
        head = {"schema": SCHEMA, "board": self.board.name, "model_error": self.board.error_fraction or None}
        return head | {name: plain(getattr(self, name)) for name in names.split()}

    def document(self, full: bool = False) -> Document:
        from target_sim.report.run import run_document

        return run_document(self, full)


def plain(value: Any) -> Any:
    """As data that strict JSON can hold: NaN and infinity become strings."""
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.asdict(value)
    elif isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | bytes):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return int(value) if isinstance(value, int) and not isinstance(value, bool) else value
