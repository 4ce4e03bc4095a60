"""The published solver: a multi-objective estimation-of-distribution algorithm."""

import numpy as np
from pymoo.operators.survival.rank_and_crowding.metrics import calc_crowding_distance
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting
from scipy.cluster.vq import vq

from host.workloads.fingertips.objectives import Landscape, Settings

LLOYD_ROUNDS = 8


def cluster(points: np.ndarray, count: int) -> np.ndarray:
    """K-means from farthest-first seeds, which needs no restarts on separate fingers."""
    points = points.reshape(-1, 2).astype(float)
    centres = points[:1]
    while len(centres) < count:
        centres = np.vstack([centres, points[vq(points, centres)[1].argmax()]])
    for _ in range(LLOYD_ROUNDS):
        members = vq(points, centres)[0] == np.arange(count)[:, None]
        sizes = members.sum(1, keepdims=True)
        centres = np.where(sizes, members @ points / np.maximum(sizes, 1), centres)
    return centres


def first_front(costs: np.ndarray) -> np.ndarray:
    return NonDominatedSorting().do(costs, only_non_dominated_front=True)


def ranking(costs: np.ndarray) -> np.ndarray:
    """Indices from best to worst: by non-dominated front, then the least crowded first."""
    fronts = NonDominatedSorting().do(costs)
    return np.concatenate([f[np.argsort(-calc_crowding_distance(costs[f]), kind="stable")] for f in fronts])


def _sample(
    landscape: Landscape, centres: np.ndarray, spread: float, pixels: int, rng: np.random.Generator
) -> np.ndarray:
    """Distinct allowed pixels, each from a normal distribution around a centre picked with equal odds."""
    found = np.empty(0, int)
    height, width = landscape.allowed.shape
    while len(found) < pixels:
        x, y = np.rint(rng.normal(rng.choice(centres, 16 * pixels), spread)).astype(int).T
        drawn = (y * width + x)[(x >= 0) & (x < width) & (y >= 0) & (y < height)]
        found = np.concatenate([found, drawn[landscape.allowed.ravel()[drawn]]])
        found = found[np.sort(np.unique(found, return_index=True)[1])]
        # The centres' surroundings may hold too few pixels.
        spread *= 1.5
    return np.stack(np.divmod(found[:pixels], width)[::-1], 1)


def solve(landscape: Landscape, count: int, settings: Settings, seed: int = 0) -> np.ndarray:
    """The `count` tips, after `population * (generations + 1)` evaluations."""
    rng = np.random.default_rng(seed)
    population = landscape.random_individuals(settings.population, settings.pixels, rng)
    costs = landscape.evaluate(population)
    for spread in np.linspace(settings.max_spread, settings.min_spread, settings.generations):
        centres = cluster(population[first_front(costs)], count)
        children = np.stack([_sample(landscape, centres, spread, settings.pixels, rng) for _ in population])
        population = np.concatenate([population, children])
        costs = np.concatenate([costs, landscape.evaluate(children)])
        kept = ranking(costs)[: settings.population]
        population, costs = population[kept], costs[kept]
    return cluster(population[first_front(costs)], count)
