"""The two pipelines. Each takes the trace's micro-operations in program order and works out their times.

A cycle is charged to the instruction that ends the wait for it: the one that retires in it on the
out-of-order core, and the one that issues in it on the in-order core.

What is inlined is compiled again for each instruction of a hot block, so the rare cases are calls.
"""

from typing import Any

from target_sim.arm.model import branches, memory
from target_sim.arm.model.views import block_at, call_at, micro_at, possibly, span_at, words_at
from target_sim.arm.records import (
    ADDRESS_WORD,
    BLOCK_WORD,
    CALENDAR,
    FORWARDS,
    LINE_BITS,
    LINE_BYTES,
    NO_REGISTER,
    PAGE_BITS,
    QUEUE,
    TICKS,
    WINDOW,
    WORD_MASK,
    ZERO_WORD,
    Cause,
    Role,
    Stop,
)
from target_sim.jit.subset import inline, rarely


def run(core: Any, trace: int, end: int) -> None:
    """Times the entries of the trace. A hot block has its own copy of the pipeline; see `compiler.py`."""
    while trace < end and not core.stop:
        block = block_at(core.blocks, words_at(trace)[BLOCK_WORD])
        if block.code:
            call_at(block.code, core, block, trace)
        elif core.in_order:
            in_order(core, block, trace)
        else:
            out_of_order(core, block, trace)
        trace += 4 * block.words


def _fail(core: Any, stop: int, micro: Any, address: int) -> None:
    if not core.stop:
        core.stop, core.stop_address, core.stop_detail = stop, micro.address, address
        core.stop_size = micro.size_bytes


def _locate(core: Any, micro: Any, address: int) -> bool:
    """Finds the span of an access that has left its last one. False if it may not go there."""
    end = address + micro.size_bytes
    low, high = 0, core.span_count + 1  # the spans lie between two empty ones
    while high - low > 1:
        middle = low + high >> 1
        if span_at(core.spans, middle).start <= address:
            low = middle
        else:
            high = middle
    storing, covered, index = micro.role == Role.STORE, address, low
    while covered < end and index <= core.span_count:
        span = span_at(core.spans, index)
        if not span.start <= covered < span.end or (storing and not span.writable):
            break
        covered, index = span.end, index + 1
    micro.span = low if covered > address else 0
    if covered >= end:
        return True
    if storing:
        micro.span = 0
        _fail(core, Stop.WRITE, micro, address)
        return False
    # Spans and a page on either side of them are mapped.
    before, after = span_at(core.spans, low), span_at(core.spans, high)
    near_before = low > 0 and end - 1 >> PAGE_BITS <= (before.end - 1 >> PAGE_BITS) + 1
    near_after = high <= core.span_count and address >> PAGE_BITS >= (after.start >> PAGE_BITS) - 1
    mapped = address >> PAGE_BITS > 0 and (near_before or near_after)
    if micro.role == Role.LOAD and not mapped:
        _fail(core, Stop.READ, micro, address)
    elif micro.role == Role.LOAD and not micro.stray:
        micro.stray = covered
    return mapped


@inline
def _value(micro: Any, words: Any) -> int:
    """An address, or a dividend."""
    return words[micro.word] + micro.offset & WORD_MASK


@inline
def _happens(core: Any, micro: Any, words: Any, address: int) -> bool:
    """Checks and counts an access. One that faults is timed all the same, since the call ends there."""
    if micro.other_word != ZERO_WORD and not words[micro.other_word]:
        return False
    span = span_at(core.spans, micro.span)
    if rarely(address < span.start or address + micro.size_bytes > span.end):
        if not _locate(core, micro, address) and micro.role == Role.PRELOAD:
            return False
        span = span_at(core.spans, micro.span)
    if rarely(address & micro.align_mask):
        _fail(core, Stop.MISALIGNED, micro, address)
    if micro.role == Role.STORE:
        span.written_bytes += micro.size_bytes
    elif micro.role == Role.LOAD:
        span.read_bytes += micro.size_bytes
    return True


@inline
def _crosses(micro: Any, address: int, boundary: int) -> bool:
    return possibly(micro.size_bytes > 1) and (address & boundary - 1) + micro.size_bytes > boundary


