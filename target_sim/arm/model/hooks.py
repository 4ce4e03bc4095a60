"""What Unicorn calls. Each block adds an entry to a trace, which the pipelines consume in batches."""

from typing import Any

from unicorn import UC_PROT_READ, UC_PROT_WRITE

from target_sim.arm.model import branches, pipeline
from target_sim.arm.model.views import (
    bytes_at,
    core_at,
    longs_at,
    program_at,
    read_at,
    read_register,
    step_at,
    stop_emulator,
    tracer_at,
    words_at,
)
from target_sim.arm.records import (
    ADDRESS_WORD,
    BLOCK_WORD,
    EXECUTABLE,
    PAGE_BITS,
    READ_ONLY,
    TOUCHED,
    TRACE_WORDS,
    WORD_MASK,
    ZERO_WORD,
    Compute,
    Stop,
)
from target_sim.jit.subset import inline


@inline
def _note(tracer: Any, stop: int, address: int, detail: int) -> None:
    if not tracer.stop:
        tracer.stop, tracer.stop_address, tracer.stop_detail = stop, address, detail


@inline
def _flags(a: int, b: int, carry: int) -> int:
    """NZCV of a + b + carry, in the top four bits."""
    total = a + b + carry
    overflow = ((a ^ total) & (b ^ total)) >> 31 & 1
    return (total & 1 << 31) | (total & WORD_MASK == 0) << 30 | (total >> 32) << 29 | overflow << 28


@inline
def _compute(tracer: Any, step: Any, a: int, b: int, stores: int) -> int:
    compute, constant = step.compute, step.constant
    if compute == Compute.LOAD or compute == Compute.SIGNED_LOAD or compute == Compute.FORWARD:
        for index in range(step.since, stores):
            stored = tracer.store_addresses[index & 63]
            if stored < a + constant and a < stored + tracer.store_sizes[index & 63]:
                _note(tracer, Stop.ALIAS, step.address, 0)
        if compute == Compute.FORWARD:
            return b
        value = words_at(tracer.memory + a)[0] << 64 - 8 * constant
        return value >> 64 - 8 * constant & (
            -1 if compute == Compute.SIGNED_LOAD else (1 << 8 * constant) - 1
        )
    if compute == Compute.FIELD:
        return a >> constant & (1 << step.since) - 1
    if compute == Compute.SIGNED_FIELD:
        return a << 64 - constant - step.since >> 64 - step.since
    if compute == Compute.AND:
        return a & b
    if compute == Compute.OR:
        return a | b
    if compute == Compute.XOR:
        return a ^ b
    if compute == Compute.MULTIPLY:
        return a * b
    if compute == Compute.ROTATE:
        return a >> constant | a << 32 - constant
    if compute == Compute.ADD_FLAGS:
        return _flags(a, b, 0)
    if compute == Compute.SUBTRACT_FLAGS:
        return _flags(a, b ^ WORD_MASK, 1)
    if compute == Compute.PASSES:
        return constant >> (a >> 28) & 1
    if compute == Compute.STORE:
        tracer.store_addresses[step.since & 63], tracer.store_sizes[step.since & 63] = a, constant
    elif a < tracer.stack_low:  # Compute.STACK
        tracer.stack_low = a
        if a < tracer.stack_limit:
            _note(tracer, Stop.STACK, step.address, a)
    return 0


@inline
def _run(uc: int, tracer: Any, program: Any, entry: int) -> None:
    """Runs an address program; see `addresses.py`."""
    words = words_at(entry)
    for index in range(program.first_read, program.last_read):
        read = read_at(tracer.reads, index)
        read_register(uc, read.register, entry + 4 * read.word)
    stores = 0
    for index in range(program.first_step, program.last_step):
        step = step_at(tracer.steps, index)
        a, b = words[step.a], words[step.b]
        if step.compute == Compute.LINEAR:
            words[step.word] = a * step.a_scale + b * step.b_scale + step.constant
        else:
            a_value, b_value = a + step.a_scale & WORD_MASK, b + step.b_scale & WORD_MASK
            words[step.word] = _compute(tracer, step, a_value, b_value, stores)
            stores = step.since + 1 if step.compute == Compute.STORE else stores


def drain(address: int, next_address: int) -> int:
    """Times what the trace holds, given where the code went next. Gives what stopped it, if anything did."""
    tracer = tracer_at(address)
    if tracer.cursor > tracer.trace:
        tracer.last_block = words_at(tracer.entry)[BLOCK_WORD]
    words_at(tracer.cursor)[ADDRESS_WORD] = next_address
    stop = 0
    for index in range(tracer.core_count):
        core = core_at(longs_at(tracer.cores)[index])
        pipeline.run(core, tracer.trace, tracer.cursor)
        if next_address == tracer.exit_address and not core.stop:
            branches.unwind(core, 0, core.retired)
        stop = stop if stop else core.stop
    tracer.cursor = tracer.trace
    return stop


def _prepare(address: int, pc: int) -> None:
    """The rare part of `on_block`."""
    tracer = tracer_at(address)
    if tracer.stop:
        return
    stop = drain(address, pc)
    if stop or tracer.bytes_left < 0:
        _note(tracer, stop if stop else Stop.PAUSE, pc, 0)
    elif pc == tracer.service_address and not tracer.served:
        _note(tracer, Stop.SERVICE, pc, 0)
    tracer.served = 0


def on_block(uc: int, pc: int, size_bytes: int, address: int) -> None:
    size_bytes &= WORD_MASK  # Unicorn passes 32 bits
    tracer = tracer_at(address)
    number = words_at(tracer.slots)[pc - tracer.code_start >> 1]
    program = program_at(tracer.programs, number)
    if program.size_bytes != size_bytes:
        _note(tracer, Stop.DECODE, pc, size_bytes)
    elif tracer.cursor - tracer.trace > 4 * TRACE_WORDS or pc == tracer.service_address:
        _prepare(address, pc)
    entry = tracer.cursor
    if not tracer.stop:
        words = words_at(entry)
        words[BLOCK_WORD], words[ADDRESS_WORD], words[ZERO_WORD] = number, pc, 0
        _run(uc, tracer, program, entry)
    if tracer.stop:
        tracer.stop_block = pc
        tracer.late = tracer.last_late = 0
        stop_emulator(uc)
        return
    tracer.bytes_left -= size_bytes
    tracer.entry, tracer.cursor = entry, entry + 4 * program.words
    tracer.late, tracer.last_late = program.first_late, program.last_late


def on_instruction(uc: int, pc: int, _size_bytes: int, address: int) -> None:
    """For the few instructions whose addresses cannot be known when their block starts."""
    tracer = tracer_at(address)
    while tracer.late < tracer.last_late:
        program = program_at(tracer.late_programs, tracer.late)
        if program.address > pc:
            return
        if program.address == pc:
            _run(uc, tracer, program, tracer.entry)
        tracer.late += 1


def on_page(_uc: int, page_address: int, _access: int, result: int, address: int) -> int:
    """Fills Unicorn's TLB. Its stores are thirty times faster to pages that it knows hold no code."""
    tracer = tracer_at(address)
    pages, page = bytes_at(tracer.pages), page_address >> PAGE_BITS
    if not pages[page] & TOUCHED:
        pages[page] |= TOUCHED
        words_at(tracer.touched)[tracer.touched_count] = page
        tracer.touched_count += 1
    longs_at(result)[0] = page_address
    words_at(result)[2] = (UC_PROT_READ | UC_PROT_WRITE) ^ pages[page] & (READ_ONLY | EXECUTABLE)
    return 1


EXPORTS = (drain, on_block, on_instruction, on_page)
