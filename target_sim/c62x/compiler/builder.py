"""Adds memory accesses and calls to a graph, by the layout and calling convention of the C6000 EABI."""

from typing import Any, NamedTuple

from target_sim.c62x.backend import ir
from target_sim.c62x.compiler.graph import Graph
from target_sim.c62x.compiler.nodes import Callee, Memory, Node, Origin, Value, Words
from target_sim.c62x.compiler.ranges import of_bits
from target_sim.c62x.compiler.words import Integers, word_count
from target_sim.toolchain.llvm_ir import Type, integer

STACK_ALIGN_BYTES = 8
LARGEST_IN_REGISTERS_BYTES = 8
_MOST_INLINE_ACCESSES = 16

Data = Any
"""`Words` for a scalar; for a struct, array or vector, a list with the data of each member."""


class Place(NamedTuple):
    """An address, with what is known of the memory there."""

    address: Value
    align_bytes: int = 1
    origin: Origin = Origin()
    volatile: bool = False


class Passed(NamedTuple):
    """An argument."""

    words: Words
    size_bytes: int = 4
    on_stack: bool = False


class Builder:
    def __init__(self) -> None:
        self.graph = Graph()
        self.make = self.graph.make
        self.integers = Integers(self.make)
        self.block = self.graph.entry

    def pin(self, op: str, *args: Value, info: Any = None) -> Node:
        return self.block.add(Node(op, args, info, self.make.location))

    def machine(self, mnemonic: str, *sources: Value, dest: ir.Control | None = None) -> Node:
        return self.pin("MACHINE", *sources, info=(mnemonic, dest))

    def address_of(self, thing: ir.Symbol | ir.Slot | ir.Control, align_bytes: int = 1) -> Value:
        self.graph.alignments[thing] = align_bytes
        return self.make("ADDRESS", info=thing)

    def allocate(self, size_bytes: Value, align_bytes: int, fixed: bool = True) -> Value:
        """Stack memory: in the frame if `fixed`, and otherwise anew each time that control passes."""
        make, slack = self.make, max(0, align_bytes - STACK_ALIGN_BYTES)
        if fixed and isinstance(size_bytes, int):
            # An array is aligned so that loops can take it a word at a time.
            align = min(STACK_ALIGN_BYTES, max(align_bytes, STACK_ALIGN_BYTES if size_bytes > 4 else 1))
            address = self.address_of(ir.Slot(max(1, size_bytes) + slack, align), align)
        else:
            address = self.machine("ALLOCA", make("ADD", size_bytes, slack))
        return make("AND", make("ADD", address, slack), -align_bytes) if slack else address

    def at(self, place: Place, offset: int) -> Place:
        align = min(place.align_bytes, offset & -offset) if offset else place.align_bytes
        return place._replace(address=self.make("ADD", place.address, offset), align_bytes=align)

    def load(self, place: Place, type: Type, signed: bool = False) -> Data:
        if not type.bits or type.kind == "vector":
            return [self.load(self.at(place, offset), member) for member, offset in type.members()]
        pieces = _pieces((type.bits + 7) // 8, place.align_bytes)
        words: list[Value] = [0] * word_count(type.bits)
        for offset, size in pieces:
            memory = Memory(
                size, signed and offset == pieces[-1][0] and size < 4, place.volatile, place.origin
            )
            piece = self.pin("LOAD", 1, self.at(place, offset).address, info=memory)
            piece.range = of_bits(8 * size, memory.signed)
            words[offset // 4] = self.make("OR", words[offset // 4], self.make("SHL", piece, offset % 4 * 8))
        return self.integers.truncate(tuple(words), type.bits)

    def store(self, place: Place, type: Type, data: Data) -> None:
        if isinstance(data, list):
            for (member, offset), item in zip(type.members(), data, strict=True):
                self.store(self.at(place, offset), member, item)
            return
        for offset, size in _pieces((type.bits + 7) // 8, place.align_bytes):
            piece = self.make("SHRU", data[offset // 4], offset % 4 * 8)
            memory = Memory(size, False, place.volatile, place.origin)
            self.pin("STORE", 1, self.at(place, offset).address, piece, info=memory)

    def copy(self, target: Place, source: Place, size_bytes: Value, function: str = "memcpy") -> None:
        align = min(target.align_bytes, source.align_bytes, 4)
        if isinstance(size_bytes, int) and 0 <= size_bytes <= _MOST_INLINE_ACCESSES * align:
            pieces = [(offset, integer(8 * size)) for offset, size in _pieces(size_bytes, align)]
            loaded = [self.load(self.at(source, offset), type) for offset, type in pieces]
            for (offset, type), data in zip(pieces, loaded, strict=True):
                self.store(self.at(target, offset), type, data)
        else:
            self.call_named(function, [(target.address,), (source.address,), (size_bytes,)])

    def fill(self, target: Place, byte: Value, size_bytes: Value) -> None:
        align = min(target.align_bytes, 4)
        if isinstance(size_bytes, int) and 0 <= size_bytes <= _MOST_INLINE_ACCESSES * align:
            word = self.integers.concatenate([(byte,)] * 4, 8)
            for offset, size in _pieces(size_bytes, align):
                self.store(self.at(target, offset), integer(8 * size), word)
        else:
            self.call_named("memset", [(target.address,), (byte,), (size_bytes,)])

    def call(
        self,
        target: Value,
        arguments: list[Passed],
        result_words: int,
        result_address: Value = 0,
        pure: bool = False,
        returns_twice: bool = False,
    ) -> Words:
        shapes = tuple((len(passed.words), passed.size_bytes, passed.on_stack) for passed in arguments)
        words = (word for passed in arguments for word in passed.words)
        node = self.pin(
            "CALL", target, result_address, *words, info=Callee(shapes, result_words, pure, returns_twice)
        )
        return self.make.results(node)[:result_words]

    def call_named(self, name: str, arguments: list[Words], result_words: int = 0) -> Words:
        """A library function. Those that are called for a result have no side effects."""
        passed = [Passed(words) for words in arguments]
        return self.call(self.address_of(ir.Symbol(name)), passed, result_words, pure=bool(result_words))

    def to_words(self, data: Data, type: Type) -> Words:
        """The bits of a scalar or vector."""
        return self.integers.concatenate(data, type.elements[0].bits) if type.kind == "vector" else data

    def from_words(self, words: Words, type: Type) -> Data:
        if type.kind != "vector":
            return self.integers.truncate(words, type.bits)
        bits = type.elements[0].bits
        return [self.integers.extract(words, lane * bits, bits) for lane in range(type.length)]


def _pieces(size_bytes: int, align_bytes: int) -> list[tuple[int, int]]:
    """The offsets and sizes of the fewest aligned accesses that cover some bytes."""
    pieces, offset = [], 0
    while offset < size_bytes:
        size = next(size for size in (4, 2, 1) if size <= min(align_bytes, size_bytes - offset))
        pieces.append((offset, size))
        offset += size
    return pieces