@inline
def _splits(micro: Any, address: int) -> int:
    return _crosses(micro, address, micro.split_bytes) and micro.split_bytes < 128


@inline
def _forwarded(core: Any, address: int, size_bytes: int, word: int) -> int:
    """When the last store to a word lets a load of these bytes issue."""
    slot = word & FORWARDS - 1
    stored = core.forward_bytes[slot]
    overlaps = (stored >> 8 < address + size_bytes) & (address < (stored >> 8) + (stored & 255))
    return core.forward_times[slot] if overlaps else 0


@inline
def _offer(core: Any, micro: Any, address: int, word: int, time: int) -> None:
    """Notes a store's data for later loads of a word."""
    core.forward_bytes[word & FORWARDS - 1] = address << 8 | micro.size_bytes
    core.forward_times[word & FORWARDS - 1] = time + core.forward_cycles


@inline
def _load(core: Any, micro: Any, address: int, time: int) -> int:
    arrival = memory.load(core, address >> LINE_BITS, time)
    if rarely(_crosses(micro, address, LINE_BYTES)):
        arrival = max(arrival, memory.load_slowly(core, address + micro.size_bytes - 1 >> LINE_BITS, time))
    return arrival


def _store_across(core: Any, address: int, size_bytes: int, time: int) -> int:
    first_bytes = LINE_BYTES - (address & LINE_BYTES - 1)
    time = memory.store(core, address, first_bytes, time)
    return memory.store(core, address + first_bytes, size_bytes - first_bytes, time)


@inline
def _store(core: Any, micro: Any, address: int, time: int, data_time: int) -> int:
    for word in range(micro.size_bytes + 3 >> 2):
        _offer(core, micro, address, (address >> 2) + word, data_time)
    if possibly(micro.size_bytes > 1):
        _offer(core, micro, address, address + micro.size_bytes - 1 >> 2, data_time)
    if rarely(_crosses(micro, address, LINE_BYTES)):
        return _store_across(core, address, micro.size_bytes, time)
    return memory.store(core, address, micro.size_bytes, time)


@inline
def _operands_ready(core: Any, micro: Any, time: int) -> int:
    """No sooner than `time`."""
    ready, reads, delays = core.ready, micro.reads, micro.read_delays
    for index in range(3):
        if possibly(reads[index] != NO_REGISTER):
            time = max(time, ready[reads[index]] - delays[index])
    if rarely(micro.read_count > 3):
        for index in range(3, micro.read_count):
            time = max(time, ready[reads[index]] - delays[index])
    return time


@inline
def _data_ready(core: Any, micro: Any) -> int:
    time = 0
    for index in range(micro.read_count, micro.data_end):
        time = max(time, core.ready[micro.reads[index]])
    return time


@inline
def _stores_ready(core: Any, micro: Any, address: int) -> int:
    first = _forwarded(core, address, micro.size_bytes, address >> 2)
    if micro.size_bytes <= 4:
        return first
    return max(first, _forwarded(core, address, micro.size_bytes, address + micro.size_bytes - 1 >> 2))


@inline
def _write_results(core: Any, micro: Any, time: int) -> None:
    core.ready[micro.writes[0]] = time + micro.write_delays[0]
    for index in range(1, micro.write_count):
        core.ready[micro.writes[index]] = time + micro.write_delays[index]


def _divide_cycles(micro: Any, words: Any) -> int:
    """What the length of the quotient adds."""
    dividend, divisor = _value(micro, words), words[micro.other_word]
    if micro.role == Role.SIGNED_DIVIDE:
        dividend, divisor = min(dividend, (1 << 32) - dividend), min(divisor, (1 << 32) - divisor)
    bits = 0
    while divisor and divisor << bits <= dividend:
        bits += 1
    return (bits + micro.bits_per_cycle - 1) // micro.bits_per_cycle


@inline
def _stall(micro: Any, cause: int, cycles: int) -> None:
    micro.cycles += cycles
    micro.stalls[cause & 7] += cycles


