"""Trades instructions for registers, or registers for units, in a loop that has too few of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from target_sim.c62x.backend import shapes
from target_sim.c62x.backend.code import Op, move
from target_sim.c62x.backend.ir import Access, Address, Reg, Slot
from target_sim.c62x.backend.lower import MAX_SCALED_OFFSET, is_short
from target_sim.c62x.backend.memory import Place
from target_sim.c62x.backend.pipeline import lifetimes
from target_sim.c62x.backend.pipeline.body import Body

_NEAR_CYCLES, _MOST_HELD = 2, 2
_KEPT = 13
"""Registers that may be taken all the time, which leaves the rest for what each iteration works on."""


def hold_constants(body: Body, control: Sequence[Op]) -> None:
    """Only the .S units can make a constant. If they set the pace, it waits in a register for any unit to copy."""
    ops = [*body.ops, *control]
    shifting = shapes.counts(sum(op.shape.pooled for op in ops))[shapes.FIELDS.index("S")]
    made = {index: op for index, op in enumerate(body.ops) if op.is_constant and op.sources[0] != 0}
    held = {op.sources[0]: Reg() for op in made.values()}
    if len(held) <= _MOST_HELD and (shifting + 1) // 2 == lifetimes.resource_bound(ops):
        body.setup += [move(value, reg, control[0].location) for value, reg in held.items()]
        for index, op in made.items():
            body.ops[index] = move(held[op.sources[0]], op.writes[0], op.location, op.guard)
            body.ops[index].fresh, body.ops[index].side = op.fresh, op.side


def copy_guards(body: Body, interval: int) -> Body:
    """Conditions that have long to wait do so in ordinary registers, since only five can be predicates."""
    edges = [edge for edge in body.edges() if not lifetimes.is_reuse(edge)]
    gaps = lifetimes.closure(len(body.ops), edges, interval)
    assert gaps is not None
    soonest = gaps.max(axis=0).tolist()
    last_read = {reg: time for time, index in sorted(zip(soonest, count())) for reg in body.ops[index].reads}
    body, ops = body.clone(), []
    near: dict[Reg, tuple[Reg, int]] = {}
    """For each condition, the register that last got it and when."""
    for op, time in zip(body.ops, soonest, strict=True):
        if op.guard and (reg := op.guard.reg) not in op.tied:
            if reg not in near or abs(time - near[reg][1]) > _NEAR_CYCLES:
                near[reg] = Reg(reg.name), time
                ops.append(move(reg, near[reg][0], op.location))
            op = body.rewrite(op, {reg: near[reg][0]}, {})
        ops.append(op)
        for reg in op.writes:
            near.pop(reg, None)
            if last_read.get(reg, 0) <= time + op.latency(reg) + _NEAR_CYCLES:
                near[reg] = reg, time + op.latency(reg)
    body.ops = ops
    return body


def _invariant_reads(body: Body) -> Counter[Reg]:
    written = body.written()
    return Counter(reg for op in body.ops for reg in dict.fromkeys(op.reads) if reg not in written)


def steady_registers(body: Body) -> int:
    """How many are taken all the time."""
    return len(_invariant_reads(body)) + len(body.carried)


def evict_invariants(body: Body, interval: int, control: Sequence[Op], most: int) -> Body:
    """As far as there are units to spare, values that never change are made or loaded again where needed."""
    reads, surplus = _invariant_reads(body), min(most, steady_registers(body) - _KEPT)
    bases = {op.address.base for op in body.ops if op.address}
    free = [reg for reg in reads if reg not in bases and reg not in body.pairs and reg.number is None]
    slot, base = Slot(0), Reg()
    access = Access(alias=slot)
    body = replace(body.clone(), setup=list(body.setup), places=dict(body.places))
    for reg in sorted(free, key=reads.__getitem__):
        if surplus <= 0:
            break
        fetches = [Op("LDW", (), Reg(), address=Address(base, slot.size_bytes), access=access)]
        if (made := body.constants.get(reg)) and made.name == "MV" and is_short(made.sources[0]):
            fetches.insert(0, move(made.sources[0], Reg()))
        if slot.size_bytes > 4 * MAX_SCALED_OFFSET:
            fetches.pop()
        for fetch in fetches:
            if lifetimes.resource_bound([*body.ops, *control, *[fetch] * (reads[reg] + 1)]) <= interval:
                _refetch(body, reg, fetch)
                surplus -= 1
                if fetch.address:
                    body.setup.append(
                        Op("STW", (reg,), address=Address(slot, slot.size_bytes), access=access)
                    )
                    slot.size_bytes += 4
                break
    if slot.size_bytes:
        body.setup.append(move(slot, base))
    return body


def _refetch(body: Body, reg: Reg, fetch: Op) -> None:
    ops = []
    for op in body.ops:
        if reg in op.reads:
            ops.append(new := fetch.copy())
            new.dest, new.location = Reg(reg.name), op.location
            new.refresh()
            if new.address and isinstance(new.address.offset, int):
                body.places[new] = Place(new.access.alias, new.address.offset)
            op = body.rewrite(op, {reg: new.dest}, {})
        ops.append(op)
    body.ops = ops
