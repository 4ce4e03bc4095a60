"""Drops extensions whose upper bits nothing looks at, and so multiplies in 16 bits where only those are used."""

from collections import defaultdict

from target_sim.c62x.compiler.graph import Graph, Substitution
from target_sim.c62x.compiler.nodes import Node, Value, range_of, walk, within

_UPWARDS_ONLY = ("ADD", "SUB", "AND", "OR", "XOR")
"""No bit of the result depends on a higher bit of an operand."""


def _demands(node: Node, width: int) -> list[int]:
    """How many low bits of each operand are needed, for `width` of the result."""
    if node.op == "STORE":
        return [32, 32, 8 * node.info.size_bytes]
    if node.op in _UPWARDS_ONLY or (node.op == "MUL" and width <= 16):
        return [width, width]
    if node.op == "SELECT":
        return [32, width, width]
    if node.op == "SHL":
        return [max(1, width - range_of(node.args[1])[0]) if within(node.args[1], 0, 31) else width, 32]
    if node.op == "FIELD":
        return [node.info[0] + min(width, node.info[1])]
    return [32] * len(node.args)


def drop_extensions(graph: Graph) -> None:
    make, own = graph.make, set(graph.blocks)
    pinned = [node for block in graph.blocks for node in block.pinned()]
    order = [node for node in walk(arg for user in pinned for arg in user.args) if not node.block]
    widths: dict[Value, int] = defaultdict(int)
    for node in (*pinned, *reversed(order)):
        for arg, width in zip(
            node.args, _demands(node, 32 if node.block in own else widths[node]), strict=True
        ):
            widths[arg] = max(widths[arg], width)
    rebuilt = Substitution(make, {})
    for node in (node for node in order if widths[node] < 32):
        make.location = node.location
        if node.op == "FIELD" and node.info[0] == 0 and widths[node] <= node.info[1]:
            rebuilt.values[node] = rebuilt(node.args[0])
        elif node.op == "MUL" and widths[node] <= 16:
            rebuilt.values[node] = make("MUL", *(make.field(rebuilt(arg), 0, 16, True) for arg in node.args))
    for node in pinned if rebuilt.values else ():
        node.args = rebuilt.all(node.args)