@inline
def _fetch(core: Any, block: Any, cycle: int) -> int:
    first, last = block.address >> LINE_BITS, block.end - 1 >> LINE_BITS
    for line in range(first, last + 1):
        if line > first or line != core.fetch_line:
            cycle = memory.fetch(core, line, cycle)
    core.fetch_line = last
    return cycle


@inline
def _bookings(core: Any, time: int) -> int:
    """An entry of the calendar is a cycle, then a bit for each pipe that is taken."""
    entry = core.busy[time & CALENDAR - 1]
    return entry if entry ^ time << 8 < 256 else time << 8


def _next_free(core: Any, pipes: int, time: int) -> int:
    """The first cycle after `time` that leaves one of the pipes free."""
    time += 1
    while not pipes & ~_bookings(core, time):
        time += 1
    return time


def _hold(core: Any, pipe: int, time: int, cycles: int) -> None:
    """Takes a pipe for its first free cycles after `time`."""
    for _ in range(cycles):
        time = _next_free(core, pipe, time)
        core.busy[time & CALENDAR - 1] = _bookings(core, time) | pipe


@inline
def _book(core: Any, pipes: int, time: int, cycles: int) -> int:
    """Takes one of the pipes for its first free cycles from `time` on, and gives the first of them."""
    taken = _bookings(core, time)
    if rarely(not pipes & ~taken):
        time = _next_free(core, pipes, time)
        taken = _bookings(core, time)
    pipe = pipes & ~taken & -(pipes & ~taken) if possibly(pipes & pipes - 1) else pipes
    core.busy[time & CALENDAR - 1] = taken | pipe
    if rarely(cycles > 1):
        _hold(core, pipe, time, cycles - 1)
    return time


@inline
def _chain_ready(core: Any, micro: Any, time: int) -> int:
    """An operand from the same pipe comes without delay, and a linked accumulator is needed only late."""
    for index in range(micro.read_count):
        number = micro.reads[index]
        ready, delay, link = core.ready[number], micro.read_delays[index], micro.read_links[index]
        if core.origins[number] >> 4 == ready << 4 | micro.pipe:
            delay = micro.chain_cycles if link and core.origins[number] & 15 == link else 0
        time = max(time, ready - delay)
    return time


@inline
def _note_origins(core: Any, micro: Any) -> None:
    """An origin holds the register's time, so that a later write by anything else outdates it."""
    for index in range(micro.write_count):
        number = micro.writes[index]
        core.origins[number] = (core.ready[number] << 4 | micro.pipe) << 4 | micro.write_links[index]


@inline
def _queue_free(core: Any, pipe: int) -> int:
    return core.queues[pipe * QUEUE + core.queue_heads[pipe]]


@inline
def _insert(core: Any, pipe: int, position: int, time: int) -> None:
    """Moves later times up, the first of them to `position`."""
    left = core.queue_sizes[pipe] - 1
    while left:
        before = (position if position else core.queue_sizes[pipe]) - 1
        if core.queues[pipe * QUEUE + before] <= time:
            break
        core.queues[pipe * QUEUE + position] = core.queues[pipe * QUEUE + before]
        position, left = before, left - 1
    core.queues[pipe * QUEUE + position] = time


@inline
def _enqueue(core: Any, pipe: int, time: int) -> None:
    """A queue is a ring of the times at which its entries come free, in rising order."""
    head = core.queue_heads[pipe]
    core.queue_heads[pipe] = 0 if head + 1 == core.queue_sizes[pipe] else head + 1
    if rarely(time < core.queue_latest[pipe]):
        _insert(core, pipe, head, time)
    else:
        core.queues[pipe * QUEUE + head] = core.queue_latest[pipe] = time


@inline
def _load_queue_free(core: Any, sequence: int) -> int:
    """A load keeps its entry until it retires. Gives this one an entry, and the time from which it has it."""
    core.loads += 1
    previous = core.load_sequences[core.loads - core.load_queue & QUEUE - 1]
    core.load_sequences[core.loads & QUEUE - 1] = sequence
    return core.retires[previous & WINDOW - 1] if sequence - previous < WINDOW else 0


