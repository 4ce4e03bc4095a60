"""All that the simulator knows, as one block of memory. Records refer to each other by index; 0 is none."""

from typing import Annotated

from board_models.c62x import Caches, Emif, Interrupts, Peripherals, Transfers
from target_sim.jit.subset import FIXED, Fixed, Record, record

NEVER = 1 << 62
WORD = 0xFFFF_FFFF
PAGE_BITS = 12
MAX_PACKETS, MAX_OPS, MAX_EDGES = 1 << 18, 1 << 19, 1 << 18
MAX_NODES, MAX_ITEMS, MAX_STEPS, MAX_IN_FLIGHT = 1 << 17, 1 << 19, 1 << 19, 64
MAX_SPANS, MAX_FRAMES, MAX_PAIRS, MAX_EVENTS, MAX_TRANSFERS = 1 << 16, 1 << 20, 256, 4096, 24

BANK_CYCLES, PLAIN_LINES = 512, 2048

B3, B15 = 19, 31
PC, CONTROL, FLAGS, SAT = range(32, 36)
"""Written like registers, so that one queue delays everything: a branch, MVC, MVC to ISR or ICR, CSR.SAT."""

ASYNC, SDRAM, SBSRAM, INTERNAL, PROGRAM, REGISTER = range(6)
"""What lies at an address. The first three are on the external bus."""
MEMORY, BANK, FETCH, DMA = range(4)
"""Causes of stalls."""
MAPPED, CACHE, FREEZE, BYPASS = 0, 2, 3, 4
"""CSR.PCC."""

(
    UNMAPPED, MISALIGNED, UNOWNED, STACK_OVERFLOW, TWO_WRITES, ENDLESS_IDLE, PROGRAM_CACHE, L2_IS_CACHE,
    NO_REGISTER, UNFILLED, UNSENT, OVERWRITTEN, STALE_READ, UNFLUSHED, STALE_WRITE_BACK,
    BAD_OPTIONS, NO_ELEMENTS, MISALIGNED_TRANSFER, UNMAPPED_TRANSFER, UNOWNED_TRANSFER, NARROW_PROGRAM,
    BUSY_CHANNEL, BAD_LINK, DATA_IN_PROGRAM,
) = range(1, 25)  # fmt: skip
"""Faults."""


@record
class Window(Record):
    """The run of memory that an instruction or a transfer used last, with one owner and one type."""

    low: int
    fast: int
    """How many aligned elements from `low` need no more than this check. While any do, the window is open."""
    host: int
    """Added to an address, it gives the host's."""
    hits: int
    size_bytes: int
    span: int
    kind: int
    clear_low: int
    clear_high: int
    epoch: int
    """The part that no transfer touches, for as long as this is `State.epoch`."""


@record
class Op(Record):
    """An instruction other than NOP."""

    meaning: Fixed
    predicate: Fixed
    """A register, or 0."""
    negated: Fixed
    operands: Annotated[list[int], 3, FIXED]
    """The sources. For a load or store: base, offset and the data to store."""
    target: Fixed
    """The register that gets the result, or 0 with `results` 0."""
    results: Fixed
    delay: Fixed
    size_bytes: Fixed
    is_store: Fixed
    indexed: Fixed
    scale: Fixed
    """The factor on the offset; negative to subtract."""
    modify: Fixed
    post: Fixed
    partner: Fixed
    """The distance to the packet's other load or store."""
    watch_stack: Fixed
    """Whether it computes B15."""
    adjusts_stack: int
    """Whether it does so from B15, or was compiled from C."""
    is_branch: Fixed
    number: Fixed
    address: int
    in_library: int
    window: Window
    next_open: int
    """The list of ops whose windows may be open. It ends in -1; 0 is for an op that is not in it."""
    conflicts: int
    """Bank conflicts with the partner since either window moved."""
    stray: int
    """One more than the first address read outside every span."""
    stalls: Annotated[list[int], 4]


ORDINARY, CONTROLLING, IDLE, SERVICE, RETURN = range(5)
"""Kinds of packet. Only the first is ever translated."""


@record
class Packet(Record):
    count: int
    heat: int
    """Times interpreted since the translator last looked."""
    first_op: Fixed
    op_count: int
    cycles: int
    next: int
    edge: int
    node: int
    kind: int
    fetched: Fixed
    """Whether it lies outside program RAM."""
    address: Fixed
    region: int
    instructions: int
    extra_cycles: int
    """Spent in IDLE, less those of a NOP that branches cut."""
    total: int
    """The count in earlier calls."""


@record
class Edge(Record):
    """A branch that landed after one packet, at one address. Those of a packet form a list."""

    target: Fixed
    branch: int
    packet: Fixed
    next: int
    count: int
    may_call: Fixed
    may_return: Fixed
    fall_through: Fixed
    function_low: Fixed
    function_high: Fixed
    """The bounds of the function that it leaves."""
    calls: int
    returns: int
    depth: int
    callee_cycles: int
    total: int


