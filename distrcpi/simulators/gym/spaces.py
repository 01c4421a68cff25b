"""An environment's actions as numbers, and its observations as features."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from distrcpi.core.errors import InputError


class Actions:
    def __init__(self, space: spaces.Space) -> None:
        self.single = isinstance(space, spaces.Discrete)
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            self.sizes, self.start = (
                np.array(getattr(space, "nvec", None) if not self.single else space.n),
                np.array(space.start),
            )
        elif isinstance(space, spaces.MultiBinary):
            self.sizes, self.start = np.full(space.shape, 2), np.zeros(space.shape, int)
        else:
            raise InputError(
                f"The action space {space} is not discrete. Wrap the environment in a gymnasium.ActionWrapper that "
                "offers a Discrete or MultiDiscrete grid of its actions."
            )
        self.first = int(self.start) if self.single else 0
        self.count, self.dtype = math.prod(self.sizes.ravel().tolist()), space.dtype

    def value(self, number: Any) -> Any:
        """The environment's own action for a number, or actions for an array of them."""
        if self.single:
            return number + self.first
        digits = np.stack(np.unravel_index(number, self.sizes.ravel()), axis=-1)
        return (digits.reshape(*np.shape(number), *self.sizes.shape) + self.start).astype(self.dtype)

    def number(self, value: Any) -> Any:
        if self.single:
            return value - self.first
        return np.ravel_multi_index(tuple(np.ravel(value - self.start)), self.sizes.ravel())

    def mask(self, given: Any) -> np.ndarray:
        """For each action number, from a mask over all actions, or from one for each dimension in turn."""
        mask = (
            np.concatenate([np.ravel(part) for part in given] if isinstance(given, tuple) else [np.ravel(given)]) != 0
        )
        if not self.single and len(mask) == self.sizes.sum():
            parts = np.split(mask, self.sizes.ravel().cumsum()[:-1])
            return np.logical_and.reduce(np.meshgrid(*parts, indexing="ij")).ravel()
        if len(mask) != self.count:
            raise InputError(f"An action mask must have {self.count} entries, not {len(mask)}.")
        return mask


class Observations:
    """Boxes are flattened, and discrete parts become indicators."""

    def __init__(self, space: spaces.Space) -> None:
        if not space.is_np_flattenable:
            raise InputError(f"The observation space {space} has no fixed size. Wrap it in one that has.")
        self.space, self.size = space, spaces.flatdim(space)
        self._is_vector = isinstance(space, spaces.Box) and len(space.shape) == 1

    def features(self, observation: Any) -> np.ndarray:
        return np.array(observation) if self._is_vector else spaces.flatten(self.space, observation)

    def observation(self, features: np.ndarray) -> Any:
        return spaces.unflatten(self.space, features)
