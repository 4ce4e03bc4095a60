"""Outside software pipelines: an order for each block that suits the registers, and a side for every value."""

from collections import Counter, defaultdict

from target_sim.c62x.backend import dependences, shapes
from target_sim.c62x.backend.code import END, LOOP, Node, Op, Routine, move, registers
from target_sim.c62x.backend.ir import Pair, Reg, Slot
from target_sim.c62x.backend.liveness import Liveness
from target_sim.c62x.backend.simplify import redirect

_COMFORTABLE = 22
"""Live values beyond which the order stops looking for parallelism."""
_COMFORTABLE_PREDICATES = 3


def _reorder(routine: Routine, ops: list[Op], end: Op | None, live: set[Reg]) -> list[Op]:
    """List scheduling with both sides pooled. `live` is what is live after `ops`."""
    edges, height, _ = dependences.plan(routine, ops, end)
    following = defaultdict(list)
    waiting = [0] * len(ops)
    for edge in edges:
        following[edge.first].append(edge)
        waiting[edge.second] += 1
    guards = {op.guard.reg for op in ops if op.guard}
    reads_left = Counter(reg for op in ops for reg in set(op.reads))
    held = set(live)
    for op in reversed(ops):
        held.difference_update(op.writes if op.kills else ())
        held.update(op.reads)
    # What merely passes through can go to the stack instead.
    limit = _COMFORTABLE + max(0, sum(reg not in reads_left for reg in held) - 6)

    def growth(op: Op, among: set[Reg] | None) -> int:
        born = [reg for reg in op.writes if reg not in held]
        dying = [reg for reg in set(op.reads) if reads_left[reg] == 1 and reg not in live]
        return sum(
            (among is None or reg in among) * sign for regs, sign in ((born, 1), (dying, -1)) for reg in regs
        )

    # A constant is made no sooner than it is needed.
    longest = max(height)
    earliest = [max(0, longest - height[i] - 4) if op.is_constant else 0 for i, op in enumerate(ops)]
    ready = [index for index, count in enumerate(waiting) if not count]
    done = [False] * len(ops)
    order: list[Op] = []
    cycle = oldest = 0
    while ready:
        packet, placed = shapes.EMPTY_POOL, True
        while placed:
            placed = False
            for index in sorted((i for i in ready if earliest[i] <= cycle), key=lambda i: (-height[i], i)):
                op = ops[index]
                if packet + op.shape.pooled & shapes.FULL:
                    continue
                if index != oldest and (
                    (len(held) >= limit and growth(op, None) > 0)
                    or (len(held & guards) >= _COMFORTABLE_PREDICATES and growth(op, guards) > 0)
                ):
                    continue
                packet += op.shape.pooled
                order.append(op)
                ready.remove(index)
                done[index] = True
                while oldest < len(ops) and done[oldest]:
                    oldest += 1
                reads_left.subtract(set(op.reads))
                held.update(op.writes)
                held.difference_update(
                    [r for r in op.reads + op.writes if not reads_left[r] and r not in live]
                )
                for edge in following[index]:
                    earliest[edge.second] = max(earliest[edge.second], cycle + edge.latency)
                    waiting[edge.second] -= 1
                    if not waiting[edge.second]:
                        ready.append(edge.second)
                        placed |= earliest[edge.second] <= cycle
        cycle += 1
    return order


def _order_block(routine: Routine, node: Node, live: set[Reg]) -> None:
    parts = []
    for ops, end in reversed(list(dependences.stretches(routine, node.ops))):
        for op in [end] if end else ():
            live.difference_update(op.writes if op.kills else ())
            live.update(op.reads)
            parts.append([op])
        parts.append(_reorder(routine, ops, end, live) if len(ops) > 3 else ops)
        for op in reversed(ops):
            live.difference_update(op.writes if op.kills else ())
            live.update(op.reads)
    node.ops = [op for part in reversed(parts) for op in part]


