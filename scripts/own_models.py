"""Three models of the kind that users write, trained with defaults and compared with their exact optima."""

import argparse
import math
import time
from dataclasses import dataclass

import numpy as np

import distrcpi
from distrcpi.exact import optimality_gap


@dataclass(frozen=True)
class Routing(distrcpi.Simulator):
    """Send the next arrival to one of three servers of different speeds, or turn it away."""

    arrival: float = 0.75
    speeds: tuple = (0.45, 0.3, 0.12)
    room: int = 10
    refusal: float = 25.0
    n_actions, discount, unit = 4, 0.98, "cost"

    def reset(self, rng):
        return np.zeros(3, int)

    def allowed(self, state, action):
        return action == 3 or state[action] < self.room

    def step(self, state, action, rng):
        arrived = rng.random() < self.arrival
        if arrived and action < 3:
            state[action] += 1
        for server in range(3):
            if rng.random() < self.speeds[server] and state[server] > 0:
                state[server] -= 1
        return -(state.sum() + self.refusal * (arrived and action == 3)), False


@dataclass(frozen=True)
class Maintenance(distrcpi.Simulator):
    """Two machines and one crew, over 30 weeks. Do nothing, repair one, or replace one."""

    weeks: int = 30
    n_actions, discount = 5, 1.0

    def reset(self, rng):
        return np.array([0, 0, 0])

    def step(self, state, action, rng):
        profit = 0.0
        for machine in range(2):
            jolt = rng.binomial(3, 0.15 + 0.03 * state[machine])
            if action == 1 + machine:
                state[machine], profit = max(state[machine] - 3, 0), profit - 4
            elif action == 3 + machine:
                state[machine], profit = 0, profit - 11
            else:
                profit += (10 + 4 * machine) * (1 - (state[machine] / 8) ** 2)
                state[machine] = min(state[machine] + jolt, 8)
        state[2] += 1
        return profit, state[2] == self.weeks


@dataclass(frozen=True)
class Pricing(distrcpi.Simulator):
    """Sell a stock over 20 days. The price may never rise, nor fall by more than two steps."""

    prices: tuple = (20, 30, 40, 50, 60, 70, 80)
    stock: int = 35
    n_actions, discount = 7, 1.0

    def reset(self, rng):
        return np.array([self.stock, 20, 6])

    def allowed(self, state, action):
        return state[2] - 2 <= action <= state[2]

    def step(self, state, action, rng):
        sold = min(rng.poisson(9 * math.exp(-self.prices[action] / 30)), state[0])
        state[:] = state[0] - sold, state[1] - 1, action
        return sold * self.prices[action], state[0] == 0 or state[1] == 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    for model in (Routing(), Maintenance(), Pricing()):
        start = time.perf_counter()
        result = distrcpi.train(model, seed=seed)
        seconds, gap = time.perf_counter() - start, optimality_gap(model, result.policy)
        print(
            f"{type(model).__name__}: gap {gap.percent:.4f}% in {seconds:.0f} s",
            flush=True,
        )
