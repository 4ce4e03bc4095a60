"""From one function of Clang's IR to the working form."""

import os
import re
from collections import Counter
from collections.abc import Iterator

from target_sim.c62x.backend import ir
from target_sim.c62x.compiler.aliasing import Origins
from target_sim.c62x.compiler.builder import Builder, Data, Place
from target_sim.c62x.compiler.calls import Calls
from target_sim.c62x.compiler.data import Symbols
from target_sim.c62x.compiler.graph import Graph
from target_sim.c62x.compiler.nodes import Block, LoopNotes, Node, Trips, Value, Words
from target_sim.c62x.compiler.scalars import Scalars
from target_sim.c62x.compiler.switches import Switches
from target_sim.c62x.compiler.words import Unsupported, as_number, constant, word_count
from target_sim.c62x.isa import READABLE_CONTROLS, WRITABLE_CONTROLS
from target_sim.errors import BuildError
from target_sim.image import Location
from target_sim.toolchain import llvm_ir
from target_sim.toolchain.dialect import Promise
from target_sim.toolchain.llvm_ir import Instruction, Type

_SIGNED_USES = re.compile(r"sext|ashr|sdiv|srem|sitofp|s[lg][te]|llvm\.(s|abs)")
_UNSIGNED_USES = re.compile(r"zext|lshr|udiv|urem|uitofp|u[lg][te]|llvm\.u")


