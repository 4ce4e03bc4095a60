"""The interpreter: execute packets, delay slots, calls and interrupts."""

from target_sim.c62x.simulator.chip import control, memory, operations, transfers
from target_sim.c62x.simulator.chip.state import (
    B3,
    B15,
    ENDLESS_IDLE,
    IDLE,
    MAX_FRAMES,
    NEVER,
    ORDINARY,
    PC,
    RETURN,
    SAT,
    SERVICE,
    WORD,
    Edge,
    Node,
    Packet,
    Slot,
    State,
)
from target_sim.jit.subset import call_block, inline, lowest_bit

STOPPED, RETURNED, MISSING, HOT, SERVING = range(5)
"""Why `run` came back."""
ENTRY, INTERRUPT = 1, 2
"""Ops that stand for the branch into the function, and into an interrupt's vector."""
BRANCH_TICKS = 6


def run(s: State) -> int:
    if s.idling:
        _idle(s)
    translated = 0
    while True:
        if not s.packet and not _resolve(s):
            return MISSING
        packet = s.packets[s.packet]
        if packet.kind == RETURN:
            return RETURNED
        if s.cycle >= s.deadline:
            if s.cycle >= s.stop_at:
                return STOPPED
            if _interrupt(s, packet):
                if s.stepping:
                    return STOPPED
                continue
        if packet.kind != ORDINARY:
            if packet.kind == SERVICE and not s.served:
                return SERVING
            s.served = 0
            transfers.catch_up(s)
        elif s.hot_count < NEVER:
            # Translated code that stops in front of a packet wants that one interpreted.
            translated = packet.node and not translated and _run_translated(s, packet)
            if translated:
                translated = s.packet
                continue
            packet.heat += 1
            if packet.heat > s.hot_count:
                return HOT
        translated = 0
        _execute(s, packet)
        if s.stepping:
            return STOPPED


@inline
def _execute(s: State, packet: Packet) -> None:
    packet.count += 1
    for number in range(packet.first_op, packet.first_op + packet.op_count):
        op = s.ops[number]
        if op.is_branch:
            s.shadow = s.tick + BRANCH_TICKS
        if op.predicate and (s.registers[op.predicate] != 0) == op.negated:
            operations.skip(s, op)
        else:
            operations.issue(s, op, 1)
    s.source, s.branch, left = s.packet, 0, packet.cycles
    while left and not s.branch:
        slot = s.queue[s.tick & 7]
        s.tick += 1
        s.cycle += 1
        left -= 1
        if slot.mask:
            _land(s, slot)
    s.packet = 0
    if s.branch:
        packet.extra_cycles -= left
    elif packet.kind == IDLE:
        s.idling = s.source
        control.halt(s)


@inline
def _land(s: State, slot: Slot) -> None:
    mask, slot.mask = slot.mask, 0
    s.landed |= mask
    while mask:
        register = lowest_bit(mask)
        mask &= mask - 1
        if register < PC:
            s.registers[register] = slot.values[register]
        elif register == PC:
            s.branch, s.target = slot.writers[PC], slot.values[PC] & WORD
        elif register == SAT:
            s.saturated = 1
        else:
            control.write_control(s, slot.values[register] >> 32, slot.values[register])


@inline
def _resolve(s: State) -> int:
    """Find the packet that comes next, unless Python has yet to link it."""
    source = s.packets[s.source]
    if s.branch:
        number, previous = source.edge, 0
        while number and (s.edges[number].target != s.target or s.edges[number].branch != s.branch):
            number, previous = s.edges[number].next, number
        edge = s.edges[number]
        if not edge.packet:
            return 0
        if previous:
            s.edges[previous].next, edge.next, source.edge = edge.next, source.edge, number
        s.packet = edge.packet
        edge.count += 1
        follow(s, number)
    else:
        s.packet = source.next
        if s.packet:
            fall_through(s, s.packets[s.packet])
    return s.packet


@inline
def fall_through(s: State, packet: Packet) -> None:
    if not packet.address & 31:
        memory.fetch(s, packet)


@inline
def follow(s: State, number: int) -> None:
    edge = s.edges[number]
    if edge.may_return:
        come_back(s, edge, s.cycle + memory.ahead())
    if edge.may_call:
        enter(s, edge, number, s.cycle + memory.ahead())
    memory.fetch(s, s.packets[edge.packet])


