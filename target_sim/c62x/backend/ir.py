"""The intermediate form in which C and linear assembly meet.

A function is a graph of basic blocks of C62x instructions on virtual registers. It is not SSA: a register may
be written many times, and a predicated write keeps the old value when its predicate fails. Instructions run
one after another, with no delay slots, sides or units. `backend.generate` takes it from there.

A front end need not know what fits in an encoding. Any source may be a register, an integer, a `Symbol` or a
`Slot`, and any displacement is allowed. The back end swaps operands, builds constants and hoists them out of
loops, propagates and coalesces copies, drops dead code and orders the blocks.

    total, value = Reg("total"), Reg()              # int sum(const short *x, int n), for n >= 1
    x, n = Reg("x"), Reg("n")
    entry, body, done = Block(), Block(), Block()
    entry.code = [Instr("MV", (0,), total)]
    entry.end = Jump(body)
    body.code = [
        Instr("LDH", (), value, address=Address(x, 2, "post")),
        Instr("ADD", (total, value), total),
    ]
    body.end = Repeat(n, done)
    body.loop = Loop(Location("sum.c", 3))
    done.end = Return((total,))
    generate([Function("sum", [entry, body, done], [Argument((x,)), Argument((n,))])], opt=2)
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from target_sim.c62x.isa import REGISTERS
from target_sim.image import Location, LoopFeedback, Note


@dataclass(eq=False, slots=True)
class Reg:
    """A 32-bit virtual register; its identity is the object's."""

    name: str = ""
    """For feedback and comments only: the variable that it holds, if any."""
    side: int | None = None
    """0 for file A, 1 for file B; None lets the back end choose."""
    number: int | None = None
    """Set for the registers of `MACHINE` alone."""


class Pair(NamedTuple):
    """A 40-bit operand. The halves are ordinary registers, which other instructions may use singly.

    The machine reads only the low 8 bits of `high`, and a 40-bit result clears the other 24.
    """

    low: Reg
    high: Reg


@dataclass(frozen=True, slots=True)
class Symbol:
    """The address of a symbol, spelled as in assembly, plus a number of bytes."""

    name: str
    offset: int = 0


@dataclass(eq=False, slots=True)
class Slot:
    """Memory in the function's frame. As a source operand it stands for its address."""

    size_bytes: int
    align_bytes: int = 4
    """At most 8, the stack's own alignment."""


@dataclass(frozen=True, slots=True)
class Control:
    """A control register, for MVC: `Control("CSR")`."""

    name: str


MACHINE = tuple(Reg(name, index >> 4, index & 15) for index, name in enumerate(REGISTERS))
"""The machine's registers, A0 to A15 and B0 to B15."""

Source = Reg | Pair | int | Symbol | Slot | Control


@dataclass(frozen=True, slots=True)
class Address:
    """The memory operand of a load or store."""

    base: Reg | Symbol | Slot | int
    offset: int | Reg = 0
    """An integer counts bytes. A register counts elements of the access's size, as the machine does."""
    mode: Literal["offset", "pre", "post"] = "offset"
    """`pre` and `post` also add the offset to `base`, which is then a register."""
    subtract: bool = False
    """Subtract a register offset. An integer carries its own sign."""


@dataclass(frozen=True, slots=True)
class Access:
    """What is known of a load or store. The default knows nothing, and is always safe.

    Accesses of one block with the same `base` are at `base + offset_bytes + stride_bytes * iteration`, the
    iteration counting from 0 each time that the block is entered from outside. That gives exact dependences
    and bank conflicts. The back end also works this out itself where two addresses are one register plus
    constants.
    """

    alias: Hashable = None
    """A class for `Function.may_alias`. None may overlap anything."""
    base: Hashable = None
    offset_bytes: int = 0
    stride_bytes: int | None = 0
    """None if `base` itself changes from one iteration to the next in some unknown way."""
    align_bytes: int = 1
    """`base` is a multiple of this. From 8 up, the banks are known."""
    volatile: bool = False
    """Made exactly once, and in order with other volatile accesses."""
    name: str = ""
    """The pointer or array as the source calls it, for feedback."""
    banks: tuple[Hashable, int, int | None] | None = None
    """A base, offset and stride that count for bank conflicts alone, as `.mptr` gives them."""


class Guard(NamedTuple):
    """A predicate: the instruction runs if `reg` is not zero, or with `negated`, if it is zero."""

    reg: Reg
    negated: bool = False


