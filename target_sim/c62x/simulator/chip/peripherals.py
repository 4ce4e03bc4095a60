"""The peripheral bus, and the timers (SPRU582A)."""

from target_sim.c62x.simulator.chip import caches, dma, edma, emif, transfers
from target_sim.c62x.simulator.chip.control import (
    fail,
    log,
    origin,
    raise_interrupt,
    refresh,
    schedule,
    stall,
)
from target_sim.c62x.simulator.chip.state import (
    DMA,
    MAX_EVENTS,
    MEMORY,
    NEVER,
    NO_REGISTER,
    WORD,
    Op,
    State,
    Timer,
)
from target_sim.jit.subset import below, inline

_EMIF, _TIMER0, _TIMER1, _SELECTOR = 0x0180_0000, 0x0194_0000, 0x0198_0000, 0x019C_0000
_GO, _HLD, _CP, _CLKSRC, _TSTAT = 1 << 6, 1 << 7, 1 << 8, 1 << 9, 1 << 11
_CYCLES_PER_COUNT = 4
_TINT0 = 1
_POLL_CYCLES = 64
"""An instruction that reads a busy controller again within this time is waiting for it."""


def signal(s: State, event: int, at: int) -> None:
    """An event goes to the CPU and to the transfer controller."""
    raise_interrupt(s, event, at)
    if s.cached:
        s.er |= 1 << event
        edma.serve(s, at)
    else:
        dma.synchronise(s, event, at)
    refresh(s)


def fire_timer(s: State, number: int) -> None:
    timer = s.timers[number]
    timer.count, timer.since = 0, timer.fires_at
    timer.fires_at += _CYCLES_PER_COUNT * timer.period
    timer.control ^= _TSTAT if timer.control & _CP else 0
    if timer.control & _TSTAT or not timer.control & _CP:
        signal(s, _TINT0 + number, timer.since)


@inline
def _counts(timer: Timer, at: int) -> int:
    """Since `since`. No clock is wired to the input pin."""
    return max(0, at - timer.since) // _CYCLES_PER_COUNT if timer.fires_at < NEVER else 0


def _write_timer(s: State, timer: Timer, offset: int, value: int, at: int) -> None:
    counts = _counts(timer, at)
    timer.count = timer.count + counts & WORD
    timer.since = timer.since + counts * _CYCLES_PER_COUNT if timer.fires_at < NEVER else at
    if offset == 8:
        timer.count = value
    elif offset == 4:
        timer.period = value
    else:
        timer.control = value & 0x797 | timer.control & _TSTAT
        if value & _GO and value & _HLD:
            timer.count, timer.since = 0, at
    timer.fires_at = NEVER
    if timer.control & _HLD and timer.control & _CLKSRC and timer.period:
        timer.fires_at = timer.since + _CYCLES_PER_COUNT * ((timer.period - timer.count - 1 & WORD) + 1)
    schedule(s)


@inline
def _is_timer(address: int) -> bool:
    return below(address - _TIMER0, 12) or below(address - _TIMER1, 12)


@inline
def _is_controller(s: State, address: int) -> bool:
    return address >= edma.PARAMETERS if s.cached else below(address - dma.BASE, dma.SIZE_BYTES)


def read(s: State, pc: int, address: int, at: int) -> int:
    if _is_timer(address):
        timer = s.timers[address >= _TIMER1]
        return (
            timer.count + _counts(timer, at) & WORD
            if address & 8
            else timer.period
            if address & 4
            else timer.control
        )
    if below(address - _SELECTOR, 12):
        return s.selector[address >> 2 & 3]
    if below(address - _EMIF, 64):
        return s.emif_registers[address >> 2 & 15] & WORD
    if not s.cached:
        if _is_controller(s, address):
            return dma.read(s, address - dma.BASE)
    elif below(address - caches.BASE, caches.SIZE_BYTES):
        return caches.read(s, address - caches.BASE, at)
    elif below(address - edma.PARAMETERS, edma.PARAMETER_BYTES):
        return s.parameters[address >> 2 & 511]
    elif below(address - edma.CONTROLS, 32):
        return edma.read(s, address >> 2 & 7)
    elif address >= edma.QUICK:
        return s.quick[address >> 2 & 7]
    fail(s, NO_REGISTER, pc, address, 4, 0, 0)
    return 0


