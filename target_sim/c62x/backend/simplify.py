"""Fewer operations and shorter lives: renaming, copies, dead code, constants in loops, register pairs."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from target_sim.c62x.backend import flow
from target_sim.c62x.backend.code import (
    CALL,
    END,
    LOOP,
    SATURATING,
    STACK_POINTER,
    STORE,
    Node,
    Op,
    Routine,
    inverse,
    move,
    registers,
)
from target_sim.c62x.backend.ir import Address, Pair, Reg
from target_sim.c62x.backend.liveness import Liveness, live_ranges, mark_fresh


def simplify(routine: Routine, opt: int) -> None:
    flow.tidy(routine)
    while opt and flow.predicate_branches(routine, 32 if routine.source.linear else 6):
        pass
    mark_fresh(routine.nodes)
    liveness = Liveness(routine.nodes)
    for node in routine.nodes:
        _rename(node, liveness.at_end(node))
        propagate_copies(node)
        _drop_needless_guards(node)
    remove_dead_code(routine)
    loops = flow.find_loops(routine)
    if opt:
        _hoist_constants(routine, loops)
        for loop in loops:
            if len(loop.nodes) == 1:
                _read_before_overwriting(loop.header)
    if not routine.returns_twice:
        coalesce(routine)
    _tie_pairs(routine)
    flow.tidy(routine)
    if opt and flow.predicate_branches(routine, 6):
        mark_fresh(routine.nodes)


def _rename(node: Node, live_out: set[Reg]) -> None:
    """Give each value that ends inside the block a register of its own."""
    last = {reg: op for op in node.ops if op.kills for reg in registers(op.dest) if reg not in op.tied}
    names: dict[Reg, Reg] = {}
    for op in node.ops:
        used = {reg: names[reg] for reg in op.reads if reg in names}
        for reg in registers(op.dest) if op.kills else ():
            if reg in op.tied or reg.number is not None:
                continue
            if last[reg] is op and reg in live_out:
                names.pop(reg, None)
            else:
                names[reg] = Reg(reg.name, reg.side)
        op.rename(used, names)
        for reg in registers(op.dest) if op.side is not None and not op.address else ():
            reg.side = op.side if reg.side is None else reg.side


def propagate_copies(node: Node) -> None:
    original: dict[Reg, Reg] = {}
    copies: dict[Reg, list[Reg]] = defaultdict(list)
    for op in node.ops:
        if original and op.kind != LOOP:
            halves = [half for source in op.sources if isinstance(source, Pair) for half in source]
            used = {r: original[r] for r in op.reads if r in original and r not in (*op.tied, *halves)}
            if used:
                op.rename(used, {})
        for reg in op.writes:
            original.pop(reg, None)
            for stale in copies.pop(reg, ()):
                if original.get(stale) is reg:
                    del original[stale]
        if op.is_copy and not op.guard and _can_merge(source := op.reads[0], op.writes[0]):
            original[op.writes[0]] = source
            copies[source].append(op.writes[0])
            source.name = source.name or op.writes[0].name


def _can_merge(source: Reg, dest: Reg) -> bool:
    """A copy to a side that the author chose is meant."""
    virtual = source.number is None and dest.number is None
    return virtual and source is not dest and dest.side in (None, source.side)


def _drop_needless_guards(node: Node) -> None:
    """A harmless operation whose result is read only under its guard need not wait for the guard."""
    following: dict[Reg, Op] = {}
    for op in reversed(node.ops):
        if op.guard and op.fresh and op.is_harmless:
            other = following.get(op.writes[0])
            if op.name == "MV" or not (other and other.guard == inverse(op.guard)):
                op.guard, op.fresh = None, False
                op.refresh()
        following.update(dict.fromkeys(op.writes, op))


def has_effect(op: Op) -> bool:
    """Whether it matters even if nothing reads what it writes."""
    if op.kind >= STORE or op.access.volatile:
        return True
    return op.name == "MVC" or op.name in SATURATING or op.dest is STACK_POINTER


def useful_ops(ops: Iterable[Op], roots: list[Op]) -> set[Op]:
    """The roots and whatever writes a register that they read, and so on: not a counter that only counts."""
    writers = defaultdict(list)
    for op in ops:
        for reg in op.writes:
            writers[reg].append(op)
    pending, useful = list(roots), set(roots)
    while pending:
        for reg in pending.pop().reads:
            found = [op for op in writers.pop(reg, ()) if op not in useful]
            useful.update(found)
            pending += found
    return useful


def remove_dead_code(routine: Routine) -> None:
    useful = useful_ops(routine.ops(), [op for op in routine.ops() if has_effect(op)])
    for node in routine.nodes:
        node.ops = [op for op in node.ops if op in useful]
    liveness = Liveness(routine.nodes)
    for node in routine.nodes:
        live, kept = liveness.at_end(node), []
        for op in reversed(node.ops):
            if live.isdisjoint(op.writes) and not has_effect(op):
                continue
            if op.is_copy and op.sources[0] is op.dest:
                continue
            if (old := op.address) and op.tied and op.tied[0] not in live:
                op.address = Address(old.base) if old.mode == "post" else replace(old, mode="offset")
                op.refresh()
            if op.kills:
                live.difference_update(op.writes)
            live.update(op.reads)
            kept.append(op)
        node.ops = kept[::-1]


def _hoist_constants(routine: Routine, loops: list[flow.Nest]) -> None:
    """Out of innermost loops without calls. Should registers run short, the allocator puts them back."""
    constants = routine.constants()
    before = flow.predecessors(routine.nodes)
    for loop in loops:
        if not loop.innermost or any(op.kind == CALL for node in loop.nodes for op in node.ops):
            continue
        hoisted: dict[object, Op] = {}
        for node in loop.nodes:
            for index, op in enumerate(node.ops):
                if op.is_constant and constants.get(op.writes[0]) is op and not op.guard:
                    key = op.sources, op.writes[0].side
                    if key not in hoisted:
                        hoisted[key] = Op(op.name, op.sources, Reg("", op.writes[0].side), None, op.location)
                    node.ops[index] = move(hoisted[key].writes[0], op.writes[0], op.location)
        if hoisted:
            flow.preheader(routine, loop, before).ops += hoisted.values()


def _read_before_overwriting(node: Node) -> None:
    """Before `next = ...; use(current); current = next`, move the use up, so that the copy can go."""
    if len(node.ops) > 400:
        return
    for copy in [op for op in node.ops if op.is_copy and not op.guard]:
        source, dest = copy.reads[0], copy.writes[0]
        stop = node.ops.index(copy)
        start = next((index for index in range(stop) if source in node.ops[index].writes), stop)
        if not any(dest in op.reads for op in node.ops[start + 1 : stop]):
            continue
        stay, sink = [], [node.ops[start]]
        read, written = set(sink[0].reads), set(sink[0].writes)
        ordered = sink[0].address is not None or has_effect(sink[0])
        stores = has_effect(sink[0])
        for op in node.ops[start + 1 : stop]:
            memory = (has_effect(op) and ordered) or (op.address is not None and stores)
            if memory or not written.isdisjoint(op.reads + op.writes) or not read.isdisjoint(op.writes):
                sink.append(op)
                read.update(op.reads)
                written.update(op.writes)
                ordered |= op.address is not None or has_effect(op)
                stores |= has_effect(op)
            else:
                stay.append(op)
        if not any(dest in op.reads or op.kind >= END for op in sink[1:]):
            node.ops[start:stop] = stay + sink


def coalesce(routine: Routine) -> None:
    """Merge the two registers of a copy unless one is written while the other is live (Chaitin)."""
    ops = list(routine.ops())
    copies = [
        op
        for node in sorted(routine.nodes, key=lambda node: -node.depth)
        for op in node.ops
        if op.is_copy and not op.guard
        if all(reg.number is None and reg not in routine.pairs for reg in op.reads + op.writes)
    ]
    if not copies:
        return
    ranges = live_ranges(routine.nodes)
    writes: dict[Reg, list[int]] = {reg: [] for op in copies for reg in op.reads + op.writes}
    for number, op in enumerate(ops):
        for reg in op.writes:
            if reg in writes:
                writes[reg].append(number)
    merged: dict[Reg, Reg] = {}

    def find(reg: Reg) -> Reg:
        while reg in merged:
            reg = merged[reg]
        return reg

    def overwrites(writer: Reg, other: Reg) -> bool:
        first, bits = ranges[other]
        for number in writes[writer]:
            offset = 2 * number + 1 - first
            if 0 <= offset < bits.bit_length() and bits >> offset & 1:
                op = ops[number]
                if not (op.is_copy and find(op.reads[0]) is other):
                    return True
        return False

    for op in copies:
        keep, drop = sorted((find(op.reads[0]), find(op.writes[0])), key=lambda reg: -len(writes[reg]))
        if (
            keep is drop
            or {keep.side, drop.side} == {0, 1}
            or overwrites(drop, keep)
            or overwrites(keep, drop)
        ):
            continue
        merged[drop] = keep
        keep.name, keep.side = keep.name or drop.name, drop.side if keep.side is None else keep.side
        (first, bits), (later, more) = sorted((ranges[keep], ranges.pop(drop)))
        ranges[keep] = first, bits | more << later - first
        writes[keep] += writes.pop(drop)
    names = {reg: find(reg) for reg in merged}
    for node in routine.nodes:
        for op in node.ops:
            if not names.keys().isdisjoint(op.reads + op.writes):
                op.rename(names, names)
        node.ops = [op for op in node.ops if not (op.is_copy and op.sources[0] is op.dest)]


def _tie_pairs(routine: Routine) -> None:
    """Make each register a half of one pair at most, and no predicate a half, by copying where need be."""
    guards = {op.guard.reg for op in routine.ops() if op.guard}
    pairs = routine.pairs

    def tie(pair: Pair) -> Pair:
        if pairs.get(pair.low) != pair:
            free = [half not in pairs and half not in guards and half.number is None for half in pair]
            free[1] &= pair.low is not pair.high and {pair.low.side, pair.high.side} != {0, 1}
            pair = Pair(*(half if ok else Reg(half.name) for half, ok in zip(pair, free, strict=True)))
            pair.low.side = pair.high.side = pair.high.side if pair.low.side is None else pair.low.side
            pairs[pair.low] = pairs[pair.high] = pair
        return pair

    for node in sorted(routine.nodes, key=lambda node: -node.depth):
        ops = []
        for op in node.ops:
            after = []
            for index, source in enumerate(op.sources):
                if isinstance(source, Pair) and (pair := tie(source)) != source:
                    ops += [move(a, b, op.location) for a, b in zip(source, pair, strict=True) if a is not b]
                    op.sources = (*op.sources[:index], pair, *op.sources[index + 1 :])
                    op.refresh()
            if isinstance(op.dest, Pair) and (pair := tie(op.dest)) != op.dest:
                after = redirect(op, pair)
            ops += [op, *after]
        node.ops = ops


def redirect(op: Op, temporary: Reg | Pair) -> list[Op]:
    """Make an operation write elsewhere, and return the copies that carry its result to where it belongs."""
    guard = op.guard
    halves = list(zip(registers(temporary), registers(op.dest), strict=True))
    copies = [move(new, old, op.location, guard) for new, old in halves if new is not old]
    for copy in copies:
        copy.fresh = op.fresh
    op.dest, op.fresh = temporary, op.fresh or len(copies) == len(halves)
    op.refresh()
    return sorted(copies, key=lambda copy: guard is not None and copy.dest is guard.reg)
