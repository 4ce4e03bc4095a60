from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

import target_sim as ts
from host.workloads.fingertips import eda, experiments, kernels, objectives, outline, rivals
from host.workloads.fingertips.hands import hand_mask
from host.workloads.fingertips.objectives import PAPER, Landscape
from host.workloads.fingertips.rendered import render_hand, tip_error
from host.workloads.targets import Target

BUILDS = pytest.mark.parametrize("fixed", [True, False], ids=["fixed", "float"])


@pytest.fixture(scope="module")
def hands():
    return experiments.rendered_hands(5) + experiments.rendered_hands(5, forearm=True)


def disc(radius=60):
    return cv2.circle(np.zeros((200, 200), np.uint8), (100, 100), radius, 1, -1)


def test_chamfer_is_near_the_true_distance(hands):
    inside = hands[4][0][::4, ::4] > 0
    exact = distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
    assert objectives.chamfer(inside) / 3 == pytest.approx(exact, rel=0.06)


def test_roundness_is_least_at_the_centre_of_a_round_end():
    finger = cv2.line(np.zeros((200, 100), np.uint8), (50, 40), (50, 300), 1, 30)
    points = np.argwhere(finger)[:, ::-1]
    z1 = objectives.roundness(finger, points, 64)
    assert points[z1.argmin()] == pytest.approx((50, 40), abs=1.5)
    assert objectives.roundness(finger, np.array([(50, 120), (5, 5)]), 64).tolist() == [1, 1]


@BUILDS
def test_our_kernel_counts_and_places_tips_as_its_reference_does(hands, fixed):
    for mask, truth in hands:
        found = kernels.best(mask, target=Target(fixed=fixed))
        tips, palm = outline.solve(mask)
        assert len(found.tips) == len(tips) == len(truth)
        assert tip_error(found.tips, truth) < 3
        assert tip_error(found.tips, tips) < 1
        assert (found.palm.x, found.palm.y) == pytest.approx((palm.x, palm.y), abs=4)


def test_holes_and_specks_do_not_stop_the_tracer(hands):
    mask, truth = hands[2]
    palm = kernels.best(mask).palm
    spotted = mask.copy()
    spotted[palm.y, palm.x - palm.radius + 6] = 0
    spotted[1, 1] = 1
    assert tip_error(kernels.best(spotted, 3).tips, truth) < 3


@BUILDS
def test_the_published_kernel_and_its_reference_climb_to_the_tips(hands, fixed):
    mask, truth = hands[1]
    found = kernels.published(mask, 2, target=Target(fixed=fixed))
    assert tip_error(found.tips, truth) < 6
    assert tip_error(found.tips, eda.solve(Landscape(mask), 2, PAPER)) < 6
    unevolved = kernels.published(mask, 2, replace(PAPER, generations=1), target=Target(fixed=fixed))
    assert tip_error(unevolved.tips, truth) > 15


@pytest.mark.parametrize("solve", [rivals.nsga2, rivals.mocell])
def test_rivals_get_equal_evaluations_and_improve(hands, solve, monkeypatch):
    evaluated, costs = [], rivals._Pixels.costs
    monkeypatch.setattr(rivals._Pixels, "costs", lambda self, x: evaluated.append(len(x)) or costs(self, x))
    mask, truth = hands[0]
    landscape = Landscape(mask)
    tips = solve(landscape, 1, replace(PAPER, generations=40), 0)
    assert sum(evaluated) == 30 * 41
    assert tip_error(tips, truth) < tip_error(landscape.pixels.mean(0)[None], truth)


def test_a_mask_is_the_same_in_either_polarity_and_after_jpeg(hands):
    mask = hands[3][0]
    clean = hand_mask(mask)
    assert (hand_mask(255 - 255 * mask) == clean).all()
    lossy = cv2.imdecode(cv2.imencode(".jpg", 255 * mask, [cv2.IMWRITE_JPEG_QUALITY, 60])[1], 0)
    assert (hand_mask(lossy) != clean).sum() < 20


def test_bad_input_names_its_cause():
    for level in 0, 255:
        with pytest.raises(ts.Error, match="mask is empty"):
            hand_mask(np.full((50, 50), level, np.uint8))
    with pytest.raises(ts.Error, match="background is not plain"):
        hand_mask(np.random.default_rng(0).integers(256, size=(50, 50), dtype=np.uint8))
    with pytest.raises(ts.Error, match="no palm"):
        kernels.best(disc(4))
    assert len(kernels.best(disc()).tips) == 0
    with pytest.raises(ts.Error, match="0 ends like a finger's, not 2"):
        kernels.best(disc(), 2)
    with pytest.raises(ts.Error, match="no finger is extended"):
        kernels.published(disc(), 1)


def test_the_stated_check_passes_true_tips_and_fails_wrong_ones(hands):
    mask, truth = hands[4]
    palm = kernels.best(mask).palm
    assert experiments.plausible(mask, truth)
    assert not experiments.plausible(mask, np.array([truth[0], truth[0] + 2]))
    assert not experiments.plausible(mask, np.array([(palm.x, palm.y)]))


def test_verdicts_need_more_than_noise():
    noise = np.random.default_rng(0).normal(0, 0.3, (5, 20, 3))

    def trials(means, times=(1, 2, 3, 4, 5)):
        return [
            experiments.Trial(mean + each, time) for mean, each, time in zip(means, noise, times, strict=True)
        ]

    assert experiments.is_minimum(trials([7, 6, 5, 6, 7]))
    assert not experiments.is_minimum(trials([5, 5, 4.99, 5, 5]))
    assert experiments.is_knee(trials([9, 7, 5, 4.9, 4.8], (1, 1.1, 1.2, 2, 3)))
    assert not experiments.is_knee(trials([9, 7, 5, 3, 1], (1, 1.1, 1.2, 2, 3)))


@pytest.mark.parametrize("board", ["xu4-a15", "c6201"])
def test_the_boards_give_the_hosts_tips(board):
    mask = render_hand(2)[0][::2, ::2]
    assert (kernels.best(mask, target=Target(board)).tips == kernels.best(mask).tips).all()
    short = replace(PAPER, generations=3)
    assert (
        kernels.published(mask, 3, short, 1, Target(board)).tips == kernels.published(mask, 3, short, 1).tips
    ).all()
