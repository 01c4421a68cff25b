"""What a learner is given."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Examples:
    """One for each state. Two-dimensional arrays, apart from the features, are (states, actions)."""

    features: np.ndarray
    actions: np.ndarray
    """Which action each entry is about."""
    tried: np.ndarray
    """Which actions were tried. The others take no part in the loss."""
    target: np.ndarray
    """Probabilities or, for regression, values."""
    weight: np.ndarray
    regression: bool
    rollouts: int
    """How many went into them."""
    noise: Callable[[], float]
    """Gives the usual standard error of a runner-up's regret, relative to the usual such regret."""
    action_features: np.ndarray | None = None
    pair_features: np.ndarray | None = None
    """(states, actions, features)."""

    def shunning_untried(self) -> Examples:
        """For a policy that will not be told which actions are barred. Only a probability can say "never"."""
        return self if self.regression else replace(self, tried=np.ones_like(self.tried))
