import re
from pathlib import Path

import pytest

import target_sim as ts

SOURCE = Path(__file__).with_name("language.c")


@pytest.fixture(scope="module")
def programs():
    builds = [("host", 0), ("xu4-a7", 2), ("c6201", 0), ("c6201", 2), ("c6211", 3)]
    return [ts.build(SOURCE, board=board, opt=opt) for board, opt in builds]


@pytest.mark.parametrize("name", re.findall(r"^CHECK\((\w+)", SOURCE.read_text(), re.MULTILINE))
def test_every_board_and_level_agrees(programs, name):
    expected, *others = ([program.call(name, n).result for n in range(10)] for program in programs)
    assert others == [expected] * len(others)


@pytest.mark.parametrize("prefix", ["", "_"])
def test_c_and_assembly_call_each_other(write, prefix):
    sources = {
        "main.c": "int scale(int), offset(int); int twice(int x) { return 2 * x; }\n"
        "int f(int x) { return offset(scale(x)); }",
        "scale.sa": f" .global {prefix}scale\n{prefix}scale: .cproc x\n"
        f" .call x = {prefix}twice(x)\n .return x\n .endproc",
        "offset.asm": f" .global {prefix}offset\n{prefix}offset: B B3\n ADD 5, A4, A4\n NOP 4\n",
    }
    assert ts.build([write(*item) for item in sources.items()], board="c6201").call("f", 8).result == 21


@pytest.mark.parametrize("definition", ["int twice = 2;", "int twice(int x) { return 2 * x; }"])
def test_a_second_definition_is_refused_with_both_lines(write, definition):
    sources = [write("a.c", definition), write("b.c", f"\n\n{definition}")]
    with pytest.raises(ts.BuildError, match=r"b.c:3: 'twice' is also defined at .*a.c:1$"):
        ts.build(sources, board="c6201")


@pytest.mark.parametrize("opt", [0, 2])
def test_a_function_that_can_never_return_still_has_an_address(build, opt):
    text = "int never(void) { __builtin_unreachable(); }\nint one(void) { return 1; }\n"
    program = build(
        text + "int (*table[])(void) = {never, one}; int f(int i) { return table[i](); }", opt=opt
    )
    assert program.call("f", 1).result == 1
    with pytest.raises(ts.KernelError, match=r"kernel.c:1: .*abort"):
        program.call("f", 0)


def test_arguments_follow_the_eabi(write):
    """SPRAB89 section 3.3: A4, B4, A6 and so on, with the odd register for the high word; the rest from B15 + 4."""
    text = "long long f(int a, long long b, int c, int d, int e, int f, int g, int h, int i, int j, int k);\n"
    text += "long long g(void) { return f(1, 7LL << 32, 3, 4, 5, 6, 7, 8, 9, 10, 11); }"
    callee = " .global f\nf: B B3\n LDW *+B15[1], A5\n ADD B5, B12, B0\n MV B0, A4\n NOP 2\n"
    program = ts.build([write("g.c", text), write("f.asm", callee)], board="c6201")
    assert program.call("g").result == 11 << 32 | 7 + 10
