"""Moves the elements of DMA and EDMA transfers.

Time catches up lazily: whatever could see a transfer or a timer first calls `advance`.
"""

from target_sim.c62x.simulator.chip import caches, dma, edma, emif, peripherals
from target_sim.c62x.simulator.chip.banks import banks, is_held_off, next_banks
from target_sim.c62x.simulator.chip.control import fail, log, refresh, schedule
from target_sim.c62x.simulator.chip.races import guard
from target_sim.c62x.simulator.chip.spans import bytes_left, covers, locate, mark_run, mark_written, settle
from target_sim.c62x.simulator.chip.state import (
    INTERNAL,
    L2_IS_CACHE,
    MISALIGNED_TRANSFER,
    NARROW_PROGRAM,
    NEVER,
    PROGRAM,
    PROGRAM_CACHE,
    REGISTER,
    SDRAM,
    UNMAPPED,
    UNMAPPED_TRANSFER,
    UNOWNED_TRANSFER,
    WORD,
    Side,
    State,
    Transfer,
)
from target_sim.jit.subset import copy, inline, lowest_bit, peek, poke

_MOST_LOST_TURNS = 4
"""Turning the bus round takes longer than a polling loop leaves it idle, so some limit has to end the wait."""


@inline
def refuse(s: State, number: int, code: int, address: int, size_bytes: int) -> None:
    fail(s, code, s.transfers[number].pc, address, size_bytes, number, 0)


@inline
def step(mode: int, size_bytes: int, index: int) -> int:
    """Both controllers can hold, raise or lower an address, or add the low half of an index."""
    return index << 48 >> 48 if mode == 3 else -size_bytes if mode == 2 else mode * size_bytes


def begin(s: State, number: int) -> None:
    """Take on a transfer whose record is filled in. It moves once it is given credit."""
    t = s.transfers[number]
    t.source.first, t.target.first = t.source.address, t.target.address
    t.source.window.size_bytes = t.target.window.size_bytes = 0
    t.began_at, t.moved_bytes = NEVER, 0
    s.active |= 1 << number
    _aim(s, number, t.source, 0)
    _aim(s, number, t.target, 1)


def release(s: State, number: int, credit: int, at: int, has_read: int) -> None:
    """The event that a transfer waited for has come. One that waits only to write has read its element."""
    t = s.transfers[number]
    timing = _first_timing(t)
    saved_cycles = s.mover.read_ahead_cycles if has_read and timing & 1 else 0
    t.credit, t.ready_at = credit, at + max(s.timings[timing].start_cycles - saved_cycles, 0)
    t.began_at = min(t.began_at, at)
    guard(s, t)
    plan(s)


def drop(s: State, number: int, at: int) -> None:
    """The transfer has ended, or has been stopped."""
    t = s.transfers[number]
    s.active &= ~(1 << number)
    t.credit = 0
    settle(s, t.source.window, t.size_bytes, 2)
    settle(s, t.target.window, t.size_bytes, 3)
    if t.moved_bytes:
        start = min(max(t.began_at, s.finished_at), at)
        log(s, t.channel, start, at, t.moved_bytes, t.source.first, t.target.first)
        s.finished_at = max(s.finished_at, at)
        s.transfer_count += 1
        s.transfer_bytes += t.moved_bytes
        s.transfer_cycles += at - start


def _aim(s: State, number: int, side: Side, write: int) -> None:
    """Check the next element's address."""
    size_bytes, window = s.transfers[number].size_bytes, side.window
    settle(s, window, size_bytes, 2 + write)
    problem = locate(s, window, side.address, size_bytes, write)
    if side.address & size_bytes - 1:
        refuse(s, number, MISALIGNED_TRANSFER, side.address, size_bytes)
    elif problem == UNMAPPED:
        refuse(s, number, UNMAPPED_TRANSFER, side.address, size_bytes)
    elif window.kind == PROGRAM:
        if s.pcc or size_bytes < 4:
            refuse(s, number, PROGRAM_CACHE if s.pcc else NARROW_PROGRAM, side.address, size_bytes)
    elif s.cached and window.kind == INTERNAL and side.address >= caches.ram_end(s):
        refuse(s, number, L2_IS_CACHE, side.address, size_bytes)
    elif problem and write:
        refuse(s, number, UNOWNED_TRANSFER, side.address, size_bytes)
    if problem and not write and not s.stray_pc:
        s.stray_pc, s.stray_address = s.transfers[number].pc + 1, side.address


@inline
def _first_timing(t: Transfer) -> int:
    """Its first access to the external bus, or failing that its read."""
    writes_first = t.target.window.kind < INTERNAL <= t.source.window.kind
    return 2 * t.target.window.kind + 1 if writes_first else 2 * t.source.window.kind


