"""The running statistics that one-pull-at-a-time rules read, and the look-ahead that feeds them."""

import math

import numpy as np

from distrcpi.allocators.contract import MOST_RUN
from distrcpi.allocators.tally import Tally

LUCK = 1e-7
_MARGIN = 0.15  # of a pair's count, kept ready; more where few states have stalled, as that wastes little
_LEVELS = np.unique(np.ceil(1.3 ** np.arange(110))).astype(np.int64)


class Board:
    """Built from the tally before each stretch of compiled decisions. `take` updates both."""

    def __init__(self, tally: Tally, low: np.ndarray, high: np.ndarray) -> None:
        self.count, self.total, self.squares, self.steps = tally.count, tally.total, tally.squares, tally.steps
        self.allowed, self.luck = tally.allowed, LUCK * tally.luck.astype(float)
        self.arms, self.pulls = tally.allowed.sum(axis=1), tally.count.sum(axis=1)
        seen = np.maximum(tally.count, 1)
        self.mean = np.where(tally.count > 0, tally.total / seen, -np.inf)
        self.narrow = 1 / np.sqrt(seen)
        """1/√T."""
        self.low, self.high = low, high
        """Each state's least and greatest return."""
        self.extremes = np.array([low.min(), high.max()])
        self.spent = np.array([self.pulls.sum()])
        self.index = np.full(-(-tally.count.shape[1] // 4) * 4, -np.inf)
        """Room for one state's indices."""
        self.podium = np.full((len(low), 2), -1)
        """Each state's two best actions, or -1 if they may have changed."""
        self.pool = tally.ahead.pool
        self.follow(tally)

    def follow(self, tally: Tally) -> bool:
        """Pick up the look-ahead. If it has moved, routines that hold the board must be bound again."""
        moved = self.pool is not tally.ahead.pool
        tally.ahead.waiting(tally.count.shape)
        self.next, self.end, self.pool = tally.ahead.next, tally.ahead.end, tally.ahead.pool
        return moved

    def take(self, s: int, a: int) -> bool:
        """Count the pair's next return, if it has been fetched."""
        pair = s * self.count.shape[1] + a
        at = self.next[pair]
        if at == self.end[pair]:
            return False
        x, n = self.pool[at, 0], self.count[s, a] + 1
        self.next[pair] = at + 1
        self.steps[0] += int(self.pool[at, 1])
        if n > 1:
            self.squares[s, a] += (x - self.mean[s, a]) ** 2 * (n - 1) / n
        self.count[s, a] = n
        self.total[s, a] += x
        self.mean[s, a], self.narrow[s, a] = self.total[s, a] / n, 1 / math.sqrt(n)
        self.low[s], self.high[s] = min(self.low[s], x), max(self.high[s], x)
        self.extremes[0], self.extremes[1] = min(self.extremes[0], x), max(self.extremes[1], x)
        near = self.mean[s, a] >= self.mean[s, self.podium[s, 1]] - LUCK * self.own_range(s)
        if near or a == self.podium[s, 0] or self.pulls[s] <= self.arms[s]:
            self.podium[s, 0] = -1
        self.pulls[s] += 1
        self.spent[0] += 1
        return True

    def own_range(self, s: int) -> float:
        return self.high[s] - self.low[s] if self.high[s] > self.low[s] else 1.0

    def whole_range(self) -> float:
        return self.extremes[1] - self.extremes[0] if self.extremes[1] > self.extremes[0] else 1.0

    def least_pulled(self, s: int) -> int:
        count, luck, allowed = self.count[s], self.luck[s], self.allowed[s]
        for a in range(len(count)):
            self.index[a] = luck[a] - count[a] if allowed[a] else -np.inf
        return self.top()

    def top(self) -> int:
        """The action with the largest `index`."""
        index = self.index
        a = b = c = d = -np.inf  # four at a time, since each comparison waits for the one before
        for i in range(len(index) // 4):
            a, b = max(a, index[4 * i]), max(b, index[4 * i + 1])
            c, d = max(c, index[4 * i + 2]), max(d, index[4 * i + 3])
        largest = max(a, b, c, d)
        for i in range(len(index)):
            if index[i] == largest:
                return i
        return 0

    def leaders(self, s: int) -> tuple[int, float]:
        """The action with the best mean, and the second-best mean."""
        if self.podium[s, 0] < 0:
            self.find_leaders(s)
        return self.podium[s, 0], self.mean[s, self.podium[s, 1]]

    def find_leaders(self, s: int) -> None:
        mean, luck, tie = self.mean[s], self.luck[s], self.own_range(s)
        for a in range(len(mean)):
            self.index[a] = mean[a] + tie * luck[a]
        self.podium[s, 0] = self.top()
        self.index[self.podium[s, 0]] = -np.inf
        self.podium[s, 1] = self.top()


def look_ahead(tally: Tally, wanted: np.ndarray, short: np.ndarray) -> np.ndarray:
    """Top up the `wanted` pairs that are running low, and most of all those that have run `short`.

    Targets lie on a geometric grid, so that paired rollouts of a state line up and can merge. Any of these
    returns may go unused, so they take at most half of the room that `MOST_RUN` leaves beyond the budget.
    """
    count, waiting = tally.count, tally.ahead.waiting(tally.count.shape)
    head_start = max(tally.limit / tally.allowed.size / 3, 1)
    stalled = np.asarray(short.any(axis=1))
    generosity = np.clip(tally.limit / 400 / max(count[stalled].sum(), 1), _MARGIN, 3)
    margin = np.where(stalled[:, None], generosity, _MARGIN) * count
    low = np.flatnonzero(short | (wanted & (waiting <= margin)))
    have = count.ravel()[low]
    goal = have + np.maximum(1.3 * margin.ravel()[low] + head_start, have * short.ravel()[low])
    target = np.minimum(_LEVELS[np.searchsorted(_LEVELS, goal)], have + tally.remaining)
    counts = np.zeros(count.size, np.int64)
    counts[low] = np.maximum(target - have - waiting.ravel()[low], 0)
    room = max((MOST_RUN - 1) * tally.limit - int(waiting.sum()), 0) // 2
    if counts.sum() > room:
        counts = (counts * (room / counts.sum())).astype(np.int64)
    return counts.reshape(count.shape)
