"""Routines that call a simulator's methods on many states. The same source runs compiled or in Python."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from distrcpi.compiler import Constant, Lanewise, compiled_as
from distrcpi.compiler.columns import put, scratch, take, with_width
from distrcpi.core.errors import SimulatorError, blame
from distrcpi.core.rng import Rng, stream
from distrcpi.models.lanes import Lanes


class _Whole(np.ndarray):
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
    return state.view(_Whole) if state.dtype.kind == "i" else state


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


def require_state(state: np.ndarray, size: int, whole: bool) -> None:
    """Of one that `reset` or `sample_state` drew."""
    if len(state) != size:
        fail("The state {} was drawn, but all states must have the same length.", state)
    for k in range(size):
        if not abs(state[k]) < np.inf or (whole and state[k] != int(state[k])):
            fail("The state {} was drawn. States must be finite, and whole numbers if the first were.", state)


class Advance(Lanewise):
    def __init__(self, simulator: Any, lanes: Lanes) -> None:
        super().__init__(lanes.width)
        self.simulator, self.lanes, self.stride = simulator, lanes, Constant(lanes.width)

    def run(self, n: int) -> int:
        """Told that no row reaches the next, the compiler overlaps several vectors of lanes."""
        return self.run_lanes(np.int64(min(np.uint64(n), np.uint64(self.stride))))  # type: ignore[arg-type]

    def lane(self, i: int) -> None:
        lanes, block = self.lanes, with_width(self.lanes.states, self.stride)
        state = take(block, i, scratch(block, lanes.size))
        reward, done = self.simulator.step(editable(state), int(lanes.action[i]), stream(lanes.noise[i]))
        if not (all_finite(state) or done):
            fail("A step from {} with action {} led to {}. States must be finite.", block[:, i], lanes.action[i], state)
        lanes.reward[i], lanes.done[i] = reward, done
        put(block, i, state)

    def blame(self, i: int) -> AbstractContextManager:
        return blame(f"{type(self.simulator).__name__}.step", self.lanes.states[:, i], self.lanes.action[i])


class Observe(Lanewise):
    def __init__(self, simulator: Any, lanes: Lanes, block: np.ndarray) -> None:
        super().__init__(lanes.width)
        self.simulator, self.lanes, self.block = simulator, lanes, block

    def lane(self, i: int) -> None:
        states = self.lanes.states
        values = self.simulator.features(take(states, i, scratch(states, self.lanes.size)))
        if len(values) != len(self.block):
            fail("The features of state {} are {}. They must always have the same length.", states[:, i], values)
        put(self.block, i, values)
        if not all_finite(self.block[:, i]):
            fail("The features of state {} are {}. They must be finite.", states[:, i], values)

    def blame(self, i: int) -> AbstractContextManager:
        return blame(f"{type(self.simulator).__name__}.features", self.lanes.states[:, i])


class Allowed(Lanewise):
    """`actions` has a row for each state, or one for them all."""

    def __init__(self, simulator: Any, states: np.ndarray, actions: np.ndarray, result: np.ndarray) -> None:
        super().__init__(len(states))
        self.simulator, self.states, self.size = simulator, states, Constant(states.shape[1])
        self.actions, self.result = actions.astype(np.int64, copy=False), result

    def lane(self, i: int) -> None:
        state, actions = take(self.states.T, i, scratch(self.states, self.size)), self.actions[i % len(self.actions)]
        for k in range(len(actions)):
            self.result[i, k] = bool(self.simulator.allowed(state, int(actions[k])))

    def blame(self, i: int) -> AbstractContextManager:
        return blame(f"{type(self.simulator).__name__}.allowed", self.states[i])


class _Draw(Lanewise):
    def __init__(self, simulator: Any, keys: np.ndarray, states: np.ndarray) -> None:
        super().__init__(len(keys))
        self.simulator, self.keys, self.states, self.size = simulator, keys, states, Constant(states.shape[1])
        self.whole = states.dtype.kind == "i"

    def draw(self, rng: Rng) -> np.ndarray:
        raise NotImplementedError

    def lane(self, i: int) -> None:
        state = self.draw(stream(self.keys[i]))
        require_state(state, self.size, self.whole)
        for row in range(self.size):
            self.states[i, row] = state[row]

    def blame(self, i: int) -> AbstractContextManager:
        return blame(f"Drawing a state of {type(self.simulator).__name__}")


class Reset(_Draw):
    def draw(self, rng: Rng) -> np.ndarray:
        return self.simulator.reset(rng)


class Sample(_Draw):
    def draw(self, rng: Rng) -> np.ndarray:
        return self.simulator.sample_state(rng)
