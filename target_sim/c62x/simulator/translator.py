"""Translates hot code to the host's machine code.

Each tree of nodes becomes a function that ends by jumping to the next, with the results in flight passed
through `State.in_flight_values`. Registers stay in memory, which keeps compile time linear. What an
instruction does is expanded from the interpreter's own source.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from target_sim.c62x.simulator.chip import control, cpu, memory, operations, state
from target_sim.c62x.simulator.chip.state import B3, B15, PC, SAT, WORD, State
from target_sim.c62x.simulator.code import Code
from target_sim.c62x.simulator.device import Device
from target_sim.c62x.simulator.nodes import MAX_BATCH_NODES, Graph, Item, Node, Outcome
from target_sim.jit import linking
from target_sim.jit.builder import ROOT, Builder, Flag, Number, Place
from target_sim.jit.lowering import BLOCK_CONVENTION, Lowering, prototype, symbol

HOT_COUNT = 20_000
"""Interpreting a packet this often costs about what translating it does."""


class Translator:
    def __init__(self, device: Device, code: Code) -> None:
        self.device, self.code, self.state = device, code, device.state
        self.heads: defaultdict[int, set[Node]] = defaultdict(set)
        """By mode, the nodes that have code."""
        self._numbers: dict[tuple[int, Node], int] = {}
        self._item_count = 0
        self._loaded: list[Any] = []

    @property
    def has_met_transfers(self) -> bool:
        return bool(self.state.active or self.state.transfer_count)

    def forget(self) -> None:
        self.device.model.spread(self.device.address)
        self.heads.clear()
        self._numbers.clear()
        self._loaded.clear()
        self._item_count = self.state.step_count = 0

    def translate(self) -> None:
        """From where the CPU is, along every path that has been taken often enough."""
        s = self.state
        s.packets[s.packet].heat = -1
        room = min(
            state.MAX_NODES - len(self._numbers),
            (state.MAX_ITEMS - self._item_count) // 8,
            (state.MAX_STEPS - s.step_count) // 8,
        )
        if room < 8 * MAX_BATCH_NODES:
            return
        self.device.model.spread(self.device.address)
        graph = Graph(s, self.code, self.heads[s.mode])
        # Ctrl-C cannot stop LLVM, so each loop is compiled on its own.
        for loop in (head for head, copies in graph.heads.items() if copies):
            self._compile(graph, [loop], linking.Effort.REGISTERS)
        if others := [head for head, copies in graph.heads.items() if not copies]:
            self._compile(graph, others, linking.Effort.QUICK)
        self.heads[s.mode].update(graph.heads)
        for head in graph.heads:
            number, packet = self.number(head), s.packets[head.packet]
            s.nodes[number].next, packet.node = packet.node, number
        for node in graph.outcomes:
            s.packets[node.packet].heat = -1

    def _compile(self, graph: Graph, heads: list[Node], effort: linking.Effort) -> None:
        functions = [_Function(self, graph, head) for head in heads]
        called = {each: None for function in functions for each in function.lowering.called}
        declarations = [f"declare {prototype(each)} cold nounwind" for each in called]
        library, numbers = self.device.model.library, [self.number(head) for head in heads]
        loaded = linking.load(
            linking.compile_ir([*declarations, *(function.text for function in functions)], effort),
            [f"node{number}" for number in numbers],
            {symbol(each): library.address(each) for each in called},
        )
        self._loaded.append(loaded)
        for number in numbers:
            self.state.nodes[number].code = loaded[f"node{number}"]

    def number(self, node: Node) -> int:
        """Of its record, which the interpreter uses to enter or leave there."""
        s = self.state
        if (s.mode, node) not in self._numbers:
            number = len(self._numbers) + 1
            s.nodes[number] = state.Node(
                0, node.packet, s.mode, node.shadow, self._item_count, len(node.items)
            )
            for item in node.items:
                s.items[self._item_count] = state.Item(*item, self.known_value(item))
                self._item_count += 1
            self._numbers[s.mode, node] = number
        return self._numbers[s.mode, node]

    def known_value(self, item: Item) -> int:
        """Negative if it is not known until the code runs."""
        return 1 if item.register == SAT else self.code.branch_targets.get(item.writer, -1)

    def add_step(self, previous: int, packet: int, edge: int, extra_cycles: int) -> int:
        s = self.state
        s.steps[s.step_count + 1] = state.Step(0, previous, packet, edge, extra_cycles)
        s.step_count += 1
        return s.step_count


@dataclass
class _Path:
    """What is known at a point in a function."""

    in_flight: dict[Item, tuple[Number | Place, Number | Place]]
    """Each result's value, and whether it is to land. What was handed in stays where it is until needed."""
    registers: dict[int, Number]
    unstored: frozenset[int] = frozenset()
    ahead_cycles: int = 0
    step: int = 0
    trips: int = 0
    hits: Counter[int] = field(default_factory=Counter)
    """By op, the accesses that its window has yet to be told of."""

    def after(self, cycles: int) -> "_Path":
        later = {i.after(cycles): v for i, v in self.in_flight.items() if i.delay >= cycles}
        ahead_cycles, registers, hits = self.ahead_cycles + cycles, self.registers.copy(), self.hits.copy()
        return replace(self, in_flight=later, registers=registers, ahead_cycles=ahead_cycles, hits=hits)


