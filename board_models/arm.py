"""The tables of an ARM board file. Times are in core cycles unless their names say otherwise."""

from typing import Annotated, Literal

from msgspec import Meta

from board_models.schema import Board, Table

Cycles = Annotated[int, Meta(ge=0, le=1000)]
Count = Annotated[int, Meta(ge=1, le=32)]
Entries = Annotated[int, Meta(ge=1, le=1 << 20)]
Nanoseconds = Annotated[float, Meta(ge=0, le=10_000)]
Amount = Annotated[float, Meta(ge=0, le=100_000)]

MAX_PIPES = 8
MAX_DELAY_CYCLES = 127
"""The model keeps the time of each operand and result in a byte."""


def _check_power_of_two(what: str, value: float) -> None:
    if value < 1 or value != int(value) or int(value) & int(value) - 1:
        raise ValueError(f"{what} must be a power of two, not {value:g}")


class Timing(Table, frozen=True, kw_only=True):
    """One class of instructions."""

    latency_cycles: Cycles
    pipes: Annotated[tuple[str, ...], Meta(max_length=2)]
    """Where it can run. A helper step with no pipe, such as `writeback`, is part of its instruction."""
    busy_cycles: Annotated[int, Meta(ge=1, le=200)] = 1
    """How long the pipe is held."""
    long_cycles: Annotated[int, Meta(ge=1, le=200)] | None = None
    """`busy_cycles` of a NEON form that has both D and Q operands; by default `quad_cycles`."""
    quad_cycles: Annotated[int, Meta(ge=1, le=200)] | None = None
    """`busy_cycles` of a NEON form on Q registers."""
    quad_latency_cycles: Cycles | None = None
    """By default, a form's latency grows by as much as it holds the pipe longer."""
    accumulate_cycles: Cycles | None = None
    """Latency from the accumulator. Out of order, only if an instruction of the same kind produced it."""
    crossing_cycles: Cycles = 0
    """What an operand from another pipe loses on its way."""
    early_cycles: Cycles = 0
    """In order: how much sooner than usual the operands are needed; in `alu_shift`, only the shifted one."""
    bits_per_cycle: Cycles = 0
    """A divider takes a further cycle for each so many bits of the quotient."""
    register_cycles: Annotated[int, Meta(ge=0, le=8)] = 0
    """What each register after the first adds to a load or store of lanes."""
    slots: Annotated[int, Meta(ge=0, le=8)] = 1
    """Out of order: its share of the dispatch width. An instruction's parts dispatch in the same cycle."""
    quad_slots: Annotated[int, Meta(ge=0, le=8)] | None = None
    pairs: Literal["never", "first", "either"] = "never"
    """In order: which of the two issue slots it can share a cycle in."""
    blocks: bool = True
    """In order: nothing else issues while it holds its pipe."""

    def __post_init__(self) -> None:
        wider = max(self.long_cycles or 0, self.quad_cycles or 0, self.busy_cycles) - self.busy_cycles
        latency = max(self.latency_cycles + wider, self.quad_latency_cycles or 0, self.accumulate_cycles or 0)
        longest = max(latency + 3 * self.register_cycles, self.early_cycles + self.crossing_cycles)
        if longest > MAX_DELAY_CYCLES:
            raise ValueError(f"an instruction can take {MAX_DELAY_CYCLES} cycles at most, not {longest}")


class Pipeline(Table, frozen=True, kw_only=True):
    in_order: bool
    width: Annotated[int, Meta(ge=1, le=8)]
    window: Annotated[int, Meta(ge=1, le=256)] = 1
    """Micro-operations in flight."""
    load_queue: Count = 1
    """Out of order: loads in flight."""
    pipes: Annotated[dict[str, Count], Meta(min_length=1, max_length=MAX_PIPES)]
    """The entries of each pipe's issue queue."""
    vector_load_bytes: Literal[8, 16]
    vector_store_bytes: Literal[8, 16]
    load_split_bytes: Literal[4, 8, 16, 32, 64]
    """A load that crosses such a boundary holds the pipe for another cycle."""
    store_split_bytes: Literal[4, 8, 16, 32, 64]
    forward_cycles: Cycles
    """From a store's data to the earliest issue of a load of the same bytes."""
    store_buffer: Count = 1
    drain_cycles: Annotated[float, Meta(ge=0, le=100)] = 0
    """In order: what each store takes to leave the store buffer for L1."""
    merges_flags: bool
    """An instruction that sets only some of the flags waits for the others."""


class Branches(Table, frozen=True, kw_only=True):
    mispredict_cycles: Cycles
    taken_cycles: Cycles
    """The least time between two taken branches."""
    loop_buffer_bytes: Annotated[int, Meta(ge=0)] = 0
    """The branch that closes a loop this short costs no more than any other instruction."""
    counters: Entries
    history_bits: Annotated[int, Meta(ge=0, le=32)]
    indirect_targets: Entries
    indirect_history_bits: Annotated[int, Meta(ge=0, le=32)]
    return_stack: Entries

    def __post_init__(self) -> None:
        _check_power_of_two("counters", self.counters)
        _check_power_of_two("indirect_targets", self.indirect_targets)


