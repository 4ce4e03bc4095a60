"""The three workloads on real data, against the sets' own labels."""

import numpy as np
import pytest

from host.readers import Video
from host.workloads.data_sets import data_set
from host.workloads.fingertips import claims as fingertips
from host.workloads.fingertips import kernels
from host.workloads.gait import claims as gait
from host.workloads.gait.experiments import Passes, baseline_people, nearest_people
from host.workloads.gait.walks import find_walks
from host.workloads.leaves import claims as leaves


def test_fingers_are_counted_on_hands_with_forearms(shared):
    counted = [
        len(kernels.best(mask).tips) == count
        for count, mask in fingertips.real_hands(shared / "data", "hgr1")
    ]
    assert len(counted) == 40
    assert np.mean(counted) >= 0.85


def test_walkers_are_identified_in_the_same_and_in_other_clothes(shared):
    images = data_set(shared / "data", "kth_gait")
    same, other = (gait.kth_passes(images, scenario) for scenario in ("d1", "d3"))
    assert same.accuracy(nearest_people(same)) >= 0.97125
    assert other.accuracy(nearest_people(same, other)) >= 0.36
    # The data's own baselines.md gives 18%.
    assert other.accuracy(baseline_people(same, other)) == pytest.approx(0.18, abs=0.02)
    frames = np.array(list(Video(shared / "data/kth_gait/person06_walking_d1_uncomp.avi", grey=True)))
    filmed = Passes(find_walks(frames), np.full(4, 5))
    assert nearest_people(same, filmed).tolist() == [5] * 4


def test_coffee_leaves_are_segmented(shared):
    scenes = leaves.coffee_scenes(data_set(shared / "data", "coffee_leaves"))
    assert leaves.mean_iou([leaves.two_classes(scene) for scene in scenes[::5]]) >= 0.985