class Lowering(Builder):
    def __init__(self, symbols: Symbols, function: llvm_ir.Function) -> None:
        super().__init__()
        self.symbols, self.function, self.metadata = symbols, function, symbols.module.metadata
        self.scalars = Scalars(self.make, self.call_named)
        self.calls = Calls(self)
        code = [made for block in function.blocks for made in block.instructions]
        self.names = self._variable_names(code)
        self.origins = Origins(symbols.module, function, self.names)
        self.signs = _sign_votes(code)
        self.values: dict[str, Data] = {}
        self.starts = {block.name: Block() for block in function.blocks}
        self.made_from: dict[str, list[Block]] = {}
        """The blocks that each of Clang's became."""

    def run(self) -> Graph:
        self.locate(self.function.metadata)
        self.graph.location = self.make.location
        try:
            self.calls.receive(self.function)
            self.block.finish("JUMP", (), [self.starts[self.function.blocks[0].name]], self.make.location)
            blocks = _reverse_postorder(self.function)
            for block in blocks:
                self.lower_block(block)
            for block in blocks:
                self.connect_phis(block)
        except Unsupported as error:
            file, line = (place.file, place.line) if (place := self.make.location) else (None, None)
            raise BuildError(f"cannot compile {error}", file, line) from None
        return self.graph

    def _variable_names(self, code: list[Instruction]) -> dict[str, str]:
        names: dict[str, str] = {}
        for made in code:
            plain = made.opcode.startswith("dbg") and made.operands and not made.metadata["expression"]
            if plain and made.operands[0].kind == "local":
                names.setdefault(
                    made.operands[0].data, self.metadata.fields(made.metadata["variable"]).get("name", "")
                )
        return names

    def location(self, reference: str) -> Location | None:
        position = self.metadata.position(reference)
        return Location(os.path.normpath(position.file), position.line) if position.line else None

    def locate(self, metadata: dict[str, str]) -> None:
        self.make.location = self.location(metadata.get("dbg", "")) or self.make.location

    def lower_block(self, source: llvm_ir.Block) -> None:
        self.block = start = self.starts[source.name]
        self.made_from[source.name] = [start]
        before = len(self.make.nodes)
        *body, last = (made for made in source.instructions if not made.opcode.startswith("dbg"))
        for made in body:
            self.locate(made.metadata)
            data = self.instruction(made, entry=source is self.function.blocks[0])
            if made.name:
                self.values[made.name] = data
                if isinstance(data, tuple) and data and isinstance(data[0], Node):
                    data[0].name = data[0].name or self.names.get(made.name, "")
        start.weight = len(self.make.nodes) - before + len(start.code)
        self.locate(last.metadata)
        self.terminate(last, source)

    def value(self, value: llvm_ir.Value) -> Data:
        type = value.type
        match value.kind:
            case "local":
                return self.values[value.data]
            case "global":
                symbol = ir.Symbol(self.symbols.name(value.data))
                return (self.address_of(symbol, self.symbols.align_bytes(value.data)),)
            case "aggregate":
                return [self.value(member) for member in value.data]
            case "bytes":
                return [(byte,) for byte in value.data]
            case "expression":
                return self.instruction(value.data)
            case "blockaddress":
                return (self.symbols.label_number(*value.data),)
            case "zero" if type.kind in ("struct", "array", "vector"):
                return [self.value(llvm_ir.Value("zero", member)) for member, _ in type.members()]
        return constant(value.data or 0, type.bits)

    def word(self, value: llvm_ir.Value, signed: bool = False) -> Value:
        return self.integers.extend(self.value(value), value.type.bits, signed)[0]

    def place(self, pointer: llvm_ir.Value, made: Instruction, align_bytes: int) -> Place:
        return Place(
            self.word(pointer), align_bytes, self.origins.of(pointer, made.metadata), "volatile" in made.flags
        )

    def instruction(self, made: Instruction, entry: bool = False) -> Data:
        operands, type = made.operands, made.type
        match made.opcode:
            case "phi":
                return self.new_phis(type)
            case "call":
                return self.calls.lower(made)
            case "alloca":
                count = self.word(operands[0]) if operands else 1
                return (
                    self.allocate(
                        self.make("MUL", count, made.element.size_bytes), made.flags["align"], entry
                    ),
                )
            case "getelementptr" if all(operand.type.kind != "vector" for operand in operands):
                return (self.element_address(made),)
            case "load":
                if control := self.control_register(operands[0], READABLE_CONTROLS, "read"):
                    return (self.machine("MVC", self.address_of(control)),)
                place = self.place(operands[0], made, made.flags["align"])
                return self.load(place, type, self.prefers_signed(made))
            case "store":
                if control := self.control_register(operands[1], WRITABLE_CONTROLS, "written"):
                    self.machine("MVC", self.word(operands[0]), dest=control)
                else:
                    self.store(
                        self.place(operands[1], made, made.flags["align"]),
                        operands[0].type,
                        self.value(operands[0]),
                    )
                return ()
            case "fence":
                return ()
            case "atomicrmw" | "cmpxchg":
                raise Unsupported("an atomic operation, for which the C62x has no instruction")
        data = [self.value(operand) for operand in operands]
        match made.opcode:
            case "bitcast":
                return self.from_words(self.to_words(data[0], operands[0].type), type)
            case "extractvalue":
                for index in made.indices:
                    data[0] = data[0][index]
                return data[0]
            case "insertvalue":
                return _replaced(data[0], made.indices, data[1])
            case "extractelement":
                position, found = self.word(operands[1]), data[0][0]
                for lane, item in enumerate(data[0]):
                    found = self.integers.select(self.make("CMPEQ", position, lane), item, found)
                return found
            case "insertelement":
                position = self.word(operands[2])
                select = self.integers.select
                return [
                    select(self.make("CMPEQ", position, lane), data[1], item)
                    for lane, item in enumerate(data[0])
                ]
            case "shufflevector":
                return [(data[0] + data[1])[lane[0]] for lane in data[2]]
        return self.by_member(made, data, [operand.type for operand in operands], type)

    def by_member(
        self, made: Instruction, data: list[Data], types: list[Type], result: Type, name: str = ""
    ) -> Data:
        """A scalar operation, or the intrinsic `name`, on each lane of vectors or member of structs."""
        if not result.length:
            if name:
                return self.scalars.intrinsic(name, data, types, result)
            return self.scalars.compute(made, data, types, result)
        return [
            self.by_member(
                made,
                [item[index] if isinstance(item, list) else item for item in data],
                [type.member(index)[0] if type.length else type for type in types],
                member,
                name,
            )
            for index, (member, _) in enumerate(result.members())
        ]

    def element_address(self, made: Instruction) -> Value:
        make, (base, *indices) = self.make, made.operands
        address, type, offset = self.word(base), made.element, 0
        for depth, index in enumerate(indices):
            if depth and type.kind == "struct":
                type, start = type.member(index.data or 0)
                offset += start
            else:
                type = type.elements[0] if depth else type
                address = make("ADD", address, make("MUL", self.word(index, signed=True), type.size_bytes))
        return make("ADD", address, offset)

    def control_register(
        self, pointer: llvm_ir.Value, allowed: dict[str, int], verb: str
    ) -> ir.Control | None:
        if pointer.kind != "global" or pointer.data not in self.symbols.translation.control_registers:
            return None
        if pointer.data not in allowed:
            raise Unsupported(
                f"this use of {pointer.data}: the C62x has no such control register that can be {verb}"
            )
        return ir.Control(pointer.data)

    def prefers_signed(self, made: Instruction) -> bool:
        votes = self.signs[made.name or ""]
        return votes > 0 or (votes == 0 and made.type.bits == 16)

    def new_phis(self, type: Type) -> Data:
        if type.kind in ("struct", "array", "vector"):
            return [self.new_phis(member) for member, _ in type.members()]
        phis = tuple(self.block.phi({}) for _ in range(word_count(type.bits)))
        for phi in phis:
            phi.location = self.make.location
        if type.bits == 1:
            phis[0].range = (0, 1)
        return phis

    def connect_phis(self, source: llvm_ir.Block) -> None:
        target = self.starts[source.name]
        for made in source.instructions:
            if made.opcode != "phi":
                continue
            phis = list(_flatten(self.values[made.name or ""]))
            inputs: list[dict[Block, Value]] = [{} for _ in phis]
            for label, operand in zip(made.labels, made.operands, strict=True):
                for block in self.made_from.get(label, ()):
                    if target in block.successors:
                        self.make.location = block.end.location
                        data = self.value(operand)
                        # Extended on the way in, a narrow value need not be extended in the loop's recurrence.
                        if (
                            made.type.kind == "int"
                            and made.type.bits in (8, 16)
                            and self.signs[made.name or ""]
                        ):
                            data = self.integers.extend(data, made.type.bits, self.prefers_signed(made))
                        for table, word in zip(inputs, _flatten(data), strict=True):
                            table[block] = word
            for phi, table in zip(phis, inputs, strict=True):
                assert isinstance(phi, Node)
                phi.set_inputs(table)

    def terminate(self, made: Instruction, source: llvm_ir.Block) -> None:
        targets, location = [self.starts[label] for label in made.labels], self.make.location
        if "llvm.loop" in made.metadata:
            for label in made.labels:
                if label in self.made_from:
                    self.starts[label].notes = self.loop_notes(made)
        match made.opcode:
            case "br":
                self.block.finish(
                    "BRANCH" if made.operands else "JUMP", map(self.word, made.operands), targets, location
                )
            case "ret":
                self.block.finish("RETURN", self.calls.returned(self.function, made.operands), (), location)
            case "unreachable":
                if len(self.function.blocks) == 1:  # It may be all that Clang has left of the function.
                    self.call_named("abort", [])
                self.block.finish("STOP", (), (), location)
            case "switch" | "indirectbr":
                chosen, *cases = made.operands
                words = self.integers.extend(self.value(chosen), chosen.type.bits, True)
                numbers = [
                    as_number(self.integers.extend(self.value(c), c.type.bits, True)) or 0 for c in cases
                ]
                if made.opcode == "indirectbr":
                    numbers = [
                        self.symbols.label_number(self.function.name, label) for label in made.labels[1:]
                    ]
                table = dict(zip(numbers, targets[1:], strict=True))
                self.made_from[source.name] += Switches(
                    self.make, words, targets[0] if targets else Block()
                ).build(self.block, table)
            case _:
                raise Unsupported(
                    "'asm goto'" if made.opcode == "callbr" else f"the operation '{made.opcode}'"
                )

    def loop_notes(self, branch: Instruction) -> LoopNotes:
        notes = LoopNotes(None, never_wraps=bool(branch.operands) and self.never_wraps(branch.operands[0]))
        for item in self.metadata.items(branch.metadata["llvm.loop"])[1:]:
            match self.metadata.items(item):
                case []:
                    notes.location = notes.location or self.location(item)
                case ['!"llvm.loop.pipeline.initiationinterval"', number]:
                    promise = Promise.unpack(int(number.split()[1]))
                    notes.promised = Trips(promise.least, promise.most or None, promise.multiple or 1)
                    notes.requested_unroll = promise.unroll or None
                case ['!"llvm.loop.unroll.disable"']:
                    notes.requested_unroll = notes.requested_unroll or 1
        notes.location = notes.location or self.make.location
        return notes

    def never_wraps(self, condition: llvm_ir.Value) -> bool:
        """Whether a comparison is of a counter that Clang has marked as free of overflow at each step."""
        definitions = self.origins.definitions
        compare = definitions.get(condition.data)
        if not compare or compare.opcode != "icmp":
            return False
        marks = {"nsw"} if compare.predicate[0] == "s" else {"nuw", "inbounds"}
        seen, pending = set(), [definitions.get(compare.operands[0].data)]
        while pending and (made := pending.pop()):
            if made in seen:
                return True
            seen.add(made)
            if made.opcode == "phi" and len(made.operands) == 2:
                steps = (
                    definitions.get(operand.data) for operand in made.operands if operand.kind == "local"
                )
                pending += [
                    step
                    for step in steps
                    if step and step.operands[:1] == [llvm_ir.Value("local", made.type, made.name)]
                ]
            elif made.opcode in ("add", "getelementptr") and marks & set(made.flags):
                pending.append(definitions.get(made.operands[0].data))
        return False


