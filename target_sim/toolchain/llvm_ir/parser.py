"""A parser for the IR text that Clang 19 prints. It relies on that layout, and is no validator."""

import os
import re
import struct
from collections.abc import Callable, Iterator
from typing import TypeVar

from target_sim.toolchain.llvm_ir.metadata import unquote
from target_sim.toolchain.llvm_ir.model import (
    VOID,
    Attributes,
    Block,
    Function,
    Global,
    Instruction,
    Module,
    Type,
    Value,
    integer,
    structure,
)

T = TypeVar("T")

_TOKEN = re.compile(r'[%@!c]?"[^"]*"|[%@!#$]?[-+\w.$]+|;.*|\S')
_FLOATS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "x86_fp80": 80, "fp128": 128}
_ZEROS = {"null", "zeroinitializer", "undef", "poison", "none"}
_CASTS = {"trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"}
_CASTS |= {"ptrtoint", "inttoptr", "bitcast", "addrspacecast"}
_EXPRESSIONS = _CASTS | {"getelementptr", "add", "sub", "mul", "xor", "shl"}
_VALUE_WORDS = _ZEROS | _EXPRESSIONS | {"true", "false", "blockaddress", "asm", "splat"}


def parse(text: str, pointer_bytes: int = 4) -> Module:
    return _Parser(pointer_bytes).read(text.split("\n"))


def _name(token: str) -> str:
    return os.fsdecode(unquote(token)) if token[-1] == '"' else token[1:]


