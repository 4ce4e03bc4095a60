"""The pipeline. Expected values are from SPRU189F and SPRU198G."""

import random

import numpy as np
import pytest

import target_sim as ts
from target_sim.c62x import isa
from target_sim.c62x.disassembler import format_instruction
from target_sim.c62x.instruction import Instruction

CALL_CYCLES = 6

SERIAL = """
 MVK 100, A1
 ZERO A7
next: LDH *A4++, A2
 LDH *B4++, A5
 NOP 4
 MPY A2, A5, A6
 NOP
 ADD A6, A7, A7
 SUB A1, 1, A1
 [A1] B next
 NOP 5
"""
PARALLEL = """
 MVK 100, A1
|| ZERO A7
next: LDH *A4++, A2
|| LDH *B4++, B2
 SUB A1, 1, A1
 [A1] B next
 NOP 2
 MPY A2, B2, A6
 NOP
 ADD A6, A7, A7
"""
WORD_WIDE = """
 MVK 50, A1
|| ZERO A7
|| ZERO B7
next: LDW *A4++, A2
|| LDW *B4++, B2
 SUB A1, 1, A1
 [A1] B next
 NOP 2
 MPY A2, B2, A6
|| MPYH A2, B2, B6
 NOP
 ADD A6, A7, A7
|| ADD B6, B7, B7
 ADD A7, B7, A7
"""
_STAGES = [
    (0, "LDW .D1 *A4++, A2\n|| LDW .D2 *B4++, B2"),
    (1, "[A1] SUB .S1 A1, 1, A1"),
    (2, "[A1] B .S2 next"),
    (5, "MPY .M1X A2, B2, A6\n|| MPYH .M2X A2, B2, B6"),
    (7, "ADD .L1 A6, A7, A7\n|| ADD .L2 B6, B7, B7"),
]
_PACKETS = ["\n|| ".join(text for first, text in _STAGES if first <= cycle) for cycle in range(8)]
PIPELINED = (
    " MVK .S1 50, A1\n|| ZERO .L1 A7\n|| ZERO .L2 B7\n|| "
    + "\n ".join(_PACKETS[:7])
    + f"\nnext: {_PACKETS[7]}\n ADD A7, B7, A7\n"
)


@pytest.mark.parametrize(
    ("body", "cycles"), [(SERIAL, 1602), (PARALLEL, 801), (WORD_WIDE, 402), (PIPELINED, 58)]
)
def test_dot_products_take_the_programmers_guide_cycles(assemble, both_paths, body, cycles):
    a, b = np.random.default_rng(0).integers(-1000, 1000, (2, 100), np.int16)
    run = both_paths(assemble(body + " MV A7, A4"), a, b, place={0: "idram0", 1: "idram1"})
    assert run.result == a.astype(int) @ b
    assert run.cycles == cycles + 1 + CALL_CYCLES


def test_a_return_takes_six_cycles(assemble):
    run = assemble("").call("f", 7)
    assert (run.result, run.cycles, run.instructions, run.memory.stack_peak_bytes) == (7, 6, 2, 0)
    assert [(line.line, line.cycles) for line in sorted(run.lines, key=lambda each: each.line)] == [
        (4, 1),
        (5, 5),
    ]


def cut(value, operand):
    bits = 40 if operand.type == "long" else 32
    return isa.sext(value, bits) if operand.signed else isa.zext(value, bits)


