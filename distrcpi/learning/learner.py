"""The contract of a learner that fits a policy to all the examples of a large round."""

from abc import ABC, abstractmethod

import numpy as np

from distrcpi.learning.examples import Examples
from distrcpi.policies.base import Policy


class Learner(ABC):
    takes_action_features = False
    """Whether it can use the features of actions. Examples may then have other actions in each state."""

    @property
    def regresses(self) -> bool | None:
        """Whether it fits only values, or only probabilities. None if it can fit both."""
        return None

    @abstractmethod
    def fit(self, examples: Examples, previous: Policy | None, rng: np.random.Generator) -> Policy:
        """A policy from examples whose states all have the same actions. It may start from the `previous` one."""
