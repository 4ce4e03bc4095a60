"""The paper's two comparison solvers, on pymoo, with as many evaluations as the published one gets."""

from typing import Any

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.operators.crossover.sbx import SBX
from pymoo.operators.mutation.pm import PM
from pymoo.optimize import minimize
from scipy.ndimage import distance_transform_edt

from host.workloads.fingertips.eda import cluster, first_front, ranking
from host.workloads.fingertips.objectives import Landscape, Settings

ARCHIVE, FEEDBACK = 50, 10


class _Pixels(Problem):
    """A genome is the coordinates of n points. Each stands for the allowed pixel nearest to it."""

    def __init__(self, landscape: Landscape, pixels: int) -> None:
        low, high = (np.tile(bound, pixels) for bound in (landscape.pixels.min(0), landscape.pixels.max(0)))
        super().__init__(n_var=2 * pixels, n_obj=2, xl=low, xu=high)
        self.landscape = landscape
        nearest = distance_transform_edt(~landscape.allowed, return_distances=False, return_indices=True)
        self.nearest = np.stack(nearest[::-1], -1)

    def decode(self, genomes: np.ndarray) -> np.ndarray:
        points = np.rint(genomes).astype(int).reshape(len(genomes), -1, 2)
        return self.nearest[points[..., 1], points[..., 0]]

    def costs(self, genomes: np.ndarray) -> np.ndarray:
        """Pixels must be distinct, so a repeat scores as the worst pixel would."""
        points = self.decode(genomes)
        indices = np.sort(points @ (1, self.nearest.shape[1]), 1)
        costs = self.landscape.costs.reshape(-1, 2)[indices]
        costs[:, 1:][indices[:, 1:] == indices[:, :-1]] = (1, 0)
        return costs.mean(1)

    def _evaluate(self, x: np.ndarray, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        out["F"] = self.costs(x)


def _start(landscape: Landscape, settings: Settings, rng: np.random.Generator) -> np.ndarray:
    individuals = landscape.random_individuals(settings.population, settings.pixels, rng)
    return individuals.reshape(settings.population, -1).astype(float)


def _operators(per_gene: bool) -> tuple[SBX, PM]:
    """The paper does not say whether its mutation rate of 0.1 is for a gene or for an individual."""
    return SBX(prob=0.9, eta=2), PM(prob=1.0, prob_var=0.1, eta=2) if per_gene else PM(prob=0.1, eta=2)


def nsga2(
    landscape: Landscape, count: int, settings: Settings, seed: int, per_gene: bool = False
) -> np.ndarray:
    problem = _Pixels(landscape, settings.pixels)
    crossover, mutation = _operators(per_gene)
    start = _start(landscape, settings, np.random.default_rng(seed))
    algorithm = NSGA2(
        settings.population, start, crossover=crossover, mutation=mutation, eliminate_duplicates=False
    )
    result = minimize(problem, algorithm, ("n_gen", settings.generations + 1), seed=seed)
    return cluster(problem.decode(result.X), count)


def mocell(
    landscape: Landscape, count: int, settings: Settings, seed: int, per_gene: bool = False
) -> np.ndarray:
    """Synchronous MOCell (Nebro et al., 2009) on a torus, which pymoo lacks; the operators are pymoo's."""
    rng = np.random.default_rng(seed)
    problem = _Pixels(landscape, settings.pixels)
    crossover, mutation = _operators(per_gene)
    size = settings.population
    cells = np.arange(size).reshape(max(n for n in range(1, size + 1) if size % n == 0 and n * n <= size), -1)
    around = np.stack([np.roll(cells, (y, x), (0, 1)).ravel() for y in (-1, 0, 1) for x in (-1, 0, 1)], 1)
    genomes = _start(landscape, settings, rng)
    costs = problem.costs(genomes)
    archive, archive_costs = genomes[:0], costs[:0]
    for _ in range(settings.generations):
        order = ranking(costs)
        contenders = np.take_along_axis(around, rng.integers(9, size=(size, 4)), 1)
        parents = order[np.argsort(order)[contenders].reshape(size, 2, 2).min(2)]
        crossed = crossover.do(problem, Population.new(X=genomes), parents, random_state=rng)
        children = mutation.do(problem, crossed[:size], random_state=rng).get("X")
        child_costs = problem.costs(children)
        place = np.argsort(ranking(np.concatenate([costs, child_costs])))
        better = place[size:] < place[:size]
        genomes[better], costs[better] = children[better], child_costs[better]
        archive, archive_costs = (
            np.concatenate([archive, children]),
            np.concatenate([archive_costs, child_costs]),
        )
        kept = ranking(archive_costs)[: min(ARCHIVE, len(first_front(archive_costs)))]
        archive, archive_costs = archive[kept], archive_costs[kept]
        returned = rng.permutation(len(archive))[: min(FEEDBACK, size)]
        replaced = rng.permutation(size)[: len(returned)]
        genomes[replaced], costs[replaced] = archive[returned], archive_costs[returned]
    return cluster(problem.decode(archive), count)
