"""The registers that a modulo schedule needs: how many in each cycle of the kernel, and which values share one.

Both are kept in long integers, with a byte for each cycle, so that the scheduler can try a change cheaply.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from random import Random
from typing import NamedTuple

from target_sim.c62x.backend.code import ALLOCATABLE, PREDICATES, Op, aligned_pairs
from target_sim.c62x.backend.ir import MACHINE, Pair, Reg
from target_sim.c62x.backend.pipeline.body import Body

_OVERLONG = 8
"""How much more a cycle of life counts once the value has outlived the interval."""


class _Uses(NamedTuple):
    """Operations by index, each with the cycles from its issue to its use of a register."""

    writes: list[tuple[int, int]]
    reads: list[tuple[int, int]]


def _find_uses(body: Body, interval: int) -> dict[Reg, _Uses | None]:
    """None for a register that is taken all the time, or that brings a value in or takes one out."""
    uses: dict[Reg, _Uses] = defaultdict(lambda: _Uses([], []))
    for index, op in enumerate(body.ops):
        for reg in op.reads:
            uses[reg].reads.append((index, 0 if uses[reg].writes else interval))
        for reg in op.writes:
            uses[reg].writes.append((index, op.latency(reg)))
    always = body.carried.union(body.results)
    return {
        reg: each if each.writes and reg not in always else None
        for reg, each in uses.items()
        if reg.number is None
    }


class Pressure:
    """Counts the live values of four lanes: file A, file B, and the predicates of each.

    The counts start so that a byte's top bit is set when there are too many. Registers go by their index in
    `regs`. A change makes new lists, so that `save` need not copy them.
    """

    def __init__(self, body: Body, control: list[Op], interval: int, reserved: set[Reg]) -> None:
        ops = body.ops + control
        self.interval, self.width = interval, 8 * interval
        self.ones = ((1 << self.width) - 1) // 255
        self.tops = int.from_bytes(b"\x80" * 4 * interval, "little")
        uses = _find_uses(body, interval) | {control[0].writes[0]: None}
        self.regs, self.uses = list(uses), list(uses.values())
        self.guards = {op.guard.reg for op in ops if op.guard}
        self.lanes = [1 + ((reg in self.guards) << 2 * self.width) for reg in self.regs]
        numbers = {reg: number for number, reg in enumerate(self.regs)}
        self.touched = [{numbers[reg] for reg in op.reads + op.writes if reg in numbers} for op in ops]
        pairs = (part for op in ops for part in (*op.sources, op.dest) if isinstance(part, Pair))
        self.highs = {numbers[pair.low]: numbers[pair.high] for pair in pairs}
        self.files = [[reg for reg in file if reg not in reserved] for file in ALLOCATABLE]
        room = [*map(len, self.files), *(sum(reg in PREDICATES for reg in file) for file in self.files)]
        self.counts = sum((127 - each) * self.ones << lane * self.width for lane, each in enumerate(room))
        self.total = 0
        """Of all lives, in cycles."""
        self.lives = [(0, 0, 0)] * len(self.regs)
        """Each register's cycles of the kernel, what they add to `counts`, and what to `total`."""

    def save(self) -> tuple:
        return self.counts, self.total, self.lives

    def restore(self, saved: tuple) -> None:
        self.counts, self.total, self.lives = saved

    def update(self, ops: Iterable[int], times: Sequence[int]) -> set[int]:
        """After these operations have moved or changed sides; returns their registers."""
        interval, width, ones, counts, total = self.interval, self.width, self.ones, self.counts, self.total
        self.lives = lives = self.lives[:]
        numbers: set[int] = set().union(*[self.touched[index] for index in ops])
        for number in numbers:
            arc, cycles = ones, interval
            if uses := self.uses[number]:
                start, stop = 1 << 30, -1 << 30
                for index, delay in uses.writes:
                    time = times[index] + delay
                    start, stop = time if time < start else start, time if time > stop else stop
                for index, delay in uses.reads:
                    if times[index] + delay > stop:
                        stop = times[index] + delay
                if (cycles := stop - start + 1) < interval:
                    arc = ones >> 8 * (interval - cycles) << 8 * (start % interval)
                    arc = (arc | arc >> width) & ones
                else:
                    cycles += _OVERLONG * (cycles - interval)
            share = arc * self.lanes[number] << width if self.regs[number].side else arc * self.lanes[number]
            counts += share - lives[number][1]
            total += cycles - lives[number][2]
            lives[number] = arc, share, cycles
        self.counts, self.total = counts, total
        return numbers

    def withhold(self, side: int) -> None:
        """Leave one more register of a side unused."""
        self.files[side].pop()
        self.counts += self.ones << side * self.width

    def is_over(self) -> bool:
        return bool(self.counts & self.tops)

    def short_lanes(self) -> list[int]:
        return [lane for lane in range(4) if self.counts >> lane * self.width + 7 & self.ones]

    def excess(self) -> int:
        """Registers too many, summed over the cycles."""
        over = (self.counts & self.tops) >> 7
        beyond = (self.counts & over * 127).to_bytes(4 * self.interval, "little") if over else b""
        return over.bit_count() + sum(beyond)

    def culprits(self) -> list[int]:
        """The registers that are live when there are too many."""
        over = (self.counts & self.tops) >> 7
        return [number for number, life in enumerate(self.lives) if life[1] & over]

    def end(self, number: int, sign: int, times: Sequence[int]) -> int:
        """The operation that shortens a register's life by moving later (1) or sooner (-1)."""
        if not (uses := self.uses[number]):
            return next(index for index, touched in enumerate(self.touched) if number in touched)
        ends = uses.writes if sign > 0 else uses.reads or uses.writes
        return min(ends, key=lambda end: sign * (times[end[0]] + end[1]))[0]