@inline
def out_of_order(core: Any, block: Any, entry: int) -> None:
    cycle, used, retired, sequence, turn = core.cycle, core.used, core.retired, core.sequence, core.turn
    width, window, micros = core.width, core.window, core.micros
    words = words_at(entry)
    block.executed += 1
    core.sequence = sequence
    fetched = _fetch(core, block, cycle)
    if rarely(fetched > cycle):
        cycle, used = fetched, 0
        _stall(micro_at(micros, block.first), Cause.FETCH, max(cycle - retired, 0))
        retired = max(retired, cycle)
    done = retired
    for index in range(block.first, block.last):
        micro = micro_at(micros, index)
        # Dispatch: in order, when the window and the pipe's queue have room.
        turn ^= micro.pipe != micro.other_pipe
        pipe = (micro.other_pipe if turn else micro.pipe) & 7
        room = max(core.retires[sequence - window & WINDOW - 1], _queue_free(core, pipe))
        used += micro.slots
        dispatch = max(cycle + (used > width), room)
        used = micro.slots if dispatch > cycle else used
        cycle = dispatch
        forwarding = micro.role == Role.FORWARDING
        ready = _chain_ready(core, micro, cycle) if forwarding else _operands_ready(core, micro, cycle)

        cause, busy, extra, address, happens = Cause.DEPENDENCY, micro.busy, 0, 0, False
        if micro.role >= Role.DIVIDE:
            extra = 0 if forwarding else _divide_cycles(micro, words)
        elif micro.role:
            address = _value(micro, words)
            happens = _happens(core, micro, words, address)
            # Stores issue in order, and no load passes one whose address is unknown.
            ready = max(ready, core.store_issue)
            if happens:
                extra = _splits(micro, address)
                if micro.role == Role.LOAD:
                    ready = max(ready, _stores_ready(core, micro, address))
                    ready = max(ready, _load_queue_free(core, sequence))
        issue = _book(core, 1 << micro.pipe | 1 << micro.other_pipe, ready, busy + extra)
        start = issue + extra
        done = start + micro.latency
        if happens:
            core.sequence = sequence
            arrival = start
            if micro.role == Role.STORE:
                data = max(start, _data_ready(core, micro))
                arrival = _store(core, micro, address, start, data)
                core.store_issue, done = issue, max(arrival, data) + 1
            elif micro.role == Role.LOAD:
                arrival = _load(core, micro, address, start)
                done = arrival + micro.latency
            else:
                core.accepted = start
                _load(core, micro, address, start)
                arrival = core.accepted
                done = arrival + 1
            if rarely(arrival > start):
                cause = core.cause
                span_at(core.spans, micro.span).stall_cycles += max(done - retired - 1, 0)
                start = arrival if micro.role == Role.LOAD else start
        _write_results(core, micro, start)
        if forwarding:
            _note_origins(core, micro)
        _enqueue(core, pipe, issue + 1)

        advance = max(done - retired, 0)
        micro.cycles += advance
        if advance > 1:
            micro.stalls[(Cause.PIPE if not cause and issue > ready else cause) & 7] += advance - 1
        retired += advance
        core.retires[sequence & WINDOW - 1] = retired
        sequence += 1

    target = words[block.words + ADDRESS_WORD]
    micro = micro_at(micros, block.last - 1)
    if block.flow and not core.stop:
        if not branches.predict(core, block, target):
            core.mispredicts += 1
            cycle, used = done + core.mispredict_cycles, 0
            _stall(micro, Cause.BRANCH, max(cycle - retired, 0))
            retired = max(retired, cycle)
        elif target != block.end:
            resume = (
                core.last_taken + 1 if block.buffered else max(cycle + 1, core.last_taken + core.taken_cycles)
            )
            if resume > cycle:
                cycle, used = resume, 0
            core.last_taken = cycle
        if target != block.end:
            branches.follow(core, block, target, retired)
    if rarely(retired > core.deadline):
        _fail(core, Stop.LIMIT, micro, 0)
    core.cycle, core.used, core.retired, core.sequence, core.turn = cycle, used, retired, sequence, turn


