"""A policy for an environment takes its observations and gives its actions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from distrcpi.core.errors import InputError
from distrcpi.models.codec import Codec
from distrcpi.models.spaces import Spaces
from distrcpi.simulators.gym.dynamics import Snapshot
from distrcpi.simulators.gym.simulator import EnvSimulator


class EnvCodec(Codec):
    compiles_policies = False

    def __init__(self, simulator: EnvSimulator, spaces: Spaces) -> None:
        super().__init__(simulator.name, spaces)
        self.simulator = simulator
        self.first_action = simulator.actions.first

    def states(self, given: Any) -> np.ndarray:
        if not all(isinstance(state, Snapshot) for state in given):
            raise InputError("An environment cannot restart from an observation. Take states from sample_states.")
        return np.fromiter(given, object, len(given))

    def row(self, state: Any) -> np.ndarray:
        n_features = self.spaces.n_features
        row = np.ones(self.spaces.state_size)
        if isinstance(state, Snapshot):
            row[:-1] = state.row
            return row
        try:
            features = self.simulator.observations.features(state)
            row[:n_features] = features
            if len(features) != n_features or not np.isfinite(row.sum()):
                raise ValueError(f"it must have {n_features} finite numbers")
        except (ValueError, TypeError, IndexError, KeyError) as error:
            raise InputError(f"{state!r} is not an observation of {self.name}: {error}") from None
        if self.simulator.mask_from == "observation":
            row[n_features:-1] = self.mask(state["action_mask"])
        return row

    def rows(self, states: Any) -> np.ndarray:
        return np.array([self.row(state) for state in states]).reshape(-1, self.spaces.state_size)

    def mask(self, given: Any) -> np.ndarray:
        return self.simulator.actions.mask(given)

    def actions(self, numbers: Any) -> Any:
        return self.simulator.actions.value(numbers)

    def on_rows(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        actions = self.simulator.actions
        observations = self.simulator.observations
        return lambda row: actions.number(function(observations.observation(row[: observations.size])))


class ToyTextCodec(Codec):
    """For an environment that runs from its table, where an observation is the state's number."""

    def on_rows(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return lambda row: function(row[0])
