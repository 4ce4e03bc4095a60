"""The graph of blocks: tidying, loops, predication of small branches, and the order in memory."""

from collections import defaultdict
from dataclasses import dataclass

from target_sim.c62x.backend.code import END, Node, Routine, inverse


def predecessors(nodes: list[Node]) -> dict[Node, list[Node]]:
    found: dict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        for successor in node.successors:
            found[successor].append(node)
    return found


def reverse_postorder(entry: Node) -> list[Node]:
    """The reachable blocks. A block's first successor follows it, unless another is warmer or in a deeper loop."""

    def visits(node: Node) -> list[Node]:
        return sorted(node.successors, key=lambda each: (each.cold, -each.depth))

    order, seen, stack = [], {entry}, [(entry, visits(entry))]
    while stack:
        waiting = stack[-1][1]
        if not waiting:
            order.append(stack.pop()[0])
        elif (successor := waiting.pop()) not in seen:
            seen.add(successor)
            stack.append((successor, visits(successor)))
    return order[::-1]


def tidy(routine: Routine) -> None:
    """Drop unreachable and empty blocks, and join those that always follow one another."""
    final: dict[Node, Node] = {}

    def skip_empty(node: Node) -> Node:
        passed: dict[Node, None] = {}
        while not node.ops and node.successors and node not in passed and node not in final:
            passed[node] = None
            node = node.successors[0]
        node = final.get(node, node)
        for empty in passed:
            final[empty] = node
            node.loop, node.feedback = node.loop or empty.loop, node.feedback or empty.feedback
        return node

    for node in routine.nodes:
        node.successors = [skip_empty(each) for each in node.successors]
        if node.ops and node.ops[-1].name == "B":
            # A block with nothing in it and nowhere to go is never reached.
            live = [each for each in node.successors if each.ops or each.successors] or node.successors[:1]
            if len(set(live)) == 1:
                node.ops.pop()
                node.successors = live[:1]
    nodes = reverse_postorder(routine.nodes[0])
    before = predecessors(nodes)
    joined = set()
    for node in nodes:
        while node not in joined and not node.end and node.successors:
            following = node.successors[0]
            if len(before[following]) > 1 or following is node:
                break
            node.ops += following.ops
            node.successors, node.table = following.successors, following.table
            joined.add(following)
    routine.nodes = [node for node in nodes if node not in joined]


@dataclass(eq=False)
class Nest:
    """A loop, with the blocks of any loops inside it."""

    header: Node
    nodes: list[Node]
    innermost: bool = True


def find_loops(routine: Routine) -> list[Nest]:
    """Natural loops, outermost first; sets `Node.depth`. A cycle with two entries is not among them."""
    routine.nodes = nodes = reverse_postorder(routine.nodes[0])
    index = {node: number for number, node in enumerate(nodes)}
    before = predecessors(nodes)
    loops = []
    for header in nodes:
        header.depth = 0
        pending = [node for node in before[header] if index[node] >= index[header]]
        body = {header} if pending else set()
        while pending and index[pending[-1]] >= index[header]:
            if (node := pending.pop()) not in body:
                body.add(node)
                pending += before[node]
        if body and not pending:
            loops.append(Nest(header, sorted(body, key=index.__getitem__)))
    headers = {loop.header for loop in loops}
    for loop in loops:
        loop.innermost = not any(node in headers for node in loop.nodes[1:])
        for node in loop.nodes:
            node.depth += 1
    return loops


def preheader(routine: Routine, loop: Nest, before: dict[Node, list[Node]]) -> Node:
    """The block from which alone the loop is entered, and which leads nowhere else; made if need be."""
    inside = set(loop.nodes)
    outside = [node for node in before[loop.header] if node not in inside]
    if len(outside) == 1 and not outside[0].end:
        return outside[0]
    made = Node([], [loop.header], depth=loop.header.depth - 1)
    for node in outside:
        node.successors = [made if each is loop.header else each for each in node.successors]
    before[loop.header] = [made, *(node for node in before[loop.header] if node in inside)]
    before[made] = outside
    routine.nodes.append(made)
    return made


def predicate_branches(routine: Routine, max_ops: int) -> bool:
    """Replace a branch round a few instructions, or between two such arms, by guards."""
    before = predecessors(routine.nodes)
    changed = False
    for node in routine.nodes:
        if not (node.end and node.end.name == "B" and (guard := node.end.guard)):
            continue
        arms = [
            arm
            if len(before[arm]) == 1
            and arm.successors
            and all(op.kind < END and not op.guard and guard.reg not in op.writes for op in arm.ops)
            else None
            for arm in node.successors
        ]
        joins = [arm.successors[0] if arm else each for arm, each in zip(arms, node.successors, strict=True)]
        if joins[0] is not joins[1]:
            if arms[0] and joins[0] is node.successors[1]:
                arms[1], joins[1] = None, joins[0]
            elif arms[1] and joins[1] is node.successors[0]:
                arms[0], joins[0] = None, joins[1]
            else:
                continue
        if joins[0] is node or sum(len(arm.ops) for arm in arms if arm) > max_ops:
            continue
        node.ops.pop()
        for arm, sense in zip(arms, (guard, inverse(guard)), strict=True):
            for op in arm.ops if arm else ():
                op.guard = sense
                op.refresh()
                node.ops.append(op)
        node.successors = joins[:1]
        changed = True
    if changed:
        tidy(routine)
    return changed