def plan(s: State) -> None:
    """Choose the transfer whose element moves next, and when."""
    if s.ending:
        return
    now, active = NEVER, s.active
    while active:
        t = s.transfers[lowest_bit(active)]
        active &= active - 1
        now = min(now, t.ready_at) if t.credit else now
    now, active, best = max(now, s.mover_free), s.active, -1
    s.replan_at = s.move_at = NEVER
    while active:
        number = lowest_bit(active)
        active &= active - 1
        t = s.transfers[number]
        if t.credit and t.ready_at > now:
            s.replan_at = min(s.replan_at, t.ready_at)
        elif t.credit and (best < 0 or t.order < s.transfers[best].order):
            best = number
    if best >= 0:
        if best != s.moving:
            s.moving, s.bursting = best, 0
        s.move_at, s.slip = now if s.bursting else _open_burst(s, best, now), 0
    schedule(s)


@inline
def _open_burst(s: State, number: int, at: int) -> int:
    t = s.transfers[number]
    timing = _first_timing(t)
    s.burst_count = 0
    if timing >> 1 >= INTERNAL:
        return at
    gap = emif.switch_cycles(s, s.bus_timing, timing)
    if s.bus_owner == number + 1 and s.bus_timing == timing:
        gap = s.timings[timing].frame_gap_cycles
    elif s.bus_owner and s.bus_owner != number + 1:
        directions = 2 * (s.bus_timing & 1) + (timing & 1)
        higher = t.order < s.transfers[s.bus_owner - 1].order
        gap += s.mover.to_higher_cycles[directions] if higher else s.mover.to_lower_cycles[directions]
    return max(at, s.bus_free + gap) + s.timings[timing].setup_cycles


def give_way(s: State) -> None:
    """The CPU has taken the external bus, which breaks any burst on it."""
    if _first_timing(s.transfers[s.moving]) >> 1 < INTERNAL:
        s.bursting = 0
        plan(s)


@inline
def wants_bus(s: State) -> bool:
    """Whether a transfer is in a burst on the external bus, or opening one."""
    t = s.transfers[s.moving]
    begun = s.bursting or t.ready_at <= s.cycle + s.emif.request_cycles
    return bool(begun and s.move_at < NEVER and not s.ending and _first_timing(t) >> 1 < INTERNAL)


@inline
def holds_bus(s: State) -> bool:
    """Whether the CPU has to wait for it: it has priority, or is owed an element."""
    return bool((s.transfers[s.moving].urgent or s.lost_turns > _MOST_LOST_TURNS) and wants_bus(s))


@inline
def catch_up(s: State) -> None:
    if s.next_event < s.cycle:
        advance(s, s.cycle)


def advance(s: State, now: int) -> None:
    """Let all that comes before a cycle happen."""
    while s.next_event < now:
        if s.problem.code:
            s.move_at = s.timers[0].fires_at = s.timers[1].fires_at = NEVER
        elif s.move_at > s.next_event:
            peripherals.fire_timer(s, s.timers[0].fires_at > s.next_event)
        elif s.ending:
            _end_burst(s)
        elif is_held_off(s, s.transfers[s.moving], s.move_at, next_banks(s.transfers[s.moving])):
            s.move_at += 1
            s.slip += 1
        else:
            _move(s, s.moving, s.transfers[s.moving])
            _glide_on(s, s.transfers[s.moving], now)
        schedule(s)


def _end_burst(s: State) -> None:
    s.ending, s.bursting, at = 0, 0, s.move_at
    s.mover_free = max(s.mover_free, at)
    if s.cached:
        edma.end_frame(s, s.moving, at)
    else:
        dma.end_burst(s, s.moving, at)
    plan(s)
    refresh(s)


@inline
def _move(s: State, number: int, t: Transfer) -> None:
    source, target, size_bytes = t.source, t.target, t.size_bytes
    end = _element_end(s, s.move_at, s.slip, _element_cycles(s, t))
    after = s.move_at + 1
    s.mover_free, s.bursting, s.lost_turns = end, 1, 0
    timing = 2 * target.window.kind + 1 if target.window.kind < INTERNAL else 2 * source.window.kind
    if timing >> 1 < INTERNAL:
        s.bus_free, s.bus_timing, s.bus_owner = end + s.timings[timing].hold_cycles, timing, number + 1
    _copy(s, t)
    _count(t, 1)
    source.address = source.address + (source.step if t.elements else source.jump) & WORD
    target.address = target.address + (target.step if t.elements else target.jump) & WORD
    if t.elements or t.frames > 1:
        if not covers(source.window, source.address, size_bytes) or source.address & size_bytes - 1:
            _aim(s, number, source, 0)
        if not covers(target.window, target.address, size_bytes) or target.address & size_bytes - 1:
            _aim(s, number, target, 1)
    if not t.elements or not t.credit:
        s.ending, s.slip = 1, 0
        s.move_at = max(after, s.bus_free if timing >> 1 < INTERNAL else end)
    elif end >= s.replan_at:
        s.mover_free = max(end, after)
        plan(s)
    else:
        s.move_at = max(end, after)
        s.slip = s.move_at - end


@inline
def _glide_on(s: State, t: Transfer, now: int) -> None:
    """The middle of a burst between the chip and external memory, by rising addresses, can move in bulk."""
    source, target = t.source, t.target
    steady = s.bursting and not s.ending and source.step == t.size_bytes == target.step
    if steady and s.move_at < now and s.hot_count < NEVER and not s.problem.code:
        if source.window.kind < INTERNAL == target.window.kind:
            _glide(s, t, source, target, 2 * source.window.kind, now)
        elif target.window.kind < INTERNAL == source.window.kind:
            _glide(s, t, target, source, 2 * target.window.kind + 1, now)


