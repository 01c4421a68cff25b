"""A model as a list of transitions, which is how a user's rows, a file and an environment give it."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from distrcpi.core.errors import InputError
from distrcpi.tabular.inputs import as_floats
from distrcpi.tabular.pairs import Pairs


@dataclass(frozen=True)
class Transitions:
    """Each array has an entry for each transition, in any order. States and actions are given by number."""

    state: np.ndarray
    action: np.ndarray
    next_state: np.ndarray
    probability: np.ndarray
    reward: np.ndarray
    state_names: Sequence[Any]
    action_names: Sequence[Any]
    terminated: np.ndarray | bool = False

    def added_up(self) -> tuple[Pairs, np.ndarray]:
        """A row for each pair, and the probability that it ends the episode. Repeated transitions add up."""
        self._require_probabilities()
        n_states = len(self.state_names)
        n_actions = len(self.action_names)
        pairs, row = np.unique(self.state.astype(np.int64) * n_actions + self.action, return_inverse=True)
        first = np.searchsorted(pairs, np.arange(n_states + 1) * n_actions)

        end_probability = np.where(self.terminated, self.probability, 0.0)
        matrix = sparse.csr_array((self.probability - end_probability, (row, self.next_state)), (len(pairs), n_states))
        matrix.eliminate_zeros()
        total = np.maximum(np.bincount(row, self.probability), 0.5)  # a row that is so far from 1 is refused later
        rewards = np.bincount(row, self.probability * self.reward) / total
        return Pairs(first, pairs % n_actions, matrix, rewards, n_actions), np.bincount(row, end_probability)

    def _require_probabilities(self) -> None:
        valid = (self.probability >= 0) & (self.probability < np.inf)
        if not valid.all():
            index = valid.argmin()
            state = self.state_names[self.state[index]]
            action = self.action_names[self.action[index]]
            raise InputError(f"A probability of state {state!r}, action {action!r} is {self.probability[index]:g}.")


def from_rows(rows: Iterable[Sequence[Any]]) -> Transitions:
    """From rows of (state, action, next_state, probability, reward), in which states and actions are names."""
    state, action, next_state, probability, reward = _five_columns(rows)
    state_numbers = _numbers_of("state", state + next_state)
    action_numbers = _numbers_of("action", action)
    return Transitions(
        state=np.array([state_numbers[name] for name in state]),
        action=np.array([action_numbers[name] for name in action]),
        next_state=np.array([state_numbers[name] for name in next_state]),
        probability=_one_number_each("probability", probability),
        reward=_one_number_each("reward", reward),
        state_names=list(state_numbers),
        action_names=list(action_numbers),
    )


def start_by_name(start: Hashable | Mapping[Any, float], state_names: Sequence[Any]) -> list[float]:
    """A probability for each state, from the name of one or from a mapping of names to probabilities."""
    if not isinstance(start, Mapping):
        start = dict.fromkeys(_numbers_of("start state", [start]), 1.0)
    unknown_names = start.keys() - state_names
    if unknown_names:
        raise InputError(f"The start state {unknown_names.pop()!r} is in no transition.")
    return [start.get(name, 0.0) for name in state_names]


def _five_columns(rows: Iterable[Sequence[Any]]) -> list[tuple[Any, ...]]:
    try:
        columns = list(zip(*rows, strict=True))
    except TypeError, ValueError:
        columns = []
    if len(columns) != 5:
        raise InputError(
            "Transitions must be rows of (state, action, next_state, probability, reward). "
            "For a DataFrame with those columns, pass frame.itertuples(index=False)."
        )
    return columns


def _numbers_of(kind: str, names: Iterable[Hashable]) -> dict[Hashable, int]:
    """In order of appearance."""
    try:
        distinct = dict.fromkeys(names)
    except TypeError as error:
        raise InputError(f"The name of each {kind} must be hashable, such as a string or a tuple: {error}") from None
    if any(isinstance(name, float | np.floating) and np.isnan(name) for name in distinct):
        raise InputError(f"One {kind} is NaN, as an empty cell is in a DataFrame. Give it a name.")
    return {name: number for number, name in enumerate(distinct)}


def _one_number_each(kind: str, values: Sequence[object]) -> np.ndarray:
    column = as_floats(f"The column {kind}", values)
    if column.ndim != 1:
        raise InputError(f"Each {kind} must be one number, not {values[0]!r}.")
    return column
