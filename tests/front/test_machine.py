"""State that lasts between the calls on a booted machine."""

import gc

import numpy as np
import pytest

import target_sim as ts

SOURCE = """
#include <stdint.h>
#include <stdlib.h>
typedef struct { int total; const int32_t *middle; } Context;
static const int32_t *table;
static int calls;
int16_t history[2][2];
struct { int n; float gain; } settings;
const int limit = 4;
int32_t *output;

void keep(const int32_t *values) { table = values; }
int look_up(int i) { calls++; return table[i]; }
Context *create(const int32_t *values) { Context *c = malloc(sizeof *c); *c = (Context){0, values + 2}; return c; }
int step(Context *c) { return c->total += *c->middle; }
int sum(const int32_t *frame, int n) { int s = 0; while (n--) s += frame[n]; return s; }
void emit(int value) { output[1] = value * settings.n; }
void stash(void *workspace, const int32_t *values) { *(const int32_t **)workspace = values; }
int unstash(void *workspace) { return (*(const int32_t **)workspace)[1]; }
void fail(int32_t *y) { calls += 100; y[0] = 1; abort(); }
"""


@pytest.fixture(scope="module", params=["host", "xu4-a7", "c6201"])
def program(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("machine") / "state.c"
    path.write_text(SOURCE)
    return ts.build(path, board=request.param)


def ints(*values):
    return np.array(values, np.int32)


def test_a_kept_pointer_outlives_the_array_and_many_frames(program):
    machine = program.boot()
    machine.call("keep", ints(10, 20, 30))
    context = machine.call("create", ints(0, 0, 7)).result
    gc.collect()
    for index in range(70):
        run = machine.call("sum", np.full(1000, index, np.int32), 10)
        assert run.result == 10 * index
    assert run.memory.buffer("frame").region in ("dram", "idram")
    assert machine.call("look_up", 2).result == 30
    assert [machine.call("step", context).result for _ in range(2)] == [7, 14]


def test_changes_to_a_kept_array_show_both_ways(program):
    machine, table, output = program.boot(), ints(1, 2), ints(0, 0)
    machine.call("keep", table)
    table[1] = 9
    assert machine.call("look_up", 1).result == 9
    machine.write("output", output)
    machine.write("settings", {"n": 3, "gain": 0.5})
    machine.call("emit", 5)
    assert output.tolist() == [0, 15]


def test_a_pointer_kept_in_an_argument_survives_calls_without_it(program):
    machine, workspace = program.boot(), np.zeros(16, np.uint8)
    machine.call("stash", workspace, ints(4, 5))
    for _ in range(70):
        machine.call("sum", np.ones(1000, np.int32), 1)
    assert machine.call("unstash", workspace).result == 5


def test_globals_are_read_and_written_by_type(program):
    machine = program.boot()
    machine.write("history", np.array([[1, 2], [3, 4]], np.int16))
    assert machine.read("history").tolist() == [[1, 2], [3, 4]]
    assert machine.read("settings") == {"n": 0, "gain": 0.0}
    assert machine.read("limit") == 4
    with pytest.raises(ts.ArgumentError, match="limit is constant"):
        machine.write("limit", 5)
    with pytest.raises(ts.ArgumentError, match="Did you mean 'history'"):
        machine.read("histroy")


def test_a_fault_leaves_globals_and_arrays_as_they_were(program):
    machine, y = program.boot(), ints(0)
    machine.call("keep", ints(8))
    machine.call("look_up", 0)
    with pytest.raises(ts.KernelError, match=r"state.c:20: the kernel called abort"):
        machine.call("fail", y)
    assert (machine.read("calls"), y[0]) == (1, 0)
    assert machine.call("look_up", 0).result == 8


def test_machines_do_not_share_state(program):
    first, second = program.boot(), program.boot()
    first.write("calls", 3)
    assert second.read("calls") == 0
    with pytest.raises(ts.ArgumentError, match="memory of an earlier call"):
        second.call("step", first.call("create", ints(1, 2, 3)).result)


def test_an_array_that_is_pointed_to_cannot_move(program):
    machine, data = program.boot(), ints(1, 2, 3, 4)
    machine.call("keep", data[:2])
    with pytest.raises(ts.ArgumentError, match="kept a pointer"):
        machine.call("sum", data, 4)


def test_caches_stay_warm(program):
    if program.board.name != "xu4-a7":
        pytest.skip("this board has no data cache")
    machine, frame = program.boot(), np.ones(2000, np.int32)
    first, second = (machine.call("sum", frame, 2000) for _ in range(2))
    assert first.stalls["L2 miss"] > 0
    assert "L2 miss" not in second.stalls


@pytest.mark.parametrize("board", ["host", "c6201"])
def test_a_pointer_to_the_end_of_an_array_follows_it(write, board):
    text = """struct ring { short *start, *end; };
        void init(struct ring *r) { r->end = r->start + 4; }
        int size(int *padding, struct ring *r) { return r->end - r->start; }"""
    program = ts.build(write("a.c", text), board=board)
    ring = {"start": np.zeros(4, np.int16), "end": None}
    program.call("init", ring)
    assert program.call("size", np.zeros(99, np.int32), ring).result == 4