def test_every_meaning_gives_what_python_makes_of_the_table(assemble, both_paths):
    rng, lines, inputs, expected = random.Random(0), [], [], []
    edges = [0, 1, -1, 31, 32, 40, 0x8000, 0x80008000, 0x7FFFFFFF, 1 << 31, 1 << 39, (1 << 39) - 1]
    for form in (f for f in isa.FORMS if f.kind == "compute" and f.mnemonic != "MVC"):
        registers = {"src1": 8, "src2": 10, "dst": 12}
        fields = [
            rng.randint(*o.limits) if o.type == "constant" else registers[o.name] for o in form.operands
        ]
        lines += [" MVK 24, B0", f"n{len(lines)}:", *(f" LDW *A4++, A{n}" for n in range(8, 14)), " NOP 4"]
        lines += [" " + format_instruction(Instruction(form, tuple(fields))), " SUB B0, 1, B0"]
        lines += [f" [B0] B {lines[-10][:-1]}", " STW A12, *B4++", " STW A13, *B4++", " NOP 3"]
        for _ in range(24):
            given = {
                name: rng.choice(edges) if rng.random() < 0.5 else rng.getrandbits(40) for name in registers
            }
            inputs += [value % (1 << 64) for value in given.values()]
            names = {
                o.name: field if o.type == "constant" else cut(given[o.name], o)
                for o, field in zip(form.operands, fields, strict=True)
            }
            value = eval(form.meaning, dict(isa.FUNCTIONS), names)
            high = isa.zext(value >> 32, 8) if form.operands[-1].type == "long" else inputs[-1] >> 32
            expected.append(high << 32 | isa.zext(value, 32))
    program, results = assemble("\n".join(lines)), np.zeros(len(expected), np.uint64)
    program.call("f", np.array(inputs, np.uint64), results)
    assert results.tolist() == expected
    both_paths(program, np.array(inputs, np.uint64), results, hot_count=16)


@pytest.mark.parametrize(
    ("body", "result"),
    [
        (" MPY 3, A4, A5\n MV A5, A6\n ADD A5, A6, A4", 21),
        (" STW A4, *B15\n LDW *B15, A5\n NOP 3\n MV A5, A6\n ADD A5, A6, A4", 7),
        (" MV A4, A5\n|| MV A5, A4", 0),
        (" B over\n" + " ADD A4, 1, A4\n" * 8 + "over:", 12),
        (" MV A4, A1\n [A1] B one\n|| [!A1] B two\n NOP 5\ntwo: MVK 2, A4\none:", 7),
        (" B one\n B two\n NOP 4\none: ADD A4, 1, A4\n ADD A4, 2, A4\ntwo:", 8),
        (" B inside\n NOP 5\n MVK .S2 1, B5\ninside:\n|| ADD .L1X A4, B5, A4", 7),
        # CSR.SAT shows a cycle after the result, and only MVC clears it.
        (" SSHL A4, 30, A5\n MVC CSR, B4\n EXTU B4, 22, 31, B4\n MV B4, A4", 0),
        (" SSHL A4, 30, A5\n NOP\n MVC CSR, B4\n EXTU B4, 22, 31, B4\n MV B4, A4", 1),
        (" SSHL A4, 30, A5\n NOP\n MVC B0, CSR\n MVC CSR, B4\n MV B4, A4", 0x00020100),
        (" MVK 0x30, B4\n MVC B4, ISR\n MVC IFR, B5\n MVC IFR, B6\n SUB B6, B5, B4\n MV B4, A4", 0x30),
        # Examples 3-4 and 3-5.
        (" LOAD 0x40001, B0\n MVC B0, AMR\n LOAD 0x80000100, A4\n LDW *++A4[9], A1\n NOP 4", -0x7FFFFEFC),
        (" LOAD 0x40001, B0\n MVC B0, AMR\n MVK 0x100, A4\n MVK 0x13, A1\n ADDAH A4, A1, A4", 0x106),
        (" LOAD 0x408000, B0\n MVC B0, AMR\n MVK 0x100, B7\n SUBAB B7, 1, B7\n MV B7, A4", 0x107),
    ],
)
def test_delay_slots_and_control_registers(assemble, both_paths, body, result):
    assert both_paths(assemble(body), 7).result == result


def test_a_branch_cuts_a_nop_short(assemble, both_paths):
    assert both_paths(assemble(" B over\n NOP 2\n NOP 9\n NOP\nover:")).cycles == 6 + CALL_CYCLES


