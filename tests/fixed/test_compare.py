import json
from pathlib import Path

import numpy as np
import pytest

import target_sim as ts

SOURCE = Path(__file__).with_name("kernels.c")
FORMATS = {"x": "Q1.15", "g": "Q4.12", "y": "Q15"}
X = np.random.default_rng(0).uniform(-0.99, 0.99, 500)


def line(tag):
    return next(n for n, text in enumerate(SOURCE.read_text().split("\n"), 1) if f"/* {tag} */" in text)


def gain(fixed="gain_by_header", g=0.75, reference="gain", x=X, **options):
    args = {"x": x, "g": g, "y": np.zeros(len(x)), "n": len(x)}
    return ts.compare(SOURCE, reference, fixed, args, **{"board": "host", "formats": FORMATS} | options)


def test_errors_are_those_of_the_arithmetic():
    result = gain()
    reference = np.float32(0.75) * X.astype(np.float32)
    errors = np.floor(np.rint(X * 32768) * 0.75 + 0.5) / 32768 - reference
    y = result.outputs["y"]
    assert list(result.outputs) == ["y"]
    assert result.sqnr_db == pytest.approx(10 * np.log10((reference**2).sum() / (errors**2).sum()))
    assert (y.max_error, y.rms_error, y.bias) == pytest.approx(
        (abs(errors).max(), np.mean(errors**2) ** 0.5, errors.mean())
    )
    assert y.worst[0].place == (abs(errors).argmax(),)
    assert y.to_dict()["max_error_lsb"] == pytest.approx(abs(errors).max() * 32768)
    assert (result.events, result.reference.data_bytes, result.fixed.data_bytes) == ([], 4000, 2000)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["float"]["cycles"] is None


@pytest.mark.parametrize(
    ("how", "kind"),
    [
        ("header", "saturation"),
        ("intrinsic", "saturation"),
        ("if", "saturation"),
        ("macro", "saturation"),
        ("nested", "saturation"),
        ("helper", "saturation"),
        ("cast", "narrowing wraps"),
        ("shift", "signed overflow"),
    ],
)
def test_events_are_counted_by_line(how, kind):
    assert gain(f"gain_by_{how}", 2).events == [(str(SOURCE), line(how), kind, (abs(X) > 0.5).sum())]


def test_an_accumulator_that_overflows():
    formats = {"x": "Q1.15", "return": "Q2.30"}
    result = ts.compare(
        SOURCE, "energy", "energy_fixed", [np.full(20, 0.5), 20], board="host", formats=formats
    )
    assert result.events == [(str(SOURCE), line("dot"), "signed overflow", 1)]
    assert result.outputs["return"].worst == (((), 5.0, 1.0),)


def test_a_rectifier_is_no_saturation():
    args, formats = [X, np.zeros(500), 500], {"x": "Q15", "y": "Q15"}
    result = ts.compare(SOURCE, lambda x: np.maximum(x, 0), "rectify", args, board="host", formats=formats)
    assert (result.events, result.outputs["y"].max_error <= 2**-16) == ([], True)


def test_numpy_references_may_return_or_fill():
    def fill(x, g, y, n):
        y[:] = g * x

    assert (
        gain(reference=fill).sqnr_db
        == gain(reference=lambda a, b: a * b).sqnr_db
        == pytest.approx(gain().sqnr_db, abs=0.01)
    )


def test_members_of_a_struct_have_dotted_names():
    args = {"s": {"x": X, "y": np.zeros(500), "g": 0.75}, "n": 500}
    formats = {f"s.{name}": format for name, format in FORMATS.items()}
    result = ts.compare(
        SOURCE, lambda s: s["g"] * s["x"], "gain_in_struct", args, board="host", formats=formats
    )
    assert result.outputs["s.y"].sqnr_db == pytest.approx(gain().sqnr_db, abs=0.01)


