"""A `TabularMDP` as a simulator. The state is its number, and each step pays its expected reward."""

from functools import cached_property
from typing import Any

import numpy as np

from distrcpi.core.errors import InputError
from distrcpi.core.simulator import Simulator
from distrcpi.models.model import Model
from distrcpi.tabular.names import StateNumbers, misleading_number, same_names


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


class TableModel(Model):
    """A table's policy takes and gives numbers, except where those could be mistaken for names."""

    @cached_property
    def state_numbers(self) -> StateNumbers:
        return StateNumbers(self.simulator.mdp.states)

    @cached_property
    def _ambiguity(self) -> str | None:
        mdp = self.simulator.mdp
        if (state := misleading_number(mdp.states)) is not None:
            return f"state number {state} is named {mdp.name(state)!r}"
        if (action := misleading_number(mdp.actions)) is not None:
            return f"action number {action} is named {mdp.actions[action]!r}"
        return None

    def row(self, state: Any) -> np.ndarray:
        self._require_numbers(state)
        row = super().row(state)
        self._require_state(row[0])
        return row

    def rows(self, states: Any) -> np.ndarray:
        self._require_numbers(states)
        return super().rows(states)

    def as_states(self, states: Any) -> np.ndarray:
        array = super().as_states(states)
        self._require_state(array.min(initial=0))
        self._require_state(array.max(initial=0))
        return array

    def _require_numbers(self, states: Any) -> None:
        if self._ambiguity:
            raise InputError(
                f"In this table {self._ambiguity}, so a number could be a name or a position. "
                "Use policy.action(name), which takes and gives names."
            )
        if isinstance(states, str):
            raise InputError(f"A table's policy takes state numbers. For a name, use policy.action({states!r}).")

    def _require_state(self, number: int) -> None:
        if not 0 <= number < self.simulator.n_states:
            raise InputError(f"The table's states are numbered from 0 to {self.simulator.n_states - 1}, not {number}.")

    def require_same_numbering(self, other: "TableModel") -> None:
        """A policy knows states and actions by number, so it fits only a table that lists them in the same order."""
        ours, theirs = self.simulator.mdp, other.simulator.mdp
        if not (same_names(ours.states, theirs.states) and same_names(ours.actions, theirs.actions)):
            raise InputError(
                "The policy was trained on a table with other states or actions, or in another order. "
                "List them in the same order, or train on this table."
            )
