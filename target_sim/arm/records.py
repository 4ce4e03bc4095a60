"""The records that Python fills in and the compiled model reads and counts in.

Plain fields are 64-bit integers, and a field that names a table holds the table's address.
"""

from enum import IntEnum

import numpy as np

from board_models.arm import MAX_PIPES

LINE_BITS, PAGE_BITS = 6, 12
LINE_BYTES, PAGE_BYTES = 1 << LINE_BITS, 1 << PAGE_BITS
WORD_MASK = 0xFFFF_FFFF

READ_ONLY, EXECUTABLE, TOUCHED = 2, 4, 8
"""What is noted of each page."""

REGISTERS = 128
NO_REGISTER = 31
"""Never written, so always ready."""
OPERANDS = 16
WINDOW, QUEUE, CALENDAR, HINTS, FORWARDS, PAGES_TRACKED = 256, 32, 1024, 4096, 1024, 16
"""Sizes of rings and hashed tables."""
TICKS = 64
"""Bandwidth is reckoned in these fractions of a cycle."""
TRACE_WORDS = 4096
MAX_CALL_DEPTH = 1 << 20
MAX_EDGES = 1 << 18

BLOCK_WORD, ADDRESS_WORD, ZERO_WORD, FIRST_VALUE_WORD = range(4)
"""The words of a block's entry in the trace."""


class Flow(IntEnum):
    NONE = 0
    JUMP = 1
    CALL = 2
    INDIRECT_CALL = 3
    INDIRECT = 4
    RETURN = 5


class Cause(IntEnum):
    DEPENDENCY = 0
    PIPE = 1
    BRANCH = 2
    FETCH = 3
    TLB = 4
    L2 = 5
    DRAM = 6
    STORE = 7


class Role(IntEnum):
    """What a micro-operation does besides holding a pipe."""

    PLAIN = 0
    LOAD = 1
    STORE = 2
    PRELOAD = 3
    DIVIDE = 4
    SIGNED_DIVIDE = 5
    FORWARDING = 6


class Policy(IntEnum):
    LRU = 0
    RANDOM = 1
    ROUND_ROBIN = 2


class Stop(IntEnum):
    """Why the emulator handed control back to Python."""

    NONE = 0
    DECODE = 1
    SERVICE = 2
    PAUSE = 3
    ALIAS = 4
    STACK = 5
    READ = 6
    WRITE = 7
    MISALIGNED = 8
    LIMIT = 9


class Compute(IntEnum):
    """What a step of a block's address program does with its words `a` and `b`."""

    LINEAR = 0
    LOAD = 1
    AND = 2
    OR = 3
    XOR = 4
    MULTIPLY = 5
    FIELD = 6
    SIGNED_FIELD = 7
    ROTATE = 8
    SIGNED_LOAD = 9
    STORE = 10
    FORWARD = 11
    ADD_FLAGS = 12
    SUBTRACT_FLAGS = 13
    PASSES = 14
    STACK = 15


def _record(integers: str, **others: object) -> np.dtype:
    fields = [(name, np.int64) for name in integers.split()] + list(others.items())
    return np.dtype(fields, align=True)  # type: ignore[arg-type]


def _table(*shape: int) -> tuple[type, tuple[int, ...]]:
    return np.int64, shape


STEP = _record("compute word a a_scale b b_scale constant since address")
PROGRAM = _record("address size_bytes words first_read last_read first_step last_step first_late last_late")
"""How to fill a block's entry in the trace. A late program does so for one instruction, when it runs."""
READ = _record("register word")
SPAN = _record("start end writable read_bytes written_bytes stall_cycles")
TRACER = _record(
    "memory code_start code_bytes slots programs late_programs reads steps pages touched touched_count"
    " trace cursor entry late last_late bytes_left cores core_count stack_low stack_limit"
    " service_address served exit_address stop stop_address stop_detail stop_block last_block",
    store_addresses=_table(64),
    store_sizes=_table(64),
)

MICRO = _record(
    "cycles",
    **dict.fromkeys(("role", "pipe", "other_pipe", "busy", "slots", "first", "second"), np.uint8),
    **dict.fromkeys(("read_count", "data_end", "write_count", "size_bytes", "align_mask"), np.uint8),
    **dict.fromkeys(("split_bytes", "bits_per_cycle", "updates_base", "chain_cycles"), np.uint8),
    **dict.fromkeys(("word", "other_word", "latency"), np.uint16),
    offset=np.int32,
    reads=(np.uint8, OPERANDS),
    read_delays=(np.int8, OPERANDS),
    writes=(np.uint8, OPERANDS),
    write_delays=(np.uint8, OPERANDS),
    read_links=(np.uint8, OPERANDS),
    write_links=(np.uint8, OPERANDS),
    span=np.int64,
    address=np.int64,
    stray=np.int64,
    stalls=_table(len(Cause)),
)
BLOCK = _record(
    "first last words address end flow conditional backward buffered"
    " branch_address instructions executed edge edge_target earlier code"
)
"""`earlier` is how often it ran in earlier calls, and `code` the address of its translation, if any."""
EDGE = _record("source target count kind cycles open")
FRAME = _record("return_address edge start")
LINE = _record("tag ready used dirty")
"""`ready` is when the data arrives; in L1 it is that times 8, plus the `Cause` of the wait."""
CACHE = _record("lines set_mask ways policy scatter_bits turn", hints=(np.uint32, HINTS))
CORE = _record(
    # Tables
    "micros blocks spans span_count edges edge_slots edge_count frames depth"
    " l1i l1d l2 load_tlb store_tlb second_tlb counters targets"
    # Figures from the board file
    " in_order width window load_queue forward_cycles drain_ticks store_buffer_ticks mispredict_cycles"
    " taken_cycles counter_mask history_mask target_mask target_history_mask return_stack load_misses"
    " store_misses l2_cycles rest_cycles l2_line_ticks prefetch_lines l1_stream_lines l2_stream_lines"
    " ascending_only tlb_cycles walk_cycles dram_cycles row_miss_cycles turnaround_cycles read_ticks"
    " write_ticks shared_ticks eviction_ticks posted_writes"
    # State
    " cycle used retired sequence loads turn last_taken store_issue drained pairable fetch_line history target_history"
    " returns_held cause accepted miss_ready miss_cause miss_span last_write store_line store_next"
    " store_bytes store_ordered store_streak streaming eviction_debt random deadline"
    " stop stop_address stop_detail stop_size"
    # Counts
    " l1_misses l2_misses tlb_misses dram_reads dram_writes mispredicts",
    ready=_table(REGISTERS),
    origins=_table(REGISTERS),
    retires=_table(WINDOW),
    load_sequences=_table(QUEUE),
    busy=_table(CALENDAR),
    pipe_free=_table(MAX_PIPES),
    queue_heads=_table(MAX_PIPES),
    queue_latest=_table(MAX_PIPES),
    queues=_table(MAX_PIPES * QUEUE),
    forward_bytes=_table(FORWARDS),
    forward_times=_table(FORWARDS),
    buffers=_table(64),
    calendars=_table(4 * CALENDAR),
    open_rows=_table(8),
    stride_lines=_table(PAGES_TRACKED),
    strides=_table(PAGES_TRACKED),
    stride_fronts=_table(PAGES_TRACKED),
    queue_sizes=_table(MAX_PIPES),
)
