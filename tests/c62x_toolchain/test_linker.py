from itertools import product
from pathlib import Path

import numpy as np
import pytest

import target_sim as ts
from target_sim.c62x.isa import REGISTERS, sext

RETURN = " B B3\n NOP 5\n"
CALLER = """
        .def f
f:      MV B3, A9
        B {callee}
        MVKL back, B3
        MVKH back, B3
        MVK 7, B0
        NOP 2
back:   B A9
        ADD A4, B0, A4
        NOP 4
"""
PROGRAM = f"""
        .def f, table, samples, count
f:      {RETURN}
        .sect "fast"
g:      {RETURN}
        .sect "tables"
table   .word 1, 2, f
samples .usect ".far", 4000, 8
        .bss count, 4
"""
MEMORY = """
MEMORY {
    PMEM:  o = 00000000h   l = 00010000h
    SRAM (RWX) : org = 0x400000, len = 256K
    EXT:   origin = 0x02000000 length = 0x1000000
    LOW:   o = 0x80000000, l = 0x1000
    HIGH:  o = end(LOW), l = 0x10000 - size(LOW)
}
"""


def addresses(program, *names):
    return [program.image.find(name).address for name in names]


def twice(name):
    return f" .global {name}\n{name}: B B3\n ADD A4, A4, A4\n NOP 4\n"


@pytest.mark.parametrize(("used", "defined"), [("g", "_g"), ("_g", "g"), ("g", "g")])
def test_an_underscore_makes_no_difference(build, used, defined):
    assert build(f_asm=CALLER.format(callee=used), g_asm=twice(defined)).call("f", 10).result == 27


@pytest.mark.parametrize("place", [{"g": "sdram"}, {"f": "sdram"}, {"g": "sbsram+64"}])
def test_a_far_call_goes_through_a_trampoline_that_keeps_every_register(build, place):
    program = build(f_asm=CALLER.format(callee="g"), g_asm=twice("g"))
    run = program.call("f", 10, place=place)
    assert run.result == 27
    assert run.cycles - run.stalls["fetch"] == program.call("f", 10).cycles + 8


def test_only_the_library_code_that_is_used_is_linked(build):
    program = build(f_asm=CALLER.format(callee="__divu").replace("ADD A4, B0, A4", "NOP"))
    assert program.call("f", 100, 7).result == 14
    assert not program.image.find("__c6xabi_remi")
    assert not program.image.find("memcpy")


def test_c_and_assembly_call_each_other(build):
    c = "int twice(int); int inner(int x) { return x + 1; } int outer(int x) { return twice(x) + 1; }"
    program = build(
        k_c=c, t_asm=twice("_twice"), f_asm=CALLER.format(callee="_inner").replace("ADD A4, B0, A4", "NOP")
    )
    assert (program.call("outer", 5).result, program.call("f", 5).result) == (11, 6)


def test_saved_assembly_builds_to_the_same_code(build, cli, tmp_path):
    program = build(k_c="short t[4] = {1, 2, 3, 4}; int f(int i) { return t[i] * 3; }")
    assert (
        cli(
            "profile",
            *program.sources,
            "-f",
            "f",
            "-b",
            "c6201",
            "--arg",
            "i=2",
            "--save-assembly",
            tmp_path / "out",
        )[0]
        == 0
    )
    again = ts.build(tmp_path / "out/k.scheduled.asm", "c6201")
    assert again.image.sections == program.image.sections
    assert again.call("f", 2).result == 9


def test_globals_are_reached_through_the_data_page(build):
    text = (
        " .bss pad, 6\n .bss x, 4, 4\n .data\ny .half 5, 6\n .text\nf: STW A4, *+B14(x)\n LDH *+B14(y+2), A4\n"
        + RETURN
    )
    machine = build(f_asm=text).boot()
    assert machine.call("f", 9).result == 6
    assert machine.read("x", np.int32).tolist() == [9]


def test_link_errors_name_the_lines(build):
    with pytest.raises(ts.BuildError, match=r"b.asm:2: 'g' is also defined at .*a.asm:2"):
        build(a_asm=twice("g"), b_asm=twice("g"))
    with pytest.raises(
        ts.BuildError, match=r"a.asm:1: undefined symbol 'g'; also 'h' \(.*a.asm:2\)\n.*make it global"
    ):
        build(a_asm=" B g\n B h\n", b_asm="g: NOP\n")


def test_a_weak_symbol_gives_way_or_is_zero(build):
    weak = " .weak value, absent\n .data\nvalue .word 1\n .text\n"
    weak += "f: MVKL value + absent, A4\n MVKH value + absent, A4\n LDW *A4, A4\n"
    assert build(f_asm=weak + RETURN).call("f").result == 1
    assert build(f_asm=weak + RETURN, v_asm=" .def value\n .data\nvalue .word 2\n").call("f").result == 2


