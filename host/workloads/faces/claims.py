"""The face paper's claims beside our figures."""

import math
import time
from dataclasses import replace
from pathlib import Path

from host.workloads.claims import Claim, accuracy_claim, finding, time_claim, verdict_of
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
PUBLISHED = (
    "As published: 92x112, grey-level normalisation, and sigma 10 on pixels from 0 to 1. The paper gives no "
    "number of components; ours is 50. At this size the claim needs more of them."
)
TIMED = (
    "The paper does not say what it times. Ours is 200 raw 92x112 probes in SDRAM against 200 enrolled faces, "
    "preprocessing included, at 200 MHz, by our own compiler and software floats."
)


def claims(data: Path | None) -> list[Claim]:
    orl = read_orl(data)
    timer = Timer(orl or generated_faces(), "ORL" if orl else "generated images")
    scorer = Scorer(orl) if orl else None
    return [*_accuracies(scorer), *_times(timer, scorer)]


def _accuracies(scorer: Scorer | None) -> list[Claim]:
    more, raw = replace(PAPER, components=COUNT), replace(PAPER, normalise=False)
    rows = [
        ("", ACCURACY, BEST, FASTEST, f"The fastest build: fixed point, {FASTEST.size}, no grey-level normalisation."),
        ("float.", ACCURACY, FLOAT, FASTEST, "The fastest build's method in float."),
        ("published.", ACCURACY, OPTIMISED, PAPER, f"{PUBLISHED} In fixed point."),
        ("published.float.", ACCURACY, FLOAT, PAPER, "As published, in float, as on the paper's PC."),
        ("published.all-components.", ACCURACY, OPTIMISED, more, "As published, with every component."),
        ("published.unnormalised.", ACCURACY, OPTIMISED, raw, "As published, without grey-level normalisation."),
        ("normalised.", None, BEST, replace(FASTEST, normalise=True), "The fastest, with grey-level normalisation."),
        ("class-means.", None, BEST, replace(FASTEST, classifier="means"), "The fastest, by the nearest class mean."),
        ("linear.", None, BEST, replace(FASTEST, kernel="linear"), "The fastest, with the linear kernel: plain PCA."),
        ("polynomial.", None, BEST, replace(FASTEST, kernel="polynomial"), "The fastest, with a quadratic kernel."),
    ]  # fmt: skip
    if not scorer:
        return [
            accuracy_claim(f"faces.{name}accuracy", paper, None, "host, without data", WHERE)
            for name, paper, *_ in rows
            if paper
        ]
    data = f"on ORL over {SPLITS} splits"
    found = [
        accuracy_claim(
            f"faces.{name}accuracy", paper, scorer.accuracy(build, method), f"host twin, {data}", note
        )
        for name, paper, build, method, note in rows
    ]
    baseline = pixel_accuracy(scorer.faces), f"host, {data}", "The baseline: the nearest raw image."
    return [*found, accuracy_claim("faces.pixels.accuracy", None, *baseline)]


