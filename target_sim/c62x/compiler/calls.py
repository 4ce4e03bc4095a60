"""Parameters, results, calls and built-in functions.

Clang lays these out for Hexagon, which differs from the C6000 EABI in two ways that are undone here: a
structure of more than 8 bytes goes by address and the callee copies it, and a variadic function's last named
argument goes on the stack with the rest. A vector of more than 8 bytes is treated as such a structure.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from target_sim.c62x.compiler.builder import (
    LARGEST_IN_REGISTERS_BYTES,
    STACK_ALIGN_BYTES,
    Data,
    Passed,
    Place,
)
from target_sim.c62x.compiler.local_restrict import is_marker
from target_sim.c62x.compiler.nodes import Node, Value, Words
from target_sim.c62x.compiler.words import Unsupported, word_count
from target_sim.toolchain import llvm_ir
from target_sim.toolchain.llvm_ir import Instruction, Type, integer

if TYPE_CHECKING:
    from target_sim.c62x.compiler.lowering import Lowering

_INSTRUCTION = "__c62x_"
_TYPE_SUFFIXES = re.compile(r"(\.(v\d+)?[ifp]\d+)+$")
_NO_CODE = ("lifetime", "va_end", "prefetch", "donothing", "sideeffect", "invariant", "var", "clear_cache")
_SATURATING = {"SADD", "SSUB", "SSHL", "SMPY", "SAT"}


class Calls:
    def __init__(self, lowering: Lowering) -> None:
        self.into = lowering
        self.make, self.integers = lowering.make, lowering.integers

    def receive(self, function: llvm_ir.Function) -> None:
        into = self.into
        if _is_wide(function.result):
            into.graph.result_address = into.pin("PARAMETER")
        for index, (value, marks) in enumerate(zip(function.parameters, function.attributes, strict=True)):
            last = function.variadic and index == len(function.parameters) - 1
            whole = marks.get("byval")
            type = _passed_as(whole) if whole else integer(32) if _is_wide(value.type) else value.type
            words = tuple(into.pin("PARAMETER") for _ in range(word_count(type.bits)))
            words[0].name = into.names.get(value.data, "")
            if "sret" in marks:
                into.graph.result_address = words[0]
            else:
                into.graph.parameters.append((words, _stack_bytes(type, last), last))
            if whole:
                copy = Place(into.allocate(whole.size_bytes, marks["align"]), marks["align"])
                if whole.size_bytes > LARGEST_IN_REGISTERS_BYTES:
                    into.copy(copy, Place(words[0], marks["align"]), whole.size_bytes)
                else:
                    into.store(copy, type, words)
                into.values[value.data] = (copy.address,)
            elif _is_wide(value.type):
                into.values[value.data] = into.load(Place(words[0], 4), value.type)
            else:
                into.values[value.data] = into.from_words(words, type)

    def temporary(self, type: Type) -> Place:
        return Place(self.into.allocate(type.size_bytes, STACK_ALIGN_BYTES), STACK_ALIGN_BYTES)

    def outgoing(self, value: llvm_ir.Value, marks: dict[str, object]) -> Words:
        if _is_wide(value.type):
            self.into.store(copy := self.temporary(value.type), value.type, self.into.value(value))
            return (copy.address,)
        words = self.into.to_words(self.into.value(value), value.type)
        if "signext" in marks or "zeroext" in marks or value.type.bits == 40:
            return self.integers.extend(words, value.type.bits, "signext" in marks)
        return words

    def returned(self, function: llvm_ir.Function, operands: list[llvm_ir.Value]) -> Words:
        if _is_wide(function.result):
            assert self.into.graph.result_address
            self.into.store(
                Place(self.into.graph.result_address, 4), function.result, self.into.value(operands[0])
            )
            return ()
        return self.outgoing(operands[0], function.flags) if operands else ()

    def lower(self, made: Instruction) -> Data:
        into, (*operands, callee) = self.into, made.operands
        name = callee.data if callee.kind == "global" else ""
        if callee.kind == "asm":
            return self.inline_assembly(made)
        if name.startswith("llvm."):
            return self.intrinsic(_TYPE_SUFFIXES.sub("", name[5:]), made)
        if name.startswith(_INSTRUCTION):
            return self.instruction(name.removeprefix(_INSTRUCTION).partition("_")[0], made)
        if is_marker(made):
            into.pin("SCOPE", info=frozenset([into.origins.local.scopes.get(made.name or "")]))
            return into.value(operands[0])
        arguments, result_address = [], None
        for index, (value, marks) in enumerate(zip(operands, made.attributes, strict=True)):
            on_stack = made.named_arguments is not None and index >= made.named_arguments - 1
            whole = marks.get("byval")
            type = _passed_as(whole) if whole else value.type
            if "sret" in marks:
                result_address = into.word(value)
            elif whole and whole.size_bytes <= LARGEST_IN_REGISTERS_BYTES:
                words = into.load(Place(into.word(value), marks["align"]), type)
                arguments.append(Passed(words, _stack_bytes(type, on_stack), on_stack))
            else:
                arguments.append(Passed(self.outgoing(value, marks), _stack_bytes(type, on_stack), on_stack))
        if _is_wide(made.type):
            result = self.temporary(made.type)
            into.call(into.word(callee), arguments, 0, result.address)
            return into.load(result, made.type)
        count = word_count(made.type.bits)
        twice = "returns_twice" in made.flags
        words = into.call(into.word(callee), arguments, count, result_address or 0, returns_twice=twice)
        return into.from_words(words, made.type) if count else ()

    def instruction(self, mnemonic: str, made: Instruction) -> Words:
        """One of TI's intrinsics."""
        sources = [self.into.value(operand) for operand in made.operands[:-1]]
        words, count = [word for source in sources for word in source], word_count(made.type.bits)
        if len(words) > len(sources):
            node = self.make("PAIRED", *words, info=(mnemonic, tuple(map(len, sources)), count))
        else:
            node = self.make(mnemonic, *words)
        if self.into.symbols.translation.uses_csr and mnemonic in _SATURATING:
            assert isinstance(node, Node)
            node = self.into.pin(node.op, *node.args, info=node.info)
        return self.make.results(node)[:count] if len(words) > len(sources) else (node,)

    def inline_assembly(self, made: Instruction) -> Data:
        """Only the empty kind, which programs use as a barrier to the optimiser."""
        text, constraints = made.operands[-1].data
        if text.strip():
            raise Unsupported("inline assembly; put the code in a .sa or .asm file and call it")
        into, marks = self.into, [mark for mark in constraints.split(",") if mark and mark[0] != "~"]
        outputs = [index for index, mark in enumerate(marks) if mark[0] == "=" and "*" not in mark]
        given = [mark for index, mark in enumerate(marks) if index not in outputs]
        types = made.type.elements if len(outputs) > 1 else [made.type] * len(outputs)
        results = [into.value(llvm_ir.Value("zero", type)) for type in types]
        for mark, operand in zip(given, made.operands, strict=False):
            tied = int(mark.split("|")[0]) if mark[0].isdigit() else None
            if tied in outputs:
                results[outputs.index(tied)] = into.value(operand)
            elif tied is not None:
                pointer = made.operands[sum("*" in other for other in marks[:tied])]
                into.store(Place(into.word(pointer)), operand.type, into.value(operand))
        return results[0] if len(results) == 1 else results

    def intrinsic(self, name: str, made: Instruction) -> Data:
        into, make, operands = self.into, self.make, made.operands[:-1]

        def place(index: int) -> Place:
            found = into.place(operands[index], made, made.attributes[index].get("align", 1))
            return found._replace(volatile=name.startswith("mem") and bool(operands[3].data))

        match name.split("."):
            case [word, *_] if word in _NO_CODE:
                pass
            case ["memcpy" | "memmove" as word, *_]:
                into.copy(place(0), place(1), into.word(operands[2]), word)
            case ["memset", *_]:
                into.fill(place(0), into.word(operands[1]), into.word(operands[2]))
            case ["assume"]:
                into.pin("ASSUME", into.word(operands[0]))
                for _, (pointer, align, *offset) in (
                    bundle for bundle in made.bundles if bundle[0] == "align"
                ):
                    start = make("SUB", into.word(pointer), into.word(offset[0]) if offset else 0)
                    into.pin(
                        "ASSUME", make("CMPEQ", make("AND", start, make("ADD", into.word(align), -1)), 0)
                    )
            case ["experimental", "noalias", "scope", "decl"]:
                into.pin("SCOPE", info=frozenset(into.metadata.items(operands[0].data)))
            case ["va_start"]:
                into.store(place(0)._replace(align_bytes=4), integer(32), (into.machine("VA_START"),))
            case ["va_copy"]:
                into.copy(place(0)._replace(align_bytes=4), place(1)._replace(align_bytes=4), 4)
            case ["stacksave"]:
                return (into.machine("STACK_SAVE"),)
            case ["stackrestore"]:
                into.machine("STACK_RESTORE", into.word(operands[0]))
            case ["trap" | "debugtrap"]:
                into.call_named("abort", [])
            case ["is", "constant"]:
                return (0,)
            case ["objectsize"]:
                return (operands[1].data - 1,) * word_count(made.type.bits)
            case [word, "with", "overflow"]:
                a, b = map(into.value, operands)
                cut, overflowed, _ = into.scalars.with_overflow(word, a, b, operands[0].type.bits)
                return [cut, (overflowed,)]
            case ["frexp"]:
                exponent = Place(into.allocate(4, 4), 4)
                function = "frexpf" if operands[0].type.bits == 32 else "frexp"
                return [
                    self.impure(function, into.value(operands[0]), exponent.address),
                    into.load(exponent, integer(32)),
                ]
            case _ if not operands or operands[0].type.kind == "metadata":
                raise Unsupported(f"the built-in function '{name}'")
            case _:
                data = [into.value(operand) for operand in operands]
                return into.by_member(made, data, [operand.type for operand in operands], made.type, name)
        return ()

    def impure(self, function: str, number: Words, pointer: Value) -> Words:
        target = self.into.value(llvm_ir.Value("global", integer(32), function))[0]
        return self.into.call(target, [Passed(number), Passed((pointer,))], len(number))


def _passed_as(whole: Type) -> Type:
    return integer(8 * whole.size_bytes if whole.size_bytes <= LARGEST_IN_REGISTERS_BYTES else 32)


def _stack_bytes(type: Type, variadic: bool) -> int:
    return 4 if variadic else min(4, type.size_bytes)


def _is_wide(type: Type) -> bool:
    """Whether it is too large for a pair of registers, though Clang has not put it in memory."""
    return type.bits > 64 or type.kind in ("struct", "array")
