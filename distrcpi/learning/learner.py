"""The contract of a learner."""

from abc import ABC, abstractmethod

import numpy as np

from distrcpi.learning.labels import Examples
from distrcpi.policies.base import Policy


class Learner(ABC):
    scores_pairs = False
    """Whether it can use the features of actions. Examples may then have other actions in each row."""

    def variants(self) -> list["Learner"]:
        """What to fit where fitting is cheap beside the rollouts."""
        return [self]

    @abstractmethod
    def fit(self, examples: Examples, previous: Policy | None, rng: np.random.Generator) -> Policy:
        """A rule from examples whose rows all have the same actions. It may start from the `previous` one."""
