"""Host CPU time of the drone pipeline on 640x480 frames: on the host beside OpenCV's MOG2, and simulated."""

import time
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import pytest

from host.workloads.drone import scenes
from host.workloads.drone.figures import Pose
from host.workloads.drone.pipeline import Pipeline
from host.workloads.drone.timing import time_frame

pytestmark = pytest.mark.benchmark(timer=time.process_time, max_time=1, min_rounds=2)
LEARNT, TIMED = 32, 16


@pytest.fixture(scope="module")
def frames() -> list[np.ndarray]:
    return list(scenes.operator_video([(None, LEARNT), (Pose.ENABLE, TIMED)]))


def frames_a_second(benchmark: Any, step: Callable[[np.ndarray], object], frames: list[np.ndarray]) -> None:
    for frame in frames[:LEARNT]:
        step(frame)
    benchmark(lambda: [step(frame) for frame in frames[LEARNT:]])
    benchmark.extra_info["frames_a_second"] = round(TIMED / benchmark.stats.stats.min)


def test_every_stage_on_the_host(benchmark, frames):
    pipeline = Pipeline(640, 480)
    frames_a_second(benchmark, pipeline.step, frames)
    assert pipeline.outcome().enabled


def test_mog2_alone(benchmark, frames):
    frames_a_second(benchmark, cv2.createBackgroundSubtractorMOG2().apply, frames)


@pytest.mark.parametrize("board", ["xu4-a15", "xu4-a7"])
def test_a_simulated_frame(benchmark, frames, board):
    pipeline = Pipeline(640, 480)
    for frame in frames:
        pipeline.step(frame)
    time_frame(pipeline, board)  # builds the kernels
    seconds = sum(benchmark(time_frame, pipeline, board).values())
    benchmark.extra_info["times_slower_than_the_board"] = round(benchmark.stats.stats.min / seconds)