@pytest.mark.parametrize("form", ["complex", "structured", "dicts"])
def test_arrays_of_structs_and_a_struct_result(form):
    z = X.view(complex)
    pairs = z.view([("re", float), ("im", float)])
    args = {
        "complex": [z, 0 * z],
        "structured": [pairs, np.zeros_like(pairs)],
        "dicts": [[{"re": v.real, "im": v.imag} for v in z], [{} for _ in z]],
    }[form]
    names = ["z", "out"] if form == "complex" else ["z.re", "z.im", "out.re", "out.im"]
    formats = dict.fromkeys([*names, "return.re", "return.im"], "Q15")
    outputs = ts.compare(SOURCE, "turn", "turn_q15", [*args, 250], board="host", formats=formats).outputs
    rounded = np.rint(z * 32768) / 32768
    real = outputs["out"].values[:, 0] if form == "complex" else outputs["out.re"].values
    assert np.array_equal(real, -rounded.imag)
    assert outputs["return.im"].values == rounded[0].imag


def test_globals_are_paired_by_a_slash():
    name = "level/level_q15"
    result = ts.compare(SOURCE, "negate", "negate_q15", {name: X[:8]}, board="host", formats={name: "Q15"})
    assert np.array_equal(result.outputs[name].values, -np.rint(X[:8] * 32768) / 32768)


def test_inputs_that_saturate_are_reported_and_left_alone():
    x = X * 2
    result = gain(x=x)
    assert result.saturated_inputs == {"x": (abs(x) > 1).sum()}
    assert "saturated into Q1.15" in str(result)
    assert np.array_equal(x, X * 2)


def test_task_metrics():
    assert gain("gain_by_cast", 2, labels=np.sign(X)).metric == ("recognition rate", 1, np.mean(abs(X) < 0.5))
    assert gain(g=2, metric=lambda out: out["y"].max()).metric[1:] == pytest.approx(
        (2 * X.max(), 32767 / 32768)
    )


def test_cycles_and_code_on_the_dsp():
    result = gain(board="c6201")
    assert result.sqnr_db == gain().sqnr_db
    assert result.speedup == result.float_run.cycles / result.fixed_run.cycles > 2
    assert result.reference.code_bytes > result.fixed.code_bytes > 0


@pytest.mark.parametrize("board", ["host", "c6201"])
def test_an_input_shorter_than_its_count_is_refused(board):
    args = {"x": X[:99], "g": 0.75, "y": np.zeros(100), "n": 100}
    with pytest.raises(ts.Error, match=r"kernels.c:\d+: .* past the end of x, which has shape \(99,\)"):
        ts.compare(SOURCE, "gain", "gain_by_if", args, board=board, formats=FORMATS)


def test_raw_integers_given_as_real_values_are_pointed_out():
    assert "--scale x=1/32768" in str(gain(x=ts.fixed.quantize(X, "Q1.15")))


def test_assembly_is_compared_but_not_counted(write):
    square = write("square.asm", "  .global square\nsquare: SMPY .M1 A4, A4, A4\n  B .S2 B3\n  NOP 5\n")
    formats = {"x": "Q1.15", "return": "Q1.31"}
    result = ts.compare(square, lambda x: x * x, "square", {"x": -1.0}, board="c6201", formats=formats)
    assert (result.outputs["return"].max_error, result.events) == (2**-31, None)
    assert "were not counted" in str(result)
    assert "1 elements hold an end of Q1.31" in str(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": np.r_[X[:7], np.nan]}, r"x\[7\] is nan"),
        ({"g": np.inf}, "g is inf"),
        ({"formats": FORMATS | {"x": "Q40.40"}}, "x: impossible format"),
        ({"formats": FORMATS | {"x": "Q2.15"}}, r"kernels.c:13: x is .*int16_t.* cannot hold Q2.15"),
        ({"formats": {"g": "Q4.12", "y": "Q15"}}, "x holds real values.*\n.*x=Q1.15"),
        ({"formats": {"g": "Q4.12", "x": "Q15"}}, "y is real in gain and an integer"),
        ({"formats": FORMATS | {"yy": "Q15"}}, "'yy' is not an argument\n.*'y'"),
        ({"formats": FORMATS | {"x.re": "Q15"}}, "'x.re' names no number or array"),
        ({"outputs": ["return"]}, "has no output 'return'"),
        ({"reference": lambda x: x[1:]}, r"y has shape \(499,\) from <lambda>, but \(500,\)"),
        ({"reference": lambda x: x * np.inf}, r"y\[0\] is inf"),
        ({"labels": [1, 2, 3]}, "3 labels do not match"),
        ({"reference": "gian"}, "no function 'gian'"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ts.Error, match=message):
        gain(**options)
