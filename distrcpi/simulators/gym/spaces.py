"""An environment's actions as numbers, and its observations as features."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, DTypeLike

from distrcpi.core.errors import InputError
from distrcpi.models.spaces import MANY_ACTIONS


class Actions(ABC):
    count: int
    first = 0
    """The value of action number 0, where the values are consecutive integers."""
    parts: tuple[int, ...] = ()
    """The size of each, if an action is in parts. What stands for it is then a row of numbers."""

    @property
    def mask_size(self) -> int:
        return sum(self.parts) or self.count

    @abstractmethod
    def value(self, number: Any) -> Any:
        """The environment's own action for a number, or actions for an array of them."""

    @abstractmethod
    def number(self, value: Any) -> Any: ...

    def mask(self, given: ArrayLike) -> np.ndarray:
        """Whether each action number is allowed, from a mask as the environment gives it."""
        parts = given if isinstance(given, tuple) else [given]
        flat = np.concatenate([np.ravel(part) for part in parts])
        return self._by_number(flat != 0)

    def _by_number(self, mask: np.ndarray) -> np.ndarray:
        if len(mask) != self.mask_size:
            raise InputError(f"An action mask must have {self.mask_size} entries, not {len(mask)}.")
        return mask


class DiscreteActions(Actions):
    """An action is one integer."""

    def __init__(self, space: spaces.Discrete) -> None:
        self.count = int(space.n)
        self.first = int(space.start)

    def value(self, number: Any) -> Any:
        return number + self.first

    def number(self, value: Any) -> Any:
        return value - self.first


class GridActions(Actions):
    """An action is an array of integers, each with its own range. Its number counts through all combinations."""

    def __init__(self, sizes: np.ndarray, start: np.ndarray, dtype: DTypeLike) -> None:
        self.sizes = sizes
        self.start = start
        self.dtype = dtype
        self.count = math.prod(sizes.ravel().tolist())

    def value(self, number: Any) -> np.ndarray:
        digits = np.stack(np.unravel_index(number, self.sizes.ravel()), axis=-1)
        offsets = digits.reshape(*np.shape(number), *self.sizes.shape)
        return (offsets + self.start).astype(self.dtype)

    def number(self, value: Any) -> Any:
        digits = np.ravel(value - self.start)
        return np.ravel_multi_index(tuple(digits), self.sizes.ravel())

    @property
    def is_large(self) -> bool:
        return self.count > MANY_ACTIONS

    def features(self, number: int) -> np.ndarray:
        return self.value(number).ravel()

    def _by_number(self, mask: np.ndarray) -> np.ndarray:
        """The mask may also be one for each dimension in turn."""
        if len(mask) != self.sizes.sum():
            return super()._by_number(mask)
        by_dimension = np.split(mask, self.sizes.ravel().cumsum()[:-1])
        return np.logical_and.reduce(np.meshgrid(*by_dimension, indexing="ij")).ravel()


class JointMask(InputError):
    """It marks whole combinations, which an action in parts has no numbers for."""


class PartActions(Actions):
    """The entries of a grid's action, each as a part. A mask has the marks of each in turn."""

    def __init__(self, grid: GridActions) -> None:
        self.grid = grid
        self.count = grid.count
        self.parts = tuple(grid.sizes.ravel().tolist())

    def value(self, number: Any) -> np.ndarray:
        offsets = np.reshape(number, (*np.shape(number)[:-1], *self.grid.sizes.shape))
        return (offsets + self.grid.start).astype(self.grid.dtype)

    def number(self, value: Any) -> np.ndarray:
        return np.ravel(value - self.grid.start)

    def _by_number(self, mask: np.ndarray) -> np.ndarray:
        if len(mask) == self.count != self.mask_size:
            raise JointMask(f"Give the marks of each entry of the action in turn, {self.mask_size} in all.")
        return super()._by_number(mask)


def actions_of(space: spaces.Space) -> Actions:
    if isinstance(space, spaces.Discrete):
        return DiscreteActions(space)
    if isinstance(space, spaces.MultiDiscrete):
        return _in_parts_if_many(GridActions(np.array(space.nvec), np.array(space.start), space.dtype))
    if isinstance(space, spaces.MultiBinary):
        return _in_parts_if_many(GridActions(np.full(space.shape, 2), np.zeros(space.shape, int), space.dtype))
    raise InputError(
        f"The action space {space} is not discrete. Wrap the environment in a gymnasium.ActionWrapper that "
        "offers a Discrete or MultiDiscrete grid of its actions."
    )


def _in_parts_if_many(grid: GridActions) -> Actions:
    return PartActions(grid) if grid.is_large and grid.sizes.size > 1 else grid


class Observations:
    """Boxes are flattened, and discrete parts become indicators."""

    def __init__(self, space: spaces.Space) -> None:
        if not space.is_np_flattenable:
            raise InputError(f"The observation space {space} has no fixed size. Wrap it in one that has.")
        self.space = space
        self.size = spaces.flatdim(space)
        self._is_vector = isinstance(space, spaces.Box) and len(space.shape) == 1

    def features(self, observation: Any) -> np.ndarray:
        return np.array(observation) if self._is_vector else spaces.flatten(self.space, observation)

    def observation(self, features: np.ndarray) -> Any:
        return spaces.unflatten(self.space, features)