def _reverse_postorder(function: llvm_ir.Function) -> list[llvm_ir.Block]:
    """An order in which every value is met before its uses, but for those in phis."""
    graph = Graph()
    shadows = {block.name: Block() for block in function.blocks[1:]} | {function.blocks[0].name: graph.entry}
    for block in function.blocks:
        shadows[block.name].successors = [shadows[label] for label in block.instructions[-1].labels]
    graph.reorder()
    sources = {shadows[block.name]: block for block in function.blocks}
    return [sources[shadow] for shadow in graph.blocks]


def _sign_votes(code: list[Instruction]) -> Counter[str]:
    """For each value, how many more of its uses need it sign-extended than zero-extended."""
    votes: Counter[str] = Counter()
    for made in code:
        use = str(made.operands[-1].data) if made.opcode == "call" else made.predicate or made.opcode
        vote = bool(_SIGNED_USES.match(use)) - bool(_UNSIGNED_USES.match(use) and "nneg" not in made.flags)
        for operand in made.operands:
            if vote and operand.kind == "local":
                votes[operand.data] += vote
    for made in reversed(code):
        if made.opcode in ("phi", "select"):
            for operand in made.operands:
                if operand.kind == "local" and not votes[operand.data]:
                    votes[operand.data] = votes[made.name or ""]
    return votes


def _flatten(data: Data) -> Iterator[Value]:
    words: Words = (
        data if isinstance(data, tuple) else tuple(word for item in data for word in _flatten(item))
    )
    return iter(words)


def _replaced(whole: Data, indices: tuple[int, ...], part: Data) -> Data:
    if not indices:
        return part
    return [
        _replaced(item, indices[1:], part) if index == indices[0] else item
        for index, item in enumerate(whole)
    ]
