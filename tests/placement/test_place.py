import json
import random
from itertools import product

import numpy as np
import pytest

import target_sim as ts
from tools.check_placement import exhaustive_cycles, paired_loads

DOT = """
        .def dot
dot:    ZERO A7 || MV A6, B0
loop:   {load} .D1 *A4++, A2
||      {load} .D2 *B4++, B2
        SUB B0, 1, B0
  [B0]  B loop
        NOP 2
        MPY A2, B2, A3
        NOP
        ADD A3, A7, A7
        B B3
        MV A7, A4
        NOP 4
"""


@pytest.fixture
def dot(write):
    return write("dot.asm", DOT.format(load="LDH"))


def shorts(count):
    return np.arange(count, dtype=np.int16) % 100


@pytest.mark.parametrize(
    ("seed", "dtype", "sizes_bytes"),
    [
        (0, np.int16, (400, 400, 400)),
        (1, np.int32, (800, 800, 800)),
        (2, np.int32, (20_000, 20_000, 20_000, 12_000)),
        (3, np.int32, (30_000, 30_000, 30_000)),
        (4, np.int16, (40_000, 20_000)),
        (5, np.int32, (32_768, 16_384, 16_384)),
    ],
)
def test_matches_an_exhaustive_search(write, seed, dtype, sizes_bytes):
    program = ts.build(
        write("k.asm", paired_loads(random.Random(seed), len(sizes_bytes), dtype, 100)), "c6201"
    )
    arrays = [np.ones(size // np.dtype(dtype).itemsize, dtype) for size in sizes_bytes]
    plan = ts.place(program, "kernel", *arrays)
    assert plan.cycles <= exhaustive_cycles(program, arrays)
    assert plan.runs < 60
    assert program.call("kernel", *arrays, place=plan.place).cycles == plan.cycles


def test_the_arguments_are_left_as_they_were(write):
    program = ts.build(
        write("f.asm", "f: LDW *A4, A1\n || LDW *B4, B1\n B B3\n NOP 3\n ADD A1, 1, A1\n STW A1, *A4\n"),
        "c6201",
    )
    whole = np.arange(8, dtype=np.int32)
    plan = ts.place(program, "f", whole[:4], np.zeros(2, np.int32))
    assert (plan.before.cycles - plan.cycles, plan.notes) == (1, [])
    assert whole.tolist() == list(range(8))


def test_arrays_that_are_read_by_words_stay_aligned(write):
    program = ts.build(
        write("k.asm", paired_loads(random.Random(1), 5, np.int32, 50, every_pair=True)), "c6201"
    )
    plan = ts.place(program, "kernel", *(shorts(200) for _ in range(5)))
    # Two blocks of two word-wide banks hold four arrays apart, so one pair in ten still meets.
    assert plan.after.stalls["bank"] == 50
    assert all(buffer.address % 4 == 0 for buffer in plan.after.memory.buffers)


def test_a_placement_that_changes_the_result_is_set_aside(write):
    text = "f: LDW *A4, A1\n || LDW *B4, B1\n B B3\n SUB B4, A4, B4\n MV B4, A4\n NOP 3\n"
    plan = ts.place(write("f.asm", text), "f", np.zeros(2, np.int32), np.zeros(2, np.int32))
    assert plan.cycles == plan.before.cycles
    assert "set aside" in plan.notes[0]


def test_place_is_the_start_and_keep_holds_it(dot):
    arguments = "dot", shorts(500), shorts(500), 500
    free = ts.place(dot, *arguments, place={0: "sdram", 1: "sdram"})
    held = ts.place(dot, *arguments, place={0: "sdram", 1: "sdram"}, keep=[0])
    assert free.cycles == 8 * 500 + 7 < held.cycles < held.before.cycles == free.before.cycles
    assert held.place["arg0"] == "sdram"
    with pytest.raises(ts.ArgumentError, match="no buffer 'y' to keep"):
        ts.place(dot, *arguments, keep=["y"])


def test_globals_move_and_the_command_file_gives_the_same_cycles(write, tmp_path):
    start = 'table .usect ".far", 2000, 8\n .bss cold, 50000, 8\nf: MVKL table, B4\n MVKH table, B4\n'
    source = write("f.asm", start + DOT.format(load="LDH"))
    arguments = "f", shorts(15_000), 0, 1000
    plan = ts.place(source, *arguments)
    assert plan.before.memory.buffer("arg0").region == "sdram"
    assert plan.cycles == 8 * 1000 + 9
    plan.save_linker_command(tmp_path / "plan.cmd")
    again = ts.build([source, tmp_path / "plan.cmd"], "c6201").call(*arguments)
    assert (again.cycles, again.notes) == (plan.cycles, [])


def test_a_small_global_that_need_not_move_is_left_out_of_the_answer(write):
    start = " .bss cold, 50000, 8\n .bss calls, 4\nf: STW A6, *+B14(calls)\n"
    plan = ts.place(write("f.asm", start + DOT.format(load="LDH")), "f", shorts(15_000), shorts(100), 100)
    assert plan.cycles == 8 * 100 + 8
    assert "cold" in plan.place
    assert "calls" not in plan.place


def test_hot_code_comes_back_on_chip(write, tmp_path):
    source = write(
        "f.asm",
        ' .sect "cold"\ncold: NOP\n .space 65000\n .sect "hot"\n .space 1000\n' + DOT.format(load="LDH"),
    )
    arguments = "dot", shorts(100), shorts(100), 100
    plan = ts.place(source, *arguments)
    assert plan.before.stalls["fetch"] > 0
    assert plan.cycles == 807
    plan.save_linker_command(tmp_path / "plan.cmd")
    assert ts.build([source, tmp_path / "plan.cmd"], "c6201").call(*arguments).cycles == 807


def test_the_command_file_keeps_the_order_of_code_that_is_split(write, tmp_path):
    source = write("f.c", "".join(f"int {name}(int x) {{ return x ^ {ord(name)}; }}\n" for name in "fgh"))
    plan = ts.place(ts.build(source, "c6211", place={"h": "l2", "g": "sdram"}), "f", 1)
    plan.save_linker_command(tmp_path / "plan.cmd")
    planned, again = plan.after.program.image, ts.build([source, tmp_path / "plan.cmd"], "c6211").image
    assert planned.find("h").address < planned.find("f").address
    assert all(again.find(name).address == planned.find(name).address for name in "fgh")


@pytest.mark.parametrize("other", ["g.c", "My g-2.c", "F.c"])
def test_the_command_file_tells_apart_statics_and_strings_of_one_name(write, tmp_path, other):
    text = 'static int seen[4];\nint {}(int i) {{ return seen[i]++ + "{}"[i] + {}; }}\n'
    sources = [
        write("f.c", "int g(int);\n" + text.format("f", "abc", "g(i)")),
        write(other, text.format("g", "xyz", 0)),
    ]
    plan = ts.place(ts.build(sources, "c6201"), "f", 1)
    plan.save_linker_command(tmp_path / "plan.cmd")
    again = ts.build([*sources, tmp_path / "plan.cmd"], "c6201").call("f", 1)
    assert (again.result, again.cycles) == (ord("b") + ord("y"), plan.cycles)


def test_streams_in_sdram_get_a_space_each_and_an_estimate(dot):
    plan = ts.place(dot, "dot", shorts(140_000), shorts(140_000), 20_000)
    assert {buffer.address >> 24 for buffer in plan.after.memory.buffers if buffer.kind == "argument"} == {
        2,
        3,
    }
    estimate = plan.double_buffering
    assert estimate.compute_cycles == 8 * 20_000 + 7 < estimate.cycles < plan.cycles
    assert 2 * sum(estimate.tile_bytes.values()) <= 65536
    assert "estimate" in str(plan)


def test_the_c6211_gives_l2_to_what_is_used(dot):
    plan = ts.place(
        dot, "dot", shorts(2000), shorts(2000), 2000, shorts(20_000), board="c6211", place={0: "sdram"}
    )
    assert [plan.after.memory.buffer(name).region for name in ("arg0", "arg1")] == ["l2", "l2"]
    assert plan.cycles < plan.before.cycles


def test_the_c6211_is_no_worse_than_any_choice_of_regions(dot):
    program, arguments = ts.build(dot, "c6211"), ("dot", shorts(30_000), shorts(26_000), 3000)
    choices = product(("sbsram", "sdram"), repeat=2)
    best = min(program.call(*arguments, place=dict(enumerate(choice))).cycles for choice in choices)
    assert ts.place(program, *arguments).cycles <= best


def test_a_stack_that_gives_way_is_noted(write):
    source = write("f.asm", "f: STW A4, *B15\n" + DOT.format(load="LDH"))
    plan = ts.place(source, "f", shorts(16_000), shorts(16_000), 1000)
    assert plan.cycles == 8 * 1000 + 8
    assert "the stack shrinks to" in plan.notes[0]
    roomy = ts.place(ts.build(source, "c6201", stack_bytes=4096), "f", shorts(16_000), shorts(16_000), 1000)
    assert (roomy.after.memory.buffer("stack").size_bytes, roomy.notes) == (4096, [])


def test_the_command_gives_options_that_profile_takes(dot, cli):
    common = (
        dot,
        "-f",
        "dot",
        "-b",
        "c6201",
        "--json",
        "--arg=x=ones:int16:64",
        "--arg=h=ones:int16:64",
        "--arg=n=64",
    )
    best = json.loads(cli("place", *common)[1])["best"]
    places = (f"--place={key}={text}" for key, text in best["place"].items())
    assert json.loads(cli("profile", *common, *places)[1])["cycles"] == best["cycles"] == 8 * 64 + 7


def test_a_board_with_one_memory_is_refused(write):
    with pytest.raises(ts.ArgumentError, match="nothing to place"):
        ts.place(write("f.c", "void f(void) {}"), "f", board="host")
