"""The contract of an allocator: it asks for rollouts, and is told through the tally."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from distrcpi.allocators.tally import Tally

MOST_RUN = 4
"""The rollouts that are run, look-ahead included, are at most this many times the budget."""


class Peek(NamedTuple):
    """Ask to have this many more returns of each pair put in `tally.ahead`, within `MOST_RUN`, and counted later."""

    counts: np.ndarray


class Fresh(NamedTuple):
    """Ask for this many new states, as further rows of the tally. Only if `tally.replaceable`."""

    states: int


Request = np.ndarray | Peek | Fresh


class Allocator(ABC):
    """Decides where the rollouts of a whole rollout set go. It sees no simulator and no worker."""

    @abstractmethod
    def ask(self, tally: Tally) -> Iterator[Request]:
        """Yield a (states, actions) array of how many more rollouts each pair gets, round after round.

        When the generator resumes, `tally` holds their returns. Rounds cost a round trip to the workers,
        so make them few and large. Asking for more than `tally.remaining` is an error. The answer is
        the best value among the pairs still marked in `tally.contending`.
        """
