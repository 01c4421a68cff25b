"""Calls of a simulator's `pair_features`, for many state-action pairs at once."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from distrcpi.compiler import Lanewise
from distrcpi.compiler.columns import put, scratch, take
from distrcpi.core.errors import blame
from distrcpi.models.calls import all_finite, fail
from distrcpi.models.lanes import WIDTH, Lanes
from distrcpi.models.masks import Mask


class Pairs:
    """Some of the lanes' states, each with an action. A pair's place here is its slot."""

    def __init__(self, n_features: int) -> None:
        self.lane = np.zeros(WIDTH, np.int64)
        self.action = np.zeros(WIDTH, np.int64)
        self.allowed = np.zeros(WIDTH, np.bool_)
        self.features = np.zeros((n_features, WIDTH))
        """Of those that are allowed."""


class Describe(Lanewise):
    """Asks the mask about each pair, and the simulator for its features if it is allowed."""

    def __init__(self, simulator: Any, mask: Mask, lanes: Lanes, pairs: Pairs) -> None:
        super().__init__(WIDTH)
        self.simulator = simulator
        self.mask = mask
        self.lanes = lanes
        self.pairs = pairs

    def lane(self, i: int) -> None:
        lanes = self.lanes
        pairs = self.pairs
        state = take(lanes.states, pairs.lane[i], scratch(lanes.states, lanes.state_size))
        action = int(pairs.action[i])
        pairs.allowed[i] = bool(self.mask.allowed(state, action))
        if not pairs.allowed[i]:
            return
        values = self.simulator.pair_features(state, action)
        if len(values) != len(pairs.features) or not all_finite(values):
            message = "The pair_features of state {} and action {} are {}. They must be finite, and always as many."
            fail(message, state, action, values)
        put(pairs.features, i, values)

    def blame(self, i: int) -> AbstractContextManager:
        who = f"{type(self.simulator).__name__}.pair_features, or its mask,"
        return blame(who, self.lanes.states[:, self.pairs.lane[i]], self.pairs.action[i])
