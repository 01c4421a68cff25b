"""The result of estimating Q values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from distrcpi.allocators.contract import Recommendation
from distrcpi.allocators.means import of_action
from distrcpi.allocators.statistics import Statistics
from distrcpi.allocators.tally import Tally


@dataclass(frozen=True, eq=False, repr=False)
class QEstimates:
    """The estimated value of each action in each state. Arrays are (states, actions), or have an entry for each state.

    Example:
        >>> q = distrcpi.estimate_q("race-car", lambda state: 0, [[0]], allocator="uniform")
        >>> q.mean.round(3).tolist(), q.best.tolist()
        ([[2.0, 3.0]], [1])
    """

    states: np.ndarray
    weight: np.ndarray
    """How often each state was drawn."""
    actions: np.ndarray
    """Which action each entry is about. They are all the actions, in order, except in training."""
    count: np.ndarray
    """The rollouts of each pair."""
    mean: np.ndarray
    """Of their returns; NaN where the count is 0."""
    stderr: np.ndarray
    """Of each mean; infinite where the count is 1."""
    best_place: np.ndarray
    """The place of `best` among the state's `actions`, or -1."""
    shortfall: np.ndarray
    """The estimate for `best` less each action's, by paired differences. It can be negative."""
    regret_stderr: np.ndarray
    """The standard error of that."""
    steps: int
    """Of the counted rollouts, as if none had been merged."""
    look_ahead: int
    """Rollouts that were run early for a sequential allocator, and not used."""

    @property
    def rollouts(self) -> int:
        """Of all pairs."""
        return int(self.count.sum())

    @property
    def best(self) -> np.ndarray:
        """The action that the allocator recommends, or -1 where the budget did not reach the state."""
        return np.where(self.best_place >= 0, of_action(self.actions, self.best_place)[:, 0], -1)

    @cached_property
    def regret(self) -> np.ndarray:
        """How far each action is behind `best`: 0 if it is level or ahead, and infinite where the count is 0."""
        return np.maximum(self.shortfall, 0.0)

    @property
    def behind(self) -> np.ndarray:
        """Marks the sampled actions that are estimated below the best."""
        return (self.regret > 0) & (self.count > 0)

    @property
    def gap(self) -> np.ndarray:
        """Δ(x), the regret of the runner-up; 0 for a tie, or if there is none."""
        others = self.regret.copy()
        others[np.arange(len(others)), self.best_place] = np.inf
        return np.nan_to_num(others.min(axis=1), posinf=0.0)

    @property
    def hardness(self) -> np.ndarray:
        """H(x) = Σ Δ⁻², in which the best actions take the smallest positive gap; 0 if all tie."""
        smallest = smallest_positive(self.regret)[:, None]
        return (np.maximum(self.regret, smallest) ** -2.0).sum(axis=1)


def estimates_of(
    states: np.ndarray, actions: np.ndarray, statistics: Statistics, recommendation: Recommendation
) -> QEstimates:
    tally = Tally(statistics)
    shortfall, regret_stderr = tally.compare(np.maximum(recommendation.action, 0))
    if recommendation.twin_of is not None:
        _copy_to_twins(np.asarray(recommendation.twin_of), statistics.count, shortfall, regret_stderr)
    return QEstimates(
        states=states,
        weight=statistics.weight,
        actions=actions,
        count=statistics.count,
        mean=tally.mean,
        stderr=tally.stderr,
        best_place=recommendation.action,
        shortfall=shortfall,
        regret_stderr=regret_stderr,
        steps=statistics.steps,
        look_ahead=statistics.look_ahead.size,
    )


def smallest_positive(regret: np.ndarray) -> np.ndarray:
    """In each state; infinite if there is none."""
    return np.where(regret > 0, regret, np.inf).min(axis=1)


def _copy_to_twins(twin_of: np.ndarray, count: np.ndarray, *arrays: np.ndarray) -> None:
    """Give each twin the figures of the action that was sampled in its place, where both have had a rollout."""
    for twin in np.flatnonzero(twin_of != np.arange(len(twin_of))):
        both_tried = (count[:, twin] > 0) & (count[:, twin_of[twin]] > 0)
        for values in arrays:
            np.copyto(values[:, twin], values[:, twin_of[twin]], where=both_tried)
