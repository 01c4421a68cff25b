"""The same number of rollouts for every pair."""

from dataclasses import dataclass

import numpy as np

from distrcpi.allocators.contract import Allocator, Asking, Recommendation
from distrcpi.allocators.tally import Tally


@dataclass(frozen=True)
class Uniform(Allocator):
    """A fractional budget goes to pairs chosen at random."""

    def ask(self, tally: Tally) -> Asking:
        yield divide_evenly(tally, tally.shares(), tally.allowed)
        return Recommendation(tally.best())


def divide_evenly(tally: Tally, amounts: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Divide each state's amount among the marked actions, the remainder at random."""
    each, spare = np.divmod(amounts, np.maximum(among.sum(axis=1), 1))
    counts = each[:, None] * among
    if spare.any():
        draws = np.where(among, tally.rng.random(among.shape), -np.inf)
        counts += among & (tally.rank(draws) < spare[:, None])
    return counts
