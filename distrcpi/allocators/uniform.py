"""The same number of rollouts for every pair."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from distrcpi.allocators.contract import Allocator
from distrcpi.allocators.tally import Tally


@dataclass(frozen=True)
class Uniform(Allocator):
    """A fractional budget goes to pairs chosen at random."""

    def ask(self, tally: Tally) -> Iterator[np.ndarray]:
        yield spread_evenly(tally, tally.shares(), tally.allowed)


def spread_evenly(tally: Tally, amounts: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Divide each state's amount among the marked actions, the remainder at random."""
    each, spare = np.divmod(amounts, np.maximum(among.sum(axis=1), 1))
    counts = each[:, None] * among
    if spare.any():
        lots = np.where(among, tally.rng.random(among.shape), -np.inf)
        counts += among & (tally.rank(lots) < spare[:, None])
    return counts
