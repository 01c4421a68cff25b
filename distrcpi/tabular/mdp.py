"""A finite Markov decision process, in the one sparse form that every source is converted to."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from distrcpi.errors import InputError, real
from distrcpi.tabular.threads import row_sums

ROUNDING = 1e-6
"""How far from 1 a row's probabilities may sum. They are then scaled to 1."""


@dataclass(frozen=True, eq=False, repr=False)
class TabularMDP:
    """A row for each allowed state-action pair, sorted by state and then action. A state with none is terminal.

    Build one with `from_arrays`, `from_transitions`, `from_file` or `from_gymnasium`.
    """

    first: np.ndarray
    """The rows of state s are `first[s]:first[s + 1]`."""
    action: np.ndarray
    transitions: sparse.csr_array
    """(rows, states). What a row lacks of 1 is the probability that the episode ends."""
    rewards: np.ndarray
    """Expected, for each row."""
    start: np.ndarray
    """The probability of starting in each state."""
    states: Sequence[Any]
    actions: Sequence[Any]
    discount: float = 0.99
    average_reward: bool = False
    ends: bool = True
    """Whether any episode can end."""
    title: str = ""
    """The name of a built-in model."""

    def __post_init__(self) -> None:
        real("discount", self.discount, 0, 1)

    def __repr__(self) -> str:
        return f"TabularMDP({self.n_states:,} states, {self.n_actions:,} actions, {self.transitions.nnz:,} transitions)"

    @property
    def n_states(self) -> int:
        return len(self.first) - 1

    @property
    def n_actions(self) -> int:
        return len(self.actions)

    @property
    def terminal(self) -> np.ndarray:
        return self.first[1:] == self.first[:-1]

    @property
    def state_of_row(self) -> np.ndarray:
        return np.arange(self.n_states).repeat(np.diff(self.first))

    @cached_property
    def ending(self) -> np.ndarray:
        """Marks the rows on which the episode can end."""
        return self.transitions @ (1.0 - self.terminal) < 1 - 1e-13

    def name(self, state: Any) -> Any:
        """As users know the state."""
        name = self.states[state]
        return name.tolist() if isinstance(name, np.ndarray | np.generic) else name

    @classmethod
    def from_arrays(
        cls,
        P: Any,
        R: Any,
        *,
        allowed: Any = None,
        terminal: Any = (),
        start: Any = None,
        discount: float = 0.99,
        average_reward: bool = False,
    ) -> "TabularMDP":
        """P is (S·A, S) with row s·A + a, dense or sparse, or (S, A, S); R is (S, A).

        A reward of -inf, like False in `allowed`, bars an action. `terminal` lists states, or marks them.
        """
        R = np.asarray(R, float)
        shape = P.shape if sparse.issparse(P) else np.shape(P)
        if R.ndim != 2 or not R.size or shape not in ((R.size, len(R)), (*R.shape, len(R))):
            raise InputError(f"R must be (S, A) and P (S·A, S) or (S, A, S), but they are {R.shape} and {shape}.")
        if allowed is not None and np.shape(allowed) != R.shape:
            raise InputError(f"allowed must have the shape of R, {R.shape}, not {np.shape(allowed)}.")
        matrix = sparse.csr_array(
            (P if sparse.issparse(P) else np.asarray(P, float)).reshape(R.size, len(R)), dtype=float
        )
        used = -np.inf != R if allowed is None else (-np.inf != R) & np.asarray(allowed, bool)
        ends = np.zeros(len(R), bool)
        ends[terminal if np.size(terminal) else []] = True
        if not used.all() and (stuck := ~ends & ~used.any(axis=1)).any():
            raise InputError(
                f"No action is allowed in state {stuck.argmax()}. If it is terminal, list it in terminal=."
            )
        used[ends] = False
        first = np.concatenate([[0], np.einsum("sa->s", used, dtype=np.int64).cumsum()])
        tables: tuple[Any, Any, Any] = np.tile(np.arange(R.shape[1], dtype=np.int32), len(R)), matrix, R.ravel()
        if not used.all():
            tables = tables[0][used.ravel()], matrix[np.flatnonzero(used)], R[used]
        start = _distribution(np.ones(len(R)) / len(R) if start is None else start, len(R))
        return cls(first, *tables, start, range(len(R)), range(R.shape[1]), discount, average_reward)._checked(0.0)

    @classmethod
    def from_transitions(
        cls,
        transitions: Iterable[Sequence[Any]],
        *,
        start: Any = None,
        discount: float = 0.99,
        average_reward: bool = False,
    ) -> "TabularMDP":
        """From (state, action, next_state, probability, reward) rows of any hashable names.

        A state that only follows others is terminal. `start` is a state, or maps states to probabilities;
        by default all states that are not terminal are equally likely.
        """
        rows = list(transitions)
        if not rows or any(len(row) != 5 for row in rows):
            raise InputError("Transitions must be rows of (state, action, next_state, probability, reward).")
        state, action, following, probability, reward = zip(*rows, strict=True)
        states, actions = (
            {name: i for i, name in enumerate(dict.fromkeys(names))} for names in (state + following, action)
        )
        numbered = [
            [index[name] for name in names]
            for index, names in ((states, state), (actions, action), (states, following))
        ]
        if start is not None:
            chances = start if isinstance(start, dict) else {start: 1.0}
            if strangers := chances.keys() - states.keys():
                raise InputError(f"The start state {strangers.pop()!r} is in no transition.")
            start = [chances.get(name, 0.0) for name in states]
        columns = Columns(
            np.array(numbered[0]),
            np.array(numbered[1]),
            np.array(numbered[2]),
            np.array(probability, float),
            np.array(reward, float),
        )
        return columns.assemble(list(states), list(actions), start, discount, average_reward)

    @classmethod
    def from_file(
        cls, path: str | os.PathLike, *, discount: float = 0.99, average_reward: bool = False
    ) -> "TabularMDP":
        """From a CSV or Parquet table with the columns state, action, next_state, probability and reward."""
        from distrcpi.tabular.files import read_table

        columns, states, actions = read_table(path)
        return columns.assemble(states, actions, None, discount, average_reward)

    @classmethod
    def from_gymnasium(cls, env: Any, *, discount: float = 0.99) -> "TabularMDP":
        """From an environment with a `P` table, such as FrozenLake."""
        inner = env.unwrapped
        if not hasattr(inner, "P") or getattr(inner, "fickle_passenger", False):
            raise InputError(f"{inner} has no table P of all its transitions, so it cannot be solved exactly.")
        states = range(len(inner.P))
        rows = [(s, a, t, p, r, end) for s in states for a, row in inner.P[s].items() for p, t, r, end in row]
        columns = Columns(*(np.array(column) for column in zip(*rows, strict=True)))
        start = getattr(inner, "initial_state_distrib", None)
        return columns.assemble(states, range(columns.action.max() + 1), start, discount, False)

    def _checked(self, ending: Any) -> "TabularMDP":
        """Refuse what is no distribution, and absorb rounding. Each row also ends the episode with `ending`."""
        matrix = self.transitions
        sums = row_sums(matrix)
        if sums.min(initial=0) < 0:
            raise InputError(f"{self._place(sums.argmin())} has the negative probability {sums.min():g}.")
        sums += ending
        excess = np.abs(sums - 1)
        bad = ~(excess <= ROUNDING)
        if bad.any():
            raise InputError(f"The probabilities of {self._place(bad.argmax())} sum to {sums[bad][0]:.9g}, not 1.")
        if not (finite := np.isfinite(self.rewards)).all():
            raise InputError(f"The reward of {self._place(finite.argmin())} is {self.rewards[~finite][0]}.")
        if excess.max(initial=0) > 1e-14:  # the caller's own array is left as it was
            matrix.data = matrix.data / sums.repeat(np.diff(matrix.indptr))
        return replace(self, ends=bool(np.any(ending) or self.terminal.any()))

    def _place(self, row: Any) -> str:
        return f"state {self.name(self.state_of_row[row])!r}, action {self.actions[self.action[row]]!r}"


