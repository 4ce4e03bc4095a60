"""A loop's body as the modulo scheduler sees it.

Accesses through a pointer that moves by a constant are cut loose from it: they become `Stream`s, which
depend on nothing, and get pointers of their own once they have their places in the schedule.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from target_sim.c62x.backend import dependences, memory
from target_sim.c62x.backend.code import STORE, Node, Op, Routine, add_constant, move
from target_sim.c62x.backend.dependences import Edge
from target_sim.c62x.backend.ir import Address, Pair, Reg, Slot
from target_sim.c62x.backend.lower import is_short
from target_sim.c62x.backend.memory import Place, Tracker
from target_sim.c62x.backend.pipeline.strides import Promise, constant_stride, promised_places
from target_sim.c62x.backend.simplify import has_effect, useful_ops

_REACH_ELEMENTS = 24
"""Accesses within this span can probably share a pointer."""


class Stream(NamedTuple):
    """Iteration `i` reaches `pointer + offset + i * stride`, `pointer` being as the loop found it."""

    pointer: Reg
    offset: int
    stride: int


@dataclass
class Body:
    """The dictionaries are keyed by the operations that the body began with; see `origin`."""

    ops: list[Op]
    carried: set[Reg]
    """Written in the loop, and live on entry."""
    results: list[Reg]
    """Written in the loop, and live after it."""
    pairs: dict[Reg, Pair]
    places: dict[Op, Place]
    streams: dict[Op, Stream]
    orders: list[tuple[Op, Op, int]]
    """Memory dependences, with their distances."""
    setup: list[Op]
    moved: dict[Reg, Stream]
    """Results that are computed after the loop, as what their stream would reach in the last iteration."""
    constants: Mapping[Reg, Op]
    promises: list[Promise]
    origins: dict[Op, Op] = field(default_factory=dict)
    outer: dict[Reg, Reg] = field(default_factory=dict)
    """Once there are sides: the register outside the loop that each of these stands for."""
    pinned: frozenset[Reg] = frozenset()
    """Once there are sides: the registers whose side the author chose."""

    def origin(self, op: Op) -> Op:
        return self.origins.get(op, op)

    def clone(self) -> Body:
        return replace(self, ops=list(self.ops), origins=dict(self.origins))

    def rewrite(self, op: Op, used: Mapping[Reg, Reg], defined: Mapping[Reg, Reg]) -> Op:
        """A changed copy, which leaves other versions of the body as they are."""
        new = op.copy()
        new.rename(used, defined)
        self.origins[new] = self.origin(op)
        return new

    def written(self) -> set[Reg]:
        return {reg for op in self.ops for reg in op.writes}

    def edges(self) -> list[Edge]:
        count = len(self.ops)
        found = [
            edge._replace(second=edge.second - count, distance=1) if edge.second >= count else edge
            for edge in dependences.register_edges(self.ops * 2, in_flight=True)
            if edge.first < count
        ]
        index = {self.origin(op): number for number, op in enumerate(self.ops)}
        return found + [
            Edge(index[a], index[b], dependences.memory_latency(a, b), dependences.ORDER, None, distance)
            for a, b, distance in self.orders
        ]


def extract(
    routine: Routine,
    node: Node,
    entry: Tracker,
    constants: Mapping[Reg, Op],
    live_in: set[Reg],
    live_out: set[Reg],
    hopeful: bool = False,
) -> Body:
    """Without the loop's branch, and whatever only that needed. If `hopeful`, it may rely on `promises`."""
    ops = [op.copy() for op in node.ops[:-1]]
    tracker = Tracker(routine, constants)
    addresses = tracker.places(ops)

    places, streams = {}, {}
    for op, (root, offset, _) in addresses.items():
        stride = constant_stride(tracker, root)
        if isinstance(root, Reg) and stride is not None:
            if stride and not op.guard and stride % op.shape.size_bytes == 0 and root.number is None:
                streams[op] = Stream(root, offset, stride)
            root, start = entry.value(root)
            offset += start
        elif stride is None or isinstance(root, frozenset):
            root = (root,)  # Apart from the roots of `entry`, whose registers hold older values.
        places[op] = Place(root, offset, stride)
    promises: list[Promise] = []
    if hopeful:
        assumed, promises = promised_places(tracker, addresses)
        places |= assumed

    streamed = {stream.pointer: stream.stride for stream in streams.values()}
    written = list(dict.fromkeys(reg for op in ops for reg in op.writes))
    moved = {}
    for reg in written:
        root, offset = tracker.value(reg)
        if reg in live_out and isinstance(root, Reg) and root in streamed:
            moved[reg] = Stream(root, offset, streamed[root])
    setup: list[Op] = []
    ops = _detach(ops, streams, setup)
    wanted = [reg for reg in written if reg in live_out and reg not in moved]
    roots = [op for op in ops if op in streams or has_effect(op) or any(reg in wanted for reg in op.writes)]
    useful = useful_ops(ops, roots)
    ops = [op for op in ops if op in useful]

    _share_stores(ops, setup)

    orders = []
    accesses = [op for op in ops if op.address]
    for index, first in enumerate(accesses):
        for second in accesses[index + 1 :]:
            for a, b, least in ((first, second, 0), (second, first, 1)):
                distance = memory.distance(routine, a, b, places, least)
                if distance is None and not least and places[a].stride is None:
                    distance = memory.distance(routine, a, b, places, 1)
                if distance is not None:
                    orders.append((a, b, distance))
    carried = {reg for op in ops for reg in op.writes if reg in live_in}
    return Body(
        ops, carried, wanted, routine.pairs, places, streams, orders, setup, moved, constants, promises
    )


