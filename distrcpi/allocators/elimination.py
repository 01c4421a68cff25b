"""Allocators that follow a fixed schedule in every state: top up the survivors, then drop the worst.

As in the papers, a state has K allowed actions and n rollouts.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from distrcpi.allocators.contract import Allocator, Asking, Recommendation
from distrcpi.allocators.tally import Tally


class Phase(NamedTuple):
    survivors: int
    rollouts: int
    """Of each survivor, those of earlier phases included."""


def rejects_lengths(n_actions: int, n: int) -> np.ndarray:
    """n_k = ⌈(n − K) / (log̅ K · (K + 1 − k))⌉ for k = 1..K−1 (Audibert, Bubeck and Munos 2010)."""
    log_bar = 0.5 + (1 / np.arange(2, n_actions + 1)).sum()
    return np.ceil((n - n_actions) / (log_bar * np.arange(n_actions, 1, -1)) - 1e-9).astype(np.int64)


def kinds_of_state(tally: Tally) -> tuple[list[list[int]], np.ndarray]:
    """The distinct (K, n), and which of them each state has."""
    sizes = np.column_stack([tally.allowed.sum(axis=1), tally.shares()])
    kinds, kind_of_state = np.unique(sizes, axis=0, return_inverse=True)
    return kinds.tolist(), kind_of_state.ravel()


class _Elimination(Allocator):
    @abstractmethod
    def schedule(self, n_actions: int, n: int) -> list[Phase]:
        """For 1 < K < n."""

    def ask(self, tally: Tally) -> Asking:
        kinds, kind_of_state = kinds_of_state(tally)
        schedules = [self._phases(n_actions, n) for n_actions, n in kinds]
        surviving = tally.contending.copy()
        for k in range(max(map(len, schedules))):
            phases = np.array([schedule[min(k, len(schedule) - 1)] for schedule in schedules])
            survivors, rollouts = phases[kind_of_state].T
            if (survivors < surviving.sum(axis=1)).any():
                mean = np.where(surviving, tally.total / np.maximum(tally.count, 1), -np.inf)
                surviving &= tally.rank(mean) < survivors[:, None]
            yield surviving * (rollouts[:, None] - tally.count)
        return Recommendation(tally.best(surviving))

    def _phases(self, n_actions: int, n: int) -> list[Phase]:
        """The schedule, without the phases that add no rollout."""
        if n_actions == 1 or n <= n_actions:  # nothing to adapt: as many actions as can be tried, at random
            return [Phase(min(n_actions, n), max(n // n_actions, 1))]
        phases = self.schedule(n_actions, n)
        return [phases[0], *(phase for before, phase in pairwise(phases) if phase.rollouts > before.rollouts)]


@dataclass(frozen=True)
class SuccessiveRejects(_Elimination):
    """Drop one action a phase (Audibert, Bubeck and Munos 2010)."""

    def schedule(self, n_actions: int, n: int) -> list[Phase]:
        return list(map(Phase, range(n_actions, 1, -1), rejects_lengths(n_actions, n).tolist(), strict=True))


@dataclass(frozen=True)
class SequentialHalving(_Elimination):
    """⌈log₂K⌉ phases of equal budget that keep the better half (Karnin, Koren and Somekh 2013).

    Actions are ranked on all phases pooled. A budget too small for every phase to try each action gives fewer phases,
    which cut deeper.
    """

    def schedule(self, n_actions: int, n: int) -> list[Phase]:
        halvings = math.ceil(math.log2(n_actions))
        n_phases = min(halvings, n // n_actions)
        phases = []
        rollouts = 0
        for k in range(n_phases):
            survivors = math.ceil(n_actions / 2 ** (k * halvings // n_phases))
            more = n // (n_phases - k) // survivors
            rollouts += more
            n -= more * survivors
            phases.append(Phase(survivors, rollouts))
        return phases
