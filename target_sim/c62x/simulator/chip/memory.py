"""The CPU's loads, stores and fetches."""

from target_sim.c62x.simulator.chip import banks, caches, emif, peripherals, races, transfers
from target_sim.c62x.simulator.chip.control import fail, next_signal, stall
from target_sim.c62x.simulator.chip.spans import covers, locate, mark_page, mark_written, settle
from target_sim.c62x.simulator.chip.state import (
    BANK,
    BANK_CYCLES,
    CACHE,
    DATA_IN_PROGRAM,
    DMA,
    FETCH,
    FREEZE,
    INTERNAL,
    MAX_PAIRS,
    MEMORY,
    MISALIGNED,
    NEVER,
    PAGE_BITS,
    PROGRAM,
    PROGRAM_CACHE,
    REGISTER,
    UNMAPPED,
    Op,
    Packet,
    State,
)
from target_sim.jit.subset import (
    below,
    inline,
    lowest_bit,
    peek,
    poke,
    rarely,
    rotate_right,
)
from target_sim.memory.space import NULL_BYTES

_NO_ADDRESS = 0x7FFF_0000


@inline
def ahead() -> int:
    """Cycles that have passed but are not yet in `s.cycle`. Translated code adds them up in bulk."""
    return 0


@inline
def expects_transfers() -> int:
    """Whether to expand the way beside transfers too. Translated loops do, once they have met one."""
    return 0


@inline
def count_hit(op: Op) -> None:
    op.window.hits += 1


@inline
def uncounted_hits(op: Op) -> int:
    """Accesses that are not yet in the window's `hits`. Translated loops add those up in bulk too."""
    return 0


@inline
def load_or_store(s: State, op: Op, address: int, size_bytes: int, value: int) -> int:
    """Gives what is loaded."""
    window = op.window
    quick = below(rotate_right(address - window.low, size_bytes >> 1), window.fast)
    if quick & _hits_l1d(s, op, address):
        if s.cached:
            caches.touch(s, address)
        value = _move(op, address + (window.host if s.cached else s.ram_host), size_bytes, value)
    elif not expects_transfers() or rarely(not _is_calm(s, op, address, size_bytes, s.cycle + ahead())):
        value = _move(op, access(s, op, address, value, ahead(), uncounted_hits(op)), size_bytes, value)
    else:
        value = _move(op, _access_calmly(s, op, address, size_bytes, s.cycle + ahead()), size_bytes, value)
    count_hit(op)
    return value


@inline
def _move(op: Op, host: int, size_bytes: int, value: int) -> int:
    if op.is_store:
        poke(host, size_bytes, value)
        return 0
    return peek(host, size_bytes)


@inline
def _hits_l1d(s: State, op: Op, address: int) -> int:
    """Whether the cache, if there is one, has only to note the use."""
    return not s.cached or caches.is_plain_hit(s, address, op.is_store)


@inline
def check_banks(s: State, op: Op, partner: Op, address: int, live: int) -> None:
    """Two accesses of one packet to one bank of the C6201's data RAM cost a cycle (SPRU577 1.4.6)."""
    if op.partner > 0:
        keep_first_address(s, address if live else _NO_ADDRESS)
        return
    if rarely(banks.same_bank(address, first_address(s), max(op.size_bytes, partner.size_bytes)) and live):
        on_chip = banks.is_data_ram(address)
        op.conflicts += on_chip
        s.cycle += on_chip


@inline
def keep_first_address(s: State, address: int) -> None:
    s.first_address = address


@inline
def first_address(s: State) -> int:
    """Of the packet's two accesses. Translated code has no need to store it."""
    return s.first_address


def access(s: State, op: Op, address: int, value: int, late_cycles: int, late_hits: int) -> int:
    """Do all but the access itself, and give the host address for that."""
    now = s.cycle + late_cycles
    if _is_calm(s, op, address, op.size_bytes, now):
        return _access_calmly(s, op, address, op.size_bytes, now)
    return _access_in_turn(s, op, address, value, late_cycles, late_hits)


@inline
def _is_calm(s: State, op: Op, address: int, size_bytes: int, now: int) -> int:
    """On chip and clear of every transfer, an access need not wait for the transfers to catch up."""
    window = op.window
    calm = now < s.calm_until and window.epoch == s.epoch
    clear = window.clear_low <= address < window.clear_high and not address & size_bytes - 1
    return calm & clear & _hits_l1d(s, op, address)


