"""Translated code against the interpreter, on seeded random programs."""

import random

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
    lines = [" MV A4, A7", " MV B4, B7", " MV A4, B6", " MVKL 0x00075050, B0", " MVKH 0x00075050, B0"]
    lines += [" MVC B0, AMR", " MVK 200, B0"]
    lines += [f" ADDK 256, {name}\n CLR {name}, 0, 7, {name}" for name in ("A6", "A7", "B6", "B7")]
    for number in range(packets):
        lines += [f"p{number}:", random_packet(rng, seed % 8 == 7 and rng.random() < 0.2)]
        if rng.random() < 0.25:
            predicate = rng.choice(("", "!")) + isa.REGISTERS[rng.choice(PREDICATES)]
            lines.append(f" [{predicate}] B p{rng.randint(number + 1, packets)}")
        if rng.random() < 0.2:
            lines.append(f" NOP {rng.randint(1, 7)}")
    lines += [f"p{packets}: NOP 5", " [B0] SUB B0, 1, B0", " [B0] B p0", random_packet(rng, False), " NOP 9"]
    lines += [" MVC CSR, B0", " ZERO B3", " MVC B3, AMR"]
    lines += [f" STW {name}, *+A7[{n}]" for n, name in enumerate(isa.REGISTERS) if name != "A3"]
    return "\n".join([" MV B3, A3", *lines, " MV A3, B3"])


@pytest.mark.parametrize("seed", range(32))
def test_random_programs_agree(assemble, both_paths, seed):
    board, on_chip = ("c6211", "l2") if seed % 4 == 2 else ("c6201", "idram")
    place = {".text": "sdram"} if seed % 5 == 4 else {}
    program = assemble(random_program(seed), board, place=place)
    arrays = np.random.default_rng(seed).integers(-(2**31), 2**31, (3, 256), np.int32)
    regions = {0: on_chip, 1: ("sdram", "sbsram", "async")[seed % 3], 2: on_chip}
    run = both_paths(program, *arrays, place=regions, hot_count=5 + seed)
    assert "two writes" in run and seed % 8 == 7 if isinstance(run, str) else run.cycles > 4000
