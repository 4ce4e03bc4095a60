"""Control flow: dominators, loops and tidying."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from target_sim.c62x.compiler.graph import Graph
from target_sim.c62x.compiler.nodes import Block, LoopNotes, Node, Value, walk


@dataclass(eq=False)
class Loop:
    header: Block
    blocks: dict[Block, None]
    """In reverse postorder."""
    parent: Loop | None = None
    children: list[Loop] = field(default_factory=list)
    _varying: dict[Node, bool] = field(default_factory=dict)

    @property
    def notes(self) -> LoopNotes:
        if self.header.notes is None:
            places = (node.location for block in self.blocks for node in block.pinned())
            self.header.notes = LoopNotes(next(filter(None, places), None))
        return self.header.notes

    @property
    def preheader(self) -> Block:
        return next(block for block in self.header.predecessors if block not in self.blocks)

    @property
    def latches(self) -> list[Block]:
        return [block for block in self.header.predecessors if block in self.blocks]

    @property
    def exits(self) -> list[tuple[Block, Block]]:
        return [(a, b) for a in self.blocks for b in dict.fromkeys(a.successors) if b not in self.blocks]

    def code(self) -> list[Node]:
        return [node for block in self.blocks for node in block.code]

    def varies(self, value: Value) -> bool:
        """Whether the value can differ from one iteration to the next."""
        if isinstance(value, int):
            return False
        known = self._varying
        if value in known:
            return known[value]
        for node in walk([value], known):
            inputs = (known[arg] for arg in node.args if isinstance(arg, Node))
            known[node] = node.block in self.blocks if node.block else any(inputs)
        return known[value]


class Flow:
    """The dominator tree and the natural loops of a graph, as it stands."""

    def __init__(self, graph: Graph) -> None:
        blocks = graph.blocks
        self.index = {block: index for index, block in enumerate(blocks)}
        self.parent = {graph.entry: graph.entry}
        changed = True
        while changed:
            changed = False
            for block in blocks[1:]:
                first, *others = (source for source in block.predecessors if source in self.parent)
                for other in others:
                    first = self.common(first, other)
                changed |= self.parent.get(block) is not first
                self.parent[block] = first
        self.loops: list[Loop] = []
        """Each comes after the one around it."""
        self.innermost: dict[Block, Loop] = {}
        self.depth = dict.fromkeys(blocks, 0)
        for header in blocks:
            pending = [source for source in header.predecessors if self.dominates(header, source)]
            if pending:
                self._add_loop(header, pending)

    def _add_loop(self, header: Block, pending: list[Block]) -> None:
        members = {header}
        while pending:
            if (block := pending.pop()) not in members:
                members.add(block)
                pending += block.predecessors
        loop = Loop(header, dict.fromkeys(sorted(members, key=self.index.__getitem__)))
        loop.parent = self.innermost.get(header)
        if loop.parent:
            loop.parent.children.append(loop)
        for block in members:
            self.innermost[block] = loop
            self.depth[block] += 1
        self.loops.append(loop)

    def common(self, a: Block, b: Block) -> Block:
        """The nearest block that dominates both."""
        while a is not b:
            if self.index[a] > self.index[b]:
                a = self.parent[a]
            else:
                b = self.parent[b]
        return a

    def dominates(self, a: Block, b: Block) -> bool:
        return self.index[a] <= self.index[b] and self.common(a, b) is a

    def dominators(self, block: Block) -> Iterator[Block]:
        """The block itself, and on up to the entry."""
        yield block
        while self.parent[block] is not block:
            block = self.parent[block]
            yield block


def interpose(sources: list[Block], target: Block) -> Block:
    """Lead the edges from `sources` to `target` through a new block."""
    block = Block()
    block.finish("JUMP", (), [target], sources[0].end.location)
    for source in sources:
        source.retarget(target, block)
    for phi in target.phis:
        inputs = phi.inputs()
        moved = {source: inputs.pop(source) for source in sources}
        merged = block.phi(moved, phi) if len(sources) > 1 else moved[sources[0]]
        phi.set_inputs(inputs | {block: merged})
    return block


def shape_loops(graph: Graph) -> Flow:
    """Give each loop one latch, and blocks of its own to be entered from and to leave to."""
    for loop in Flow(graph).loops:
        entries = [block for block in loop.header.predecessors if block not in loop.blocks]
        if len(entries) > 1 or len(entries[0].successors) > 1:
            interpose(entries, loop.header)
        if len(loop.latches) > 1:
            interpose(loop.latches, loop.header)
    graph.reorder()
    edges = {edge: None for loop in Flow(graph).loops for edge in loop.exits}
    for source, target in edges:
        if len(target.predecessors) > 1:
            interpose([source], target)
    graph.reorder()
    return Flow(graph)


def tidy(graph: Graph) -> None:
    """Fold decided branches, skip empty blocks and join blocks that follow one another."""
    changed = True
    while changed:
        graph.reorder()
        graph.refresh()
        changed = any([_fold(block) for block in graph.blocks])  # noqa: C419
        changed = changed or _join(graph) or _skip_empty(graph)


def _fold(block: Block) -> bool:
    if block.end.op not in ("BRANCH", "SWITCH"):
        return False
    choice, targets = block.end.args[0], block.successors
    if isinstance(choice, int):
        block.jump(targets[choice % len(targets) if block.end.op == "SWITCH" else choice == 0])
    elif len(set(targets)) == 1:
        block.jump(targets[0])
    elif block.end.op == "BRANCH" and (dead := [t for t in targets if t.end.op == "STOP" and not t.code]):
        block.jump(targets[targets[0] is dead[0]])
    return block.end.op == "JUMP"


def _join(graph: Graph) -> bool:
    joined = set()
    for block in graph.blocks:
        while block not in joined and block.end.op == "JUMP":
            (after,) = block.successors
            if len(after.predecessors) > 1:
                break
            joined.add(after)
            for node in after.code:
                block.add(node)
            block.finish(after.end.op, after.end.args, after.successors, after.end.location)
            block.weight += after.weight
            for successor in after.successors:
                successor.rename_predecessor(after, block)
    return bool(joined)


def _skip_empty(graph: Graph) -> bool:
    """A block whose successor has phis stays, as the place where their inputs are computed."""
    skipped = False
    for block in graph.blocks[1:]:
        if block.end.op == "JUMP" and not (block.phis or block.code):
            (after,) = block.successors
            if not after.phis and (after.code or after.end.op != "JUMP"):
                after.notes = after.notes or block.notes
                for source in block.predecessors:
                    source.retarget(block, after)
                skipped = True
    return skipped