def write(s: State, pc: int, address: int, value: int, at: int) -> None:
    if _is_timer(address):
        _write_timer(s, s.timers[address >= _TIMER1], address & 12, value, at)
    elif below(address - _SELECTOR, 12):
        s.selector[address >> 2 & 3] = value
    elif below(address - _EMIF, 64):
        # The C6211's EMIF runs on a clock of its own, so there the board file alone sets the timing.
        if not s.cached and address >> 2 & 15 <= emif.SDTIM:
            emif.configure(s, address >> 2 & 15, value & 0xFFF if address >> 2 & 15 == emif.SDTIM else value)
    elif not s.cached and _is_controller(s, address):
        dma.write(s, pc, address - dma.BASE, value, at)
    elif s.cached and below(address - caches.BASE, caches.SIZE_BYTES):
        caches.write(s, pc, address - caches.BASE, value)
    elif s.cached and below(address - edma.PARAMETERS, edma.PARAMETER_BYTES):
        s.parameters[address >> 2 & 511] = value
        if address - edma.PARAMETERS < 16 * 24:
            s.channel_pcs[(address - edma.PARAMETERS) // 24] = pc
    elif s.cached and below(address - edma.CONTROLS, 32):
        edma.write(s, pc, address >> 2 & 7, value, at)
    elif s.cached and address >= edma.QUICK:
        edma.write_quick(s, pc, address - edma.QUICK, value, at)
    else:
        fail(s, NO_REGISTER, pc, address, 4, 0, 0)
    refresh(s)


def write_for_transfer(s: State, pc: int, address: int, value: int) -> None:
    """The EDMA's writes to the cache controls are dropped (SPRU609A 5.4.4)."""
    if not (s.cached and below(address - caches.BASE, caches.SIZE_BYTES)):
        # No other transfer may be planned in the middle of this element.
        s.ending, at = 1, s.move_at
        write(s, pc, address, value & WORD, at)
        s.ending = 0


def access(s: State, op: Op, address: int, value: int) -> int:
    """A load or store of the CPU. The bus moves whole words."""
    issued = s.cycle
    waiting = s.active and not op.is_store and _is_controller(s, address)
    cycles = s.peripherals.stall_cycles
    if op.partner < 0 and s.register_free == s.cycle:
        cycles = max(0, s.peripherals.parallel_stall_cycles - cycles)
    if s.cached and op.is_store and address >= edma.QUICK:
        cycles = 0
        while address & 0x20 and edma.is_full(s) and not s.problem.code:
            stall(s, op, DMA, s.move_at + 1 - s.cycle)
            transfers.advance(s, s.cycle)
    stall(s, op, DMA if waiting else MEMORY, cycles)
    s.register_free = s.cycle
    transfers.advance(s, s.cycle)
    if op.is_store:
        write(s, origin(s, op), address & ~3, value << 8 * (address & 3) & WORD, s.cycle)
        return 0
    if waiting or (op.address == s.poll_pc and _is_controller(s, address)):
        _note_poll(s, op, issued)
    return read(s, op.address, address & ~3, s.cycle) >> 8 * (address & 3)


@inline
def _note_poll(s: State, op: Op, issued: int) -> None:
    if op.address != s.poll_pc or issued > s.poll_end + _POLL_CYCLES:
        s.poll_pc, s.poll_start, s.poll_event = op.address, issued, -1
    elif s.poll_event < 0:
        s.poll_event = s.event_count
        s.wait_cycles += s.cycle - s.poll_start
        log(s, -1, s.poll_start, s.cycle, 0, 0, 0)
    else:
        s.wait_cycles += s.cycle - s.poll_end
        if s.poll_event < MAX_EVENTS:
            s.events[s.poll_event].end = s.cycle
    s.poll_end = s.cycle
    if not s.active:
        s.poll_pc = -1
