"""The registers of the C6201's DMA controller (SPRU577 chapter 2)."""

from target_sim.c62x.simulator.chip import peripherals, races, transfers
from target_sim.c62x.simulator.chip.state import (
    BAD_OPTIONS,
    BUSY_CHANNEL,
    NEVER,
    NO_ELEMENTS,
    Side,
    State,
    Transfer,
)
from target_sim.jit.subset import inline

BASE, SIZE_BYTES = 0x0184_0000, 0x74
_PRICTL, _SECCTL, _SRC, _DST, _XFRCNT = range(5)
_GBLCNTA, _GBLIDXA, _GBLADDRB, _GBLADDRC = 10, 12, 15, 26
_RUN, _AUTOINIT = 1, 3
_TCINT, _FS = 1 << 25, 1 << 26
_FRAME, _LAST, _BLOCK, _RDROP, _WDROP = 1 << 2, 1 << 4, 1 << 6, 1 << 8, 1 << 10
"""Conditions in SECCTL. Each has its enable bit above it."""
BLOCK_ENABLE = _BLOCK << 1
_CONDITIONS, _RSYNC_STAT, _WSYNC_STAT = 0x555, 1 << 12, 1 << 14
_DMA_INT0 = 8


@inline
def _channel(offset: int) -> int:
    """The registers of channels 0 and 2 are interleaved, and so are those of 1 and 3."""
    return offset >> 6 | offset >> 1 & 2


@inline
def _sync_flags(t: Transfer) -> int:
    """The flags in SECCTL that it waits for."""
    return (_RSYNC_STAT if t.options >> 14 & 31 else 0) | (_WSYNC_STAT if t.options >> 19 & 31 else 0)


@inline
def repeats(s: State, t: Transfer) -> bool:
    return not s.cached and t.options & 3 == _AUTOINIT


def read(s: State, offset: int) -> int:
    t, number = s.transfers[_channel(offset)], offset >> 3 & 7
    if number == _PRICTL:
        return t.options | (t.options & 3) << 2
    if number == _SECCTL:
        return t.conditions | (_RSYNC_STAT | _WSYNC_STAT) & ~_sync_flags(t)
    if number > _XFRCNT:
        return s.dma_globals[offset >> 2]
    races.show_progress(t)
    if number == _XFRCNT:
        return t.frames << 16 | t.elements
    return t.source.address if number == _SRC else t.target.address


def write(s: State, pc: int, offset: int, value: int, at: int) -> None:
    channel, number = _channel(offset), offset >> 3 & 7
    t = s.transfers[channel]
    if number == _PRICTL:
        _write_control(s, pc, channel, value & ~0xC, at)
    elif number == _SECCTL:
        flags = (t.conditions | value) & ~(value >> 1) & (_RSYNC_STAT | _WSYNC_STAT)
        t.conditions = t.conditions & value & _CONDITIONS | value & 0x7_0AAA | flags
        _go_on(s, channel, at)
    elif number > _XFRCNT:
        s.dma_globals[offset >> 2] = value
    elif s.active >> channel & 1:
        transfers.refuse(s, channel, BUSY_CHANNEL, 0, 0)
        s.problem.pc, s.problem.other_pc = pc, t.pc
    elif number == _SRC:
        t.source.address = value
    elif number == _DST:
        t.target.address = value
    else:
        t.frames, t.elements = value >> 16, value & 0xFFFF


@inline
def _write_control(s: State, pc: int, channel: int, value: int, at: int) -> None:
    t = s.transfers[channel]
    running = s.active >> channel & 1
    if running and value & _RUN:
        return
    t.options = value
    if running:
        transfers.drop(s, channel, at)
        transfers.plan(s)
    elif value & _RUN:
        t.pc = pc
        _start(s, channel, at)


def _start(s: State, channel: int, at: int) -> None:
    t = s.transfers[channel]
    t.channel, t.order, t.urgent = channel, channel, t.options >> 24 & 1
    t.size_bytes, t.credit = 4 >> (t.options >> 8 & 3), 0
    _read_globals(s, t)
    if not t.size_bytes or t.options >> 10 & 3:
        transfers.refuse(s, channel, BAD_OPTIONS, 0, 0)
    elif not t.elements:
        transfers.refuse(s, channel, NO_ELEMENTS, 0, 0)
    else:
        transfers.begin(s, channel)
        _go_on(s, channel, at)


