"""TLBs, caches, the prefetcher and DRAM.

Instructions come here in program order but with times that may go backwards, so each shared path is a
calendar of slots. A time is that at which an access that hit in L1 would have had to issue.
"""

from typing import Any

from target_sim.arm.model.views import cache_at, line_at
from target_sim.arm.records import (
    CALENDAR,
    HINTS,
    LINE_BITS,
    LINE_BYTES,
    PAGE_BITS,
    PAGES_TRACKED,
    TICKS,
    Cause,
    Policy,
)
from target_sim.jit.subset import inline, rarely

_PAGE_LINE_BITS = PAGE_BITS - LINE_BITS
_L2_PATH, _READ_PATH, _WRITE_PATH, _SHARED_PATH = range(4)
_STORE_BUFFERS = 32
"""Where those for stores start in `Core.buffers`."""


@inline
def _scramble(number: int) -> int:
    number = (number ^ number >> 15) * 0x2C1B3C6D & 0xFFFF_FFFF
    number = (number ^ number >> 12) * 0x297A2D39 & 0xFFFF_FFFF
    return number ^ number >> 15


@inline
def _first_way(cache: Any, key: int) -> int:
    # Linux scatters pages. Scattering each line on its own gives the average over all the ways in which it
    # might have, rather than one lucky or unlucky draw.
    if cache.scatter_bits:
        key ^= _scramble(key) << cache.scatter_bits
    return (key & cache.set_mask) * cache.ways


def _search(cache: Any, key: int) -> int:
    first = _first_way(cache, key)
    for index in range(first, first + cache.ways):
        if line_at(cache.lines, index).tag == key + 1:
            cache.hints[key & HINTS - 1] = index
            return index
    return -1


@inline
def _guess(cache: Any, key: int) -> Any:
    """The entry that most likely holds `key`."""
    return line_at(cache.lines, cache.hints[key & HINTS - 1])


@inline
def _find(cache: Any, key: int) -> int:
    index = cache.hints[key & HINTS - 1]
    return _search(cache, key) if rarely(line_at(cache.lines, index).tag != key + 1) else index


def _victim(core: Any, cache: Any, key: int) -> Any:
    """The entry that `key` is to replace. The caller sets its tag."""
    first = _first_way(cache, key)
    chosen = first
    if cache.policy == Policy.ROUND_ROBIN:
        cache.turn = cache.turn + 1 if cache.turn + 1 < cache.ways else 0
        chosen += cache.turn
    elif cache.policy == Policy.RANDOM and line_at(cache.lines, first + cache.ways - 1).tag:
        core.random += 1
        chosen += _scramble(core.random & 0xFFFF_FFFF) * cache.ways >> 32
    else:
        for index in range(first + 1, first + cache.ways):
            if line_at(cache.lines, index).used < line_at(cache.lines, chosen).used:
                chosen = index
    cache.hints[key & HINTS - 1] = chosen
    entry = line_at(cache.lines, chosen)
    entry.used = core.sequence + 1
    return entry


