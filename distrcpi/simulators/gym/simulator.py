"""An environment as something that can be reset, stepped and copied at will."""

from collections.abc import Callable
from copy import copy
from typing import NamedTuple

import gymnasium
import numpy as np

from distrcpi.simulators.description import Description
from distrcpi.simulators.gym.copies import copier_for
from distrcpi.simulators.gym.layers import time_limit
from distrcpi.simulators.gym.masks import mask_source_of
from distrcpi.simulators.gym.spaces import GridActions, Observations, PartActions, actions_of


class Transition(NamedTuple):
    row: np.ndarray
    """The features, and then the mask if there is one."""
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False


class EnvSimulator:
    """All that is known of an environment, and how to reset and step its copies."""

    discount = 0.99
    unit = "total reward"

    def __init__(self, env: gymnasium.Env, description: Description) -> None:
        self.description = description
        if limit := time_limit(env):
            self.max_steps = limit
        self.goal = env.spec.reward_threshold if env.spec else None
        self.actions = actions_of(env.action_space)
        self.observations = Observations(env.observation_space)
        self.copier = copier_for(env)
        self.mask_source = mask_source_of(env, self.actions)

    def numbered(self) -> EnvSimulator:
        """The same with a number for each whole action, where they are in parts."""
        assert isinstance(self.actions, PartActions)
        other = copy(self)
        other.actions = self.actions.grid
        other.mask_source = type(self.mask_source)(other.actions)
        return other

    @property
    def n_actions(self) -> int | tuple[int, ...]:
        return self.actions.parts or self.actions.count

    @property
    def action_features(self) -> Callable[[int], np.ndarray] | None:
        return self.actions.features if isinstance(self.actions, GridActions) and self.actions.is_large else None

    @property
    def name(self) -> str:
        return self.description.name

    def reset(self, key: int) -> tuple[gymnasium.Env, Transition]:
        """A new copy, at the start of an episode."""
        env = self.copier.open(self.copier.initial)
        self.copier.generators.reseed(key)
        observation, info = env.reset()
        self.mask_source = self.mask_source.after_reset(observation, info)
        features = self.observations.features(observation)
        return env, Transition(self.mask_source.row(features, env, observation, info))

    def step(self, env: gymnasium.Env, action: int | list[int], key: int) -> Transition:
        self.copier.generators.reseed(key)
        observation, reward, terminated, truncated, info = env.step(self.actions.value(action))
        features = self.observations.features(observation)
        if terminated:
            row = self.mask_source.terminal_row(features)
        else:
            row = self.mask_source.row(features, env, observation, info)
        return Transition(row, reward, terminated, truncated)
