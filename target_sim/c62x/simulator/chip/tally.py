"""Moves a call's counts out of the records into one table, and leaves them clear for the next."""

from target_sim.c62x.simulator.chip import cpu, memory
from target_sim.c62x.simulator.chip.control import close_windows
from target_sim.c62x.simulator.chip.spans import settle
from target_sim.c62x.simulator.chip.state import NEVER, Op, State
from target_sim.jit.subset import inline, lowest_bit

COLUMNS = 7
PACKET, OP, EDGE, SPAN = range(4)
"""A row holds one of these, the record's index, and five counts."""


def gather(s: State) -> int:
    """Gives the number of rows."""
    cpu.unwind(s, NEVER, s.cycle)
    spread(s)
    close_windows(s)
    s.row_count = s.instructions = 0
    for number in range(1, s.packet_count):
        packet = s.packets[number]
        if packet.count or s.problem.code:
            _row(s, PACKET, number, packet.count, packet.extra_cycles, 0, 0, 0)
            s.instructions += packet.count * packet.instructions
            packet.total += packet.count
            packet.count = packet.extra_cycles = 0
            for index in range(packet.first_op, packet.first_op + max(packet.op_count, 1)):
                _gather_op(s, s.ops[index])
    for number in range(1, s.edge_count):
        edge = s.edges[number]
        if edge.count:
            _row(s, EDGE, number, edge.count, edge.calls, edge.returns, edge.callee_cycles, 0)
            edge.total += edge.count
            edge.count = edge.calls = edge.returns = edge.callee_cycles = edge.depth = 0
    _gather_spans(s)
    for number in range(8):
        s.queue[number].mask = 0
    return s.row_count


def spread(s: State) -> None:
    """Give the counts of translated paths to their packets and edges."""
    for position in range(s.step_count):
        step = s.steps[s.step_count - position]
        if step.count:
            s.steps[step.previous].count += step.count
            s.packets[step.packet].count += step.count
            s.packets[step.packet].extra_cycles += step.count * step.extra_cycles
            s.edges[step.edge].count += step.count
            step.count = 0


@inline
def _gather_op(s: State, op: Op) -> None:
    if op.size_bytes:
        memory.settle_op(s, op)
        op.window.size_bytes = 0
    stalls = op.stalls
    if stalls[0] | stalls[1] | stalls[2] | stalls[3] | op.stray:
        _row(s, OP, op.number, stalls[0], stalls[1], stalls[2], stalls[3], op.stray)
        stalls[0] = stalls[1] = stalls[2] = stalls[3] = op.stray = 0


@inline
def _gather_spans(s: State) -> None:
    active = s.active
    while active:
        t = s.transfers[lowest_bit(active)]
        active &= active - 1
        settle(s, t.source.window, t.size_bytes, 2)
        settle(s, t.target.window, t.size_bytes, 3)
        t.source.window.size_bytes = t.target.window.size_bytes = t.source.window.span = (
            t.target.window.span
        ) = 0
    for number in range(s.span_count):
        span = s.spans[number]
        moved = span.moved_bytes
        if moved[0] | moved[1] | moved[2] | moved[3] | span.stall_cycles:
            _row(s, SPAN, number, moved[0], moved[1], span.stall_cycles, moved[2], moved[3])
            moved[0] = moved[1] = moved[2] = moved[3] = span.stall_cycles = 0


def _row(
    s: State, kind: int, index: int, first: int, second: int, third: int, fourth: int, fifth: int
) -> None:
    at, cells = COLUMNS * s.row_count, s.tally
    cells[at], cells[at + 1], cells[at + 2], cells[at + 3] = kind, index, first, second
    cells[at + 4], cells[at + 5], cells[at + 6] = third, fourth, fifth
    s.row_count += 1
