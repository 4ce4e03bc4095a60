"""Translates hot code to the host's machine code.

Which results are in flight, and which instructions issued them, is known from the path taken. So a node, a
packet with that knowledge, needs no queue. Each tree of nodes becomes a function that ends by jumping to the
next, with the results in flight passed through `State.in_flight_values`. Registers stay in memory, which
keeps compile time linear. What an instruction does is expanded from the interpreter's own source.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from target_sim.c62x.simulator.chip import control, cpu, memory, operations, state
from target_sim.c62x.simulator.chip.state import PC, SAT, WORD, State
from target_sim.c62x.simulator.code import Code
from target_sim.c62x.simulator.device import Device
from target_sim.c62x.simulator.native import linking
from target_sim.c62x.simulator.native.builder import ROOT, Builder, Flag, Number, Place
from target_sim.c62x.simulator.native.lowering import BLOCK_CONVENTION, Lowering, prototype, symbol

HOT_COUNT = 40_000
"""Interpreting a packet this often costs about what translating it does."""
_WARM_SHARE = 16
"""Paths that have run at least this fraction as often are translated along with it."""
_MAX_BATCH_NODES = 2000


class Item(NamedTuple):
    """As `state.Item`."""

    delay: int
    register: int
    writer: int
    certain: bool


class Node(NamedTuple):
    packet: int
    shadow: int
    items: tuple[Item, ...]


class Outcome(NamedTuple):
    """One way for a packet to end: by a branch that lands, or else by falling through."""

    cycles: int
    branch: Item | None
    exit: Node
    """With packet 0, for the interpreter to find the way."""
    ways: list[tuple[int, Node]]
    """The edges, or 0 for falling through, that are worth translating."""


class Translator:
    def __init__(self, device: Device, code: Code) -> None:
        self.device, self.code, self.state = device, code, device.state
        self.heads: set[tuple[int, Node]] = set()
        """Modes and nodes that have code."""
        self._numbers: dict[tuple[int, Node], int] = {}
        self._item_count = 0
        self._loaded: list[Any] = []

    def forget(self) -> None:
        self.heads.clear()
        self._numbers.clear()
        self._loaded.clear()
        self._item_count = 0

    def translate(self) -> None:
        """From where the CPU is, along every path that has been taken often enough."""
        s = self.state
        s.packets[s.packet].heat = -1
        seed = self._present_node()
        room = min(state.MAX_NODES - len(self._numbers), (state.MAX_ITEMS - self._item_count) // 8)
        if (s.mode, seed) in self.heads or room < 8 * _MAX_BATCH_NODES:
            return
        graph, heads = self._explore(seed)
        functions = [_Function(self, graph, heads, head) for head in heads]
        called = {each: None for function in functions for each in function.lowering.called}
        declarations = [f"declare {prototype(each)} cold nounwind" for each in called]
        library = self.device.model.library
        loaded = linking.load(
            linking.compile_ir([*declarations, *(function.text for function in functions)], optimise=False),
            [f"node{self.number(head)}" for head in heads],
            {symbol(each): library.address(each) for each in called},
        )
        self._loaded.append(loaded)
        for head in heads:
            self.heads.add((s.mode, head))
            number, packet = self.number(head), s.packets[head.packet]
            s.nodes[number].code, s.nodes[number].next, packet.node = (
                loaded[f"node{number}"],
                packet.node,
                number,
            )
        for node in graph:
            s.packets[node.packet].heat = -1

    def number(self, node: Node) -> int:
        """Of its record, which the interpreter uses to enter or leave there."""
        s = self.state
        if (s.mode, node) not in self._numbers:
            number = self._numbers[s.mode, node] = len(self._numbers) + 1
            s.nodes[number] = state.Node(
                0, node.packet, s.mode, node.shadow, self._item_count, len(node.items)
            )
            for item in node.items:
                s.items[self._item_count] = state.Item(*item)
                self._item_count += 1
        return self._numbers[s.mode, node]

    def issued(self, packet: int) -> list[Item]:
        """The results that a packet puts in flight."""
        decoded, items = self.code.packets[packet], []
        for number, (position, op) in enumerate(decoded.shape.ops, decoded.first_op):
            certain = not op.predicate
            items += [Item(op.delay, op.target + part, number, certain) for part in range(op.results)]
            items += [Item(0, op.operands[0], number, certain)] * op.modify
            if "sat(" in decoded.shape.instructions[position].form.meaning:
                items.append(Item(op.delay + 1, SAT, number, False))
        return items

    def _present_node(self) -> Node:
        s, items = self.state, []
        for delay in range(cpu.BRANCH_TICKS - 1):
            slot = s.queue[s.tick + delay & 7]
            for register in (register for register in range(SAT + 1) if slot.mask >> register & 1):
                writer = slot.writers[register]
                items.append(Item(delay, register, writer, register != SAT and not s.ops[writer].predicate))
        return Node(s.packet, max(0, s.shadow - s.tick), tuple(items))

    def _explore(self, seed: Node) -> tuple[dict[Node, list[Outcome]], dict[Node, None]]:
        graph: dict[Node, list[Outcome]] = {}
        arrivals, waiting = Counter([seed, seed]), [seed]
        for node in waiting:
            graph[node] = list(self._outcomes(node))
            for _, following in (way for outcome in graph[node] for way in outcome.ways):
                is_new = following not in arrivals and (self.state.mode, following) not in self.heads
                if is_new and len(waiting) < _MAX_BATCH_NODES:
                    waiting.append(following)
                arrivals[following] += 1
        return graph, {node: None for node in graph if arrivals[node] > 1}

    def _outcomes(self, node: Node) -> Iterator[Outcome]:
        s, least = self.state, max(1, self.state.hot_count // _WARM_SHARE)
        packet, issued = s.packets[node.packet], self.issued(node.packet)
        items = sorted([*node.items, *issued])
        shadow = cpu.BRANCH_TICKS if any(item.register == PC for item in issued) else node.shadow
        edges, number = {}, packet.edge
        while number:
            edges[number], number = s.edges[number], s.edges[number].next

        def outcome(cycles: int, branch: Item | None, ways: list[tuple[int, int, int]]) -> Outcome:
            later = tuple(item._replace(delay=item.delay - cycles) for item in items if item.delay >= cycles)
            node = Node(0, max(0, shadow - cycles), later)
            warm = [
                (edge, node._replace(packet=target))
                for count, edge, target in sorted(ways, reverse=True)
                if count >= least and target and self._is_translatable(target, len(later))
            ]
            return Outcome(cycles, branch, node, warm)

        for item in items:
            if item.register == PC and item.delay < packet.cycles:
                ways = [(e.count + e.total, n, e.packet) for n, e in edges.items() if e.branch == item.writer]
                yield outcome(item.delay + 1, item, ways)
                if item.certain:
                    return
        fallen = packet.count + packet.total - sum(edge.count + edge.total for edge in edges.values())
        yield outcome(packet.cycles, None, [(fallen, 0, packet.next)])

    def _is_translatable(self, packet: int, in_flight: int) -> bool:
        return self.state.packets[packet].kind == state.ORDINARY and in_flight < state.MAX_IN_FLIGHT - 16


@dataclass
class _Path:
    """What is known at a point in a function."""

    in_flight: dict[Item, tuple[Number, Number]]
    """Each result's value, and whether it is to land."""
    registers: dict[int, Number]
    ahead_cycles: int = 0

    def after(self, cycles: int) -> "_Path":
        later = {
            i._replace(delay=i.delay - cycles): v for i, v in self.in_flight.items() if i.delay >= cycles
        }
        return _Path(later, dict(self.registers), self.ahead_cycles + cycles)