def _detach(ops: list[Op], streams: dict[Op, Stream], setup: list[Op]) -> list[Op]:
    """Give streams stand-in pointers, and move out of the loop what only the frame could expand."""
    groups: dict[Reg, list[tuple[int, Reg]]] = defaultdict(list)
    result = []
    for op in ops:
        result.append(op)
        if stream := streams.get(op):
            assert op.address
            if op.tied:
                step = _increment(op, setup)
                result.insert(len(result) - (op.dest is op.tied[0]), step)
            reach = _REACH_ELEMENTS * op.shape.size_bytes
            group = next(
                (reg for at, reg in groups[stream.pointer] if abs(at - stream.offset) <= reach), None
            )
            if not group:
                groups[stream.pointer].append((stream.offset, group := Reg(stream.pointer.name)))
            op.address = Address(group)
        elif op.address and isinstance(op.address.base, Slot):
            setup.append(Op("ADDR", (op.address.base, op.address.offset), base := Reg(), None, op.location))
            op.address = Address(base)
        elif op.is_constant and not is_short(op.sources[0]):
            setup.append(Op(op.name, op.sources, constant := Reg(), None, op.location))
            result[-1] = move(constant, op.writes[0], op.location, op.guard)
            result[-1].fresh = op.fresh
        op.refresh()
    return result


def _share_stores(ops: list[Op], setup: list[Op]) -> None:
    """A value that is stored again and again gets a twin, so that both sides' data paths can store it."""
    written = {reg for op in ops for reg in op.writes}
    stores = defaultdict(list)
    for op in ops:
        if op.kind == STORE and op.reads[0] not in written:
            stores[op.reads[0]].append(op)
    for reg, found in stores.items():
        if len(found) > 1:
            setup.append(move(reg, twin := Reg(reg.name), found[0].location))
            for op in found[1::2]:
                op.sources = (twin,)
                op.refresh()


def _increment(op: Op, setup: list[Op]) -> Op:
    """What an access does to its pointer, as an operation of its own."""
    address = op.address
    assert address and isinstance(address.base, Reg)
    if isinstance(address.offset, Reg):
        name = ("SUBA" if address.subtract else "ADDA") + "BHW"[op.shape.size_bytes.bit_length() - 1]
        return Op(name, (address.base, address.offset), address.base, None, op.location)
    *constant, step = add_constant(address.base, address.offset, address.base, op.location)
    setup += constant
    return step
