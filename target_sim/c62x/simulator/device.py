"""One chip: its state and memory, set up from a board, and the compiled model that works on them."""

import ctypes
import mmap
from functools import cache
from typing import Any, NamedTuple

from board_models import Region
from board_models.c62x import L2_WAY_BYTES, Asynchronous, C62xBoard, Sbsram
from target_sim.c62x.simulator.chip import control, cpu, dma, emif, spans, state, tally, transfers
from target_sim.c62x.simulator.chip.state import NEVER, PAGE_BITS, State
from target_sim.engine import Fault
from target_sim.image import Image
from target_sim.jit.linking import Library
from target_sim.jit.subset import copy_table

_SOURCES = ("c62x/simulator/chip", "jit", "c62x/isa.py", "memory/space.py", "../board_models/c62x.py")
_RESET_BYTES = State.cached.offset  # type: ignore[attr-defined]
_PROGRAM_MODES = {
    "mapped": state.MAPPED,
    "cache": state.CACHE,
    "freeze": state.FREEZE,
    "bypass": state.BYPASS,
}
_SELECTOR_AT_RESET = (0x0820_2D43, 0x2507_18A4)
"""MUXH and MUXL (SPRU646A figures 1 and 2)."""
_KINDS = {
    "sdram": state.SDRAM,
    "sbsram": state.SBSRAM,
    "ipram": state.PROGRAM,
    "idram": state.INTERNAL,
    "l2": state.INTERNAL,
}
"""By the start of a region's name. Any other is asynchronous memory."""


class Model:
    """The compiled functions that Python calls. Each takes the state's address first."""

    def __init__(self) -> None:
        running: list[Any] = [cpu.run, control.refresh, transfers.finish, tally.spread, tally.gather]
        setting_up: list[Any] = [spans.restore, spans.mark_loaded, emif.configure]
        self.library = Library([*running, *setting_up], _SOURCES)
        self.run, self.refresh, self.finish, self.spread, self.gather = map(self.library.function, running)
        self.restore, self.mark_loaded, self.configure_emif = map(self.library.function, setting_up)


model = cache(Model)


class Area(NamedTuple):
    """A region, and where it starts in the block that holds all of them."""

    name: str
    region: Region
    offset: int


def _allocate(size_bytes: int) -> tuple[mmap.mmap, int]:
    """Zeros that take no memory until they are used, and their address."""
    block = mmap.mmap(-1, size_bytes, access=mmap.ACCESS_COPY)
    return block, ctypes.addressof(ctypes.c_char.from_buffer(block))


