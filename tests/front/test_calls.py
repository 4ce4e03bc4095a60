"""Arguments, results and ordinary C, through the public interface on every board."""

import math
import pickle

import numpy as np
import pytest
from fxpmath import Fxp

import target_sim as ts

BOARDS = ["host", "xu4-a15", "c6201"]

SOURCE = """
#include <stdint.h>
#include <stdbool.h>
typedef struct { const int16_t *taps; int count; float gain; int32_t sums[2]; } Filter;
typedef struct { float x, y; } Point;
typedef struct { int8_t tag; int64_t wide; } Padded;
typedef struct Node { struct Node *next; int value; } Node;
typedef struct { unsigned low : 3; int middle : 9; union { int whole; float real; }; } Bits;
typedef struct { int16_t *cursor; } Cursor;
int counter = 5;

int dot(Filter *f, const int16_t *x) {
    int sum = 0;
    for (int i = 0; i < f->count; i++) sum += f->taps[i] * x[i];
    f->sums[1] = sum;
    return sum;
}
void shift_up(int32_t *to, const int32_t *from, int n) { for (int i = 0; i < n; i++) to[i] = from[i]; }
int64_t mix(int8_t a, uint16_t b, int64_t c, bool d, uint32_t e) { return a + b + c + d + e; }
double blend(float a, double b, int n) { return a + b * n; }
Point swap(Point p) { return (Point){p.y, p.x}; }
Padded negate(Padded p) { return (Padded){-p.tag, -p.wide}; }
int total(const Node *node) { int sum = 0; for (; node; node = node->next) sum += node->value; return sum; }
int fields(Bits *b) { b->low++; b->middle = -b->middle; return b->whole; }
float last_y(const Point *points, int n) { return points[n - 1].y; }
int corner(const uint8_t **rows) { return rows[1][1]; }
int cell(const int16_t table[][3]) { return table[1][2]; }
int first(const char *text) { return text[0]; }
int next(void) { return ++counter; }
void advance(Cursor *c) { *c->cursor++ = 7; }
int twice(int x) { return 2 * x; }
int apply(int (*function)(int), int x) { return function(x); }
static __attribute__((noinline)) int hidden(int x) { return x * counter; }
int visible(void) { return hidden(3); }
"""


