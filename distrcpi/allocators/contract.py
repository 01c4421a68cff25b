"""The contract of an allocator: it reads statistics, asks for rollouts, and in the end recommends actions."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from distrcpi.allocators.tally import Tally

MOST_RUN = 4
"""The rollouts that are run, look-ahead included, are at most this many times the budget."""


class Peek(NamedTuple):
    """Ask to have this many more returns of each pair put in `tally.ahead`. They count only once they are asked for."""

    counts: np.ndarray


class Fresh(NamedTuple):
    """Ask for this many new states, as further rows of the tally. Only if `tally.replaceable`."""

    states: int


class Recommendation(NamedTuple):
    """An allocator's answer.

    Example:
        >>> class OneEach(distrcpi.Allocator):
        ...     def ask(self, tally):
        ...         yield tally.allowed
        ...         return distrcpi.allocators.Recommendation(tally.best())
    """

    action: np.ndarray
    """For each state, an action that has had a rollout there, or -1 if none has."""
    twin_of: np.ndarray | None = None
    """For each action, the one that was sampled in its place, and whose regret it takes."""


Request = np.ndarray | Peek | Fresh
Asking = Generator[Request, None, Recommendation | None]


class Allocator(ABC):
    """Decides where the rollouts of a whole rollout set go. It sees no simulator and no worker.

    Example:
        >>> class TwoEach(distrcpi.Allocator):
        ...     def ask(self, tally):
        ...         yield 2 * tally.allowed
        >>> distrcpi.estimate_q("mountain-car", "random", 1, allocator=TwoEach(), horizon=5).count.tolist()
        [[2, 2, 2]]
    """

    @abstractmethod
    def ask(self, tally: Tally) -> Asking:
        """Yield a (states, actions) array of how many more rollouts each pair gets, round after round.

        Rounds cost a round trip to the workers, so make them few and large. Asking for more than `tally.remaining` is
        an error. Finish by returning a `Recommendation`. Without one, `tally.best()` is recommended.

        Args:
            tally: The statistics of all pairs. When the generator resumes, they include the round's returns.
        """
