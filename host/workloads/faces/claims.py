"""The face paper's claims beside our figures."""

import math
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from host.workloads.claims import Claim, Verdict, accuracy_claim, time_claim
from host.workloads.faces.builds import BEST, FLOAT, LADDER, OPTIMISED, PLAIN, Recogniser
from host.workloads.faces.experiments import BOARD, SPLITS, Scorer, Timer, Timing, pixel_accuracy
from host.workloads.faces.images import generated_faces, read_orl
from host.workloads.faces.model import PAPER, Method
from target_sim.boards import load_board

ACCURACY = 0.93
PC_SECONDS, PLAIN_SECONDS, OPTIMISED_SECONDS = 7.8, 5.0, 1.6
KERNEL_SHARE = 0.8
COUNT = 200
FASTEST = Method()

WHERE = (
    "Accuracy needs the ORL faces of AT&T Laboratories Cambridge, as orl_faces/ in the folder given to --data: "
    "https://www.cl.cam.ac.uk/research/dtg/attarchive/facedatabase.html"
)
TIMED = (
    "The paper does not say what it times. Ours is 200 raw 92x112 probes in SDRAM against 200 enrolled faces, "
    "preprocessing included, at 200 MHz, by our own compiler and software floats."
)


def claims(data: Path | None) -> list[Claim]:
    orl = read_orl(data) if data else None
    timer = Timer(orl or generated_faces(), "ORL" if orl else "generated images")
    return [*_accuracies(Scorer(orl) if orl else None), *_times(timer)]


def _accuracies(scorer: Scorer | None) -> list[Claim]:
    basis = (
        f"host twin, equal to the simulator, on ORL over {SPLITS} splits" if scorer else "host, without data"
    )
    published = "92x112 with grey-level normalisation, sigma 10 on pixels from 0 to 1"
    fastest = f"{FASTEST.size} without grey-level normalisation"
    rows = [
        ("accuracy", ACCURACY, BEST, FASTEST, f"The fastest build: fixed point, {fastest}, 50 components."),
        ("float.accuracy", ACCURACY, FLOAT, FASTEST, "The fastest build's method in float."),
        ("published.accuracy", ACCURACY, OPTIMISED, PAPER, f"As published, in fixed point: {published}. "
         "The paper gives no number of components; this is with 50."),
        ("published.float.accuracy", ACCURACY, FLOAT, PAPER, "As published, in float, as on the paper's PC."),
        ("published.all-components.accuracy", ACCURACY, OPTIMISED, replace(PAPER, components=COUNT),
         "As published, with every component."),
        ("normalised.accuracy", None, BEST, replace(FASTEST, normalise=True), "With grey-level normalisation."),
        ("class-means.accuracy", None, BEST, replace(FASTEST, classifier="means"), "By the nearest class mean."),
        ("linear.accuracy", None, BEST, replace(FASTEST, kernel="linear"), "With the linear kernel: plain PCA."),
        ("polynomial.accuracy", None, BEST, replace(FASTEST, kernel="polynomial"), "With a quadratic kernel."),
    ]  # fmt: skip
    if not scorer:
        return [
            accuracy_claim(f"faces.{name}", paper, None, basis, WHERE) for name, paper, *_ in rows if paper
        ]
    found = [
        accuracy_claim(f"faces.{name}", paper, scorer.accuracy(build, method), basis, note)
        for name, paper, build, method, note in rows
    ]
    baseline = (
        pixel_accuracy(scorer.faces),
        f"host, on ORL over {SPLITS} splits",
        "The baseline: nearest raw image.",
    )
    return [*found, accuracy_claim("faces.pixels.accuracy", None, *baseline)]


