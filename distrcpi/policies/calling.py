"""The policy object that users call."""

import threading
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from distrcpi.compiler import Routine, bind, in_sequence
from distrcpi.models.lanes import Lanes
from distrcpi.models.model import Model
from distrcpi.models.parts import Completing, whole_actions
from distrcpi.policies.base import Policy
from distrcpi.policies.members import for_model, member_of


class CallablePolicy(Policy):
    """A policy together with its model, as `train` and `load_policy` return it. It is safe across threads.

    It keeps to any mask that follows from the state. One that an environment gives apart must be passed in.

    Example:
        >>> policy = distrcpi.train("race-car", iterations=2, workers=1).policy
        >>> policy.action("warm")
        'slow'
        >>> policy.predict([0, 1]).tolist()
        [1, 0]
    """

    def __init__(self, model: Model, inner: Policy, rng: np.random.Generator | None = None) -> None:
        self.model = model
        self.inner = inner
        self.width = inner.width
        self.deterministic = inner.deterministic
        self._lock = threading.Lock()
        self._rng = rng or np.random.default_rng(0)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, self.inner)

    def __call__(self, state: Any, mask: ArrayLike | None = None) -> Any:
        """The action for one state. An action in parts is an integer array.

        Args:
            state: A simulator's state, a table's state number or an environment's observation. A state whose entries
                have names may be a dictionary.
            mask: Marks the actions that may be taken. Those that the model bars stay barred. For an action in parts
                it has the marks of each part in turn.
        """
        codec = self.model.codec
        marks = None if mask is None else codec.mask(mask)
        return codec.actions(self._decide_one(codec.row(state), marks))

    def predict(self, states: Any) -> np.ndarray:
        """The actions for many states.

        Args:
            states: A sequence or an array of what `policy(state)` takes, or a DataFrame with the named entries.
        """
        codec = self.model.codec
        return codec.actions(self.decide_whole(codec.rows(states)))

    def action(self, state: Any) -> Any:
        """The name of the action, or a dictionary of its named parts. Without names it is `policy(state)`.

        In a table's terminal state it is None.

        Args:
            state: On a table, the name of a state.
        """
        return self.model.codec.action_by_name(state, self._decide_one)

    def given(self, **parameters: Any) -> CallablePolicy:
        """A family's policy for one member, whose own states it then takes. Keep it for as long as they hold.

        Args:
            parameters: A value for each that varied. A number may be any in its interval, or between those listed.
        """
        member = member_of(self.model, parameters)
        return CallablePolicy(member, for_model(self.inner, self.model.varied, member))

    def bind(self, model: Model, lanes: Lanes) -> Routine:
        return self.inner.bind(model, lanes)

    def decide(self, rows: np.ndarray) -> np.ndarray:
        """The action numbers for states as lanes hold them. Of an action in parts, each row's next part."""
        actions = np.empty(len(rows), np.int64)
        with self._lock:
            for part, n in self._lanes.chunks(rows):
                self._run(self._routine, n, self._rng)
                actions[part] = self._lanes.action[:n]
        return actions

    def decide_whole(self, rows: np.ndarray) -> np.ndarray:
        """The same, except that an action in parts is a row of numbers."""
        if not self._lanes.parts:
            return self.decide(rows)
        complete, last_parts = self.complete(rows, self._rng)
        return whole_actions(complete, last_parts, self._lanes.parts)

    def complete(self, rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The rows as a step takes them, with all parts but the last chosen, and the action numbers that it takes."""
        complete = rows.copy()
        actions = np.empty(len(rows), np.int64)
        with self._lock:
            for part, n in self._lanes.chunks(rows):
                self._run(self._whole_routine, n, rng)
                complete[part] = self._lanes.states[:, :n].T
                actions[part] = self._lanes.action[:n]
        return complete, actions

    def _decide_one(self, row: np.ndarray, marks: np.ndarray | None = None) -> Any:
        with self._lock:
            self._lanes.states[:, 0] = row
            if marks is None:
                self._run(self._whole_routine, 1, self._rng)
            else:
                self._marks[:] = marks
                self._run(self._marked_routine, 1, self._rng)
            lanes = self._lanes
            if lanes.parts:
                return whole_actions(lanes.states.T[:1], lanes.action[:1], lanes.parts)[0]
            return int(lanes.action[0])

    def _run(self, routine: Routine, n: int, rng: np.random.Generator) -> None:
        if not self.deterministic:
            self._lanes.key[:n] = rng.bit_generator.random_raw(n)
        routine.run(n)

    @cached_property
    def _lanes(self) -> Lanes:
        return self.model.spaces.lanes(self.width)

    @cached_property
    def _routine(self) -> Routine:
        return self.bind(self.model, self._lanes)

    @cached_property
    def _whole_routine(self) -> Routine:
        return self._completed(self._routine)

    @cached_property
    def _marks(self) -> np.ndarray:
        return np.ones((max(self._lanes.parts, 1), self.model.spaces.n_actions), bool)

    @cached_property
    def _marked_routine(self) -> Routine:
        return self._completed(self.bind(self.model.narrowed(self._marks), self._lanes))

    def _completed(self, routine: Routine) -> Routine:
        return in_sequence(routine, bind(Completing(routine, self._lanes))) if self._lanes.parts else routine


def actions_in(model: Model, policy: Policy, states: np.ndarray) -> np.ndarray:
    """The numbers of the actions that a policy takes in these states."""
    return _callable(model, policy).decide(model.dynamics.to_rows(states))


def completed(model: Model, policy: Policy, rows: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `CallablePolicy.complete`, for a deterministic policy, where each row's next part is already chosen."""
    rows, last_parts = rows.copy(), chosen.copy()
    parts = len(model.spaces.parts)
    (early,) = np.nonzero(rows[:, -1] < parts - 1)
    rows[early, rows[early, -1].astype(np.int64) - parts] = chosen[early]
    rows[early, -1] += 1
    rows[early], last_parts[early] = _callable(model, policy).complete(rows[early], np.random.default_rng(0))
    return rows, last_parts


@lru_cache(maxsize=2)
def _callable(model: Model, policy: Policy) -> CallablePolicy:
    return CallablePolicy(model, policy)