@dataclass(frozen=True)
class Columns:
    """Transitions by number, in any order. Repeats add up."""

    state: np.ndarray
    action: np.ndarray
    following: np.ndarray
    probability: np.ndarray
    reward: np.ndarray
    ends: Any = False

    def assemble(self, states: Sequence, actions: Sequence, start: Any, discount: float, average: bool) -> TabularMDP:
        pairs, row = np.unique(self.state.astype(np.int64) * len(actions) + self.action, return_inverse=True)
        if (bad := ~((self.probability >= 0) & (self.probability < np.inf))).any():
            where = f"state {states[self.state[bad][0]]!r}, action {actions[self.action[bad][0]]!r}"
            raise InputError(f"A probability of {where} is {self.probability[bad][0]:g}.")
        ended, sums = self.probability * self.ends, np.bincount(row, self.probability)
        matrix = sparse.csr_array((self.probability - ended, (row, self.following)), (len(pairs), len(states)))
        matrix.eliminate_zeros()
        rewards = np.bincount(row, self.probability * self.reward) / np.maximum(sums, 0.5)
        first = np.searchsorted(pairs, np.arange(len(states) + 1) * len(actions))
        live = np.diff(first) > 0
        start = _distribution(live / live.sum() if start is None else start, len(states))
        mdp = TabularMDP(first, pairs % len(actions), matrix, rewards, start, states, actions, discount, average)
        return mdp._checked(np.bincount(row, ended))


def _distribution(start: Any, n_states: int) -> np.ndarray:
    chances = (np.arange(n_states) == start) * 1.0 if np.ndim(start) == 0 else np.asarray(start, float)
    if chances.shape != (n_states,) or not (chances.min() >= 0 and abs(chances.sum() - 1) <= ROUNDING):
        raise InputError(f"start must be a state, or {n_states} probabilities that sum to 1.")
    return chances / chances.sum()
