"""Intervals, short trip counts, memory dependences and feedback."""

from pathlib import Path

import numpy as np
import pytest

import target_sim as ts

COUNTS = [*range(1, 13), 31]


@pytest.fixture(scope="module")
def guide():
    return ts.build(Path(__file__).with_name("loops.sa"), board="c6201")


def samples(count, seed=0):
    return np.random.default_rng(seed).integers(-9000, 9000, count).astype(np.int16)


def wrapped(value):
    return np.int64(value).astype(np.int32)


def advice(loop):
    return " ".join(note.text for note in loop.advice)


def test_intervals_are_the_programmers_guides(guide):
    assert [loop.interval_cycles for loop in sorted(guide.image.loops, key=lambda loop: loop.line)] == [
        1,
        2,
        4,
        2,
        2,
    ]


def test_a_trip_of_the_dot_product_takes_one_cycle(guide):
    x = samples(400)
    cycles = [guide.call("dot", x, x.copy(), n, place={0: "idram0", 1: "idram1"}).cycles for n in (100, 200)]
    assert cycles[1] - cycles[0] == 100
    assert cycles[0] <= 110


@pytest.mark.parametrize("count", COUNTS)
def test_any_trip_count_gives_the_right_result(guide, count):
    x, y = samples(2 * count, 1), samples(2 * count, 2)
    a, b = x.astype(np.int64), y.astype(np.int64)
    assert guide.call("dot", x, y, count).result == wrapped(a @ b)

    out = np.zeros(2 * count + 16, np.int16)
    guide.call("weighted", x, y, out, 12345, count)
    assert out.tolist() == [*((12345 * a >> 15) + b), *[0] * 16]

    expected = [77]
    for i in range(count):
        expected.append((9000 * a[i] - 7000 * a[i + 1] + 15000 * expected[-1]) >> 15)
    out = np.array([77] + [0] * (count + 8), np.int16)
    guide.call("iir", x, out, 9000, -7000, 15000, count)
    assert out.tolist() == expected + [0] * 8

    signs = np.where(0x5A3C96E1 >> np.arange(count) & 1, 1, -1)
    assert guide.call("choose", x, 0x5A3C96E1, 1, count).result == a[:count] @ signs

    u, v = 311 * a[:count], 311 * b[:count]
    assert guide.call("long_lived", x, y, 311, 5, -7, count).result == wrapped(
        sum(u + (u >> 15) * 5 + v - (v >> 15) * 7)
    )


def test_no_load_runs_past_the_end_of_memory(guide):
    x = samples(40)
    run = guide.call("dot", x, x.copy(), 20, place={0: f"idram1+{0x8000 - 80}", 1: "idram0"})
    assert run.result == wrapped(x.astype(np.int64) @ x)


COPY = """
copy:   .cproc from, to, count
        .reg   value
        {}
next:   LDW    *from++{{source}}, value
        ADD    value, 1, value
        STW    value, *to++{{target}}
        SUB    count, 1, count
[count] B      next
        .endproc
"""


@pytest.mark.parametrize("promise", ["", ".no_mdep\n .mdep target, source"])
def test_a_store_reaches_the_next_load_unless_promised_otherwise(linear, promise):
    program = linear(COPY.format(promise))
    data = np.zeros(21, np.int32)
    program.call("copy", data, data[1:], 20)
    assert data.tolist() == list(range(21))
    (loop,) = program.image.loops
    assert loop.interval_cycles == loop.recurrence_bound_cycles == 7


@pytest.mark.parametrize("promise", [".no_mdep", ".no_mdep\n .mdep source, target"])
def test_no_mdep_lifts_the_recurrence(linear, promise):
    (loop,) = linear(COPY.format(promise)).image.loops
    assert loop.interval_cycles == loop.resource_bound_cycles == 1
    assert sum(loop.resources[unit] for unit in (".D1", ".D2")) == 2


def test_feedback_names_the_dependence_and_the_fix(linear):
    (loop,) = linear(COPY.format("")).image.loops
    assert loop.line == 5
    assert (
        loop.limit
        == "possible memory dependence from the store through to at line 7 to the load through from at line 5"
    )
    assert ".no_mdep" in advice(loop)


def test_trip_drops_the_plain_copy(linear):
    sizes = {}
    for trip in ("", "next: .trip 20"):
        program = linear(COPY.format(".no_mdep").replace("next:", f"{trip or 'next:'}\n"))
        sizes[trip] = program.image.find("copy").size_bytes
        assert (".trip" in advice(program.image.loops[0])) == (not trip)
    assert sizes["next: .trip 20"] < sizes[""]


