"""Works out a block's memory addresses from the registers at its entry.

A hook on every instruction would cost more than all the timing does. So each block is executed symbolically
once, and what its addresses depend on becomes a short program that the block's one hook runs. An instruction
whose address is out of reach, such as one that comes from a NEON register, is left to a hook of its own.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from target_sim.arm.isa import CARRY, NZ, Access, Operation
from target_sim.arm.records import FIRST_VALUE_WORD, WORD_MASK, ZERO_WORD, Compute
from target_sim.arm.syntax import CONDITIONS, PC, SP, Line, Register, Shift

FLAGS = NZ
"""The register number under which NZCV is read."""
MAX_STORES = 64
"""A load is checked against no more of the stores before it."""


class Value(NamedTuple):
    """A sum of nodes, each times a factor, and a constant, modulo 2**32. None stands for the unknown."""

    terms: tuple[tuple[int, int], ...] = ()
    constant: int = 0


class Node(NamedTuple):
    """Nodes from 0 to `FLAGS` are the registers at entry; the rest are these."""

    compute: Compute
    a: Value
    b: Value
    constant: int = 0
    since: int = 0
    address: int = 0


class Words(NamedTuple):
    """Where the trace holds what an instruction's timing needs."""

    word: int
    """The address, less `offset`; or a dividend."""
    offset: int
    other_word: int
    """Whether a conditional access happens; or a divisor."""


@dataclass
class Program:
    address: int
    reads: list[tuple[int, int]] = field(default_factory=list)
    """Register and word."""
    steps: list[tuple[int, ...]] = field(default_factory=list)
    """As `records.STEP`."""


@dataclass
class Plan:
    program: Program
    late: list[Program]
    words: dict[int, Words]
    """By instruction address."""
    size_words: int


def plan(code: Sequence[tuple[Line, Operation]], thumb: bool, distrusted: Collection[int]) -> Plan:
    """`distrusted` are the loads that have been seen to read what their own block stored."""
    block = _Symbolic(thumb, distrusted)
    wanted, late = {}, []
    for line, operation in code:
        needs = block.needs(line, operation)
        if None in needs:
            late.append((line, operation))
        elif needs:
            wanted[line.address] = needs
        block.execute(line, operation)
    emitter = _Emitter(block, code[0][0].address, FIRST_VALUE_WORD)
    words = emitter.emit(wanted)
    programs, size_words = [], emitter.next_word
    for line, operation in late:
        single = _Symbolic(thumb, ())
        needs = single.needs(line, operation)
        own = _Emitter(single, line.address, size_words)
        words |= own.emit({line.address: needs})
        programs.append(own.program)
        size_words = own.next_word
        if operation.condition:
            # An instruction that its IT block skips gets no hook.
            for word in {words[line.address].word, words[line.address].other_word} - {ZERO_WORD}:
                emitter.step(Compute.LINEAR, word=word)
    return Plan(emitter.program, programs, words, size_words)


def _sum(*parts: tuple[Value | None, int]) -> Value | None:
    factors: dict[int, int] = {}
    constant = 0
    for value, scale in parts:
        if value is None:
            return None
        constant += value.constant * scale
        for node, factor in value.terms:
            factors[node] = factors.get(node, 0) + factor * scale & WORD_MASK
    return Value(tuple(sorted(term for term in factors.items() if term[1])), constant & WORD_MASK)


def _constant(number: int) -> Value:
    return Value((), number & WORD_MASK)


def _truth_table(condition: str) -> int:
    """Bit NZCV says whether the condition passes."""
    number, table = CONDITIONS.index(condition), 0
    for flags in range(16):
        n, z, c, v = (bool(flags >> bit & 1) for bit in (3, 2, 1, 0))
        holds = (z, c, n, v, c and not z, n == v, n == v and not z)[number >> 1]
        table |= (holds != number & 1) << flags
    return table