def _read_globals(s: State, t: Transfer) -> None:
    t.frame_elements = s.dma_globals[_GBLCNTA + (t.options >> 12 & 1)] & 0xFFFF
    index = s.dma_globals[_GBLIDXA + (t.options >> 13 & 1)]
    _direct(t.source, t.options >> 4 & 3, t.size_bytes, index)
    _direct(t.target, t.options >> 6 & 3, t.size_bytes, index)


@inline
def _direct(side: Side, mode: int, size_bytes: int, index: int) -> None:
    side.step = transfers.step(mode, size_bytes, index)
    side.jump = index << 32 >> 48 if mode == 3 else side.step


def _go_on(s: State, channel: int, at: int) -> None:
    """Let a running channel move, if the events that it waits for have come."""
    t = s.transfers[channel]
    flags = _sync_flags(t)
    if not s.active >> channel & 1 or t.credit or not t.elements:
        return
    if t.conditions & flags != flags:
        t.guarded_frames = 0
        races.guard(s, t)
        return
    t.conditions &= ~flags
    # Of a paced or endless transfer the CPU rightly uses the frames that are not on the move.
    paced = flags or t.options & 3 == _AUTOINIT
    t.guarded_frames = 0 if flags and not t.options & _FS else 1 if paced else NEVER
    credit = NEVER if not flags else t.elements if t.options & _FS else 1
    transfers.release(s, channel, credit, at, flags == _WSYNC_STAT)


def end_burst(s: State, channel: int, at: int) -> None:
    """The last write of a frame, or of a synchronised element, is done."""
    t = s.transfers[channel]
    if not t.elements:
        reload = s.dma_globals[_GBLCNTA + (t.options >> 12 & 1)]
        t.elements, t.frames = reload & 0xFFFF, t.frames - 1
        conditions = _FRAME | (_LAST if t.frames == 1 else 0)
        if t.frames > 0:
            _read_globals(s, t)
            if t.guarded_frames < NEVER or conditions & t.conditions >> 1:
                races.guard(s, t)
            if not t.elements:
                transfers.refuse(s, channel, NO_ELEMENTS, 0, 0)
        else:
            conditions |= _BLOCK
            t.frames = reload >> 16
            _end_block(s, channel, at)
        _signal(s, channel, conditions, at)
    _go_on(s, channel, at)


@inline
def _end_block(s: State, channel: int, at: int) -> None:
    t = s.transfers[channel]
    if s.active >> channel & 1:
        transfers.drop(s, channel, at)
    if t.options & 3 != _AUTOINIT:
        t.options &= ~3
        return
    _reload(s, t.source, t.options >> 28 & 3)
    _reload(s, t.target, t.options >> 30)
    _start(s, channel, at)
    if not _sync_flags(t):
        t.ready_at = at


@inline
def _reload(s: State, side: Side, choice: int) -> None:
    if choice:
        side.address = s.dma_globals[_GBLADDRB if choice == 1 else _GBLADDRC + choice - 2]


def _signal(s: State, channel: int, conditions: int, at: int) -> None:
    """Only enabled conditions last. The interrupt is the rising edge of any of them."""
    t = s.transfers[channel]
    before = t.conditions & t.conditions >> 1 & _CONDITIONS
    raised = conditions & t.conditions >> 1
    t.conditions |= raised
    if raised & (_RDROP | _WDROP):
        _write_control(s, t.pc, channel, t.options & ~3 | 2, at)
    if raised and not before and t.options & _TCINT:
        peripherals.signal(s, _DMA_INT0 + channel, at)


def synchronise(s: State, event: int, at: int) -> None:
    for channel in range(4):
        t = s.transfers[channel]
        flags = _RSYNC_STAT * (t.options >> 14 & 31 == event) | _WSYNC_STAT * (t.options >> 19 & 31 == event)
        dropped = t.conditions & flags
        t.conditions |= flags
        if dropped:
            _signal(s, channel, dropped >> 4, at)
        if flags:
            _go_on(s, channel, at)
