"""A `TabularMDP` as a simulator. The state is its number, and each step pays its expected reward."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from distrcpi.core.errors import InputError
from distrcpi.core.rng import Rng
from distrcpi.core.simulator import Simulator
from distrcpi.models.codec import Codec
from distrcpi.models.model import Model
from distrcpi.models.spaces import Spaces
from distrcpi.tabular.names import StateNumbers, misleading_number, same_names

if TYPE_CHECKING:  # it would import scipy.sparse
    from distrcpi.tabular.mdp import TabularMDP


class TableSimulator(Simulator):
    """The names of its attributes are part of the identity that a stored run holds."""

    def __init__(self, mdp: TabularMDP) -> None:
        self.mdp = mdp
        self.n_states = mdp.n_states
        self.discount = mdp.discount
        self.average_reward = mdp.average_reward
        self.first = mdp.first
        self.row_action = mdp.action
        self.rewards = mdp.rewards
        self.row_start = mdp.transitions.indptr
        self.successor = mdp.transitions.indices
        self.chance = mdp.transitions.data
        self.start_below = mdp.start.cumsum()
        self.live = np.flatnonzero(~mdp.terminal)

    @property
    def n_actions(self) -> int:
        return self.mdp.n_actions

    def reset(self, rng: Rng) -> np.ndarray:
        u = rng.random() * self.start_below[-1]
        return np.array([np.searchsorted(self.start_below, u, "right")])

    def sample_state(self, rng: Rng) -> np.ndarray:
        return np.array([self.live[rng.integers(len(self.live))]])

    def row(self, state: int, action: int) -> int:
        """The row of a pair, or -1."""
        low = self.first[state]
        high = self.first[state + 1]
        if low + action < high and self.row_action[low + action] == action:  # as when every action is allowed
            return low + action
        for row in range(low, high):
            if self.row_action[row] == action:
                return row
        return -1

    def is_terminal(self, state: int) -> bool:
        return self.first[state] == self.first[state + 1]

    def allowed(self, state: np.ndarray, action: int) -> bool:
        return self.is_terminal(state[0]) or self.row(state[0], action) >= 0

    def step(self, state: np.ndarray, action: int, rng: Rng) -> tuple[float, bool]:
        row = self.row(state[0], action)
        u = rng.random()
        if row < 0:  # started in a terminal state
            return 0.0, True
        for entry in range(self.row_start[row], self.row_start[row + 1]):
            u -= self.chance[entry]
            if u < 1e-14 and self.chance[entry] > 0:
                state[0] = self.successor[entry]
                return self.rewards[row], self.is_terminal(state[0])
        return self.rewards[row], True  # what the row lacks of 1


def simulated_table(simulator: object) -> TabularMDP | None:
    """The table behind a model's simulator, if the model was given as one."""
    return simulator.mdp if isinstance(simulator, TableSimulator) else None


def model_of_table(mdp: TabularMDP) -> Model:
    if mdp.times is not None:
        raise InputError("The table of a timed simulator cannot be simulated. Pass the simulator, not its table.")
    model = Model.of(TableSimulator(mdp))
    return replace(model, codec=TableCodec(model.name, model.spaces, mdp))


class TableCodec(Codec):
    """A table's policy takes and gives numbers, except where those could be mistaken for names."""

    def __init__(self, name: str, spaces: Spaces, mdp: TabularMDP) -> None:
        super().__init__(name, spaces)
        self.mdp = mdp

    def states(self, given: Any) -> np.ndarray:
        array = super().states(given)
        self._require_state(array.min(initial=0))
        self._require_state(array.max(initial=0))
        return array

    def row(self, state: Any) -> np.ndarray:
        self._require_numbers(state)
        row = super().row(state)
        self._require_state(row[0])
        return row

    def rows(self, states: Any) -> np.ndarray:
        self._require_numbers(states)
        return super().rows(states)

    def action_by_name(self, state: Any, decide: Callable[[np.ndarray], int]) -> Any:
        number = self._state_numbers.of(state)
        is_terminal = self.mdp.first[number] == self.mdp.first[number + 1]
        return None if is_terminal else self.mdp.actions[decide(np.array([number]))]

    def require_same_numbering(self, other: Codec) -> None:
        if not isinstance(other, TableCodec):
            return
        if not (same_names(self.mdp.states, other.mdp.states) and same_names(self.mdp.actions, other.mdp.actions)):
            raise InputError(
                "The policy was trained on a table with other states or actions, or in another order. "
                "List them in the same order, or train on this table."
            )

    @cached_property
    def _state_numbers(self) -> StateNumbers:
        return StateNumbers(self.mdp.states)

    @cached_property
    def _ambiguity(self) -> str | None:
        state = misleading_number(self.mdp.states)
        if state is not None:
            return f"state number {state} is named {self.mdp.name(state)!r}"
        action = misleading_number(self.mdp.actions)
        if action is not None:
            return f"action number {action} is named {self.mdp.actions[action]!r}"
        return None

    def _require_numbers(self, states: object) -> None:
        if self._ambiguity:
            raise InputError(
                f"In this table {self._ambiguity}, so a number could be a name or a position. "
                "Use policy.action(name), which takes and gives names."
            )
        if isinstance(states, str):
            raise InputError(f"A table's policy takes state numbers. For a name, use policy.action({states!r}).")

    def _require_state(self, number: int) -> None:
        if not 0 <= number < self.mdp.n_states:
            raise InputError(f"The table's states are numbered from 0 to {self.mdp.n_states - 1}, not {number}.")