class Device:
    def __init__(self, board: C62xBoard, image: Image) -> None:
        self.board, self.model = board, model()
        self.areas: list[Area] = []
        size_bytes = 0
        for name, region in board.regions.items():
            if region.within is None:
                # Pages and cache lines of the target then start where the host's do.
                size_bytes += region.address % (1 << PAGE_BITS)
                self.areas.append(Area(name, region, size_bytes))
                size_bytes = (size_bytes + region.size_bytes >> PAGE_BITS) + 1 << PAGE_BITS
        chunk_bytes = size_bytes // 32 * ctypes.sizeof(state.Chunk)
        block, self.address = _allocate(ctypes.sizeof(State) + chunk_bytes)
        self.state = s = State.from_buffer(block)
        self._memory, s.memory = _allocate(size_bytes + 8)
        self._pristine, s.pristine = _allocate(size_bytes)
        s.scratch, s.region_count = s.memory + size_bytes, len(self.areas)
        for record, (name, region, offset) in zip(s.regions, self.areas, strict=False):
            record.low, record.high, record.host = (
                region.address,
                region.end,
                s.memory + offset - region.address,
            )
            record.kind = next(
                (kind for start, kind in _KINDS.items() if name.startswith(start)), state.ASYNC
            )
        s.first_open = -1
        s.ram_host = next((record.host for record in s.regions if record.kind == state.INTERNAL), 0)
        for section in image.sections:
            if section.data:
                offset = self._offset(section.address, len(section.data))
                for memory in (self._memory, self._pristine):
                    memory[offset : offset + len(section.data)] = section.data
        self._configure()
        self.clock_hz = 0
        self.set_clock(board.clock_hz or 1)
        self._at_reset = ctypes.string_at(self.address, _RESET_BYTES), self.clock_hz

    def reset(self) -> None:
        self.model.restore(self.address)
        self.reset_controls()

    def reset_controls(self) -> None:
        """The CPU, the peripherals and the caches, but not memory."""
        ctypes.memmove(self.address, self._at_reset[0], _RESET_BYTES)
        self.clock_hz = self._at_reset[1]

    def area_number(self, address: int, size_bytes: int = 1) -> int | None:
        for number, area in enumerate(self.areas):
            if area.region.address <= address <= area.region.end - size_bytes:
                return number
        return None

    def _offset(self, address: int, size_bytes: int) -> int:
        if (number := self.area_number(address, size_bytes)) is None:
            raise Fault("other", cause=f"the {size_bytes} bytes at {address:#010x} lie in no one region")
        _, region, offset = self.areas[number]
        return offset + address - region.address

    def read(self, address: int, size_bytes: int) -> bytes:
        offset = self._offset(address, size_bytes) if size_bytes else 0
        return self._memory[offset : offset + size_bytes]

    def write(self, address: int, data: bytes | memoryview) -> None:
        if size_bytes := memoryview(data).nbytes:
            offset = self._offset(address, size_bytes)
            self._memory[offset : offset + size_bytes] = data
            self.model.mark_loaded(self.address, self.state.memory + offset, size_bytes)

    def set_clock(self, clock_hz: int) -> None:
        """SDRAM is refreshed by the wall clock, so its period in cycles follows the CPU's."""
        if clock_hz != self.clock_hz:
            self.clock_hz = clock_hz
            memory_clocks = self.board.emif.sdram.refresh_ns * clock_hz // 2_000_000_000
            self.model.configure_emif(self.address, emif.SDTIM, memory_clocks)

    def _configure(self) -> None:
        s, board = self.state, self.board
        copy_table(s.emif, board.emif)
        copy_table(s.peripherals, board.peripherals)
        copy_table(s.interrupts, board.interrupts)
        copy_table(s.mover, board.transfers)
        s.next_event = s.move_at = s.timers[0].fires_at = s.timers[1].fires_at = NEVER
        s.bus_free = s.held_until = -NEVER
        s.selector[:2] = _SELECTOR_AT_RESET
        s.pcc = _PROGRAM_MODES[board.program_memory]
        if board.caches is None:
            for channel in s.transfers[:4]:
                channel.conditions = dma.BLOCK_ENABLE
        else:
            copy_table(s.caches, board.caches)
            s.cached, s.l2_ways = 1, board.caches.l2_cache_bytes // L2_WAY_BYTES
            s.cacheable[0x80:0xC0] = [board.caches.external_cacheable] * 0x40
        self._configure_timings()

    def _configure_timings(self) -> None:
        timings, board = self.state.timings, self.board
        asynchronous, sdram = board.emif.asynchronous, board.emif.sdram
        memories: list[Asynchronous | Sbsram] = [asynchronous, sdram, board.emif.sbsram]
        for kind, memory in enumerate(memories):
            for write, access in enumerate((memory.read, memory.write)):
                timing = timings[2 * kind + write]
                timing.burst_elements = memory.burst_elements
                for name in {*access.__struct_fields__} - {"source", "sources"}:
                    setattr(timing, name, getattr(access, name))
        timings[2 * state.ASYNC + 1].stall_cycles = asynchronous.store_stall_cycles
        element_cycles = {
            state.INTERNAL: 1,
            state.PROGRAM: 2,
            state.REGISTER: board.peripherals.transfer_cycles,
        }
        for kind, cycles in element_cycles.items():
            for timing in timings[2 * kind : 2 * kind + 2]:
                timing.element_cycles, timing.start_cycles = cycles, board.transfers.internal_start_cycles
                timing.burst_elements = board.transfers.internal_burst_elements
        setup, strobe, hold = asynchronous.setup_cycles, asynchronous.strobe_cycles, asynchronous.hold_cycles
        space = setup << 28 | strobe << 22 | hold << 20 | setup << 16 | strobe << 8 | 2 << 4 | hold
        self.model.configure_emif(self.address, emif.CE1CTL, space)
        fields = (
            (sdram.row_bytes == 1024) << 26 | 1 << 25 | sdram.trcd << 20 | sdram.trp << 16 | sdram.trc << 12
        )
        self.model.configure_emif(self.address, emif.SDCTL, fields)
