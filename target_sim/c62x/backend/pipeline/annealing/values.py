"""The registers that a modulo schedule needs: how many in each cycle of the kernel, and which values share one.

Lives that are few enough may still not fit together, so in the end each value is put in a machine register.
A pair goes by its low half.
"""

from target_sim.c62x.backend.pipeline.annealing.basics import roll
from target_sim.c62x.backend.pipeline.annealing.state import (
    FAR,
    LANES,
    MACHINE_REGISTERS,
    NONE,
    Schedule,
    Value,
)
from target_sim.jit.subset import inline, lowest_bit

_OVERLONG = 8
"""How much more a cycle of life counts once the value has outlived the interval."""


def review_lives(s: Schedule) -> None:
    interval = s.interval
    for number in range(s.reg_count):
        s.regs[number].first_write, s.regs[number].last_needed = FAR, 0
    for at in range(s.use_count):
        use = s.uses[at]
        reg, time = s.regs[use.reg], s.now.times[use.op] + use.delay
        reg.first_write = min(reg.first_write, time if use.writes else FAR)
        reg.last_needed = max(reg.last_needed, time)
    s.lives = 0
    for number in range(s.reg_count):
        reg, value = s.regs[number], s.now.values[number]
        cycles = interval if reg.always else reg.last_needed - reg.first_write + 1
        value.start = reg.first_write % interval if cycles < interval else 0
        value.cycles = min(cycles, interval) * reg.counted
        s.lives += value.cycles + (1 + _OVERLONG) * max(0, cycles - interval)
    _count_live(s)


def _count_live(s: Schedule) -> None:
    """`live` first holds the changes from the cycle before."""
    for slot in range(s.interval + 1):
        live = s.packets[slot].live
        live[0] = live[1] = live[2] = live[3] = 0
    for number in range(s.reg_count):
        value = s.now.values[number]
        _mark(s, value, value.side)
        if s.regs[number].guards:
            _mark(s, value, 2 + value.side)
    s.shortage = 0
    for lane in range(LANES):
        count = excess = 0
        for slot in range(s.interval):
            count += s.packets[slot].live[lane]
            s.packets[slot].live[lane] = count
            excess += max(0, count - s.room[lane])
        s.excess[lane] = excess
        s.shortage += excess


@inline
def _mark(s: Schedule, value: Value, lane: int) -> None:
    stop = value.start + value.cycles
    wraps = stop > s.interval
    s.packets[value.start].live[lane] += 1
    s.packets[stop - wraps * s.interval].live[lane] -= 1
    s.packets[0].live[lane] += wraps


def crowding_value(s: Schedule) -> int:
    """One that is live when there are too many."""
    lane = slot = count = 0
    for each_lane in range(LANES):
        for each_slot in range(s.interval if s.excess[each_lane] else 0):
            if s.packets[each_slot].live[each_lane] > s.room[each_lane]:
                count += 1
                if not roll(s.dice, count):
                    lane, slot = each_lane, each_slot
    found = count = 0
    for number in range(s.reg_count):
        value = s.now.values[number]
        in_lane = value.side == lane & 1 and (lane < 2 or s.regs[number].guards)
        if in_lane and (slot - value.start + s.interval) % s.interval < value.cycles:
            count += 1
            found = found if roll(s.dice, count) else number
    return found


