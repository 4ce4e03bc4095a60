"""The C6211's L1P, L1D, write buffer and L2 (SPRU609A).

The caches hold tags only, so memory always has the newest bytes. Where the real chip would see older ones,
the run stops with a fault.
"""

from target_sim.c62x.simulator.chip import emif
from target_sim.c62x.simulator.chip.control import fail, origin, stall
from target_sim.c62x.simulator.chip.state import (
    FETCH,
    INTERNAL,
    L2_IS_CACHE,
    MEMORY,
    PLAIN_LINES,
    STALE_READ,
    STALE_WRITE_BACK,
    UNFLUSHED,
    Chunk,
    Line,
    Op,
    State,
    Transfer,
)
from target_sim.jit.subset import inline, lowest_bit

BASE, SIZE_BYTES = 0x0184_0000, 0x8300
L1D_BITS, L1P_BITS, L2_BITS = 5, 6, 7
_L2_BYTES, _WAY_BYTES = 1 << 16, 1 << 14
_BLOCKS, _L2WB, _L2WBINV, _MAR = 0x4000, 0x5000, 0x5004, 0x8200
_L2WWC, _L2WIWC, _L1PIWC, _L1DWIWC = 0x4004, 0x4014, 0x4024, 0x4034
_ID, _IP = 1 << 8, 1 << 9


@inline
def ram_end(s: State) -> int:
    return _L2_BYTES - s.l2_ways * _WAY_BYTES


@inline
def _chunk(s: State, host: int) -> Chunk:
    return s.chunks[host - s.memory >> 5]


@inline
def _byte_mask(address: int, size_bytes: int) -> int:
    return (1 << size_bytes) - 1 << (address & 31)


def _region(s: State, address: int) -> int:
    """Of an address that a cache holds."""
    number = 0
    while not s.regions[number].low <= address < s.regions[number].high and number < s.region_count - 1:
        number += 1
    return number


@inline
def _find_l1d(s: State, address: int) -> int:
    """The index of its line, or -1."""
    number = address >> L1D_BITS
    first = 2 * (number & 63)
    return (
        first
        if s.l1d[first].number == number + 1
        else first + 1
        if s.l1d[first + 1].number == number + 1
        else -1
    )


@inline
def _l1d_victim(s: State, row: int) -> int:
    """The index of a set's empty line, or else of the one that was not used last."""
    first = s.l1d[2 * row].number
    return 2 * row + (first != 0 and (first == s.l1d_last[row] or not s.l1d[2 * row + 1].number))


@inline
def _plain_slot(address: int, is_store: int) -> int:
    return 2 * (address >> L1D_BITS & PLAIN_LINES - 1) + is_store


@inline
def is_plain_hit(s: State, address: int, is_store: int) -> bool:
    """Whether `touch` is all that an access needs."""
    return s.l1d_plain[_plain_slot(address, is_store)] == (address >> L1D_BITS) + 1


@inline
def _set_plain(s: State, address: int, is_store: int, is_plain: int) -> None:
    s.l1d_plain[_plain_slot(address, is_store)] = (address >> L1D_BITS) + 1 if is_plain else 0


@inline
def touch(s: State, address: int) -> None:
    """Make a line of L1D the most recently used of its set."""
    s.l1d_last[address >> L1D_BITS & 63] = (address >> L1D_BITS) + 1


@inline
def _find_l2(s: State, address: int) -> int:
    number = address >> L2_BITS
    for index in range(4 * (number & 127), 4 * (number & 127) + s.l2_ways):
        if s.l2[index].number == number + 1:
            return index
    return -1


@inline
def _promote(lines: list[Line], index: int, first: int) -> None:
    """Make a line the most recently used of its set."""
    number, dirty = lines[index].number, lines[index].dirty
    while index > first:
        lines[index].number, lines[index].dirty = lines[index - 1].number, lines[index - 1].dirty
        index -= 1
    lines[first].number, lines[first].dirty = number, dirty


def _leave(s: State, pc: int, address: int, chunks: int, written: int, kept: int) -> None:
    """A line of external memory is written back, or dropped, or both."""
    region = s.regions[_region(s, address)]
    for position in range(chunks):
        chunk = _chunk(s, region.host + address + 32 * position)
        if written and chunk.stale:
            at = address + 32 * position + lowest_bit(chunk.stale)
            fail(s, STALE_WRITE_BACK, pc, at, 32 * chunks, 0, chunk.transfer_pc)
        if chunk.dirty or (chunk.stale and not kept):
            chunk.dirty = chunk.stale = 0
    if written:
        emif.post(s, address, 2 * region.kind + 1, 8 * chunks, s.cycle)


@inline
def _evict_l1d(s: State, pc: int, index: int) -> None:
    line = s.l1d[index]
    if not line.number:
        return
    address, dirty = line.number - 1 << L1D_BITS, line.dirty
    line.number = line.dirty = 0
    _set_plain(s, address, 0, False)
    _set_plain(s, address, 1, False)
    if address >= _L2_BYTES:
        below = _find_l2(s, address)
        if below < 0:
            _leave(s, pc, address, 1, dirty, 0)
        else:
            s.l2[below].dirty |= dirty


