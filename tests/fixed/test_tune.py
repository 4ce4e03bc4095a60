import itertools
import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import target_sim as ts
from target_sim.fixed.search import shortest

SOURCE = Path(__file__).with_name("float_kernels.c")
EXAMPLES = Path(__file__).parents[2] / "examples/fixed_point/float_to_fixed.py"
X = np.random.default_rng(0).uniform(-0.99, 0.99, 4000)


def tune(function="copy", x=X, **options):
    return ts.tune(SOURCE, function, [x, np.zeros(len(x)), len(x)], **options)


def rounded(values, format, rounding="nearest_posinf"):
    return ts.fixed.dequantize(ts.fixed.quantize(values, format, rounding), format)


def test_a_bit_is_worth_six_decibels():
    result = tune(sqnr=59)
    assert {name: str(format) for name, format in result.formats.items()} == {"x": "Q1.9", "y": "Q1.9"}
    assert result.sqnr_db == pytest.approx(6.02 * 10, abs=0.3)
    assert (result.met, result.confirmed) == (True, True)
    assert result.unseen.sqnr_db != result.sqnr_db
    assert {format.bits for format in tune(sqnr=59, widths=[8, 16, 32]).formats.values()} == {16}
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["formats"]["x"] == "Q1.9"


@pytest.mark.parametrize(("rounding", "mode"), [("nearest", "nearest_posinf"), ("floor", "floor")])
def test_prediction_equals_the_arithmetic_with_globals_and_literals(rounding, mode):
    x = X[:600].astype(np.float32)
    result = tune("smooth", x, sqnr=30, rounding=rounding)
    formats = result.formats
    assert formats.keys() == {"x", "y", "POLE", "history", "literal_0.07"}
    pole, gain = rounded(0.93, formats["POLE"]), rounded(0.07, formats["literal_0.07"])
    exact = held = signal = noise = 0.0
    for sample in x.tolist():
        exact = 0.93 * exact + 0.07 * sample
        held = rounded(
            pole * held + gain * rounded(sample, formats["x"], "nearest_even"), formats["history"], mode
        )
        signal, noise = (
            signal + 4 * exact**2,
            noise + (rounded(2 * held, formats["y"], mode) - 2 * exact) ** 2,
        )
    assert result.sqnr_db == pytest.approx(10 * np.log10(signal / noise), abs=0.01)


def test_members_tables_heap_and_sentinels():
    result = ts.tune(SOURCE, "nearest", [{"gain": 1.7, "offset": 0.013, "data": X[:50]}, 50], max_error=0.01)
    assert result.formats.keys() == {"s.gain", "s.offset", "s.data", "table", "scratch", "best", "return"}
    assert result.formats["best"].integer_bits == result.formats["table"].integer_bits == 8
    assert result.predicted.max_error <= 0.01


def test_arrays_that_are_copied_share_a_format():
    result = ts.tune(SOURCE, "delay", [X, np.zeros(2), len(X)], sqnr=40)
    assert result.argument_formats["x"] == result.argument_formats["state"]
    assert result.formats["x"].integer_bits == 3


def test_a_plain_array_of_structs_has_one_format():
    z = X.view(complex)
    formats = ts.tune(SOURCE, "swap", [z, 0 * z, len(z)], sqnr=40).argument_formats
    assert formats.keys() == {"z", "out", "return.re", "return.im"}
    assert formats["return.im"].integer_bits == 7
    pairs = z.view([("re", float), ("im", float)])
    result = ts.tune(SOURCE, "swap", [pairs, np.zeros_like(pairs), len(z)], sqnr=40, outputs=["out"])
    assert (result.argument_formats.keys() >= {"z.re", "z.im", "out.re"}, result.confirmed) == (True, True)


def test_globals_rows_and_literals_that_are_chosen_between():
    args = {"rows": [X[:500], X[500:1000]], "input": X[1000:1500]}
    result = ts.tune(SOURCE, "mix", args, sqnr=40, outputs=["output"])
    assert result.formats.keys() == {"rows", "input", "output", "literal_0.7123", "literal_0.1234"}
    assert result.argument_formats.keys() == {"rows", "input", "output"}
    assert "#define MIX_LITERAL_0_7123_VALUE" in result.header()


def test_members_of_a_struct_are_outputs_when_nothing_else_is():
    result = ts.tune(SOURCE, "summarise", [X + 2, len(X), {}], max_error=0.01)
    assert (result.met, result.argument_formats["result.mean"].integer_bits >= 2) == (True, True)


