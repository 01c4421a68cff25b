"""Rules that follow a fixed schedule in every state: top up the survivors, then drop the worst.

With K actions and n rollouts for a state, a schedule lists the phases as (survivors, pulls of each so far).
"""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from distrcpi.allocators.contract import Allocator
from distrcpi.allocators.tally import Tally

Schedule = list[tuple[int, int]]


def rejects_lengths(arms: int, n: int) -> np.ndarray:
    """n_k = ⌈(n − K) / (log̅ K · (K + 1 − k))⌉ for k = 1..K−1 (Audibert, Bubeck and Munos 2010)."""
    log_bar = 0.5 + (1 / np.arange(2, arms + 1)).sum()
    return np.ceil((n - arms) / (log_bar * np.arange(arms, 1, -1)) - 1e-9).astype(np.int64)


class _Elimination(Allocator):
    @abstractmethod
    def schedule(self, arms: int, n: int) -> Schedule:
        """For 1 < arms < n."""

    def ask(self, tally: Tally) -> Iterator[np.ndarray]:
        kinds, kind = np.unique(
            np.column_stack([tally.allowed.sum(axis=1), tally.shares()]), axis=0, return_inverse=True
        )
        plans = [self._plan(int(arms), int(n)) for arms, n in kinds]
        for phase in range(max(map(len, plans))):
            survivors, pulls = np.array([plan[min(phase, len(plan) - 1)] for plan in plans])[kind.ravel()].T
            standing = np.where(tally.contending, tally.total / np.maximum(tally.count, 1), -np.inf)
            if (survivors < tally.contending.sum(axis=1)).any():
                tally.contending &= tally.rank(standing) < survivors[:, None]
            yield tally.contending * (pulls[:, None] - tally.count)

    def _plan(self, arms: int, n: int) -> Schedule:
        if arms == 1 or n <= arms:  # nothing to adapt: as many actions as can be tried, at random
            return [(min(arms, n), max(n // arms, 1))]
        phases = self.schedule(arms, n)
        return [phase for i, phase in enumerate(phases) if i == 0 or phase[1] > phases[i - 1][1]]


@dataclass(frozen=True)
class SuccessiveRejects(_Elimination):
    """Drop one action a phase (Audibert, Bubeck and Munos 2010)."""

    def schedule(self, arms: int, n: int) -> Schedule:
        return list(zip(range(arms, 1, -1), rejects_lengths(arms, n).tolist(), strict=True))


@dataclass(frozen=True)
class SequentialHalving(_Elimination):
    """⌈log₂K⌉ rounds of equal budget that keep the better half (Karnin, Koren and Somekh 2013).

    Actions are ranked on all rounds pooled. A budget too small for every round to try each action
    gives fewer rounds, which cut deeper.
    """

    def schedule(self, arms: int, n: int) -> Schedule:
        full = math.ceil(math.log2(arms))
        rounds, phases, pulls = min(full, n // arms), [], 0
        for r in range(rounds):
            survivors = math.ceil(arms / 2 ** (r * full // rounds))
            more = n // (rounds - r) // survivors
            pulls, n = pulls + more, n - more * survivors
            phases.append((survivors, pulls))
        return phases
