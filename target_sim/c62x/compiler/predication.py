"""If-conversion. A branch costs six cycles, in which the chip can issue some thirty predicated instructions."""

from collections.abc import Iterable

from target_sim.c62x.compiler.accesses import is_plain
from target_sim.c62x.compiler.algebra import Algebra
from target_sim.c62x.compiler.aliasing import merged
from target_sim.c62x.compiler.flow import Flow, tidy
from target_sim.c62x.compiler.graph import Graph
from target_sim.c62x.compiler.nodes import Block, Node, Value

_MOST_WEIGHT = 24
_MOST_WEIGHT_IN_LOOP = 120
"""In a loop that can be pipelined once its branches are gone."""
_MOST_WEIGHT_FOR_ONE_BRANCH = 10
"""To join two tests, as in `a && b`, where a branch remains."""
_MOST_BLOCKS = 32


def _is_predicable(block: Block) -> bool:
    simple = all(node.op in ("LOAD", "STORE", "ASSUME", "SCOPE") for node in block.code)
    return simple and block.end.op in ("JUMP", "BRANCH")


def _join_stores(graph: Graph) -> None:
    """Arms that all end by storing to one place leave that to the block where they meet."""
    flow = Flow(graph)
    for block in graph.blocks:
        arms = block.predecessors
        if len(arms) < 2 or any(flow.dominates(block, arm) or arm.end.op != "JUMP" for arm in arms):
            continue
        stores = [node for arm in arms for node in arm.code[-1:] if node.op == "STORE" and is_plain(node)]
        if len(stores) == len(arms) and len({(node.args[1], node.info.size_bytes) for node in stores}) == 1:
            first, origin = stores[0], merged([node.info.origin for node in stores])
            value = block.phi({arm: arm.code.pop().args[2] for arm in arms})
            joined = Node(
                "STORE", (1, first.args[1], value), first.info._replace(origin=origin), first.location
            )
            joined.block = block
            block.code.insert(0, joined)


def convert_ifs(graph: Graph) -> None:
    _join_stores(graph)
    changed = True
    while changed:
        changed, flow = False, Flow(graph)
        hopeful = {loop for loop in flow.loops if not loop.children and all(map(_is_predicable, loop.blocks))}
        for head in reversed(graph.blocks):
            if head.end.op == "BRANCH" and (
                region := _region(head, flow, flow.innermost.get(head) in hopeful)
            ):
                _flatten(graph.make, region, flow)
                changed = True
        if changed:
            tidy(graph)


def _region(head: Block, flow: Flow, in_loop: bool) -> list[Block]:
    """The fewest blocks from `head` on that lead to one place, or failing that, to two with a branch less."""
    loop = flow.innermost.get(head)
    members, exits, weight = [head], set(head.successors), 0
    fallback: list[Block] = []
    while len(exits) > 1 and len(members) < _MOST_BLOCKS:
        ready = [
            block
            for block in exits
            if flow.innermost.get(block) is loop
            and flow.index[block] > flow.index[head]
            and set(block.predecessors) <= set(members)
            and _is_predicable(block)
            and weight + block.weight <= (_MOST_WEIGHT_IN_LOOP if in_loop else _MOST_WEIGHT)
        ]
        if not ready:
            break
        block = min(ready, key=flow.index.__getitem__)
        members.append(block)
        exits = exits - {block} | set(block.successors)
        weight += block.weight + len(block.phis)
        worthwhile = block.end.op == "BRANCH" and (in_loop or weight <= _MOST_WEIGHT_FOR_ONE_BRANCH)
        if len(exits) == 2 and worthwhile and not fallback:
            fallback = list(members)
    return members if len(exits) == 1 and len(members) > 1 else fallback


def _flatten(make: Algebra, region: list[Block], flow: Flow) -> None:
    head = region[0]
    reached: dict[Block, Value] = {head: 1}
    arrivals: dict[Block, dict[Block, Value]] = {}
    """For each block, the condition under which control comes from each predecessor."""

    def choose(phi: Node, sources: Iterable[Block]) -> Value:
        """Control comes from the last of the sources that it reaches."""
        previous, *others = sources
        chosen = phi.input(previous)
        for source in others:
            if phi.input(source) != phi.input(previous) or not flow.dominates(previous, source):
                chosen, previous = make("SELECT", reached[source], phi.input(source), chosen), source
        return chosen

    for block in region:
        make.location = block.end.location
        if block is not head:
            edges = arrivals.pop(block)
            reached[block] = make.total("OR", list(edges.values()))
            for phi in block.phis:
                phi.forward = choose(phi, edges)
            for node in block.code:
                if node.op in ("LOAD", "STORE"):
                    node.args = make("AND", reached[block], node.args[0]), *node.args[1:]
                if node.op != "ASSUME":
                    head.add(node)
            head.weight += block.weight + len(block.phis)
        targets = list(dict.fromkeys(block.successors))
        taken = make.nonzero(block.end.args[0]) if len(targets) == 2 else 1
        for target, condition in zip(targets, (taken, make.invert(taken)), strict=False):
            arrivals.setdefault(target, {})[block] = make("AND", reached[block], condition)
    for target, edges in arrivals.items():
        for phi in target.phis:
            others = {source: value for source, value in phi.inputs().items() if source not in edges}
            phi.set_inputs(others | {head: choose(phi, edges)})
        target.predecessors = [source for source in target.predecessors if source not in edges] + [head]
    if len(arrivals) == 1:
        head.jump(*arrivals)
    else:
        targets = sorted(arrivals, key=lambda target: len(arrivals[target]))
        head.finish("BRANCH", [make.total("OR", list(arrivals[targets[0]].values()))], targets, make.location)
