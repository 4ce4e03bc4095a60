"""What the C library asks of the simulator: printing, and stopping the kernel."""

from enum import IntEnum

from target_sim.engine import Engine, Fault

MAX_OUTPUT_BYTES = 1 << 20


class Request(IntEnum):
    """As in c_kernels/runtime/service.h."""

    WRITE = 0
    ABORT = 1
    EXIT = 2
    ASSERT = 3
    OUT_OF_HEAP = 4
    BAD_FREE = 5


class Services:
    """For one call."""

    def __init__(self, engine: Engine, base: int) -> None:
        self._engine, self._base = engine, base
        self._printed = bytearray()
        self.warnings: dict[Request, str] = {}

    @property
    def output(self) -> str:
        return self._printed.decode(errors="replace")

    def __call__(self, request: int, pointer: int, size: int) -> None:
        match request:
            case Request.WRITE:
                room = MAX_OUTPUT_BYTES - len(self._printed)
                if size > room:
                    self.warnings[Request.WRITE] = "only the first MiB that the kernel printed is kept"
                if size and room:
                    self._printed += self._engine.read(pointer - self._base, min(size, room))
            case Request.OUT_OF_HEAP:
                text = f"malloc returned NULL for {size:,} bytes: the heap is full (build with a larger heap_bytes)"
                self.warnings[Request.OUT_OF_HEAP] = text
            case Request.ASSERT:
                condition = self._engine.read(pointer - self._base, size).decode(errors="replace")
                raise Fault("other", cause=f"assertion failed: {condition}")
            case Request.EXIT:
                status = size - (size >> 31 << 32)
                raise Fault("other", cause=f"the kernel called exit({status})", fix="Return instead.")
            case Request.BAD_FREE:
                raise Fault("other", cause="free of memory that is already free, or that is not from malloc")
            case _:
                raise Fault("other", cause="the kernel called abort()")
