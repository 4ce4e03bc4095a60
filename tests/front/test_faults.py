"""Kernels that go wrong give one message with the line, and leave the caller's arrays alone."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import target_sim as ts

SOURCE = """#include <assert.h>
void fill(int *y, int n) {
    for (int i = 0; i < n; i++) ((volatile int *)y)[i] = i + 1;
}
int deep(int n) { volatile int pad[40]; pad[0] = n; return deep(n + 1) + pad[0]; }
void spin(int *y) {
    for (;;) ++*(volatile int *)y;
}
int checked(int n) {
    assert(n < 3);
    return n;
}
int peek(const int *x, int i) {
    return x[i];
}
"""


@pytest.fixture(scope="module", params=["host", "xu4-a15", "c6201"])
def program(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("faults") / "bad.c"
    path.write_text(SOURCE)
    return ts.build(path, board=request.param)


def test_a_write_past_an_array(program):
    y = np.zeros(8, np.int32)
    with pytest.raises(ts.KernelError, match=r"bad.c:3: .*past the end of 'y', at byte 32 of 32"):
        program.call("fill", y, 9)
    with pytest.raises(ts.KernelError, match=r"past the end of 'y', at byte 12 of 12"):
        program.call("fill", y[:3], 4)
    assert not y.any()


def test_a_write_to_a_read_only_array(program):
    with pytest.raises(ts.KernelError, match=r"bad.c:3: .*read-only"):
        program.call("fill", np.frombuffer(bytes(16), np.int32), 4)


def test_a_write_to_a_read_only_view_that_overlaps_a_writable_one(write):
    program = ts.build(write("k.c", "void k(int *all, int *head, int i) { all[i] = 1; }"), "host")
    array = np.zeros(4, np.int32)
    view = array.view()
    view.flags.writeable = False
    with pytest.raises(ts.KernelError, match="wrote to all, which is read-only"):
        program.call("k", view, array[:2], 2)
    program.call("k", view, array[:2], 1)
    assert array.tolist() == [0, 1, 0, 0]


def test_a_stack_overflow(program):
    with pytest.raises(ts.KernelError, match=r"bad.c:5: stack overflow"):
        program.call("deep", 0)


def test_an_endless_loop(program):
    y = np.zeros(1, np.int32)
    with pytest.raises(ts.KernelError, match=r"bad.c:7: still running at the cycle limit"):
        program.call("spin", y, max_cycles=100_000)
    assert y[0] == 0
    assert program.call("checked", 2).result == 2


def test_a_failed_assertion(program):
    with pytest.raises(ts.KernelError, match=r"bad.c:10: assertion failed: n < 3"):
        program.call("checked", 3)


def test_a_read_of_unmapped_memory(program):
    pointer = ts.Address(0x5000_0000) if program.board.core == "c62x" else None
    with pytest.raises(ts.KernelError, match=r"bad.c:14: .*unmapped"):
        program.call("peek", pointer, 1)


def test_a_read_just_past_an_array_is_reported_but_allowed(program):
    run = program.call("peek", np.zeros(4, np.int32), 4)
    if run.cycles:
        assert [(note.line, "past the end of 'x'" in note.text) for note in run.notes] == [(14, True)]
    else:
        assert run.notes == []


def test_ctrl_c_stops_a_run(program):
    script = f"""
import numpy as np, target_sim as ts
program, y = ts.build({str(program.sources[0])!r}, board={program.board.name!r}), np.zeros(1, np.int32)
try:
    program.call("spin", y, max_cycles=1000)
except ts.KernelError:
    print("ready", flush=True)
try:
    program.call("spin", y, max_cycles=10**14)
except KeyboardInterrupt:
    print("stopped", y[0], program.call("checked", 1).result)
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    restore = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", restore + script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as child:
        try:
            assert child.stdout.readline() == "ready\n"
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(0.5)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=120)[0] == "stopped 0 1\n"
        finally:
            child.kill()


def test_a_null_pointer_does_not_reach_an_array_where_ram_starts_at_zero(write):
    program = ts.build(write("a.c", "void f(int *p, int *other) { p[3] = 1; }"), board="c6211")
    with pytest.raises(ts.KernelError, match=r"a.c:1: .*write"):
        program.call("f", None, np.zeros(8, np.int32))
