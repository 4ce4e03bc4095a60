"""From the working form to the back end's: gives each floating node a block, and leaves SSA."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from target_sim.c62x.backend import ir
from target_sim.c62x.compiler.algebra import is_flag, test
from target_sim.c62x.compiler.aliasing import may_alias, pointer_name
from target_sim.c62x.compiler.flow import Flow, shape_loops
from target_sim.c62x.compiler.graph import Graph
from target_sim.c62x.compiler.nodes import Block, Memory, Node, Value, parts, split_offset, walk
from target_sim.c62x.compiler.selection import Selection

_NO_CODE = {"ADDRESS", "RESULT", "PARAMETER", "PHI"}
_NOT_PREDICATED = _NO_CODE | {"SELECT", "PAIRED"}


def emit(graph: Graph, name: str, may_saturate: bool) -> ir.Function:
    for block in graph.blocks:
        block.code = [node for node in block.code if node.op not in ("ASSUME", "SCOPE")]
    graph.refresh()
    return _Emitter(graph, shape_loops(graph), may_saturate).function(name)


class _Emitter:
    def __init__(self, graph: Graph, flow: Flow, may_saturate: bool) -> None:
        self.graph, self.flow, self.make = graph, flow, graph.make
        self.negated: set[Node] = set()
        """Accesses and branches that act when their condition is zero."""
        selection = Selection(graph.make, may_saturate)
        # Selection looks at the guards of loads, so none changes until it has finished.
        selected = {node: selection.all(node.args) for block in graph.blocks for node in block.pinned()}
        for node, args in selected.items():
            node.args = args
            self.choose_operands(node)
        self.uses: Counter[Value] = Counter()
        self.home = self.place()
        self.blocks = {block: ir.Block() for block in graph.blocks}
        self.registers: dict[tuple[Node, int], ir.Reg] = {}
        self.done: set[Node] = set()
        self.code: list[ir.Instr | ir.Call] = []

    def choose_operands(self, node: Node) -> None:
        """A condition becomes the register to test, and an address a base and an offset."""
        if node.op in ("LOAD", "STORE", "BRANCH"):
            condition, negated = test(node.args[0])
            node.args = condition, *node.args[1:]
            if negated:
                self.negated.add(node)
        if node.op in ("LOAD", "STORE"):
            node.args = node.args[0], *_address_mode(node.args[1], node.info.size_bytes), *node.args[2:]

    def place(self) -> dict[Node, Block]:
        """As late as can be, unless that is deeper in loops (Click, "Global code motion", 1995)."""
        flow = self.flow
        latest: dict[Node, Block] = {}

        def use(value: Value, block: Block) -> None:
            self.uses[value] += 1
            if isinstance(value, Node):
                latest[value] = flow.common(latest.get(value, block), block)

        for block in self.graph.blocks:
            for node in block.pinned():
                for index, arg in enumerate(node.args):
                    use(arg, node.info[index] if node.op == "PHI" else block)
        order = walk(list(latest))
        home: dict[Node, Block] = {}
        for node in order:
            sources = () if node.block else (home[arg] for arg in node.args if isinstance(arg, Node))
            home[node] = node.block or max(sources, key=flow.index.__getitem__, default=self.graph.entry)
        for node in reversed(order):
            if not node.block:
                best = block = latest[node]
                while block is not home[node] and flow.depth[best]:
                    block = flow.parent[block]
                    best = block if flow.depth[block] < flow.depth[best] else best
                home[node] = best
                for arg in node.args:
                    use(arg, best)
        return home

    def function(self, name: str) -> ir.Function:
        graph = self.graph
        floating = defaultdict(list)
        for node, block in self.home.items():
            if not node.block:
                floating[block].append(node)
        for block in graph.blocks:
            self.fill(block, floating[block])
        for loop in self.flow.loops:
            notes = loop.notes
            if location := notes.location or graph.location:
                self.blocks[loop.header].loop = ir.Loop(
                    location,
                    notes.trips.least,
                    notes.trips.most,
                    notes.unroll,
                    notes.blocked,
                    list(notes.advice),
                    notes.remainder,
                    notes.rehearsal,
                )
        return ir.Function(
            name,
            list(self.blocks.values()),
            [ir.Argument(tuple(map(self.register, words)), *rest) for words, *rest in graph.parameters],  # type: ignore[arg-type]
            self.register(graph.result_address) if graph.result_address else None,
            may_alias=may_alias,
            location=graph.location,
        )

    def register(self, node: Node, index: int = 0) -> ir.Reg:
        """Where a result goes. A phi's second register receives its inputs."""
        if (node, index) not in self.registers:
            self.registers[node, index] = ir.Reg(node.name)
        return self.registers[node, index]

    def source(self, value: Value) -> Any:
        if isinstance(value, int):
            return value
        if value.op == "RESULT":
            return self.register(value.args[0], value.info)  # type: ignore[arg-type]
        if value.op == "ADDRESS":
            return value.info
        return _symbol(value) or self.register(value)

    def in_register(self, value: Value, node: Node) -> ir.Reg:
        if not isinstance(source := self.source(value), ir.Reg):
            self.code.append(ir.Instr("MV", (source,), source := ir.Reg(), location=node.location))
        return source

    def fill(self, block: Block, floating: list[Node]) -> None:
        """Each value is computed, and each plain load made, just before it is first needed."""
        self.code = self.blocks[block].code
        self.block = block
        for phi in block.phis:
            self.code.append(
                ir.Instr("MV", (self.register(phi, 1),), self.register(phi), location=phi.location)
            )
        self.folded: dict[Node, tuple[Value, list[tuple[Value, bool]]]] = {}
        hidden = set()
        for node in floating:
            if node.op == "SELECT":
                self.folded[node] = self.plan_select(node)
                hidden |= {arm for arm, _ in self.folded[node][1] if self.is_foldable(arm)}
        waiting: list[Node] = []
        for node in block.code:
            if node.op == "LOAD" and not node.info.volatile:
                waiting.append(node)
            else:
                self.produce([*node.args, *waiting, node])
                waiting = []
        copies = [
            (phi, phi.input(block)) for target in dict.fromkeys(block.successors) for phi in target.phis
        ]
        # A counter or pointer steps after the last use of its old value, so both can share a register.
        carried = sorted((value for _, value in copies), key=lambda value: split_offset(value)[1] != 0)
        rest = [node for node in floating if node not in hidden]
        used_here = {arg for node in floating for arg in node.args} | set(carried)
        self.produce([*(node for node in rest if node not in used_here), *carried, *block.end.args])
        self.produce([*waiting, *rest])
        self.blocks[block].end = self.end(block)
        for phi, value in copies:
            self.code.append(
                ir.Instr("MV", (self.source(value),), self.register(phi, 1), location=block.end.location)
            )

    def produce(self, values: Iterable[Value]) -> None:
        for node in walk(values, self.done, self.needs):
            if (node.block or self.home[node]) is self.block:
                self.done.add(node)
                self.write(node)

    def needs(self, node: Node) -> Iterable[Value]:
        if node.op == "PHI" or (node.block or self.home[node]) is not self.block:
            return ()
        if node.op != "SELECT":
            return node.args
        default, arms = self.folded[node]
        inner = [arg for arm, _ in arms for arg in (arm.args if self.is_foldable(arm) else (arm,))]  # type: ignore[union-attr]
        return [*inner, node.args[0], default]

    def is_foldable(self, value: Value) -> bool:
        """Whether it can be computed straight into a selection's result, under its predicate."""
        if isinstance(value, int) or value.block or value.op in _NOT_PREDICATED or "MPY" in value.op:
            return False
        return self.uses[value] == 1 and self.home[value] is self.block and not _symbol(value)

    def plan_select(self, node: Node) -> tuple[Value, list[tuple[Value, bool]]]:
        """What the result starts as, and what overwrites it if the condition is true or, when negated, false."""
        _, a, b = node.args
        if self.is_foldable(a) and self.is_foldable(b):
            shared = [arg for arg in a.args if arg in b.args and parts(arg, "PHI")]  # type: ignore[union-attr]
            if shared:
                return shared[0], [(a, False), (b, True)]

        def merit(start: Value, other: Value) -> int:
            if isinstance(start, int):
                return 0
            if isinstance(other, Node) and not other.block and start in other.args:
                return 5
            if start.op == "PHI" and start.block is self.block:
                # Overwriting any other phi would hold up the next iteration, which needs its register.
                return 4 if self.block in start.info and node in walk([start.input(self.block)]) else 1
            return 3 - self.is_foldable(start) if self.uses[start] == 1 else 1

        return (a, [(b, True)]) if merit(a, b) > merit(b, a) else (b, [(a, False)])

    def write(self, node: Node) -> None:
        if node.op in _NO_CODE or _symbol(node):
            return
        made: ir.Instr | ir.Call
        match node.op:
            case "SELECT":
                default, arms = self.folded[node]
                condition, result = self.in_register(node.args[0], node), self.register(node)
                self.code.append(ir.Instr("MV", (self.source(default),), result, location=node.location))
                for arm, negated in arms:
                    made = ir.Instr("MV", (self.source(arm),), location=node.location)
                    if isinstance(arm, Node) and self.is_foldable(arm):
                        made = self.compute(arm)
                        made.sources = tuple(
                            result if s is self.source(default) and isinstance(s, ir.Reg) else s
                            for s in made.sources
                        )
                    made.dest, made.guard = result, ir.Guard(condition, negated)
                    self.code.append(made)
                return
            case "LOAD" | "STORE":
                made = self.access(node)
            case "CALL":
                made = self.call(node)
            case "MACHINE":
                mnemonic, control = node.info
                dest = control or (None if mnemonic == "STACK_RESTORE" else self.register(node))
                made = ir.Instr(mnemonic, tuple(map(self.source, node.args)), dest, location=node.location)
            case "PAIRED":
                mnemonic, sizes, result_words = node.info
                words = iter(node.args)
                sources = tuple(
                    self.pair(next(words), next(words), node) if size == 2 else self.source(next(words))
                    for size in sizes
                )
                dest = (
                    ir.Pair(self.register(node), self.register(node, 1))
                    if result_words == 2
                    else self.register(node)
                )
                made = ir.Instr(mnemonic, sources, dest, location=node.location)
            case _:
                made = self.compute(node)
        self.code.append(made)

    def pair(self, low: Value, high: Value, node: Node) -> ir.Pair:
        """Fresh registers, as one value may be half of several pairs."""
        pair = ir.Pair(ir.Reg(), ir.Reg())
        for value, half in zip((low, high), pair, strict=True):
            self.code.append(ir.Instr("MV", (self.source(value),), half, location=node.location))
        return pair

    def compute(self, node: Node) -> ir.Instr:
        op, sources = node.op, tuple(map(self.source, node.args))
        if op == "MASK":
            op = "AND"
        elif op == "FIELD":
            lowest, width, signed = node.info
            if lowest + width == 32:
                op, sources = "SHR" if signed else "SHRU", (*sources, lowest)
            elif lowest == 0 and signed and width == 1 and is_flag(node.args[0]):
                op, sources = "SUB", (0, *sources)
            elif lowest == 0 and width <= 4 and not signed:
                op, sources = "AND", (*sources, (1 << width) - 1)
            else:
                op, sources = "EXT" if signed else "EXTU", (*sources, 32 - lowest - width, 32 - width)
        elif op in ("AND", "OR") and isinstance(mask := sources[1], int) and not -16 <= mask < 16:
            bits = (~mask if op == "AND" else mask) & 0xFFFFFFFF
            lowest = bits & -bits
            if not bits & bits + lowest:
                op = "CLR" if op == "AND" else "SET"
                sources = sources[0], lowest.bit_length() - 1, bits.bit_length() - 1
        return ir.Instr(op, sources, self.register(node), location=node.location)

    def access(self, node: Node) -> ir.Instr:
        memory: Memory = node.info
        condition, base, offset, *stored = node.args
        stream = memory.stream or (None, 0, 0, 1)
        made = ir.Instr(
            ("ST" if stored else "LD") + "BHW"[memory.size_bytes // 2],
            tuple(map(self.source, stored)),
            address=ir.Address(
                self.source(base), offset if isinstance(offset, int) else self.in_register(offset, node)
            ),
            access=ir.Access(memory.origin, *stream, memory.volatile, pointer_name(memory.origin)),
            location=node.location,
        )
        if condition != 1:
            made.guard = ir.Guard(self.in_register(condition, node), node in self.negated)
        if not stored:
            made.op += "U" * (memory.size_bytes < 4 and not memory.signed)
            made.dest = self.register(node)
            if made.guard:  # Its range has been relied on, whether or not the load is made.
                self.code.append(ir.Instr("MV", (0,), made.dest, location=node.location))
        return made

    def call(self, node: Node) -> ir.Call:
        target, result_address, *rest = node.args
        words = map(self.source, rest)
        arguments = tuple(
            ir.Argument(tuple(next(words) for _ in range(count)), size_bytes, on_stack)
            for count, size_bytes, on_stack in node.info.arguments
        )
        direct = self.source(target)
        return ir.Call(
            direct if isinstance(direct, ir.Symbol) else self.in_register(target, node),
            arguments,
            tuple(self.register(node, index) for index in range(node.info.result_words)),
            self.source(result_address) or None,
            node.location,
            node.info.returns_twice,
        )

    def end(self, block: Block) -> ir.End | None:
        node, targets = block.end, [self.blocks[target] for target in block.successors]
        match node.op:
            case "JUMP":
                return ir.Jump(targets[0], node.location)
            case "BRANCH":
                taken, otherwise = targets[::-1] if node in self.negated else targets
                return ir.Branch(self.in_register(node.args[0], node), taken, otherwise, node.location)
            case "SWITCH":
                return ir.Switch(self.in_register(node.args[0], node), targets, node.location)
            case "REPEAT":
                return ir.Repeat(self.source(node.args[0]), targets[1], node.location)
            case "RETURN":
                return ir.Return(tuple(map(self.source, node.args)), node.location)
        return None


def _symbol(node: Node) -> ir.Symbol | None:
    """The linker's own sum of a symbol and a constant."""
    base, offset = split_offset(node)
    if isinstance(base, Node) and isinstance(base.info, ir.Symbol):
        return ir.Symbol(base.info.name, offset)
    return None


def _address_mode(address: Value, size_bytes: int) -> tuple[Value, Value]:
    """A base, and a constant number of bytes or a node that counts elements."""
    base, offset = split_offset(address)
    if isinstance(address, int):
        return address, 0
    if not offset and (terms := parts(address, "ADD")):
        for pointer, index in (terms, terms[::-1]):
            if size_bytes == 1 and index.op != "ADDRESS":
                return pointer, index
            if parts(index, "SHL")[1:] == (size_bytes // 2,):
                return pointer, index.args[0]
    return base, offset
