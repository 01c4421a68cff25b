"""A simulator made ready for use: validated, measured, and callable on many states at once."""

import copy
import logging
import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any

import numpy as np

from distrcpi.compiler import Routine, bind
from distrcpi.core.arguments import one_of, real, whole
from distrcpi.core.errors import InputError, SimulatorError, blame
from distrcpi.core.keys import derive, key_of
from distrcpi.core.rng import Rng
from distrcpi.core.simulator import UNITS, Simulator, defines, sets
from distrcpi.models import calls
from distrcpi.models.lanes import WIDTH, Lanes

MAX_ACTIONS = 1_000_000
MAX_STATE_SIZE = 10_000
MAX_STEPS = 1_000_000_000

_log = logging.getLogger("distrcpi")
_reported: set[str] = set()


class Model:
    """What the rest of the package knows of a simulator. Sets of states are (n, size) arrays."""

    plain = False
    """Whether the simulator's code must stay in Python."""
    goal: float | None = None
    """A score at which the problem counts as solved."""
    hides_mask = False
    """Whether a policy in use may not know which actions are allowed."""
    first_action = 0
    verified = False
    """Whether it has had checks of its own, in place of the usual trial."""
    average_reward: bool
    truncates: bool
    """Whether `max_steps` is the user's, and so part of the objective."""

    def __init__(self, simulator: Any, discount: float | None = None) -> None:
        self.simulator, self.name = simulator, type(simulator).__name__
        with blame(self.name):
            self._read_settings()
            self._measure()
        if discount is not None:
            self.discount = real("discount", discount, 0, 1)
            if self.discount < 1:
                self.truncates = self.truncates and not self.average_reward  # where it was only a first length
                self.average_reward, self.warm_up = False, 0

    def _read_settings(self) -> None:
        def setting(name: str) -> Any:
            return getattr(self.simulator, name, getattr(Simulator, name))

        if not hasattr(self.simulator, "n_actions"):
            raise SimulatorError(f"{self.name} must define n_actions.")
        self.n_actions = whole("n_actions", self.simulator.n_actions, 1, MAX_ACTIONS)
        self.average_reward = bool(setting("average_reward"))
        self.discount = 1.0 if self.average_reward else real("discount", setting("discount"), 0, 1)
        self.max_steps = whole("max_steps", setting("max_steps"), 1, MAX_STEPS)
        self.truncates = sets(self.simulator, "max_steps")
        self.warm_up = whole("warm_up", setting("warm_up"), 0, MAX_STEPS) if self.average_reward else 0
        self.unit = one_of("unit", setting("unit"), UNITS)
        self.masked = defines(self.simulator, "allowed")
        self.has_features = defines(self.simulator, "features")

    def _measure(self) -> None:
        methods = [name for name in ("reset", "sample_state") if defines(self.simulator, name)]
        states = [_vector(name, getattr(self.simulator, name)(Rng(key_of(i)))) for name in methods for i in range(4)]
        if len({len(state) for state in states}) != 1:
            raise SimulatorError(f"{self.name} must define reset, and all of its states must have one length.")
        self.size = whole("The length of a state", len(states[0]), 1, MAX_STATE_SIZE)
        self.dtype: np.dtype = np.dtype(np.float64 if any(state.dtype.kind == "f" for state in states) else np.int64)
        first = states[0].astype(self.dtype)
        self.n_features = len(_vector("features", self.simulator.features(first))) if self.has_features else self.size

    def bind(self, obj: Any, *, plain: bool = False) -> Routine:
        """Compile an object that calls the user's code, and say once if that cannot be done."""
        routine = bind(obj, users=True, plain=self.plain or plain)
        if routine.obstacle and routine.obstacle not in _reported:
            _reported.add(routine.obstacle)
            _log.warning("Running as plain Python, which is far slower. This did not compile: %s", routine.obstacle)
        return routine

    @cached_property
    def compiles(self) -> bool:
        return self.stepper(self.lanes(WIDTH)).compiled

    @cached_property
    def action_features(self) -> np.ndarray | None:
        """(actions, features), if the simulator describes its actions."""
        if not defines(self.simulator, "action_features"):
            return None
        with blame(f"{self.name}.action_features"):
            table = np.array(
                [_vector("action_features", self.simulator.action_features(a)) for a in range(self.n_actions)], float
            )
        if not np.isfinite(table).all():
            raise SimulatorError(f"{self.name}.action_features must be finite.")
        return table

    def lanes(self, width: int) -> Lanes:
        return Lanes(self.size, self.dtype, width)

    @cached_property
    def mask(self) -> Any:
        """An object with an `allowed(state, action)` method."""
        return self.simulator if self.masked else _Unmasked()

    def narrowed(self, marks: np.ndarray) -> "Model":
        """A copy that allows only those of its actions that are marked. The marks may be changed later."""
        other = copy.copy(self)
        other.mask, other.masked = _Narrowed(self.mask, marks), True
        return other

    def as_mask(self, mask: Any) -> np.ndarray:
        """A user's mask as a mark for each action number."""
        marks = np.asarray(mask)
        if marks.shape != (self.n_actions,) or marks.dtype.kind not in "biuf" or not np.isin(marks, (0, 1)).all():
            raise InputError(f"A mask must be {self.n_actions} values of true or false, one for each action.")
        return marks

    def running(self) -> AbstractContextManager:
        """Surrounds a stretch of steps."""
        return nullcontext()

    def stepper(self, lanes: Lanes) -> Routine:
        """Takes each lane's action, and fills in its reward and `done`."""
        return self.bind(calls.Advance(self.simulator, lanes))

    def observer(self, lanes: Lanes) -> tuple[list[Routine], np.ndarray]:
        """The routines that compute the lanes' features, and the (features, width) block that they fill."""
        if not self.has_features:
            return [], lanes.states
        block = np.zeros((self.n_features, lanes.width))
        return [self.bind(calls.Observe(self.simulator, lanes, block))], block

    def load(self, states: np.ndarray, *, keeping: bool = False) -> np.ndarray:
        """States as the rows of numbers that lanes hold. `keeping` announces an `unload`."""
        return states

    def unload(self, rows: np.ndarray) -> np.ndarray:
        """The inverse of `load`, for rows that have just left their lanes."""
        return rows

    def draw(self, key: int, first: int, count: int, *, spread: bool = False) -> np.ndarray:
        """Start states number `first` onwards of a key, or rollout states if `spread`."""
        states = np.zeros((count, self.size), self.dtype)
        keys = derive(key, np.arange(first, first + count))
        drawer = (calls.Sample if spread else calls.Reset)(self.simulator, keys, states)
        with blame(self.name):
            bind(drawer, users=True, plain=self.plain).run(count)
        return states

    def features(self, states: np.ndarray) -> np.ndarray:
        lanes, result = self.lanes(min(len(states), 1024)), np.empty((len(states), self.n_features))
        routines, block = self.observer(lanes)
        with blame(self.name):
            for part in lanes.batches(self.load(states)):
                for routine in routines:
                    routine.run(part.stop - part.start)
                result[part] = block[:, : part.stop - part.start].T
        if not (finite := np.isfinite(result).all(axis=1)).all():
            raise SimulatorError(f"The features of state {states[finite.argmin()]} are not finite.")
        return result

    def allowed(self, states: np.ndarray, actions: np.ndarray | None = None) -> np.ndarray:
        """Which of each state's `actions` (default: all) are allowed. A state must have one."""
        actions = np.arange(self.n_actions)[None] if actions is None else actions
        result = np.ones((len(states), actions.shape[1]), bool)
        if self.masked:
            with blame(self.name):
                self.bind(calls.Allowed(self.mask, self.load(states), actions, result)).run(len(states))
            if not (alive := result.any(axis=1)).all():
                raise SimulatorError(f"No action is allowed in state {states[alive.argmin()]}.")
        return result

    def row(self, state: Any) -> np.ndarray:
        """The argument of `policy(state)` as a lane holds it."""
        array = np.asarray(state)
        if array.shape == (self.size,) and (array.dtype.kind == "i" or _finite_floats(array, self.dtype)):
            return array
        return self.as_states([array.ravel()])[0]

    def rows(self, states: Any) -> np.ndarray:
        """The same for `policy.predict(states)`."""
        return self.as_states(states)

    def present(self, actions: Any) -> Any:
        """An action number, or an array of them, as the user knows it."""
        return actions

    def adapt(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """A user's policy as a function from a lane's state to an action number."""
        return function

    def as_states(self, states: Any) -> np.ndarray:
        """A user's states as an (n, size) array."""
        try:
            array = np.asarray(states, dtype=None if np.asarray(states).dtype.kind in "iu" else np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"States must be rows of {self.size} numbers: {error}") from None
        if array.ndim == 1 and (self.size == 1 or len(array) in (0, self.size)):
            array = array.reshape(-1, self.size)
        if array.ndim != 2 or array.shape[1] != self.size:
            raise InputError(f"States of {self.name} have {self.size} numbers each, but the shape is {array.shape}.")
        if not np.isfinite(array).all():
            raise InputError("States must be finite.")
        if self.dtype.kind == "i" and (array != np.floor(array)).any():
            raise InputError(f"States of {self.name} are whole numbers, as its reset returns integers.")
        return np.ascontiguousarray(array, self.dtype)


def _finite_floats(array: np.ndarray, dtype: np.dtype) -> bool:
    return array.dtype.kind == dtype.kind == "f" and math.isfinite(sum(array.tolist()))


def _vector(method: str, value: Any) -> np.ndarray:
    array = np.asarray(value)
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        raise SimulatorError(f"{method} must return a 1-D array of numbers, such as np.array([0]), not {value!r}.")
    return array


class _Narrowed:
    def __init__(self, mask: Any, marks: np.ndarray) -> None:
        self.mask, self.marks = mask, marks

    def allowed(self, state: np.ndarray, action: int) -> bool:
        return bool(self.marks[action]) and bool(self.mask.allowed(state, action))


class _Unmasked:
    def allowed(self, state: np.ndarray, action: int) -> bool:
        return True