class _Chooser:
    """Takes a block's operations in order, and puts each on the side where it would finish first."""

    def __init__(self, routine: Routine, leaning: dict[Reg, float], node: Node, live_out: set[Reg]) -> None:
        self.routine, self.leaning, self.live_out = routine, leaning, live_out
        """`leaning` is positive for a register that had better be on side B."""
        self.packets: dict[int, int] = defaultdict(lambda: shapes.EMPTY)
        self.ready: dict[Reg, int] = {}
        self.floor = self.horizon = 0
        self.copies: dict[Reg, Reg] = {}
        """The other side's copy of a register."""
        self.held: tuple[set[Reg], set[Reg]] = set(), set()
        self.last_read = {reg: op for op in node.ops for reg in op.reads}
        self.guards = {op.guard.reg for op in node.ops if op.guard}
        self.ops: list[Op] = []

    def settle(self, reg: Reg, side: int) -> None:
        if reg.side is None:
            for half in self.routine.pairs.get(reg, (reg,)):
                half.side = side

    def preferred(self, reg: Reg, default: int) -> int:
        leaning = self.leaning.get(reg, 0.0)
        return reg.side if reg.side is not None else default if abs(leaning) < 0.9 else int(leaning > 0)

    def option(self, op: Op, side: int) -> tuple[float, int, int, list[Reg]]:
        """The cost, cycle and need of running on a side, and the sources that have to be copied there."""

        def is_far(reg: Reg) -> bool:
            return reg.side == 1 - side and reg not in self.copies

        if address := op.address:
            copied = [reg for reg in registers(address.base) + registers(address.offset) if is_far(reg)]
            data = (op.writes if op.dest else op.reads)[0]
            need = op.shape.needs[side][self.preferred(data, side)]
        else:
            far = [(index, s) for index, s in enumerate(op.sources) if isinstance(s, Reg) and is_far(s)]
            crossing = next((pair for pair in far if op.shape.needs[side][1 << pair[0]]), None)
            copied = [reg for _, reg in far if not crossing or reg is not crossing[1]]
            if crossing and sum(reg is crossing[1] for _, reg in far) > 1:
                copied, crossing = [crossing[1]], None
            need = op.shape.needs[side][1 << crossing[0] if crossing else 0]
        cycle = max([self.floor] + [self.ready.get(reg, 0) + (reg in copied) for reg in op.reads])
        while self.packets[cycle] + need & shapes.FULL:
            cycle += 1
        cost = cycle + 0.8 * len(copied) + 0.2 * sum(map(is_far, op.reads))
        for reg in registers(op.dest) if not address else ():
            cost += self.crowding(reg, side) if reg.side is None else 1.5 * (reg.side != side)
        for reg in op.reads:
            if reg.side is None and self.preferred(reg, side) != side:
                cost += 0.5
        return cost, cycle, need, copied

    def crowding(self, reg: Reg, side: int) -> float:
        """What it costs to keep a new value on a side."""
        held = self.held[side]
        cost = self.leaning.get(reg, 0.0) * (0.5 - side) + 0.02 * len(held) + max(0, len(held) - 10 + side)
        if reg in self.guards:
            cost += 2 * max(0, len(held & self.guards) - 1 - side) - 0.1 * side
        return cost

    def place(self, op: Op) -> None:
        after: list[Op] = []
        if op.kind != LOOP:
            after = self.choose(op)
        self.ops += [op, *after]
        for each in (op, *after):
            for reg in each.writes:
                self.copies.pop(reg, None)
            for reg in each.reads + each.writes:
                assert reg.side is not None
                if self.last_read.get(reg, op) is op and reg not in self.live_out:
                    self.held[reg.side].discard(reg)
                else:
                    self.held[reg.side].add(reg)
        if op.kind >= END:
            self.copies.clear()
            self.floor = self.horizon = self.horizon + 1

    def choose(self, op: Op) -> list[Op]:
        anchor = op.anchor
        if op.address and isinstance(op.address.base, Slot):
            allowed = [1]
        elif anchor and anchor.side is not None:
            allowed = [anchor.side]
        elif op.is_copy and op.writes[0].side is not None:
            allowed = [op.writes[0].side]
        else:
            allowed = [side for side in (0, 1) if op.shape.needs[side][0]]
        options = {side: self.option(op, side) for side in allowed}
        side = min(options, key=lambda each: options[each][0])
        _, cycle, need, copied = options[side]
        if anchor:
            self.settle(anchor, side)
        for reg in dict.fromkeys(copied):
            self.copies[reg] = Reg(reg.name, side)
            self.ops.append(move(reg, self.copies[reg], op.location))
            self.ready[self.copies[reg]] = cycle
        anywhere = (
            op.uses
            + ((op.guard.reg,) if op.guard else ())
            + (op.reads[:1] if op.address and op.sources else ())
        )
        operands = registers(op.address.base) + registers(op.address.offset) if op.address else op.sources
        for reg in (operand for operand in operands if isinstance(operand, Reg)):
            self.settle(reg, self.preferred(reg, side) if op.is_copy else side)
        for reg in anywhere:
            self.settle(reg, self.preferred(reg, side))
        near = {
            r: self.copies[r] for r in operands if isinstance(r, Reg) and r.side != side and r in self.copies
        }
        if near:
            guard = op.guard
            op.rename(near, {})
            op.guard = guard
            op.refresh()
        after = []
        for reg in registers(op.dest)[:1]:
            if op.address:
                self.settle(
                    reg, min((side, 1 - side), key=lambda s: self.crowding(reg, s) + 0.3 * (s != side))
                )
                continue
            self.settle(reg, side)
            if reg.side != side:
                pair = Pair(Reg("", side), Reg("", side))
                if isinstance(op.dest, Pair):
                    self.routine.pairs.update(dict.fromkeys(pair, pair))
                after = redirect(op, pair if isinstance(op.dest, Pair) else pair.low)
        free = (
            op.is_copy
            and op.reads[0].side == side
            and (op.reads[0].number, op.writes[0].number) != (None, None)
        )
        self.packets[cycle] += 0 if free else need
        for reg in op.writes + tuple(copy.writes[0] for copy in after):
            self.ready[reg] = cycle + op.latency(reg) + len(after) - free
        self.horizon = max(self.horizon, cycle)
        self.floor = max(self.floor, cycle - 6)
        return after