@dataclass(eq=False, slots=True)
class Instr:
    """One instruction: `op sources..., dest`, with operands in the assembler's order.

    `op` is a mnemonic of the instruction table, in capitals: `Instr("SHR", (value, 15), result)`.

    - A load has no sources and a store has one, its data; both have an `address`.
    - `MV` takes any 32-bit source, so MVK, MVKL, MVKH and ADDK are never needed.
    - EXT, EXTU, SET and CLR take `(value, a, b)` with two integers, or `(value, register)`.
    - 40-bit forms are chosen by passing a `Pair` where the machine has one.
    - Nothing moves across MVC, so saturating instructions keep their order with a read of CSR.

    Three more operations are expanded by the back end:

    - `VA_START`: `dest` is the address just past the last parameter on the stack.
    - `ALLOCA`: takes a size in bytes, any value; `dest` is the address of that much new stack, 8-aligned.
    - `STACK_SAVE` (a `dest`) and `STACK_RESTORE` (a source) give that stack back.
    """

    op: str
    sources: tuple[Source, ...] = ()
    dest: Reg | Pair | Control | None = None
    guard: Guard | None = None
    address: Address | None = None
    access: Access = Access()
    location: Location | None = None
    unit: str = ""
    """As much of the unit as the author fixed: `L`, `1` or `L1`."""


@dataclass(frozen=True, slots=True)
class Argument:
    """A parameter or argument: one word, or two with the low one first."""

    words: tuple[Source, ...]
    """Registers, for a parameter."""
    size_bytes: int = 4
    """Of a single word, should it go on the stack, where the EABI packs 1- and 2-byte values. The callee
    gets those zero-extended."""
    on_stack: bool = False
    """Goes on the stack even if a register is free, as from the last named one of a variadic call."""


@dataclass(eq=False, slots=True)
class Call:
    """A call by the EABI's convention, anywhere in a block's code."""

    target: Symbol | Reg
    arguments: tuple[Argument, ...] = ()
    results: tuple[Reg, ...] = ()
    """A4, then A5."""
    result_address: Source | None = None
    """Passed in A3, for a returned structure of more than 8 bytes."""
    location: Location | None = None
    returns_twice: bool = False
    """As `setjmp` does."""


@dataclass(eq=False, slots=True)
class Jump:
    target: Block
    location: Location | None = None


@dataclass(eq=False, slots=True)
class Branch:
    """To `taken` if `condition` is not zero, else to `otherwise`. For the other sense, swap the two."""

    condition: Reg
    taken: Block
    otherwise: Block
    location: Location | None = None


@dataclass(eq=False, slots=True)
class Repeat:
    """Ends a counted loop of one block, which runs `count` times in all and then goes to `exit`.

    `count` is read once, before the first iteration, as an unsigned number of at least 1. The back end makes
    its own counter. These are the loops that it pipelines best.
    """

    count: Reg | int
    exit: Block
    location: Location | None = None


@dataclass(eq=False, slots=True)
class Switch:
    """To `targets[index]` through a jump table; the front end has checked the range."""

    index: Reg
    targets: list[Block]
    location: Location | None = None


@dataclass(eq=False, slots=True)
class Return:
    words: tuple[Source, ...] = ()
    """A4, then A5."""
    location: Location | None = None


End = Jump | Branch | Repeat | Switch | Return


@dataclass(slots=True)
class Loop:
    """Facts about a source loop, kept on its header block. Each gives one `LoopFeedback`."""

    location: Location
    min_trips: int = 1
    """Of this block, after any unrolling, whenever the loop is entered."""
    max_trips: int | None = None
    unroll: int = 1
    """Source iterations in one trip."""
    blocked: str = ""
    """Why the front end could not make it one block with a `Repeat`, in a few words. The back end finds
    calls, inner loops and branches by itself."""
    advice: list[Note] = field(default_factory=list)
    remainder: bool = False
    """A few iterations left over from unrolling: compiled small, with no feedback."""
    rehearsal: Any = None
    """What `pipeline.rehearse_loop` gave for this loop, which saves the search if it is still the same."""


@dataclass(eq=False, slots=True)
class Block:
    code: list[Instr | Call] = field(default_factory=list)
    end: End | None = None
    """None where control never reaches the end of the block."""
    loop: Loop | None = None


def _any_may_alias(first: Hashable, second: Hashable) -> bool:
    return True


@dataclass(eq=False, slots=True)
class Function:
    name: str
    blocks: list[Block]
    """The entry first; the others in any order."""
    parameters: list[Argument] = field(default_factory=list)
    result_address: Reg | None = None
    """Receives A3."""
    linkage: Literal["global", "weak", "local"] = "global"
    section: str = ".text"
    interrupt: bool = False
    """Preserves every register and returns through IRP."""
    may_alias: Callable[[Hashable, Hashable], bool] = _any_may_alias
    """Whether accesses of two `Access.alias` classes can overlap, in one iteration or in different ones.
    The access that runs first comes first."""
    location: Location | None = None
    linear: bool = False
    """Written in linear assembly, so that feedback suggests directives."""
    inline: bool = False
    """A `.proc` region: it has no section or label, `Return` falls off its end, and the words of a `Return`
    are the machine registers that are live there."""
    reserved: tuple[Reg, ...] = ()
    """Machine registers that hold nothing but what the code names them for."""


class Assembly(NamedTuple):
    """What `backend.generate` returns."""

    text: str
    """For GNU as or ours: `.file` and `.loc` lines, and each function with its section, linkage, `.type`,
    `.size` and jump tables. The front end appends its data. Local labels start with `.LB`."""
    loops: dict[str, LoopFeedback]
    """By the label of the loop's first packet, from which the linker fills in `address`."""