class _Function:
    """The code for a head, and for the nodes that can be reached from it alone."""

    def __init__(self, translator: Translator, graph: Graph, head: Node) -> None:
        self._translator, self._graph, self._head, self._state = translator, graph, head, translator.state
        self._builder = b = Builder(translator.device.address)
        self._is_unrolled = graph.heads[head] > 1
        self._first_address: Number = 0
        self._path = _Path({}, {})
        replacements: dict[Any, Callable[..., Any]] = {
            operations.read: self._read,
            operations.post: self._post,
            memory.ahead: lambda: self._path.ahead_cycles,
            memory.count_hit: self._count_hit,
            memory.uncounted_hits: lambda op: self._path.hits[self._op_number(op)],
            memory.expects_transfers: lambda: translator.has_met_transfers and graph.heads[head] > 0,
            memory.keep_first_address: lambda _, address: setattr(self, "_first_address", address),
            memory.first_address: lambda _: self._first_address,
        }
        self.lowering = Lowering(b, replacements)
        self._root = Place(ROOT, 0, State)
        self._path.in_flight = {item: self._slots(n, item) for n, item in enumerate(head.items)}
        self._waiting = [(b.block, b.lines, head, self._path)]
        while self._waiting:
            b.block, b.lines, node, self._path = self._waiting.pop()
            self._check_time(node)
            self._check_double_writes(node)
            self._issue(node)
            self._land(node)
        self.text = b.text(f"{BLOCK_CONVENTION} i64 @node{translator.number(head)}(ptr {ROOT})")

    def _at(self, *steps: str | int) -> Place:
        b, place = self._builder, self._root
        for step in steps:
            place = b.field(place, step) if isinstance(step, str) else b.element(place, step)
        return place

    def _number(self, value: Number | Place) -> Number:
        return self._builder.load(value) if isinstance(value, Place) else value

    def _read(self, _: Place, register: int) -> Number:
        if register not in self._path.registers:
            self._path.registers[register] = self._builder.load(self._register(register))
        return self._path.registers[register]

    def _register(self, register: int) -> Place:
        return self._at("saturated") if register == SAT else self._at("registers", register)

    def _op_number(self, op: Place) -> int:
        number = self._builder.load(self._builder.field(op, "number"))
        assert isinstance(number, int)
        return number

    def _count_hit(self, op: Place) -> None:
        number = self._op_number(op)
        if self._is_unrolled and not self._state.ops[number].predicate:
            self._path.hits[number] += 1
        else:
            self.lowering.expand(memory.count_hit, [op])

    def _post(self, _: Place, op: Place, register: int, value: Number, delay: int, live: Number) -> None:
        writer = self._op_number(op)
        certain = register != SAT and not self._state.ops[writer].predicate
        self._path.in_flight[Item(delay, register, writer, certain)] = value, live

    def _slots(self, position: int, item: Item) -> tuple[Number | Place, Number | Place]:
        """Where a node keeps a result's value and flag, or else the constants that they are."""
        known = self._translator.known_value(item)
        value = self._at("in_flight_values", position) if known < 0 else known
        return value, 1 if item.certain else self._at("in_flight_flags", position)

    def _hand_on(self, node: Node) -> None:
        b, path = self._builder, self._path
        if path.step:
            b.increase(self._at("cycle"), path.ahead_cycles)
            b.increase(self._at("steps", path.step, "count"), 1)
        for number, hits in path.hits.items():
            b.increase(self._at("ops", number, "window", "hits"), hits)
        for register in sorted(path.unstored):
            b.store(self._register(register), path.registers[register])
        moves = [
            (slot, self._number(value))
            for position, item in enumerate(node.items)
            for slot, value in zip(self._slots(position, item), path.in_flight[item], strict=True)
            if isinstance(slot, Place) and slot != value
        ]
        for slot, value in moves:
            b.store(slot, value)

    def _leave(self, node: Node) -> None:
        self._hand_on(node)
        self._builder.end(f"ret i64 {self._translator.number(node)}")

    def _when(self, condition: Number, expected: bool | None = None) -> Iterator[None]:
        """The body of a loop over this writes what happens if the condition holds, and must end its block."""
        b = self._builder
        flag = b.expect(condition, expected)
        if isinstance(flag, Flag):
            taken, other = b.branch(flag)
            b.begin(taken)
            yield
            b.begin(other)
        elif flag:
            yield

    def _check_time(self, node: Node) -> None:
        b = self._builder
        interruptible = self._state.mode & control.INTERRUPTIBLE and not node.shadow
        if interruptible or not self._path.step:
            now = b.arithmetic("add", b.load(self._at("cycle")), self._path.ahead_cycles)
            limit = b.load(self._at("deadline" if interruptible else "stop_at"))
            for _ in self._when(b.compare("sge", now, limit), False):
                self._leave(node)

    def _predicate(self, op: state.Op) -> Number:
        if not op.predicate:
            return 1
        return self._builder.compare("eq" if op.negated else "ne", self._read(self._root, op.predicate), 0)

    def _check_double_writes(self, node: Node) -> None:
        """Leave it to the interpreter to report them."""
        b, ops = self._builder, self._state.ops
        issued = self._graph.issued(node.packet)
        clash: Number = 0
        for position, item in enumerate(issued):
            for other in (*node.items, *issued[:position]):
                if other[:2] == item[:2] and item.register != SAT:
                    first, second = ops[item.writer], ops[other.writer]
                    if other in self._path.in_flight:
                        live: Number = b.flag(self._number(self._path.in_flight[other][1]))
                    elif first.predicate != second.predicate or first.negated == second.negated:
                        live = self._predicate(second)
                    else:
                        continue
                    clash = b.arithmetic("or", clash, b.arithmetic("and", live, self._predicate(first)))
        for _ in self._when(clash, False):
            self._leave(node)

    def _issue(self, node: Node) -> None:
        if self._builder.block is None:
            return
        packet = self._state.packets[node.packet]
        for number in range(packet.first_op, packet.first_op + packet.op_count):
            live = self._predicate(self._state.ops[number])
            self.lowering.call(operations.issue, [self._root, self._at("ops", number), live])

    def _land(self, node: Node) -> None:
        b, path, done = self._builder, self._path, 0
        for outcome in self._graph.outcomes[node]:
            if b.block is None:
                return
            for item in sorted(item for item in path.in_flight if done <= item.delay < outcome.cycles):
                self._write(item.register, *map(self._number, path.in_flight[item]))
            done = outcome.cycles
            target, live = map(self._number, path.in_flight[outcome.branch]) if outcome.branch else (0, 1)
            others = any(each.ways for each in self._graph.outcomes[node] if each is not outcome)
            for _ in self._when(live, None if others and outcome.ways else bool(outcome.ways)):
                self._path = path.after(outcome.cycles)
                self._go(node, outcome, target)
                self._path = path

    def _write(self, register: int, value: Number, live: Number) -> None:
        b, path = self._builder, self._path
        if register == PC:
            return
        if register == SAT:
            value = b.arithmetic("or", self._read(self._root, SAT), live)
        elif live != 1:
            value = b.select(live, value, self._read(self._root, register))
        path.registers[register] = value
        # An unrolled loop stores its registers when it leaves, but for the two that calls into the model read.
        if self._is_unrolled and register not in (B3, B15):
            path.unstored |= {register}
        else:
            b.store(self._register(register), value)

    def _go(self, node: Node, outcome: Outcome, target: Number) -> None:
        b, s, path = self._builder, self._state, self._path
        previous, extra_cycles = path.step, outcome.cycles - s.packets[node.packet].cycles
        target = b.arithmetic("and", target, WORD)
        for _, edge, following in outcome.ways:
            for _ in self._when(b.compare("eq", target, s.edges[edge].target) if edge else 1):
                path.step = self._translator.add_step(previous, node.packet, edge, extra_cycles)
                if edge:
                    self.lowering.call(cpu.follow, [self._root, edge])
                else:
                    self.lowering.call(cpu.fall_through, [self._root, self._at("packets", following.packet)])
                self._continue(following)
            if b.block is None:
                return
        path.step = self._translator.add_step(previous, node.packet, 0, extra_cycles)
        b.store(self._at("source"), node.packet)
        b.store(self._at("branch"), outcome.branch.writer if outcome.branch else 0)
        b.store(self._at("target"), target)
        self._leave(outcome.exit)

    def _continue(self, node: Node) -> None:
        b, graph, path = self._builder, self._graph, self._path
        again = node == self._head and path.trips + 1 < graph.heads[node]
        if again or (node in graph.outcomes and node not in graph.heads):
            following = path.after(0)
            following.trips += again
            self._waiting.append((b.block, b.lines, node, following))
            b.block = None
        elif node in graph.heads or node in self._translator.heads[self._state.mode]:
            self._hand_on(node)
            callee = b.emit(
                f"load ptr, ptr {b.pointer(self._at('nodes', self._translator.number(node), 'code'))}"
            )
            b.end(f"ret i64 {b.emit(f'musttail call {BLOCK_CONVENTION} i64 {callee}(ptr {ROOT})')}")
        else:
            self._leave(node)