class _Parser:
    def __init__(self, pointer_bytes: int) -> None:
        self.module = Module()
        self.pointer = Type("ptr", 8 * pointer_bytes, pointer_bytes, pointer_bytes)
        self.types = {f"i{bits}": integer(bits) for bits in (1, 8, 16, 32, 64)}
        self.types |= {"ptr": self.pointer, "void": VOID, "label": Type("label"), "opaque": VOID}
        self.types |= {"metadata": Type("metadata")}
        self.types |= {name: integer(bits)._replace(kind="float") for name, bits in _FLOATS.items()}
        self.definitions: dict[str, str] = {}
        self.groups: dict[str, Attributes] = {}
        self.tokens: list[str] = []
        """What is left of the line, last first."""

    def read(self, lines: list[str]) -> Module:
        for line in lines:
            if line.startswith(("!", "%", "attributes ")):
                name, _, body = line.partition(" = ")
                if line[0] == "!":
                    self.module.metadata.text[name] = body.removeprefix("distinct ")
                elif line[0] == "%":
                    self.definitions[name] = body.removeprefix("type ")
                else:
                    pairs = re.findall(r'"([^"]*)"(?:="([^"]*)")?|(\w+)(?:\(([^)]*)\))?', body)
                    self.groups[name.split()[1]] = {a or c: b or d or True for a, b, c, d in pairs}
        rows = enumerate(lines)
        for _, line in rows:
            if line.startswith("@"):
                self.start(line)
                self.variable()
            elif line.startswith(("define ", "declare ")):
                self.start(line)
                function = self.prototype()
                if line.endswith("{"):
                    self.body(function, rows)
            elif line.startswith("module asm "):
                self.module.assembly.append(unquote(line).decode(errors="replace"))
        return self.module

    def start(self, line: str) -> None:
        tokens = _TOKEN.findall(line)
        if tokens[-1][0] == ";":
            tokens.pop()
        self.tokens = ["\n", "\n", *reversed(tokens)]

    def take(self, token: str) -> bool:
        if self.tokens[-1] != token:
            return False
        self.tokens.pop()
        return True

    def expect(self, token: str) -> None:
        if not self.take(token):
            raise ValueError(f"expected '{token}' in LLVM IR before: {' '.join(self.tokens[:1:-1])}")

    def sequence(self, item: Callable[[], T], closer: str) -> list[T]:
        items = []
        while not self.take(closer):
            items.append(item())
            self.take(",")
        return items

    def skip_brackets(self) -> None:
        depth = 0
        while depth := depth + {"(": 1, ")": -1}.get(self.tokens.pop(), 0):
            pass

    def type(self) -> Type:
        token = self.tokens.pop()
        if token in self.types:
            if self.take("addrspace"):
                self.skip_brackets()
            return self.types[token]
        if token == "{":
            return structure(self.sequence(self.type, "}"), packed=False)
        if token == "<" and self.take("{"):
            members = self.sequence(self.type, "}")
            self.expect(">")
            return structure(members, packed=True)
        if token in ("[", "<"):
            count = int(self.tokens.pop())
            self.expect("x")
            (element,) = self.sequence(self.type, "]" if token == "[" else ">")
            if token == "[":
                return Type("array", 0, count * element.size_bytes, element.align_bytes, count, (element,))
            size = 1 << ((count * element.bits - 1) // 8).bit_length()
            return Type("vector", count * element.bits, size, size, count, (element,))
        if token[0] == "%":
            outer = self.tokens
            self.start(self.definitions[token])
            self.types[token], self.tokens = self.type(), outer
            return self.types[token]
        return integer(int(token[1:]))

    def at_word(self) -> bool:
        """Whether a keyword comes next, rather than a type, a value or punctuation."""
        token = self.tokens[-1]
        if not token[0].isalpha() or token in self.types or token in _VALUE_WORDS:
            return False
        return token[-1] != '"' and not token[1:].isdigit()

    def words(self) -> Attributes:
        words: Attributes = {}
        while self.at_word():
            word = self.tokens.pop()
            words[word] = True
            if word == "align":
                words[word] = int(self.tokens.pop())
            elif word == "section":
                words[word] = _name(self.tokens.pop())
            elif word in ("byval", "sret", "elementtype"):
                self.expect("(")
                (words[word],) = self.sequence(self.type, ")")
            elif self.tokens[-1] == "(" and word not in ("inbounds", "nuw", "nsw", "nusw"):
                self.skip_brackets()
        return words

    def tail(self, flags: Attributes, metadata: dict[str, str]) -> None:
        """Alignment, attribute groups and metadata, to the end of the line."""
        while self.tokens[-1] != "\n":
            if self.at_word():
                flags |= self.words()
            elif (token := self.tokens.pop())[0] == "#":
                flags |= self.groups[token]
            elif token[0] == "!":
                metadata.setdefault(token[1:], self.tokens.pop())

    def typed(self) -> Value:
        return self.value(self.type())

    def value(self, type: Type) -> Value:
        token = self.tokens.pop()
        lead = token[0]
        if lead in "%@":
            return Value("local" if lead == "%" else "global", type, _name(token))
        if lead.isdigit() or lead == "-":
            if type.kind == "float":
                return Value("float", type, _float_bits(token, type.bits))
            return Value("int", type, int(token))
        if token in _ZEROS:
            return Value("zero", type)
        if token in ("true", "false"):
            return Value("int", type, int(token == "true"))
        if lead == "!":
            if self.tokens[-1] == "(":
                self.skip_brackets()
            return Value("metadata", type, _name(token) if token[-1] == '"' else token)
        if token[-1] == '"':
            return Value("bytes", type, unquote(token))
        if token in ("[", "{", "<"):
            packed = token == "<" and type.kind == "struct" and self.take("{")
            members = self.sequence(self.typed, "}" if packed else {"[": "]", "{": "}", "<": ">"}[token])
            if packed:
                self.expect(">")
            return Value("aggregate", type, tuple(members))
        if token == "asm":
            self.words()
            text, _, constraints = (self.tokens.pop() for _ in range(3))
            return Value("asm", type, (_name(text), _name(constraints)))
        flags = self.words()
        self.expect("(")
        if token == "blockaddress":
            return Value(token, type, tuple(self.sequence(lambda: _name(self.tokens.pop()), ")")))
        if token == "splat":
            return Value("aggregate", type, tuple(self.sequence(self.typed, ")")) * type.length)
        expression = Instruction(token, type, flags=flags)
        if token == "getelementptr":
            expression.element = self.type()
            self.expect(",")
        if token in _CASTS:
            expression.operands = self.sequence(self.typed, "to")
            self.sequence(self.type, ")")
        else:
            expression.operands = self.sequence(self.typed, ")")
        return Value("expression", type, expression)

    def variable(self) -> None:
        name = _name(self.tokens.pop())
        self.expect("=")
        flags = self.words()
        variable = self.module.globals[name] = Global(name, self.type(), None, flags, {})
        if "alias" in flags or "ifunc" in flags:
            while not self.take(","):
                self.skip_brackets()
            variable.initializer = self.value(self.pointer) if self.tokens[-1] != "ptr" else self.typed()
        elif self.tokens[-1] not in (",", "\n") and self.tokens[-1][0] != "#":
            variable.initializer = self.value(variable.type)
        self.tail(flags, variable.metadata)

    def argument(self, named: bool = True) -> tuple[Value, Attributes]:
        type = self.type()
        attributes = self.words()
        return self.value(type) if named else Value("local", type), attributes

    def prototype(self) -> Function:
        defined = self.tokens.pop() == "define"
        metadata: dict[str, str] = {}
        while self.tokens[-1][0] == "!":
            kind = self.tokens.pop()[1:]
            metadata[kind] = self.tokens.pop()
        flags = self.words()
        result, name = self.type(), _name(self.tokens.pop())
        self.expect("(")
        listed = self.sequence(lambda: None if self.take("...") else self.argument(defined), ")")
        values, attributes = [p[0] for p in listed if p], [p[1] for p in listed if p]
        self.tail(flags, metadata)
        function = Function(name, result, values, attributes, None in listed, flags, metadata)
        self.module.functions[name] = function
        return function

    def body(self, function: Function, rows: Iterator[tuple[int, str]]) -> None:
        for row, line in rows:
            if line == "}":
                return
            if not line or line.startswith("    #dbg_label"):
                continue
            if line[0] != " ":
                function.blocks.append(Block(_name("%" + _TOKEN.findall(line)[0])))
                continue
            if not function.blocks:
                function.blocks.append(Block(str(sum(p.data.isdigit() for p in function.parameters))))
            if line.startswith("  switch "):
                while not (case := next(rows)[1]).startswith("  ]"):
                    line += case
                line += case
            elif " callbr " in line[:40]:
                line += next(rows)[1]
            self.start(line)
            instruction = self.record() if line.startswith("    #dbg") else self.instruction()
            instruction.row = row
            function.blocks[-1].instructions.append(instruction)

    def record(self) -> Instruction:
        record = Instruction(self.tokens.pop()[1:])
        self.expect("(")
        if self.tokens[-1][0] != "!":
            record.operands.append(self.typed())
        else:
            self.sequence(self.tokens.pop, "}" if self.tokens[-1] == "!" else ")")
        self.take(",")
        record.metadata = {"variable": self.tokens.pop(), "dbg": self.tokens[3]}
        self.expect(",")
        record.metadata["expression"] = " ".join(self.sequence(self.tokens.pop, ")")[2:])
        return record

    def more(self) -> bool:
        """Takes the comma before a further operand."""
        after = self.tokens[-2]
        return after[0] != "!" and after not in ("align", "addrspace") and self.take(",")

    def instruction(self) -> Instruction:
        name = None
        if self.tokens[-2] == "=":
            name = _name(self.tokens.pop())
            self.tokens.pop()
        if self.tokens[-1] in ("tail", "musttail", "notail"):
            self.tokens.pop()
        opcode = self.tokens.pop()
        made = Instruction(opcode, name=name)
        if opcode in ("icmp", "fcmp", "atomicrmw"):
            while self.tokens[-1] not in self.types and (self.at_word() or self.tokens[-1] in _VALUE_WORDS):
                made.predicate = self.tokens.pop()
                made.flags[made.predicate] = True
        made.flags |= self.words()
        if opcode in ("call", "callbr"):
            self.call(made)
        elif opcode == "phi":
            made.type = self.type()
            while self.take("["):
                made.operands.append(self.value(made.type))
                self.expect(",")
                made.labels += self.sequence(lambda: _name(self.tokens.pop()), "]")
                self.more()
        elif opcode in ("br", "switch", "indirectbr"):
            while self.tokens[-1][0] not in "!\n":
                if self.take("label"):
                    made.labels.append(_name(self.tokens.pop()))
                elif not (self.take(",") or self.take("[") or self.take("]")):
                    made.operands.append(self.typed())
        elif opcode not in ("unreachable", "fence") and not self.take("void"):
            self.operands(made)
        self.tail(made.flags, made.metadata)
        return made

    def operands(self, made: Instruction) -> None:
        opcode, operands = made.opcode, made.operands
        if opcode in ("load", "alloca", "getelementptr"):
            made.element = self.type()
        else:
            operands.append(self.typed())
        while self.more():
            if opcode in ("extractvalue", "insertvalue") and self.tokens[-1].isdigit():
                made.indices += (int(self.tokens.pop()),)
            elif opcode == "va_arg":
                made.element = self.type()
            elif self.tokens[-1] in _VALUE_WORDS or self.tokens[-2] in (",", "\n") or self.at_bare_vector():
                operands.append(self.value(operands[0].type))
            else:
                operands.append(self.typed())
        made.type = self.type() if self.take("to") else _result_type(made, self.pointer)

    def at_bare_vector(self) -> bool:
        """A vector constant without its type, as the second operand of arithmetic is written."""
        return self.tokens[-1] == "<" and self.tokens[-2] in self.types

    def call(self, made: Instruction) -> None:
        made.type = self.type()
        if self.take("("):
            listed = self.sequence(lambda: None if self.take("...") else self.type(), ")")
            made.named_arguments = len(listed) - 1 if None in listed else None
        callee = self.value(self.pointer)
        self.expect("(")
        arguments = self.sequence(self.argument, ")")
        made.operands = [value for value, _ in arguments] + [callee]
        made.attributes = [attributes for _, attributes in arguments]
        while self.tokens[-1][0] == "#":
            made.flags |= self.groups[self.tokens.pop()]
        if self.take("["):
            made.bundles = self.sequence(self.bundle, "]")

    def bundle(self) -> tuple[str, list[Value]]:
        tag = _name(self.tokens.pop())
        self.expect("(")
        return tag, self.sequence(self.typed, ")")


def _float_bits(token: str, bits: int) -> int:
    """Constants up to 64 bits are printed as doubles; other formats have a letter after `0x`."""
    if token[:2] == "0x" and token[2] in "HRKLM":
        return int(token[3:], 16)
    double = int(token, 16) if token[:2] == "0x" else int.from_bytes(struct.pack(">d", float(token)))
    if bits == 64:
        return double
    if double >> 52 & 0x7FF == 0x7FF:  # By hand, as converting would change a NaN's payload.
        return double >> 63 << 31 | 0xFF << 23 | double >> 29 & 0x7FFFFF
    return int.from_bytes(struct.pack(">f", *struct.unpack(">d", double.to_bytes(8))))


def _result_type(made: Instruction, pointer: Type) -> Type:
    types = [operand.type for operand in made.operands]
    match made.opcode:
        case "load" | "va_arg":
            return made.element
        case "alloca" | "getelementptr":
            return pointer
        case "store" | "ret":
            return VOID
        case "icmp" | "fcmp":
            lanes = types[0].length
            return Type("vector", lanes, 1, 1, lanes, (integer(1),)) if lanes else integer(1)
        case "select" | "atomicrmw":
            return types[1]
        case "cmpxchg":
            return structure([types[1], integer(1)], packed=False)
        case "extractelement":
            return types[0].elements[0]
        case "shufflevector":
            return types[0]._replace(length=types[2].length, bits=types[2].length * types[0].elements[0].bits)
        case "extractvalue":
            for index in made.indices:
                types[0] = types[0].member(index)[0]
    return types[0]
