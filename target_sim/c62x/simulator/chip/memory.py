"""The CPU's loads, stores and fetches."""

from target_sim.c62x.simulator.chip import caches, emif, peripherals, transfers
from target_sim.c62x.simulator.chip.control import fail
from target_sim.c62x.simulator.chip.spans import covers, locate, mark_page, mark_written, settle
from target_sim.c62x.simulator.chip.state import (
    BANK,
    CACHE,
    DATA_RAM_PAGE,
    FETCH,
    FREEZE,
    INTERNAL,
    MAX_PAIRS,
    MEMORY,
    MISALIGNED,
    PAGE_BITS,
    PROGRAM,
    PROGRAM_CACHE,
    REGISTER,
    UNMAPPED,
    Op,
    Packet,
    State,
)
from target_sim.c62x.simulator.native.subset import below, inline, outline, poke, rarely, rotate_right

_NO_ADDRESS = 0x7FFF_0000


@inline
def ahead() -> int:
    """Cycles that have passed but are not yet in `s.cycle`. Translated code adds them up in bulk."""
    return 0


@inline
def reach(s: State, op: Op, address: int, size_bytes: int, is_store: int, value: int) -> int:
    """Do all but the access itself, and give the host address for that."""
    window = op.window
    quick = below(rotate_right(address - window.low, size_bytes >> 1), window.fast & s.direct)
    if s.cached:
        line = address >> caches.L1D_BITS
        quick = not is_store and quick and s.l1d_recent[line & 63] == line + 1
    if quick:
        window.hits += 1
        return address + window.host
    return access(s, op, address, value, ahead())


@inline
def check_banks(s: State, op: Op, partner: Op, address: int, live: int) -> None:
    """Two accesses of one packet to one bank of the C6201's data RAM cost a cycle (SPRU577 1.4.6)."""
    if op.partner > 0:
        keep_first_address(s, address if live else _NO_ADDRESS)
        return
    # Bit 15 picks the block, and bits 2:1 one of four 16-bit banks.
    bits = 0xFFFF_8004 if max(op.size_bytes, partner.size_bytes) == 4 else 0xFFFF_8006
    if rarely(not (address ^ first_address(s)) & bits and live):
        on_chip = address >> 16 == DATA_RAM_PAGE
        op.conflicts += on_chip
        s.cycle += on_chip


@inline
def keep_first_address(s: State, address: int) -> None:
    s.first_address = address


@inline
def first_address(s: State) -> int:
    """Of the packet's two accesses. Translated code has no need to store it."""
    return s.first_address


def access(s: State, op: Op, address: int, value: int, late_cycles: int) -> int:
    """On chip and clear of every transfer, an access need not wait for the transfers to catch up."""
    window, now = op.window, s.cycle + late_cycles
    known = below(address - window.low, window.fast * op.size_bytes) and not address & op.size_bytes - 1
    if now >= s.calm_until or not known or window.kind != INTERNAL or transfers.is_near(s, op, address):
        return _access_in_turn(s, op, address, value, late_cycles)
    if not s.cached:
        transfers.note_bank_use(s, address, op.size_bytes, now)
    elif op.is_store or s.l1d_recent[address >> caches.L1D_BITS & 63] != (address >> caches.L1D_BITS) + 1:
        return _access_in_turn(s, op, address, value, late_cycles)
    window.hits += 1
    return address + window.host


@outline
def _access_in_turn(s: State, op: Op, address: int, value: int, late_cycles: int) -> int:
    window = op.window
    unknown = not covers(window, address, op.size_bytes) or address & op.size_bytes - 1
    if s.problem.code or (unknown and not _move_window(s, op, address)):
        return s.scratch
    s.cycle += late_cycles
    issued, host = s.cycle, address + window.host
    window.hits += 1
    transfers.catch_up(s)
    if window.kind == REGISTER:
        host = s.scratch
        poke(host, 4, peripherals.access(s, op, address, value))
    else:
        if s.active:
            transfers.check_race(s, op, address)
            transfers.foresee_calm(s)
        if s.cached:
            _through_caches(s, op, address)
        elif window.kind == INTERNAL:
            transfers.contend(s, op, address)
        else:
            emif.access(s, op, MEMORY, address, 2 * window.kind + op.is_store, 1)
        if op.is_store:
            mark_written(s, host, op.size_bytes)
        s.spans[window.span].stall_cycles += s.cycle - issued
    s.cycle -= late_cycles
    return host