def _glide(s: State, t: Transfer, outer: Side, inner: Side, timing: int, now: int) -> None:
    """What `_move` would do, for as long as each element is like the one before."""
    size_bytes, cycles = t.size_bytes, s.timings[timing].element_cycles
    room_bytes = min(bytes_left(outer.window, outer.address), bytes_left(inner.window, inner.address))
    until = min(min(now, s.replan_at - cycles), min(s.timers[0].fires_at, s.timers[1].fires_at))
    if timing >> 1 == SDRAM:
        room_bytes, until = min(room_bytes, emif.open_bytes(s, outer.address)), min(until, s.refresh_at)
    most_bytes = min(min(t.elements, t.credit) * size_bytes, room_bytes) - 2 * size_bytes
    at, slip, end, moved_bytes = s.move_at, s.slip, 0, 0
    while moved_bytes <= most_bytes and at < until:
        if is_held_off(s, t, at, banks(inner.address + moved_bytes, size_bytes)):
            at, slip = at + 1, slip + 1
        else:
            end = _element_end(s, at, slip, cycles)
            at, moved_bytes = max(end, at + 1), moved_bytes + size_bytes
            slip = at - end
    s.move_at, s.slip = at, slip
    if moved_bytes:
        s.mover_free, s.bus_free = end, end + s.timings[timing].hold_cycles
        _copy_run(s, t, moved_bytes // size_bytes)


@inline
def _copy_run(s: State, t: Transfer, count: int) -> None:
    source, target, moved_bytes = t.source, t.target, count * t.size_bytes
    for element in range(count * s.cached):
        caches.snoop(s, t, element * t.size_bytes)
    mark_run(s, target.window.host + target.address, moved_bytes)
    copy(target.window.host + target.address, source.window.host + source.address, moved_bytes)
    source.address += moved_bytes
    target.address += moved_bytes
    _count(t, count)


@inline
def _count(t: Transfer, elements: int) -> None:
    t.moved_bytes += elements * t.size_bytes
    t.elements -= elements
    t.credit -= elements
    t.source.window.hits += elements
    t.target.window.hits += elements


@inline
def _element_end(s: State, at: int, slip: int, cycles: int) -> int:
    """The FIFO hides a few cycles lost to the CPU on the banks."""
    return at - min(slip, s.mover.fifo_elements * cycles) + cycles


@inline
def _element_cycles(s: State, t: Transfer) -> int:
    reads, writes = t.source.window.kind, t.target.window.kind
    read, write = s.timings[2 * reads], s.timings[2 * writes + 1]
    external = reads < INTERNAL and writes < INTERNAL
    cycles = max(read.element_cycles, write.element_cycles)
    if reads == writes or external:
        # One port does both, in turns (SPRU577 3.1.6).
        cycles = read.element_cycles + write.element_cycles
        s.burst_count = s.burst_count - 1 if s.burst_count else read.burst_elements - 1
        if s.burst_count < read.burst_elements - 1:
            return cycles
        if not external:
            return cycles + s.mover.internal_turn_cycles
        cycles += s.mover.external_turn_cycles + read.setup_cycles + read.hold_cycles + write.hold_cycles
        cycles += emif.switch_cycles(s, 2 * reads, 2 * writes + 1)
        cycles += emif.switch_cycles(s, 2 * writes + 1, 2 * reads)
    if reads == SDRAM:
        cycles += emif.row_cycles(s, t.source.address, s.move_at)
    if writes == SDRAM:
        cycles += emif.row_cycles(s, t.target.address, s.move_at)
    return cycles


@inline
def _copy(s: State, t: Transfer) -> None:
    source, target, size_bytes = t.source, t.target, t.size_bytes
    if source.window.kind == REGISTER:
        value = peripherals.read(s, t.pc, source.address & ~3, s.move_at) >> 8 * (source.address & 3)
    else:
        value = peek(source.window.host + (source.address & ~3), 4) >> 8 * (source.address & 3)
    if s.cached:
        caches.snoop(s, t, 0)
    if target.window.kind == REGISTER:
        peripherals.write_for_transfer(s, t.pc, target.address & ~3, value)
        return
    host = target.window.host + target.address
    mark_written(s, host, size_bytes)
    if size_bytes == 4:
        poke(host, 4, value)
    elif size_bytes == 2:
        poke(host, 2, value)
    else:
        poke(host, 1, value)


def finish(s: State) -> int:
    """After the return: run what will end by itself. Gives the cycles that this took."""
    now = s.cycle
    advance(s, now)
    # Reloading, linking and chaining can go on for ever, so they get a limited number of rounds.
    last = s.transfer_count + 4096
    while s.move_at < NEVER and s.transfer_count < last and not dma.repeats(s, s.transfers[s.moving]):
        now = s.move_at
        advance(s, now + 1)
    late, s.cycle = now - s.cycle, now
    return late
