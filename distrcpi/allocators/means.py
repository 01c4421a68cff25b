"""Means and their errors from running sums, and the comparison of actions whose rollouts are independent."""

import numpy as np

from distrcpi.rollouts.blocks import Blocks
from distrcpi.rollouts.summaries import Summaries


class IndependentMeans:
    """Takes the place of `BatchSums` where rollouts are not paired. The running sums suffice, so it keeps nothing."""

    def add_pairs(self, pairs: int) -> None: ...

    def add(self, pairs: np.ndarray, blocks: Blocks, summaries: Summaries) -> None: ...

    def compare(
        self, count: np.ndarray, total: np.ndarray, squares: np.ndarray, reference: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `Tally.compare`."""
        mean = means(count, total)
        own_stderr = standard_errors(count, squares)
        gap = of_action(mean, reference) - mean
        stderr = np.hypot(of_action(own_stderr, reference), own_stderr)
        gap[np.isnan(gap)] = np.inf
        stderr[np.isnan(stderr)] = np.inf
        return gap, stderr


def means(count: np.ndarray, total: np.ndarray) -> np.ndarray:
    return np.divide(total, count, out=np.full(total.shape, np.nan), where=count > 0)


def variances(count: np.ndarray, squares: np.ndarray) -> np.ndarray:
    return means(count - 1, squares)


def standard_errors(count: np.ndarray, squares: np.ndarray) -> np.ndarray:
    return np.where(count == 1, np.inf, np.sqrt(variances(count, squares) / np.maximum(count, 1)))


def of_action(values: np.ndarray, action: np.ndarray) -> np.ndarray:
    """(states, 1): the value of one action in each state."""
    return np.take_along_axis(values, action[:, None], axis=1)