def test_what_is_too_big_for_the_chip_goes_to_sdram_with_a_note(build):
    program = build(f_asm=f'f: {RETURN} .space 70000\nbig .usect "big", 100000\n .bss small, 4\n')
    assert [hex(address >> 24) for address in addresses(program, "f", "big", "small")] == [
        "0x2",
        "0x2",
        "0x80",
    ]
    assert [note.text for note in program.image.notes] == [
        "idram has no room for big (100,000 bytes): placed in sdram",
        "ipram has no room for f (70,016 bytes): placed in sdram",
    ]
    assert program.call("f", 3).result == 3


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        (" .bss x, 0x7FFFFFF0\n", {}, "2,147,483,632 bytes needed, 33,554,432 available, 2,113,929,200 over"),
        (
            " .bss x, 40000\n",
            {"x": "idram1"},
            "x does not fit in idram1: 40,000 bytes needed, 32,768 available, 7,232 over",
        ),
        (
            " .bss x, 20000\n .bss y, 20000\n",
            {".bss": "idram0"},
            "40,000 bytes needed, 32,768 available, 7,232 over",
        ),
        (" .bss x, 4\n", {"x": "flash"}, "no region 'flash'"),
        (" .bss x, 4\n", {"x": "ipram"}, "no region 'ipram' for data"),
        ("f: NOP\n", {"f": "idram"}, "no region 'idram' for code"),
        (" .bss x, 8, 8\n", {"x": "idram+2"}, "must be aligned to 8 bytes"),
        (" .bss taps, 4\n", {"tap": "sdram"}, "Did you mean 'taps'?"),
        (" .data\nx .word 1\ny .word 2\n", {"x": "sdram", "y": "sbsram"}, "both in section .data"),
    ],
)
def test_impossible_placements(build, text, place, words):
    with pytest.raises(ts.BuildError) as caught:
        build(options={"place": place}, f_asm=text)
    assert words in str(caught.value)


def test_placement_by_name_wins_over_the_section_and_the_command_file(build):
    place = {"count": "idram1+4", ".bss": "sdram", "tables": "sbsram", "fast": "sdram"}
    program = build(
        options={"place": place}, f_asm=PROGRAM, l_cmd=MEMORY + "SECTIONS { tables > EXT .far > SRAM }"
    )
    assert addresses(program, "count", "table", "g") == [0x80008004, 0x400000, 0x2000000]
    assert program.image.find("samples").address >> 16 == 0x40


def test_c_globals_and_functions_are_placed_one_by_one(build):
    source = """
        #pragma DATA_SECTION(tile, "near_data")
        int tile[8], frame[100], scalar; const short taps[2] = {3, 4};
        int f(int i) { return frame[i] + tile[i] + taps[i] + scalar; }"""
    command = (
        MEMORY
        + "SECTIONS { .text > PMEM .bss > LOW .far > EXT .const > SRAM near_data > HIGH .stack > HIGH }"
    )
    run = build(k_c=source, l_cmd=command).call("f", 1, place={"scalar": "idram1"})
    where = {buffer.name: buffer.address for buffer in run.memory.buffers}
    assert (where["frame"], where["taps"], where["tile"], where["scalar"]) == (
        0x2000000,
        0x400000,
        0x80001000,
        0x80008000,
    )
    assert (run.result, run.memory.buffer("frame").read_bytes) == (4, 4)


def test_a_command_file_as_people_write_it(build):
    command = Path(__file__).with_name("cases").joinpath("project.cmd").read_text()
    program = build(f_asm=PROGRAM, link_cmd=command)
    names = "f", "code", "code_bytes", "mark", "g", "table", "count", "samples", "limit"
    assert addresses(program, *names) == [
        0,
        0,
        32,
        0x400020,
        0x400020,
        0x80000000,
        0x2000100,
        0x2000108,
        0xF0,
    ]
    stack = program.call("f").memory.buffer("stack")
    assert (stack.address, stack.size_bytes) == (0x80001000, 0x800)


def test_a_command_file_may_name_another(build, write):
    write("maps/evm.cmd", MEMORY + "SECTIONS {\n .far > LOW }")
    command = '-l "maps\\EVM.CMD"\nSECTIONS { tables > EXT }'
    assert addresses(build(f_asm=PROGRAM, a_cmd=command), "table", "samples") == [0x2000000, 0x80000000]
    with pytest.raises(ts.BuildError, match=r"evm.cmd:10: .far does not fit in LOW"):
        build(f_asm=PROGRAM.replace("4000", "5000"), a_cmd=command)


def test_what_a_command_file_asks_in_vain_gets_a_note(build):
    command = MEMORY + "SECTIONS { UNION { GROUP { tables .bss }\n .far: fill = 0xDEAD } > EXT }"
    program = build(f_asm=PROGRAM, a_cmd=command)
    assert addresses(program, "table", "count", "samples") == [0x2000000, 0x200000C, 0x2000010]
    assert [(note.line, note.text.split()[1]) for note in program.image.notes[:2]] == [
        (9, "members"),
        (10, "fill"),
    ]


