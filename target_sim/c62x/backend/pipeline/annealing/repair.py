"""Anneals a modulo schedule: operations that are in trouble move to other cycles, or to the other side."""

from target_sim.c62x.backend.pipeline.annealing import values
from target_sim.c62x.backend.pipeline.annealing.basics import ONE, chance, fixed, roll, tolerance
from target_sim.c62x.backend.pipeline.annealing.schedule import (
    FULL,
    find_need,
    is_full,
    lift,
    put,
    review_packets,
    would_fill,
)
from target_sim.c62x.backend.pipeline.annealing.state import FAR, NONE, Choices, Schedule
from target_sim.jit.subset import inline

# Costs, in instructions too many for a packet.
_REGISTER, _LENGTH = fixed(0.25), fixed(0.04)
STALL, _STALL_ONCE_FITTING = fixed(0.3), fixed(0.8)
LIFE, CROWDED_LIFE = fixed(0.012), fixed(0.05)
_HEAT, _COOL = fixed(0.16), fixed(0.004)
_MOST_PUSHED, _MOST_FLIPPED = 28, 5


def review(s: Schedule) -> int:
    """Work out all that follows from the choices, and return their cost."""
    review_packets(s)
    values.review_lives(s)
    return _cost(s)


def _cost(s: Schedule) -> int:
    if s.sharing:
        values.count_homeless(s)
    length = s.now.times[_outermost(s, -1)] - s.now.times[_outermost(s, 1)]
    stalls = s.stall_cost * (s.stalls + 64 * s.stalling_packets) // 128
    return _trouble(s) + stalls + s.life_cost * s.lives + _LENGTH * length


@inline
def _trouble(s: Schedule) -> int:
    """How far the schedule is from one that fits."""
    return ONE * s.clashes + _REGISTER * s.shortage


def _outermost(s: Schedule, sign: int) -> int:
    """The first operation (1) or the last (-1)."""
    found = 0
    for index in range(s.body_count):
        found = index if sign * s.now.times[index] < sign * s.now.times[found] else found
    return found


def _copy(s: Schedule, target: Choices, source: Choices) -> None:
    for index in range(s.op_count):
        target.times[index] = source.times[index]
    for number in range(s.reg_count):
        new, old = target.values[number], source.values[number]
        new.side, new.start, new.cycles = old.side, old.start, old.cycles
        new.home, new.collisions = old.home, old.collisions


def _shift(s: Schedule, index: int, time: int) -> bool:
    """Move an operation and push others ahead of it. False if too many."""
    count, sign = s.body_count, 1 if time > s.now.times[index] else -1
    most = _MOST_PUSHED if chance(s.dice, 25) else _MOST_PUSHED // 4
    lift(s, index)
    put(s, index, time)
    for other in range(count if index < count else 0):
        nearest = time + sign * s.gaps[index * count + other if sign > 0 else other * count + index]
        if (nearest - s.now.times[other]) * sign > 0:
            lift(s, other)
            put(s, other, nearest)
            most -= 1
    return most > 0


def _opening(s: Schedule, index: int, sign: int) -> int:
    """The nearest time in one direction that has room, or NONE."""
    for distance in range(1, s.interval):
        time = s.now.times[index] + sign * distance
        if not would_fill(s.packets[time % s.interval].used, s.ops[index].need):
            return time
    return NONE


def _rival(s: Schedule, slot: int, but: int) -> int:
    """One of the operations that overfill a packet, or stall in it."""
    packet = s.packets[slot]
    used, found, most = packet.used, 0, NONE
    for index in range(s.op_count):
        op = s.ops[index]
        if op.slot == slot and (op.data != NONE or packet.clashes or is_full(used)):
            shared = op.need.a << 7 & used.a | op.need.b << 7 & used.b | op.need.paths << 7 & used.paths
            key = roll(s.dice, ONE) + (ONE if shared & FULL and index != but else 0)
            if key > most:
                found, most = index, key
    return found


