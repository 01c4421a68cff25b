"""The Bellman operator T. One application of it is a backup.

    Q(s, a) = R(s, a) + γ Σ P(s' | s, a) V(s')        (TV)(s) = max over a of Q(s, a)

A policy is held as `rows`: the row of the table that it takes in each state, or -1 for stopping with value 0.
"""

from typing import NamedTuple

import numpy as np

from distrcpi.compiler import kernel
from distrcpi.tabular.mdp import TabularMDP
from distrcpi.tabular.threads import Csr, in_parts, product


class Stage(NamedTuple):
    """Values and a policy, on the way to a solution."""

    values: np.ndarray
    rows: np.ndarray


class QBounds:
    """An upper bound on each row's Q, `base[row] + rise`, by which a backup skips rows that cannot be best."""

    def __init__(self, mdp: TabularMDP, discount: float, *, ends: bool) -> None:
        self.base = mdp.rewards.copy()
        self.rise = 0.0
        self._discount = discount
        self._least_change = 0.0 if ends else -np.inf  # the value after an episode's end never changes
        self._values = np.zeros(mdp.n_states)

    def update(self, values: np.ndarray) -> None:
        """No Q rises by more than γ times the largest change in a value."""
        largest_change = float((values - self._values).max(initial=self._least_change))
        self.rise += self._discount * largest_change
        self._values = values.copy()


def q_of_rows(mdp: TabularMDP, values: np.ndarray, discount: float) -> np.ndarray:
    return mdp.rewards + discount * product(mdp.transitions, values)


def backup(
    mdp: TabularMDP,
    values: np.ndarray,
    discount: float,
    current: np.ndarray | None = None,
    margin: float = 0.0,
    q_bounds: QBounds | None = None,
) -> Stage:
    """TV and a greedy policy, which keeps the `current` row unless another is better by more than `margin`.

    Passing the same `q_bounds` to a series of backups saves work.
    """
    if q_bounds is None:
        q_bounds = QBounds(mdp, discount, ends=True)
    q_bounds.update(values)
    matrix = mdp.transitions
    table = _Table(mdp.first, Csr.of(matrix), mdp.rewards)
    rows = np.full(mdp.n_states, -1) if current is None else current.copy()
    result = Stage(np.zeros(mdp.n_states), rows)
    arguments = table, values, float(discount), margin, q_bounds.base, q_bounds.rise, result
    in_parts(_backup, mdp.n_states, matrix.nnz, *arguments)
    return result


class _Table(NamedTuple):
    """A `TabularMDP` as a kernel can take it."""

    first: np.ndarray
    transitions: Csr
    rewards: np.ndarray


@kernel
def _backup(
    low: int,
    high: int,
    table: _Table,
    values: np.ndarray,
    discount: float,
    margin: float,
    base: np.ndarray,
    rise: float,
    result: Stage,
) -> None:
    """A state with no current row starts from the one with the highest bound."""
    first = table.first
    new_values, rows = result
    slack = margin + 1e-12 * abs(rise)
    for state in range(low, high):
        if first[state] == first[state + 1]:
            continue
        current = rows[state]
        if current < 0:
            current = first[state]
            for row in range(first[state], first[state + 1]):
                if base[row] > base[current]:
                    current = row
        current_q = _q(table, values, discount, current)
        base[current] = current_q - rise
        best = current
        best_q = current_q
        for row in range(first[state], first[state + 1]):
            if row != current and base[row] + rise + slack > best_q:
                q = _q(table, values, discount, row)
                base[row] = q - rise
                if q > best_q:
                    best = row
                    best_q = q
        new_values[state] = best_q
        rows[state] = best if best_q > current_q + margin else current


@kernel
def _q(table: _Table, values: np.ndarray, discount: float, row: int) -> float:
    """Unsigned indices spare numba its test for negative ones."""
    _, transitions, rewards = table
    probability, next_state, row_start = transitions
    expected = 0.0
    for entry in range(np.uint64(row_start[row]), np.uint64(row_start[row + 1])):
        expected += probability[entry] * values[np.uint64(next_state[entry])]
    return rewards[row] + discount * expected