def test_mptr_keeps_accesses_out_of_one_bank(linear):
    text = """
sum:    .cproc x, y, count
        .reg   a, b, c, d, total
        .mptr  x, data+0, 8
        .mptr  y, data+{}, 8
        ZERO   total
next:   .trip  8
        LDW    *x++, a
        LDW    *y++, b
        LDW    *x++, c
        LDW    *y++, d
        ADD    a, b, a
        ADD    c, d, c
        ADD    total, a, total
        ADD    total, c, total
        SUB    count, 1, count
[count] B      next
        .return total
        .endproc
"""
    data = np.arange(200, dtype=np.int32)
    for words in (100, 101):
        program = linear(text.format(4 * words))
        run = program.call("sum", data, data[words:], 40)
        assert run.result == data[:80].sum() + data[words : words + 80].sum()
        assert program.image.loops[0].interval_cycles == 2
        assert not run.stalls.get("bank")


@pytest.mark.parametrize(
    ("body", "limit"),
    [
        (".call value = f(value)", "call to f at line 5"),
        ("[value] B done\n LDW *x++, value", "it branches at line 5"),
        ("LDW *x++, count", "its trip count is not known when it starts"),
        ("MVC CSR, value\n STW value, *x++", "control register at line 5"),
    ],
)
def test_feedback_says_what_blocks_pipelining(linear, body, limit):
    program = linear(f"""
f:      .cproc x, count, value
        NOP
next:   SUB    count, 1, count
        {body}
[count] B      next
done:   .return value
        .endproc
""")
    (loop,) = program.image.loops
    assert loop.interval_cycles is None
    assert limit in loop.limit


def test_pipelining_starts_at_opt_2(linear):
    assert linear(COPY.format(".no_mdep"), opt=1).image.loops[0].interval_cycles is None


def test_a_branch_inside_a_loop_becomes_guards(linear):
    program = linear("""
peak:   .cproc x, count
        .reg   value, best, higher, i, more
        ZERO   best
        ZERO   i
next:   LDH    *x++, value
        CMPGT  value, best, higher
[!higher] B    skip
        MV     value, best
skip:   ADD    i, 1, i
        CMPLT  i, count, more
[more]  B      next
        .return best
        .endproc
""")
    x = samples(50)
    assert program.call("peak", x, 50).result == x.max()
    assert program.image.loops[0].interval_cycles == 2


def test_interrupts_cannot_break_into_a_pipeline(linear):
    # The timer interrupts every 76 cycles, so sooner or later in each cycle of the prolog and the epilog.
    program = linear(
        Path(__file__).with_name("loops.sa").read_text(),
        vectors_asm="""
        .sect "vectors"
        .global table, _tick
        .align 1024
table:  .space 14 * 32
        B _tick
        NOP 5
""",
        main_c="""
#include <csl_irq.h>
#include <csl_timer.h>
extern char table[];
int dot(short *x, short *y, int pairs);
volatile int ticks;
interrupt void tick(void) { ticks++; }
int wrong(short *x, int expected)
{
    int count = 0;
    IRQ_setVecs(table);
    IRQ_enable(IRQ_EVT_TINT0);
    IRQ_nmiEnable();
    IRQ_globalEnable();
    TIMER_configArgs(TIMER_open(TIMER_DEV0, 0), 0x2C0, 19, 0);
    for (int i = 0; i < 200; i++)
        count += dot(x, x, 10) != expected;
    return ticks > 50 ? count : -1;
}
""",
    )
    x = samples(20)
    assert program.call("wrong", x, int(x.astype(np.int64) @ x)).result == 0


@pytest.mark.parametrize("stride", [0, 1, 2, 3, -1, -2, -5])
def test_a_walk_in_place_tests_its_stride(linear, stride):
    program = linear("""
rotate: .cproc p, stride, count
        .reg   a, b, c
next:   LDH    *p, a
        LDH    *+p[1], b
        ADD    a, b, c
        STH    c, *p
        STH    a, *+p[1]
        ADDAH  p, stride, p
        SUB    count, 1, count
[count] B      next
        .endproc
""")
    (loop,) = program.image.loops
    assert loop.interval_cycles <= 3
    assert "below 4 bytes" in advice(loop)
    data = samples(200) >> 8
    expected = data.copy()
    for at in (100 + stride * i for i in range(12)):
        expected[at : at + 2] = expected[at] + expected[at + 1], expected[at]
    program.call("rotate", data[100:], stride, 12, data)
    assert data.tolist() == expected.tolist()
