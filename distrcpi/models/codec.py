"""Conversion between states and actions as a user knows them, and the rows and action numbers that lanes hold."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from distrcpi.core.errors import InputError
from distrcpi.models.names import NO_NAMES, Names, entries_in_order
from distrcpi.models.spaces import Spaces

_FOR_A_FAMILY = " For a member's own state, first give its parameters: policy.given(name=value)(state)."


class Codec:
    """For a simulator, a state is its row and an action its number, so there is only the shape to check."""

    first_action = 0
    """What the user calls action number 0, where actions are consecutive integers."""
    compiles_policies = True
    """Whether the functions that `on_rows` returns are worth trying to compile."""

    def __init__(self, name: str, spaces: Spaces, names: Names = NO_NAMES) -> None:
        self.name = name
        self.spaces = spaces
        self.names = names

    def states(self, given: Any) -> np.ndarray:
        """States to start rollouts from, as an (n, state size) array."""
        size = self.spaces.state_size
        if self.names.state:
            given = entries_in_order(given, self.names.state)
        try:
            are_integers = np.asarray(given).dtype.kind in "iu"
            array = np.asarray(given, None if are_integers else np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"States must be rows of {size} numbers: {error}") from None
        if array.ndim == 1 and (size == 1 or len(array) in (0, size)):
            array = array.reshape(-1, size)
        if array.ndim != 2 or array.shape[1] != size:
            hint = _FOR_A_FAMILY if self.spaces.n_parameter_features else ""
            raise InputError(f"States of {self.name} have {size} numbers each, but the shape is {array.shape}.{hint}")
        if not np.isfinite(array).all():
            raise InputError("States must be finite.")
        if self.spaces.integer_states and (array != np.floor(array)).any():
            raise InputError(f"States of {self.name} are whole numbers, as its reset returns integers.")
        return np.ascontiguousarray(array, self.spaces.dtype)

    def row(self, state: Any) -> np.ndarray:
        """The row for the argument of `policy(state)`."""
        array = np.asarray(entries_in_order(state, self.names.state) if self.names.state else state)
        if array.shape == (self.spaces.state_size,) and self._is_surely_valid(array):
            return array
        return self.states([array.ravel()])[0]

    def _is_surely_valid(self, state: np.ndarray) -> bool:
        """A quick test, since a policy answers one state in microseconds."""
        if state.dtype.kind == "i":
            return True
        return state.dtype.kind == self.spaces.dtype.kind == "f" and math.isfinite(sum(state.tolist()))

    def rows(self, states: Any) -> np.ndarray:
        """The rows for the argument of `policy.predict(states)`."""
        return self.states(states)

    def own_states(self, states: np.ndarray) -> np.ndarray:
        """The inverse of `states`."""
        return states

    def mask(self, given: Any) -> np.ndarray:
        """A truth value for each action number."""
        mask = np.asarray(given)
        n_actions = self.spaces.n_actions
        if mask.shape != (n_actions,) or mask.dtype.kind not in "biuf" or not np.isin(mask, (0, 1)).all():
            raise InputError(f"A mask must be {n_actions} values of true or false, one for each action.")
        return mask

    def actions(self, numbers: Any) -> Any:
        """The user's action for a number, or actions for an array of them."""
        return numbers

    def action_by_name(self, state: Any, decide: Callable[[np.ndarray], int]) -> Any:
        """What `policy.action(state)` returns, where `decide` gives a row's action number."""
        number = decide(self.row(state))
        return self.names.actions[number] if self.names.actions else self.actions(number)

    def on_rows(self, function: Callable[..., Any], takes_mask: bool = False) -> Callable[[Any], Any]:
        """A user's policy as a function from a row to an action number. It may take a mask that is given apart."""
        return function

    def require_same_numbering(self, other: Codec) -> None:
        """Refuse to use a policy of this model on one that is known to number its states or actions otherwise."""