def _through_caches(s: State, op: Op, address: int) -> None:
    if op.is_store:
        caches.store(s, op, address)
    else:
        caches.load(s, op, address)


def _move_window(s: State, op: Op, address: int) -> int:
    """Gives whether the access may go ahead."""
    window, size_bytes = op.window, op.size_bytes
    settle_op(s, op)
    problem = locate(s, window, address, size_bytes, op.is_store)
    if address & size_bytes - 1:
        problem = MISALIGNED
    elif window.kind == PROGRAM:
        problem = UNMAPPED
    elif problem and problem != UNMAPPED and not op.is_store:
        op.stray = op.stray if op.stray else address + 1
        return 1
    if problem:
        window.size_bytes = 0
        fail(s, problem, op.address, address, size_bytes, op.is_store, 0)
        return 0
    if window.kind == INTERNAL or (s.cached and window.kind != REGISTER):
        window.fast = window.size_bytes >> (size_bytes >> 1)
    if window.kind == INTERNAL and op.is_store:
        first = window.low + window.host - s.memory
        for page in range(first >> PAGE_BITS, (first + window.size_bytes - 1 >> PAGE_BITS) + 1):
            mark_page(s, page)
    return 1


def settle_op(s: State, op: Op) -> None:
    """Give the accesses and bank conflicts that an instruction has counted to the spans that it is using."""
    settle(s, op.window, op.size_bytes, op.is_store)
    second = s.ops[op.number + max(op.partner, 0)]
    if not second.conflicts:
        return
    spans = s.ops[second.number + second.partner].window.span, second.window.span
    low, high = min(spans[0], spans[1]), max(spans[0], spans[1])
    s.spans[low].stall_cycles += second.conflicts >> 1
    s.spans[high].stall_cycles += second.conflicts + 1 >> 1
    at = 0
    while at < 3 * s.pair_count and (s.pairs[at] != low or s.pairs[at + 1] != high):
        at += 3
    if at == 3 * s.pair_count and s.pair_count < MAX_PAIRS:
        s.pairs[at], s.pairs[at + 1], s.pairs[at + 2] = low, high, 0
        s.pair_count += 1
    if at < 3 * s.pair_count:
        s.pairs[at + 2] += second.conflicts
    second.stalls[BANK] += second.conflicts
    second.conflicts = 0


@inline
def fetch(s: State, packet: Packet) -> None:
    """The CPU comes to a new fetch packet."""
    if s.cached:
        line = packet.address >> caches.L1P_BITS
        if s.program_tags[line & 63] != line + 1:
            miss(s, packet, ahead())
    elif packet.fetched and CACHE <= s.pcc <= FREEZE:
        if s.program_tags[packet.address >> 5 & 2047] != (packet.address >> 5) + 1:
            miss(s, packet, ahead())
    elif packet.fetched or s.pcc:
        miss(s, packet, ahead())


def miss(s: State, packet: Packet, late_cycles: int) -> None:
    op, address = s.ops[packet.first_op], packet.address
    if packet.region < 0:
        return
    kind = s.regions[packet.region].kind
    s.cycle += late_cycles
    transfers.catch_up(s)
    if s.cached:
        caches.fetch(s, op, address, kind)
    elif kind == PROGRAM:
        fail(s, PROGRAM_CACHE, address, address, 4, 0, 0)
    else:
        emif.access(s, op, FETCH, address, 2 * kind, 8)
        if s.pcc == CACHE:
            s.program_tags[address >> 5 & 2047] = (address >> 5) + 1
    s.cycle -= late_cycles