def _flush_l1d(s: State, pc: int, address: int) -> None:
    index = _find_l1d(s, address)
    if index >= 0:
        _evict_l1d(s, pc, index)


def _flush_l2(s: State, pc: int, index: int, keep: int) -> None:
    """Write a line back, with what L1D has of it."""
    line = s.l2[index]
    if not line.number:
        return
    address = line.number - 1 << L2_BITS
    for part in range(4):
        _flush_l1d(s, pc, address + (part << L1D_BITS))
    _leave(s, pc, address, 4, line.dirty, keep)
    line.dirty = 0
    if not keep:
        last = (index & ~3) + s.l2_ways - 1
        for later in range(index, last):
            s.l2[later].number, s.l2[later].dirty = s.l2[later + 1].number, s.l2[later + 1].dirty
        s.l2[last].number = s.l2[last].dirty = 0


def _use_l2(s: State, pc: int, address: int) -> int:
    """Make the address's line the first of its set. Gives whether it has to be filled."""
    index, first = _find_l2(s, address), 4 * (address >> L2_BITS & 127)
    missed = index < 0
    if missed:
        index = first + s.l2_ways - 1
        _flush_l2(s, pc, index, 0)
        s.l2[index].number = (address >> L2_BITS) + 1
    _promote(s.l2, index, first)
    return missed


def _fill(s: State, op: Op, cause: int, address: int, kind: int, words: int) -> None:
    """Bring a line of L1 from outside the chip, unless L2 has it."""
    if not s.l2_ways or _use_l2(s, op.address, address):
        _read_external(s, op, cause, address, kind, words)
        if s.l2_ways:
            emif.extend(s, 2 * kind, (1 << L2_BITS - 2) - words)


def _read_external(s: State, op: Op, cause: int, address: int, kind: int, words: int) -> None:
    stall(s, op, cause, s.caches.external_cycles)
    emif.access(s, op, cause, address, 2 * kind, words)


@inline
def _check_ram(s: State, op: Op, address: int, kind: int) -> None:
    if kind == INTERNAL and address >= ram_end(s):
        fail(s, L2_IS_CACHE, op.address, address, max(op.size_bytes, 1), 0, 0)


def fetch(s: State, op: Op, address: int, kind: int) -> None:
    """L1P has missed."""
    _check_ram(s, op, address, kind)
    stall(s, op, FETCH, s.caches.l1p_miss_cycles)
    if kind != INTERNAL:
        if not s.cacheable[address >> 24]:
            _read_external(s, op, FETCH, address, kind, 8)
            return
        _fill(s, op, FETCH, address, kind, 1 << L1P_BITS - 2)
    s.program_tags[address >> L1P_BITS & 63] = (address >> L1P_BITS) + 1


@inline
def load(s: State, op: Op, address: int) -> None:
    kind = op.window.kind
    if _find_l1d(s, address) < 0:
        _check_ram(s, op, address, kind)
        stall(s, op, MEMORY, max(0, s.drained_at - s.cycle) + s.caches.l1d_miss_cycles)
        if kind != INTERNAL:
            if not s.cacheable[address >> 24]:
                _read_external(s, op, MEMORY, address, kind, 1)
                return
            _fill(s, op, MEMORY, address, kind, 1 << L1D_BITS - 2)
        index = _l1d_victim(s, address >> L1D_BITS & 63)
        if s.l1d[index].dirty:
            s.drained_at = s.cycle + s.caches.victim_cycles
        _evict_l1d(s, op.address, index)
        s.l1d[index].number = (address >> L1D_BITS) + 1
    touch(s, address)
    _set_plain(s, address, 0, True)
    if kind != INTERNAL:
        chunk = _chunk(s, op.window.host + address)
        if chunk.stale:
            _set_plain(s, address, 0, False)
            if chunk.stale & _byte_mask(address, op.size_bytes):
                fail(s, STALE_READ, op.address, address, op.size_bytes, 0, chunk.transfer_pc)


@inline
def store(s: State, op: Op, address: int) -> None:
    kind, index = op.window.kind, _find_l1d(s, address)
    held = index >= 0
    if held:
        s.l1d[index].dirty = 1
        touch(s, address)
        _set_plain(s, address, 1, kind == INTERNAL)
    else:
        _check_ram(s, op, address, kind)
        stall(s, op, MEMORY, max(0, s.write_buffer[s.write_head] - s.cycle))
        begins = max(s.cycle, s.drained_at)
        if kind != INTERNAL:
            held = bool(s.l2_ways and s.cacheable[address >> 24])
            if not held:
                begins = emif.post(s, address, 2 * kind + 1, 1, begins)
            elif _use_l2(s, op.address, address):
                begins = emif.post(s, address, 2 * kind, 1 << L2_BITS - 2, begins + s.caches.external_cycles)
            s.l2[4 * (address >> L2_BITS & 127)].dirty |= held
        s.write_buffer[s.write_head] = s.drained_at = begins + s.caches.write_cycles
        s.write_head = s.write_head + 1 if s.write_head + 1 < s.caches.write_buffer_entries else 0
    if held and kind != INTERNAL:
        chunk, mask = _chunk(s, op.window.host + address), _byte_mask(address, op.size_bytes)
        chunk.dirty |= mask
        chunk.stale &= ~mask
        chunk.writer_pc = origin(s, op) if op.in_library else op.address


