"""The loop passes: counting, flattening short loops, jamming, unrolling and strength reduction."""

from collections.abc import Callable
from math import lcm

from target_sim.c62x.compiler.accesses import Accesses
from target_sim.c62x.compiler.affine import Affine, constant_of, materialise, trip_count
from target_sim.c62x.compiler.aliasing import may_alias, without_scopes
from target_sim.c62x.compiler.counters import Counters
from target_sim.c62x.compiler.facts import Facts
from target_sim.c62x.compiler.flow import Flow, Loop, shape_loops, tidy
from target_sim.c62x.compiler.graph import Graph, Substitution
from target_sim.c62x.compiler.nodes import LEAST, MOST, Node, Origin, Trips, walk
from target_sim.c62x.compiler.ranges import meet
from target_sim.c62x.compiler.replication import Replica, close
from target_sim.c62x.compiler.selection import as_half
from target_sim.c62x.compiler.unrolling import Unroller, only_multiplied

_MOST_FLATTENED_TRIPS, _MOST_FLATTENED_OPERATIONS = 16, 100
_MOST_JAMMED_ACCUMULATORS, _MOST_JAMMED_OPERATIONS = 4, 32
_FEW_TRIPS = 16
_MOST_ACCESSES = 300
"""In a block that is searched for neighbours, which takes quadratic time."""


def check_promises(graph: Graph) -> None:
    """MUST_ITERATE counts the passes through a loop's latch, so it is kept only if that is the one way out."""
    for loop in Flow(graph).loops:
        if [source for source, _ in loop.exits] != loop.latches or len(loop.latches) > 1:
            loop.notes.promised = None


def optimise_loops(graph: Graph, opt: int) -> None:
    flow = shape_loops(graph)
    for loop in flow.loops:
        _count(graph, flow, loop)
    graph.refresh(simplify=True)
    if opt >= 2:
        flow = _settle(graph)
        for action in (_flatten, _jam, _tune, _reduce_products):
            flow = _each_depth(graph, flow, action)
        _widen_outside_loops(graph)
    for loop in shape_loops(graph).loops:
        if len(loop.blocks) > 1 and _is_counted(loop):
            _count_down(graph, loop)
    graph.refresh()


def _each_depth(graph: Graph, flow: Flow, action: Callable[[Graph, Flow, list[Loop]], bool]) -> Flow:
    """Inner loops first. The action says whether it changed anything.

    Loops of one depth have no block in common, and none is dominated by a later one. So if they are changed
    from the last to the first, one `Flow` serves them all, and the graph need not be tidied in between.
    """
    depths = {loop.header: flow.depth[loop.header] for loop in flow.loops}
    for depth in sorted(set(depths.values()), reverse=True):
        if action(graph, flow, [loop for loop in flow.loops if depths.get(loop.header) == depth]):
            flow = _settle(graph)
    return flow


def _replicate(graph: Graph, factors: dict[Loop, int]) -> bool:
    if factors:
        close(graph, list(factors))
    for loop, factor in reversed(factors.items()):
        Replica(graph, loop, factor).install()
    return bool(factors)


def _settle(graph: Graph) -> Flow:
    graph.reorder()
    for block in graph.blocks:
        for node in block.code:
            if node.op == "EXIT" and node.forward is None:
                node.forward = node.args[0]
    graph.refresh()
    for loop in Flow(graph).loops:
        if _is_counted(loop) and loop.notes.trips.most == 1:
            loop.latches[0].jump(loop.exits[0][1])
            loop.header.notes = None
    tidy(graph)
    drop_inner_scopes(graph)
    return shape_loops(graph)


def _is_counted(loop: Loop) -> bool:
    return loop.latches[0].end.op == "REPEAT" and loop.latches[0].successors[0] is loop.header


