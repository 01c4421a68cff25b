"""How large each iteration is, and the rounds that it is made of."""

from typing import NamedTuple

import numpy as np

from distrcpi.learning.stage import Stage

DEFAULT_WORK = 36.0
"""The most that a run does at an effort of 1, where the first iteration's work counts as 1."""
_USUAL_SIZE = 7.0
_LARGEST_SIZE = 50.0


def size_after(work: float, least: float) -> float:
    """An iteration's work: half of that so far, up to the usual size. In a very long run it grows again.

    So few evaluations are needed, and yet a run can stop often. Where the `least` is above 1, all sizes grow with it.
    """
    least = max(least, 1.0)
    return min(max(work / 2, least), max(work / 32, _USUAL_SIZE * least), _LARGEST_SIZE * least)


class Budget(NamedTuple):
    """As many rollouts for a pair as `rollouts` pay for in all, within limits."""

    least: float
    most: float
    rollouts: float = 0.0

    @staticmethod
    def exactly(budget: float) -> Budget:
        return Budget(budget, budget)

    def among(self, pairs: int) -> float:
        """The budget of each of so many."""
        return float(np.clip(round(self.rollouts / pairs), self.least, self.most))


class Round(NamedTuple):
    stage: Stage
    shards: int
    """Each has its own states and its own allocation. Their number never depends on the workers."""
    states: int
    """In a shard."""
    budget: Budget
    horizon: int
    continuation: int = 0
    """If not 0, the steps of the rollouts that the critic has of its own, from two successors of each state."""
