"""Host CPU time of fingertips, gait and leaves: on the host beside the usual library route, and simulated."""

import time

import cv2
import numpy as np
import pytest
from sklearn.svm import SVC

from host.workloads.fingertips import kernels as fingertips
from host.workloads.fingertips.locate import locate
from host.workloads.fingertips.rendered import render_hand
from host.workloads.gait import kernels as gait
from host.workloads.gait.rendered import render_walk
from host.workloads.gait.walks import find_walks
from host.workloads.leaves import experiments, model
from host.workloads.leaves import kernels as leaves
from host.workloads.targets import Target

pytestmark = pytest.mark.benchmark(timer=time.process_time, max_time=0.2, min_rounds=2)
BOARDS = pytest.mark.parametrize("target", [Target("xu4-a15"), Target("c6201")], ids=str)


def measure(benchmark, call):
    call()
    return benchmark(call)


def hull_defects(image):
    """The usual OpenCV recipe. It finds the gaps between fingers, not the tips' centres."""
    outline = max(cv2.findContours(image, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)
    return cv2.convexityDefects(outline, cv2.convexHull(outline, returnPoints=False))


def mog2(frames):
    """Subtraction alone."""
    subtractor = cv2.createBackgroundSubtractorMOG2(detectShadows=False)
    return [subtractor.apply(frame) for frame in frames]


@pytest.mark.parametrize("side", [200, 400, 4000])
@pytest.mark.parametrize("solve", [locate, hull_defects])
def test_image_to_tips(benchmark, solve, side):
    image = cv2.resize(255 * render_hand(4)[0], (side, side))
    measure(benchmark, lambda: solve(image))


@pytest.mark.parametrize("passes", [1, 4, 40])
@pytest.mark.parametrize("solve", [find_walks, mog2])
def test_video_to_passes(benchmark, solve, passes):
    masks = np.concatenate([render_walk(0, take) for take in range(passes)])
    frames = np.where(masks, np.uint8(40), np.linspace(110, 200, 160, dtype=np.uint8))
    measure(benchmark, lambda: solve(frames))


@pytest.mark.parametrize("size", [(160, 120), (640, 480), (2048, 1536)], ids=str)
@pytest.mark.parametrize("solver", ["ours", "scikit-learn"])
def test_marks_to_labels(benchmark, solver, size):
    scene = experiments.render_leaf(0, *size)
    samples = model.sample(scene.image, scene.marks.clip(max=1))
    if solver == "ours":
        measure(benchmark, lambda: experiments.segment(model.fit(*samples)[0], scene.image))
    else:
        measure(benchmark, lambda: SVC(C=10).fit(*samples).predict(model.colour_features(scene.image)))


@BOARDS
def test_simulated_fingertips(benchmark, target):
    mask = render_hand(4)[0]
    measure(benchmark, lambda: fingertips.best(mask, target=target))


@BOARDS
def test_simulated_gait(benchmark, target):
    (walk,) = find_walks(render_walk(0, 0))
    measure(benchmark, lambda: gait.mean_template(walk, target))


@BOARDS
def test_simulated_leaves(benchmark, target):
    scene = experiments.render_leaf(0, 640, 480)
    table = leaves.fill_table(model.fit(*model.sample(scene.image, scene.marks.clip(max=1)))[0])[0]
    measure(benchmark, lambda: leaves.look_up(table, scene.image, target))
