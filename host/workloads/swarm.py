"""Particle swarm minimisation, shared by the gait network and the leaves hyperparameters."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

# Clerc and Kennedy's constriction values: the swarm converges without a limit on velocity.
INERTIA = 0.7298
ATTRACTION = 1.49618


@dataclass(frozen=True)
class SwarmResult:
    position: np.ndarray
    cost: float
    history: list[float]
    """The best cost after each round; a round evaluates every particle once."""


def minimise(
    cost: Callable[[np.ndarray], float],
    lower: ArrayLike,
    upper: ArrayLike,
    particles: int,
    rounds: int,
    rng: np.random.Generator,
) -> SwarmResult:
    """A global-best swarm inside a box, in exactly `particles * rounds` evaluations. NaN counts as worst."""
    low, high = np.asarray(lower, float), np.asarray(upper, float)
    shape = (particles, len(low))
    position = rng.uniform(low, high, shape)
    velocity = (rng.uniform(low, high, shape) - position) / 2
    own_best, own_cost = position.copy(), np.full(particles, np.inf)
    history = []
    for _ in range(rounds):
        costs = np.array([cost(particle) for particle in position])
        improved = costs < own_cost
        own_best[improved], own_cost[improved] = position[improved], costs[improved]
        leader = own_best[own_cost.argmin()]
        history.append(float(own_cost.min()))
        pull = rng.random(shape) * (own_best - position) + rng.random(shape) * (leader - position)
        velocity = INERTIA * velocity + ATTRACTION * pull
        moved = position + velocity
        position = moved.clip(low, high)
        velocity[moved != position] = 0
    return SwarmResult(own_best[own_cost.argmin()], history[-1], history)
