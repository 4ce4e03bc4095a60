"""The addresses that the model works out, against Unicorn's own accesses; and the instruction table's reach."""

import random
import re
from unittest.mock import Mock

import numpy as np
import pytest
import unicorn
from unicorn import arm_const

import target_sim as ts
from target_sim.arm import core, native, records
from target_sim.arm.emulator import Emulator
from target_sim.arm.engine import ArmEngine
from target_sim.arm.isa import analyse
from target_sim.arm.lowering import Lowering
from target_sim.arm.syntax import CONDITIONS, disassemble

SUMS = """add $, $, $|sub $, $, $, lsr #3|rsb $, $, #17|eor $, $, $, ror #9|bic $, $, $|orr $, $, $, asr #30|mvn $, $
    |lsl $, $, #5|lsr $, $, $|mul $, $, $|mla $, $, $, $|mls $, $, $, $|ubfx $, $, #3, #9|sbfx $, $, #20, #7
    |uxtb $, $, ror #8|sxtah $, $, $|movw $, #4321|movt $, #77|rev $, $|adc $, $, $|rrx $, $|vmov $, s1|vmov s1, $
    |cmp $, $|cmn $, #200|adds $, $, $|subs $, $, #1|tst $, #4|lsls $, $, #1|udiv $, $, $|bfi $, $, #2, #5"""
ACCESSES = """ldr $, [r8, #-12]|ldrb $, [r0, r7]|ldrsh $, [r0, r7]
    |ldr $, [r0, r7, lsl #1]|ldrsb $, [r8, #3]!|ldr $, [r8], #8
    |str $, [r8]|strh $, [r0, r7]|strb $, [r8, #1]|str $, [r0, #16]|ldr $, [r0, #16]|ldrd r2, r3, [r8, #8]
    |strd r4, r5, [r8, #-8]!|ldm r8!, {r1, r3, r6}|stmdb r8!, {r2, r4}|ldmdb r8, {r1, r2}|vldr d0, [r8, #-16]
    |vstr s1, [r8, #4]|vldm r8!, {d0-d2}|vstmdb r8!, {s0-s2}|vld1.8 {d0-d2}, [r8], r7|vst2.16 {d0, d2}, [r8]!
    |vld3.8 {d0[1], d1[1], d2[1]}, [r8]!|vld1.32 {d0[], d1[]}, [r8]|vst1.16 {d0[2]}, [r8]"""


def random_body(rng):
    def pick(choices):
        parts = rng.choice(choices.split("|")).strip().split("$")
        text = "".join(f"{part}r{rng.randint(1, 6)}" for part in parts[:-1]) + parts[-1]
        name, _, operands = text.partition(" ")
        if "." in name or rng.random() < 0.7:
            return text
        condition = rng.choice(CONDITIONS)
        return f"it {condition}; {name}{condition} {operands}"

    lines = []
    for _ in range(25):
        lines += [
            pick(SUMS),
            pick(SUMS),
            f"and r7, r{rng.randint(1, 6)}, #0x3c",
            "add r8, r0, r7",
            pick(ACCESSES),
        ]
        lines += ["ldrb r1, [r8]"] * (rng.random() < 0.3) + ["bmi 2f; nop; 2:"] * (rng.random() < 0.2)
    return "\n".join(lines)


def unicorns_accesses(program, data, address):
    """The bytes of `data` that are read and written, in order, as a plain emulator sees them."""
    cpu, found = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_ARM), []
    cpu.mem_map(0, 1 << 20)
    cpu.mem_map(address & -4096, 1 << 16)
    for section in program.image.sections:
        cpu.mem_write(section.address, section.data)
    cpu.mem_write(address, data.tobytes())
    for name, value in {"FPEXC": 1 << 30, "R0": address, "R1": 3, "SP": 1 << 20, "LR": 4096}.items():
        cpu.reg_write(getattr(arm_const, f"UC_ARM_REG_{name}"), value)

    def note(_cpu, kind, at, size, *_):
        found.extend((byte, kind == unicorn.UC_MEM_WRITE) for byte in range(at, at + size))

    kinds = unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE
    cpu.hook_add(kinds, note, begin=address, end=address + data.nbytes)
    cpu.emu_start(program.image.find("f").address, 4096)
    return found, bytes(cpu.mem_read(address, data.nbytes))