def test_a_command_file_may_use_the_preprocessor(build, write):
    write("map.h", "#define BASE 0x02000040\nMEMORY { EXT: o = BASE, l = 64 }\n")
    command = '#include "map.h"\nSECTIONS {\n#ifdef BASE\n tables > EXT\n#endif\n%s}'
    assert addresses(build(f_asm=PROGRAM, a_cmd=command % ""), "table") == [0x2000040]
    with pytest.raises(ts.BuildError, match=r"b.cmd:6: .far does not fit in EXT"):
        build(f_asm=PROGRAM, b_cmd=command % " .far > EXT\n")


@pytest.mark.parametrize(
    ("command", "line", "words"),
    [
        (
            "MEMORY {\n A: o=0, l=0x200\n B: o=0x100, l=0x400 }",
            3,
            "B overlaps A by 256 bytes, from 0x00000100",
        ),
        (MEMORY + "SECTIONS { .text > PMEN }", 9, "Did you mean 'PMEM'?"),
        (
            MEMORY + "SECTIONS { .far > LOW\n .stack > LOW }",
            10,
            "8,096 bytes needed, 4,096 available, 4,000 over",
        ),
        (MEMORY + "SECTIONS { .text > HIGH }", 9, "cannot run code from idram"),
        (MEMORY + "SECTIONS { tables > PMEM }", 9, "loads and stores cannot reach ipram"),
        ("SECTIONS { .far > 0x80000000\n .bss > 0x80000010 }", 2, ".bss overlaps samples by 4 bytes"),
        ("MEMORY { F: o=0x90000000, l=64 }\nSECTIONS { .bss > F }", 2, "where c6201 has no memory"),
        ("MEMORY {\n A: o=0 }", 2, "A needs an origin and a length"),
        ("SECTIONS {\n .text > \n}", 3, "expected a memory range or an address, but found '}'"),
        ("SECTIONS { .text", 1, "never closed"),
        ("MEMROY { }", 1, "Did you mean 'MEMORY'?"),
        ("SECTIONS {" + " GROUP {" * 9, 1, "nest more than 8 deep"),
        ("\nl.cmd", 2, "names itself"),
        ("\n-l board.cmd", 2, "cannot find 'board.cmd'"),
    ],
)
def test_bad_command_files(build, command, line, words):
    with pytest.raises(ts.BuildError) as caught:
        build(f_asm=PROGRAM, l_cmd=command)
    assert words in str(caught.value)
    assert (caught.value.file[-5:], caught.value.line) == ("l.cmd", line)


def test_a_command_file_for_another_device_gets_notes(build):
    command = "MEMORY { P: o=0x01400000 l=0x10000\n SDRAM: o=0x80000000 l=0x1000000 }"
    command += "SECTIONS { .text > P .far > SDRAM }"
    notes = "\n".join(map(str, build(f_asm=PROGRAM, l_cmd=command).image.notes))
    assert "l.cmd:1: P is slow external memory in map 1" in notes
    assert "l.cmd:2: c6201 has only 65,536 of the 16,777,216 bytes of SDRAM" in notes
    assert "SECTIONS does not list tables" in notes


@pytest.mark.parametrize(
    ("helper", "may_change"),
    [
        ("divu", "A0 A1 A2 A6 B0 B1 B2"),
        ("divi", "A0 A1 A2 A6 B0 B1 B2 B5"),
        ("remu", "A1 A5 A7 B0 B1 B2"),
        ("remi", "A1 A2 A5 A6 B0 B1 B2"),
        ("divremu", "A0 A1 A2 A5 A6 B0 B1 B2"),
        ("divremi", "A1 A2 A5 A6 B0 B1 B2"),
    ],
)
def test_division_keeps_the_registers_that_gcc_counts_on(build, helper, may_change):
    kept = [name for name in REGISTERS if name not in f"{may_change} A4 B4 B3 B15 A13 B13".split()]
    text = "f: MV A6, A13 || MV B3, B13\n" + "".join(f" MVK {n}, {name}\n" for n, name in enumerate(kept))
    text += f" B __c6xabi_{helper}\n MVKL back, B3\n MVKH back, B3\n NOP 3\nback:\n"
    text += "".join(f" STW {name}, *A13++\n" for name in ("A4", "A5", *kept)) + " B B13\n NOP 5\n"
    program, generator = build(f_asm=text), np.random.default_rng(0)
    edges = [0, 1, 2, 7, 2**31 - 1, 2**31, 2**32 - 7, 2**32 - 1]
    noise = (generator.integers(0, 2**32, (200, 2)) >> generator.integers(0, 32, (200, 2))).tolist()
    for a, b in (*product(edges, edges), *noise):
        out = np.zeros(2 + len(kept), np.uint32)
        program.call("f", a, b, out)
        a, b = (sext(each, 32) if helper.endswith("i") else each for each in (a, b))
        quotient = b and abs(a) // abs(b) * (-1 if a * b < 0 else 1)
        results = [
            value % 2**32 for word, value in (("div", quotient), ("rem", a - b * quotient)) if word in helper
        ]
        assert out[: len(results)].tolist() == results
        assert out[2:].tolist() == list(range(len(kept)))
