"""Cycles by line, function and loop, and where things are placed."""

import json

import cv2
import numpy as np
import pytest

import target_sim as ts
from target_sim.inputs.values import parse_value

SOURCE = """#define LOOP _Pragma("clang loop unroll(disable) vectorize(disable)")
__attribute__((noinline)) int weigh(volatile int *x) { return *x * 3; }
int nest(volatile int *x, int rows, int columns) {
    int sum = 0;
    LOOP for (int r = 0; r < rows; r++) {
        LOOP for (int c = 0; c < columns; c++)
            sum += weigh(x + c);
    }
    return sum;
}
int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
int two(const short *x, const short *y) { return *x + *y; }
"""


@pytest.fixture(scope="module", params=["xu4-a15", "xu4-a7", "c6201"])
def program(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("profile") / "nest.c"
    path.write_text(SOURCE)
    return ts.build(path, board=request.param)


def test_the_parts_add_up(program):
    for run in (program.call("nest", np.ones(30, np.int32), 7, 30), program.call("fib", 10)):
        assert sum(line.cycles for line in run.lines) == run.cycles
        assert sum(function.cycles for function in run.functions) == run.cycles
        assert sum(line.instructions for line in run.lines) == run.instructions
        assert sum(sum(line.stalls.values()) for line in run.lines) == sum(run.stalls.values()) < run.cycles
        assert run.seconds == run.cycles / program.board.clock_hz
        assert json.loads(json.dumps(run.to_dict(), allow_nan=False))["cycles"] == run.cycles


def test_loops_and_calls_are_counted(program):
    run = program.call("nest", np.ones(30, np.int32), 7, 30)
    outer, inner = run.loops
    assert (outer.line, outer.depth, outer.trips, outer.entries) == (5, 0, 7, 1)
    assert (inner.line, inner.depth, inner.trips, inner.entries) == (6, 1, 210, 7)
    functions = {function.name: function for function in run.functions}
    assert (functions["weigh"].calls, functions["nest"].calls) == (210, 1)
    assert inner.call_cycles == functions["weigh"].cycles
    assert inner.cycles < outer.cycles < functions["nest"].inclusive_cycles == run.cycles


def test_code_after_a_return_is_not_a_loop(write):
    text = "f: b late\nback: bx lr\nlate: b back\n"
    assert ts.build(write("a.s", text)).call("f").loops == []


def test_a_loop_with_two_entries_is_found(write):
    text = "f: cmp r1, #0\n bne middle\ntop: nop\nmiddle: subs r0, #1\n bne top\n bx lr\n"
    (loop,) = ts.build(write("a.s", text)).call("f", 50, 1).loops
    assert (loop.trips, loop.entries) == (50, 1)


def test_placement_on_the_c6201(write):
    program = ts.build(write("nest.c", SOURCE), board="c6201")

    def where(sizes, place=None):
        memory = program.call("two", *(np.zeros(n, np.int16) for n in sizes), place=place).memory
        return [(memory.buffer(name).region, memory.buffer(name).address) for name in ("x", "y")]

    assert [region for region, _ in where([20_000, 20_000])] == ["idram", "sdram"]
    assert where([4, 4], {"x": "IDRAM1+4", 1: "sbsram"}) == [("idram", 0x8000_8004), ("sbsram", 0x40_0000)]
    assert [address % 8 for _, address in where([4, 4], {"x": "idram0", "y": "idram0+2"})] == [0, 2]
    assert [region for region, _ in where([16_000, 16_000], {"x": "idram0", "y": "idram1"})] == ["idram"] * 2
    with pytest.raises(
        ts.ArgumentError, match=r"x does not fit in idram1: 40,000 bytes needed, 32,768 .* 7,232 over"
    ):
        where([20_000, 4], {"x": "idram1"})
    with pytest.raises(ts.ArgumentError, match=r"(?s)no region 'sdrom'.*sdram"):
        where([4, 4], {"x": "sdrom"})


@pytest.mark.parametrize("board", ["xu4-a15", "xu4-a7"])
def test_template_matching_on_real_frames_agrees_with_opencv(shared, board):
    video = shared / "data/vtest/vtest.avi"
    reference = parse_value(f"{video}:0:grey")[48:528, 64:704].copy()
    frame = parse_value(f"{video}:5:grey")[45:525, 69:709].copy()
    scores = cv2.matchTemplate(frame[200:280, 280:360], reference[208:272, 288:352], cv2.TM_SQDIFF)
    results = []
    for name in ("host", board):
        offset = np.zeros(2, np.int32)
        run = ts.build("builtin:match.c", board=name).call("match", reference, frame, 640, 480, 64, 8, offset)
        results.append((run.result, offset.tolist()))
    assert results[0] == results[1]
    assert results[0][1] == [at - 8 for at in cv2.minMaxLoc(scores)[2]] == [-5, 3]


def test_time_in_the_library_is_shown_at_the_calling_line(write):
    source = write("k.c", "int k(int a, int b) {\n    a += b;\n    return a / b;\n}\n")
    run = ts.build(source, "c6201").call("k", 10**9, 3)
    division = next(function for function in run.functions if function.name != "k")
    assert [(line.line, line.library_cycles) for line in run.lines if line.library_cycles] == [
        (3, division.cycles)
    ]
    assert str(run).partition("\nLines\n")[2].splitlines()[2].split()[0] == "k.c:3"


def test_a_vectorised_loop_is_named_by_its_head(write):
    source = """void k(const unsigned char *restrict a, unsigned char *restrict b, int n) {
        for (int i = 0; i < n; i++) {
            int low = a[i] < a[i + 1] ? a[i] : a[i + 1];
            b[i] = low > a[i + 2] ? low : a[i + 2];
        }
    }"""
    run = ts.build(write("k.c", source)).call("k", np.ones(4098, np.uint8), np.ones(4096, np.uint8), 4096)
    assert {loop.line for loop in run.loops} == {2}
