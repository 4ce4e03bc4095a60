"""Runs a native image inside this process, in an arena whose pages are protected as the spans say."""

import mmap
import signal
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from board_models import Board
from target_sim.engine import Call, Execution, Fault, Span
from target_sim.image import Image
from target_sim.native.guard import ffi, guard_for

CYCLES_A_SECOND = 10**9
"""There are no cycles here, so `max_cycles` is a limit on CPU time at this rate."""

_PAGE = mmap.PAGESIZE
_CANARY = 0xA5
_NONE, _READ, _READ_WRITE, _EXECUTE = 0, mmap.PROT_READ, mmap.PROT_READ | mmap.PROT_WRITE, mmap.PROT_EXEC
_RELOCATION = np.dtype([("offset", "<u8"), ("info", "<u8"), ("addend", "<i8")])
_SIGNALS = {signal.SIGFPE: "integer division by zero or overflow", signal.SIGILL: "illegal instruction"}

_libc: Any = ffi.dlopen(None)
_one_call_at_a_time = threading.Lock()


class NativeEngine:
    def __init__(self, image: Image, board: Board) -> None:
        self._image = image
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | 0x4000  # MAP_NORESERVE
        self._arena = mmap.mmap(-1, board.regions["dram"].size_bytes, flags)
        self.base = int(ffi.cast("uintptr_t", ffi.from_buffer(self._arena)))
        self._image_end = _page_up(max((s.address + s.size_bytes for s in image.sections), default=0))
        self._load()

    def reset(self) -> None:
        self._arena.madvise(mmap.MADV_DONTNEED)
        self._load()

    def read(self, address: int, size_bytes: int) -> bytes:
        """A service may ask for bytes on the native stack, which is outside the arena."""
        return bytes(ffi.buffer(ffi.cast("char *", self.base + address), size_bytes))

    def write(self, address: int, data: bytes | memoryview) -> None:
        self._arena[address : address + len(data)] = data

    def execute(self, call: Call) -> Execution:
        guard = guard_for(call.result, [argument.type for argument in call.arguments])
        arguments = b"".join(argument.data for argument in call.arguments)
        result, stop = ffi.new("char[]", call.result.size_bytes + 1), ffi.new("uint64_t[4]")
        raised: list[BaseException] = []

        def serve(request: int, pointer: int, size: int) -> int:
            call.service(request, pointer, size)
            return 0

        service: Any = ffi.NULL
        if hook := self._image.find("__ts_service_hook"):
            self.write(hook.address, int(ffi.cast("uintptr_t", guard.ts_service)).to_bytes(8, "little"))
            service = ffi.callback(
                "int(int, uintptr_t, unsigned)",
                serve,
                error=1,
                onerror=lambda _, error, __: raised.append(error),
            )
        margins = list(_margins(call.spans))
        for start, end in margins:
            self._arena[start:end] = bytes([_CANARY]) * (end - start)
        seconds = max(1, call.max_cycles // CYCLES_A_SECOND)
        entry = ffi.cast("void *", self.base + call.entry.address)
        with _one_call_at_a_time:
            try:
                self._protect(call.spans)
                guard.ts_run(entry, ffi.from_buffer(arguments), result, service, seconds, stop)
            finally:
                self._set_access(0, len(self._arena), _READ_WRITE)
        if stop[0] == signal.SIGINT:
            raise KeyboardInterrupt
        if raised:
            raise self._with_callers(raised[0])
        if stop[0]:
            raise self._fault(list(stop), call.spans, seconds)
        for start, end in margins:
            if touched := self._arena[start:end].lstrip(bytes([_CANARY])):
                fix = "Run it on xu4-a15 to see which line wrote there."
                raise Fault("write", address=end - len(touched), fix=fix)
        return Execution(bytes(ffi.buffer(result, call.result.size_bytes)), None, None, None, None)

    def _load(self) -> None:
        for section in self._image.sections:
            self.write(section.address, section.data)
        # The link is static, so every relocation only adds the base.
        for section in self._image.sections:
            if section.name == ".rela.dyn":
                for offset, _, addend in np.frombuffer(section.data, _RELOCATION).tolist():
                    self.write(offset, (self.base + addend).to_bytes(8, "little"))

    def _protect(self, spans: Sequence[Span]) -> None:
        """An argument has a readable page on each side, since a read just past it is allowed."""
        self._set_access(0, len(self._arena), _NONE)
        for span in spans:
            end = span.address + span.size_bytes
            if span.kind == "argument":
                self._set_access(span.address - _PAGE, end + _PAGE, _READ)
            if span.kind != "stack":
                access = _READ_WRITE if span.writable else _READ | (_EXECUTE if span.kind == "code" else 0)
                self._set_access(span.address, end, access)

    def _set_access(self, start: int, end: int, access: int) -> None:
        start -= start % _PAGE
        _libc.mprotect(ffi.cast("void *", self.base + start), _page_up(end) - start, access)

    def _with_callers(self, error: BaseException) -> BaseException:
        if isinstance(error, Fault) and (symbol := self._image.find("__ts_service_callers")):
            returns = np.frombuffer(self.read(symbol.address, 16), "<u8").tolist()
            error.callers = [address - self.base - 1 for address in returns]
        return error

    def _fault(self, stop: list[int], spans: Sequence[Span], seconds: int) -> Fault:
        number, pc, sp, pointer = stop
        at = pc - self.base if 0 <= pc - self.base < self._image_end else None
        if number == signal.SIGVTALRM:
            return Fault("limit", at, cause=f"{seconds} s of CPU time")
        if number not in (signal.SIGSEGV, signal.SIGBUS):
            return Fault(
                "other", at, cause=f"the kernel crashed: {_SIGNALS.get(signal.Signals(number), 'a trap')}"
            )
        if abs(pointer - sp) < 16 * _PAGE:
            return Fault("stack", at, cause="this thread's own stack is used up")
        address = pointer - self.base if 0 <= pointer - self.base < len(self._arena) else pointer
        if pointer == pc:
            return Fault("fetch", address=address)
        # Next to an argument or in the image, memory is readable: only a write can have failed.
        readable = (
            s for s in spans if -_PAGE <= address - s.address < s.size_bytes + _PAGE and s.kind != "stack"
        )
        if address != pointer and any(readable):
            return Fault("write", at, address=address)
        cause = f"the kernel crashed (segmentation fault) on an access to unmapped memory at {pointer:#x}"
        return Fault("other", at, cause=cause, fix="Check the pointer, and the lengths that you pass.")


def _page_up(address: int) -> int:
    return -(-address // _PAGE) * _PAGE


def _margins(spans: Sequence[Span]) -> Iterator[tuple[int, int]]:
    """The bytes that share a page with a writable argument, which protection cannot cover."""
    for span in spans:
        if span.kind == "argument" and span.writable:
            end = span.address + span.size_bytes
            yield end, _page_up(end)
            yield span.address - span.address % _PAGE, span.address