def test_two_writes_name_both_lines(assemble, failure):
    message = failure(assemble(" MV A4, A1\n [A1] MPY A4, A4, A5\n [A1] ADD A4, 1, A5"), 1)
    assert message.startswith("<[A1] ADD A4, 1, A5>: two writes land on A5")
    assert "<[A1] MPY A4, A4, A5>: the other one" in message


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (" LDW *+A4(0), A5\n ADD A4, 2, A4\n LDW *A4, A5", "<LDW *A4, A5>: misaligned 4-byte access"),
        (" STH A5, *+A4[8]", "<STH A5, *+A4[8]>: 2-byte write out of bounds, past the end of 'arg0'"),
        (" LDW *A5, A5", "<LDW *A5, A5>: 4-byte read of unmapped memory"),
        (" B A4\n NOP 5", "<B A4>: jump to 0x80000000"),
        ("again: B again\n STW B3, *B15--[2]\n NOP 4", "<STW B3, *B15--[2]>: stack overflow"),
        (" IDLE", "<IDLE>: IDLE waits for an interrupt that nothing will raise"),
        (" .word 0xe0000018", "0xe0000018 is not a C62x instruction"),
        (" GET 0x018c0008, A4", "no register that the simulator models lies at 0x018c0008"),
    ],
)
def test_faults(assemble, failure, body, message):
    assert message in failure(assemble(body), np.zeros(8, np.int16))


def test_the_cycle_limit_is_exact(assemble):
    program = assemble(" MV A4, A1\nagain: [A1] B again\n NOP 5")
    assert program.call("f", 0, max_cycles=13).cycles == 13
    for argument, limit in ((0, 12), (1, 10**7)):
        with pytest.raises(ts.KernelError, match=r"asm:\d+: still running"):
            program.call("f", argument, max_cycles=limit)
    assert program.call("f", 0).cycles == 13


def test_trace_shows_when_results_land(assemble):
    program = assemble(" LDW *A4, A5\n MPY 2, B4, B5\n NOP\n NOP 2\n MV A5, A4")
    trace = program.call("f", np.array([9], np.int32), 4, place={0: "sbsram"}, trace=(0, 20)).details["trace"]
    assert [(row["cycle"], row["writes"], row["stall_cycles"]) for row in trace] == [
        (0, {}, 15), (16, {}, 0), (17, {"B5": 8}, 0), (18, {"A5": 9}, 0), (20, {"A4": 9}, 0),
    ]  # fmt: skip
    assert trace[1]["instructions"] == ["MPY .M2 2, B4, B5"]
    with pytest.raises(ts.ArgumentError, match="cannot trace"):
        program.call("f", 0, 0, trace=(5, 1))


def test_trace_shows_lines_false_predicates_and_control_registers(assemble):
    program = assemble(" [A1] MVK .S1 1, A5\n|| [!A1] MVK .S2 1, B5\n MVC B5, AMR\n SSHL A4, 30, A5\n NOP")
    trace = program.call("f", 7, trace=(0, 3)).details["trace"]
    assert [(row["line"], row["executed"], row["writes"]) for row in trace] == [
        (3, [False, True], {"B5": 1}),
        (5, [True], {"AMR": 1}),
        (6, [True], {"A5": 0x7FFFFFFF}),
        (7, [True], {"CSR": 0x00020300}),
    ]


def test_trace_far_into_a_run(assemble):
    program = assemble(" MV A4, A1\nnext: [A1] B next\n SUB A1, 1, A1\n NOP 4")
    run = program.call("f", 1_000_000, trace=(3_000_002, 3_000_002))
    assert [(row["cycle"], row["writes"]) for row in run.details["trace"]] == [(3_000_002, {"A1": 499_999})]
    assert run.cycles == program.call("f", 1_000_000).cycles


def test_calls_are_told_from_jumps(assemble, both_paths):
    body = " MV B3, B10\n MVK 9, B0\nnext: B g\n LOAD back, B3\n NOP 3\n"
    body += "back: [B0] B next\n SUB B0, 1, B0\n NOP 4\n MV B10, B3"
    run = both_paths(assemble(body, after=" .global g\ng: B B3\n NOP 5"))
    assert {f.name: (f.calls, f.inclusive_cycles) for f in run.functions} == {
        "f": (1, run.cycles),
        "g": (10, 60),
    }
