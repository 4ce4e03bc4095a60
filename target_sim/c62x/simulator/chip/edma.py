"""The C6211's EDMA and QDMA: events become transfer requests (SPRU234 chapters 1 and 2)."""

from target_sim.c62x.simulator.chip import transfers
from target_sim.c62x.simulator.chip.control import fail, raise_interrupt
from target_sim.c62x.simulator.chip.state import (
    BAD_LINK,
    BAD_OPTIONS,
    MAX_TRANSFERS,
    NEVER,
    NO_ELEMENTS,
    WORD,
    Side,
    State,
)
from target_sim.jit.subset import inline, lowest_bit

PARAMETERS, PARAMETER_BYTES = 0x01A0_0000, 2048
CONTROLS, QUICK = 0x01A0_FFE0, 0x0200_0000
QUICK_CHANNEL = 16
_PQSR, _CIPR, _CIER, _CCER, _ER, _EER, _ECR, _ESR = range(8)
_OPT, _SRC, _CNT, _DST, _IDX, _RLD = range(6)
_SET_WORDS = 6
_FS, _LINK, _TCINT, _2DD, _2DS = 1, 2, 1 << 20, 1 << 23, 1 << 26
_CHAINED, _EDMA_INT = 0xF00, 8
_ALL_REQUESTS = (1 << MAX_TRANSFERS) - 1


def read(s: State, number: int) -> int:
    if number == _PQSR:
        empty, active = 7, s.active
        while active:
            empty &= ~(1 << (s.transfers[lowest_bit(active)].options >> 29))
            active &= active - 1
        return empty
    if number <= _CIER:
        return s.cipr if number == _CIPR else s.cier
    if number == _CCER:
        return s.ccer | s.eer & ~_CHAINED
    return s.er if number == _ER else s.eer if number == _EER else 0


def write(s: State, pc: int, number: int, value: int, at: int) -> None:
    value &= 0xFFFF
    if number == _CIPR:
        s.cipr &= ~value
    elif number == _CIER:
        if s.cipr & value & ~s.cier:
            raise_interrupt(s, _EDMA_INT, at)
        s.cier = value
    elif number == _CCER:
        s.ccer = value & _CHAINED
    elif number == _EER:
        s.eer = value & ~_CHAINED
    elif number == _ECR:
        s.er &= ~value
    elif number == _ESR:
        s.forced |= value
        while value:
            s.channel_pcs[lowest_bit(value)] = pc
            value &= value - 1
    serve(s, at)


@inline
def is_full(s: State) -> bool:
    return s.active == _ALL_REQUESTS


def write_quick(s: State, pc: int, offset: int, value: int, at: int) -> None:
    """The second set of registers submits a frame, or a whole block if either side is 2D."""
    q = s.quick
    q[offset >> 2 & 7] = value
    if offset & 0x20 and not is_full(s):
        frames = (q[_CNT] >> 16) + 1 if q[_OPT] & (_2DS | _2DD) else 1
        _submit(s, pc, QUICK_CHANNEL, q[_OPT], q[_SRC], q[_DST], frames, q[_CNT] & 0xFFFF, q[_IDX], at)


def serve(s: State, at: int) -> None:
    """Turn events into requests while there is room for them."""
    while not is_full(s) and s.forced | s.er & (s.eer | s.ccer):
        channel = lowest_bit(s.forced | s.er & (s.eer | s.ccer))
        s.forced &= ~(1 << channel)
        s.er &= ~(1 << channel)
        # A null set ends a chain of links.
        if s.parameters[channel * _SET_WORDS + _OPT] | s.parameters[channel * _SET_WORDS + _CNT]:
            _serve_channel(s, channel, channel * _SET_WORDS, at)


@inline
def _serve_channel(s: State, channel: int, first: int, at: int) -> None:
    p = s.parameters
    options, index, pc = p[first + _OPT], p[first + _IDX], s.channel_pcs[channel]
    source, target = p[first + _SRC], p[first + _DST]
    more_frames, elements = p[first + _CNT] >> 16, p[first + _CNT] & 0xFFFF
    by_element = not options & (_2DS | _2DD | _FS)
    whole = options & _FS and options & (_2DS | _2DD)
    moved = min(elements, 1) if by_element else elements
    last = whole or (not more_frames and moved == elements)
    frames = more_frames + 1 if whole else 1
    _submit(s, pc, channel, options if last else options & ~_TCINT, source, target, frames, moved, index, at)
    if not last:
        in_frame = moved < elements
        p[first + _SRC] = _update(source, options >> 24 & 7, options, moved, index, in_frame)
        p[first + _DST] = _update(target, options >> 21 & 7, options, moved, index, in_frame)
        reloaded = p[first + _RLD] >> 16 if by_element else elements
        p[first + _CNT] = p[first + _CNT] - 1 if in_frame else more_frames - 1 << 16 | reloaded
    elif options & _LINK:
        link = p[first + _RLD] & 0xFFFF
        if link % 24 or link > PARAMETER_BYTES - 24:
            fail(s, BAD_LINK, pc, PARAMETERS + link, 24, channel, 0)
            return
        for word in range(_SET_WORDS):
            p[first + word] = p[link // 4 + word]


@inline
def _update(address: int, mode: int, options: int, moved: int, index: int, in_frame: int) -> int:
    """An address for the next event (tables 1-6 and 1-7). `mode` has the 2D bit above SUM or DUM."""
    change = moved * transfers.step(mode & 3, 4 >> (options >> 27 & 3), index)
    if mode > 4 or (mode == 3 and not in_frame):
        change = index << 32 >> 48
    return address + change & WORD


def _submit(
    s: State,
    pc: int,
    channel: int,
    options: int,
    source: int,
    target: int,
    frames: int,
    elements: int,
    index: int,
    at: int,
) -> None:
    number = lowest_bit(~s.active)
    t = s.transfers[number]
    t.pc, t.channel, t.options, t.size_bytes = pc, channel, options, 4 >> (options >> 27 & 3)
    t.elements, t.frame_elements, t.frames, t.guarded_frames = elements, elements, frames, NEVER
    s.sequence += 1
    t.order = (options >> 29 << 48) + s.sequence
    _direct(t.source, source, options >> 24 & 7, t.size_bytes, index)
    _direct(t.target, target, options >> 21 & 7, t.size_bytes, index)
    indexed = options >> 24 & 3 == 3 or options >> 21 & 3 == 3
    if not t.size_bytes or not 1 <= options >> 29 <= 2 or (indexed and options & (_2DS | _2DD)):
        transfers.refuse(s, number, BAD_OPTIONS, 0, 0)
    elif not elements:
        transfers.refuse(s, number, NO_ELEMENTS, 0, 0)
    else:
        transfers.begin(s, number)
        transfers.release(s, number, NEVER, at, 0)


@inline
def _direct(side: Side, address: int, mode: int, size_bytes: int, index: int) -> None:
    side.address, side.step = address, transfers.step(mode & 3, size_bytes, index)
    side.jump = side.step + (index << 32 >> 48 if mode > 4 else 0)


def end_frame(s: State, number: int, at: int) -> None:
    t = s.transfers[number]
    t.frames -= 1
    if t.frames:
        t.elements = t.frame_elements
        return
    transfers.drop(s, number, at)
    if t.options & _TCINT:
        code = 1 << (t.options >> 16 & 15)
        s.cipr |= code
        s.er |= code & _CHAINED
        if code & s.cier:
            raise_interrupt(s, _EDMA_INT, at)
    serve(s, at)
