"""Where an environment says which actions are allowed: in a method, in `info`, in the observation, or nowhere.

A state's row holds the mask after the features.
"""

from abc import ABC, abstractmethod
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from distrcpi.simulators.gym.spaces import Actions

_KEY = "action_mask"
_METHOD = "action_masks"


class MaskSource(ABC):
    is_hidden = True
    """Whether a policy in use cannot tell the mask from an observation."""

    def __init__(self, actions: Actions) -> None:
        self.actions = actions

    @property
    def size(self) -> int:
        """How many numbers it adds to a row."""
        return self.actions.mask_size

    @abstractmethod
    def read(self, env: gymnasium.Env, observation: Any, info: dict[str, Any]) -> ArrayLike:
        """The mask as the environment gives it."""

    def after_reset(self, observation: Any, info: dict[str, Any]) -> MaskSource:
        """The source to use from now on. Only a reset shows whether `info` or the observation has a mask."""
        return self

    def row(self, features: np.ndarray, env: gymnasium.Env, observation: Any, info: dict[str, Any]) -> np.ndarray:
        return np.concatenate([features, self.actions.mask(self.read(env, observation, info))])

    def terminal_row(self, features: np.ndarray) -> np.ndarray:
        """The environment is not asked once its episode has ended."""
        return np.concatenate([features, np.ones(self.size)])

    def mask_in(self, row: np.ndarray, n_features: int) -> np.ndarray:
        return row[n_features : n_features + self.size]

    def shown_by(self, observation: Any) -> np.ndarray | bool:
        """The mask as far as an observation tells, or True for every action."""
        return True


class FromMethod(MaskSource):
    def read(self, env: gymnasium.Env, observation: Any, info: dict[str, Any]) -> ArrayLike:
        return env.get_wrapper_attr(_METHOD)()


class FromInfo(MaskSource):
    def read(self, env: gymnasium.Env, observation: Any, info: dict[str, Any]) -> ArrayLike:
        return info[_KEY]


class FromObservation(MaskSource):
    is_hidden = False

    def read(self, env: gymnasium.Env, observation: Any, info: dict[str, Any]) -> ArrayLike:
        return observation[_KEY]

    def shown_by(self, observation: Any) -> np.ndarray:
        return self.actions.mask(observation[_KEY])


class NoMask(MaskSource):
    """A row is just the features."""

    is_hidden = False
    size = 0

    def read(self, env: gymnasium.Env, observation: Any, info: dict[str, Any]) -> ArrayLike:
        return np.ones(self.actions.mask_size)

    def after_reset(self, observation: Any, info: dict[str, Any]) -> MaskSource:
        if _KEY in info:
            return FromInfo(self.actions)
        if isinstance(observation, dict) and _KEY in observation:
            return FromObservation(self.actions)
        return self

    def row(self, features: np.ndarray, env: gymnasium.Env, observation: Any, info: dict[str, Any]) -> np.ndarray:
        return features

    def terminal_row(self, features: np.ndarray) -> np.ndarray:
        return features

    def mask_in(self, row: np.ndarray, n_features: int) -> np.ndarray:
        return np.ones(self.actions.mask_size)


def mask_source_of(env: gymnasium.Env, actions: Actions) -> MaskSource:
    """As far as is known before a reset."""
    return FromMethod(actions) if env.has_wrapper_attr(_METHOD) else NoMask(actions)


class MaskInRow:
    """The model's mask, which reads what a source put in the row."""

    def __init__(self, offset: int) -> None:
        self.offset = offset

    def allowed(self, state: np.ndarray, action: int) -> bool:
        return state[self.offset + action] != 0


class PartMaskInRow:
    """The same for an action in parts. A part's size is a limit too, with or without a source."""

    def __init__(self, offset: int, sizes: tuple[int, ...], source: MaskSource) -> None:
        self.sizes = np.array(sizes)
        self.offsets = offset + self.sizes.cumsum() - self.sizes
        self.has_marks = source.size > 0

    def allowed(self, state: np.ndarray, action: int) -> bool:
        part = int(state[-1])
        return action < self.sizes[part] and (not self.has_marks or state[self.offsets[part] + action] != 0)