@inline
def in_order(core: Any, block: Any, entry: int) -> None:
    """`cycle` is the first in which nothing has issued; if `pairable`, the one before has room for more."""
    cycle, pairable, sequence, micros = core.cycle, core.pairable, core.sequence, core.micros
    words = words_at(entry)
    block.executed += 1
    core.sequence = sequence
    fetched = _fetch(core, block, cycle)
    if rarely(fetched > cycle):
        _stall(micro_at(micros, block.first), Cause.FETCH, fetched - cycle)
        cycle, pairable = fetched, 0
    for index in range(block.first, block.last):
        micro = micro_at(micros, index)
        ready = _operands_ready(core, micro, cycle - (pairable & micro.second))
        pipe = micro.pipe & 7
        # Units that come in pairs are never the limit: two slots cannot ask more of them.
        free = core.pipe_free[pipe] if micro.pipe == micro.other_pipe else 0
        issue = max(ready, free)
        start, extra, cause = issue, 0, Cause.PIPE if free > ready else Cause.DEPENDENCY
        if micro.role >= Role.DIVIDE:
            extra = _divide_cycles(micro, words)
            start += extra
        elif micro.role:
            address = _value(micro, words)
            if _happens(core, micro, words, address):
                sequence += 1
                core.sequence = sequence
                extra = _splits(micro, address)
                if micro.role == Role.STORE:
                    issue = max(issue, _data_ready(core, micro) - 1)
                    core.drained = max(core.drained, issue * TICKS) + core.drain_ticks
                    core.cause = Cause.STORE
                    accepted = max(issue, (core.drained - core.store_buffer_ticks) // TICKS)
                    accepted = _store(core, micro, address, accepted, accepted)
                    start = accepted
                else:
                    issue = max(issue, _stores_ready(core, micro, address))
                    core.accepted = issue
                    start = _load(core, micro, address, issue)
                    accepted = core.accepted
                    if start > accepted and micro.role == Role.LOAD and start >= core.miss_ready:
                        core.miss_ready, core.miss_cause, core.miss_span = start, core.cause, micro.span
                if accepted > issue:
                    span_at(core.spans, micro.span).stall_cycles += accepted - issue
                    _stall(micro, core.cause, accepted - max(issue, cycle))
                    cycle, issue = cycle + accepted - max(issue, cycle), accepted
                start += extra
        _write_results(core, micro, start)
        if micro.role and start > issue + extra:
            _keep_address_early(core, micro, issue)
        core.pipe_free[pipe] = issue + micro.busy + extra

        if issue > cycle:
            # A wait that a miss is still behind is that miss's.
            if core.miss_ready > cycle and (issue >= core.miss_ready or issue - cycle > 8):
                cause = core.miss_cause
                span_at(core.spans, core.miss_span).stall_cycles += issue - cycle
            micro.stalls[cause & 7] += issue - cycle
        pairable = micro.first & (issue >= cycle) & (extra == 0)
        following = max(cycle, issue + micro.slots + extra)
        micro.cycles += following - cycle
        cycle = following

    target = words[block.words + ADDRESS_WORD]
    micro = micro_at(micros, block.last - 1)
    if block.flow and not core.stop:
        bubble = 0
        if not branches.predict(core, block, target):
            core.mispredicts += 1
            bubble, pairable = core.mispredict_cycles, 0
        elif target != block.end:
            bubble, pairable = max(core.last_taken + core.taken_cycles - cycle, 0), 0
            core.last_taken = cycle + bubble
        _stall(micro, Cause.BRANCH, bubble)
        cycle += bubble
        if target != block.end:
            branches.follow(core, block, target, cycle)
    if rarely(cycle > core.deadline):
        _fail(core, Stop.LIMIT, micro, 0)
    core.cycle, core.retired, core.pairable, core.sequence = cycle, cycle, pairable, sequence


@inline
def _keep_address_early(core: Any, micro: Any, issue: int) -> None:
    """A base register that a load updates does not wait for the data. It is the load's last result."""
    if micro.updates_base:
        last = micro.write_count - 1 & 15
        core.ready[micro.writes[last]] = issue + micro.write_delays[last]
