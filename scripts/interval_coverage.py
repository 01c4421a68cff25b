"""How often the default 95% interval of `evaluate` holds the exact score, on models that are slow to show it."""

import argparse
from dataclasses import dataclass

import numpy as np

import distrcpi


@dataclass(frozen=True)
class Queue(distrcpi.Simulator):
    """M/M/1, observed at each tick of a clock of constant rate. Its mean length is load / (1 − load)."""

    load: float
    n_actions, average_reward, unit = 1, True, "cost"

    def reset(self, rng):
        return np.array([0])

    def step(self, state, action, rng):
        arrives = rng.random() < self.load / (1 + self.load)
        state[0] = max(state[0] + (1 if arrives else -1), 0)
        return -state[0], False


@dataclass(frozen=True)
class Coin(distrcpi.Simulator):
    """Pays 1 with chance 0.3 at every step, for ever."""

    discount: float
    n_actions = 1

    def reset(self, rng):
        return np.array([0])

    def step(self, state, action, rng):
        state[0] = rng.random() < 0.3
        return state[0], False


@dataclass(frozen=True)
class FarGoal(distrcpi.Simulator):
    """Each step reaches the goal with chance 1 / distance."""

    distance: int
    n_actions, discount, unit = 1, 1.0, "steps to goal"

    def reset(self, rng):
        return np.array([0])

    def step(self, state, action, rng):
        state[0] += 1
        return -1.0, rng.random() < 1 / self.distance


CASES = [
    *((Queue(load), load / (1 - load)) for load in (0.5, 0.9, 0.96, 0.98)),
    (Coin(0.999), 300.0),
    (FarGoal(2000), 2000.0),
]


def covered(model: distrcpi.Simulator, exact: float, seeds: range) -> int:
    scores = [distrcpi.evaluate(model, "random", seed=seed, workers=1)["policy"] for seed in seeds]
    return sum(score.low <= exact <= score.high for score in scores)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    first = parser.parse_args().first_seed
    for model, exact in CASES:
        print(f"{model}: {covered(model, exact, range(first, first + 100))} of 100 hold {exact:.5g}", flush=True)