def test_fresh_draws_that_pass_a_range_widen_it():
    gains = iter([1.5, 1.4])
    result = tune(sqnr=40, confirm=lambda: {"x": next(gains) * X})
    assert (result.confirmed, result.formats["x"].integer_bits) == (True, 2)


def test_widths_at_which_a_loop_never_ends_just_fail():
    result = ts.tune(SOURCE, "root", [7.3], sqnr=30)
    assert (result.met, result.confirmed) == (True, None)


def test_unsigned_and_headroom():
    assert str(tune(x=np.arange(256.0), sqnr=90, unsigned=True).formats["x"]) == "UQ8.0"
    assert tune(sqnr=40, headroom_bits=2).formats["x"].integer_bits == 3


def test_a_goal_out_of_reach_gives_the_best_result():
    result = tune(sqnr=80, widths=[4, 8])
    assert not result.met
    assert result.sqnr_db == pytest.approx(48.1, abs=0.3)
    assert "cannot be met: the best reached is 48" in str(result)


def test_a_float_kernel_is_not_matched_beyond_its_own_rounding():
    result = tune("smooth", X[:50] / 8 + 0.75, sqnr=200)
    assert (result.met, 140 < result.sqnr_db < 160) == (False, True)
    assert not ts.tune(SOURCE, "inner", [X[:256], X[:256], 256], sqnr=200).met


def test_widths_for_a_single_result_do_not_rest_on_luck():
    rng = np.random.default_rng(1)

    def draw():
        return {"a": rng.uniform(-0.99, 0.99, 256), "b": rng.uniform(-0.99, 0.99, 256), "n": 256}

    for _ in range(5):
        formats = ts.tune(SOURCE, "inner", draw(), sqnr=40, confirm=draw).formats
        # Either factor's rounding alone leaves 6 dB a bit.
        assert 7 <= min(formats["a"].bits, formats["b"].bits) <= 11


def test_unseen_inputs_that_saturate_fail_the_confirmation():
    result = tune(sqnr=40, confirm={"x": 2 * X})
    assert (result.met, result.confirmed) == (True, False)
    assert result.unseen.saturations["x"] == pytest.approx(2000, rel=0.05)


def test_search_matches_an_exhaustive_one():
    rng, allowed = np.random.default_rng(0), range(2, 14)
    for _ in range(10):
        weights = 10 ** rng.uniform(1, 6, 3)

        def excess(widths, weights=weights):
            return sum(weight * 4.0**-bits for weight, bits in zip(weights, widths, strict=True) if bits)

        found = shortest(excess, 3, allowed)
        assert excess(found) <= 1
        assert sum(found) == min(sum(w) for w in itertools.product(allowed, repeat=3) if excess(w) <= 1)


@pytest.mark.parametrize("name", ["fir", "biquad", "rbf"])
def test_examples_predict_their_integer_kernels(name):
    examples = runpy.run_path(str(EXAMPLES))
    tuning, comparison = examples["convert"](examples[name])
    assert tuning.confirmed
    assert comparison.sqnr_db == pytest.approx(tuning.sqnr_db, abs=3)
    assert (comparison.events, comparison.speedup > 10) == ([], True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tune(), "no error goal"),
        (lambda: tune(sqnr=np.nan), "finite number"),
        (lambda: tune(sqnr=40, widths=[0, 16]), "word lengths are whole numbers"),
        (lambda: tune(sqnr=40, x=np.r_[1, np.inf]), r"x\[1\] is inf"),
        (lambda: tune(sqnr=40, outputs=["z"]), "'z' is not an argument"),
        (lambda: tune(sqnr=40, x=np.zeros(4)), "changed no array"),
        (
            lambda: tune("invert", np.r_[1.0, 0], sqnr=40),
            "float_kernels.c:59: inverse becomes NaN or infinite",
        ),
        (lambda: ts.tune(SOURCE, "widen", [0.3], sqnr=40), "only float and double"),
        (lambda: ts.tune(SOURCE, "count", [1], sqnr=40), "no float variable"),
        (
            lambda: ts.tune(SOURCE, "inner", [X, X[:9], 10], sqnr=40),
            r"past the end of b, which has shape \(9,\)",
        ),
        (lambda: ts.tune(SOURCE, "copy", [X], sqnr=40), r"copy takes \(x, y, n\)"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ts.Error, match=message):
        call()
