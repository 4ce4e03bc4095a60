"""Board files for the C62x core: the C6201 with its DMA, or the C6211 with its caches and EDMA.

Cycles are CPU clocks throughout.
"""

from itertools import pairwise
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import force_setattr, replace

from board_models.schema import Board, Region, Table

L2_BYTES = 64 << 10
L2_WAY_BYTES = 16 << 10
MAP_0 = {"ipram": 0x0140_0000, "sbsram": 0x0000_0000, "async": 0x0100_0000}
"""The regions that move in the C6201's map 0 (SPRU642 table 1)."""
MAX_MEMORY_BYTES = 1 << 30

Cycles = Annotated[int, Meta(ge=0, le=100_000)]
Count = Annotated[int, Meta(gt=0, le=100_000)]
Nibble = Annotated[int, Meta(ge=0, le=15)]


class Access(Table, frozen=True, kw_only=True):
    """Reads, or writes, of one type of external memory."""

    start_cycles: Cycles
    """From the start of a transfer to its first access."""
    frame_gap_cycles: Cycles
    switch_cycles: tuple[Cycles, Cycles, Cycles, Cycles]
    """Until another requester's access to asynchronous memory, SDRAM (read), SDRAM (write) or SBSRAM."""


class ClockedAccess(Access, frozen=True, kw_only=True):
    stall_cycles: Cycles
    """The least that a CPU access stalls for. It takes one more in the wrong phase of the memory clock."""
    setup_cycles: Cycles
    """From the beginning of a burst to its first element."""
    element_cycles: Count
    hold_cycles: Cycles
    """From the last element of a burst to its end."""


class Sbsram(Table, frozen=True, kw_only=True):
    read: ClockedAccess
    write: ClockedAccess
    burst_elements: Count
    """Elements read at a time by a transfer whose target is external too."""


class Sdram(Sbsram, frozen=True, kw_only=True):
    row_bytes: Literal[1024, 2048]
    trp: Nibble
    trcd: Nibble
    trc: Nibble
    """The three fields of SDCTL: memory clocks less one."""
    closed_row_cycles: Cycles
    """What a closed row costs besides 2 (TRP + TRCD)."""
    refresh_ns: Annotated[int, Meta(ge=0, le=10**9)]
    """The refresh period; 0 turns refresh off."""


class Asynchronous(Table, frozen=True, kw_only=True):
    read: Access
    write: Access
    burst_elements: Count
    setup_cycles: Annotated[int, Meta(ge=1, le=15)]
    strobe_cycles: Annotated[int, Meta(ge=1, le=63)]
    hold_cycles: Annotated[int, Meta(ge=0, le=3)]
    load_adjust_cycles: Annotated[int, Meta(ge=-5, le=100_000)]
    """A load stalls for setup + strobe + hold + CE hold, plus this."""
    store_stall_cycles: Cycles


class Emif(Table, frozen=True, kw_only=True):
    """The external memory interface."""

    sdram: Sdram
    sbsram: Sbsram
    asynchronous: Asynchronous
    request_cycles: Cycles
    """The part of a CPU stall that passes before the external bus is needed."""
    fetch_word_cycles: Cycles
    """For each further word of a fetch packet or cache line in SDRAM or SBSRAM."""


class Peripherals(Table, frozen=True, kw_only=True):
    stall_cycles: Cycles
    parallel_stall_cycles: Cycles
    """For two accesses in one execute packet."""
    transfer_cycles: Count
    """For an element that a transfer moves to or from a register."""


class Interrupts(Table, frozen=True, kw_only=True):
    overhead_cycles: Annotated[int, Meta(ge=5, le=100)]
    detection_cycles: Cycles
    """From the event to the first lost cycle."""


class Transfers(Table, frozen=True, kw_only=True):
    """The DMA or the EDMA."""

    fifo_elements: Count
    read_ahead_cycles: Cycles
    """How much sooner the first external write comes when only the write waits for an event."""
    internal_start_cycles: Cycles
    internal_burst_elements: Count
    internal_turn_cycles: Cycles
    """Lost in each burst from data RAM to data RAM."""
    external_turn_cycles: Cycles
    """Lost in each burst from external to external memory, besides the switching times."""
    to_higher_cycles: tuple[Cycles, Cycles, Cycles, Cycles]
    to_lower_cycles: tuple[Cycles, Cycles, Cycles, Cycles]
    """More switching time between channels: read to read, read to write, write to read, write to write."""