def _move(s: Schedule, index: int, sign: int) -> bool:
    """To a cycle with room, or to a near one whose occupant then moves on."""
    time = _opening(s, index, sign) if chance(s.dice, 40) else NONE
    if time == NONE:
        share = roll(s.dice, 1024)
        time = s.now.times[index] + sign * (1 + (share * share * share * s.interval * 11 // 10 >> 30))
    if not _shift(s, index, time):
        return False
    if is_full(s.packets[time % s.interval].used) and chance(s.dice, 75):
        rival = _rival(s, time % s.interval, index)
        onward = _opening(s, rival, -sign if chance(s.dice, 70) else sign)
        return onward == NONE or _shift(s, rival, onward)
    return True


def _movable(s: Schedule, index: int, preferred: int) -> int:
    """A register of an operation's that may change sides and has not just done so, or NONE."""
    found, count = NONE, 0
    for at in range(s.ops[index].first_use, s.ops[index].last_use):
        number = s.uses[at].reg
        if s.regs[number].movable and s.regs[number].flipped_at != s.steps:
            if number == preferred:
                return number
            count += 1
            found = found if roll(s.dice, count) else number
    return found


def _flip(s: Schedule, number: int) -> bool:
    """Take a register to the other side, and others with it until every operation has a form."""
    for _ in range(_MOST_FLIPPED):
        s.now.values[number].side ^= 1
        s.regs[number].flipped_at = s.steps
        broken = NONE
        for index in range(s.op_count):
            broken = broken if find_need(s, s.ops[index]) else index
        if broken == NONE:
            return True
        number = _movable(s, broken, NONE)
        if number == NONE:
            break
    return False


def _troubled_slot(s: Schedule) -> int:
    """A packet that is too full or, if nothing else is wrong, one that stalls; or NONE."""
    found, count = NONE, 0
    for slot in range(s.interval):
        if s.packets[slot].clashes or (s.packets[slot].stalls and not _trouble(s)):
            count += 1
            found = found if roll(s.dice, count) else slot
    return found


def _propose(s: Schedule, focused: bool) -> bool:
    sign, number = 1 if chance(s.dice, 50) else -1, NONE
    slot = _troubled_slot(s) if focused else NONE
    if slot != NONE and not (s.shortage and chance(s.dice, 50)):
        index = _rival(s, slot, NONE)
    elif s.shortage and focused:
        settle = s.sharing != 0 and chance(s.dice, 30)
        number = values.dispute(s, settle) if s.sharing else values.crowding_value(s)
        if settle:
            return True
        index = values.end_of_life(s, number, sign)
    elif chance(s.dice, 30):
        index = _outermost(s, sign)
    else:
        index = roll(s.dice, s.op_count)
    number = _movable(s, index, number) if focused and chance(s.dice, 25) else NONE
    return _move(s, index, sign) if number == NONE else _flip(s, number)


def _step(s: Schedule, cost: int, focused: bool) -> int:
    """Try one change, and return the cost after keeping it or taking it back."""
    s.steps += 1
    trouble = _trouble(s)
    _copy(s, s.before, s.now)
    if _propose(s, focused):
        review_packets(s)
        values.review_lives(s)
        if s.sharing:
            values.rehouse(s)
        trial = _cost(s)
        allowed = cost + tolerance(s.dice, _HEAT if focused else _COOL)
        if trial <= allowed and (focused or _trouble(s) <= trouble):
            return trial
    _copy(s, s.now, s.before)
    return review(s)


def repair(s: Schedule, patience: int) -> bool:
    """Until all fits and nothing stalls, or for `patience` steps after the last real progress."""
    cost = review(s)
    fewest_stalls, least, limit = FAR, FAR // 8, s.steps + patience
    while s.steps < limit:
        if not _trouble(s) and s.stalls < fewest_stalls:
            if not s.stalls:
                return True
            _copy(s, s.best, s.now)
            fewest_stalls, s.stall_cost, limit = s.stalls, _STALL_ONCE_FITTING, s.steps + patience
            cost = _cost(s)
        wrong = _trouble(s) + s.stalls * ONE // 64
        if 10 * wrong < 7 * least:
            least, limit = wrong, s.steps + patience
        cost = _step(s, cost, True)
    if fewest_stalls < FAR:
        _copy(s, s.now, s.best)
        review(s)
    return not _trouble(s)


def polish(s: Schedule, steps: int) -> None:
    """Shorten the schedule and the lives of its values."""
    cost = review(s)
    for _ in range(steps):
        cost = _step(s, cost, False)