@inline
def _access_calmly(s: State, op: Op, address: int, size_bytes: int, now: int) -> int:
    if s.cached:
        caches.touch(s, address)
    else:
        banks.note_use(s, op, address, size_bytes, now)
    return address + op.window.host


@inline
def _access_in_turn(s: State, op: Op, address: int, value: int, late_cycles: int, late_hits: int) -> int:
    window = op.window
    unknown = not covers(window, address, op.size_bytes) or address & op.size_bytes - 1
    if s.problem.code or (unknown and not _move_window(s, op, address, late_hits)):
        return s.scratch
    s.cycle += late_cycles
    issued, host = s.cycle, address + window.host
    transfers.catch_up(s)
    if window.kind == REGISTER:
        host = s.scratch
        poke(host, 4, peripherals.access(s, op, address, value))
    else:
        if s.active:
            races.check_race(s, op, address)
            _foresee_calm(s, op, address)
        if s.cached:
            _through_caches(s, op, address)
        elif window.kind == INTERNAL:
            _contend(s, op, address)
        else:
            emif.access(s, op, MEMORY, address, 2 * window.kind + op.is_store, 1)
        if op.is_store:
            mark_written(s, host, op.size_bytes)
        s.spans[window.span].stall_cycles += s.cycle - issued
        in_ram = window.kind == INTERNAL and window.host == s.ram_host
        if s.direct and not window.fast and (s.cached or in_ram) and s.hot_count < NEVER:
            _open_window(s, op)
    s.cycle -= late_cycles
    return host


@inline
def _open_window(s: State, op: Op) -> None:
    op.window.fast = op.window.size_bytes >> (op.size_bytes >> 1)
    if not op.next_open:
        op.next_open, s.first_open = s.first_open, op.number


@inline
def _foresee_calm(s: State, op: Op, address: int) -> None:
    """Transfers that have caught up may now fall behind, unless one has priority or works on registers."""
    on_chip = op.window.kind == INTERNAL if s.cached else banks.is_data_ram(address)
    if not on_chip or s.watch_stores or s.hot_count == NEVER:
        return
    if op.window.epoch != s.epoch or not op.window.clear_low <= address < op.window.clear_high:
        races.find_clear(s, op, address, 1 << caches.L1D_BITS if s.cached else 4)
    if s.cycle < s.calm_until:
        return
    active = s.active
    while active:
        t = s.transfers[lowest_bit(active)]
        active &= active - 1
        if t.urgent or max(t.source.window.kind, t.target.window.kind) > INTERNAL:
            return
    s.calm_until = min(next_signal(s), s.cycle + BANK_CYCLES)


@inline
def _contend(s: State, op: Op, address: int) -> None:
    """A transfer with priority costs the CPU a cycle on a bank, or two if both its ports use that block."""
    if not banks.is_data_ram(address):
        return
    own, other = banks.banks(address, op.size_bytes), banks.used_at(s, s.cycle)
    held = other != 0 and s.held_until == s.cycle
    while s.move_at == s.cycle and not s.ending and s.transfers[s.moving].urgent:
        if not own & banks.next_banks(s.transfers[s.moving]):
            break
        stall(s, op, DMA, 1)
        transfers.advance(s, s.cycle)
        held, s.held_until = True, s.cycle
    # Two ports on one bank get their second cycle from `check_banks`.
    if held and other and not own & other and (own < 16) == (other < 16):
        stall(s, op, DMA, 1)
    banks.note_use(s, op, address, op.size_bytes, s.cycle)


def _through_caches(s: State, op: Op, address: int) -> None:
    if op.is_store:
        caches.store(s, op, address)
    else:
        caches.load(s, op, address)


def _move_window(s: State, op: Op, address: int, late_hits: int) -> int:
    """Gives whether the access may go ahead."""
    window, size_bytes = op.window, op.size_bytes
    window.hits += late_hits
    settle_op(s, op)
    window.hits -= late_hits
    problem = locate(s, window, address, size_bytes, op.is_store)
    if address & size_bytes - 1:
        problem = MISALIGNED
    elif window.kind == PROGRAM:
        problem = DATA_IN_PROGRAM if address >= NULL_BYTES else UNMAPPED
    elif problem and problem != UNMAPPED and not op.is_store:
        op.stray = op.stray if op.stray else address + 1
        return 1
    if problem:
        window.size_bytes = 0
        fail(s, problem, op.address, address, size_bytes, op.is_store, 0)
        return 0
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
