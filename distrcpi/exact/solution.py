"""The results of solving a model, and of evaluating a policy on it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from distrcpi.models.names import entries_in_order
from distrcpi.tabular.mdp import TabularMDP
from distrcpi.tabular.names import Names, StateNumbers


@dataclass(frozen=True, repr=False)
class Solution:
    """The values of all states, with the policy that earns them.

    Example:
        >>> best = distrcpi.solve("race-car")
        >>> best.states, best.values.round(3).tolist(), best.policy.tolist()
        (['cool', 'warm', 'overheated'], [3.5, 2.5, 0.0], [1, 0, -1])
    """

    mdp: TabularMDP
    """The table that was solved."""
    values: np.ndarray
    """By state number. Under average reward they are relative to state 0."""
    policy: np.ndarray
    """An action number for each state number; -1 in a terminal state."""
    start_value: float
    """The mean value of the start states. Under average reward, the long-run average."""
    error_bound: float
    """On every value. Under average reward, on the long-run average."""
    iterations: int
    """How many the solver took."""
    stages: tuple[Solution, ...] = ()
    """With a horizon, the solution with 1, 2, ... steps left. With a trace, each iteration's values and policy."""
    steps_left: int | None = None
    """The horizon, if it was solved with one."""

    @property
    def states(self) -> Names:
        """For each state number, the name or the simulator's state."""
        return self.mdp.states

    def value(self, state: object) -> float:
        """The value of one state.

        Args:
            state: Its name, or the simulator's state.
        """
        return float(self.values[self._number_of(state)])

    def action(self, state: object) -> Any:
        """The name of the policy's action in one state, or None if that is terminal.

        Args:
            state: Its name, or the simulator's state.
        """
        return self.action_name(self._number_of(state))

    def action_name(self, number: int) -> Any:
        """The same as `action`, for a state that is given by its number.

        Args:
            number: Its position in `states`.
        """
        action = self.policy[number]
        return None if action < 0 else self.mdp.actions[action]

    def _number_of(self, state: object) -> int:
        return self._numbers.of(entries_in_order(state, self.mdp.entry_names) if self.mdp.entry_names else state)

    @cached_property
    def _numbers(self) -> StateNumbers:
        return StateNumbers(self.mdp.states)

    def __repr__(self) -> str:
        return f"Solution(start_value={self.start_value:.9g}, error_bound={self.error_bound:.1e}, {self.mdp})"


class Gap(NamedTuple):
    """A policy against the optimum, in rewards from the start states: discounted, total, or the long-run average."""

    value: float
    """The policy's."""
    optimum: float
    """An optimal policy's."""
    error_bound: float
    """On their difference."""

    @property
    def gap(self) -> float:
        """How far the policy is behind; at least 0."""
        return max(self.optimum - self.value, 0.0)

    @property
    def percent(self) -> float:
        """The gap in percent of the optimum. Where that is 0, a gap beyond the error bound is infinite."""
        if self.optimum:
            return 100 * self.gap / abs(self.optimum)
        return np.inf if self.gap > self.error_bound else 0.0
