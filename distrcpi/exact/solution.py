"""The result of solving a model, or of evaluating a policy on it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from distrcpi.tabular.mdp import TabularMDP
from distrcpi.tabular.names import StateNumbers


@dataclass(frozen=True, repr=False)
class Solution:
    """`values` and `policy` are by state number; `states` gives each number's name, or a simulator's state."""

    mdp: TabularMDP
    values: np.ndarray
    """Under average reward, relative to state 0."""
    policy: np.ndarray
    """Action numbers; -1 in a terminal state."""
    start_value: float
    """The mean over start states; under average reward, the gain."""
    error_bound: float
    """On every value; under average reward, on the gain."""
    iterations: int
    stages: tuple["Solution", ...] = ()
    """With a horizon, the solution with 1, 2, ... steps left. With a trace, each iteration's values and policy."""

    @property
    def states(self) -> Any:
        return self.mdp.states

    @cached_property
    def _numbers(self) -> StateNumbers:
        return StateNumbers(self.mdp.states)

    def value(self, state: Any) -> float:
        """Of a state given by name, or as the simulator's array."""
        return float(self.values[self._numbers.of(state)])

    def action(self, state: Any) -> Any:
        """By name; None in a terminal state."""
        return self.action_name(self._numbers.of(state))

    def action_name(self, number: int) -> Any:
        return None if self.policy[number] < 0 else self.mdp.actions[self.policy[number]]

    def __repr__(self) -> str:
        return f"Solution(start_value={self.start_value:.9g}, error_bound={self.error_bound:.1e}, {self.mdp})"
