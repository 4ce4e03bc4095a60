"""The parts of a parsed module. Names carry no `%`, `@` or quotes."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from target_sim.toolchain.llvm_ir.metadata import Metadata


class Type(NamedTuple):
    """A type with its layout: every scalar is aligned to its size, up to 8 bytes."""

    kind: str
    """`int`, `float`, `ptr`, `array`, `vector`, `struct`, `void`, `label` or `metadata`."""
    bits: int = 0
    size_bytes: int = 0
    """With padding, as `sizeof` has it."""
    align_bytes: int = 1
    length: int = 0
    elements: tuple[Type, ...] = ()
    """The members of a struct, or the one element type of an array or vector."""
    offsets: tuple[int, ...] = ()

    def member(self, index: int) -> tuple[Type, int]:
        """The type and byte offset of a member or element."""
        if self.kind == "struct":
            return self.elements[index], self.offsets[index]
        return self.elements[0], index * self.elements[0].size_bytes

    def members(self) -> list[tuple[Type, int]]:
        return [self.member(index) for index in range(self.length)]


VOID = Type("void")


@cache
def integer(bits: int) -> Type:
    size = (bits + 7) // 8
    align = min(8, 1 << (size - 1).bit_length())
    return Type("int", bits, -(-size // align) * align, align)


def structure(members: list[Type], packed: bool) -> Type:
    offsets, size, align = [], 0, 1
    for member in members:
        step = 1 if packed else member.align_bytes
        offsets.append(size + -size % step)
        size, align = offsets[-1] + member.size_bytes, max(align, step)
    return Type("struct", 0, size + -size % align, align, len(members), tuple(members), tuple(offsets))


class Value(NamedTuple):
    """An operand. What `data` holds depends on `kind`.

    | kind | data |
    |---|---|
    | `local`, `global` | the name |
    | `int` | the number, signed as written |
    | `float` | the IEEE bit pattern |
    | `zero` | None; stands for null, zeroinitializer, undef and poison |
    | `bytes` | the bytes of a string |
    | `aggregate` | a tuple of values |
    | `expression` | an `Instruction` on constants |
    | `blockaddress` | the names of the function and the block |
    | `asm` | the text and the constraints |
    | `metadata` | a reference such as `!12`, or a string |
    """

    kind: str
    type: Type
    data: Any = None


Attributes = dict[str, Any]
"""Words such as `noalias`, mapped to True or to their argument: a number for `align`, a type for `byval`."""


@dataclass(eq=False, slots=True)
class Instruction:
    """Operands are in the order of the text, except that a call has its arguments first and its callee last.

    A debug record has the opcode `dbg_value`, `dbg_declare` or `dbg_assign`, the value as its operand, and
    `variable` and `expression` among its metadata.
    """

    opcode: str
    type: Type = VOID
    operands: list[Value] = field(default_factory=list)
    name: str | None = None
    flags: Attributes = field(default_factory=dict)
    """Such as `nsw`, `volatile`, `inbounds` and `align`; for a call, also the attributes of its site."""
    predicate: str = ""
    """Of a comparison, or the operation of an `atomicrmw`."""
    labels: list[str] = field(default_factory=list)
    """Successors, the default first for a switch; for a phi, where each operand comes from."""
    element: Type = VOID
    """What `alloca` allocates and `getelementptr` steps over."""
    indices: tuple[int, ...] = ()
    attributes: list[Attributes] = field(default_factory=list)
    """Of each argument of a call."""
    named_arguments: int | None = None
    """For a variadic call, how many arguments come before the ellipsis."""
    bundles: list[tuple[str, list[Value]]] = field(default_factory=list)
    metadata: dict[str, str] = field(default_factory=dict)
    """References by kind: `{"dbg": "!12"}`."""
    row: int = 0
    """Index of its first line in the module's text, for those who rewrite it."""


@dataclass(eq=False, slots=True)
class Block:
    name: str
    instructions: list[Instruction] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Function:
    name: str
    result: Type
    parameters: list[Value]
    attributes: list[Attributes]
    """Of each parameter."""
    variadic: bool
    flags: Attributes
    """Linkage, `section` and the function's attributes."""
    metadata: dict[str, str]
    blocks: list[Block] = field(default_factory=list)
    """Empty for a declaration."""


@dataclass(eq=False, slots=True)
class Global:
    name: str
    type: Type
    initializer: Value | None
    """None for a declaration; for an alias, what it stands for."""
    flags: Attributes
    """Linkage, `align`, `section`, and one of `global`, `constant` and `alias`."""
    metadata: dict[str, str]


@dataclass(eq=False, slots=True)
class Module:
    functions: dict[str, Function] = field(default_factory=dict)
    globals: dict[str, Global] = field(default_factory=dict)
    metadata: Metadata = field(default_factory=Metadata)
    assembly: list[str] = field(default_factory=list)
    """Lines of file-scope `asm`."""
