"""C types and function signatures, laid out as the target lays them out."""

from typing import Literal

from msgspec import Struct

Kind = Literal["void", "bool", "int", "float", "pointer", "array", "struct", "union", "function", "other"]


class Field(Struct, frozen=True):
    """A member of a struct or union. An anonymous member has no name."""

    name: str
    type: "CType"
    offset_bytes: int
    bits: tuple[int, int] | None = None
    """For a bit field: its lowest bit, counted from `offset_bytes`, and its width."""


class CType(Struct, frozen=True, omit_defaults=True):
    """A C type with its typedefs resolved."""

    kind: Kind
    name: str
    """As the source spells it."""
    size_bytes: int = 0
    align_bytes: int = 1
    signed: bool = False
    const: bool = False
    bits: int = 0
    """Width of an integer narrower than its storage, such as the 40-bit type; otherwise 0."""
    target: "CType | None" = None
    """What a pointer points to, or an array's element."""
    count: int | None = None
    """An array's length, where it is declared."""
    fields: tuple[Field, ...] = ()
    """Members of a struct or union held by value."""
    record: str = ""
    """A struct behind a pointer has no `fields`, as it may refer to itself: its key in `Image.records`."""


class Parameter(Struct, frozen=True):
    name: str
    type: CType


class Signature(Struct, frozen=True):
    """A function's prototype and where it is defined."""

    result: CType
    parameters: tuple[Parameter, ...]
    variadic: bool = False
    file: str | None = None
    line: int | None = None


VOID = CType("void", "void")
WORD = CType("int", "int32_t", 4, 4, signed=True)
"""What an integer argument and the result are when a function has no signature."""
