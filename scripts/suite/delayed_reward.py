"""An investment that pays only after a long wait."""

from dataclasses import dataclass

import numpy as np

import distrcpi


@dataclass(frozen=True)
class DelayedReward(distrcpi.Simulator):
    """Action 1 pays 1 now, for 10 after `delay` steps. The state is the age of the investment, or 0."""

    delay: int = 50

    n_actions = 2
    discount = 0.99

    def reset(self, rng):
        return np.array([0])

    def step(self, state, action, rng):
        if state[0] == 0:
            state[0] = action
            return -1.0 * action, False
        state[0] = (state[0] + 1) % self.delay
        return (10.0 if state[0] == 0 else 0.0), False

    def baseline(self, state):
        return 0
