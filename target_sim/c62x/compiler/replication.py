"""Runs several iterations of a counted loop as one.

For a loop of one block that is unrolling. For an outer loop it is unroll-and-jam: each block holds the code of
all the copies, so an inner loop works on several outputs at once.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from target_sim.c62x.compiler.affine import Affine, divide, materialise
from target_sim.c62x.compiler.flow import Loop
from target_sim.c62x.compiler.graph import Graph, Substitution
from target_sim.c62x.compiler.nodes import Block, Node, Trips, Value, Words
from target_sim.c62x.compiler.reductions import Reduction


def close(graph: Graph, loops: Sequence[Loop]) -> None:
    """Make everything that is used after a loop pass through an EXIT node in the block that it leaves to.

    The loops have no block in common and are in the graph's order, so none uses the values of a later one.
    """
    make = graph.make
    leaving: dict[Node, Value] = {}
    for loop in loops:
        ((latch, after),) = loop.exits
        inputs = {phi: phi.input(latch) for phi in loop.header.phis}
        earlier = _substitute(Substitution(make, dict(leaving)), loop.blocks)
        make.location = latch.end.location
        affine = Affine(make, loop)
        last = affine.at(make("ADD", latch.end.args[0], -1)).values
        nexts = [value for phi, value in inputs.items() if phi not in affine.steps]
        inside = [node for block in loop.blocks for node in (*block.phis, *block.code) if node.op != "CALL"]
        results = [word for node in loop.code() if node.op == "CALL" for word in make.results(node)]
        exits: dict[Node, Node] = {}
        leaving |= last
        for old in (*nexts, *inside, *results):
            value = earlier(old)
            if isinstance(old, Node) and isinstance(value, Node) and loop.varies(value) and value not in last:
                node = leaving[old] = exits.setdefault(value, Node("EXIT", (value,)))
                node.block, node.range = after, value.range
        after.code[:0] = exits.values()
    within = {block for loop in loops for block in loop.blocks}
    _substitute(Substitution(make, leaving), (block for block in graph.blocks if block not in within))
    graph.refresh()


def _substitute(substitution: Substitution, blocks: Iterable[Block]) -> Substitution:
    for block in blocks:
        for node in block.pinned():
            if node.op != "EXIT":
                node.args = substitution.all(node.args)
    return substitution


def exits_of(loop: Loop) -> list[Node]:
    return [node for node in loop.exits[0][1].code if node.op == "EXIT"]


class Replica:
    """A copy of a closed loop that is not yet part of its graph, and so can be tried out and thrown away."""

    def __init__(
        self, graph: Graph, loop: Loop, factor: int, reductions: Sequence[Reduction] = (), ways: int = 1
    ) -> None:
        """Each of `reductions` is split over `ways` accumulators."""
        self.original, self.factor, self.make = loop, factor, graph.make
        (self.latch,) = loop.latches
        self.exits = exits_of(loop)
        self.setup, self.after = Block(), Block()
        self.blocks = {block: Block(weight=factor * block.weight) for block in loop.blocks}
        self.affine = Affine(self.make, loop)
        self.copies = [Substitution(self.make, {}) for _ in range(factor)]
        self.header = self.blocks[loop.header]
        self.setup.finish("JUMP", (), [self.header], self.latch.end.location)
        finals = self._copy_code(reductions, ways)
        self._copy_flow()
        totals = {phi.input(self.latch): value for phi, value in finals.items()}
        outputs = [totals.get(node.args[0], self.copies[-1](node.args[0])) for node in self.exits]
        self.carried = list(finals)
        # What the rest of the function will need is held as the operands of the block's end.
        self.after.finish("RETURN", [*finals.values(), *outputs], ())
        self.scratch = Graph()
        self.scratch.make, self.scratch.entry, self.scratch.alignments = (
            self.make,
            self.setup,
            graph.alignments,
        )
        self.scratch.reorder()
        self.scratch.refresh()

    @property
    def loop(self) -> Loop:
        return Loop(self.header, dict.fromkeys(self.blocks.values()))

    def _copy_code(self, reductions: Sequence[Reduction], ways: int) -> dict[Node, Value]:
        """Returns the value that each phi but the induction variables has after the last copy."""
        make, loop, affine, latch = self.make, self.original, self.affine, self.latch
        inputs: dict[Node, Value] = {}
        for phi, step in affine.steps.items():
            made, size = self._new_phi(phi, affine.starts[phi]), materialise(make, step)
            made.range, make.location = phi.range, phi.location
            for index, copy in enumerate(self.copies):
                copy.values[phi] = make("ADD", made, make("MUL", size, index))
            inputs[made] = make("ADD", made, make("MUL", size, self.factor))
        lanes = {
            phi: [self._new_phi(phi, start)]
            for phi, start in affine.starts.items()
            if phi not in affine.steps
        }
        for reduction in reductions:
            starts = reduction.identity(tuple(affine.starts[phi] for phi in reduction.phis))
            for phi, start in zip(reduction.phis, starts, strict=True):
                lanes[phi] += [self._new_phi(phi, start) for _ in range(ways - 1)]
        for phi, (first, *others) in lanes.items():
            first.range = first.range if others else phi.range
        current: dict[Node, list[Value]] = {phi: list(phis) for phi, phis in lanes.items()}
        for block, made_block in self.blocks.items():
            for index, copy in enumerate(self.copies):
                lane = {phi: index * len(values) // self.factor for phi, values in current.items()}
                if block is latch:
                    copy.values |= {phi: values[lane[phi]] for phi, values in current.items()}
                for node in (*(block.phis if block is not loop.header else ()), *block.code):
                    clone = copy.values[node] = Node(node.op, (), node.info, node.location)
                    clone.name, clone.range = node.name, node.range
                    clone.args = () if node.op == "PHI" else copy.all(node.args)
                    made_block.add(clone)
                for phi, values in current.items() if block is latch else ():
                    values[lane[phi]] = copy(phi.input(latch))
        for phi, phis in lanes.items():
            inputs |= zip(phis, current[phi], strict=True)
        for made, value in inputs.items():
            made.set_inputs(made.inputs() | {self.blocks[latch]: value})
        finals = {phi: values[0] for phi, values in current.items()}
        for reduction in reductions:
            sums: list[Words] = list(zip(*(current[phi] for phi in reduction.phis), strict=True))
            while len(sums) > 1:
                sums = [*sums[2:], reduction.combine(make, sums[0], sums[1])]
            finals |= zip(reduction.phis, sums[0], strict=True)
        return finals

    def _new_phi(self, like: Node, start: Value) -> Node:
        return self.header.phi({self.setup: start}, like)

    def _copy_flow(self) -> None:
        for block, made in self.blocks.items():
            targets = [self.blocks.get(target, self.after) for target in block.successors]
            made.finish(block.end.op, self.copies[0].all(block.end.args), targets, block.end.location)
            made.notes = block.notes and replace(block.notes)
            for phi in block.phis if block is not self.original.header else ():
                for copy in self.copies:
                    clone = copy.values[phi]
                    assert isinstance(clone, Node)
                    clone.set_inputs(
                        {self.blocks[source]: copy(value) for source, value in phi.inputs().items()}
                    )
        notes, trips = self.original.notes, self.original.notes.trips
        most = trips.most and trips.most // self.factor
        multiple = 1 if trips.multiple % self.factor else trips.multiple // self.factor
        trips = Trips(max(1, trips.least // self.factor), most, multiple)
        self.header.notes = replace(notes, trips=trips, unroll=notes.unroll * self.factor)
        self.count = divide(self.make, self.latch.end.args[0], self.factor)
        self.blocks[self.latch].end.args = (self.count,)

    def install(self) -> None:
        """Take the original's place. It stays behind for any iterations that are left over."""
        loop, make, trips = self.original, self.make, self.original.notes.trips
        before, after = loop.preheader, loop.exits[0][1]
        finals, outputs = self.after.end.args[: len(self.carried)], self.after.end.args[len(self.carried) :]
        make.location = location = self.latch.end.location
        before.jump(self.setup)
        if trips.multiple % self.factor == 0:
            self.after.finish("JUMP", (), [after], location)
            for node, value in zip(self.exits, outputs, strict=True):
                node.forward = value
            return
        middle, resume, done = Block(), Block(), Block()
        self.after.finish("JUMP", (), [middle], location)
        if trips.least < self.factor:
            before.finish("BRANCH", (self.count,), [self.setup, middle], location)
        covered = make("MUL", self.count, self.factor)
        left = make("SUB", self.latch.end.args[0], covered)
        if self.factor.bit_count() == 1:
            left = make("AND", self.latch.end.args[0], self.factor - 1)
        middle.finish("BRANCH", (left,), [resume, done], location)
        resume.finish("JUMP", (), [loop.header], location)
        starts = self.affine.at(covered).values
        for phi, value in zip(self.carried, finals, strict=True):
            starts[phi] = middle.phi({before: self.affine.starts[phi], self.after: value}, phi)
        for phi in loop.header.phis:
            phi.set_inputs({resume: starts[phi], self.latch: phi.input(self.latch)})
        self.latch.end.args = (left,)
        self.latch.retarget(after, done)
        done.finish("JUMP", (), [after], location)
        totals = {phi.input(self.latch): starts[phi] for phi in self.carried}
        for node, value in zip(self.exits, outputs, strict=True):
            # If the replica was skipped, some iterations are left, so what it would have given is not needed.
            main = totals.get(node.args[0]) or middle.phi({before: 0, self.after: value})
            node.forward = done.phi({middle: main, self.latch: node.args[0]})
        loop.notes.trips = Trips(left, left, left) if isinstance(left, int) else Trips(1, self.factor - 1)
        for block in loop.blocks:
            if block.notes:
                block.notes.requested_unroll = 1
        loop.notes.remainder = True
