"""Expected values are the worked examples of SPRU189F chapter 3, and its definitions written out in Python."""

import itertools
import re

import numpy as np
import pytest

import c_kernels
import target_sim as ts

BOARDS = ["host", "xu4-a7", "c6201"]
EXAMPLES = """
abs 80004E3D 7FFFB1C3, add2 002137E1 039AE4B8 03BB1C99, clr 07A43F2A 4 13 07A0000A, clrr 03B6E7D5 52 03B00001,
ext 07A43F2A A 13 FFFFF21F, extr 03B6E7D5 73 3B6, extu 07A43F2A A 13 121F, extur 03B6E7D5 156 36E,
lmbd 1 009E3A81 8, mpy 123 01E0FA81 FFF9C0A3, mpyu 123 0F12FA81 011CC0A3, mpyus 1234FFA1 1234FFA1 FFA12341,
mpyh 00230000 FFA71234 FFFFF3D5, mpyhu 00230000 FFA71234 0022F3D5, mpyhsu 00230000 FFA7FFFF 0022F3D5,
mpyhl 008A003E 21FF00A7 5A06, mpylh 0900000E 002900A7 23E, norm 02A3469F 5, norm FFFFF25A 13,
sadd 5A2E51A3 012A3FA2 5B589145, sadd 436771F2 5A2E51A3 7FFFFFFF, lsadd 112A3FA2 7C8339B1 8DAD7953,
sat 1F3413539A 7FFFFFFF, sat A1907321 7FFFFFFF, sat FFA1907321 A1907321, set 4B134A1E 7 15 4B3FFF9E,
setr 9ED31A31 C197 9EFFFA31, smpy 123 01E0FA81 FFF38146, smpyhl 008A0000 A7 B40C, smpylh 8000 80000000 7FFFFFFF,
sshl 02E3031C 2 0B8C0C70, sshl 47191925 6 7FFFFFFF, ssub 5A2E51A3 802A3FA2 7FFFFFFF, ssub 436771F2 5A2E51A3 E939204F,
subc 125A 1F12 24B4, subc 21A31 1F63F 47E5, sub2 003A1B48 00213271 0019E8D7
"""


def signed(value, bits=32):
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def unsigned(value, bits=32):
    return value % (1 << bits)


def clamp(value, bits=32):
    return max(-(1 << bits - 1), min(value, (1 << bits - 1) - 1))


def spare_bits(value, bits):
    return bits - 1 - max(value, ~value).bit_length()


def ones(first, last):
    return sum(1 << bit for bit in range(first & 31, (last & 31) + 1))


def halves(operation):
    return lambda a, b, _: operation(a >> 16, b >> 16) << 16 | unsigned(operation(a, b), 16)


def product(spelling, saturating=False):
    def half(value, sign, place):
        return (signed if sign == "s" else unsigned)(value >> 16 * (place == "h"), 16)

    def multiply(a, b, _):
        whole = half(a, *spelling[:2]) * half(b, *spelling[2:])
        return clamp(2 * whole) if saturating else whole

    return multiply