@pytest.fixture(scope="module", params=BOARDS)
def program(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("calls") / "calls.c"
    path.write_text(SOURCE)
    return ts.build(path, board=request.param)


def test_scalars_of_every_width(program):
    assert program.call("mix", -128, 65535, 2**40, True, 2**32 - 1).result == -128 + 65535 + 2**40 + 2**32
    assert program.call("blend", 0.5, 0.25, 3).result == 1.25


def test_a_struct_with_a_pointer_is_updated_in_place(program):
    taps = np.arange(8, dtype=np.int16)
    state = {"taps": taps, "count": 8, "gain": 1.0, "sums": [3, 0]}
    assert program.call("dot", state, taps).result == 140
    assert state["sums"] == [3, 140]
    assert state["taps"] is taps


def test_structs_by_value(program):
    assert program.call("swap", {"x": 1.5, "y": 2}).result == {"x": 2.0, "y": 1.5}
    assert program.call("negate", {"tag": 3, "wide": 2**40}).result == {"tag": -3, "wide": -(2**40)}


def test_linked_structs_bit_fields_and_lists(program):
    chain = None
    for value in range(20):
        chain = {"next": chain, "value": value}
    assert program.call("total", chain).result == 190
    bits = {"low": 6, "middle": 200, "whole": 9}
    assert program.call("fields", bits).result == 9
    assert bits == {"low": 7, "middle": -200, "whole": 9}
    assert program.call("last_y", [{"x": 0, "y": 1}, {"x": 2, "y": 3}], 2).result == 3
    assert program.call("last_y", np.array([(0, 1), (2, 4)], "f4,f4"), 2).result == 4
    assert program.call("corner", list(np.arange(6, dtype=np.uint8).reshape(2, 3))).result == 4
    assert program.call("cell", np.arange(6, dtype=np.int16).reshape(2, 3)).result == 5


def test_a_pointer_that_the_kernel_advances_comes_back_as_a_view(program):
    data = np.zeros(3, np.int16)
    cursor = {"cursor": data}
    program.call("advance", cursor)
    program.call("advance", cursor)
    assert data.tolist() == [7, 7, 0]


def test_plain_char_is_signed(program):
    assert program.call("first", b"\xff").result == -1


def test_a_function_is_passed_by_name(program):
    assert program.call("apply", "twice", 21).result == 42


def test_views_overlap_as_on_the_host(program):
    data = np.arange(1, 7, dtype=np.int32)
    program.call("shift_up", data[1:], data[:-1], 5)
    assert data.tolist() == [1] * 6


def test_empty_and_read_only_arrays_work(program):
    source, target = np.arange(4, dtype=np.int32), np.zeros(4, np.int32)
    source.flags.writeable = False
    program.call("shift_up", np.zeros(0, np.int32), source[:0], 0)
    program.call("shift_up", target, source, 4)
    assert target.tolist() == [0, 1, 2, 3]


def test_an_fxp_is_passed_as_its_raw_integers(program):
    source, target = Fxp([0.5, -0.25], dtype="fxp-s32/16"), Fxp([0, 0], dtype="fxp-s32/16")
    program.call("shift_up", target, source, 2)
    assert target.get_val().tolist() == [0.5, -0.25]


def test_calls_are_independent_and_repeatable(program):
    runs = [program.call("next"), program.call("next"), pickle.loads(pickle.dumps(program)).call("next")]
    assert [run.result for run in runs] == [6, 6, 6]
    assert len({run.cycles for run in runs}) == 1


def test_warm_gives_the_outputs_of_one_run(program):
    data = np.zeros(2, np.int16)
    program.call("advance", {"cursor": data}, warm=True)
    assert data.tolist() == [7, 0]
    assert program.call("next", warm=True).result == 6


INTS = np.zeros(4, np.int32)


@pytest.mark.parametrize(
    ("function", "args", "message"),
    [
        ("twice", (), r"calls.c:\d+: twice\(int x\) takes 1 argument, but got 0"),
        ("twice", (1.0,), "x is 1.0, but the kernel expects an integer"),
        ("twice", (2**31,), "outside the range of int"),
        ("twice", (INTS,), "x is an array of int32"),
        ("blend", (1e39, 0, 0), "outside the range of float"),
        ("blend", (2**24 + 1, 0, 0), "cannot hold exactly"),
        (
            "shift_up",
            (INTS, INTS.astype(np.uint32), 4),
            "from holds uint32, but the kernel expects const int32_t",
        ),
        ("shift_up", (INTS[::2], INTS, 2), "to is not contiguous"),
        ("shift_up", (INTS.astype(">i4"), INTS, 2), "big-endian"),
        ("shift_up", ([1, 2], INTS, 2), "Pass a NumPy array of int32"),
        ("shift_up", (4096, INTS, 2), "to is 4096"),
        ("cell", (np.zeros((3, 4), np.int16),), "expects rows of"),
        ("swap", ({"x": 1, "yy": 2},), "has no field 'yy'"),
        ("swap", ({"x": 1},), "p lacks y"),
        ("fields", ({"low": 8, "middle": 0},), r"b.low is 8, outside the range"),
        ("twic", (1,), "Did you mean 'twice'"),
        ("hidden", (1,), "hidden is static"),
    ],
)
def test_wrong_arguments_are_refused(program, function, args, message):
    with pytest.raises(ts.ArgumentError, match=message):
        program.call(function, *args)


def test_an_unknown_keyword_or_place_is_refused(program):
    with pytest.raises(ts.ArgumentError, match="Did you mean 'warm'"):
        program.call("next", warn=True)
    with pytest.raises(ts.ArgumentError, match="no array 'too' to place"):
        program.call("shift_up", INTS, INTS.copy(), 1, place={"too": "sdram"})


LIBRARY = """
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
void maths(const float *x, float *y, int n) {
    for (int i = 0; i < n; i++)
        y[i] = sinf(x[i]) * expf(x[i]) + sqrtf(fabsf(x[i])) * x[i] + (float)log(2.0 + x[i] * x[i]);
}
void wide(int64_t a, int64_t b, int64_t *whole, float *real) {
    whole[0] = a / b; whole[1] = a % b; whole[2] = (int64_t)*real; *real = a;
}
int heap(int n) {
    int sum = 0;
    for (int round = 0; round < 2000; round++) {
        int *a = calloc(n, sizeof *a), *b = malloc(3);
        a[n - 1] = round;
        a = realloc(a, 2 * n * sizeof *a);
        sum += a[n - 1] + a[0];
        free(b), free(a);
    }
    return sum;
}
int speak(char *text) {
    memmove(text + 1, text, 40);
    return printf("%s %d %.3f\\n", text, (int)strlen(text), 2.0 / 3);
}
"""


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    path = tmp_path_factory.mktemp("library") / "library.c"
    path.write_text(LIBRARY)
    return [ts.build(path, board=board) for board in ("host", "xu4-a15", "xu4-a7")]


def test_maths_agrees_bit_for_bit_between_boards(libraries):
    x = np.random.default_rng(0).uniform(-4, 4, 200).astype(np.float32)
    outputs = np.zeros((len(libraries), 200), np.float32)
    for library, y in zip(libraries, outputs, strict=True):
        library.call("maths", x, y, 200)
    assert len({y.tobytes() for y in outputs}) == 1
    expected = [math.sin(v) * math.exp(v) + abs(v) ** 0.5 * v + math.log(2 + v * v) for v in x.tolist()]
    np.testing.assert_allclose(outputs[0], expected, rtol=1e-4, atol=1e-5)


def test_64_bit_helpers(libraries):
    a, b = -(2**62 + 2**38 + 1), 1_000_003
    for library in libraries:
        whole, real = np.zeros(3, np.int64), np.array([-3e12], np.float32)
        library.call("wide", a, b, whole, real)
        assert whole.tolist() == [-(-a // b), -(-a % b), int(np.float32(-3e12))]
        assert real[0] == -(2**62 + 2**39)  # just past a tie, which rounding twice would miss


def test_freed_memory_is_reused(libraries):
    for library in libraries:
        run = library.call("heap", 50)
        assert run.result == sum(range(2000))
        assert 600 <= run.memory.heap_peak_bytes < 1000


def test_printf_reaches_the_run(libraries):
    for library in libraries:
        text = np.frombuffer(b"ab".ljust(48, b"\0"), np.int8).copy()
        run = library.call("speak", text)
        assert (run.output, run.result) == ("aab 3 0.667\n", 12)
