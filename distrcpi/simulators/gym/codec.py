"""A policy for an environment takes its observations and gives its actions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from distrcpi.core.errors import InputError
from distrcpi.models.codec import Codec
from distrcpi.models.parts import marks_by_part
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
        """The handle is not used by a policy."""
        row = np.zeros(self.spaces.state_size)
        up_to_handle = row[: -len(self.spaces.parts) - 1]
        if isinstance(state, Snapshot):
            up_to_handle[:] = state.row
        else:
            self._put_observation(state, up_to_handle)
        return row

    def _put_observation(self, observation: Any, row: np.ndarray) -> None:
        n_features = self.simulator.observations.size
        try:
            features = self.simulator.observations.features(observation)
            row[:n_features] = features
            if len(features) != n_features or not np.isfinite(row.sum()):
                raise ValueError(f"it must have {n_features} finite numbers")
        except (ValueError, TypeError, IndexError, KeyError) as error:
            raise InputError(f"{observation!r} is not an observation of {self.name}: {error}") from None
        row[n_features:] = self.simulator.mask_source.shown_by(observation)

    def rows(self, states: Any) -> np.ndarray:
        return np.array([self.row(state) for state in states]).reshape(-1, self.spaces.state_size)

    def mask(self, given: Any) -> np.ndarray:
        marks = self.simulator.actions.mask(given)
        return marks_by_part(marks, self.spaces.parts) if self.spaces.parts else marks

    def actions(self, numbers: Any) -> Any:
        return self.simulator.actions.value(numbers)

    def on_rows(self, function: Callable[..., Any], takes_mask: bool = False) -> Callable[[Any], Any]:
        actions = self.simulator.actions
        observations = self.simulator.observations

        def action_number(row: np.ndarray) -> int:
            observation = observations.observation(row[: observations.size])
            if takes_mask:
                return actions.number(function(observation, self.simulator.mask_source.mask_in(row, observations.size)))
            return actions.number(function(observation))

        return action_number


class ToyTextCodec(Codec):
    """For an environment that runs from its table, where an observation is the state's number."""

    def on_rows(self, function: Callable[..., Any], takes_mask: bool = False) -> Callable[[Any], Any]:
        return lambda row: function(row[0])