class Sharing:
    """Puts each value in a machine register, since lives that are few enough may still not fit together.

    `taken` has the cycles of the kernel for one register after another. A pair goes by its low half.
    """

    def __init__(self, pressure: Pressure) -> None:
        self.pressure, width = pressure, pressure.width
        self.lows = {high: low for low, high in pressure.highs.items()}

        def shifts(regs: Iterable[Reg]) -> list[int]:
            return [MACHINE.index(reg) * width for reg in regs]

        files = [sorted(file, key=lambda reg: reg in PREDICATES) for file in pressure.files]
        anywhere = [shifts(file) for file in files]
        guarding = [shifts(reg for reg in file if reg in PREDICATES) for file in files]
        plain = [[reg for reg in file if reg not in PREDICATES] for file in files]
        paired = [shifts(low for low, _ in aligned_pairs(file)) for file in plain]
        self.choices = {
            number: paired if number in pressure.highs else guarding if reg in pressure.guards else anywhere
            for number, reg in enumerate(pressure.regs)
            if number not in self.lows
        }
        self.taken = 0
        self.held: dict[int, tuple[int, int]] = {}
        """Each value's shift, and its bits of `taken`."""
        self.homeless: dict[int, int] = {}
        """With the fewest cycles in which each would collide."""
        self.pack()

    def pack(self) -> None:
        """From scratch, the hardest first, and into registers that are in use already if there is room."""
        self.taken, self.held, self.homeless = 0, {}, {}
        regs, ones = self.pressure.regs, self.pressure.ones
        for number in sorted(self.choices, key=lambda n: (len(self.choices[n][0]), -self.arc(n).bit_count())):
            shifts = self.choices[number][regs[number].side or 0]
            self.place(number, sorted(shifts, key=lambda shift: not self.taken >> shift & ones))

    def save(self) -> tuple:
        return self.taken, self.held, self.homeless

    def restore(self, saved: tuple) -> None:
        self.taken, self.held, self.homeless = saved

    def arc(self, number: int) -> int:
        lives, high = self.pressure.lives, self.pressure.highs.get(number)
        return lives[number][0] | (0 if high is None else lives[high][0] << self.pressure.width)

    def shifts(self, number: int) -> list[int]:
        return self.choices[number][self.pressure.regs[number].side or 0]

    def place(self, number: int, shifts: Iterable[int]) -> None:
        arc, taken, least = self.arc(number), self.taken, 2 * self.pressure.interval
        for shift in shifts:
            if not (collisions := taken >> shift & arc):
                self.held[number] = shift, arc << shift
                self.taken |= arc << shift
                return
            least = min(least, collisions.bit_count())
        self.homeless[number] = least

    def update(self, numbers: Iterable[int], first: tuple[int, int] | None = None) -> None:
        """Place these values anew, and the homeless; before them, `first` at the shift that it gives."""
        waiting: dict[int, list[int]] = {}
        self.held = dict(self.held)
        for number in numbers:
            if (number := self.lows.get(number, number)) in self.held:
                shift, bits = self.held.pop(number)
                self.taken ^= bits
                shifts = self.shifts(number)
                waiting[number] = [shift, *shifts] if shift in shifts else shifts
        waiting |= {number: self.shifts(number) for number in self.homeless}
        self.homeless = {}
        if first and self.shifts(first[0]):
            del waiting[first[0]]
            self.place(first[0], first[1:])
        for number, shifts in waiting.items():
            self.place(number, shifts)

    def excess(self) -> int:
        return len(self.homeless) + sum(self.homeless.values())

    def dispute(self, random: Random) -> tuple[int, int, list[int]]:
        """A homeless value, a register that nearly suits it, and the values that are in its way there."""
        number = random.choice(list(self.homeless))
        arc = self.arc(number)
        costs = {s: (self.taken >> s & arc).bit_count() + 3 * random.random() for s in self.shifts(number)}
        shift = min(costs, key=costs.__getitem__, default=0)
        return number, shift, [other for other, (_, bits) in self.held.items() if bits >> shift & arc]

    def homes(self) -> dict[Reg, Reg]:
        regs, highs, found = self.pressure.regs, self.pressure.highs, {}
        for number, (shift, _) in self.held.items():
            for half, each in enumerate((number, highs[number]) if number in highs else (number,)):
                found[regs[each]] = MACHINE[shift // self.pressure.width + half]
        return found