class Cache(Table, frozen=True, kw_only=True):
    size_bytes: Annotated[int, Meta(ge=256, le=64 << 20)]
    ways: Count
    replacement: Literal["lru", "random"]
    contiguous_bytes: Literal[0, 4096, 8192, 16384] = 0
    """Sets go by physical address, and Linux hands out memory in runs this long; 0 for unbroken memory."""

    def __post_init__(self) -> None:
        _check_power_of_two("size_bytes / ways", self.size_bytes / self.ways)
        _check_power_of_two("the number of 64-byte lines in a way", self.size_bytes / self.ways / 64)


class DataCache(Cache, frozen=True, kw_only=True):
    """Its hit time is the latency of the `load` class."""

    load_misses: Count
    """Line fills that loads can have outstanding."""
    store_misses: Count


class SharedCache(Cache, frozen=True, kw_only=True):
    latency_cycles: Cycles
    """What a hit here adds to a hit in L1."""
    rest_cycles: Cycles = 0
    """How long after the word that missed the rest of its line can be read."""
    line_cycles: Annotated[float, Meta(ge=1, le=1000)]
    """Time for which one line holds the path to L1."""
    banks: Count
    """How many cores it can serve at that rate at once."""
    prefetch_lines: Annotated[int, Meta(ge=0, le=64)]
    """How many strides the prefetcher runs ahead within a page; 0 turns it off."""


class Streaming(Table, frozen=True, kw_only=True):
    """After so many whole lines in a row, stores stop allocating."""

    l1_lines: Entries
    l2_lines: Entries
    ascending_only: bool


class Tlb(Table, frozen=True, kw_only=True):
    entries: Count
    split: bool
    """Loads and stores have a first level each."""
    miss_cycles: Cycles
    second_entries: Entries
    second_ways: Count
    walk_cycles: Cycles

    def __post_init__(self) -> None:
        _check_power_of_two("second_entries / second_ways", self.second_entries / self.second_ways)


class Dram(Table, frozen=True, kw_only=True):
    """As one cluster sees it. The `_line_ns` figures are the time for which 64 bytes hold a path."""

    latency_ns: Nanoseconds
    """What a read from an open row adds to a hit in L2."""
    row_miss_ns: Nanoseconds
    turnaround_ns: Nanoseconds
    """Added to a read that follows a write."""
    read_line_ns: Nanoseconds
    write_line_ns: Nanoseconds
    shared_line_ns: Nanoseconds
    eviction_ns: Nanoseconds
    """How much longer a dirty line from L2 holds the shared path than a line of a store stream does."""
    posted_writes: Count


class Cluster(Table, frozen=True, kw_only=True):
    cores: Annotated[int, Meta(ge=1, le=64)]
    clocks_mhz: Annotated[tuple[Annotated[int, Meta(gt=0, le=10_000)], ...], Meta(min_length=1)]
    partner: str | None = None
    """The built-in board that is the chip's other cluster."""


class Power(Table, frozen=True, kw_only=True):
    """Of the cluster. Each `_nf` figure times the clock and the square of the supply gives watts."""

    volts: Annotated[tuple[tuple[Amount, Amount], ...], Meta(min_length=1)]
    """Pairs of MHz and supply, in rising order; interpolated."""
    leakage_watts: Amount
    """At 1 V; it goes with the cube of the supply."""
    idle_nf: Amount
    core_nf: Amount
    """For each core that is running."""
    stalled_fraction: Amount
    """The share of `core_nf` that a core uses while it waits for memory."""
    sustained_watts: Amount
    """Above this the chip is likely to reach its first throttling point."""

    def __post_init__(self) -> None:
        if list(self.volts) != sorted(self.volts):
            raise ValueError("volts must be in rising order of MHz")


class ArmBoard(Board, frozen=True, kw_only=True):
    cpu: str
    """Clang's name for the core."""
    cluster: Cluster
    pipeline: Pipeline
    branches: Branches
    l1i: Cache
    l1d: DataCache
    l2: SharedCache
    streaming: Streaming
    tlb: Tlb
    dram: Dram
    power: Power
    instructions: dict[str, Timing]

    def __post_init__(self) -> None:
        if not 10**6 <= (self.clock_hz or 0) <= 10**10:
            raise ValueError("an ARM board needs a clock_hz from 1 MHz to 10 GHz")
        if self.layout.pointer_bytes != 4:
            raise ValueError("an ARM board has layout.pointer_bytes = 4")
        if "unknown" not in self.instructions:
            raise ValueError("instructions needs the class `unknown`, which stands in for any that it lacks")
        for name, timing in self.instructions.items():
            for pipe in set(timing.pipes) - set(self.pipeline.pipes):
                raise ValueError(f"instructions.{name} names the pipe '{pipe}', which pipeline.pipes lacks")

    def roofs(self, clock_hz: int) -> tuple[float, dict[str, float]]:
        dram_cycles = max(self.dram.read_line_ns, 1e-3) * 1e-9 * clock_hz
        lines = {"L2": 64 / self.l2.line_cycles, "DRAM": 64 / dram_cycles}
        return self.pipeline.width, {"L1 loads": self.pipeline.vector_load_bytes, **lines}