def _reserve(core: Any, path: int, ticks: int, time: int) -> int:
    """When a transfer that holds the path for `ticks` can start."""
    slot = time * TICKS // ticks
    while core.calendars[path * CALENDAR + (slot & CALENDAR - 1)] == slot:
        slot += 1
    core.calendars[path * CALENDAR + (slot & CALENDAR - 1)] = slot
    return max(time, slot * ticks // TICKS)


def _write_dram(core: Any, time: int) -> int:
    """Writes are posted: this gives the time at which there is room for one."""
    core.dram_writes += 1
    core.last_write = 1
    start = _reserve(core, _WRITE_PATH, core.write_ticks, time)
    start = _reserve(core, _SHARED_PATH, core.shared_ticks, start)
    return max(time, start - core.posted_writes * core.write_ticks // TICKS)


def _read_dram(core: Any, line: int, time: int) -> int:
    core.dram_reads += 1
    row = line >> _PAGE_LINE_BITS
    bank = _scramble(row) & 7
    latency = core.dram_cycles + core.last_write * core.turnaround_cycles
    if core.open_rows[bank] != row:
        latency += core.row_miss_cycles
    core.open_rows[bank], core.last_write = row, 0
    start = _reserve(core, _READ_PATH, core.read_ticks, time)
    return _reserve(core, _SHARED_PATH, core.shared_ticks, start) + latency


def _allocate_l2(core: Any, line: int, time: int, fetch: bool) -> Any:
    entry = _victim(core, cache_at(core.l2), line)
    if entry.dirty:
        time = _write_dram(core, time)
        # Lines leave in no useful order, so that each opens a row of its own.
        core.eviction_debt += core.eviction_ticks
        while core.eviction_debt >= core.shared_ticks:
            core.eviction_debt -= core.shared_ticks
            _reserve(core, _SHARED_PATH, core.shared_ticks, time)
    entry.tag, entry.dirty = line + 1, 0 if fetch else 1
    entry.ready = _read_dram(core, line, time) if fetch else time
    return entry


def _read_l2(core: Any, line: int, time: int) -> int:
    l2 = cache_at(core.l2)
    time = _reserve(core, _L2_PATH, core.l2_line_ticks, time)
    index = _find(l2, line)
    entry = line_at(l2.lines, index) if index >= 0 else _allocate_l2(core, line, time, True)
    entry.used = core.sequence + 1
    core.l2_misses += index < 0
    core.cause = Cause.DRAM if entry.ready > time else Cause.L2
    return max(time, entry.ready) + core.l2_cycles


def _write_l2(core: Any, line: int, time: int, allocate: bool) -> int:
    """A whole line leaves L1, or bypasses it. Gives the time at which it is accepted."""
    l2 = cache_at(core.l2)
    index = _find(l2, line)
    if index >= 0:
        line_at(l2.lines, index).dirty = 1
    elif allocate:
        time = _allocate_l2(core, line, time, False).ready
    else:
        return _write_dram(core, time)
    start = _reserve(core, _L2_PATH, core.l2_line_ticks, time)
    return max(time, start - core.posted_writes * core.l2_line_ticks // TICKS)


def _prefetch(core: Any, line: int, time: int) -> None:
    """Follows a constant stride between the L1 misses in a page, and fetches ahead of it into L2."""
    page = line >> _PAGE_LINE_BITS
    slot = _scramble(page) & PAGES_TRACKED - 1
    stride = line - core.stride_lines[slot]
    if stride and stride == core.strides[slot]:
        l2 = cache_at(core.l2)
        ahead = line + stride
        if (core.stride_fronts[slot] - line) * stride > 0:
            ahead = core.stride_fronts[slot]
        while ahead >> _PAGE_LINE_BITS == page and abs(ahead - line) <= abs(stride) * core.prefetch_lines:
            if _find(l2, ahead) < 0:
                _allocate_l2(core, ahead, time, True)
            ahead += stride
        core.stride_fronts[slot] = ahead
    else:
        core.stride_fronts[slot] = line
    core.stride_lines[slot], core.strides[slot] = line, stride


def _fill(core: Any, line: int, time: int, first_buffer: int, buffers: int) -> Any:
    """Brings a line into L1, once one of the buffers is free: `core.accepted` says when that was."""
    core.l1_misses += 1
    # Take the buffer that came free last before now, and failing that the first to come free.
    chosen = first_buffer
    for index in range(first_buffer + 1, first_buffer + buffers):
        free, best = core.buffers[index & 63], core.buffers[chosen & 63]
        if best < free <= time or (best > time and free < best):
            chosen = index
    start = max(time, core.buffers[chosen & 63])
    entry = _victim(core, cache_at(core.l1d), line)
    if entry.dirty:
        start = _write_l2(core, entry.tag - 1, start, True)
    ready = _read_l2(core, line, start)
    if core.prefetch_lines:
        _prefetch(core, line, start)
    core.buffers[chosen & 63], core.accepted = ready, start
    entry.tag, entry.ready, entry.dirty = line + 1, ready + core.rest_cycles << 3 | core.cause, 0
    return entry


def _look_up_page(core: Any, tlb: Any, page: int, time: int) -> int:
    if _search(tlb, page) >= 0:
        return time
    core.tlb_misses += 1
    second = cache_at(core.second_tlb)
    time += core.tlb_cycles
    if _find(second, page) < 0:
        _victim(core, second, page).tag = page + 1
        time += core.walk_cycles
    _victim(core, tlb, page).tag = page + 1
    core.cause, core.accepted = Cause.TLB, time
    return time


@inline
def _translate(core: Any, table: int, line: int, time: int) -> int:
    tlb, page = cache_at(table), line >> _PAGE_LINE_BITS
    return _look_up_page(core, tlb, page, time) if rarely(_guess(tlb, page).tag != page + 1) else time


@inline
def load(core: Any, line: int, time: int) -> int:
    """If the result is later than `time`, `core.cause` says why."""
    page, entry = line >> _PAGE_LINE_BITS, _guess(cache_at(core.l1d), line)
    unknown = _guess(cache_at(core.load_tlb), page).tag != page + 1 or entry.tag != line + 1
    if rarely(unknown | (entry.ready >> 3 > time)):
        return load_slowly(core, line, time)
    entry.used = core.sequence + 1
    return time


def load_slowly(core: Any, line: int, time: int) -> int:
    time = _translate(core, core.load_tlb, line, time)
    l1d = cache_at(core.l1d)
    index = _find(l1d, line)
    entry = line_at(l1d.lines, index) if index >= 0 else _fill(core, line, time, 0, core.load_misses)
    entry.used = core.sequence + 1
    if entry.ready >> 3 > time:
        core.cause = entry.ready & 7
        return (entry.ready >> 3) - (core.rest_cycles if index < 0 else 0)
    return time


def _store_miss(core: Any, address: int, size_bytes: int, time: int) -> int:
    line = address >> LINE_BITS
    in_order = core.store_ordered and line == core.store_line + 1
    whole = core.store_bytes >= LINE_BYTES and (in_order or not core.ascending_only)
    core.store_streak = core.store_streak + 1 if whole else 0
    core.store_line, core.store_next = line, address + size_bytes
    core.store_bytes, core.store_ordered = size_bytes, 1
    core.streaming = core.store_streak >= core.l1_stream_lines
    if core.streaming:
        accepted = _write_l2(core, line, time, core.store_streak < core.l2_stream_lines)
    else:
        cause = core.cause
        _fill(core, line, time, _STORE_BUFFERS, core.store_misses).dirty = 1
        accepted, core.cause = core.accepted, cause
    if accepted > time:
        core.cause = Cause.STORE
    return accepted


@inline
def store(core: Any, address: int, size_bytes: int, time: int) -> int:
    """When a store within one line is accepted. It does not wait for the line to arrive."""
    line = address >> LINE_BITS
    time = _translate(core, core.store_tlb, line, time)
    if line == core.store_line:
        core.store_bytes += size_bytes
        core.store_ordered &= address == core.store_next
        core.store_next = address + size_bytes
        if core.streaming and core.store_bytes <= LINE_BYTES:
            return time
    l1d = cache_at(core.l1d)
    index = _find(l1d, line)
    if rarely(index < 0):
        return _store_miss(core, address, size_bytes, time)
    entry = line_at(l1d.lines, index)
    entry.used, entry.dirty = core.sequence + 1, 1
    return time


def _fetch_miss(core: Any, line: int, time: int) -> int:
    _victim(core, cache_at(core.l1i), line).tag = line + 1
    ready = _read_l2(core, line, time)
    if _find(cache_at(core.l2), line + 1) < 0:
        _allocate_l2(core, line + 1, time, True)
    return ready


@inline
def fetch(core: Any, line: int, time: int) -> int:
    """When the instructions in a line can be decoded."""
    l1i = cache_at(core.l1i)
    index = _find(l1i, line)
    if rarely(index < 0):
        return _fetch_miss(core, line, time)
    line_at(l1i.lines, index).used = core.sequence + 1
    return time
