"""How large each iteration is, and the rounds that it is made of."""

import functools
from typing import NamedTuple

import numpy as np

from distrcpi.learning.stage import Stage
from distrcpi.training.settings import MAX_ITERATIONS

DEFAULT_WORK = 50.0
"""The most that a run does at an effort of 1, where the first iteration's work counts as 1."""
_USUAL_SIZE = 7.0


def size_of(iteration: int) -> float:
    """Its share of the work. Iterations grow, so that few evaluations are needed, and yet a run can stop often."""
    return _size_after(work_up_to(iteration - 1))


def work_up_to(iteration: int) -> float:
    """Of all the iterations up to and including this one."""
    return _running_totals()[iteration]


@functools.cache
def _running_totals() -> list[float]:
    totals = [0.0]
    for _ in range(MAX_ITERATIONS + 1):
        totals.append(totals[-1] + _size_after(totals[-1]))
    return totals


def _size_after(work: float) -> float:
    """Half of the work so far, up to the usual size. In a very long run it grows again."""
    return min(max(work / 2, 1.0), max(work / 32, _USUAL_SIZE), DEFAULT_WORK)


class Budget(NamedTuple):
    """As many rollouts for a pair as `rollouts` pay for in all, within limits."""

    least: float
    most: float
    rollouts: float = 0.0

    @staticmethod
    def exactly(budget: float) -> "Budget":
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
