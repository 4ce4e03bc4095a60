"""Control registers, the clock of events, and stopping."""

from target_sim.c62x.simulator.chip.state import (
    CACHE,
    FREEZE,
    MAPPED,
    MAX_EVENTS,
    NEVER,
    WORD,
    Op,
    State,
)
from target_sim.jit.subset import inline, lowest_bit

AMR, CSR, IFR, ICR, IER, ISTP, IRP, NRP = range(8)
GIE, PGIE, NMIE = 1, 2, 2
MASKABLE = 0xFFF0
INTERRUPTIBLE = 1 << 32
_CSR_CONSTANT = 0x0002_0100
"""CPU ID 0, revision 2, little-endian (SPRU189F table 2-6)."""


@inline
def halt(s: State) -> None:
    """Return to Python at the next chance."""
    s.stop_at = s.deadline = 0


def fail(s: State, code: int, pc: int, address: int, size_bytes: int, detail: int, other_pc: int) -> None:
    """Translated code runs on for a few packets after a fault, so only the first one counts."""
    p = s.problem
    if not p.code:
        p.code, p.pc, p.address, p.size_bytes = code, pc, address, size_bytes
        p.detail, p.other_pc = detail, other_pc
    halt(s)


@inline
def stall(s: State, op: Op, cause: int, cycles: int) -> None:
    s.cycle += cycles
    op.stalls[cause] += cycles


def origin(s: State, op: Op) -> int:
    """The instruction, or if it is in our own library, the user's call that led to it."""
    depth = s.depth
    while op.in_library and depth:
        op = s.ops[s.edges[s.frames[depth].edge].branch]
        depth -= 1
    return op.address


def log(s: State, channel: int, start: int, end: int, size_bytes: int, source: int, target: int) -> None:
    if s.event_count < MAX_EVENTS:
        event = s.events[s.event_count]
        event.channel, event.start, event.end = channel, start, end
        event.size_bytes, event.source, event.target = size_bytes, source, target
    s.event_count += 1


@inline
def schedule(s: State) -> None:
    s.next_event = min(s.move_at, min(s.timers[0].fires_at, s.timers[1].fires_at))


def next_signal(s: State) -> int:
    """A cycle before which nothing can raise an interrupt. An element takes a cycle at least."""
    soonest = min(s.timers[0].fires_at, s.timers[1].fires_at)
    active = s.active
    while active and s.move_at < NEVER:
        transfer = s.transfers[lowest_bit(active)]
        active &= active - 1
        if transfer.credit:
            left = min(transfer.elements, transfer.credit)
            soonest = min(soonest, min(s.move_at, max(transfer.ready_at, s.cycle)) + left - 1)
    return min(soonest, s.move_at) + 1 if s.ending else soonest + 1


def refresh(s: State) -> None:
    """Work out what follows from the control registers and the peripherals."""
    enabled = s.csr & GIE and s.ier & NMIE and s.ier & MASKABLE
    s.mode = s.amr | enabled * INTERRUPTIBLE | s.pcc << 33
    s.deadline, s.calm_until = s.stop_at, 0
    s.epoch += 1
    if enabled:
        s.deadline = min(s.stop_at, s.interrupt_at if s.ifr & s.ier else next_signal(s))
    timer_starts_edma = s.eer & 6 and min(s.timers[0].fires_at, s.timers[1].fires_at) < NEVER
    s.direct = not (s.active or timer_starts_edma or s.watch_stores)
    if not s.direct:
        close_windows(s)


def close_windows(s: State) -> None:
    while s.first_open > 0:
        op = s.ops[s.first_open]
        s.first_open = op.next_open
        op.next_open = op.window.fast = 0


def raise_interrupt(s: State, event: int, at: int) -> None:
    """Set the flag of each CPU interrupt that the selector gives this event (SPRU646A 5)."""
    for number in range(4, 16):
        field = (number - 4) % 6
        if s.selector[number < 10] >> 5 * field + (field >= 3) & 31 == event:
            if not s.ifr & s.ier:
                s.interrupt_at = at + s.interrupts.detection_cycles
            s.ifr |= 1 << number


def read_control(s: State, number: int, pc: int) -> int:
    if number == AMR:
        return s.amr
    if number == CSR:
        return _CSR_CONSTANT | s.saturated << 9 | s.pcc << 5 | s.csr
    if number == IFR:
        return s.ifr
    if number == IER:
        return s.ier | 1
    if number == ISTP:
        return s.istp | lowest_bit(s.ifr & s.ier) << 5 if s.ifr & s.ier else s.istp
    return s.irp if number == IRP else s.nrp if number == NRP else pc & ~31


def write_control(s: State, number: int, value: int) -> None:
    value &= WORD
    if number == AMR:
        s.amr = value & 0x03FF_FFFF
    elif number == CSR:
        s.csr = value & 0x1F
        s.saturated &= value >> 9
        if not s.cached and s.pcc == MAPPED and CACHE <= value >> 5 & 7 <= FREEZE:
            for line in range(2048):
                s.program_tags[line] = 0
        s.pcc = value >> 5 & 7
    elif number == IFR:
        s.ifr |= value & MASKABLE
    elif number == ICR:
        s.ifr &= ~value
    elif number == IER:
        s.ier = value & MASKABLE | (value | s.ier) & NMIE
    elif number == ISTP:
        s.istp = value & ~0x3FF
    elif number == IRP:
        s.irp = value
    else:
        s.nrp = value
    refresh(s)


def leave_interrupt(s: State, number: int) -> int:
    """B IRP and B NRP, which enable interrupts as they issue."""
    if number == IRP:
        s.csr = s.csr & ~GIE | (s.csr & PGIE) >> 1
    else:
        s.ier |= NMIE
    refresh(s)
    return read_control(s, number, 0)