@record
class Frame(Record):
    return_address: int
    edge: int
    entered_at: int
    stack_pointer: int


@record
class Slot(Record):
    """The results that land at the end of one cycle."""

    mask: int
    values: Annotated[list[int], SAT + 1]
    writers: Annotated[list[int], SAT + 1]


@record
class Item(Record):
    """A result that is in flight at a node."""

    delay: int
    register: int
    writer: int
    certain: int
    value: int
    """Negative if it is in `State.in_flight_values`."""


@record
class Step(Record):
    """A packet on a path through translated code, which counts only the last step of each path."""

    count: int
    previous: int
    packet: int
    edge: int
    extra_cycles: int


@record
class Node(Record):
    """A state of the pipeline in which translated code starts or stops."""

    code: int
    packet: int
    mode: int
    shadow: int
    first_item: int
    item_count: int
    next: int


@record
class Region(Record):
    low: int
    high: int
    host: int
    kind: int


@record
class Span(Record):
    low: int
    high: int
    writable: int
    moved_bytes: Annotated[list[int], 4]
    """Read and written by the CPU, then by transfers."""
    stall_cycles: int


@record
class Page(Record):
    dirty: int
    code_low: int
    code_high: int
    """Host addresses that bound what has been decoded."""


@record
class Chunk(Record):
    """How 32 bytes of external memory differ from the C6211's cached copy, with a bit for each byte."""

    dirty: int
    stale: int
    writer_pc: int
    transfer_pc: int


@record
class Timing(Record):
    """Of reads, or writes, of one type of memory; see `board_models.c62x.ClockedAccess`."""

    stall_cycles: int
    start_cycles: int
    setup_cycles: int
    element_cycles: int
    hold_cycles: int
    frame_gap_cycles: int
    burst_elements: int
    switch_cycles: Annotated[list[int], 4]


@record
class Side(Record):
    """The source or the target of a transfer."""

    address: int
    step: int
    jump: int
    """Takes the place of `step` after a frame's last element."""
    low: int
    high: int
    """Bounds of what the CPU must keep away from."""
    seen: int
    """`address` when the CPU could last tell how far the transfer had come."""
    first: int
    window: Window


@record
class Transfer(Record):
    """A DMA channel's block, or one request of the EDMA."""

    source: Side
    target: Side
    size_bytes: int
    elements: int
    """Left in this frame."""
    frames: int
    """Left, this one included."""
    seen_elements: int
    seen_frames: int
    """Those two, when the CPU could last tell them."""
    frame_elements: int
    guarded_frames: int
    """How many of the frames the CPU can race with."""
    credit: int
    """Elements that may move before the next event."""
    ready_at: int
    order: int
    """The lowest goes first."""
    urgent: int
    """Whether it goes before the CPU."""
    options: int
    """PRICTL or OPT."""
    conditions: int
    """SECCTL."""
    channel: int
    pc: int
    began_at: int
    moved_bytes: int


@record
class Timer(Record):
    control: int
    period: int
    count: int
    since: int
    """When it had that count."""
    fires_at: int


@record
class Event(Record):
    """A bar of the timeline: a transfer, or with channel -1 the CPU waiting."""

    channel: int
    start: int
    end: int
    size_bytes: int
    source: int
    target: int


@record
class Line(Record):
    number: int
    """Its address over its size; 0 for none, so one more than that."""
    dirty: int


@record
class Problem(Record):
    code: int
    pc: int
    address: int
    size_bytes: int
    detail: int
    other_pc: int


