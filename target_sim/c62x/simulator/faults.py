"""Puts the model's faults into words."""

from target_sim.c62x import isa
from target_sim.c62x.simulator.chip import edma, state
from target_sim.c62x.simulator.device import Device
from target_sim.engine import Fault, Span

_STARTED = "the transfer started here"
_WAIT = "Wait for the transfer to finish first."
_RACES = {
    state.UNFILLED: "reads {what} before {channel} has filled it",
    state.UNSENT: "overwrites {what} before {channel} has sent it",
    state.OVERWRITTEN: "writes {what}, which {channel} has yet to fill",
}
_WRITE_BACK = "Write the buffer's cache lines back and invalidate them before the transfer starts."
_STALE = {
    state.STALE_READ: (
        "the CPU reads {what} from a stale cache line: a transfer has since written the memory",
        _STARTED,
    ),
    state.STALE_WRITE_BACK: (
        "a stale cache line is written back over {what}, which a transfer has filled",
        _STARTED,
    ),
    state.UNFLUSHED: (
        "{channel} reads stale memory: the newest {what} are still in the cache",
        "they were written here",
    ),
}
_OTHERS = {
    state.ENDLESS_IDLE: (
        "IDLE waits for an interrupt that nothing will raise",
        "Enable one in IER and start its source.",
    ),
    state.PROGRAM_CACHE: (
        "program RAM at {address:#010x} is used while CSR.PCC makes it a cache",
        "Place all code in external memory, or leave PCC at 0.",
    ),
    state.DATA_IN_PROGRAM: (
        "{where} lies in program RAM, which loads and stores cannot reach",
        "Check the pointer. Data and constants belong in data RAM or external memory.",
    ),
    state.L2_IS_CACHE: (
        "{where} lies in the part of L2 that is now cache",
        "Give the board file a larger `caches.l2_cache_bytes`, so that nothing is placed there.",
    ),
    state.NO_REGISTER: (
        "no register that the simulator models lies at {address:#010x}",
        "It has the EMIF, timers, interrupt selector, caches and DMA or EDMA, but no serial or host port.",
    ),
}
_IMPOSSIBLE = {
    state.NO_ELEMENTS: "its element count is 0, so a frame has 0 bytes",
    state.MISALIGNED_TRANSFER: "{where} is not aligned for elements of {size_bytes} bytes",
    state.UNMAPPED_TRANSFER: "there is no memory at {address:#010x}",
    state.UNOWNED_TRANSFER: "it writes {what}, outside every writable buffer",
    state.NARROW_PROGRAM: "program RAM takes only elements of 4 bytes, not {size_bytes}",
}


def channel_name(device: Device, channel: int) -> str:
    if channel == edma.QUICK_CHANNEL:
        return "QDMA"
    return f"{'EDMA' if device.board.caches else 'DMA'} channel {channel}"


def owner(spans: tuple[Span, ...], address: int) -> Span | None:
    return next((s for s in spans if s.kind != "free" and 0 <= address - s.address < s.size_bytes), None)


def stray_read(address: int, spans: tuple[Span, ...]) -> str:
    before = owner(spans, address - 1)
    where = f"past the end of {before.name}" if before else "outside every buffer"
    return f"the transfer that starts here reads {where}, at {address:#010x}"


def _race_fix(device: Device, spans: tuple[Span, ...]) -> str:
    """A transfer that is too long for its buffer races with whatever lies behind that."""
    s = device.state
    met = owner(spans, s.problem.address)
    for number, transfer in enumerate(s.transfers):
        if s.active >> number & 1 and transfer.pc == s.problem.other_pc and s.problem.code != state.UNSENT:
            target, meant = transfer.target, owner(spans, transfer.target.first)
            if meant and meant is not met and target.low <= s.problem.address < target.high:
                return f"It starts in {meant.name}, which has {meant.size_bytes:,} bytes, and runs on: check its size."
    return _WAIT


def explain(device: Device, spans: tuple[Span, ...]) -> Fault:
    problem = device.state.problem
    code, pc, address, size_bytes = problem.code, problem.pc, problem.address, problem.size_bytes
    if code in (state.UNMAPPED, state.UNOWNED):
        return Fault("write" if problem.detail else "read", pc, address=address, size_bytes=size_bytes)
    if code in (state.MISALIGNED, state.STACK_OVERFLOW):
        return Fault(
            "misaligned" if code == state.MISALIGNED else "stack", pc, address=address, size_bytes=size_bytes
        )
    span = owner(spans, address)
    where = f"{address:#010x}" + (f" (byte {address - span.address} of {span.name})" if span else "")
    words = {
        "address": address,
        "size_bytes": size_bytes,
        "where": where,
        "what": f"{size_bytes} byte{'s' * (size_bytes > 1)} at {where}",
        "channel": channel_name(device, problem.detail),
    }
    other, fix = "", ""
    if code in _RACES:
        cause, other, fix = "race: the CPU " + _RACES[code], _STARTED, _race_fix(device, spans)
    elif code in _STALE:
        (cause, other), fix = _STALE[code], _WRITE_BACK
    elif code in _OTHERS:
        cause, fix = _OTHERS[code]
    elif code == state.TWO_WRITES:
        cause, other, fix = _two_writes(problem.detail), "the other one issued here", "Move one by a cycle."
    elif code == state.BUSY_CHANNEL:
        cause, other, fix = "race: {channel} is set up again while it is still running", _STARTED, _WAIT
    elif code == state.BAD_LINK:
        cause = "impossible transfer: {channel} links to {address:#010x}, where no set of 24 bytes starts"
    else:
        cause = _impossible(device, code, device.state.transfers[problem.detail])
    related = [(problem.other_pc, other)] if other else []
    return Fault("other", pc, cause=cause.format(**words), fix=fix, related=related)


def _two_writes(register: int) -> str:
    if register == state.PC:
        return "two branches are taken in one cycle"
    name = isa.REGISTERS[register] if register < state.PC else "a control register"
    return f"two writes land on {name} in one cycle, which leaves it undefined"


def _impossible(device: Device, code: int, transfer: state.Transfer) -> str:
    channel = channel_name(device, transfer.channel)
    if code == state.BAD_OPTIONS:
        rules = (
            "PRI must be 1 or 2, ESIZE 0 to 2, and a 2D transfer cannot be indexed"
            if device.board.caches
            else "ESIZE must be 0 to 2, and split mode needs a serial port, which is not modelled"
        )
        return f"impossible transfer on {channel}, with options {transfer.options:#010x}: {rules}"
    if code == state.NO_ELEMENTS:
        return f"impossible transfer on {channel}: {_IMPOSSIBLE[code]}"
    left = transfer.elements + max(transfer.frames - 1, 0) * transfer.frame_elements
    total_bytes = transfer.moved_bytes + left * transfer.size_bytes
    route = f"from {transfer.source.first:#010x} to {transfer.target.first:#010x}"
    after = f"after {transfer.moved_bytes} bytes " if transfer.moved_bytes else ""
    return f"impossible transfer of {total_bytes} bytes {route} on {channel}: {after}{_IMPOSSIBLE[code]}"