def _lean(node: Node, leaning: dict[Reg, float]) -> None:
    """Draw each value towards the side of what it feeds."""
    for op in reversed(node.ops):
        others = [reg for reg in op.reads if not (op.guard and reg is op.guard.reg)]
        if op.kind >= END or op.address:
            continue
        pull = sum(
            leaning.get(r, 0.0) if r.side is None else 2.0 * r.side - 1 for r in registers(op.dest)[:1]
        )
        for reg in others:
            if reg.side is None:
                beside = sum(2.0 * other.side - 1 for other in others if other.side is not None)
                total = leaning.get(reg, 0.0) + pull * (1.0 if op.is_copy else 0.4) + 0.3 * beside
                leaning[reg] = max(-1.5, min(total, 1.5))


def assign_sides(routine: Routine, reorder: bool) -> None:
    """The busiest blocks choose first. Afterwards every operation has a form for its registers' sides."""
    liveness = Liveness(routine.nodes)
    leaning: dict[Reg, float] = {}
    for op in routine.ops():
        if op.is_copy:
            for reg, other in ((op.reads[0], op.writes[0]), (op.writes[0], op.reads[0])):
                if other.side is not None:
                    leaning[reg] = max(-1.5, min(leaning.get(reg, 0.0) + 2 * other.side - 1, 1.5))
    for node in sorted(routine.nodes, key=lambda node: -node.weight):
        if reorder:
            _order_block(routine, node, liveness.at_end(node))
        _lean(node, leaning)
        chooser = _Chooser(routine, leaning, node, liveness.at_end(node))
        for reg in liveness.at_start[node]:
            if reg.side is not None:
                chooser.held[reg.side].add(reg)
        for op in node.ops:
            chooser.place(op)
        node.ops = chooser.ops
