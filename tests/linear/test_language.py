"""Directives, the code round procedures, and mistakes."""

import shutil
import subprocess
from pathlib import Path
from random import Random

import numpy as np
import pytest

import target_sim as ts
from target_sim.c62x.assembler.assemble import assemble_compiled
from target_sim.c62x.linear import compile_linear
from target_sim.options import BuildOptions
from tests.linear.random_loops import Procedure

MIXED = """
* A table, a macro, a procedure and scheduled code, as TI's tools take them.
SCALE   .set    0Ah
times   .macro  value, factor
        MPY     value, factor, value
        .endm
        .sect   ".const"
        .align  4
table:  .half   3, 5, 7, -1
        .word   table + 2
        .bss    last, 4
        .text
        .def    _look_up, _twice
_look_up:
        .cproc  index
        .reg    base, value
        MVKL    table, base
        MVKH    table, base
        ldh     *+base[index], value
        times   value, SCALE
        MVK     last, base
        MVKH    last, base
        STW     value, *base
        .return value
        .endproc

_twice: B       B3
        SHL     A4, SCALE - 9, A4
||      MVK     0FFh, B0
        NOP     4
"""


def procedure(body, arguments="a, b"):
    return f"f: .cproc {arguments}\n .reg c, d\n{body}\n .endproc\n"


def test_data_macros_and_scheduled_code_lie_round_procedures(linear):
    program = linear(MIXED)
    assert [program.call("look_up", index).result for index in range(4)] == [30, 50, 70, -10]
    assert program.call("twice", 21).result == 42
    assert {line.line for line in program.call("look_up", 0).lines} <= set(range(15, 26))


def test_c_and_linear_assembly_call_each_other(linear):
    program = linear(
        """
        .global _middle, _weigh
_middle: .cproc a, hi:lo, b
        .reg    r
        .call   r = _weigh(b, a)
        ADD     r, hi:lo, hi:lo
        .call   r = _weigh(r, a)
        ADD     r, hi:lo, hi:lo
        .return hi:lo
        .endproc
""",
        main_c="""
long long middle(int, long long, int);
int weigh(int a, int b) { return 10 * a + b; }
long long top(void) { return middle(1, 1LL << 35, 2); }
""",
    )
    assert program.call("top").result == (1 << 35) + 21 + 211


def test_proc_takes_and_leaves_machine_registers(linear):
    program = linear("""
        .global total
total:  MV      B4, B0
part    .proc   A4, B0
        .reserve A0, A1, A2, A3
        .reg    value
        ZERO    A5
next:   LDW     *A4++, value
        ADD     A5, value, A5
        SUB     B0, 1, B0
   [B0] B       next
        .endproc A5
        B       B3
        MV      A5, A4
        NOP     4
""")
    for count in (2, 30):
        assert program.call("total", np.arange(30, dtype=np.int32), count).result == sum(range(count))


def test_a_circular_pointer_wraps(linear):
    program = linear("""
ring:   .cproc  start, count
        .circ   p/A5
        .reg    mode, value, sum
        MVKL    0x00020004, mode
        MVKH    0x00020004, mode
        MVC     mode, AMR
        MV      start, p
        ZERO    sum
next:   LDH     *p++, value
        ADD     sum, value, sum
        SUB     count, 1, count
[count] B       next
        ZERO    mode
        MVC     mode, AMR
        .return sum
        .endproc
""")
    assert program.call("ring", np.array([1, 10, 100, 1000, 7, 7], np.int16), 22).result == 5566
    assert program.image.loops[0].interval_cycles == 1


@pytest.mark.parametrize(("directive", "unit"), [(".rega", ".M1"), (".regb", ".M2")])
def test_rega_and_regb_choose_the_side(write, directive, unit):
    path = write("side.sa", procedure(f" {directive} p\n MPY a, b, p\n .return p"))
    assert unit in compile_linear(path, BuildOptions()).text


