"""Takes a FIR, a biquad and an RBF kernel from float to fixed point on the C6201.

    python examples/fixed_point/float_to_fixed.py

For each, `tune` picks formats and writes them as a header, the integer kernel is built with that header, and
`compare` runs both. The data are recordings that come with matplotlib and scikit-learn.
"""

import tempfile
from pathlib import Path

import numpy as np
from matplotlib.cbook import get_sample_data
from scipy.signal import butter, firwin
from sklearn.datasets import load_breast_cancer

import target_sim as ts

HERE = Path(__file__).parent


def fir(part):
    """A cell's membrane potential through a 32-tap low-pass filter."""
    x = np.fromfile(get_sample_data("membrane.dat", asfileobj=False), np.float32).reshape(2, -1)[part]
    return {"x": x, "h": firwin(32, 0.2), "y": np.zeros(len(x) - 31), "count": len(x) - 31, "taps": 32}


def biquad(part):
    """An EEG channel through a Butterworth low-pass section."""
    x = np.fromfile(get_sample_data("eeg.dat", asfileobj=False)).reshape(-1, 4)[:, part]
    b, a = butter(2, 0.15)
    return {"x": x, "b": b, "a": a[1:], "y": np.zeros(len(x)), "count": len(x)}


def rbf(part):
    """Measurements of cell nuclei, scaled to 0..1, against 20 of them as centres."""
    data = load_breast_cancer().data
    data = (data - data.min(0)) / np.ptp(data, axis=0)
    x, centres = data[20:420].reshape(2, 200, 30)[part], data[:20]
    sizes = {"samples": 200, "count": 20, "length": 30}
    return {"x": x, "centres": centres, "k": np.zeros((200, 20)), "gamma": 0.7, **sizes}


def convert(data, board="c6201", sqnr=55):
    name = data.__name__
    tuning = ts.tune(HERE / f"{name}.c", name, data(0), sqnr=sqnr, widths=[8, 16, 32], confirm=data(1))
    with tempfile.TemporaryDirectory() as folder:
        tuning.save_header(Path(folder, f"{name}_formats.h"))
        program = ts.build([HERE / f"{name}.c", HERE / f"{name}_fixed.c"], board=board, include_dirs=[folder])
        return tuning, ts.compare(program, name, f"{name}_fixed", data(0), formats=tuning.argument_formats)


if __name__ == "__main__":
    results = [convert(example) for example in (fir, biquad, rbf)]
    print(*(report for pair in results for report in pair), sep="\n\n", end="\n\n")
    print(
        "| Kernel | Predicted SQNR | Measured | Float cycles | Fixed cycles | Speed-up |\n|---|---|---|---|---|---|"
    )
    for tuning, found in results:
        errors = f"{tuning.sqnr_db:.1f} dB | {found.sqnr_db:.1f} dB"
        costs = f"{found.reference.cycles:,} | {found.fixed.cycles:,} | {found.speedup:.0f}x"
        print(f"| `{tuning.function}` | {errors} | {costs} |")