def enter(s: State, edge: Edge, number: int, now: int) -> None:
    """A branch to a function is a call if it has been given a way back; otherwise it is a tail call."""
    back, stack_pointer, top = s.registers[B3], s.registers[B15], s.frames[s.depth]
    elsewhere = edge.function_low < back < edge.function_high and edge.target != edge.function_low
    is_call = back == edge.fall_through or (elsewhere and back != top.return_address)
    if not is_call or s.problem.code or s.depth == MAX_FRAMES - 1:
        return
    edge.calls += 1
    edge.depth += 1
    s.depth += 1
    frame = s.frames[s.depth]
    frame.return_address, frame.edge, frame.entered_at, frame.stack_pointer = back, number, now, stack_pointer


def come_back(s: State, edge: Edge, now: int) -> None:
    if edge.target == s.frames[s.depth].return_address:
        edge.returns += 1
        _leave(s, now)
    elif s.stack_low <= s.registers[B15] <= s.stack_high:
        unwind(s, s.registers[B15], now)


@inline
def _leave(s: State, now: int) -> None:
    if s.depth and not s.problem.code:
        frame = s.frames[s.depth]
        edge = s.edges[frame.edge]
        edge.depth -= 1
        edge.callee_cycles += 0 if edge.depth else now - frame.entered_at
        s.depth -= 1


def unwind(s: State, stack_pointer: int, now: int) -> None:
    """Leave the calls that a longjmp, or the end of the run, has passed over."""
    while s.depth and s.frames[s.depth].stack_pointer < stack_pointer and not s.problem.code:
        _leave(s, now)


def _drain(s: State) -> None:
    for _ in range(BRANCH_TICKS - 1):
        _land(s, s.queue[s.tick & 7])
        s.tick += 1


def _interrupt(s: State, packet: Packet) -> int:
    """Take an interrupt in front of a packet, if one is due (SPRU189F 8.4)."""
    transfers.catch_up(s)
    control.refresh(s)
    due = s.ifr & s.ier
    if not due or not s.mode & control.INTERRUPTIBLE or s.cycle < s.interrupt_at or s.tick < s.shadow:
        return 0
    _drain(s)
    s.ifr &= ~(due & -due)
    s.irp, s.csr = packet.address, s.csr & ~control.GIE | control.PGIE
    s.packet, s.source, s.branch, s.target = 0, 0, INTERRUPT, s.istp + 32 * lowest_bit(due)
    s.cycle += s.interrupts.overhead_cycles
    control.refresh(s)
    return 1


def _idle(s: State) -> None:
    """No branch has ended an IDLE, so an enabled interrupt's flag must, even with GIE clear."""
    packet, start = s.packets[s.idling], s.cycle
    transfers.catch_up(s)
    while not s.ifr & s.ier and s.cycle < s.stop_at:
        if s.next_event == NEVER or not s.ier & control.MASKABLE:
            control.fail(s, ENDLESS_IDLE, packet.address, 0, 0, 0, 0)
        else:
            s.cycle = max(s.cycle, min(s.next_event + 1, s.stop_at))
            transfers.advance(s, s.cycle)
    if s.ifr & s.ier:
        s.cycle, s.idling = max(s.cycle, s.interrupt_at), 0
    packet.extra_cycles += s.cycle - start
    s.wait_cycles += s.cycle - start
    control.log(s, -1, start, s.cycle, 0, 0, 0)


@inline
def _run_translated(s: State, packet: Packet) -> int:
    """Hand the results in flight to translated code, if there is some for them, and take them back after."""
    number = packet.node
    while number and not _hand_over(s, s.nodes[number]):
        number = s.nodes[number].next
    if not number:
        return 0
    for delay in range(BRANCH_TICKS - 1):
        s.queue[s.tick + delay & 7].mask = 0
    node = s.nodes[call_block(s.nodes[number].code, s)]
    for position in range(node.item_count):
        item = s.items[node.first_item + position]
        live = item.certain or s.in_flight_flags[position]
        value = s.in_flight_values[position] if item.value < 0 else item.value
        operations.post(s, s.ops[item.writer], item.register, value, item.delay, live)
    s.packet, s.shadow = node.packet, s.tick + node.shadow
    return 1


@inline
def _hand_over(s: State, node: Node) -> int:
    if node.mode != s.mode or node.shadow != max(0, s.shadow - s.tick):
        return 0
    unmatched = 0
    for delay in range(BRANCH_TICKS - 1):
        unmatched += int.bit_count(s.queue[s.tick + delay & 7].mask)
    for position in range(node.item_count):
        item = s.items[node.first_item + position]
        slot = s.queue[s.tick + item.delay & 7]
        live = slot.mask >> item.register & 1 and slot.writers[item.register] == item.writer
        if item.certain and not live:
            return 0
        s.in_flight_flags[position], s.in_flight_values[position] = live, slot.values[item.register]
        unmatched -= live
    return not unmatched