def _count(graph: Graph, flow: Flow, loop: Loop) -> None:
    make, notes, (latch,) = graph.make, loop.notes, loop.latches
    if [source for source, _ in loop.exits] != [latch] or latch.end.op != "BRANCH":
        return
    make.location = latch.end.location
    facts = Facts(graph, flow, loop.preheader)
    counters = Counters(make, loop, facts)
    count = trip_count(Affine(make, loop), facts, latch.end.args[0])
    count = counters.count() if count is None else count
    counters.replace(count)
    if count is None:
        return
    affine = Affine(make, loop)
    latch.finish("REPEAT", (count,), [loop.header, loop.exits[0][1]])
    promised, (least, most) = notes.promised or Trips(), facts.range(count)
    limits = [limit for limit in (promised.most, least >= 0 and most < MOST and most) if limit]
    multiple = least if 0 < least == most else lcm(facts.divisor(count), promised.multiple)
    least = max(1, promised.least, least)
    notes.trips = Trips(least + -least % multiple, min(limits, default=None), multiple)
    if isinstance(count, int) and count > 0:
        notes.trips = Trips(count, count, count)
    if (twos := promised.multiple & -promised.multiple) > 1:
        # What a loop that counts down starts from is then aligned too.
        loop.preheader.add(Node("ASSUME", [make("CMPEQ", make("AND", count, twos - 1), 0)]))
    for phi, step in affine.steps.items():
        if notes.trips.most and (size := constant_of(step)):
            ends = [x + size * i for x in facts.range(affine.starts[phi]) for i in (0, notes.trips.most - 1)]
            if min(ends) >= LEAST and max(ends) <= MOST:
                phi.range = meet(phi.range, (min(ends), max(ends)))


def _count_down(graph: Graph, loop: Loop) -> None:
    (latch,) = loop.latches
    graph.make.location = latch.end.location
    counter = loop.header.phi({})
    left = graph.make("ADD", counter, -1)
    counter.set_inputs({loop.preheader: latch.end.args[0], latch: left})
    latch.finish("BRANCH", (left,), latch.successors)


def drop_inner_scopes(graph: Graph) -> None:
    for loop in Flow(graph).loops:
        if not loop.children:
            _drop_scopes(loop)
            for block in loop.blocks:
                block.code = [node for node in block.code if node.op != "ASSUME"]


def _drop_scopes(loop: Loop) -> None:
    """A `restrict` that begins in a loop holds within one iteration only, so it goes if they are to overlap."""
    for node, origin in _origins_across_iterations(loop).items():
        node.info = node.info._replace(origin=origin)
    for block in loop.blocks:
        block.code = [node for node in block.code if node.op != "SCOPE"]


def _origins_across_iterations(loop: Loop) -> dict[Node, Origin]:
    code = loop.code()
    scopes = frozenset().union(*(node.info for node in code if node.op == "SCOPE"))
    return {node: without_scopes(node.info.origin, scopes) for node in code if node.op in ("LOAD", "STORE")}


def _is_simple(loop: Loop) -> bool:
    return len(loop.blocks) == 1 and all(node.op in ("LOAD", "STORE") for node in loop.header.code)


def _work(graph: Graph, loop: Loop) -> int:
    """The operations of an inner loop, but for those that count and step."""
    affine, block = Affine(graph.make, loop), loop.header
    roots = [arg for node in block.code for arg in node.args] + [phi.input(block) for phi in block.phis]
    steady = {node for node in walk(roots) if affine.progression(node)}
    costs = (
        3 if n.op == "MUL" and not all(map(as_half, n.args)) else n.op != "PHI"
        for n in walk([*roots, *block.code], steady)
    )
    return sum(costs)


def _flatten(graph: Graph, flow: Flow, loops: list[Loop]) -> bool:
    """Unroll short inner loops away, so that the loops round them can be pipelined."""
    return _replicate(graph, {loop: loop.notes.trips.least for loop in loops if _is_short(graph, loop)})


def _is_short(graph: Graph, loop: Loop) -> bool:
    trips, requested = loop.notes.trips, loop.notes.requested_unroll
    if not (loop.parent and _is_counted(loop) and _is_simple(loop) and trips.least == trips.most):
        return False
    size = _work(graph, loop)
    fits = trips.least <= _MOST_FLATTENED_TRIPS and trips.least * size <= _MOST_FLATTENED_OPERATIONS
    return requested == trips.least if requested else fits


def _jam(graph: Graph, flow: Flow, loops: list[Loop]) -> bool:
    """Let an inner loop that accumulates work on several outputs, sharing their loads and its own overhead."""
    factors = {loop: factor for loop in loops if (factor := _jam_factor(graph, loop))}
    for loop in factors:
        _drop_scopes(loop)
    return _replicate(graph, factors)


def _jam_factor(graph: Graph, loop: Loop) -> int | None:
    if len(loop.children) != 1 or not _is_counted(loop) or loop.notes.requested_unroll == 1:
        return None
    (inner,) = loop.children
    if not (_is_counted(inner) and _is_simple(inner)) or any(
        node.op == "STORE" for node in inner.header.code
    ):
        return None
    accumulators = len(inner.header.phis) - len(Affine(graph.make, inner).steps)
    most = min(
        _MOST_JAMMED_ACCUMULATORS // max(1, accumulators),
        _MOST_JAMMED_OPERATIONS // max(1, _work(graph, inner)),
        loop.notes.trips.most or MOST,
    )
    factors = [factor for factor in (4, 2) if factor <= most]
    if not factors or not accumulators or not _can_jam(graph, loop):
        return None
    # Outputs that are left over cost more, which a loop that may be long makes up for.
    trips = loop.notes.trips
    whole = [f for f in factors if trips.multiple % f == 0 and (trips.most or MOST) < _FEW_TRIPS]
    return (whole or factors)[0]