@inline
def _invalidate_l1p(s: State, address: int) -> None:
    if s.program_tags[address >> L1P_BITS & 63] == (address >> L1P_BITS) + 1:
        s.program_tags[address >> L1P_BITS & 63] = 0


@inline
def snoop(s: State, t: Transfer, ahead_bytes: int) -> None:
    """The chip keeps L1 coherent with transfers in L2 RAM, and does nothing for external memory."""
    source, target = t.source.address + ahead_bytes, t.target.address + ahead_bytes
    if t.source.window.kind == INTERNAL:
        index = _find_l1d(s, source)
        if index >= 0:
            s.l1d[index].dirty = 0
            _set_plain(s, source, 1, False)
    elif t.source.window.kind < INTERNAL:
        chunk = _chunk(s, t.source.window.host + source)
        if chunk.dirty & _byte_mask(source, t.size_bytes):
            fail(s, UNFLUSHED, t.pc, source, t.size_bytes, t.channel, chunk.writer_pc)
    if t.target.window.kind == INTERNAL:
        _flush_l1d(s, t.pc, target)
        _invalidate_l1p(s, target)
    elif t.target.window.kind < INTERNAL and (_find_l2(s, target) >= 0 or _find_l1d(s, target) >= 0):
        chunk = _chunk(s, t.target.window.host + target)
        chunk.stale |= _byte_mask(target, t.size_bytes)
        chunk.transfer_pc = t.pc
        _set_plain(s, target, 0, False)


@inline
def _mar_page(offset: int) -> int:
    """Four registers of 16 MB for each of the four spaces."""
    return 0x80 | (offset >> 6 & 3) << 4 | offset >> 2 & 15


def read(s: State, offset: int, at: int) -> int:
    if offset >= _MAR:
        return s.cacheable[_mar_page(offset)]
    if offset < _BLOCKS:
        return 7 if s.l2_ways == 4 else s.l2_ways
    return at < s.block_done_at if offset & 4 or offset == _L2WB else s.block_address


def write(s: State, pc: int, offset: int, value: int) -> None:
    """Operations take effect at once, and read as busy for a cycle a line, or until the bus is done."""
    lines = 0
    if offset >= _MAR:
        s.cacheable[_mar_page(offset)] = value & 1
    elif offset < _BLOCKS:
        _configure(s, pc, value)
    elif offset >= _L2WB:
        if value & 1:
            lines = 128 * s.l2_ways
            _flush_all_l2(s, pc, offset == _L2WB)
            if offset == _L2WBINV:
                _configure(s, pc, _IP | read(s, 0, 0))
    elif not offset & 4:
        s.block_address = value
    elif value & 0xFFFF:
        bits = L2_BITS if offset <= _L2WIWC else L1D_BITS
        first = s.block_address >> bits
        lines = (s.block_address + 4 * (value & 0xFFFF) - 1 >> bits) - first + 1
        for line in range(first, first + lines):
            _operate(s, pc, offset, line << bits)
    if lines:
        s.block_done_at = max(max(s.block_done_at, s.cycle) + lines, s.posted_until)


@inline
def _operate(s: State, pc: int, offset: int, address: int) -> None:
    """On one line of a block (table 9)."""
    if offset >= _L1PIWC:
        _invalidate_l1p(s, address)
        if offset == _L1DWIWC:
            _flush_l1d(s, pc, address)
        return
    index = _find_l2(s, address)
    if index >= 0:
        _flush_l2(s, pc, index, offset == _L2WWC)
        if offset == _L2WIWC:
            _invalidate_l1p(s, address)
            _invalidate_l1p(s, address + (1 << L1P_BITS))


def _flush_all_l2(s: State, pc: int, keep: int) -> None:
    for index in range(512):
        _flush_l2(s, pc, 511 - index, keep)


def _configure(s: State, pc: int, value: int) -> None:
    """CCFG."""
    ways = min(value & 7, 4)
    if value & _IP or ways != s.l2_ways:
        for line in range(64):
            s.program_tags[line] = 0
    if value & _ID or ways != s.l2_ways:
        for row in range(64):
            victim = _l1d_victim(s, 63 - row)
            for way in range(2):
                if value & _ID and s.l1d[victim ^ way].dirty:
                    s.discard_pc = pc + 1
                _evict_l1d(s, pc, victim ^ way)
    if ways != s.l2_ways:
        _flush_all_l2(s, pc, 0)
        s.l2_ways = ways
