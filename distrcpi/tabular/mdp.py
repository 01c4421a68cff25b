"""A finite Markov decision process, in the one sparse form that every source is converted to."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from distrcpi.core.arguments import real
from distrcpi.core.errors import InputError
from distrcpi.tabular import arrays
from distrcpi.tabular.environments import read_environment
from distrcpi.tabular.threads import row_sums

ROUNDING = 1e-6
"""How far from 1 a row's probabilities may sum. They are then scaled to 1."""
NEGLIGIBLE = 1e-13
"""A smaller chance that a step ends the episode counts as none."""


@dataclass(frozen=True, eq=False, repr=False)
class TabularMDP:
    """A row for each allowed state-action pair, sorted by state and then action. A state with none is terminal.

    Build one with a `from_` method.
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
        if not (isinstance(self.average_reward, int | np.bool_) and self.average_reward in (True, False)):
            raise InputError(f"average_reward must be true or false, not {self.average_reward!r}.")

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
        rounding = np.finfo(float).eps * np.diff(self.transitions.indptr)
        return self.transitions @ (1.0 - self.terminal) < 1 - NEGLIGIBLE - rounding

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

        A reward of -inf, like False in `allowed`, bars an action. `terminal` lists states, or has a boolean for each.
        """
        return cls._from_pairs(arrays.by_state(P, R).usable(allowed, terminal), start, discount, average_reward)

    @classmethod
    def from_mdptoolbox(
        cls,
        P: Any,
        R: Any,
        discount: float = 0.99,
        *,
        allowed: Any = None,
        terminal: Any = (),
        start: Any = None,
        average_reward: bool = False,
    ) -> "TabularMDP":
        """From the arguments of pymdptoolbox's solvers. The options are those of `from_arrays`.

        P is (A, S, S), or a list of A dense or sparse matrices. R is (S,), (S, A), or like P.
        """
        return cls._from_pairs(arrays.by_action(P, R).usable(allowed, terminal), start, discount, average_reward)

    @classmethod
    def from_quantecon(
        cls,
        R: Any,
        Q: Any,
        beta: float,
        s_indices: Any = None,
        a_indices: Any = None,
        *,
        terminal: Any = (),
        start: Any = None,
        average_reward: bool = False,
    ) -> "TabularMDP":
        """From the arguments of QuantEcon's `DiscreteDP`. The options are those of `from_arrays`.

        R is (S, A) and Q is (S, A, S); or, for L state-action pairs, R and the indices are (L,) and Q is (L, S).
        """
        pairs = arrays.by_quantecon(Q, R, s_indices, a_indices)
        return cls._from_pairs(pairs.usable(None, terminal), start, beta, average_reward)

    @classmethod
    def _from_pairs(cls, pairs: arrays.Pairs, start: Any, discount: float, average_reward: bool) -> "TabularMDP":
        first, action, transitions, rewards, n_actions = pairs
        n_states = len(first) - 1
        start = _distribution(np.ones(n_states) / n_states if start is None else start, n_states)
        names = range(n_states), range(n_actions)
        return cls(first, action, transitions, rewards, start, *names, discount, average_reward)._checked(0.0)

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
        state, action, following, probability, reward = _five_columns(transitions)
        states, actions = _positions("state", state + following), _positions("action", action)
        columns = Columns(
            np.array([states[name] for name in state]),
            np.array([actions[name] for name in action]),
            np.array([states[name] for name in following]),
            _one_number_each("probability", probability),
            _one_number_each("reward", reward),
        )
        start = None if start is None else _start_by_name(start, states)
        return columns.assemble(list(states), list(actions), start, discount, average_reward)

    @classmethod
    def from_file(
        cls, path: str | os.PathLike, *, discount: float = 0.99, average_reward: bool = False
    ) -> "TabularMDP":
        """From a CSV, Excel or Parquet table with the columns state, action, next_state, probability and reward."""
        from distrcpi.tabular.files import read_table

        columns, states, actions = read_table(path)
        return columns.assemble(states, actions, None, discount, average_reward)

    @classmethod
    def from_gymnasium(cls, env: Any, *, discount: float = 0.99) -> "TabularMDP":
        """From an environment with a `P` table, such as FrozenLake. Refused if a trial of it contradicts the table."""
        rows, start = read_environment(env)
        columns = Columns(*(np.array(column) for column in zip(*rows, strict=True)))
        return columns.assemble(range(len(env.unwrapped.P)), range(columns.action.max() + 1), start, discount, False)

    def _checked(self, ending: Any) -> "TabularMDP":
        """Refuse what is no distribution, and absorb rounding. Each row also ends the episode with `ending`."""
        matrix = self.transitions
        if not len(self.rewards):
            raise InputError("Every state is terminal, so there is nothing to decide.")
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

    @np.errstate(over="ignore", invalid="ignore")  # what is not finite is refused at the end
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


def _five_columns(transitions: Any) -> list[tuple[Any, ...]]:
    try:
        columns = list(zip(*transitions, strict=True))
    except (TypeError, ValueError):
        columns = []
    if len(columns) != 5:
        raise InputError(
            "Transitions must be rows of (state, action, next_state, probability, reward). "
            "For a DataFrame with those columns, pass frame.itertuples(index=False)."
        )
    return columns


def _positions(kind: str, names: Iterable[Any]) -> dict[Any, int]:
    """Numbers in order of appearance."""
    try:
        positions = {name: i for i, name in enumerate(dict.fromkeys(names))}
    except TypeError as error:
        raise InputError(f"The name of each {kind} must be hashable, such as a string or a tuple: {error}") from None
    if any(isinstance(name, float | np.floating) and np.isnan(name) for name in positions):
        raise InputError(f"One {kind} is NaN, as an empty cell is in a DataFrame. Give it a name.")
    return positions


def _one_number_each(kind: str, values: Sequence[Any]) -> np.ndarray:
    column = arrays.numbers(f"The column {kind}", values)
    if column.ndim != 1:
        raise InputError(f"Each {kind} must be one number, not {values[0]!r}.")
    return column


def _start_by_name(start: Any, states: Mapping[Any, int]) -> list[Any]:
    """From a state, or a mapping from states to probabilities."""
    if not isinstance(start, Mapping):
        start = dict.fromkeys(_positions("start state", [start]), 1.0)
    if strangers := start.keys() - states.keys():
        raise InputError(f"The start state {strangers.pop()!r} is in no transition.")
    return [start.get(name, 0.0) for name in states]


def _distribution(start: Any, n_states: int) -> np.ndarray:
    chances = arrays.numbers("start", start)
    if chances.ndim == 0:
        chances = (np.arange(n_states) == chances) * 1.0
    if chances.shape != (n_states,) or not (chances.min() >= 0 and abs(chances.sum() - 1) <= ROUNDING):
        raise InputError(f"start must be a state, or {n_states} probabilities that sum to 1.")
    return chances / chances.sum()
