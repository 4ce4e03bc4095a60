"""Host CPU time to simulate the best fingertips, gait and leaves kernels; `extra_info` has the target's time."""

import time

import pytest

from host.workloads.fingertips import kernels as fingertips
from host.workloads.fingertips.rendered import render_hand
from host.workloads.gait import kernels as gait
from host.workloads.gait.rendered import render_walk
from host.workloads.gait.walks import find_walks
from host.workloads.leaves import experiments
from host.workloads.leaves import kernels as leaves
from host.workloads.targets import Target

pytestmark = [
    pytest.mark.benchmark(timer=time.process_time, max_time=0.5),
    pytest.mark.parametrize("target", [Target(board) for board in ("host", "xu4-a15", "c6201")], ids=str),
]


def measure(benchmark, call):
    call()
    benchmark.extra_info["target_seconds"] = benchmark(call).seconds


def test_fingertips(benchmark, target):
    mask = render_hand(4)[0]
    measure(benchmark, lambda: fingertips.best(mask, target=target).run)


def test_gait(benchmark, target):
    (walk,) = find_walks(render_walk(0, 0))
    measure(benchmark, lambda: gait.mean_template(walk, target)[1])


def test_leaves(benchmark, target):
    scene = experiments.render_leaf(0, 640, 480)
    table = leaves.fill_table(experiments.train_on(scene))[0]
    measure(benchmark, lambda: leaves.look_up(table, scene.image, target)[1])