def _times(timer: Timer, scorer: Scorer | None) -> list[Claim]:
    def row(name: str, paper: float | None, timing: Timing, note: str) -> Claim:
        return time_claim(f"faces.{name}.seconds", paper, timing.seconds, timing.basis, note)

    rungs = {build: (timer.whole if build.uses_dma else timer.extrapolated)(build, PAPER) for build in LADDER}
    plain, optimised, best = rungs[PLAIN], rungs[OPTIMISED], timer.whole(BEST, FASTEST)
    smaller = [replace(PAPER, shrink=factor) for factor in (2, 4, 8)]
    plains = {method: timer.extrapolated(PLAIN, method) for method in smaller}
    floor = f"The kernel matrix's multiplies alone take {_least_seconds():.3g} s."
    would_hold = (
        f"Even at {smaller[-1].size} it takes {plains[smaller[-1]].seconds:.3g} s. At 92x112 the claim allows "
        f"{PLAIN_SECONDS / _least_seconds() / 2:.1f} cycles a multiply, so it would hold for integer code on data "
        f"that is already on chip. Or it may be the time for one probe, where ours is {plain.seconds / COUNT:.3g} s."
    )
    scores = {
        b.is_fixed: f" Accuracy: {scorer.accuracy(b, PAPER):.2%}." if scorer else ""
        for b in (FLOAT, OPTIMISED)
    }
    training = timer.model(BEST, FASTEST, COUNT, BOARD)[1]
    sizes = "The paper gives no image size; this is the same build on shrunken images."
    return [
        row("best", OPTIMISED_SECONDS, best, f"{TIMED} The fastest build shrinks them to {FASTEST.size}."),
        row("optimised", OPTIMISED_SECONDS, optimised, f"All six optimisations, at 92x112. {floor}"),
        row("unoptimised", PLAIN_SECONDS, plain, f"At 92x112: {PLAIN.step}. {would_hold}"),
        _pc_time(timer),
        *_kernel_matrix(plain, optimised),
        _gain(timer, plain.seconds / optimised.seconds),
        time_claim(
            "faces.training.seconds",
            None,
            training.seconds,
            best.basis,
            "Training's kernel matrix, by the fastest build. The eigenvectors come from the host and are not timed.",
        ),
        *(
            row(f"ladder.{b.name}", None, timing, f"With {b.step}.{scores[b.is_fixed]}")
            for b, timing in rungs.items()
        ),
        *(row(f"optimised.{m.size}", None, timer.whole(OPTIMISED, m), sizes) for m in smaller[:2]),
        *(row(f"unoptimised.{m.size}", None, timing, sizes) for m, timing in plains.items()),
    ]


def _least_seconds() -> float:
    """For the kernel matrix at full size, with both multipliers at work in every cycle."""
    return COUNT**2 * math.prod(PAPER.shape) / 2 / (load_board(BOARD).clock_hz or 1)


def _pc_time(timer: Timer) -> Claim:
    model, twin = timer.model(FLOAT, PAPER, COUNT)[0], Recogniser(FLOAT, PAPER)
    started = time.process_time()
    twin.recognise(model, timer.faces.images[timer.probes])
    seconds = time.process_time() - started
    note = "The paper names neither its PC nor its software. Ours is the CPU time of the float C on this machine."
    return Claim(
        "faces.pc.seconds", PC_SECONDS, seconds, "s", "not checkable", f"host, on {timer.data}", note
    )


def _kernel_matrix(plain: Timing, optimised: Timing) -> list[Claim]:
    share, plain_share = (timing.kernel_seconds / timing.seconds for timing in (optimised, plain))
    note = f"The paper's figure is a lower bound. Optimised, at 92x112; before optimisation it is {plain_share:.1%}."
    verdict, basis = verdict_of(share > KERNEL_SHARE), optimised.basis
    return [
        Claim("faces.kernel-matrix.share", KERNEL_SHARE, share, "fraction", verdict, basis, note),
        finding(
            "faces.kernel-matrix.utilisation",
            _least_seconds() / optimised.kernel_seconds,
            "fraction",
            basis,
            "Of the chip's two multiplies a cycle, at 92x112, DMA and exponentials included.",
        ),
    ]


def _gain(timer: Timer, gain: float) -> Claim:
    plain = timer.extrapolated(PLAIN, PAPER, COUNT // 2)
    half = plain.seconds / timer.whole(OPTIMISED, PAPER, COUNT // 2).seconds
    note = (
        f"The gain from optimising is {gain:.0f}x with 200 samples and {half:.0f}x with 100, where the paper has "
        f"{PLAIN_SECONDS / OPTIMISED_SECONDS:.1f}x with 200. It says only that the first is larger, so the claim is "
        "that their ratio is over 1."
    )
    return Claim("faces.gain.200-over-100", 1, gain / half, "x", verdict_of(gain > half), plain.basis, note)
