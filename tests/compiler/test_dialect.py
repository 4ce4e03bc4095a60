from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import target_sim as ts
from tools.fuzz_c_dialect import compiles, mutations, rewrites

SOURCE = Path(__file__).with_name("dialect.c")
BOARDS = ["host", "xu4-a7", "c6201", "c6211"]
COPY = """
void copy(const short *restrict x, short *restrict y, int n)
{
    %s
    for (int i = 0; i < n; i++) y[i] = x[i] + 1;
}
"""


@pytest.mark.parametrize("board", BOARDS)
def test_one_source_gives_the_same_results_on_every_board(board):
    program = ts.build(SOURCE, board=board, long_bits=40)
    x, y = np.random.default_rng(0).integers(-32768, 32768, 31, np.int16), np.zeros(24, np.int16)
    program.call("filter", x, y, 24)

    def clamp(value):
        return np.clip(value, -(2**31), 2**31 - 1)

    total = np.zeros(24, np.int64)
    for j, tap in enumerate([1000, -2000, 3000, 32767, -32768, 3000, -2000, 1000]):
        total = clamp(total + clamp(2 * tap * x[j : j + 24].astype(np.int64)))
    assert y.tolist() == (clamp(total + 0x8000) >> 16).tolist()
    assert program.call("energy", x, 31).result == (x.astype(np.int64) ** 2).sum() > 2**32
    assert program.call("long_facts", 1 << 30).result == 1 + 2 + 4 * 8
    assert program.call("depth", 2, 5).result == 21


@pytest.mark.parametrize("board", BOARDS[:3])
def test_a_32_bit_long(board):
    program = ts.build(SOURCE, board=board, long_bits=32)
    assert program.call("long_facts", 1 << 30).result == 4 * 4


def test_a_plain_long_must_be_given_its_width():
    with pytest.raises(ts.BuildError, match=r"(?s)dialect.c:38: 'long' may mean 32 or 40 bits.*long_bits=40"):
        ts.build(SOURCE, board="c6201")


def test_a_long_in_the_users_header_counts_too(build, write):
    write("types.h", "\ntypedef long Int40;\n")
    with pytest.raises(ts.BuildError, match=r"types.h:2: 'long'"):
        build('#include "types.h"\nInt40 f(void) { return 1; }')


def test_other_uses_of_the_word_long_need_no_width(build):
    text = """
        #include <math.h>
        #include <stdio.h>
        #include <stdlib.h>
        /* long */ const char *name = "long";
        long long f(unsigned long long int a, long unsigned long b) { long double c = 2; return a + b + (int)c; }
    """
    assert build(text).call("f", 1 << 40, 1).result == (1 << 40) + 3


@pytest.mark.parametrize(
    "value", ["a * 1000000L", "(a + 0x8000L) >> 16", "1UL << a", "sizeof(char[5 - (int)sizeof 1L])"]
)
def test_a_long_constant_needs_a_width_if_the_result_depends_on_it(build, value):
    harmless = "int most(int a) { return a > (int)0x7FFFFFF0L ? 1L : a & 0xFF00UL; }\n"
    assert build(harmless).call("most", 0x1234).result == 0x1200
    with pytest.raises(ts.BuildError, match=r"(?s)kernel.c:2: \w+L is a 'long'.*long_bits=40"):
        build(f"{harmless}long long f(int a) {{ return {value}; }}\nint last = 5L;")


@pytest.mark.parametrize(("board", "bits"), [("host", 32), ("host", 40), ("xu4-a7", 40), ("c6201", 40)])
def test_the_library_takes_a_long_of_the_chosen_width(build, board, bits):
    text = """
        #include <inttypes.h>
        #include <stdio.h>
        #include <stdlib.h>
        void f(long a) {
            ldiv_t parts = ldiv(a, 10L);
            printf("%ld%% %*lx %" PRId64
                   " %.1f %li", -a, 12, -1L, INT64_MAX, 0.5, parts.quot);
        }
    """
    a = 2 ** (bits - 1) - 3
    program = build(text, board, long_bits=bits)
    assert program.call("f", a).output == f"{-a}% {2**bits - 1:12x} {2**63 - 1} 0.5 {a // 10}"
    assert not program.image.notes


def test_a_format_that_cannot_be_given_the_width_is_noted(build):
    (note,) = build('\nconst char *format = "%ld";', long_bits=40).image.notes
    assert note.line == 2 and "%lld" in note.text


@pytest.mark.parametrize("board", ["host", "c6201"])
def test_inline_functions_and_implicit_int_are_as_in_tis_c89(write, board):
    write(
        "square.h",
        "inline int square(int a) { return a * a; }\ninline int cube(int a) { return a * a * a; }\n",
    )
    sources = [
        write("f.c", '#include "square.h"\nint g();\nf(a) { return square(a) + g(a); }'),
        write("g.c", '#include "square.h"\nextern int cube(int);\nint g(int a) { return square(a + 1); }'),
    ]
    program = ts.build(sources, board=board, opt=0)
    assert [program.call(name, 3).result for name in ("f", "cube")] == [25, 27]


@pytest.mark.parametrize("opt", [0, 2])
def test_forty_bit_arithmetic(build, opt):
    text = """
        void f(long a, long b, int c, long *out) {
            unsigned long u = a, v = b;
            long all[] = {u + v, u - v, u * v, a / b, a % b, a >> c, u >> c, u << c,
                          a < b, u < v, -u, (float)a / 4, a + c};
            for (int i = 0; i < 13; i++) out[i] = all[i];
        }
        long long get(long a, long b, int c, int i) { long out[13]; f(a, b, c, out); return out[i]; }
    """
    program = build(text, opt=opt, long_bits=40)
    for a, b, c in [(2**39 - 99, 3 << 31, 7), (-(2**38) - 5, 77, 33), (5, -(2**39), 0)]:
        u, v, quotient = a % 2**40, b % 2**40, int(a / b)
        expected = [u + v, u - v, u * v, quotient, a - quotient * b, a >> c, u >> c, u << c, a < b, u < v, -u]
        expected += [int(np.float32(a) / 4), a + c]
        results = [program.call("get", a, b, c, index).result for index in range(13)]
        assert results == [(value + 2**39) % 2**40 - 2**39 for value in expected]


