"""What the CPU must keep away from while transfers run.

That includes bytes that have moved, until the CPU can tell so: touching them works only by luck.
"""

from target_sim.c62x.simulator.chip.control import fail
from target_sim.c62x.simulator.chip.state import (
    OVERWRITTEN,
    UNFILLED,
    UNSENT,
    Op,
    Side,
    State,
    Transfer,
    Window,
)
from target_sim.jit.subset import inline, lowest_bit


@inline
def _overlaps(side: Side, address: int, size_bytes: int) -> bool:
    return side.low < address + size_bytes and address < side.high


@inline
def show_progress(t: Transfer) -> None:
    """What has moved so far is the CPU's again."""
    t.source.seen, t.target.seen = t.source.address, t.target.address
    t.seen_elements, t.seen_frames = t.elements, t.frames


def guard(s: State, t: Transfer) -> None:
    """Bound what is left of the frames that the CPU can race with."""
    show_progress(t)
    _bound(s, t, t.source)
    _bound(s, t, t.target)


def _bound(s: State, t: Transfer, side: Side) -> None:
    last = side.address + (t.elements - 1) * side.step
    low, high = min(side.address, last), max(side.address, last)
    more = min(t.frames, t.guarded_frames) - 1
    if more > 0:
        within = (t.frame_elements - 1) * side.step
        across = (more - 1) * (within + side.jump)
        low = min(low, last + side.jump + min(0, within) + min(0, across))
        high = max(high, last + side.jump + max(0, within) + max(0, across))
    side.low, side.high = low, high + t.size_bytes if t.guarded_frames else low


def _still_to_move(s: State, t: Transfer, side: Side, address: int, size_bytes: int) -> int:
    first, elements, stride = side.seen, t.seen_elements, max(side.step, -side.step)
    for _ in range(min(max(t.seen_frames, 1), t.guarded_frames)):
        if elements:
            last = first + (elements - 1) * side.step
            low = min(first, last)
            if low < address + size_bytes and address < max(first, last) + t.size_bytes:
                past_element = (address + size_bytes - 1 - low) % max(stride, 1)
                if past_element < t.size_bytes + size_bytes - 1:
                    return 1
            first = last + side.jump
        elements = t.frame_elements
    return 0


@inline
def check_race(s: State, op: Op, address: int) -> None:
    active = s.active
    while active:
        t = s.transfers[lowest_bit(active)]
        active &= active - 1
        if _overlaps(t.target, address, op.size_bytes):
            _check_side(s, op, address, t, t.target, OVERWRITTEN if op.is_store else UNFILLED)
        if op.is_store and _overlaps(t.source, address, op.size_bytes):
            _check_side(s, op, address, t, t.source, UNSENT)


def _check_side(s: State, op: Op, address: int, t: Transfer, side: Side, code: int) -> None:
    if _still_to_move(s, t, side, address, op.size_bytes):
        fail(s, code, op.address, address, op.size_bytes, t.channel, t.pc)


def find_clear(s: State, op: Op, address: int, line_bytes: int) -> None:
    """Find the part of an instruction's window, round an address, that shares no line with a transfer."""
    window, active = op.window, s.active
    window.clear_low, window.clear_high = window.low, window.low + (window.size_bytes & -op.size_bytes)
    window.epoch = s.epoch
    while active:
        t = s.transfers[lowest_bit(active)]
        active &= active - 1
        _keep_clear(window, t.target, address, line_bytes)
        if op.is_store:
            _keep_clear(window, t.source, address, line_bytes)


@inline
def _keep_clear(window: Window, side: Side, address: int, line_bytes: int) -> None:
    if address < side.low:
        window.clear_high = min(window.clear_high, side.low & -line_bytes)
    else:
        window.clear_low = max(window.clear_low, side.high + line_bytes - 1 & -line_bytes)
