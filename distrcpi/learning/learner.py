"""The contract of a learner."""

from abc import ABC, abstractmethod

import numpy as np

from distrcpi.learning.labels import Examples
from distrcpi.policies.rules import Rule


class Learner(ABC):
    @abstractmethod
    def fit(self, examples: Examples, previous: Rule | None, rng: np.random.Generator) -> Rule:
        """A rule from examples whose rows all have the same actions. It may start from the `previous` one."""
