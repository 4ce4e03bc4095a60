"""Where registers hold values that are still needed."""

from collections import defaultdict
from collections.abc import Container

from target_sim.c62x.backend.code import LOOP, Node, Op, inverse, registers
from target_sim.c62x.backend.ir import Guard, Reg


class Liveness:
    """The registers that are live where each block starts."""

    def __init__(self, nodes: list[Node]) -> None:
        self.at_start: dict[Node, set[Reg]] = {}
        killed: dict[Node, set[Reg]] = {}
        before = defaultdict(list)
        for node in nodes:
            exposed: set[Reg] = set()
            kills: set[Reg] = set()
            for op in reversed(node.ops):
                if op.guard is None or op.fresh:
                    exposed.difference_update(op.writes)
                    kills.update(op.writes)
                exposed.update(op.reads)
            self.at_start[node], killed[node] = exposed, kills
            for successor in node.successors:
                before[successor].append(node)
        pending = dict.fromkeys(nodes)
        while pending:
            node, _ = pending.popitem()
            if new := self.at_end(node) - killed[node] - self.at_start[node]:
                self.at_start[node] |= new
                pending.update(dict.fromkeys(before[node]))

    def at_end(self, node: Node) -> set[Reg]:
        """A new set."""
        return set().union(*[self.at_start[successor] for successor in node.successors])


def _scan_guards(ops: list[Op], live_out: Container[Reg], mark: bool) -> list[Reg]:
    """The registers whose value on entry may be read, minding that a guarded read may follow a like write."""
    always, never = "always", "never"
    needed: dict[Reg, Guard | str] = {}
    conditional: dict[Reg, list[Reg]] = defaultdict(list)
    for op in reversed(ops):
        guard = op.guard
        for reg in op.writes:
            for dependent in conditional.pop(reg, ()):
                if isinstance(need := needed[dependent], Guard) and need.reg is reg:
                    needed[dependent] = always
        for reg in op.writes:
            need = needed.get(reg, always if reg in live_out else never)
            if guard is None or op.fresh or need == guard:
                need = never
            elif need == always:
                need = inverse(guard)
                conditional[guard.reg].append(reg)
            needed[reg] = need
        if mark and guard and not op.tied:
            op.fresh = all(needed[reg] == never and reg.number is None for reg in registers(op.dest))
        for reg in op.reads:
            need = needed.get(reg, always if reg in live_out else never)
            if guard and reg is not guard.reg and need in (never, guard):
                needed[reg] = guard
                conditional[guard.reg].append(reg)
            else:
                needed[reg] = always
    return [reg for reg, need in needed.items() if need != never]


def mark_fresh(nodes: list[Node]) -> None:
    """Find the guarded writes that start a value, so that it does not look live all the way to the entry."""
    guarded = [node for node in nodes if any(op.guard and op.writes for op in node.ops)]
    if guarded:
        exposed = {reg for node in nodes for reg in _scan_guards(node.ops, (), mark=False)}
        for node in guarded:
            _scan_guards(node.ops, exposed, mark=True)


def live_ranges(nodes: list[Node]) -> dict[Reg, tuple[int, int]]:
    """Each register's first position, and a bit for every position from there at which it is live.

    Operation `n`, counting through the blocks, reads at position `2n` and writes at `2n + 1`.
    """
    liveness = Liveness(nodes)
    spans: dict[Reg, list[tuple[int, int]]] = {
        reg: [] for node in nodes for op in node.ops for reg in op.writes + op.reads
    }

    def add(reg: Reg, start: int, stop: int) -> None:
        found = spans[reg]
        if found and found[-1][0] <= stop:
            found[-1] = (min(start, found[-1][0]), max(stop, found[-1][1]))
        else:
            found.append((start, stop))

    position = 2 * sum(len(node.ops) for node in nodes)
    for node in reversed(nodes):
        until = dict.fromkeys(liveness.at_end(node), position)
        for op in reversed(node.ops):
            position -= 2
            # A pipeline needs all its registers from start to finish.
            whole = op.kind == LOOP
            for reg in op.writes:
                if op.kills or reg not in until:
                    add(reg, position + 1 - whole, until.pop(reg, position + 2))
            for reg in op.reads:
                if reg not in until:
                    until[reg] = position + 1 + whole
        for reg, stop in until.items():
            add(reg, position, stop)
    ranges = {}
    for reg, found in spans.items():
        first, bits = found[-1][0], 0
        for start, stop in found:
            bits |= (1 << stop - start) - 1 << start - first
        ranges[reg] = first, bits
    return ranges
