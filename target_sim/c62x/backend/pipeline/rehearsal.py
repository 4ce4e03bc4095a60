"""Keeps the search that a front end made to choose how to unroll a loop, so that it is not made twice."""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from target_sim.c62x.backend import memory
from target_sim.c62x.backend.code import Op
from target_sim.c62x.backend.ir import Address, Reg
from target_sim.c62x.backend.pipeline.body import Body
from target_sim.c62x.backend.pipeline.search import Outcome


class Rehearsal(NamedTuple):
    body: Body
    control: list[Op]
    reserved: set[Reg]
    outcome: Outcome

    @property
    def cycles(self) -> float | None:
        """For a trip, with the bank stalls to be expected; None if there is no pipeline."""
        plan = self.outcome.plan
        return plan.interval + plan.stalls if plan else None

    def outcome_for(self, body: Body, control: list[Op], reserved: set[Reg]) -> Outcome | None:
        """If that is the same loop but for the identity of its registers and operations."""
        old, plan = self.body, self.outcome.plan
        (old_form, old_regs), (form, new_regs) = _form(old, self.control), _form(body, control)
        if not plan or form != old_form or reserved != self.reserved:
            return None
        regs, ops = dict(zip(old_regs, new_regs, strict=True)), dict(zip(old.ops, body.ops, strict=True))
        # Once it has sides, a body names the registers round it only in `outer`, `setup` and the streams.
        placed = plan.body
        evictions = [op.copy() for op in placed.setup[len(old.setup) :]]
        for op in evictions:
            op.rename(regs, regs)
        adopted = replace(
            placed,
            places={op: place for op, place in placed.places.items() if op not in ops} | body.places,
            streams=body.streams,
            orders=body.orders,
            setup=body.setup + evictions,
            moved=body.moved,
            constants=body.constants,
            promises=body.promises,
            origins={op: ops.get(origin, origin) for op, origin in placed.origins.items()},
            outer={inner: regs.get(outer, outer) for inner, outer in placed.outer.items()},
        )
        moved = {
            pointer: replace(pointer, stream=body.streams[adopted.origin(pointer.leader)])
            for pointer in plan.pointers.values()
        }
        return replace(
            self.outcome,
            chain=[edge._replace(reg=edge.reg and regs[edge.reg]) for edge in self.outcome.chain],
            plan=replace(plan, body=adopted, pointers={op: moved[old] for op, old in plan.pointers.items()}),
        )


def _form(body: Body, control: list[Op]) -> tuple[list[object], list[Reg]]:
    """All that a plan depends on, with registers and operations by number; and the registers in that order."""
    regs: dict[Reg, int] = {}
    index = {op: number for number, op in enumerate(body.ops)}

    def named(part: object) -> object:
        if isinstance(part, Reg):
            return Reg, regs.setdefault(part, len(regs)), part.side, part.number
        if isinstance(part, Address):
            part = part.base, part.offset, part.mode, part.subtract
        return (type(part), *map(named, part)) if isinstance(part, tuple) else part

    form: list[object] = [
        named((op.name, op.sources, op.dest, op.guard, op.address, op.fresh, op.side, body.streams.get(op)))
        for op in body.ops + control
    ]
    for reg in list(regs):
        made = body.constants.get(reg)
        form.append(
            (reg in body.carried, reg in body.results, named(body.pairs.get(reg)), made and made.sources)
        )
    form += [(index[first], index[second], distance) for first, second, distance in body.orders]
    accesses = [op for op in body.ops if op.address]
    form += [memory.bank_conflicts_by_lag(*pair, body.places) for pair in combinations(accesses, 2)]
    return form, list(regs)
