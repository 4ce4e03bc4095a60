"""The two pipelines. Each takes the trace's micro-operations in program order and works out their times.

A cycle is charged to the instruction that ends the wait for it: the one that retires in it on the
out-of-order core, and the one that issues in it on the in-order core.
"""

from typing import Any

from target_sim.arm.model import branches, memory
from target_sim.arm.model.views import block_at, call_at, micro_at, span_at, words_at
from target_sim.arm.records import (
    ADDRESS_WORD,
    BLOCK_WORD,
    CALENDAR,
    FORWARDS,
    LINE_BITS,
    LINE_BYTES,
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
from target_sim.jit.subset import inline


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


@inline
def _fail(core: Any, stop: int, micro: Any, address: int) -> None:
    if not core.stop:
        core.stop, core.stop_address, core.stop_detail = stop, micro.address, address
        core.stop_size = micro.size_bytes


def _locate(core: Any, micro: Any, address: int) -> bool:
    """Finds the span of an access that has left its last one. False if the access does not happen."""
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
def _address(core: Any, micro: Any, words: Any) -> int:
    """The address of an access, checked and counted; -1 if it does not happen."""
    if micro.other_word != ZERO_WORD and not words[micro.other_word]:
        return -1
    address = words[micro.word] + micro.offset & WORD_MASK
    span = span_at(core.spans, micro.span)
    if address < span.start or address + micro.size_bytes > span.end:
        if not _locate(core, micro, address):
            return -1
        span = span_at(core.spans, micro.span)
    if address & micro.align_mask:
        _fail(core, Stop.MISALIGNED, micro, address)
    if micro.role == Role.STORE:
        span.written_bytes += micro.size_bytes
    elif micro.role == Role.LOAD:
        span.read_bytes += micro.size_bytes
    return address


@inline
def _splits(micro: Any, address: int) -> int:
    boundary = micro.split_bytes
    return 1 if (address & boundary - 1) + micro.size_bytes > boundary and boundary < 128 else 0


@inline
def _forwarded(core: Any, address: int, size_bytes: int, word: int) -> int:
    """When the last store to a word lets a load of these bytes issue."""
    slot = word & FORWARDS - 1
    stored = core.forward_bytes[slot]
    overlaps = (stored >> 8 < address + size_bytes) & (address < (stored >> 8) + (stored & 255))
    return core.forward_times[slot] if overlaps else 0


def _load_second_line(core: Any, line: int, time: int) -> int:
    return memory.load(core, line, time)


@inline
def _load(core: Any, micro: Any, address: int, time: int) -> int:
    last = address + micro.size_bytes - 1
    arrival = memory.load(core, address >> LINE_BITS, time)
    if last >> LINE_BITS != address >> LINE_BITS:
        arrival = max(arrival, _load_second_line(core, last >> LINE_BITS, time))
    return arrival


def _store_second_line(core: Any, address: int, size_bytes: int, time: int) -> int:
    return memory.store(core, address, size_bytes, time)


@inline
def _store(core: Any, micro: Any, address: int, time: int, data_time: int) -> int:
    end = address + micro.size_bytes
    for word in range(address >> 2, end + 3 >> 2):
        core.forward_bytes[word & FORWARDS - 1] = address << 8 | micro.size_bytes
        core.forward_times[word & FORWARDS - 1] = data_time + core.forward_cycles
    boundary = min(end, (address | LINE_BYTES - 1) + 1)
    time = memory.store(core, address, boundary - address, time)
    return _store_second_line(core, boundary, end - boundary, time) if boundary < end else time


@inline
def _operands_ready(core: Any, micro: Any) -> int:
    ready, reads, delays = core.ready, micro.reads, micro.read_delays
    time = max(ready[reads[0]] - delays[0], ready[reads[1]] - delays[1])
    time = max(time, ready[reads[2]] - delays[2])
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
    dividend, divisor = words[micro.word] + micro.offset & WORD_MASK, words[micro.other_word]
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
    line, last = block.address >> LINE_BITS, block.end - 1 >> LINE_BITS
    if line == core.fetch_line:
        line += 1
    while line <= last:
        cycle = memory.fetch(core, line, cycle)
        line += 1
    core.fetch_line = last
    return cycle


@inline
def _pipes_taken(core: Any, time: int) -> int:
    """An entry of the calendar is a cycle, then a bit for each pipe."""
    taken = core.busy[time & CALENDAR - 1] ^ time << 8
    return taken if taken < 256 else 0


@inline
def _book(core: Any, pipes: int, time: int, cycles: int) -> int:
    """Takes one of the pipes for its first free cycles from `time` on, and gives the first of them."""
    taken = _pipes_taken(core, time)
    while not pipes & ~taken:
        time += 1
        taken = _pipes_taken(core, time)
    pipe = pipes & ~taken & -(pipes & ~taken)
    core.busy[time & CALENDAR - 1] = time << 8 | taken | pipe
    later = time
    while cycles > 1:
        later += 1
        taken = _pipes_taken(core, later)
        core.busy[later & CALENDAR - 1] = later << 8 | taken | pipe
        cycles -= not taken & pipe
    return time


@inline
def _forwarded_operands_ready(core: Any, micro: Any) -> int:
    """An operand from the same pipe comes without delay, and a linked accumulator is needed only late."""
    time = 0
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
    return core.queues[pipe * QUEUE + (core.queue_heads[pipe] & QUEUE - 1) & 255]


@inline
def _enqueue(core: Any, pipe: int, time: int) -> None:
    """A queue is a ring of the times at which its entries come free, in rising order."""
    head = core.queue_heads[pipe] + 1
    core.queue_heads[pipe] = head
    position = head + core.queue_sizes[pipe] - 1
    while position > head:
        earlier = core.queues[pipe * QUEUE + (position - 1 & QUEUE - 1) & 255]
        if earlier <= time:
            break
        core.queues[pipe * QUEUE + (position & QUEUE - 1) & 255] = earlier
        position -= 1
    core.queues[pipe * QUEUE + (position & QUEUE - 1) & 255] = time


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
    if fetched > cycle:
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
        ready = _forwarded_operands_ready(core, micro) if forwarding else _operands_ready(core, micro)
        ready = max(ready, cycle)

        cause, busy, extra, address = Cause.DEPENDENCY, micro.busy, 0, -1
        if micro.role >= Role.DIVIDE:
            extra = 0 if forwarding else _divide_cycles(micro, words)
        elif micro.role:
            address = _address(core, micro, words)
            # Stores issue in order, and no load passes one whose address is unknown.
            ready = max(ready, core.store_issue)
            if address >= 0:
                extra = _splits(micro, address)
                if micro.role == Role.LOAD:
                    ready = max(ready, _stores_ready(core, micro, address))
                    ready = max(ready, _load_queue_free(core, sequence))
        issue = _book(core, 1 << micro.pipe | 1 << micro.other_pipe, ready, busy + extra)
        start = issue + extra
        done = start + micro.latency
        if address >= 0:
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
            if arrival > start:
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
    if retired > core.deadline:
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
    if fetched > cycle:
        _stall(micro_at(micros, block.first), Cause.FETCH, fetched - cycle)
        cycle, pairable = fetched, 0
    for index in range(block.first, block.last):
        micro = micro_at(micros, index)
        ready = max(cycle - (pairable & micro.second), _operands_ready(core, micro))
        pipe = micro.pipe & 7
        # Units that come in pairs are never the limit: two slots cannot ask more of them.
        free = core.pipe_free[pipe] if micro.pipe == micro.other_pipe else 0
        issue = max(ready, free)
        start, extra, cause = issue, 0, Cause.PIPE if free > ready else Cause.DEPENDENCY
        if micro.role >= Role.DIVIDE:
            extra = _divide_cycles(micro, words)
            start += extra
        elif micro.role:
            address = _address(core, micro, words)
            if address >= 0:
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
    if cycle > core.deadline:
        _fail(core, Stop.LIMIT, micro, 0)
    core.cycle, core.retired, core.pairable, core.sequence = cycle, cycle, pairable, sequence


@inline
def _keep_address_early(core: Any, micro: Any, issue: int) -> None:
    """A base register that a load updates does not wait for the data. It is the load's last result."""
    if micro.updates_base:
        last = micro.write_count - 1 & 15
        core.ready[micro.writes[last]] = issue + micro.write_delays[last]
