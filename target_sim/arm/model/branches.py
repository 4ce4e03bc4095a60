"""Branch prediction, and the counts of jumps, calls and returns."""

from typing import Any

from target_sim.arm.model.views import bytes_at, edge_at, frame_at, words_at
from target_sim.arm.records import MAX_CALL_DEPTH, MAX_EDGES, Flow
from target_sim.engine import Edge
from target_sim.jit.subset import inline

_SEARCH_FRAMES = 64
"""How many calls a return may skip, as `longjmp` does, and still be recognised."""


@inline
def predict(core: Any, block: Any, target: int) -> bool:
    """Whether the front end guessed where the block goes next. It learns from the answer."""
    taken = target != block.end
    right = True
    if block.conditional:
        counters = bytes_at(core.counters)
        index = (block.branch_address >> 1 ^ block.branch_address >> 9 ^ core.history) & core.counter_mask
        # A counter of 0 has not been used: then backward branches are guessed taken.
        count = counters[index] if counters[index] else 3 if block.backward else 2
        right = (count > 2) == taken
        counters[index] = min(count + 1, 4) if taken else max(count - 1, 1)
        core.history = (core.history << 1 | taken) & core.history_mask
    if taken and block.flow >= Flow.INDIRECT_CALL:
        right &= _predict_target(core, block, target)
    return right


def _predict_target(core: Any, block: Any, target: int) -> bool:
    if block.flow == Flow.RETURN:
        return core.returns_held > 0 and frame_at(core.frames, core.depth).return_address == target
    index = (block.branch_address >> 1 ^ core.target_history) & core.target_mask
    guess = words_at(core.targets)[index]
    words_at(core.targets)[index] = target
    core.target_history = (core.target_history << 2 ^ target >> 2 ^ target >> 6) & core.target_history_mask
    return guess == target


def _find_edge(core: Any, source: int, target: int) -> int:
    slots = words_at(core.edge_slots)
    slot = (source * 31 + target >> 1) & 2 * MAX_EDGES - 1
    while slots[slot]:
        edge = edge_at(core.edges, slots[slot])
        if edge.source == source and edge.target == target:
            return slots[slot]
        slot = slot + 1 & 2 * MAX_EDGES - 1
    if core.edge_count == MAX_EDGES - 1:
        return 0  # a row that is never reported
    core.edge_count += 1
    slots[slot] = core.edge_count
    edge = edge_at(core.edges, core.edge_count)
    edge.source, edge.target = source, target
    return core.edge_count


@inline
def follow(core: Any, block: Any, target: int, now: int) -> None:
    """Counts a taken branch."""
    if block.edge_target != target:
        block.edge, block.edge_target = _find_edge(core, block.branch_address, target), target
    edge_at(core.edges, block.edge).count += 1
    if block.flow != Flow.JUMP:
        _call_or_return(core, block, target, now)


def _call_or_return(core: Any, block: Any, target: int, now: int) -> None:
    edge = edge_at(core.edges, block.edge)
    if block.flow <= Flow.INDIRECT_CALL:
        edge.kind = Edge.CALL
        core.returns_held = min(core.returns_held + 1, core.return_stack)
        if core.depth < MAX_CALL_DEPTH - 1:
            core.depth += 1
            frame = frame_at(core.frames, core.depth)
            frame.return_address, frame.edge, frame.start = block.end, block.edge, now
            edge.open += 1
        return
    if block.flow == Flow.RETURN:
        core.returns_held = max(core.returns_held - 1, 0)
    for skipped in range(min(core.depth + 1, _SEARCH_FRAMES)):
        depth = core.depth - skipped
        if frame_at(core.frames, depth).return_address == target:
            edge.kind = Edge.RETURN
            unwind(core, depth, now)
            return


def unwind(core: Any, depth: int, now: int) -> None:
    """Ends the call at `depth` and those within it. Frame 0 is the call from Python."""
    while core.depth >= max(depth, 1):
        frame = frame_at(core.frames, core.depth)
        edge = edge_at(core.edges, frame.edge)
        edge.open -= 1
        if not edge.open:
            edge.cycles += now - frame.start
        core.depth -= 1