class _Function:
    """The code for a head, and for the nodes that can be reached from it alone."""

    def __init__(
        self, translator: Translator, graph: dict[Node, list[Outcome]], heads: dict[Node, None], head: Node
    ) -> None:
        self._translator, self._graph, self._heads, self._state = translator, graph, heads, translator.state
        self._builder = b = Builder(translator.device.address)
        replacements = {operations.read: self._read, operations.post: self._post, memory.ahead: self._ahead}
        self.lowering = Lowering(b, replacements)
        self._root = Place(ROOT, 0, State)
        self._path = _Path({item: self._take(n, item) for n, item in enumerate(head.items)}, {})
        self._waiting = [(b.block, b.lines, head, self._path)]
        while self._waiting:
            b.block, b.lines, node, self._path = self._waiting.pop()
            self._check_time(node, node is head)
            self._check_double_writes(node)
            self._issue(node)
            self._land(node)
        self.text = b.text(f"{BLOCK_CONVENTION} i64 @node{translator.number(head)}(ptr {ROOT})")

    def _at(self, *steps: str | int) -> Place:
        b, place = self._builder, self._root
        for step in steps:
            place = b.field(place, step) if isinstance(step, str) else b.element(place, step)
        return place

    def _read(self, _: Place, register: int) -> Number:
        if register not in self._path.registers:
            self._path.registers[register] = self._builder.load(self._at("registers", register))
        return self._path.registers[register]

    def _post(self, _: Place, op: Place, register: int, value: Number, delay: int, live: Number) -> None:
        writer = self._builder.load(self._builder.field(op, "number"))
        assert isinstance(writer, int)
        certain = register != SAT and not self._state.ops[writer].predicate
        self._path.in_flight[Item(delay, register, writer, certain)] = value, live

    def _ahead(self) -> int:
        return self._path.ahead_cycles

    def _known_value(self, item: Item) -> int | None:
        return 1 if item.register == SAT else self._translator.code.branch_targets.get(item.writer)

    def _take(self, position: int, item: Item) -> tuple[Number, Number]:
        b, known = self._builder, self._known_value(item)
        value = b.load(self._at("in_flight_values", position)) if known is None else known
        return value, 1 if item.certain else b.load(self._at("in_flight_flags", position))

    def _hand_on(self, node: Node, to_interpreter: bool) -> None:
        b = self._builder
        b.increase(self._at("cycle"), self._path.ahead_cycles)
        for position, item in enumerate(node.items):
            value, live = self._path.in_flight[item]
            if to_interpreter or self._known_value(item) is None:
                b.store(self._at("in_flight_values", position), value)
            if not item.certain:
                b.store(self._at("in_flight_flags", position), live)

    def _leave(self, node: Node) -> None:
        self._hand_on(node, True)
        self._builder.end(f"ret i64 {self._translator.number(node)}")

    def _when(self, condition: Number, rarely: bool = False) -> Iterator[None]:
        """The body of a loop over this writes what happens if the condition holds, and must end its block."""
        b = self._builder
        flag = b.flag(condition)
        if isinstance(flag, Flag):
            taken, other = b.branch(flag, rarely)
            b.begin(taken)
            yield
            b.begin(other)
        elif flag:
            yield

    def _check_time(self, node: Node, is_head: bool) -> None:
        b = self._builder
        interruptible = self._state.mode & control.INTERRUPTIBLE and not node.shadow
        if is_head or interruptible:
            now = b.arithmetic("add", b.load(self._at("cycle")), self._path.ahead_cycles)
            for _ in self._when(
                b.compare("sge", now, b.load(self._at("deadline" if interruptible else "stop_at"))), True
            ):
                self._leave(node)

    def _predicate(self, op: state.Op) -> Number:
        if not op.predicate:
            return 1
        return self._builder.compare("eq" if op.negated else "ne", self._read(self._root, op.predicate), 0)

    def _check_double_writes(self, node: Node) -> None:
        """Leave it to the interpreter to report them."""
        b, ops = self._builder, self._state.ops
        issued, clash = self._translator.issued(node.packet), 0
        for position, item in enumerate(issued):
            for other in (*node.items, *issued[:position]):
                if other[:2] == item[:2] and item.register != SAT:
                    first, second = ops[item.writer], ops[other.writer]
                    if other in self._path.in_flight:
                        live = b.flag(self._path.in_flight[other][1])
                    elif first.predicate != second.predicate or first.negated == second.negated:
                        live = self._predicate(second)
                    else:
                        continue
                    clash = b.arithmetic("or", clash, b.arithmetic("and", live, self._predicate(first)))
        for _ in self._when(clash, True):
            self._leave(node)

    def _issue(self, node: Node) -> None:
        if self._builder.block is None:
            return
        packet = self._state.packets[node.packet]
        self._builder.increase(self._at("packets", node.packet, "count"), 1)
        for number in range(packet.first_op, packet.first_op + packet.op_count):
            live = self._predicate(self._state.ops[number])
            self.lowering.call(operations.issue, [self._root, self._at("ops", number), live])

    def _land(self, node: Node) -> None:
        b, path, done = self._builder, self._path, 0
        for outcome in self._graph[node]:
            if b.block is None:
                return
            for item in sorted(item for item in path.in_flight if done <= item.delay < outcome.cycles):
                self._write(item.register, *path.in_flight[item])
            done = outcome.cycles
            target, live = path.in_flight[outcome.branch] if outcome.branch else (0, 1)
            for _ in self._when(live, not outcome.ways):
                self._path = path.after(outcome.cycles)
                self._go(node, outcome, target)
                self._path = path

    def _write(self, register: int, value: Number, live: Number) -> None:
        b = self._builder
        if register == SAT:
            b.store(self._at("saturated"), b.arithmetic("or", b.load(self._at("saturated")), live))
        elif register != PC:
            if live != 1:
                value = b.select(live, value, self._read(self._root, register))
            self._path.registers[register] = value
            b.store(self._at("registers", register), value)

    def _go(self, node: Node, outcome: Outcome, target: Number) -> None:
        b, s = self._builder, self._state
        b.increase(
            self._at("packets", node.packet, "extra_cycles"), outcome.cycles - s.packets[node.packet].cycles
        )
        target = b.arithmetic("and", target, WORD)
        for edge, following in outcome.ways:
            for _ in self._when(b.compare("eq", target, s.edges[edge].target) if edge else 1):
                if edge:
                    self.lowering.call(cpu.follow, [self._root, edge])
                else:
                    self.lowering.call(cpu.fall_through, [self._root, self._at("packets", following.packet)])
                self._continue(following)
            if b.block is None:
                return
        b.store(self._at("source"), node.packet)
        b.store(self._at("branch"), outcome.branch.writer if outcome.branch else 0)
        b.store(self._at("target"), target)
        self._leave(outcome.exit)

    def _continue(self, node: Node) -> None:
        b = self._builder
        if node in self._graph and node not in self._heads:
            self._waiting.append((b.block, b.lines, node, self._path.after(0)))
            b.block = None
        elif node in self._heads or (self._state.mode, node) in self._translator.heads:
            self._hand_on(node, False)
            number = self._translator.number(node)
            callee = f"@node{number}"
            if node not in self._heads:
                callee = b.emit(f"load ptr, ptr {b.pointer(self._at('nodes', number, 'code'))}")
            b.end(f"ret i64 {b.emit(f'musttail call {BLOCK_CONVENTION} i64 {callee}(ptr {ROOT})')}")
        else:
            self._leave(node)
