"""Routines that call a simulator's methods on many states. The same source runs compiled or in Python."""

from typing import Any

import numpy as np

from distrcpi.compiler import Constant
from distrcpi.compiler.columns import each_lane, put, scratch, take, with_width
from distrcpi.lanes import Lanes
from distrcpi.randomness import Rng, stream


class Advance:
    def __init__(self, simulator: Any, lanes: Lanes) -> None:
        self.simulator, self.lanes, self.stride = simulator, lanes, Constant(lanes.width)

    def run(self, n: int) -> int:
        return each_lane(self.lane, n)

    def lane(self, i: int) -> None:
        lanes, block = self.lanes, with_width(self.lanes.states, self.stride)
        state = take(block, i, scratch(block, lanes.size))
        lanes.reward[i], lanes.done[i] = self.simulator.step(state, int(lanes.action[i]), stream(lanes.noise[i]))
        put(block, i, state)


class Observe:
    def __init__(self, simulator: Any, lanes: Lanes, block: np.ndarray) -> None:
        self.simulator, self.lanes, self.block = simulator, lanes, block

    def run(self, n: int) -> int:
        state = scratch(self.lanes.states, self.lanes.size)
        for i in range(n):
            values = self.simulator.features(take(self.lanes.states, i, state))
            if len(values) != len(self.block):
                raise ValueError("features must always have the same length")
            put(self.block, i, values)
        return n


class Allowed:
    def __init__(self, simulator: Any, states: np.ndarray, actions: np.ndarray, result: np.ndarray) -> None:
        self.simulator, self.states, self.result = simulator, states, result
        self.actions = actions.astype(np.int64, copy=False)

    def run(self, n: int) -> int:
        for i in range(n):
            state, actions = self.states[i], self.actions[i % len(self.actions)]
            for k in range(len(actions)):
                self.result[i, k] = self.simulator.allowed(state, int(actions[k]))
        return n


class _Draw:
    def __init__(self, simulator: Any, keys: np.ndarray, states: np.ndarray) -> None:
        self.simulator, self.keys, self.states, self.size = simulator, keys, states, Constant(states.shape[1])

    def draw(self, rng: Rng) -> np.ndarray:
        raise NotImplementedError

    def run(self, n: int) -> int:
        for i in range(n):
            state = self.draw(stream(self.keys[i]))
            if len(state) != self.size:
                raise ValueError("all states must have the same length")
            for row in range(self.size):
                self.states[i, row] = state[row]
        return n


class Reset(_Draw):
    def draw(self, rng: Rng) -> np.ndarray:
        return self.simulator.reset(rng)


class Sample(_Draw):
    def draw(self, rng: Rng) -> np.ndarray:
        return self.simulator.sample_state(rng)