def end_of_life(s: Schedule, number: int, sign: int) -> int:
    """The operation that shortens a register's life by moving later (1) or sooner (-1)."""
    found, least = 0, FAR
    for at in range(s.use_count):
        use = s.uses[at]
        if use.reg == number:
            key = sign * (s.now.times[use.op] + use.delay) + (0 if use.writes == (sign > 0) else FAR // 2)
            if key < least:
                found, least = use.op, key
    return found


@inline
def _overlap(s: Schedule, one: Value, other: Value) -> int:
    """The cycles in which both are live."""
    start = other.start - one.start + (s.interval if other.start < one.start else 0)
    stop = start + other.cycles
    return max(0, min(one.cycles, stop) - start) + max(0, min(one.cycles, stop - s.interval))


def _homes_allowed(s: Schedule, number: int) -> int:
    reg, side = s.regs[number], s.now.values[number].side
    return s.paired[side] if reg.high != NONE else s.allowed[side + 2 * reg.guards]


def _find_collisions(s: Schedule, number: int) -> int:
    """Fill in `collisions` for each home that a value might have. Returns bits for the registers in use."""
    values, high, taken = s.now.values, s.regs[number].high, 0
    for home in range(MACHINE_REGISTERS):
        s.collisions[home] = 0
    for other in range(s.reg_count):
        home = values[other].home
        if home != NONE:
            taken |= 1 << home
            s.collisions[home] += _overlap(s, values[number], values[other])
            if high != NONE and home & 1:
                s.collisions[home - 1] += _overlap(s, values[high], values[other])
    return taken


def _set_home(s: Schedule, number: int, home: int) -> None:
    s.now.values[number].home = home
    if s.regs[number].high != NONE:
        s.now.values[s.regs[number].high].home = home + (home != NONE)


def _place(s: Schedule, number: int, preferred: int) -> None:
    """In a register that is free: one of `preferred` or else one in use, and no predicate if that can be."""
    taken = _find_collisions(s, number)
    allowed, free, least = _homes_allowed(s, number), 0, 2 * s.interval
    for home in range(MACHINE_REGISTERS):
        if allowed >> home & 1:
            free |= (s.collisions[home] == 0) << home
            least = min(least, s.collisions[home])
    plain = ~(s.allowed[2] | s.allowed[3])
    free = _narrowed(_narrowed(free, preferred if preferred else taken), plain)
    _set_home(s, number, lowest_bit(free) if free else NONE)
    s.now.values[number].collisions, s.regs[number].waiting = least, 0


@inline
def _narrowed(bits: int, wanted: int) -> int:
    return bits & wanted if bits & wanted else bits


@inline
def is_homeless(s: Schedule, number: int) -> bool:
    return s.now.values[number].home == NONE and s.regs[number].counted != 0 and s.regs[number].low == NONE


def pack(s: Schedule) -> None:
    """Give out machine registers from scratch, the hardest first."""
    s.sharing = 1
    for number in range(s.reg_count):
        s.now.values[number].home = NONE
        s.regs[number].waiting = is_homeless(s, number)
    while True:
        hardest, least = NONE, FAR
        for number in range(s.reg_count):
            key = int.bit_count(_homes_allowed(s, number)) * (s.interval + 1) - s.now.values[number].cycles
            if s.regs[number].waiting and key < least:
                hardest, least = number, key
        if hardest == NONE:
            break
        _place(s, hardest, 0)


def _evict(s: Schedule, number: int) -> None:
    number = number if s.regs[number].low == NONE else s.regs[number].low
    if s.now.values[number].home != NONE:
        s.regs[number].waiting = 1
        _set_home(s, number, NONE)


def rehouse(s: Schedule) -> None:
    """Place anew the values that have been evicted or whose lives have changed, and then the homeless."""
    for number in range(s.reg_count):
        now, before = s.now.values[number], s.before.values[number]
        if now.side != before.side or now.start != before.start or now.cycles != before.cycles:
            _evict(s, number)
    for number in range(s.reg_count):
        if s.regs[number].waiting:
            _place(s, number, 1 << s.before.values[number].home)
    for number in range(s.reg_count):
        if is_homeless(s, number):
            _place(s, number, -1)


def count_homeless(s: Schedule) -> None:
    s.shortage = 0
    for number in range(s.reg_count):
        s.shortage += (1 + s.now.values[number].collisions) * is_homeless(s, number)


def dispute(s: Schedule, settle: bool) -> int:
    """Find a homeless value, a register that nearly suits it, and the values that are in its way there.

    Returns one of them all. With `settle`, the homeless one takes the register from the others.
    """
    values = s.now.values
    number = count = 0
    for each in range(s.reg_count):
        if is_homeless(s, each):
            count += 1
            number = number if roll(s.dice, count) else each
    _find_collisions(s, number)
    allowed, home, least = _homes_allowed(s, number), NONE, FAR
    for each in range(MACHINE_REGISTERS):
        key = 256 * s.collisions[each] + roll(s.dice, 3 * 256)
        if allowed >> each & 1 and key < least:
            home, least = each, key
    if home == NONE:
        return number
    found, count, high = number, 1, s.regs[number].high
    for other in range(s.reg_count):
        rival = number if values[other].home == home else high if values[other].home == home + 1 else NONE
        if rival != NONE and _overlap(s, values[rival], values[other]):
            count += 1
            found = found if roll(s.dice, count) else other
            if settle:
                _evict(s, other)
    if settle:
        _set_home(s, number, home)
    return found