@record
class State(Record):
    # The CPU.
    registers: Annotated[list[int], 32]
    cycle: int
    tick: int
    """Counts the cycles in which the pipeline moves, but only in the interpreter."""
    stop_at: int
    deadline: int
    """No interrupt is taken before this cycle, which is at most `stop_at`."""
    direct: int
    """Whether accesses on chip need no watching, so that windows may open."""
    calm_until: int
    """Before this cycle no transfer begins, ends or holds up the CPU on chip."""
    first_address: int

    packet: int
    source: int
    branch: int
    target: int
    """While `packet` is 0: the packet that ran last, the branch that landed, if any, and where."""
    shadow: int
    """The tick up to which a branch, taken or not, holds off interrupts."""
    depth: int
    stack_low: int
    stack_high: int
    stack_lowest: int
    amr: Fixed
    pcc: Fixed
    csr: int
    saturated: int
    ifr: int
    ier: int
    istp: int
    irp: int
    nrp: int
    mode: int
    """All that translated code takes for granted: AMR, PCC and whether interrupts are on."""
    interrupt_at: int
    stepping: int
    landed: int
    served: int
    idling: int
    problem: Problem
    in_flight_values: Annotated[list[int], MAX_IN_FLIGHT]
    in_flight_flags: Annotated[list[int], MAX_IN_FLIGHT]
    queue: Annotated[list[Slot], 8]

    # The external bus.
    timings: Annotated[list[Timing], 12]
    """By type of memory, then read or write."""
    open_rows: Annotated[list[int], 4]
    row_bits: int
    closed_row_cycles: int
    refresh_cycles: int
    refresh_period: int
    refresh_at: int
    posted_until: int
    bus_free: int
    bus_timing: int
    bus_owner: int
    """One more than the transfer that used it last; 0 for the CPU."""
    register_free: int
    held_until: int
    """When a transfer with priority last let the CPU have a bank."""
    emif_registers: Annotated[list[int], 16]

    # Transfers, timers and the interrupt selector.
    next_event: int
    active: int
    """A bit for each transfer in progress."""
    moving: int
    move_at: int
    ending: int
    """Whether what happens at `move_at` is the end of a burst, and not an element."""
    bursting: int
    lost_turns: int
    """How often the CPU has taken the idle external bus from a transfer, since an element last moved."""
    burst_count: int
    slip: int
    mover_free: int
    replan_at: int
    finished_at: int
    sequence: int
    transfers: Annotated[list[Transfer], MAX_TRANSFERS]
    dma_globals: Annotated[list[int], 32]
    timers: Annotated[list[Timer], 2]
    selector: Annotated[list[int], 4]
    poll_pc: int
    poll_start: int
    poll_end: int
    poll_event: int
    stray_pc: int
    stray_address: int
    """A transfer's first read outside every span, and one more than where it was started."""

    bank_uses: Annotated[list[int], 2 * BANK_CYCLES]
    """A ring, by cycle and then port: the cycle, and below it a bit for each bank of data RAM that the CPU used."""

    # The C6211.
    parameters: Annotated[list[int], 512]
    quick: Annotated[list[int], 8]
    channel_pcs: Annotated[list[int], 16]
    """For each channel, what last set its parameters or its event."""
    cipr: int
    cier: int
    ccer: int
    er: int
    eer: int
    forced: int
    """Events that need no enabling."""
    l1d: Annotated[list[Line], 128]
    l1d_last: Annotated[list[int], 64]
    """For each set, the `Line.number` that was used last."""
    l1d_plain: Annotated[list[int], 2 * PLAIN_LINES]
    """By the low bits of a line, then load or store: its `Line.number`, if a hit changes only `l1d_last`."""
    l2: Annotated[list[Line], 512]
    """Each set has its most recently used line first."""
    l2_ways: int
    cacheable: Annotated[list[int], 256]
    write_buffer: Annotated[list[int], 16]
    write_head: int
    drained_at: int
    block_address: int
    block_done_at: int
    discard_pc: int
    program_tags: Annotated[list[int], 2048]

    # A reset leaves what follows.
    cached: Fixed
    """Whether this is a C6211."""
    emif: Emif
    peripherals: Peripherals
    interrupts: Interrupts
    mover: Transfers
    caches: Caches
    memory: int
    pristine: int
    """Host addresses of the regions, end to end, and of their content after a reset."""
    ram_host: Fixed
    """`Region.host` of the RAM on chip."""
    first_open: int
    scratch: int
    """The host address of a word for accesses that reach no memory."""
    hot_count: int
    """NEVER also turns every other short cut off."""
    epoch: int
    """Grows whenever a transfer may have begun."""
    watch_stores: int
    code_changed: int
    region_count: int
    span_count: int
    packet_count: int
    edge_count: int
    step_count: int
    dirty_count: int
    row_count: int
    instructions: int
    pair_count: int
    event_count: int
    wait_cycles: int
    transfer_count: int
    transfer_bytes: int
    transfer_cycles: int
    regions: Annotated[list[Region], 16]
    pairs: Annotated[list[int], 3 * MAX_PAIRS]
    """Two spans and their bank conflicts."""
    events: Annotated[list[Event], MAX_EVENTS]
    nodes: Annotated[list[Node], MAX_NODES]
    packets: Annotated[list[Packet], MAX_PACKETS]
    edges: Annotated[list[Edge], MAX_EDGES]
    ops: Annotated[list[Op], MAX_OPS]
    items: Annotated[list[Item], MAX_ITEMS]
    steps: Annotated[list[Step], MAX_STEPS]
    spans: Annotated[list[Span], MAX_SPANS]
    frames: Annotated[list[Frame], MAX_FRAMES]
    tally: Annotated[list[int], 7 * (MAX_PACKETS + MAX_OPS + MAX_EDGES + MAX_SPANS)]
    pages: Annotated[list[Page], 1 << 18]
    dirty_pages: Annotated[list[int], 1 << 18]
    chunks: Annotated[list[Chunk], 1]
    """As many as the memory needs."""
