"""The best build's foreground and stabilisation over whole sequences."""

from itertools import islice

import cv2
import numpy as np
import pytest

from host.readers import Video
from host.workloads.drone import accuracy, datasets, figures, reference, scenes
from host.workloads.drone.figures import Pose
from host.workloads.drone.pipeline import Pipeline

SIZE = (240, 176)


class Stage:
    """A shaking camera on a wider scene, with one figure who can be put anywhere."""

    def __init__(self):
        self.rng = rng = np.random.default_rng(5)
        self.scene = scenes.backdrop(rng, 480, 240)
        self.parts = figures.draw_parts(figures.Body.draw(rng), figures.random_stance(rng, Pose.ENABLE), 90)
        self.pipeline = Pipeline(*SIZE)

    def play(self, frames, x=None, pan=0, exposure=1.0):
        """The last frame's outcome, and its F-measure."""
        scene, truth = self.scene.copy(), np.zeros_like(self.scene)
        if x is not None:
            figures.paint(self.rng, scene, self.parts, np.full((6, 3), (70, 40, 90)), x, 125)
            figures.paint(self.rng, truth, self.parts, np.full((6, 3), 999), x, 125)
        for _ in range(frames):
            warp = scenes.shake(self.rng, SIZE, 5, 0.4) - [[0, 0, 20 + pan], [0, 0, 30]]
            outcome = self.pipeline.step(
                cv2.convertScaleAbs(cv2.warpAffine(scene, warp, SIZE), alpha=exposure)
            )
        tally = accuracy.Tally()
        tally.add(outcome.mask, cv2.warpAffine(truth[..., 0], warp, SIZE, flags=cv2.INTER_NEAREST))
        return outcome, tally.f_measure


def test_a_person_present_at_start_up_leaves_no_ghost():
    stage = Stage()
    stage.play(45, x=70)
    outcome, f_measure = stage.play(12, x=190)
    assert f_measure > 0.85
    assert np.count_nonzero(outcome.mask[:, :100]) < 10


def test_an_operator_present_at_start_up_is_obeyed_after_a_step_aside():
    stage = Stage()
    stage.play(40, x=100)
    for x in range(100, 160, 4):
        stage.play(1, x=x)
    assert stage.play(15, x=160)[0].enabled


def test_an_operator_who_stands_still_does_not_fade():
    stage = Stage()
    stage.play(31)
    assert stage.play(150, x=140)[1] > 0.85


def test_a_change_of_exposure_is_not_foreground():
    stage = Stage()
    stage.play(35)
    outcome, f_measure = stage.play(1, x=140, exposure=0.7)
    assert f_measure > 0.8
    assert len(outcome.boxes) == 1


def test_a_drifting_drone_keeps_its_background():
    stage = Stage()
    stage.play(31)
    for pan in range(100):
        outcome, f_measure = stage.play(1, x=190, pan=pan)
        assert not outcome.learning
    assert f_measure > 0.85
    assert outcome.shift[0] == pytest.approx(-99, abs=11)


def test_another_scene_is_learnt_afresh():
    stage = Stage()
    stage.play(35)
    stage.scene = scenes.backdrop(np.random.default_rng(6), 480, 240)[..., ::-1] // np.uint8([1, 2, 1])
    assert stage.play(12)[0].learning
    assert not stage.play(30)[0].mask.any()
    assert stage.play(1, x=140)[1] > 0.8


def test_a_fixed_camera_has_no_shift_with_traffic_in_the_centre(shared):
    frames = list(datasets.clips(shared / "data")["highway"].frames())
    scores = accuracy.score_foreground(iter(frames), rivals=False)
    assert scores.largest_shifts["best"] == 0
    assert scores.f_measures["best"] > 0.93
    first = reference.grey(frames[0][0])
    assert {
        reference.find_shift(first, reference.grey(frame)) for frame, _ in islice(frames, 0, None, 2)
    } == {(0, 0)}


def test_walkers_give_no_command(shared):
    pipeline = Pipeline(768, 576)
    outcomes = [pipeline.step(frame) for frame in islice(Video(shared / "data/vtest/vtest.avi"), 290)]
    assert {(outcome.held, outcome.shift) for outcome in outcomes} == {(Pose.OTHER, (0, 0))}
    assert all(any(box.is_person for box in outcome.boxes) for outcome in outcomes[100:130])


def test_badminton(shared):
    scores = accuracy.score_foreground(datasets.clips(shared / "data")["badminton"].frames(), rivals=False)
    assert scores.scored_frames == 201
    assert scores.f_measures["best"] >= 0.82
