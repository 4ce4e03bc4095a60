import numpy as np
import pytest
from scipy.optimize import rosen

from host.workloads.swarm import minimise


def test_the_swarm_finds_rosenbrocks_minimum():
    found = minimise(rosen, [-2, -2], [2, 2], 20, 150, np.random.default_rng(0))
    assert found.position == pytest.approx([1, 1], abs=0.01)
    assert found.history == sorted(found.history, reverse=True)


def test_the_swarm_keeps_its_box_and_budget_and_passes_over_nan():
    seen = []

    def cost(point):
        seen.append(point[0])
        return np.nan if point[0] < 0.3 else -point[0]

    found = minimise(cost, [0], [1], 5, 12, np.random.default_rng(1))
    assert (len(seen), min(seen) >= 0, max(seen), found.cost) == (60, True, 1, -1)
