"""The contract between the shared front (`Program`, `Machine`) and a board's toolchain and simulator.

The front checks arguments, lays out memory and turns counters into a `Run`. An engine knows the calling
convention, executes machine code and counts by address. It knows nothing of NumPy arguments or source lines.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from board_models import Board
from target_sim.image import Image, Symbol
from target_sim.options import BuildOptions
from target_sim.signature import CType

Counts = NDArray[np.int64]

MAX_CALLERS = 32
"""The most that a `Fault` names."""
SERVICE = "__ts_service"
"""The only way out of the target: `void __ts_service(int request, const void *data, unsigned size)`."""


class Span(NamedTuple):
    """Memory that has an owner. Spans do not overlap.

    A write must lie wholly inside writable spans. A read of mapped memory outside every span is allowed,
    and counted in `Counters.stray_reads`. On boards with paging, spans and a page on either side are mapped.
    """

    name: str
    address: int
    size_bytes: int
    writable: bool
    kind: Literal["code", "data", "argument", "stack", "heap", "free"]


class Argument(NamedTuple):
    """A value in the target's byte layout. The engine puts it in registers or on the stack."""

    type: CType
    data: bytes


@dataclass(frozen=True, slots=True)
class Call:
    entry: Symbol
    arguments: Sequence[Argument]
    result: CType
    spans: Sequence[Span]
    """In address order; includes `stack`."""
    stack: Span
    max_cycles: int
    service: Callable[[int, int, int], None]
    """To be called with the three arguments whenever the kernel enters `SERVICE`. It may raise `Fault`."""
    progress: Callable[[int], None] | None = None
    """To be called with the cycles so far, several times a second in a long run."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Keyword arguments of `call` that only this kind of board has; see `Target.settings`."""


class Edge(IntEnum):
    JUMP = 0
    CALL = 1
    RETURN = 2


class Traffic(NamedTuple):
    """The CPU's accesses to one span."""

    read_bytes: int
    written_bytes: int
    stall_cycles: int


@dataclass(frozen=True, slots=True)
class Counters:
    """What one call cost. The arrays have an entry for each instruction that ran, in address order."""

    addresses: Counts
    executed: Counts
    cycles: Counts
    """Stalls included. The sum is the call's total."""
    stalls: Mapping[str, Counts]
    """By cause; part of `cycles`."""
    edges: Counts
    """A row for each change of flow that happened: source, target, count, `Edge`, cycles.

    The source is the last instruction run before the change, so on the C62x it is the end of the delay slots.
    Cycles are those spent in the callee, and are 0 unless the edge is a call. A recursive call that lies
    within another through the same edge adds none. The return from the called function itself is not listed.
    """
    units: Mapping[str, Counts] = field(default_factory=dict)
    """Cycles for which each functional unit or pipe was occupied."""
    stray_reads: Mapping[int, int] = field(default_factory=dict)
    """Instruction address to the first address that it read outside every span."""
    traffic: Mapping[str, Traffic] = field(default_factory=dict)
    """By span name."""
    notes: Sequence[tuple[int | None, str]] = ()
    """Things to tell the user, each with the instruction that it concerns, if any."""
    branches: Mapping[int, int] = field(default_factory=dict)
    """Where there are delay slots: an edge's source to the address of its branch."""


@dataclass(frozen=True, slots=True)
class Execution:
    result: bytes
    """The return value in the target's byte layout."""
    cycles: int | None
    instructions: int | None
    stack_peak_bytes: int | None
    counters: Callable[[], Counters] | None
    """Called at most once, on demand and perhaps after later calls, so it works from its own copies."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """JSON-ready results that only this kind of board has. They become `Run.details`."""


class Fault(Exception):
    """The kernel cannot go on. The front adds the source line and what lies at `address`.

    `cause` is the whole message for kind `other`, and for the rest an optional detail.
    """

    def __init__(
        self,
        kind: Literal["read", "write", "fetch", "misaligned", "stack", "limit", "other"],
        pc: int | None = None,
        *,
        address: int = 0,
        size_bytes: int = 0,
        cause: str = "",
        fix: str = "",
        callers: Sequence[int] = (),
        related: Sequence[tuple[int, str]] = (),
    ) -> None:
        super().__init__(kind, cause)
        self.kind, self.pc, self.address, self.size_bytes = kind, pc, address, size_bytes
        self.cause, self.fix = cause, fix
        self.callers = callers
        """Addresses of the calls in progress, innermost first."""
        self.related = related
        """Other instructions involved, each with its part: `(address, "the transfer started here")`."""


class Engine(Protocol):
    """One core and its memory, with an image loaded.

    An engine whose pointers differ from addresses by a constant has that constant as its attribute `base`.
    """

    def reset(self) -> None:
        """Go back to the state at creation: image loaded, other memory zero, caches and predictors empty."""

    def read(self, address: int, size_bytes: int) -> bytes:
        """Untimed, and coherent with any cache."""

    def write(self, address: int, data: bytes | memoryview) -> None:
        """Untimed, and coherent with any cache. Any address in the board's regions can be written."""

    def execute(self, call: Call) -> Execution:
        """Run to the function's return or raise `Fault`. Memory, caches and predictors carry over.

        Python's signal handlers must get to run several times a second.
        """


class Target(Protocol):
    """A kind of core: the module `target_sim.<kind>.target`, imported only when a board needs it."""

    suffixes: tuple[str, ...]
    """Source file endings that it takes. A file that starts as an ELF does is always passed on."""
    settings: Mapping[str, Any]
    """Its own keyword arguments of `call`, with their defaults."""

    def build(self, sources: Sequence[Path], board: Board, options: BuildOptions) -> Image: ...

    def boot(self, image: Image, board: Board) -> Engine: ...

    def disassemble(self, image: Image, addresses: Sequence[int]) -> list[str]:
        """The text of the instruction at each address."""