class Caches(Table, frozen=True, kw_only=True):
    """The C6211's two levels. Their shapes are fixed."""

    l2_cache_bytes: Literal[0, 16384, 32768, 49152, 65536]
    """The region `l2` gets the rest."""
    external_cacheable: bool
    """The MAR bits at the start."""
    l1p_miss_cycles: Cycles
    l1d_miss_cycles: Cycles
    write_buffer_entries: Annotated[int, Meta(ge=1, le=16)]
    write_cycles: Cycles
    """For L2 to take one entry of the write buffer."""
    victim_cycles: Cycles
    """For L2 to take a dirty line of L1D."""
    external_cycles: Cycles
    """Added to an external access by L2's way through the EDMA."""


class C62xBoard(Board, frozen=True, kw_only=True):
    memory_map: Literal[0, 1] = 1
    program_memory: Literal["mapped", "cache", "freeze", "bypass"] = "mapped"
    """The C6201's CSR.PCC at the start. Unless it is mapped, there is no region `ipram`."""
    emif: Emif
    peripherals: Peripherals
    interrupts: Interrupts
    transfers: Transfers
    caches: Caches | None = None
    """A board with caches is a C6211, and has the EDMA."""

    def __post_init__(self) -> None:
        regions = dict(self.regions)
        if self.caches is None and self.memory_map == 0:
            regions |= {
                name: replace(regions[name], address=at) for name, at in MAP_0.items() if name in regions
            }
        if self.program_memory != "mapped":
            regions.pop("ipram", None)
        if self.caches is not None and "l2" in regions:
            regions["l2"] = replace(regions["l2"], size_bytes=L2_BYTES - self.caches.l2_cache_bytes)
        regions = {name: region for name, region in regions.items() if region.size_bytes}
        _check_regions(regions)
        prefer = tuple(name for name in self.layout.prefer if name in regions or name not in self.regions)
        if not {*prefer} <= regions.keys() or not any(regions[name].data for name in prefer):
            raise ValueError(
                f"Key layout.prefer must name regions, one of them for data: {', '.join(regions)}"
            )
        if self.layout.pointer_bytes != 4 or self.layout.array_align_bytes % 8:
            raise ValueError(
                "A C62x has layout.pointer_bytes = 4, and aligns arrays to a multiple of 8 bytes"
            )
        force_setattr(self, "layout", replace(self.layout, prefer=prefer))
        force_setattr(self, "regions", regions)

    def roofs(self, clock_hz: int) -> tuple[float, dict[str, float]]:
        """Eight units, of which two move a word each."""
        sdram = self.emif.sdram.read
        return 8, {
            "on chip": 8,
            "SDRAM by DMA": 4 / sdram.element_cycles,
            "SDRAM": 4 / (1 + sdram.stall_cycles),
        }


def _check_regions(regions: dict[str, Region]) -> None:
    whole = sorted((r.address, r.end, name) for name, r in regions.items() if r.within is None)
    for (_, end, first), (start, _, second) in pairwise(whole):
        if start < end:
            raise ValueError(f"Regions {first} and {second} overlap by {end - start} bytes")
    if len(whole) > 16 or sum(end - start for start, end, _ in whole) > MAX_MEMORY_BYTES:
        raise ValueError("A C62x has at most 16 regions and 1 GiB of memory")
    for name, region in regions.items():
        if region.address % 32 or region.size_bytes % 32 or region.end > 1 << 32:
            raise ValueError(f"Region {name} must start and end on multiples of 32 bytes, below 4 GiB")
        holders = (other for start, end, other in whole if start <= region.address < region.end <= end)
        if region.within not in (None, *holders):
            raise ValueError(f"Region {name} does not lie within a whole region {region.within}")
