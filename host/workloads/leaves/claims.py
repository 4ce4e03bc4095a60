"""The leaf paper's claims beside our figures."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path, PurePosixPath

import cv2
import numpy as np

from host.readers import Images
from host.workloads.claims import Claim, clearly_above, finding, time_claims
from host.workloads.data_sets import data_set
from host.workloads.leaves import experiments, kernels
from host.workloads.leaves.experiments import Scene
from host.workloads.leaves.model import UNMARKED
from host.workloads.leaves.svm import Svm
from host.workloads.targets import A15, INTEGER, TIMED, Target, seconds_of

FRAME = (640, 480)
COMPARED_SCENES = 8
STRIDE = 151
"""The SVM at every pixel is timed on one pixel in this many."""
SETUP_TARGETS = (A15, Target("xu4-a15", False), Target("c6201"))
"""Emulated floats on the C6201 would take too long to simulate."""
HALVINGS = 5
GRABCUT_BASELINES = {1: 0.622, 2: 0.671}


def coffee_scenes(images: Images) -> list[Scene]:
    """At 512x256; the classes are background, leaf and lesion."""
    scenes = []
    for name, image in images.each(lambda name: name.endswith(".jpg")):
        mask = images.read(name.replace("images/", "annotations/").replace(".jpg", "_mask.png"))
        mask = cv2.resize(mask, (512, 256), interpolation=cv2.INTER_NEAREST)
        truth = np.select([mask[..., 0] > 128, mask[..., 1] > 128], [2, 1]).astype(np.int8)
        scenes.append(Scene(cv2.resize(image, (512, 256), interpolation=cv2.INTER_AREA), truth, truth))
    return scenes


def two_classes(scene: Scene) -> Scene:
    return replace(scene, marks=scene.marks.clip(max=1), truth=scene.truth.clip(max=1))


def grabcut_scenes(images: Images, strokes: int) -> Iterator[Scene]:
    for name, image in images.each(lambda name: "images/" in name):
        root, stem = PurePosixPath(name).parents[1], PurePosixPath(name).stem
        drawn = images.read(str(root / f"scribbles-set-{strokes}/{stem}-anno.png"))
        mask = images.read(str(root / f"ground-truth/{stem}.png"), grey=True)
        marks = np.select(
            [(drawn == colour).all(2) for colour in ((219, 0, 0), (255, 255, 207))], [0, 1], UNMARKED
        )
        yield Scene(image, marks, np.select([mask == 0, mask == 255], [0, 1], UNMARKED))


def mean_iou(scenes: Iterator[Scene] | list[Scene]) -> float:
    """Our method, trained for each image on 100 marked pixels of each class."""
    labelled = ((experiments.segment(experiments.train_on(s), s.image), s.truth) for s in scenes)
    return float(np.mean([experiments.iou(*pair) for pair in labelled]))


def _iou_claims(scenes: list[Scene], what: str, stem: str) -> Iterator[Claim]:
    basis, two = (
        f"host: {what}, 100 pixels a class from each image's own mask, no clean-up",
        list(map(two_classes, scenes)),
    )
    note = "The fixed-point table kernel that leaves.best.seconds times. scikit-learn's SVC scores 0.989 on the coffee."
    yield finding(f"{stem}.iou", mean_iou(two), "fraction", basis, note)
    carried = [
        experiments.iou(experiments.segment(experiments.train_on(trained), scene.image), scene.truth)
        for trained, scene in pairwise(two)
    ]
    note = f"Each model segments the next image. The worst scores {min(carried):.3f}."
    yield finding(f"{stem}.other-image.iou", np.mean(carried), "fraction", f"host: {what}", note)
    spotted = [scene for scene in scenes if (scene.truth == 2).any()]
    labelled = [(experiments.segment(experiments.train_on(s), s.image), s.truth) for s in spotted]
    ious = np.mean([[experiments.iou(*pair, label) for label in range(3)] for pair in labelled], 0)
    note = "The mean of background {:.3f}, leaf {:.3f} and lesion {:.3f}.".format(*ious)
    yield finding(f"{stem}.three-class.iou", ious.mean(), "fraction", basis, note)


def _comparison_claims(name: str, splits: list[experiments.Split], what: str) -> Iterator[Claim]:
    scores = experiments.compare(splits)
    theirs, basis = scores["sparse+swarm"], f"host: {what}"
    most_accurate = clearly_above(theirs.accuracies, scores["standard"].accuracies) and not any(
        clearly_above(other.accuracies, theirs.accuracies) for other in scores.values()
    )
    for figure, unit, style, claim in (
        ("accuracy", "fraction", ".4f", "the most accurate"),
        ("training_seconds", "s", ".2g", "the fastest to train"),
        ("vectors", "vectors", ".0f", "the fastest in use"),
    ):
        values = {variant: getattr(score, figure) for variant, score in scores.items()}
        ours = getattr(theirs, figure)
        holds = most_accurate if figure == "accuracy" else ours <= min(values.values())
        listed = ", ".join(f"{variant} {value:{style}}" for variant, value in values.items())
        note = f"The paper: sparse+swarm is {claim}. Here {listed}."
        yield finding(f"leaves.{name}.{figure.replace('_', '.')}", ours, unit, basis, note, holds)


def _table_claims(svm: Svm, frame: np.ndarray, what: str) -> Iterator[Claim]:
    table = kernels.fill_table(svm)[0]
    yield from time_claims(
        "leaves.best", lambda target: kernels.look_up(table, frame, target)[1].seconds, what, targets=INTEGER,
        note=f"RGB to labels through a table of {table.size >> 10} KiB, cold caches. The paper's times are lost.",
    )  # fmt: skip
    yield from time_claims(
        "leaves.best.setup", lambda target: kernels.fill_table(svm, target)[1].seconds,
        f"{len(svm.vectors)} vectors", note="Filling that table, once for each model.",
        targets=SETUP_TARGETS,
    )  # fmt: skip


def _time_claims(trained: Scene, other: Scene, what: str) -> Iterator[Claim]:
    frame, best = cv2.resize(other.image, FRAME), experiments.train_on(trained)
    what = f"a 640x480 frame of {what} not used in training"
    yield from _table_claims(best, frame, what)
    pixels = frame.reshape(-1, 3)[::STRIDE]
    for stem, method, targets in (
        ("published", "sparse", TIMED),
        ("dense", "dense", (A15,)),
        ("standard", "standard", (A15,)),
    ):
        svm = experiments.train_on(trained, method, swarm=True)

        def classify(target: Target, svm: Svm = svm) -> float:
            return seconds_of(kernels.classify(svm, pixels, target)[1]) * FRAME[0] * FRAME[1] / len(pixels)

        note = f"The swarm-tuned {method} SVM at every pixel: {len(svm.vectors)} vectors."
        sampled = f"from {len(pixels)} simulated pixels of {what}"
        yield from time_claims(
            f"leaves.{stem}", classify, sampled, note=note, basis="extrapolated", targets=targets
        )


def claims(data: Path | None) -> list[Claim]:
    if coffee := data_set(data, "coffee_leaves"):
        scenes, what = coffee_scenes(coffee), "coffee leaves"
        found = list(_iou_claims(scenes, f"{len(scenes)} {what} at 512x256", "leaves"))
    else:
        scenes, what = [experiments.render_leaf(seed) for seed in range(COMPARED_SCENES)], "rendered leaves"
        found = [finding("leaves.iou", None, "fraction", "host: needs coffee_leaves in --data")]
        found += _iou_claims(scenes, f"{len(scenes)} {what}", "leaves.rendered")
    if grabcut := data_set(data, "grabcut"):
        for strokes, baseline in GRABCUT_BASELINES.items():
            basis, note = (
                f"host: GrabCut's photographs, scribble set {strokes}",
                f"scikit-learn's SVC scores {baseline}.",
            )
            found.append(
                finding(
                    f"leaves.grabcut-{strokes}.iou",
                    mean_iou(grabcut_scenes(grabcut, strokes)),
                    "fraction",
                    basis,
                    note,
                )
            )
    two = list(map(two_classes, scenes[:COMPARED_SCENES]))
    found += _comparison_claims("images", list(map(experiments.pixel_split, two)), f"{len(two)} {what}")
    for name in "breast_cancer", "iris":
        found += _comparison_claims(
            name.replace("_", "-"),
            experiments.classic_splits(name, HALVINGS),
            f"{HALVINGS} halvings of UCI {name}",
        )
    return [*found, *_time_claims(two[0], two[1], what)]