def test_section_pragmas_reach_the_linker():
    place = {".coefficients": "sdram", ".fast": "sbsram"}
    program = ts.build(SOURCE, board="c6201", long_bits=40, place=place)
    for name, region in (("taps", "sdram"), ("filter", "sbsram")):
        home = program.board.regions[region]
        assert home.address <= program.image.find(name).address < home.end


def test_an_interrupt_function_returns_through_irp():
    (text,) = ts.build(SOURCE, board="c6201", long_bits=40).assembly().values()
    assert "IRP" in text[text.index("tick:") : text.index(".size tick")]


def test_control_registers_are_the_chips(build):
    text = "#include <c6x.h>\nunsigned f(void) { IER = 0x30; return IER; }\nunsigned cpu(void) { return CSR >> 24; }"
    program = build(text)
    # SPRU189F: bit 0 of IER is always set, and the C62x's CPU ID is 0.
    assert [program.call(name).result for name in ("f", "cpu")] == [0x31, 0]


@pytest.mark.parametrize(
    ("pragma", "unroll"),
    [
        ("#pragma UNROLL(1)", 1),
        ("#pragma UNROLL(3)", 3),
        ('_Pragma("UNROLL(8)") _Pragma("MUST_ITERATE(8,,8)")', 8),
    ],
)
def test_unroll_is_obeyed(build, pragma, unroll):
    assert {loop.unroll for loop in build(COPY % pragma).image.loops} == {unroll}


def test_each_promise_makes_the_loop_faster(build):
    aligned = "_nassert((int)x % 8 == 0); _nassert((int)y % 8 == 0);\n"
    texts = [
        (COPY % "").replace("restrict", ""),
        COPY % "",
        COPY % f"{aligned}#pragma MUST_ITERATE(32, 512, 8)",
    ]
    x = np.arange(256, dtype=np.int16)
    cycles = [build(text).call("copy", x, x.copy(), 256).cycles for text in texts]
    assert cycles[0] > 4 * cycles[1] > 6 * cycles[2]


def test_clangs_own_pipeline_pragma_promises_nothing(build):
    y = np.zeros(40, np.int16)
    build(COPY % "#pragma clang loop pipeline_initiation_interval(30)").call("copy", y.copy(), y, 1)
    assert y.sum() == 1


def test_a_pragma_that_does_nothing_is_noted(build):
    program = build(
        "#pragma DATA_ALIGN(missing, 8)\n#pragma MUST_ITERATE(4)\nint x;\n#pragma DATA_MEM_BANK(x, 2)\n"
    )
    assert [(note.line, "ignored" in note.text) for note in program.image.notes] == [
        (1, True),
        (2, True),
        (4, True),
    ]


@pytest.mark.parametrize("board", BOARDS[:3])
def test_a_users_own_definition_replaces_an_intrinsic(build, board):
    text = "static int _sadd(int a, int b) { return a * b; }\nint f(int a) { return _sadd(a, 3); }"
    assert build(text, board).call("f", 5).result == 15


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('void f(void) { __asm__(" NOP 5"); }', "inline assembly"),
        ("int f(_Atomic int *p) { return (*p)++; }", "atomic"),
        ("_BitInt(96) f(_BitInt(96) a, _BitInt(96) b) { return a / b; }", "wider than 64 bits"),
        ("void *f(void) { return __builtin_return_address(1); }", "built-in function"),
        ("extern cregister volatile unsigned ISR; int f(void) { return ISR; }", "ISR"),
        ("__attribute__((constructor)) void f(void) { *(volatile int *)4 = 1; }", "constructor"),
        ('__asm__(" .word 1");', "assembly at file scope"),
        ("#pragma DATA_ALIGN(x)", "takes a name and one more argument"),
        ("#pragma NMI_INTERRUPT(f)", "not supported"),
        ("void DSP_fir_gen(void); void f(void) { DSP_fir_gen(); }", "DSP_fir_gen"),
        (
            "void IMG_sobel(void); void (*stages[])(void) = {IMG_sobel}; void f(void) { stages[0](); }",
            "IMG_sobel",
        ),
        ("int f(int a) { return _dotp2(a, a); }", "_dotp2"),
        ("int f(void) { return 1 +; }", "expected expression"),
    ],
)
def test_what_cannot_be_compiled_is_refused_with_its_line(build, line, cause):
    with pytest.raises(ts.BuildError, match=f"kernel.c:3: .*{cause}"):
        build(f"/* Two lines\n   come first. */\n{line}\n")


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8", "utf-8-sig"])
def test_the_bytes_of_a_string_are_kept(build, encoding):
    text = 'far char unit[] = "\u00b5s";\r\n#pragma FUNC_CANNOT_INLINE(f)\r\nint f(int i) { return unit[i] & 255; }\r\n'
    program, expected = build(text.encode(encoding)), "\u00b5s".encode(encoding.removesuffix("-sig"))
    assert bytes(program.call("f", index).result for index in range(len(expected))) == expected


def test_mutated_sources_are_compiled_or_refused():
    assert 0 < sum(rewrites(text, None) for text in islice(mutations(0), 500)) < 500
    assert 0 < sum(compiles(text, 2) for text in islice(mutations(0), 25)) < 25
