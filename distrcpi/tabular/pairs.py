"""A row for each state-action pair: the form that every source has just before it becomes a `TabularMDP`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from distrcpi.core.errors import InputError
from distrcpi.tabular.inputs import DenseOrSparse, as_allowed, as_terminal


class Pairs(NamedTuple):
    """The fields are those of `TabularMDP` of the same names."""

    first: np.ndarray
    action: np.ndarray
    transitions: sparse.csr_array
    rewards: np.ndarray
    n_actions: int

    @property
    def n_states(self) -> int:
        return len(self.first) - 1

    def usable(self, allowed: DenseOrSparse | None, terminal: ArrayLike | None) -> Pairs:
        """Without the rows of terminal states, and those that are not allowed or have a reward of -inf."""
        is_terminal = as_terminal(terminal, self.n_states)
        kept = self.rewards != -np.inf
        row_counts = np.diff(self.first)
        if allowed is None and kept.all() and row_counts.all() and not is_terminal.any():
            return self
        state = np.arange(self.n_states).repeat(row_counts)
        kept &= ~is_terminal[state]
        if allowed is not None:
            kept &= as_allowed(allowed, (self.n_states, self.n_actions))[state, self.action]
        kept_counts = np.bincount(state[kept], minlength=self.n_states)
        _require_actions(kept_counts, is_terminal)
        return self if kept.all() else self._only(np.flatnonzero(kept), kept_counts)

    def _only(self, rows: np.ndarray, row_counts: np.ndarray) -> Pairs:
        first = np.concatenate([[0], row_counts.cumsum()])
        return Pairs(first, self.action[rows], self.transitions[rows], self.rewards[rows], self.n_actions)


def _require_actions(row_counts: np.ndarray, is_terminal: np.ndarray) -> None:
    lacks_action = ~is_terminal & (row_counts == 0)
    if lacks_action.any():
        raise InputError(
            f"No action is allowed in state {lacks_action.argmax()}. If it is terminal, list it in terminal=."
        )
