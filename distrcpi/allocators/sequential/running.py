"""A sequential allocator's own copy of the statistics, which it moves on one fetched return at a time."""

import math

import numpy as np

from distrcpi.allocators.tally import Tally

TIE_SCALE = 1e-7
_BEST, _SECOND = 0, 1


class RunningTally:
    """It runs ahead of the tally. `uncounted` is the request that lets the tally catch up."""

    def __init__(self, tally: Tally) -> None:
        n_states, n_actions = tally.count.shape
        self.allowed = tally.allowed
        self.n_allowed = tally.allowed.sum(axis=1)
        self.tie_breaker = TIE_SCALE * tally.tie_breaker.astype(float)
        self.count = tally.count.copy()
        self.total = tally.total.copy()
        self.squares = tally.squares.copy()
        self.state_count = tally.count.sum(axis=1)
        self.spent = np.array([tally.spent])
        self.mean = np.where(tally.count > 0, tally.mean, -np.inf)
        self.inverse_root = 1 / np.sqrt(np.maximum(tally.count, 1))
        """1/√T, after T rollouts."""
        self.low = np.full(n_states, np.inf)
        """Each state's least return."""
        self.high = np.full(n_states, -np.inf)
        self.lowest = np.array([np.inf])
        """The least of all."""
        self.highest = np.array([-np.inf])
        self.index = np.full(-(-n_actions // 4) * 4, -np.inf)
        """Room for an index of each action of one state."""
        self.top_two = np.full((n_states, 2), -1)
        """Each state's two best actions. The first is -1 if they may have changed."""
        self.next = tally.ahead.next.copy()
        self.end = tally.ahead.end
        self.fetched = tally.ahead.value

    def extended(self, tally: Tally) -> RunningTally:
        """For a tally that has caught up, and has had states added."""
        new = RunningTally(tally)
        new.low[: len(self.low)] = self.low
        new.high[: len(self.high)] = self.high
        new.lowest = self.lowest
        new.highest = self.highest
        return new

    def uncounted(self, tally: Tally) -> np.ndarray:
        return self.count - tally.count

    def follow(self, tally: Tally) -> bool:
        """Pick up newly fetched returns. If they have moved in memory, routines that hold this must be bound again."""
        ahead = tally.ahead
        has_moved = self.fetched.ctypes.data != ahead.value.ctypes.data
        self.next[:] = ahead.next
        self.fetched = ahead.value
        return has_moved

    def take(self, s: int, a: int) -> bool:
        """Add the pair's next return, if it has been fetched."""
        pair = s * self.count.shape[1] + a
        at = self.next[pair]
        if at == self.end[pair]:
            return False
        self.next[pair] = at + 1
        x = self.fetched[at]
        n = self.count[s, a] + 1
        if n > 1:
            self.squares[s, a] += (x - self.mean[s, a]) ** 2 * (n - 1) / n
        self.count[s, a] = n
        self.total[s, a] += x
        self.mean[s, a] = self.total[s, a] / n
        self.inverse_root[s, a] = 1 / math.sqrt(n)
        self.low[s] = min(self.low[s], x)
        self.high[s] = max(self.high[s], x)
        self.lowest[0] = min(self.lowest[0], x)
        self.highest[0] = max(self.highest[0], x)
        is_near_top = self.mean[s, a] >= self.mean[s, self.top_two[s, _SECOND]] - TIE_SCALE * self.own_range(s)
        if is_near_top or a == self.top_two[s, _BEST] or self.state_count[s] <= self.n_allowed[s]:
            self.top_two[s, _BEST] = -1
        self.state_count[s] += 1
        self.spent[0] += 1
        return True

    def own_range(self, s: int) -> float:
        return self.high[s] - self.low[s] if self.high[s] > self.low[s] else 1.0

    def whole_range(self) -> float:
        return self.highest[0] - self.lowest[0] if self.highest[0] > self.lowest[0] else 1.0

    def least_tried(self, s: int) -> int:
        count = self.count[s]
        tie_breaker = self.tie_breaker[s]
        allowed = self.allowed[s]
        for a in range(len(count)):
            self.index[a] = tie_breaker[a] - count[a] if allowed[a] else -np.inf
        return self.largest_index()

    def largest_index(self) -> int:
        """The action with the largest `index`."""
        index = self.index
        a = b = c = d = -np.inf  # four at a time, since each comparison waits for the one before
        for i in range(len(index) // 4):
            a = max(a, index[4 * i])
            b = max(b, index[4 * i + 1])
            c = max(c, index[4 * i + 2])
            d = max(d, index[4 * i + 3])
        top = max(a, b, c, d)
        for i in range(len(index)):
            if index[i] == top:
                return i
        return 0

    def leaders(self, s: int) -> tuple[int, float]:
        """The action with the best mean, and the second-best mean."""
        if self.top_two[s, _BEST] < 0:
            self.find_leaders(s)
        return self.top_two[s, _BEST], self.mean[s, self.top_two[s, _SECOND]]

    def find_leaders(self, s: int) -> None:
        mean = self.mean[s]
        tie_breaker = self.tie_breaker[s]
        span = self.own_range(s)
        for a in range(len(mean)):
            self.index[a] = mean[a] + span * tie_breaker[a]
        self.top_two[s, _BEST] = self.largest_index()
        self.index[self.top_two[s, _BEST]] = -np.inf
        self.top_two[s, _SECOND] = self.largest_index()
