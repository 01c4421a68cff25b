"""The criss-cross queueing network (Dai and Gluzman 2022)."""

from dataclasses import dataclass

import numpy as np

import distrcpi

IDLE, SERVE_1, SERVE_3 = range(3)


@dataclass(frozen=True)
class CrissCross(distrcpi.Simulator):
    """Classes 1 and 3 share a server. Class 1 then becomes class 2, at a second server. The state counts each class.

    A step is one tick of a clock whose rate is the sum of all rates, so the mean over steps is the mean over time.
    """

    arrival: float = 0.9
    second_server: float = 1.0
    first_server: float = 2.0

    n_actions = 3
    average_reward = True
    unit = "cost"

    def reset(self, rng):
        return np.array([0, 0, 0])

    def allowed(self, state, action):
        if action == SERVE_1:
            return state[0] > 0
        if action == SERVE_3:
            return state[2] > 0
        return True

    def step(self, state, action, rng):
        jobs = state[0] + state[1] + state[2]
        event = rng.uniform(0, 2 * self.arrival + self.second_server + self.first_server)
        if event < self.arrival:
            state[0] += 1
        elif event < 2 * self.arrival:
            state[2] += 1
        elif event < 2 * self.arrival + self.second_server:
            state[1] = max(state[1] - 1, 0)
        elif action == SERVE_1:
            state[0] -= 1
            state[1] += 1
        elif action == SERVE_3:
            state[2] -= 1
        return -jobs, False

    def baseline(self, state):
        """Class 3 first."""
        if state[2] > 0:
            return SERVE_3
        return SERVE_1 if state[0] > 0 else IDLE
