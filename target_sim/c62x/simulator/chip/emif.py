"""The external bus: what the CPU's accesses cost, SDRAM rows and refresh (SPRU577 3.1, SPRU266A 2.4)."""

from target_sim.c62x.simulator.chip import transfers
from target_sim.c62x.simulator.chip.control import stall
from target_sim.c62x.simulator.chip.state import ASYNC, DMA, NEVER, SDRAM, Op, State
from target_sim.jit.subset import inline

CE1CTL, SDCTL, SDTIM = 1, 6, 7
_URGENT_BACKLOG = 3


def configure(s: State, number: int, value: int) -> None:
    """Write a register. The board says what each space holds, so MTYPE changes nothing."""
    s.emif_registers[number] = value
    if number == CE1CTL:
        read, write = s.timings[2 * ASYNC], s.timings[2 * ASYNC + 1]
        hold = value & 3
        read.element_cycles = max(value >> 16 & 15, 1) + max(value >> 8 & 63, 1) + hold
        read.hold_cycles = 7 - 2 * hold
        read.burst_elements = max(s.emif.asynchronous.burst_elements - (hold == 3), 1)
        read.stall_cycles = read.element_cycles + 7 - hold + s.emif.asynchronous.load_adjust_cycles
        hold = value >> 20 & 3
        write.element_cycles = max(value >> 28, 1) + max(value >> 22 & 63, 1) + hold
        write.hold_cycles = (3 if hold else 4) - hold
    elif number >= SDCTL:
        control = s.emif_registers[SDCTL]
        trc, trp, trcd = control >> 12 & 15, control >> 16 & 15, control >> 20 & 15
        s.row_bits = 11 - (control >> 26 & 1)
        s.closed_row_cycles = s.emif.sdram.closed_row_cycles + 2 * (trp + trcd)
        s.refresh_cycles = 2 * (trp + 1 + _URGENT_BACKLOG * (trc + 1))
        s.refresh_period = 2 * s.emif_registers[SDTIM] * (control >> 25 & 1)
        s.refresh_at = NEVER
        _close_rows(s)


@inline
def _close_rows(s: State) -> None:
    for space in range(4):
        s.open_rows[space] = 0


@inline
def row_cycles(s: State, address: int, at: int) -> int:
    """What an access to SDRAM costs beyond one to an open row."""
    if at < s.refresh_at and open_bytes(s, address):
        return 0
    return _open_row(s, address, at)


@inline
def open_bytes(s: State, address: int) -> int:
    """From an address to the end of its row, or 0 if that row is closed."""
    following = (address >> s.row_bits) + 1
    return (following << s.row_bits) - address if s.open_rows[address >> 24 & 3] == following else 0


def _open_row(s: State, address: int, at: int) -> int:
    """Refreshes trickle while no row is open. With one open they pile up until three are urgent."""
    wait = 0
    if at >= s.refresh_at:
        wait = max(0, s.refresh_at + s.refresh_cycles - at)
        s.refresh_at = NEVER
        _close_rows(s)
    if s.refresh_at == NEVER and s.refresh_period:
        s.refresh_at = ((at + wait) // s.refresh_period + _URGENT_BACKLOG) * s.refresh_period
    s.open_rows[address >> 24 & 3] = (address >> s.row_bits) + 1
    return wait + s.closed_row_cycles


@inline
def switch_cycles(s: State, before: int, after: int) -> int:
    """Between two requesters' accesses, given as indices of `timings`."""
    column = 3 if after > 2 * SDRAM + 1 else max(0, after - 1)
    return s.timings[before].switch_cycles[column]


@inline
def _words_cycles(s: State, timing: int, words: int) -> int:
    return words * (s.timings[timing].element_cycles if timing >> 1 == ASYNC else s.emif.fetch_word_cycles)


@inline
def _take_bus(s: State, timing: int, until: int) -> None:
    s.bus_free, s.bus_timing, s.bus_owner = until, timing, 0
    if s.active:
        transfers.give_way(s)


@inline
def access(s: State, op: Op, cause: int, address: int, timing: int, words: int) -> None:
    """The CPU stalls for a load, a store, or the words of a fetch."""
    if s.bus_owner or s.active:
        _wait_for_transfers(s, op, timing)
    begins = max(s.cycle, s.posted_until)
    own = s.timings[timing]
    cycles = own.stall_cycles + _words_cycles(s, timing, words - 1)
    if timing >> 1 != ASYNC:
        cycles += begins & 1
    if timing >> 1 == SDRAM:
        cycles += row_cycles(s, address, begins)
    stall(s, op, cause, begins - s.cycle + cycles)
    if timing == 2 * ASYNC + 1:
        s.posted_until = s.cycle + max(0, own.element_cycles + _write_ce_hold(s) - 5)
    _take_bus(s, timing, max(s.cycle, s.posted_until) - (0 if timing & 1 else s.emif.request_cycles))


@inline
def _write_ce_hold(s: State) -> int:
    return 3 if s.emif_registers[CE1CTL] >> 20 & 3 else 4


def _wait_for_transfers(s: State, op: Op, timing: int) -> None:
    """A channel with priority keeps the bus to the end of its burst; any other only for its element."""
    transfers.advance(s, s.cycle)
    was_idle = s.cycle - s.bus_free > 2 * s.emif.request_cycles
    if was_idle and not s.bursting and transfers.wants_bus(s):
        s.lost_turns += 1
    while transfers.holds_bus(s):
        stall(s, op, DMA, max(0, s.move_at + 1 - s.cycle))
        transfers.advance(s, s.cycle)
    if s.bus_owner:
        free = s.bus_free + switch_cycles(s, s.bus_timing, timing)
        stall(s, op, DMA, max(0, free - s.emif.request_cycles - s.cycle))


def post(s: State, address: int, timing: int, words: int, at: int) -> int:
    """A burst of the C6211's L2 that the CPU does not wait for. Gives the cycle at which it ends."""
    transfers.advance(s, s.cycle)
    own = s.timings[timing]
    at = max(at, s.posted_until)
    if s.bus_owner or s.bus_timing != timing:
        at = max(at, s.bus_free + switch_cycles(s, s.bus_timing, timing))
    if timing >> 1 == SDRAM:
        at += row_cycles(s, address, at)
    s.posted_until = at + max(own.stall_cycles, own.element_cycles) + _words_cycles(s, timing, words - 1)
    _take_bus(s, timing, s.posted_until)
    return s.posted_until


def extend(s: State, timing: int, words: int) -> None:
    """The rest of a cache line arrives after the CPU has gone on."""
    s.posted_until = s.cycle + _words_cycles(s, timing, words) - s.emif.request_cycles
    _take_bus(s, timing, s.posted_until)
