"""Routines that call a simulator's methods on many states. The same source runs compiled or in Python."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from distrcpi.compiler import Constant, Lanewise, compiled_as
from distrcpi.compiler.columns import put, scratch, take, with_width
from distrcpi.core.errors import SimulatorError, blame
from distrcpi.core.rng import Rng, rng_of
from distrcpi.core.simulator import name_of
from distrcpi.models.lanes import Lanes
from distrcpi.models.masks import Mask
from distrcpi.models.parts import shown
from distrcpi.models.stepping import caller_for


class _IntegerState(np.ndarray):
    """An integer state that refuses a fraction, which an ordinary array would cut off."""

    def __setitem__(self, index: Any, value: Any) -> None:
        if not isinstance(value, int | np.integer):
            self._require_whole(value)
        super().__setitem__(index, value)

    def fill(self, value: Any) -> None:
        self[...] = value

    def _require_whole(self, value: Any) -> None:
        values = np.asarray(value)
        if self.dtype.kind == "i" and values.dtype.kind == "f" and (np.floor(values) != values).any():
            raise ValueError(f"{value} does not fit an integer state. Round it with int(), or return floats from reset")

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is computed from it is ordinary."""
        return array[()] if return_scalar else array


@compiled_as(lambda state: state)
def editable(state: np.ndarray) -> np.ndarray:
    """The state as `step` gets it. Compiled code leaves every fraction that is stored in integers to Python."""
    return state.view(_IntegerState) if state.dtype.kind == "i" else state


def _all_finite(values: Any) -> bool:
    zero = values[0] - values[0]
    for k in range(1, len(values)):
        zero += values[k] - values[k]
    return zero == 0


@compiled_as(_all_finite)
def all_finite(values: Any) -> bool:
    array = np.asarray(values)
    return array.dtype.kind in "biu" or bool(np.isfinite(array).all())


def _fail(message: str, *values: Any) -> None:
    raise ValueError


@compiled_as(_fail)
def fail(message: str, *values: Any) -> None:
    """Raise with `values` in the message. Compiled code need not say why it failed, since Python then runs."""
    raise SimulatorError(message.format(*values))


def state_in(lanes: Lanes, i: int) -> object:
    """For a message."""
    return shown(lanes.states[:, i], lanes.parts)


def require_state(state: np.ndarray, size: int, integers: bool) -> None:
    """Of one that `reset` or `sample_state` drew."""
    if len(state) != size:
        fail("The state {} was drawn, but all states must have the same length.", state)
    for k in range(size):
        if not abs(state[k]) < np.inf or (integers and state[k] != int(state[k])):
            fail("The state {} was drawn. States must be finite, and whole numbers if the first were.", state)


def elapsed_in(answer: tuple, timed: bool) -> float:
    """The time of a step, from what it returned."""
    if len(answer) != (3 if timed else 2):
        fail("A step returned {}. It must always return (reward, done), or always (reward, done, elapsed).", answer)
    elapsed = answer[-1] + 0.0 if timed else 1.0
    if not 0 <= elapsed < np.inf:
        fail("A step returned {}. The elapsed time must be finite, and 0 or more.", answer)
    return elapsed


class Step(Lanewise):
    def __init__(self, simulator: Any, lanes: Lanes) -> None:
        super().__init__(lanes.width)
        self.simulator = simulator
        self.lanes = lanes
        self.caller = caller_for(lanes.n_measures)
        self.measures = np.zeros(lanes.n_measures)
        self.stride = Constant(lanes.width)

    def run(self, n: int) -> int:
        """Told that no row reaches the next, the compiler overlaps several vectors of lanes."""
        return self.run_lanes(np.int64(min(np.uint64(n), np.uint64(self.stride))))  # type: ignore[arg-type]

    def lane(self, i: int) -> None:
        lanes = self.lanes
        states = with_width(lanes.states, self.stride)
        state = take(states, i, scratch(states, lanes.state_size))
        answer = self.caller.step(
            self.simulator, editable(state), int(lanes.action[i]), rng_of(lanes.key[i]), self.measures
        )
        elapsed = elapsed_in(answer, lanes.timed)
        done = answer[1]
        if not (all_finite(state) or done):
            message = "A step from {} with action {} led to {}. States must be finite."
            fail(message, state_in(lanes, i), lanes.action[i], shown(state, lanes.parts))
        for k in range(lanes.n_measures):
            if not abs(self.measures[k]) < np.inf:
                fail("A step from {} recorded {}. Measures must be finite.", state_in(lanes, i), self.measures)
            lanes.measures[k, i] = self.measures[k]
        lanes.reward[i] = answer[0]
        lanes.done[i] = done
        if lanes.timed:
            lanes.elapsed[i] = elapsed
        put(states, i, state)

    def blame(self, i: int) -> AbstractContextManager:
        return blame(f"{name_of(self.simulator)}.step", state_in(self.lanes, i), self.lanes.action[i])


class Features(Lanewise):
    def __init__(self, simulator: Any, lanes: Lanes, features: np.ndarray) -> None:
        super().__init__(lanes.width)
        self.simulator = simulator
        self.lanes = lanes
        self.result = features

    def lane(self, i: int) -> None:
        states = self.lanes.states
        values = self.simulator.features(take(states, i, scratch(states, self.lanes.state_size)))
        if len(values) != len(self.result):
            fail("The features of state {} are {}. They must always have the same length.", states[:, i], values)
        put(self.result, i, values)
        if not all_finite(self.result[:, i]):
            fail("The features of state {} are {}. They must be finite.", states[:, i], values)

    def blame(self, i: int) -> AbstractContextManager:
        return blame(f"{name_of(self.simulator)}.features", state_in(self.lanes, i))


class Allowed(Lanewise):
    """Asks about some `actions` for each lane."""

    def __init__(self, mask: Mask, lanes: Lanes, actions_each: int) -> None:
        super().__init__(lanes.width)
        self.mask = mask
        self.lanes = lanes
        self.actions = np.zeros((lanes.width, actions_each), np.int64)
        self.result = np.zeros(self.actions.shape, np.bool_)

    def lane(self, i: int) -> None:
        states = self.lanes.states
        state = take(states, i, scratch(states, self.lanes.state_size))
        for k in range(self.actions.shape[1]):
            self.result[i, k] = bool(self.mask.allowed(state, int(self.actions[i, k])))

    def blame(self, i: int) -> AbstractContextManager:
        return blame(f"{name_of(self.mask)}.allowed", state_in(self.lanes, i))


class Draw(Lanewise):
    """Fills `states` with one drawn state for each key."""

    def __init__(self, simulator: Any, keys: np.ndarray, states: np.ndarray) -> None:
        super().__init__(len(keys))
        self.simulator = simulator
        self.keys = keys
        self.states = states
        self.state_size = Constant(states.shape[1])
        self.integers = states.dtype.kind == "i"

    def draw(self, rng: Rng) -> np.ndarray:
        raise NotImplementedError

    def lane(self, i: int) -> None:
        state = self.draw(rng_of(self.keys[i]))
        require_state(state, self.state_size, self.integers)
        for k in range(self.state_size):
            self.states[i, k] = state[k]

    def blame(self, i: int) -> AbstractContextManager:
        return blame(f"Drawing a state of {name_of(self.simulator)}")


class Reset(Draw):
    def draw(self, rng: Rng) -> np.ndarray:
        return self.simulator.reset(rng)


class SampleState(Draw):
    def draw(self, rng: Rng) -> np.ndarray:
        return self.simulator.sample_state(rng)
