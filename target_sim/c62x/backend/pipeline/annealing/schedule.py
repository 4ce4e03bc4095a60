"""The packets of a kernel: what they hold, what is wrong with them, and a first way to fill them."""

from target_sim.c62x.backend import shapes
from target_sim.c62x.backend.pipeline.annealing.basics import Resources, add, assign, words
from target_sim.c62x.backend.pipeline.annealing.state import FAR, NONE, Operation, Schedule
from target_sim.c62x.packets import MAX_READS
from target_sim.jit.subset import inline

_EMPTY_A, _EMPTY_B, _EMPTY_PATHS = words(shapes.counts(shapes.EMPTY))
FULL = words(shapes.counts(shapes.FULL))[0]
_MULTIPLIER = 0xFF << 8 * shapes.FIELDS.index("M")


@inline
def find_need(s: Schedule, op: Operation) -> bool:
    """False if no form takes its registers from the sides that they are on."""
    values, side, cross = s.now.values, op.side, 0
    if op.home != NONE:
        side = values[op.home].side
    if op.data != NONE:
        cross = values[op.data].side
    if op.first_source != NONE:
        cross = values[op.first_source].side ^ side
    if op.second_source != NONE:
        cross += 2 * (values[op.second_source].side ^ side)
    need = op.needs.by_side[side][cross]
    assign(op.need, need.a, need.b, need.paths)
    return need.a | need.b != 0


@inline
def is_full(used: Resources) -> bool:
    return (used.a | used.b | used.paths) & FULL != 0


@inline
def would_fill(used: Resources, need: Resources) -> bool:
    return (used.a + need.a | used.b + need.b | used.paths + need.paths) & FULL != 0


def _clear(s: Schedule) -> None:
    for slot in range(s.interval):
        packet = s.packets[slot]
        assign(packet.used, _EMPTY_A, _EMPTY_B, _EMPTY_PATHS)
        packet.popular = packet.accesses = packet.stalls = 0
    for index in range(s.op_count):
        s.ops[index].slot = NONE
        find_need(s, s.ops[index])


def put(s: Schedule, index: int, time: int) -> None:
    op = s.ops[index]
    s.now.times[index], op.slot = time, time % s.interval
    packet = s.packets[op.slot]
    add(packet.used, op.need, 1)
    packet.popular += op.popular


def lift(s: Schedule, index: int) -> None:
    op = s.ops[index]
    add(s.packets[op.slot].used, op.need, -1)
    s.packets[op.slot].popular -= op.popular
    op.slot = NONE


def has_room(s: Schedule, index: int, time: int) -> bool:
    """For an operation that is in no packet."""
    op, slot = s.ops[index], time % s.interval
    return not would_fill(s.packets[slot].used, op.need) and not (op.popular and _overreads(s, slot, index))


def _overreads(s: Schedule, slot: int, newcomer: int) -> bool:
    over = False
    for sign in range(2):  # Count them, then take the counts away again.
        for index in range(s.op_count):
            op = s.ops[index]
            if op.slot == slot or index == newcomer:
                for at in range(op.first_use, op.last_use):
                    reg = s.regs[s.uses[at].reg]
                    reg.reads += (1 - 2 * sign) * s.uses[at].reads
                    over = over or reg.reads > MAX_READS
    return over


def _stalls(s: Schedule, index: int, time: int) -> int:
    """If an operation joins the earlier ones in a packet."""
    packet = s.packets[time % s.interval]
    if s.ops[index].data == NONE or packet.accesses != 1:
        return 0
    lag = s.now.times[packet.last_access] // s.interval - time // s.interval
    return s.conflicts[index * s.body_count + packet.last_access] >> 8 * (lag & 7) & 255


@inline
def _append(s: Schedule, index: int, time: int) -> None:
    """Put operations in order, minding the banks."""
    put(s, index, time)
    if s.ops[index].data != NONE:
        packet = s.packets[s.ops[index].slot]
        packet.stalls = _stalls(s, index, time)
        packet.accesses += 1
        packet.last_access = index


def _overflow(s: Schedule, counts: int, separate: int) -> int:
    """About how many instructions have to leave. Of the bytes not in `separate`, only the worst counts."""
    total = worst = 0
    for index in range(8 if counts & FULL else 0):
        over = max(0, (counts >> 8 * index & 255) - 127)
        if separate >> 8 * index & 1:
            total += over
        else:
            worst = max(worst, over)
    return total + worst


def review_packets(s: Schedule) -> None:
    _clear(s)
    for index in range(s.op_count):
        _append(s, index, s.now.times[index])
    s.clashes = s.stalls = s.stalling_packets = 0
    for slot in range(s.interval):
        packet = s.packets[slot]
        used, clashes = packet.used, 0
        if is_full(used):
            clashes = _overflow(s, used.a, _MULTIPLIER) + _overflow(s, used.b, _MULTIPLIER)
            clashes += _overflow(s, used.paths, -1)
        packet.clashes = clashes + (packet.popular > 2 and _overreads(s, slot, NONE))
        s.clashes += packet.clashes
        s.stalls += packet.stalls
        s.stalling_packets += packet.stalls > 0


def construct(s: Schedule) -> None:
    """Each operation as soon as there is room and no stall, from its `earliest`."""
    _clear(s)
    count = s.body_count
    for index in range(s.op_count):
        low, high = s.ops[index].earliest, FAR
        for other in range(index if index < count else 0):
            low = max(low, s.now.times[other] + s.gaps[other * count + index])
            high = min(high, s.now.times[other] - s.gaps[index * count + other])
        best, least = low, FAR
        for time in range(low, min(high + 1, low + s.interval)):
            if least and has_room(s, index, time) and _stalls(s, index, time) < least:
                best, least = time, _stalls(s, index, time)
        _append(s, index, best)
