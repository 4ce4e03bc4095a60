"""The keyword arguments of `build`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Size = Annotated[int, Meta(gt=0)]


class BuildOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    opt: Annotated[int, Meta(ge=0, le=3)] = 2
    defines: dict[str, str] = {}
    include_dirs: tuple[str, ...] = ()
    fast_math: bool = False
    """Allow the compiler to fuse and reorder floating-point operations."""
    thumb: bool = False
    """Compile C for the XU4 as Thumb-2."""
    long_bits: Literal[32, 40] | None = None
    """Width of `long` on the DSPs: 32 or 40."""
    place: dict[str, str] = {}
    """Where the linker puts a function, a global or a section: a region's name, with an optional offset."""
    linker_command: str | None = None
    """A TI linker command file."""
    stack_bytes: Size | None = None
    heap_bytes: Size | None = None
