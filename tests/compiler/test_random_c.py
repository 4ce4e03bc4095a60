import pytest

import target_sim as ts
from tests.compiler.random_c import Loop, Program, differences, source


def check(write, functions, levels):
    path = write("random.c", source(functions))
    host = ts.build(path, board="host", opt=0)
    programs = [ts.build(path, board="c6201", opt=opt) for opt in levels]
    assert [found for function in functions for found in differences(function, host, programs)] == []


@pytest.mark.parametrize("group", range(4))
def test_loops_agree_with_the_host(group, write):
    loops = [Loop(seed, f"loop{seed}") for seed in range(8 * group, 8 * group + 8)]
    check(write, loops, levels=sorted({group, 2}))


@pytest.mark.parametrize("opt", range(4))
def test_programs_agree_with_the_host(opt, write):
    check(write, [Program(opt, "program")], levels=[opt])
