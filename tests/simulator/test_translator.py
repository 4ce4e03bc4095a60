"""Translated code against the interpreter, on seeded random programs."""

import random
import re
import signal
import threading

import numpy as np
import pytest

from target_sim.c62x import isa
from target_sim.c62x.disassembler import format_instruction
from target_sim.c62x.instruction import Address, Instruction
from target_sim.c62x.packets import find_conflict

COMPUTING = [f for f in isa.FORMS if f.kind == "compute" and f.mnemonic != "MVC"]
MOVING = [f for f in isa.FORMS if f.size_bytes and not f.side_b_only]
PREDICATES = (1, 2, 17, 18)
# By delay slots, on either side. Registers 6 and 7 are pointers, and B0 counts the trips.
RESULTS = {0: (1, 2, 4, 5, 8, 9), 1: (10, 11), 4: (12, 13)}
# The pointers go round blocks of 256 bytes. At the end every register is stored.
START = [" MV A4, A7", " MV B4, B7", " MV A4, B6", " LOAD 0x00075050, B0", " MVC B0, AMR"]
START += [f" ADDK 256, {name}\n CLR {name}, 0, 7, {name}" for name in ("A6", "A7", "B6", "B7")]
END = [" MVC CSR, B0", " ZERO B3", " MVC B3, AMR"]
END += [*(f" STW {name}, *+A7[{n}]" for n, name in enumerate(isa.REGISTERS) if name != "A3"), " MV A3, B3"]


def random_instruction(rng, reckless):
    form = rng.choice(MOVING if rng.random() < 0.3 else COMPUTING)
    side, cross = rng.getrandbits(1), form.can_cross and rng.random() < 0.3
    operands = []
    for operand in form.operands:
        file = 16 * (rng.getrandbits(1) if form.size_bytes else side ^ (cross and operand.cross))
        if operand.type == "address":
            modify = form.size_bytes == 4 and rng.random() < 0.7
            base, post = 16 * side + rng.choice((6, 7)), modify and rng.random() < 0.5
            operands.append(Address(base, rng.randrange(32), False, rng.random() < 0.5, modify, post))
        elif operand.type == "constant":
            operands.append(rng.randint(*operand.limits))
        elif operand.type == "long":
            operands.append(file + rng.choice((4, 8)))
        elif operand.name == "dst":
            operands.append(file + rng.choice(RESULTS[0 if reckless else form.delay_slots]))
        else:
            operands.append(file + rng.randrange(14))
    predicate = rng.choice(PREDICATES) if rng.random() < 0.4 else None
    return Instruction(form, tuple(operands), side, cross, predicate, bool(predicate and rng.getrandbits(1)))


def random_packet(rng, reckless):
    packet = []
    for _ in range(rng.choice((1, 2, 4, 12))):
        more = random_instruction(rng, reckless)
        shared = {write for each in packet for write in each.writes()} & set(more.writes())
        if len(packet) < 7 and not find_conflict([*packet, more]) and (reckless or not shared):
            packet.append(more)
    return " " + "\n|| ".join(map(format_instruction, packet))


def random_program(seed, packets=24):
    """A loop with forward branches that overlap. One in eight may well write a register twice."""
    rng = random.Random(seed)
    lines = [*START, " MVK 200, B0"]
    for number in range(packets):
        lines += [f"p{number}:", random_packet(rng, seed % 8 == 7 and rng.random() < 0.2)]
        if rng.random() < 0.25:
            predicate = rng.choice(("", "!")) + isa.REGISTERS[rng.choice(PREDICATES)]
            lines.append(f" [{predicate}] B p{rng.randint(number + 1, packets)}")
        if rng.random() < 0.2:
            lines.append(f" NOP {rng.randint(1, 7)}")
    lines += [f"p{packets}: NOP 5", " [B0] SUB B0, 1, B0", " [B0] B p0", random_packet(rng, False), " NOP 9"]
    return "\n".join([" MV B3, A3", *lines, *END])