def _times(timer: Timer) -> list[Claim]:
    def row(name: str, paper: float | None, timing: Timing, note: str) -> Claim:
        return time_claim(f"faces.{name}.seconds", paper, timing.seconds, timing.basis, note)

    rungs = {build: (timer.whole if build.opt > 1 else timer.extrapolated)(build, PAPER) for build in LADDER}
    plain, optimised, best = rungs[PLAIN], rungs[OPTIMISED], timer.whole(BEST, FASTEST)
    smaller = [replace(PAPER, shrink=factor) for factor in (2, 4, 8)]
    plains = {method: timer.extrapolated(PLAIN, method) for method in smaller}
    nearest = min(rungs, key=lambda build: abs(math.log(rungs[build].seconds / PLAIN_SECONDS)))
    least = plains[smaller[-1]].seconds
    would_hold = (
        f"Even at {smaller[-1].size} it takes {least:.3g} s. The claim fits a build that is already in integers: "
        f"at 92x112 the nearest rung is {nearest.name}, at {rungs[nearest].seconds:.3g} s."
    )
    training = timer.model(BEST, FASTEST, COUNT, BOARD)[1]
    sizes = "The paper gives no image size; this is the same build on shrunken images."
    return [
        row("best", OPTIMISED_SECONDS, best, f"{TIMED} The fastest build shrinks them to {FASTEST.size}."),
        row("optimised", OPTIMISED_SECONDS, optimised, "All six optimisations, at 92x112."),
        row("unoptimised", PLAIN_SECONDS, plain, f"At 92x112: {PLAIN.step}. {would_hold}"),
        _pc_time(timer),
        *_kernel_matrix(plain, optimised),
        _gain(timer, plain.seconds / optimised.seconds),
        time_claim(
            *("faces.training.seconds", None, training.seconds, best.basis),
            "Training's kernel matrix, by the fastest build. The eigenvectors come from the host and are not timed.",
        ),
        *(row(f"ladder.{b.name}", None, timing, f"{b.step.capitalize()}.") for b, timing in rungs.items()),
        *(row(f"optimised.{m.size}", None, timer.whole(OPTIMISED, m), sizes) for m in smaller),
        *(row(f"unoptimised.{m.size}", None, timing, sizes) for m, timing in plains.items()),
    ]


def _pc_time(timer: Timer) -> Claim:
    model, twin = timer.model(FLOAT, PAPER, COUNT)[0], Recogniser(FLOAT, PAPER)
    started = time.perf_counter()
    twin.recognise(model, timer.faces.images[timer.probes])
    seconds = time.perf_counter() - started
    note = "The paper names neither its PC nor its software. Ours is the float C on this machine."
    return Claim(
        "faces.pc.seconds", PC_SECONDS, seconds, "s", "not checkable", f"host, on {timer.data}", note
    )


def _holds(true: bool) -> Verdict:
    return "reproduced" if true else "not reproduced"


def _kernel_matrix(plain: Timing, optimised: Timing) -> list[Claim]:
    share, plain_share = (timing.kernel_seconds / timing.seconds for timing in (optimised, plain))
    peak = 2 * optimised.kernel_seconds * (load_board(BOARD).clock_hz or 0)
    return [
        Claim(
            *("faces.kernel-matrix.share", KERNEL_SHARE, share, "fraction", _holds(share > KERNEL_SHARE)),
            optimised.basis,
            f"The paper's figure is a lower bound. Optimised, at 92x112; before optimisation it is {plain_share:.1%}.",
        ),
        Claim(
            *("faces.kernel-matrix.utilisation", None, COUNT**2 * float(np.prod(PAPER.shape)) / peak),
            *("fraction", "not checkable", optimised.basis),
            "Of the chip's two multiplies a cycle, at 92x112, DMA and exponentials included.",
        ),
    ]


def _gain(timer: Timer, gain: float) -> Claim:
    plain = timer.extrapolated(PLAIN, PAPER, COUNT // 2)
    half = plain.seconds / timer.whole(OPTIMISED, PAPER, COUNT // 2).seconds
    note = (
        f"The gain from optimising is {gain:.0f}x with 200 samples and {half:.0f}x with 100. The paper says only "
        "that the first is larger, so the claim is that their ratio is over 1."
    )
    return Claim("faces.gain.200-over-100", 1, gain / half, "x", _holds(gain > half), plain.basis, note)
