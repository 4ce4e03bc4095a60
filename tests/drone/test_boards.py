"""The simulated board against the host twin, and the timing built on it."""

from copy import deepcopy

import numpy as np
import pytest

from host.workloads.drone import networks, scenes, timing
from host.workloads.drone.figures import Pose
from host.workloads.drone.pipeline import STAGES, Pipeline, program

SIZE = (176, 144)


@pytest.fixture(scope="module")
def frames():
    # The figure of the opening frames leaves a ghost, so every branch of the foreground runs.
    return list(scenes.operator_video([(Pose.ENABLE, 31), (None, 8), (Pose.DISABLE, 1)], SIZE))


def assert_same_state(pipeline, twin):
    for name, value in pipeline.drone.items():
        assert np.array_equal(value, twin.drone[name]), name


def test_neon_equals_its_portable_twin_bit_for_bit(frames):
    pipeline, twin = Pipeline(*SIZE), Pipeline(*SIZE)
    for index, frame in enumerate(frames):
        twin.step(frame)
        if index in (0, 5, 32, 36, 37, 39):
            pipeline.load(frame)
            seconds = timing.time_frame(pipeline, "xu4-a15")
        else:
            pipeline.step(frame)
        assert_same_state(pipeline, twin)
    assert [box.pose for box in pipeline.outcome().boxes] == [Pose.DISABLE]
    assert list(seconds) == list(STAGES)
    assert min(seconds.values()) > 0


def test_the_papers_build_equals_the_host(frames):
    pipeline = Pipeline(*SIZE, "paper", defines={"SEARCH": 6})
    for frame in frames[:-1]:
        pipeline.step(frame)
    pipeline.load(frames[-1])
    twin = deepcopy(pipeline)
    for stage in STAGES:
        twin.call(stage)
        pipeline.call(stage, program("paper", "xu4-a15", SEARCH=6))
    assert pipeline.outcome().boxes
    assert_same_state(pipeline, twin)


def test_the_extrapolated_search_is_near_the_whole_one(frames):
    pipeline = Pipeline(*SIZE, "paper", defines={"SEARCH": 6})
    pipeline.step(frames[0])
    whole = pipeline.call("stabilisation", program("paper", "xu4-a15", SEARCH=6)).seconds
    assert timing.time_paper_search(pipeline, "xu4-a15", search=6) == pytest.approx(whole, rel=0.05)


def test_multiply_counts():
    # Simonyan and Zisserman's VGG-16 has 15.35 billion in its convolutions at 224x224.
    rest = timing.faster_rcnn_multiplies() - 15.35e9 * 800 * 600 / 224**2
    assert rest == pytest.approx(38 * 50 * 9 * 512**2 + 300 * 119.5e6, rel=0.01)
    assert networks.blank_alexnet((8, 8, 8, 8, 8, 4, 4, 2)).multiplies() == (
        32 * 16 * 8 * 363 + 16 * 8 * 8 * 200 + 3 * 8 * 4 * 8 * 72 + 64 * 4 + 16 + 8
    )
