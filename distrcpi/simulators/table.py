"""A `TabularMDP` as a simulator. The state is its number, and each step pays its expected reward."""

from typing import Any

import numpy as np

from distrcpi.simulator import Simulator


class TableSimulator(Simulator):
    def __init__(self, mdp: Any) -> None:
        self.mdp, self.n_states = mdp, mdp.n_states
        self.discount, self.average_reward = mdp.discount, mdp.average_reward
        self.first, self.row_action, self.rewards = mdp.first, mdp.action, mdp.rewards
        matrix = mdp.transitions
        self.row_start, self.successor, self.chance = matrix.indptr, matrix.indices, matrix.data
        self.start_below, self.live = mdp.start.cumsum(), np.flatnonzero(~mdp.terminal)

    @property
    def n_actions(self) -> int:
        return self.mdp.n_actions

    def reset(self, rng: Any) -> np.ndarray:
        return np.array([np.searchsorted(self.start_below, rng.random() * self.start_below[-1], "right")])

    def sample_state(self, rng: Any) -> np.ndarray:
        return np.array([self.live[rng.integers(len(self.live))]])

    def row(self, state: int, action: int) -> int:
        """The row of a pair, or -1."""
        low, high = self.first[state], self.first[state + 1]
        if low + action < high and self.row_action[low + action] == action:
            return low + action
        for row in range(low, high):
            if self.row_action[row] == action:
                return row
        return -1

    def allowed(self, state: np.ndarray, action: int) -> bool:
        return self.first[state[0]] == self.first[state[0] + 1] or self.row(state[0], action) >= 0

    def step(self, state: np.ndarray, action: int, rng: Any) -> tuple[float, bool]:
        row, u = self.row(state[0], action), rng.random()
        if row < 0:  # started in a terminal state
            return 0.0, True
        for entry in range(self.row_start[row], self.row_start[row + 1]):
            u -= self.chance[entry]
            if u < 1e-14 and self.chance[entry] > 0:
                state[0] = self.successor[entry]
                return self.rewards[row], self.first[state[0]] == self.first[state[0] + 1]
        return self.rewards[row], True
