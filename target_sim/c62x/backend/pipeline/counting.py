"""How many times a loop of one block runs."""

from collections.abc import Mapping
from dataclasses import dataclass

from target_sim.c62x import isa
from target_sim.c62x.backend.code import Node, Op, Routine, add_constant, move
from target_sim.c62x.backend.ir import Guard, Reg
from target_sim.c62x.backend.memory import Tracker, Value

_COMPARISONS = ("CMPEQ", "CMPGT", "CMPGTU", "CMPLT", "CMPLTU")
_MAX_STEP = 15


@dataclass(frozen=True)
class Trips:
    """The count itself, or a register that `setup` leaves holding `step` times the count."""

    count: int | Reg
    step: int = 1
    setup: tuple[Op, ...] = ()
    zero_means_one: bool = False


def count_trips(routine: Routine, node: Node, entry: Tracker, constants: Mapping[Reg, Op]) -> Trips | None:
    """`entry` knows the values with which the loop starts."""
    *ops, branch = node.ops
    assert branch.guard
    condition, repeats_if_set = branch.guard.reg, node.successors[0] is node
    writers = [op for op in ops if condition in op.writes]
    tracker = Tracker(routine, constants)
    compared: list[Value] = []
    # `[n] SUB n, 1, n` is a plain decrement, unless the loop is entered with zero.
    sticky = len(writers) == 1 and writers[0].guard == Guard(condition) and repeats_if_set
    for op in ops:
        if writers and op is writers[-1] and op.name in _COMPARISONS and not op.guard:
            compared = [tracker.value(source) for source in op.sources]
        tracker.step(
            Op(op.name, op.sources, op.dest) if sticky and op is writers[0] and not op.address else op
        )
    if compared:
        name = writers[-1].name
    else:
        name, compared, repeats_if_set = "CMPEQ", [tracker.value(condition), (None, 0)], not repeats_if_set

    def stride(value: Value) -> int | None:
        if not isinstance(root := value[0], Reg):
            return 0 if root is None else None
        after, moved = tracker.value(root)
        return moved if after is root else None

    if stride(compared[0]) == 0:
        compared.reverse()
        name = name.replace("GT", "LT") if "GT" in name else name.replace("LT", "GT")
    step = stride(compared[0])
    if not step or stride(compared[1]) != 0:
        return None
    counter = _Counter(entry, branch)
    if name == "CMPEQ":
        return None if repeats_if_set else counter.until_equal(compared[0], compared[1], step, sticky)
    if (step > 0) != (("LT" in name) == repeats_if_set):
        return None
    return counter.until_past(compared[0], compared[1], step, name.endswith("U"), strict=repeats_if_set)


class _Counter:
    """`first` is what the first iteration tests, and it moves by `step` towards `limit`."""

    def __init__(self, entry: Tracker, branch: Op) -> None:
        self.entry, self.location = entry, branch.location
        self.ops: list[Op] = []

    def known(self, value: Value) -> Value:
        root, offset = self.entry.value(value[0]) if isinstance(value[0], Reg) else (None, 0)
        return root, offset + value[1]

    def register(self, value: Value) -> Reg:
        root, offset = value
        result = Reg()
        if isinstance(root, Reg):
            self.ops += add_constant(root, offset, result, self.location)
        else:
            self.ops.append(move(isa.sext(offset, 32), result, self.location))
        return result

    def compute(self, name: str, *sources: Reg | int) -> Reg:
        self.ops.append(Op(name, sources, result := Reg(), None, self.location))
        return result

    def until_equal(self, first: Value, limit: Value, step: int, sticky: bool) -> Trips | None:
        start = first[0], first[1] - step
        low, high = (start, limit) if step > 0 else (limit, start)
        size = abs(step)
        if self.known(low)[0] == self.known(high)[0]:
            span = isa.zext(self.known(high)[1] - self.known(low)[1], 32) or size * sticky
            return Trips(span // size) if span and span % size == 0 else None
        if low[0] is None:
            count = self.register((high[0], high[1] - low[1]))
        else:
            count = self.compute("SUB", self.register(high), self.register(low))
        if size > _MAX_STEP:
            if size & size - 1:
                return None
            count, size = self.compute("SHRU", count, size.bit_length() - 1), 1
        return Trips(count, size, tuple(self.ops), sticky)

    def until_past(self, first: Value, limit: Value, step: int, unsigned: bool, strict: bool) -> Trips | None:
        """With `strict`, the loop stops on reaching the limit; without, on passing it."""
        low, high = (first, limit) if step > 0 else (limit, first)
        size = abs(step)
        if self.known(low)[0] is None and self.known(high)[0] is None:
            cut = isa.zext if unsigned else isa.sext
            span = cut(self.known(high)[1], 32) - cut(self.known(low)[1], 32) - strict
            return Trips(1 if span < 0 else span // size + 2)
        if size & size - 1:
            return None
        below, above = self.register(low), self.register(high)
        goes_on = self.compute(("CMPLT" if strict else "CMPGT") + "U" * unsigned, below, above)
        gap = self.compute("SUB", above, below)
        gap = self.compute("SUB", gap, 1) if strict else gap
        count = self.compute("ADD", self.compute("SHRU", gap, size.bit_length() - 1) if size > 1 else gap, 2)
        self.ops.append(move(1, count, self.location, Guard(goes_on, negated=strict)))
        return Trips(count, 1, tuple(self.ops))