# The sign and the half of each operand.
PRODUCTS = {
    **{"mpy": "slsl", "mpyus": "ulsl", "mpysu": "slul", "mpyu": "ulul"},
    **{"mpyh": "shsh", "mpyhus": "uhsh", "mpyhsu": "shuh", "mpyhu": "uhuh"},
    **{"mpyhl": "shsl", "mpyhuls": "uhsl", "mpyhslu": "shul", "mpyhlu": "uhul"},
    **{"mpylh": "slsh", "mpyluhs": "ulsh", "mpylshu": "sluh", "mpylhu": "uluh"},
}
# By the call, on two words and a 40-bit value. Only the calls with `40 bits` give more than a word.
DEFINITIONS = {
    **{f"_{name}(a, b)": product(spelling) for name, spelling in PRODUCTS.items()},
    **{f"_s{name}(a, b)": product(PRODUCTS[name], True) for name in ("mpy", "mpyh", "mpyhl", "mpylh")},
    "_abs(a)": lambda a, b, w: clamp(abs(a)),
    "_sadd(a, b)": lambda a, b, w: clamp(a + b),
    "_ssub(a, b)": lambda a, b, w: clamp(a - b),
    "_sshl(a, b & 31)": lambda a, b, w: clamp(a << (b & 31)),
    "_sshl(a, 5)": lambda a, b, w: clamp(a << 5),
    "_add2(a, b)": halves(int.__add__),
    "_sub2(a, b)": halves(int.__sub__),
    "_subc(a, b)": lambda a, b, w: 2 * (a - b) + 1 if unsigned(a) >= unsigned(b) else 2 * a,
    "_norm(a)": lambda a, b, w: spare_bits(a, 32),
    "_lmbd(b, a)": lambda a, b, w: 32 - unsigned(a if b & 1 else ~a).bit_length(),
    "_extr(a, b)": lambda a, b, w: signed(a << (b >> 5 & 31)) >> (b & 31),
    "_extur(a, b)": lambda a, b, w: unsigned(a << (b >> 5 & 31)) >> (b & 31),
    "_setr(a, b)": lambda a, b, w: a | ones(b >> 5, b),
    "_clrr(a, b)": lambda a, b, w: a & ~ones(b >> 5, b),
    "_ext(a, 9, 20)": lambda a, b, w: signed(a << 9) >> 20,
    "_extu(a, 20, 9)": lambda a, b, w: unsigned(a << 20) >> 9,
    "_set(a, 3, 31)": lambda a, b, w: a | ones(3, 31),
    "_clr(a, 0, 17)": lambda a, b, w: a & ~ones(0, 17),
    "_sat(w)": lambda a, b, w: clamp(w),
    "_lnorm(w)": lambda a, b, w: spare_bits(w, 40),
    "_labs(w) /* 40 bits */": lambda a, b, w: clamp(abs(w), 40),
    "_lsadd(a, w) /* 40 bits */": lambda a, b, w: clamp(a + w, 40),
    "_lssub(a, w) /* 40 bits */": lambda a, b, w: clamp(a - w, 40),
    "_dtol(_ltod(w)) /* 40 bits */": lambda a, b, w: w,
    "_ftoi(_itof(a))": lambda a, b, w: a,
    "_ftoi(1.0f) + _hi(2.0)": lambda a, b, w: 0x3F800000 + 0x40000000,
    "_hi(_itod(a, b)) - _lo(_itod(a, b))": lambda a, b, w: a - b,
    "_hill(_itoll(a, b)) - _loll(_itoll(a, b))": lambda a, b, w: a - b,
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    cases = "".join(f"case {index}: return {call};\n" for index, call in enumerate(DEFINITIONS))
    examples = [entry.split() for entry in EXAMPLES.split(",")]
    # Through `zero`, so that the machine works them out and not Clang.
    calls = [
        f"_{name}({', '.join(f'0x{word}LL + zero' for word in words[:-1])})" for name, *words in examples
    ]
    path = tmp_path_factory.mktemp("intrinsics") / "intrinsics.c"
    path.write_text(f"""
        #include <c6x.h>
        static long long one(int which, int a, int b, int40_t w) {{ switch (which) {{ {cases} }} return 0; }}
        void apply(int which, const int *a, const int *b, const long long *w, long long *out, int n)
        {{ for (int i = 0; i < n; i++) out[i] = one(which, a[i], b[i], w[i]); }}
        void examples(unsigned *out, int zero) {{ {"".join(f"*out++ = {call};" for call in calls)} }}
        void words(short *x) {{ _amem4(x) = _amem4_const(x + 2); _amem2(x + 2) = _amem2_const(x + 4);
                               _amemd8(x + 4) = _amemd8_const(x); }}
    """)
    return path


@pytest.mark.parametrize("board", BOARDS)
def test_the_manuals_examples(source, board):
    expected = [int(entry.split()[-1], 16) for entry in EXAMPLES.split(",")]
    out = np.zeros(len(expected), np.uint32)
    ts.build(source, board=board).call("examples", out, 0)
    assert out.tolist() == expected


@pytest.mark.parametrize("board", BOARDS)
def test_every_intrinsic_follows_its_definition(source, board):
    random = np.random.default_rng(0)
    edges = [0, 1, -1, 0x7FFF, 0x8000, -0x7FFF8000, 2**31 - 1, -(2**31), *random.integers(-(2**31), 2**31, 4)]
    a, b = np.array(list(itertools.product(edges, edges)), np.int32).T.copy()
    w = random.integers(-(2**39), 2**39, len(a)) >> random.integers(0, 12, len(a))
    w[::5] = random.choice([-(2**39), 2**39 - 1, 0, -1, 2**31, -(2**31)], len(w[::5]))
    program, out = ts.build(source, board=board), np.zeros_like(w)
    for which, (call, definition) in enumerate(DEFINITIONS.items()):
        program.call("apply", which, a, b, w, out, len(a))
        bits = 40 if "40 bits" in call else 32
        expected = [unsigned(definition(*map(int, given)), bits) for given in zip(a, b, w, strict=True)]
        assert unsigned(out, bits).tolist() == expected, call


@pytest.mark.parametrize("board", BOARDS)
def test_aligned_accesses_of_any_type(source, board):
    x = np.arange(8, dtype=np.int16)
    ts.build(source, board=board).call("words", x)
    assert x.tolist() == [2, 3, 4, 3, 2, 3, 4, 3]


def test_no_intrinsic_goes_untested(source):
    offered = set(re.findall(r"\b_[a-z]\w+", (c_kernels.INCLUDE / "ts_dialect.h").read_text()))
    assert offered - set(re.findall(r"\w+", source.read_text())) == {"_nassert"}


def test_intrinsics_are_single_instructions(build):
    names = ["_sadd", "_smpyh", "_mpyhl", "_mpyluhs", "_add2", "_subc", "_lmbd"]
    program = build("".join(f"int f{name}(int a, int b) {{ return {name}(a, b); }}\n" for name in names))
    for name in names:
        # SPRU189F: a return is a branch and five delay slots, in which the work fits.
        assert program.call(f"f{name}", 3, 4).cycles == 6, name


@pytest.mark.parametrize("board", BOARDS)
def test_saturation_shows_in_csr(build, board):
    text = """
        #include <c6x.h>
        int saturates(int a, int b, int *sum) { CSR &= ~512; *sum = _sadd(a, b); return CSR >> 9 & 1; }
    """
    program, out = build(text, board), np.zeros(1, np.int32)
    assert [program.call("saturates", a, 1, out).result for a in (5, 2**31 - 1)] == [0, 1]


@pytest.mark.parametrize("board", ["c6201", "host"])
def test_an_array_element_beyond_40_bits_is_refused(tmp_path, board):
    path = tmp_path / "wide.c"
    path.write_text("""
        struct sum { int40_t total; };
        int40_t f(const int40_t *x, const uint40_t *u, struct sum *s) { return x[0] + x[1] + !u[0] + s->total; }
    """)
    program, limit = ts.build(path, board=board), 1 << 39
    good = [
        np.array([-limit, limit - 1]),
        np.array([2 * limit - 1], np.uint64),
        np.zeros(1, [("total", "i8")]),
    ]
    assert program.call("f", *good).result == -1
    for position, bad, message in [
        (0, np.array([0, limit]), rf"x\[1\] is {limit}, outside the range of"),
        (0, np.array([[-limit - 1, 0]]), r"x\[0, 0\] is -549755813889"),
        (1, np.array([2 * limit], np.uint64), r"u\[0\] is 1099511627776"),
        (2, np.array([(limit,)], good[2].dtype), r"s\['total'\]\[0\] is"),
    ]:
        with pytest.raises(ts.Error, match=message):
            program.call("f", *good[:position], bad, *good[position + 1 :])