_TRUTH = {condition: _truth_table(condition) for condition in CONDITIONS}
_ZERO = Value()
_LOGIC = {"and": Compute.AND, "tst": Compute.AND, "bic": Compute.AND, "eor": Compute.XOR, "teq": Compute.XOR}
_LOGIC |= {"orr": Compute.OR, "orn": Compute.OR}
_SIGNS = {"add": (1, 1), "addw": (1, 1), "cmn": (1, 1), "rsb": (-1, 1)}
_SIGNS |= dict.fromkeys(("sub", "subw", "cmp"), (1, -1))
_EXTENDS = {f"{sign}xt{add}{size}" for sign in "us" for add in ("", "a") for size in "bh"}


class _Store(NamedTuple):
    address: Value | None
    size_bytes: int
    values: Sequence[Value | None]
    """The whole words that it certainly stores."""


class _Symbolic:
    def __init__(self, thumb: bool, distrusted: Collection[int]) -> None:
        self.thumb, self.distrusted = thumb, distrusted
        self.values: dict[int, Value | None] = {n: Value(((n, 1),)) for n in range(FLAGS + 1)}
        self.all_flags_known = True
        self.nodes: dict[Node, int] = {}
        self.stores: list[_Store] = []
        self.pc = 0

    def needs(self, line: Line, op: Operation) -> tuple[Value | None, ...]:
        self.pc = line.address + (4 if self.thumb else 8)
        if op.name in ("sdiv", "udiv"):
            return tuple(self._operand(operand) for operand in op.operands[1:])
        if op.access is None:
            return ()
        return (self._address(op), self._passes(op.condition)) if op.condition else (self._address(op),)

    def execute(self, line: Line, op: Operation) -> None:
        results = self._transfer(line, op, op.access) if op.access else self._calculate(op)
        written = op.written()
        passes = self._passes(op.condition) if op.condition and written else None
        stack = self.values[SP]
        for number in written - {CARRY}:
            if number <= FLAGS:
                new, old = results.get(number), self.values[number]
                if op.condition:
                    change = self._node(Compute.MULTIPLY, passes, _sum((new, 1), (old, -1)))
                    new = None if number == FLAGS else _sum((old, 1), (change, 1))
                self.values[number] = new
        if NZ in written:
            self.all_flags_known = op.name in _SIGNS
        drop = _sum((stack, 1), (self.values[SP], -1)) if SP in written else None
        if drop and (drop.terms or drop.constant < 1 << 31):
            self._node(Compute.STACK, self.values[SP], address=line.address)

    def _node(self, compute: Compute, a: Value | None, b: Value | None = _ZERO, **rest: int) -> Value | None:
        if a is None or b is None:
            return None
        if compute == Compute.MULTIPLY and not b.terms:
            return _sum((a, b.constant))
        number = self.nodes.setdefault(Node(compute, a, b, **rest), FLAGS + 1 + len(self.nodes))
        return Value(((number, 1),))

    def _passes(self, condition: str) -> Value | None:
        if not self.all_flags_known and condition not in ("eq", "ne", "mi", "pl"):
            return None
        return self._node(Compute.PASSES, self.values[FLAGS], constant=_TRUTH[condition])

    def _operand(self, operand: Any, shift: Shift | None = None) -> Value | None:
        if isinstance(operand, int):
            return _constant(operand)
        if not isinstance(operand, Register):
            return None
        value = _constant(self.pc) if operand.number == PC else self.values.get(operand.number)
        if shift:
            value = self._shift(value, shift)
        return _sum((value, -1)) if operand.negated else value

    def _shift(self, value: Value | None, shift: Shift) -> Value | None:
        kind, bits = shift
        if isinstance(bits, Register):
            return None
        if kind == "lsl":
            return _sum((value, 1 << bits))
        if kind == "ror":
            return self._node(Compute.ROTATE, value, constant=bits)
        if kind == "rrx":
            low = self._field(value, 1, 31, signed=False)
            return _sum((low, 1), (self._passes("hs"), 1 << 31))
        bits = min(bits, 31) if kind == "asr" else bits
        return self._field(value, bits, 32 - bits, signed=kind == "asr")

    def _field(self, value: Value | None, lowest: int, width: int, signed: bool) -> Value | None:
        compute = Compute.SIGNED_FIELD if signed else Compute.FIELD
        return self._node(compute, value, constant=lowest, since=width)

    def _address(self, op: Operation) -> Value | None:
        access = op.access
        assert access is not None
        base = self.values[access.base]
        if access.base == PC:
            base = _constant(self.pc if op.name.startswith("tb") else self.pc & ~3)
        index = self._operand(access.index, access.shift) if access.index else _ZERO
        return _sum((base, 1), (index, 1), (_constant(access.offset), 1))

    def _transfer(self, line: Line, op: Operation, access: Access) -> dict[int, Value | None]:
        address, results = self._address(op), {}
        core = bool(access.registers) and access.registers[0] < PC
        if access.store:
            whole = core and access.size_bytes >= 4 and not op.condition and not op.writes
            values = [self.values[n] if n != PC else None for n in access.registers] if whole else []
            self.stores.append(_Store(address, access.size_bytes, values))
            self._node(Compute.STORE, address, constant=access.size_bytes, since=len(self.stores) - 1)
        elif core and line.address not in self.distrusted:
            for position, number in enumerate(access.registers):
                at = _sum((address, 1), (_constant(4 * position), 1))
                results[number] = self._load(at, min(access.size_bytes, 4), access.signed, line.address)
        if access.step is not None:
            step = self._operand(access.step, access.shift)
            results[access.base] = _sum((self.values[access.base], 1), (step, 1))
        return results

    def _load(self, address: Value | None, size: int, signed: bool, pc: int) -> Value | None:
        """Memory as it was at entry, unless the block has stored there: which is checked as it runs."""
        if address is None or len(self.stores) > MAX_STORES:
            return None
        for number, store in reversed(list(enumerate(self.stores))):
            if store.address is None:
                return None
            distance = (address.constant - store.address.constant + size - 1 & WORD_MASK) - size + 1
            if store.address.terms == address.terms and distance < store.size_bytes:
                if size != 4 or distance % 4 or not store.values:
                    return None
                value = store.values[distance // 4]
                return self._node(Compute.FORWARD, address, value, constant=4, since=number + 1, address=pc)
        compute = Compute.SIGNED_LOAD if signed else Compute.LOAD
        return self._node(compute, address, constant=size, address=pc)

    def _calculate(self, op: Operation) -> dict[int, Value | None]:
        name, operands = op.name, list(op.operands)
        if not operands or not isinstance(operands[0], Register) or name[0] == "v":
            return {}
        shift = operands.pop() if isinstance(operands[-1], Shift) else None
        if len(operands) > 2 and isinstance(operands[-2], int) and op.kind != "bit_field":
            return {}  # an immediate written with its rotation
        last = self._operand(operands[-1], shift)
        first = self._operand(operands[-2]) if len(operands) > 1 else None
        if self.thumb and isinstance(operands[-1], int) and operands[-2] == Register((PC,)):
            first = _constant(self.pc & ~3)
        result = self._result(op, operands, first, last)
        results = {operands[0].number: result}
        if name in _SIGNS and op.sets_flags:
            compute = Compute.ADD_FLAGS if _SIGNS[name] == (1, 1) else Compute.SUBTRACT_FLAGS
            results[FLAGS] = self._node(compute, *((last, first) if name == "rsb" else (first, last)))
        elif op.sets_flags:
            results[FLAGS] = self._node(Compute.ADD_FLAGS, result)
        return results

    def _result(self, op: Operation, operands: list[Any], a: Value | None, b: Value | None) -> Value | None:
        name = op.name
        if name in ("mvn", "bic", "orn"):
            b = _sum((b, -1), (_constant(-1), 1))
        if name in ("mov", "movw", "mvn"):
            return b
        if name in _SIGNS:
            return _sum((a, _SIGNS[name][0]), (b, _SIGNS[name][1]))
        if name in _LOGIC:
            return self._node(_LOGIC[name], a, b)
        if name in ("lsl", "lsr", "asr", "ror"):
            return self._shift(a, Shift(name, operands[-1]))
        if name == "adr":
            return _sum((_constant(self.pc & ~3), 1), (b, 1))
        if name == "movt":
            low = _constant(a.constant & 0xFFFF) if a and not a.terms else self._field(a, 0, 16, signed=False)
            return _sum((low, 1), (b, 1 << 16))
        if name in _EXTENDS:
            part = self._field(b, 0, 8 if name[-1] == "b" else 16, signed=name[0] == "s")
            return _sum((part, 1), (a, 1)) if name[3] == "a" else part
        if name in ("ubfx", "sbfx"):
            return self._field(self._operand(operands[1]), operands[2], operands[3], signed=name[0] == "s")
        if name == "mul":
            return self._node(Compute.MULTIPLY, a, b)
        if name in ("mla", "mls"):
            product = self._node(Compute.MULTIPLY, self._operand(operands[1]), a)
            return _sum((b, 1), (product, 1 if name == "mla" else -1))
        return None


_GUARDED = (Compute.LOAD, Compute.SIGNED_LOAD, Compute.FORWARD)


class _Emitter:
    """Turns the nodes that are needed into steps, in the block's order."""

    def __init__(self, block: _Symbolic, address: int, first_word: int) -> None:
        self.nodes = {number: node for node, number in block.nodes.items()}
        self.program = Program(address)
        self.next_word = first_word
        self.words: dict[Value, int] = {_ZERO: ZERO_WORD}

    def emit(self, wanted: dict[int, tuple[Any, ...]]) -> dict[int, Words]:
        live = {node for needs in wanted.values() for value in needs for node, _ in value.terms}
        guarding = False
        for number, node in reversed(self.nodes.items()):
            if (
                number in live
                or node.compute == Compute.STACK
                or (guarding and node.compute == Compute.STORE)
            ):
                live.update([number], (term[0] for term in node.a.terms + node.b.terms))
                guarding |= node.compute in _GUARDED
        for number in sorted(live):
            if number <= FLAGS:
                word = self._fresh()
                self.program.reads.append((number, word))
            else:
                word = self._emit_node(self.nodes[number])
            self.words[Value(((number, 1),))] = word
        found = {}
        for address, (first, *other) in wanted.items():
            offset = (first.constant ^ 1 << 31) - (1 << 31)
            other_word = self._word(other[0]) if other else ZERO_WORD
            found[address] = Words(self._word(Value(first.terms)), offset, other_word)
        return found

    def step(self, compute: Compute, *fields: int, word: int | None = None) -> int:
        word = self._fresh() if word is None else word
        self.program.steps.append((compute, word, *(*fields, *[0] * 7)[:7]))
        return word

    def _fresh(self) -> int:
        self.next_word += 1
        return self.next_word - 1

    def _emit_node(self, node: Node) -> int:
        """Such a step adds `a_scale` and `b_scale` to its words, where a linear one multiplies."""
        a, b = self._word(Value(node.a.terms)), self._word(Value(node.b.terms))
        fields = (a, node.a.constant, b, node.b.constant, node.constant, node.since, node.address)
        return self.step(node.compute, *fields)

    def _word(self, value: Value) -> int:
        if value not in self.words:
            *rest, (node, factor) = value.terms or ((None, 0),)
            last = ZERO_WORD if node is None else self.words[Value(((node, 1),))]
            single = len(rest) == 1
            first = self._word(Value(((rest[0][0], 1),) if single else tuple(rest)))
            scale = rest[0][1] if single else 1
            self.words[value] = self.step(Compute.LINEAR, first, scale, last, factor, value.constant)
        return self.words[value]