def _can_jam(graph: Graph, loop: Loop) -> bool:
    """All iterations take the same path, and none needs anything of another until the latch."""
    (latch,) = loop.latches
    affine, code = Affine(graph.make, loop), loop.code()
    early = [node for block in loop.blocks if block is not latch for node in block.pinned()]
    early = [node for node in (*early, *latch.phis) if node not in loop.header.phis]
    if not (set(loop.header.phis) - set(affine.steps)).isdisjoint(
        walk(arg for node in early for arg in node.args)
    ):
        return False
    if any(loop.varies(arg) for block in loop.blocks for arg in block.end.args):
        return False
    accesses = [node for node in code if node.op not in ("ASSUME", "SCOPE")]
    origins = _origins_across_iterations(loop)
    if any(node.op not in ("LOAD", "STORE") or node.info.volatile for node in accesses):
        return False

    def own_element(a: Node, b: Node) -> bool:
        progression = affine.progression(a.args[1])
        step = progression and constant_of(progression.step)
        same = affine.form(a.args[1]) == affine.form(b.args[1])
        return bool(same and step and abs(step) >= max(a.info.size_bytes, b.info.size_bytes))

    return all(
        store.block is other.block is latch or store is other or own_element(store, other)
        for store in accesses
        for other in accesses
        if store.op == "STORE" and may_alias(origins[store], origins[other])
    )


def _tune(graph: Graph, flow: Flow, loops: list[Loop]) -> bool:
    loops = [loop for loop in loops if len(loop.blocks) == 1 and len(loop.header.code) <= _MOST_ACCESSES]
    for action in (
        Accesses.reuse_within,
        Accesses.reuse_stored,
        Accesses.reuse_chosen,
        Accesses.keep_in_register,
    ):
        for loop in reversed(loops):
            action(Accesses(graph.make, loop.header, loop))
        if any(node.forward is not None for loop in loops for node in loop.header.code):
            graph.refresh()
    if simple := [loop for loop in loops if _is_counted(loop) and _is_simple(loop)]:
        close(graph, simple)
    for loop in reversed(loops):
        facts = Facts(graph, flow, loop.preheader)
        if loop in simple:
            Unroller(graph, loop, facts, len(flow.loops)).run()
        else:
            Accesses(graph.make, loop.header, loop).use_pointers(facts)
    return bool(loops)


def _reduce_products(graph: Graph, flow: Flow, loops: list[Loop]) -> bool:
    return any([_sum_products(graph, loop) for loop in reversed(loops)])  # noqa: C419


def _sum_products(graph: Graph, loop: Loop) -> bool:
    """A 32-bit product that goes up in equal steps, such as a row's offset, becomes a running sum."""
    make, (latch,) = graph.make, loop.latches
    affine, sums = Affine(make, loop), {}
    pinned = [node for block in loop.blocks for node in block.pinned()]
    for node in walk(arg for user in pinned for arg in user.args):
        slow = node.op == "MUL" and loop.varies(node) and not all(map(as_half, node.args))
        if slow and (progression := affine.progression(node)):
            make.location = node.location
            phi = sums[node] = loop.header.phi({}, node)
            step = materialise(make, progression.step)
            phi.set_inputs({loop.preheader: affine.first(node), latch: make("ADD", phi, step)})
    reduced = Substitution(make, dict(sums))
    for node in pinned if sums else ():
        node.args = reduced.all(node.args)
    return bool(sums)


def _widen_outside_loops(graph: Graph) -> None:
    """Coefficients that are loaded ahead of a loop take half the registers as words."""
    flow, wanted = Flow(graph), only_multiplied(graph.blocks)
    for block in graph.blocks:
        halves = sum(node.op == "LOAD" and wanted(node) for node in block.code)
        # A promise after a call that does not return says nothing about the loads before it.
        straight = all(node.op != "CALL" for node in block.code) and block not in block.successors
        if straight and halves > 1 and len(block.code) <= _MOST_ACCESSES:
            Accesses(graph.make, block).widen_loads(Facts(graph, flow, block), wanted)
    graph.refresh()
