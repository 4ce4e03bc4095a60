"""From the intermediate form to operations that the machine has: constants, addresses, calling convention."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from target_sim.c62x import isa
from target_sim.c62x.backend import ir
from target_sim.c62x.backend.code import (
    RETURN_ADDRESS,
    STACK_POINTER,
    A,
    B,
    Node,
    Op,
    Routine,
    find_shape,
    move,
)
from target_sim.c62x.backend.ir import Address, Control, Guard, Pair, Reg, Slot, Source, Symbol
from target_sim.errors import BuildError
from target_sim.image import Location

ARGUMENT_REGISTERS = [file[number : number + 2] for number in range(4, 14, 2) for file in (A, B)]
_RESULT_REGISTERS = A[4:6]
_RESULT_ADDRESS = A[3]
MAX_SCALED_OFFSET = 31


def fits_offset(offset_bytes: int, size_bytes: int) -> bool:
    return offset_bytes % size_bytes == 0 and abs(offset_bytes) <= MAX_SCALED_OFFSET * size_bytes


def is_short(source: Source) -> bool:
    """Whether one MVK makes it."""
    return isinstance(source, int) and source == isa.sext(source, 16)


def _places(arguments: Sequence[ir.Argument]) -> Iterator[tuple[Source, Reg | int, int]]:
    """Each word with its register or stack offset, and its size. The word at the stack pointer is free."""
    offset = 4
    for index, argument in enumerate(arguments):
        if index < len(ARGUMENT_REGISTERS) and not argument.on_stack:
            yield from zip(argument.words, ARGUMENT_REGISTERS[index], (4, 4), strict=False)
            continue
        size = argument.size_bytes if len(argument.words) == 1 else 4
        offset += -offset % (size * len(argument.words))
        for word in argument.words:
            yield word, offset, size
            offset += size


class _Lowering:
    def __init__(self, function: ir.Function, new_label: Callable[[], str]) -> None:
        self.new_label = new_label
        self.function = function
        self.routine = Routine(function)
        self.nodes = {block: Node(loop=block.loop) for block in function.blocks}
        self.ops: list[Op] = []
        self.known: dict[Source, Reg] = {}
        """Constants made since the last call in this block."""
        self.location: Location | None = function.location
        self.return_address = Reg()
        self.parameters_end = 4
        self.allocations: list[Op] = []

    def run(self) -> Routine:
        entry = Node(self.ops, [self.nodes[self.function.blocks[0]]])
        self.receive()
        self.routine.nodes = [entry, *self.nodes.values()]
        for block, node in self.nodes.items():
            self.ops, self.known = node.ops, {}
            for item in block.code:
                self.location = item.location or self.location
                if isinstance(item, ir.Call):
                    self.call(item)
                else:
                    self.instruction(item, block)
            self.end(block, node)
        self.start_counters()
        self.routine.outgoing.size_bytes += -self.routine.outgoing.size_bytes % 8
        for op in self.allocations:
            op.sources = (self.routine.outgoing.size_bytes,)
        return self.routine

    def emit(self, name: str, sources: tuple[Source, ...], dest: Reg, guard: Guard | None = None) -> Reg:
        self.compute(name, sources, dest, guard)
        return dest

    def register(self, source: Source) -> Reg:
        if isinstance(source, Reg):
            return source
        if isinstance(source, Pair | Control):
            raise self.refusal("this operand must be a 32-bit register")
        source = isa.sext(source, 32) if isinstance(source, int) else source
        if source not in self.known:
            self.known[source] = Reg()
            self.ops.append(move(source, self.known[source], self.location))
        return self.known[source]

    def refusal(self, cause: str) -> BuildError:
        return BuildError(cause, *((self.location.file, self.location.line) if self.location else ()))

    def copy(self, source: Source, dest: Reg, guard: Guard | None = None) -> None:
        source = isa.sext(source, 32) if isinstance(source, int) else source
        if not is_short(source) and dest.number is None:
            source = self.register(source)
        self.ops.append(move(source, dest, self.location, guard))

    def receive(self) -> None:
        if not (self.function.inline or self.function.interrupt):
            self.copy(RETURN_ADDRESS, self.return_address)
        if self.function.result_address:
            self.copy(_RESULT_ADDRESS, self.function.result_address)
        for word, place, size in _places(self.function.parameters):
            assert isinstance(word, Reg)
            if isinstance(place, Reg):
                self.copy(place, word)
            else:
                name = {1: "LDBU", 2: "LDHU", 4: "LDW"}[size]
                address = Address(self.routine.incoming, place)
                self.ops.append(Op(name, (), word, None, self.location, address=address))
                self.parameters_end = place + size

    def call(self, call: ir.Call) -> None:
        routine = self.routine
        routine.returns_twice |= call.returns_twice
        routine.outgoing.size_bytes = max(routine.outgoing.size_bytes, 4)
        in_registers = [] if call.result_address is None else [(call.result_address, _RESULT_ADDRESS)]
        for word, place, size in _places(call.arguments):
            if isinstance(place, Reg):
                in_registers.append((word, place))
                continue
            name, address = {1: "STB", 2: "STH", 4: "STW"}[size], Address(routine.outgoing, place)
            self.ops.append(Op(name, (self.register(word),), None, None, self.location, address=address))
            routine.outgoing.size_bytes = max(routine.outgoing.size_bytes, place + size)
        uses = self.copy_to_machine(in_registers)
        results = _RESULT_REGISTERS[: len(call.results)]
        self.ops.append(Op("CALL", (call.target,), None, None, self.location, uses=uses, defs=results))
        self.known = {}
        for machine, result in zip(results, call.results, strict=True):
            self.copy(machine, result)

    def copy_to_machine(self, moves: Sequence[tuple[Source, Reg]]) -> tuple[Reg, ...]:
        """All at once: a source that is itself a machine register is read before any is written."""
        saved = [
            self.emit("MV", (word,), Reg()) if isinstance(word, Reg) and word.number is not None else word
            for word, _ in moves
        ]
        for word, (_, machine) in zip(saved, moves, strict=True):
            self.copy(word, machine)
        return tuple(machine for _, machine in moves)

    def instruction(self, instr: ir.Instr, block: ir.Block) -> None:
        if instr.address:
            self.access(instr, instr.address, block)
        elif instr.op in ("VA_START", "ALLOCA", "STACK_SAVE", "STACK_RESTORE"):
            self.stack_operation(instr)
        else:
            self.compute(instr.op, instr.sources, instr.dest, instr.guard)
            self.ops[-1].side = _side(instr)

    def compute(
        self, name: str, sources: tuple[Source, ...], dest: Reg | Pair | Control | None, guard: Guard | None
    ) -> None:
        sources = tuple(isa.sext(source, 32) if isinstance(source, int) else source for source in sources)
        if name in ("MV", "MVK") and isinstance(dest, Reg):
            self.copy(sources[0], dest, guard)
            return
        if name in ("NEG", "NOT"):
            name, sources = ("SUB", (0, *sources)) if name == "NEG" else ("XOR", (-1, *sources))
        if name == "ADD" and isinstance(sources[0], Slot) and type(sources[1]) is int and type(dest) is Reg:
            self.ops.append(Op("ADDR", sources, address := Reg(), None, self.location))
            self.copy(address, dest, guard)
            return
        if name not in ("MVKL", "MVKH"):
            sources = tuple(self.register(s) if isinstance(s, Symbol | Slot) else s for s in sources)
        constants = [index for index, source in enumerate(sources) if isinstance(source, int)]
        for count in range(len(constants) + 1):
            for chosen in combinations(constants, count):
                trial = tuple(A[0] if index in chosen else source for index, source in enumerate(sources))
                if find_shape(name, trial, dest):
                    trial = tuple(self.register(s) if i in chosen else s for i, s in enumerate(sources))
                    self.ops.append(Op(name, trial, dest, guard, self.location))
                    return
        raise self.refusal(f"the C62x has no form of {name} with these operands")

    def access(self, instr: ir.Instr, address: Address, block: ir.Block) -> None:
        size = isa.BY_MNEMONIC[instr.op][0].size_bytes
        base, offset, mode, subtract = address.base, address.offset, address.mode, address.subtract
        sources = tuple(map(self.register, instr.sources))
        after = None
        if isinstance(offset, int):
            offset = isa.sext(offset, 32)
            if not isinstance(base, Reg | Slot) and not fits_offset(offset, size):
                base = base + offset if isinstance(base, int) else Symbol(base.name, base.offset + offset)
                offset = 0
        if not (isinstance(base, Slot) and isinstance(offset, int) and offset % size == 0):
            base = self.register(base)
            if isinstance(offset, int) and offset % size:
                if mode == "offset":
                    base = self.emit("ADD", (base, offset), Reg())
                elif mode == "pre":
                    sources = tuple(self.emit("MV", (source,), Reg()) for source in sources)
                    self.emit("ADD", (base, offset), base, instr.guard)
                else:
                    after = base, offset
                offset, mode = 0, "offset"
            elif isinstance(offset, int) and not fits_offset(offset, size):
                offset = self.register(offset // size)
        access = instr.access
        if access.base is not None:
            access = replace(access, base=(block, access.base))
        address = Address(base, offset, mode, subtract and isinstance(address.offset, Reg))
        self.ops.append(
            op := Op(
                instr.op, sources, instr.dest, instr.guard, self.location, address=address, access=access
            )
        )
        op.side = _side(instr)
        if after:
            self.emit("ADD", after, after[0], instr.guard)

    def stack_operation(self, instr: ir.Instr) -> None:
        if instr.op == "STACK_RESTORE":
            self.routine.dynamic_stack = True
            self.copy(self.register(instr.sources[0]), STACK_POINTER)
            return
        assert isinstance(instr.dest, Reg)
        if instr.op == "VA_START":
            self.emit("ADD", (self.routine.incoming, self.parameters_end), instr.dest, instr.guard)
        elif instr.op == "STACK_SAVE":
            self.copy(STACK_POINTER, instr.dest)
        else:
            self.routine.dynamic_stack = True
            self.routine.outgoing.size_bytes = max(self.routine.outgoing.size_bytes, 4)
            size = self.emit("AND", (-8, self.emit("ADD", (7, instr.sources[0]), Reg())), Reg())
            self.emit("SUB", (STACK_POINTER, size), STACK_POINTER)
            # The new memory lies above the outgoing arguments, whose size is known only at the end.
            self.ops.append(move(8, above := Reg(), self.location))
            self.allocations.append(self.ops[-1])
            self.emit("ADD", (STACK_POINTER, above), instr.dest)

    def end(self, block: ir.Block, node: Node) -> None:
        end = block.end
        if end is None:
            return
        self.location = end.location or self.location
        if isinstance(end, ir.Jump):
            node.successors = [self.nodes[end.target]]
        elif isinstance(end, ir.Branch):
            self.ops.append(Op("B", (), None, Guard(end.condition), self.location))
            node.successors = [self.nodes[end.taken], self.nodes[end.otherwise]]
        elif isinstance(end, ir.Repeat):
            counter = Reg()
            self.emit("SUB", (counter, 1), counter)
            self.ops.append(Op("B", (), None, Guard(counter), self.location))
            node.successors = [node, self.nodes[end.exit]]
        elif isinstance(end, ir.Switch):
            node.table = self.new_label()
            table, target = self.register(Symbol(node.table)), Reg()
            self.ops.append(Op("LDW", (), target, None, self.location, address=Address(table, end.index)))
            self.ops.append(Op("SWITCH", (target,), None, None, self.location))
            node.successors = [self.nodes[target] for target in end.targets]
        elif self.function.inline:
            uses = tuple(word for word in end.words if isinstance(word, Reg))
            self.ops.append(Op("RETURN", (), None, None, self.location, uses=uses))
        else:
            uses = self.copy_to_machine(list(zip(end.words, _RESULT_REGISTERS, strict=False)))
            link = Control("IRP") if self.function.interrupt else self.return_address
            self.ops.append(Op("RETURN", (link,), None, None, self.location, uses=uses))

    def start_counters(self) -> None:
        """Give each counted loop a block that sets its counter."""
        starts = {}
        for block, node in self.nodes.items():
            if isinstance(block.end, ir.Repeat):
                self.ops, self.known, self.location = [], {}, block.end.location or node.ops[-1].location
                self.copy(block.end.count, node.ops[-1].reads[0])
                starts[node] = Node(self.ops, [node])
        for node in self.routine.nodes:
            node.successors = [each if each is node else starts.get(each, each) for each in node.successors]
        self.routine.nodes += starts.values()


def _side(instr: ir.Instr) -> int | None:
    return 0 if "1" in instr.unit else 1 if "2" in instr.unit else None


def lower(function: ir.Function, new_label: Callable[[], str]) -> Routine:
    return _Lowering(function, new_label).run()