def models_accesses(program, data, monkeypatch):
    """The same, read from the trace before the model consumes it; and the address of `data`."""
    found, engines = [], []
    execute, drain = ArmEngine.execute, Emulator.drain

    def read_trace(emulator, next_address):
        words = emulator._trace[: (emulator.tracer["cursor"] - emulator.tracer["trace"]) // 4].tolist()
        while words:
            block = engines[-1]._blocks.all[words[records.BLOCK_WORD] - 1]
            for line, operation in block.code:
                if access := operation.access:
                    word, offset, passes = block.plan.words[line.address]
                    if passes == records.ZERO_WORD or words[passes]:
                        start = words[word] + offset & records.WORD_MASK
                        found.extend((start + n, access.store) for n in range(access.size_bytes))
            words = words[block.plan.size_words :]
        drain(emulator, next_address)

    with monkeypatch.context() as patch:
        patch.setattr(
            ArmEngine, "execute", lambda engine, call: engines.append(engine) or execute(engine, call)
        )
        patch.setattr(Emulator, "drain", read_trace)
        run = program.call("f", data, 3)
    address = next(buffer.address for buffer in run.memory.buffers if buffer.kind == "argument")
    return [item for item in found if 0 <= item[0] - address < data.nbytes], address


@pytest.mark.parametrize("thumb", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_addresses_equal_unicorns(loop, monkeypatch, seed, thumb):
    """Unicorn's memory hook corrupts IT blocks, so Thumb is held against the same source assembled as ARM."""
    body, setup = random_body(random.Random(seed)), "add r0, r0, #64; ldm r0, {r1-r6}; cmp r1, r2"
    before = np.random.default_rng(seed).integers(0, 256, 512, np.uint8)
    data = before.copy()
    ours, address = models_accesses(loop("xu4-a15", body, setup, thumb), data, monkeypatch)
    theirs, after = unicorns_accesses(loop("xu4-a15", body, setup), before, address)
    assert data.tobytes() == after
    assert len(ours) > 200
    assert ours == theirs


@pytest.mark.parametrize("thumb", [False, True])
def test_translated_blocks_cost_what_interpreted_ones_do(loop, board, monkeypatch, thumb):
    body = "\n".join(random_body(random.Random(int(thumb))).splitlines()[:50])
    body += "\nvmla.i16 q2, q3, q4; umlal r1, r2, r3, r4; sdiv r3, r1, r2; pld [r0, #256]; add r0, r0, #64"
    program = loop(board, body, "add r0, r0, #64; ldm r0, {r1-r6}", thumb)
    data = np.random.default_rng(0).integers(0, 256, 1 << 16, np.uint8)

    def outcomes():
        with pytest.raises(ts.KernelError) as overrun:
            program.call("f", data[:4096].copy(), 1000)
        with pytest.raises(ts.KernelError) as endless:
            program.call("f", data.copy(), 1000, max_cycles=9999)
        return str(overrun.value), str(endless.value), program.call("f", data.copy(), 1000).to_dict()

    plain, translate = outcomes(), Mock(wraps=native.translate)
    monkeypatch.setattr(native, "translate", translate)
    monkeypatch.setattr(core, "HOT_TRIPS", 100)
    monkeypatch.setattr(core, "_MAX_TRANSLATED_MICROS", 1000)
    assert outcomes() == plain
    assert translate.called


def test_a_long_block_is_not_translated(loop, a15, monkeypatch):
    """Ctrl-C would have to wait for LLVM."""
    monkeypatch.setattr(native, "translate", translate := Mock())
    monkeypatch.setattr(core, "HOT_TRIPS", 100)
    program = loop(a15, ".rept 100; add r2, r2, r3; .endr")
    assert program.call("f", 0, 1000).cycles == program.call("f", 0, 1000).cycles
    assert not translate.called


SYSTEM = r"mr+c|mcr|cdp|ldc|stc|svc|smc|hvc|bkpt|udf|trap|srs|rfe|cps|eret|wf|sev|hlt|dcps|.*\^"
NOT_ARMV7 = r"swp|fldm|fstm|lda|stl|crc32|sha|aes|vsel|vrint|vcvt[anpm]|vm..nm|v.dot|tt|sg|bl?xns|.*f16"


@pytest.mark.parametrize("thumb", [False, True])
def test_every_user_instruction_has_a_timing_entry(board, thumb):
    lowering, untimed = Lowering(board), set()
    words = np.random.default_rng(0).integers(0, 1 << 32, 6000, np.uint32)
    words[::2] |= 0xE800 if thumb else 0xE000_0000  # more of the long encodings, and of NEON
    for word in words:
        for line in disassemble(word.tobytes(), 0x1000, thumb):
            operation = analyse(line.mnemonic, line.operands, line.condition)
            assert lowering.lower(operation)
            if operation.kind == "unknown" or operation.kind not in board.instructions:
                untimed.add(f"{line.mnemonic} {line.operands}")
    assert not [text for text in untimed if not re.match(f"{SYSTEM}|{NOT_ARMV7}", text)]


def test_a_misaligned_neon_access_is_a_fault(loop, board):
    with pytest.raises(ts.Error, match=r"loop.s:7: .*multiple of 16"):
        loop(board, "vld1.8 {q0}, [r0:128]", "add r0, r0, #8").call("f", np.zeros(64, np.uint8), 1)
