"""State selectors: the state with the largest `priority(s)` is next.

c is the number of rollouts of a state for each of its actions, and d the lead of its best action.
"""

import math
from typing import Protocol

import numpy as np

from distrcpi.allocators.sequential.running import RunningTally


class Selector(Protocol):
    first_rollouts: int
    """`priority` is called only once every action of the state has had so many."""

    def refresh(self) -> None:
        """Update what depends on all states."""

    def priority(self, s: int) -> float: ...


class _Base:
    first_rollouts = 1

    def __init__(self, running: RunningTally) -> None:
        self.running = running
        self.log_time = np.zeros(1)

    def refresh(self) -> None:
        self.log_time[0] = math.log(1 + self.running.spent[0] / self.running.count.shape[1])

    def turns(self, s: int) -> float:
        return self.running.state_count[s] / self.running.n_allowed[s]

    def lead(self, s: int) -> float:
        best, second = self.running.leaders(s)
        return (self.running.mean[s, best] - second) / self.running.whole_range()


class Count(_Base):
    """−c (Dimitrakakis and Lagoudakis 2008, as are the next two)."""

    def priority(self, s: int) -> float:
        return -self.turns(s)


class Sucb1(_Base):
    """d + √(1/(1 + c))."""

    def priority(self, s: int) -> float:
        return self.lead(s) + math.sqrt(1 / (1 + self.turns(s)))


class Sucb2(_Base):
    """d + √(ln t/(1 + c)), after t rollouts for each action in all."""

    def priority(self, s: int) -> float:
        return self.lead(s) + math.sqrt(self.log_time[0] / (1 + self.turns(s)))


class Regret(_Base):
    """The largest m + b of any rival, less m − b of the best action (Gabillon, Lazaric and Ghavamzadeh 2010).

    m is an action's mean, and b = √(2 ln n/T) after T of the state's n rollouts.
    """

    def priority(self, s: int) -> float:
        running = self.running
        best = running.leaders(s)[0]
        mean = running.mean[s]
        inverse_root = running.inverse_root[s]
        span = running.whole_range()
        width = span * math.sqrt(2 * math.log(running.state_count[s]))
        for a in range(len(mean)):
            running.index[a] = mean[a] + width * inverse_root[a]
        running.index[best] = -np.inf
        return (running.index[running.largest_index()] - mean[best] + width * inverse_root[best]) / span