@pytest.mark.parametrize("seed", range(32))
def test_random_programs_agree(assemble, both_paths, seed):
    board, on_chip = ("c6211", "l2") if seed % 4 == 2 else ("c6201", "idram")
    place = {".text": "sdram"} if seed % 5 == 4 else {}
    program = assemble(random_program(seed), board, place=place)
    arrays = np.random.default_rng(seed).integers(-(2**31), 2**31, (3, 256), np.int32)
    regions = {0: on_chip, 1: ("sdram", "sbsram", "async")[seed % 3], 2: on_chip}
    run = both_paths(program, *arrays, place=regions, hot_count=5 + seed)
    assert "two writes" in run and seed % 8 == 7 if isinstance(run, str) else run.cycles > 4000


def random_loop(seed):
    """One to three packets that go round as a pipelined kernel does, with a branch in each trip."""
    rng = random.Random(seed)
    packets = [random_packet(rng, False) for _ in range(1 + seed % 3)]
    packets = [re.sub(r".*\.[SL]2.*\n?", "", packet).lstrip("| ") or "NOP" for packet in packets]
    trip = [f"{packets[0].rstrip()}\n|| [B0] B .S2 again\n|| [B0] SUB .L2 B0, 1, B0", *packets[1:]]
    prologue = [" B again" + "\n NOP" * (len(trip) - 1)] * (6 // len(trip) - 1)
    return [*prologue, "again:", *(f" {packet.rstrip()}" for packet in trip), " NOP 9"]


def random_transfers(seed, edma):
    """Two that run beside the program: one from `A8` to `B8`, and one from `A10` to `B10`."""
    rng, lines = random.Random(seed), []
    for channel, (source, target) in enumerate((("A8", "B8"), ("A10", "B10"))):
        size, frames, elements = rng.randrange(3), rng.randint(1, 4), rng.randint(200, 500)
        if edma:
            registers = {4: source, 8: frames * elements, 12: target, 32: 0x41200000 | size << 27}
        else:
            count, priority = frames << 16 | elements, rng.random() < 0.2
            registers = {40 - 64 * channel + 4 * channel: count, 16: source, 24: target, 32: count}
            registers[0] = 0x51 | size << 8 | channel << 12 | priority << 24
        for offset, value in registers.items():
            at = (0x02000000 if edma else 0x01840000 + 64 * channel) + offset
            lines.append(f" PUT {value}, {at}" if isinstance(value, str) else f" SETTO {at}, {value}")
    return lines


@pytest.mark.parametrize("seed", range(24))
def test_random_loops_beside_transfers_agree(assemble, both_paths, seed):
    board, on_chip = ("c6211", "l2") if seed % 4 == 2 else ("c6201", "idram")
    lines = [*random_transfers(seed, board == "c6211"), " MV B3, A3", *START, " MVK 2000, B0"]
    program = assemble("\n".join([*lines, *random_loop(seed), *END]), board)
    small, large = np.random.default_rng(seed).integers(-(2**31), 2**31, (2, 4, 2000), np.int32)
    external = ("sdram", "sbsram", "async", "sdram", "sdram")[seed % 5]
    regions = [
        on_chip,
        external if seed % 7 == 0 else on_chip,
        on_chip,
        None,
        external,
        on_chip,
        on_chip,
        "sdram",
    ]
    place = {position: region for position, region in enumerate(regions) if region}
    run = both_paths(program, *small[:3, :256], 0, *large, place=place, hot_count=50)
    assert run.details["transfers"]["count"] == 2


def test_a_repeated_call_is_translated_sooner(assemble):
    body = " MVK 999, B0\nnext:\n" + " ADD A4, 1, A4\n" * 120 + " [B0] B next\n SUB B0, 1, B0\n NOP 4"
    machine, translated = assemble(body).boot(), []
    for _ in range(3):
        assert machine.call("f", 0).result == 120_000
        translated.append(any(machine._engine._translator.heads.values()))
    assert translated == [False, False, True]


def test_ctrl_c_stops_an_endless_loop_and_leaves_the_program_usable(assemble):
    program = assemble(" MV A4, A1\nagain: [A1] B again\n NOP 5")
    threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        program.call("f", 1, max_cycles=10**12)
    assert program.call("f", 0).cycles == 13
