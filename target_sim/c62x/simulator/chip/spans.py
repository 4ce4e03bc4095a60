"""Who owns an address, and which pages have been written."""

from target_sim.c62x.simulator.chip.control import halt
from target_sim.c62x.simulator.chip.state import (
    PAGE_BITS,
    REGISTER,
    UNMAPPED,
    UNOWNED,
    State,
    Window,
)
from target_sim.jit.subset import copy, inline

_PAGE_BYTES = 1 << PAGE_BITS


@inline
def covers(window: Window, address: int, size_bytes: int) -> bool:
    return window.low <= address <= window.low + window.size_bytes - size_bytes


@inline
def bytes_left(window: Window, address: int) -> int:
    return window.low + window.size_bytes - address


@inline
def settle(s: State, window: Window, size_bytes: int, column: int) -> None:
    """Give a window's accesses to its span."""
    s.spans[window.span].moved_bytes[column] += window.hits * size_bytes
    window.hits = 0


def locate(s: State, window: Window, address: int, size_bytes: int, write: int) -> int:
    """Move a window to an address. Gives UNMAPPED, UNOWNED or 0; only with 0 does it cover anything."""
    window.low, window.size_bytes, window.fast, window.span = address, 0, 0, 0
    number = window.epoch = 0
    while number < s.region_count and not s.regions[number].low <= address < s.regions[number].high:
        number += 1
    if number == s.region_count:
        window.kind = REGISTER
        if not 0x0180_0000 <= address < 0x0200_0000 + 0x40 * s.cached:
            return UNMAPPED
        window.size_bytes = size_bytes
        return 0
    region = s.regions[number]
    window.kind, window.host = region.kind, region.host
    if address + size_bytes > region.high:
        return UNMAPPED
    number, beyond = 0, s.span_count
    while beyond - number > 1:
        middle = number + beyond >> 1
        if s.spans[middle].low <= address:
            number = middle
        else:
            beyond = middle
    span = s.spans[number]
    if address >= span.high or (write and not span.writable):
        return UNOWNED
    window.span = number
    window.low = max(span.low, region.low) + size_bytes - 1 & -size_bytes
    window.size_bytes = min(span.high, region.high) - window.low
    while s.spans[number].high < address + size_bytes:
        number += 1
        following = s.spans[number]
        adjoins = number < s.span_count and following.low == s.spans[number - 1].high
        if not adjoins or (write and not following.writable):
            window.size_bytes = 0
            return UNOWNED
    return 0


@inline
def mark_page(s: State, number: int) -> None:
    if not s.pages[number].dirty:
        s.pages[number].dirty = 1
        s.dirty_pages[s.dirty_count] = number
        s.dirty_count += 1


@inline
def mark_written(s: State, host: int, size_bytes: int) -> None:
    """The bytes lie in one page."""
    number = host - s.memory >> PAGE_BITS
    mark_page(s, number)
    if host < s.pages[number].code_high and host + size_bytes > s.pages[number].code_low:
        s.code_changed = 1
        halt(s)


def mark_run(s: State, host: int, size_bytes: int) -> None:
    end = host + size_bytes
    while host < end:
        part = min(end - host, _PAGE_BYTES - (host & _PAGE_BYTES - 1))
        mark_written(s, host, part)
        host += part


def mark_loaded(s: State, host: int, size_bytes: int) -> None:
    """Python has written these bytes, behind the caches' back and yet coherently."""
    mark_run(s, host, size_bytes)
    if s.cached and s.cycle:
        for number in range(host - s.memory >> 5, host + size_bytes + 31 - s.memory >> 5):
            s.chunks[number].dirty = s.chunks[number].stale = 0


def restore(s: State) -> None:
    """Put back every page that has been written."""
    for position in range(s.dirty_count):
        number = s.dirty_pages[position]
        s.pages[number].dirty = 0
        copy(s.memory + (number << PAGE_BITS), s.pristine + (number << PAGE_BITS), _PAGE_BYTES)
        if s.cached:
            for chunk in range(number << PAGE_BITS - 5, number + 1 << PAGE_BITS - 5):
                s.chunks[chunk].dirty = s.chunks[chunk].stale = 0
    s.dirty_count = 0
