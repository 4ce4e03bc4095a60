import json
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile

import target_sim as ts

FIXED, FLOAT = Path(__file__).with_name("kernels.c"), Path(__file__).with_name("float_kernels.c")
GAIN = "--board host --fixed gain_by_if --arg g=0.5 --arg y=zeros:float32:64 --arg n=64"
GAIN += " --format x=Q1.15 --format g=Q4.12 --format y=Q1.15"
COPY = "--function copy --arg x=random:float32:2000 --arg y=zeros:float32:2000 --arg n=2000"

TABLE = """
float table[4];
short table_q15[4];
void fill(float step) { for (int i = 0; i < 4; i++) table[i] = i * step; }
void fill_q15(short step) { for (int i = 0; i < 4; i++) table_q15[i] = i * step; }
float look(int i) { return table[i]; }
short look_q15(int i) { return table_q15[i]; }
"""


def test_compare_reads_a_wav_as_fractions_and_saves_real_values(cli, tmp_path):
    samples, saved, page = np.arange(-32, 32, dtype=np.int16) * 1000, tmp_path / "y.npy", tmp_path / "c.html"
    wavfile.write(tmp_path / "x.wav", 8000, samples)
    more = ["--arg", f"x={tmp_path / 'x.wav'}", "--save", f"y={saved}", "--json", "--html", page]
    status, out, _ = cli("compare", FIXED, "--float", "gain", *GAIN.split(), *more)
    assert (status, json.loads(out)["outputs"]["y"]["exact"]) == (0, True)
    assert np.array_equal(np.load(saved), samples / 65536)
    assert "<svg" in page.read_text() or "image/svg" in page.read_text()


def test_compare_takes_numpy_functions_from_a_file(cli, write):
    script = write(
        "mine.py",
        "def scaled(x, g):\n    print('noise')\n    return g * x\ndef peak(out):\n    return out['y'].max()\n",
    )
    arguments = [
        "compare",
        FIXED,
        script,
        *GAIN.split(),
        "--arg",
        "x=ones:uint8:64",
        "--scale",
        "x=1/4",
        "--json",
    ]
    assert json.loads(cli(*arguments, "--float", "scaled", "--metric", "peak")[1])["metric"]["fixed"] == 0.125
    script.write_text("def scaled(x, g):\n    return x[99]\n")
    status, _, err = cli(*arguments, "--float", "scaled")
    assert (status, "mine.py:2: IndexError" in err) == (2, True)


def test_set_up_calls_run_first(cli, write):
    source = write("table.c", TABLE)
    setup = [("fill", {"step": 0.2}), ("fill_q15", {"step": 0.2})]
    with pytest.raises(ts.Error, match="step holds real values"):
        ts.compare(source, "look", "look_q15", [3], board="host", setup=setup)
    formats = {"step": "Q15", "return": "Q15"}
    result = ts.compare(source, "look", "look_q15", [3], board="host", setup=setup, formats=formats)
    assert result.outputs["return"].values == 3 * 6554 / 32768
    out = cli(
        "tune", source, "-f", "look", "--arg", "i=3", "--setup", "fill step=0.2", "--sqnr", 40, "--json"
    )[1]
    assert json.loads(out)["formats"].keys() == {"step", "table", "return"}


def test_tune_writes_a_header_that_compiles_and_a_plot(cli, tmp_path, write):
    files = ["--header", tmp_path / "formats.h", "--plot", tmp_path / "plot.svg"]
    status, out, _ = cli("tune", FLOAT, *COPY.split(), "--sqnr", 100, "--widths", "8,16,32", *files, "--json")
    assert (status, json.loads(out)["confirmed"]) == (0, True)
    assert "word length" in (tmp_path / "plot.svg").read_text()
    user = write(
        "use.c", '#include "formats.h"\nint f(void) { return sizeof(copy_x_t) * 100 + COPY_Y_FRACTION; }'
    )
    assert ts.build(user, "host").call("f").result == 431


@pytest.mark.parametrize(
    ("options", "status", "text"),
    [
        ("--sqnr 90 --widths 8", 1, "cannot be met"),
        ("--sqnr 40 --confirm x=random:float32:2000:-3..3", 1, "but only"),
        ("--sqnr 40 --confirm z=1", 2, "no argument 'z'"),
        ("--sqnr 40 --widths 8;16", 2, "such as 8,16,32"),
        ("--sqnr 40 --scale x=a", 2, "cannot scale x"),
    ],
)
def test_tune_exit_status(cli, options, status, text):
    found, out, err = cli("tune", FLOAT, *COPY.split(), *options.split())
    assert (found, text in out + err) == (status, True)
