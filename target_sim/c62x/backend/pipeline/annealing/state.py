"""A modulo schedule as the compiled code sees it. `modulo` fills it in."""

from typing import Annotated

from target_sim.c62x.backend.pipeline.annealing.basics import (
    MOST_CYCLES,
    MOST_OPERANDS,
    MOST_OPS,
    Dice,
    Needs,
    Resources,
)
from target_sim.jit.subset import Record, record

NONE, FAR = -1, 1 << 60
MACHINE_REGISTERS = 32
LANES = 4
"""File A, file B, and the predicates of each."""


@record
class Operation(Record):
    needs: Needs
    home: int
    """The register whose side is its unit's; NONE if that is `side`."""
    side: int
    data: int
    """The register that a load or store moves; NONE for other operations."""
    first_source: int
    second_source: int
    """The registers that may come over the cross path, or NONE."""
    first_use: int
    last_use: int
    popular: int
    """It reads a register that could be read too often in one packet."""
    earliest: int
    slot: int
    """Its cycle of the kernel; NONE while it is in no packet."""
    need: Resources


@record
class Use(Record):
    op: int
    reg: int
    delay: int
    """From the operation's issue."""
    writes: int
    reads: int
    """How many, towards the limit for one register in one packet."""


@record
class Register(Record):
    counted: int
    """It is not a machine register."""
    always: int
    """It is taken all the time, or brings a value in or takes one out."""
    guards: int
    movable: int
    low: int
    high: int
    """The other half of its pair, or NONE."""
    first_write: int
    last_needed: int
    reads: int
    waiting: int
    """For a machine register."""
    flipped_at: int
    """The last step that changed its side."""


@record
class Value(Record):
    """What a schedule decides about a register."""

    side: int
    start: int
    cycles: int
    """Its life, within the kernel."""
    home: int
    """A machine register's number, or NONE."""
    collisions: int
    """For one that is homeless, the fewest cycles in which it would collide."""


@record
class Choices(Record):
    """All else follows from these."""

    times: Annotated[list[int], MOST_OPS]
    values: Annotated[list[Value], MOST_OPERANDS]


@record
class Packet(Record):
    used: Resources
    popular: int
    accesses: int
    last_access: int
    clashes: int
    """Instructions too many."""
    stalls: int
    """To be expected from bank conflicts, in 64ths."""
    live: Annotated[list[int], LANES]


@record
class Schedule(Record):
    dice: Dice
    interval: int
    op_count: int
    body_count: int
    """The rest are the counter's decrement and the branch."""
    use_count: int
    reg_count: int
    sharing: int
    """Values have been given machine registers."""
    steps: int
    life_cost: int
    stall_cost: int

    clashes: int
    stalls: int
    stalling_packets: int
    lives: int
    excess: Annotated[list[int], LANES]
    """Registers too many, summed over the cycles."""
    shortage: int
    """The sum of those; or with `sharing`, of the homeless values and their collisions."""

    room: Annotated[list[int], LANES]
    allowed: Annotated[list[int], LANES]
    """Bits for the machine registers."""
    paired: Annotated[list[int], 2]
    """Bits for the low halves, by side."""
    collisions: Annotated[list[int], MACHINE_REGISTERS]
    now: Choices
    before: Choices
    best: Choices
    ops: Annotated[list[Operation], MOST_OPS]
    uses: Annotated[list[Use], MOST_OPERANDS]
    regs: Annotated[list[Register], MOST_OPERANDS]
    packets: Annotated[list[Packet], MOST_CYCLES + 1]
    gaps: Annotated[list[int], MOST_OPS * MOST_OPS]
    """As `lifetimes.Gaps`, in rows of `body_count`."""
    conflicts: Annotated[list[int], MOST_OPS * MOST_OPS]
    """For two accesses likewise, the bytes of `memory.bank_conflicts_by_lag`."""
