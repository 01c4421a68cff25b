"""Models whose costs are rare and large."""

from dataclasses import dataclass

import numpy as np

import distrcpi


@dataclass(frozen=True)
class Turbine(distrcpi.Simulator):
    """Run, repair or replace. A failure is rare and ruinous, and likelier with wear and in bad weather."""

    n_actions, discount, unit = 3, 0.99, "cost"

    def reset(self, rng):
        return np.array([0, 0])

    def step(self, state, action, rng):
        cost = (1.0, 13.0, 41.0)[action]
        state[0] = max(state[0] - (0, 4, 30)[action], 0)
        if rng.random() < 0.00002 * state[0] ** 2 * (1 + state[1]):
            cost += 3000
            state[0] = 0
        if rng.random() < 0.3:
            state[0] = min(state[0] + 1, 30)
        if rng.random() < 0.05:
            state[1] = 1 - state[1]
        return -cost, False

    def baseline(self, state):
        return 2 if state[0] > 20 else 0


@dataclass(frozen=True)
class Dam(distrcpi.Simulator):
    """Water earns more from a full dam, but one day in 500 brings a storm, and a spill is ruinous."""

    height: int = 40
    n_actions, discount = 5, 0.995

    def reset(self, rng):
        return np.array([20, 0])  # the level, and whether the season is wet

    def allowed(self, state, action):
        return action <= state[0]

    def step(self, state, action, rng):
        profit = action**0.8 * (1 + state[0] / 10)
        inflow = rng.binomial(3, 0.3 + 0.3 * state[1])
        storm = rng.integers(5, 25)
        level = state[0] - action + inflow + (storm if rng.random() < 0.001 + 0.002 * state[1] else 0)
        state[0] = min(level, self.height)
        if rng.random() < 0.02:
            state[1] = 1 - state[1]
        return profit - 150.0 * (level - state[0]), False

    def baseline(self, state):
        return 3 if state[0] > 35 else min(state[0], 1)


@dataclass(frozen=True)
class Insurer(distrcpi.Simulator):
    """Pay a dividend or not, and reinsure or not. One month in 300 brings a claim that may exhaust the reserve."""

    n_actions, discount = 4, 0.995

    def reset(self, rng):
        return np.array([15])

    def allowed(self, state, action):
        return action % 2 == 0 or state[0] >= 3

    def step(self, state, action, rng):
        dividend = 3 * (action % 2)
        reinsures = action >= 2
        claim = rng.integers(10, 60)
        loss = (claim // 3 if reinsures else claim) if rng.random() < 1 / 300 else 0
        reserve = state[0] - dividend + (2 if reinsures else 3) - rng.binomial(3, 0.45) - loss
        state[0] = min(max(reserve, 0), 100)
        return dividend - 1000.0 * (reserve < 0), reserve < 0

    def baseline(self, state):
        return 1 if state[0] > 20 else 0


@dataclass(frozen=True)
class Spares(distrcpi.Simulator):
    """Order spare parts, which take 50 days on average. A breakdown is rare, and ruinous if no spare is at hand."""

    n_actions, discount, unit = 3, 0.998, "cost"  # how many to order

    def reset(self, rng):
        return np.array([1, 0, 0])  # the spares at hand, those on order, and the plant's wear

    def allowed(self, state, action):
        return state[0] + state[1] + action <= 6

    def step(self, state, action, rng):
        cost = 1.0 * state[0] + 30.0 * (action > 0) + 100.0 * action
        state[1] += action
        if rng.random() < 0.001 * (1 + state[2] ** 2):
            cost += 20_000.0 * (state[0] == 0)
            state[0] = max(state[0] - 1, 0)
        if rng.random() < 0.02 and state[1] > 0:
            state[0] += 1
            state[1] -= 1
        if rng.random() < 0.005:
            state[2] = (state[2] + 1) % 5
        return -cost, False

    def baseline(self, state):
        return 1 if state[0] + state[1] < 2 else 0


@dataclass(frozen=True)
class Fishery(distrcpi.Simulator):
    """Choose a catch. One season in 250 a disease kills most fish, and a stock under 8 closes the fishery for good."""

    n_actions, discount = 8, 0.99

    def reset(self, rng):
        return np.array([40])

    def allowed(self, state, action):
        return action <= state[0]

    def step(self, state, action, rng):
        left = state[0] - action
        state[0] = min(left + rng.binomial(left, 0.2 * (1 - left / 80)), 80)
        if rng.random() < 1 / 250:
            state[0] = rng.binomial(state[0], 0.2)
        closes = state[0] < 8
        return action**0.9 - 500.0 * closes, closes

    def baseline(self, state):
        return 4 if state[0] > 40 else 0