def test_machine_registers_hold_the_arguments(linear):
    program = linear(procedure(" SUB A4, B4, B7\n ADD B7, a6, A4", "A4, B4, third"))
    assert program.call("f", 10, 3, 100).result == 107


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (" ADD a, e, c", "'e' is not a declared register"),
        (" ADD a, b", "ADD takes 3 operands, not 2"),
        (" MPYSP a, b, c", "MPYSP is a C67x instruction"),
        ("|| ADD a, b, c", "no parallel instructions"),
        (" B elsewhere", "label inside its procedure"),
        (" B B3", "label inside its procedure"),
        (" LDW *B15, c", "cannot use B15"),
        (" LDW a, c", "is not an address"),
        (" LDW *+a(2), c", "not a multiple of the 4 bytes"),
        (" MVK 0x12345, c", "out of range for MVK"),
        (" MVK a, c", "expected a constant"),
        (" MPY a, b, d:c", "no form of MPY"),
        (" ADD a, b, A20", "C64x register"),
        (" .mdep first, second", "no load or store is named"),
        (" .call g(a", "cannot read the call"),
        (" [a] .return b", "cannot be parallel or conditional"),
        (" .trip 8, 4", "below the least"),
        (" .circ p/A8", "cannot be circular"),
        ("g: .cproc", "inside the procedure of line 1"),
    ],
)
def test_mistakes_are_refused_with_their_line(linear, body, cause):
    with pytest.raises(ts.BuildError, match=cause) as caught:
        linear(procedure(body))
    assert (Path(caught.value.file).name, caught.value.line) == ("kernel.sa", 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("f: .cproc a\n .return a\n", "has no .endproc"),
        (" .cproc a\n .endproc\n", "needs a label"),
        (" .reg a\n", "outside any procedure"),
        ("f: .cproc B4\n .endproc\n", "arrives in A4"),
        ("f: .proc a\n .endproc\n", "must be a machine register"),
    ],
)
def test_mistakes_in_the_structure(linear, text, cause):
    with pytest.raises(ts.BuildError, match=cause) as caught:
        linear(text)
    assert caught.value.line == 1


def test_a_register_that_is_never_written_gets_a_note(linear):
    (note,) = linear(procedure(" ADD a, d, c\n .return c")).image.notes
    assert (note.line, note.text) == (3, "'d' is read but never written")


def damaged(seed):
    """One of the sample files with a few words swapped, dropped or replaced."""
    random = Random(seed)
    loops = Path(__file__).with_name("loops.sa").read_text().split(".endproc")
    words = (
        random.choice([MIXED, *(f"{loop}.endproc\n" for loop in loops[:-1])]).replace("\n", " \n ").split(" ")
    )
    extras = [
        "A4",
        "B14",
        "0",
        "-1",
        "99999,",
        "u:v,",
        "*x",
        "[u]",
        "MVKH",
        "MVC",
        "ZERO",
        "SAT",
        ".trip",
        ".D2",
        ",",
    ]
    places = [index for index, word in enumerate(words) if word.strip()]
    for _ in range(random.randint(1, 3)):
        words[random.choice(places)] = random.choice(
            ["", random.choice(extras), *[words[random.choice(places)]] * 3]
        )
    return " ".join(words).replace(" \n ", "\n")


def test_damaged_files_compile_or_are_refused_with_a_line(write):
    for seed in range(200):
        try:
            compiled = compile_linear(write("damaged.sa", damaged(seed)), BuildOptions())
        except ts.BuildError as error:
            assert error.line, seed
        else:
            assemble_compiled(compiled, "damaged.sa")


@pytest.mark.skipif(not shutil.which("tic6x-elf-as"), reason="needs GNU as for the C6000")
def test_gnu_as_takes_the_output(write):
    for text in (
        MIXED,
        Path(__file__).with_name("loops.sa").read_text(),
        *(Procedure(n).text for n in range(10)),
    ):
        path = write("out.s", compile_linear(write("in.sa", text), BuildOptions()).text)
        done = subprocess.run(
            ["tic6x-elf-as", "-march=c62x", path, "-o", path.with_suffix(".o")], capture_output=True
        )
        assert (done.returncode, done.stderr) == (0, b"")


def test_a_trip_away_from_its_label_gets_a_note(linear):
    (note,) = linear(procedure(" .trip 8\nnext: STW a, *b++\n SUB a, 1, a\n [a] B next")).image.notes
    assert note.line == 3
    assert "ignored" in note.text


def test_c_linear_and_scheduled_assembly_call_round_in_a_ring(linear):
    program = linear(
        "  .global _second, third\n_second: .cproc n, sum\n ADD sum, 10, sum\n .call sum = third(n, sum)\n"
        " ADD sum, n, sum\n .return sum\n .endproc\n",
        tail_asm="  .global _third, _first\n_third: B _first\n SUB A4, 1, A4\n ADDK 1000, B4\n NOP 3\n",
        main_c="int second(int, int);\nint first(int n, int sum) { return n ? second(n, sum + 100) : sum; }",
    )
    assert program.call("first", 3, 0).result == 3 * 1110 + 3 + 2 + 1
