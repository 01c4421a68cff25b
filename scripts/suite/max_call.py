"""A Bermudan option on the highest priced of several assets (Becker, Cheridito and Jentzen 2019)."""

import math
from dataclasses import dataclass

import numpy as np

import distrcpi

GO_ON, STOP = range(2)
LAST_DATE = 9
STRIKE = 100.0


@dataclass(frozen=True)
class MaxCall(distrcpi.Simulator):
    """The state is the number of the date, and then the prices. Dates are a third of a year apart."""

    assets: int = 5

    n_actions = 2
    discount = math.exp(-0.05 / 3)

    def reset(self, rng):
        state = np.full(1 + self.assets, 100.0)
        state[0] = 0
        return state

    def allowed(self, state, action):
        return action == STOP or state[0] < LAST_DATE

    def step(self, state, action, rng):
        if action == STOP:
            return max(state[1:].max() - STRIKE, 0.0), True
        state[0] += 1
        for asset in range(1, len(state)):
            state[asset] *= rng.lognormal(-0.07 / 3, 0.2 / math.sqrt(3))
        return 0.0, False


class SortedMaxCall(MaxCall):
    """The assets are alike, so a policy needs only their sorted prices."""

    def features(self, state):
        features = state.copy()
        features[1:] = np.sort(state[1:])
        return features
