"""Returns fetched ahead of time, for allocators that decide one rollout at a time.

A return is a pure function of its state, action and replicate. So it can be fetched early, in bulk, without changing
what such an allocator decides. Only the returns that it then asks for count as spent.
"""

from typing import NamedTuple

import numpy as np

from distrcpi.compiler import kernel
from distrcpi.rollouts.summaries import Returns


class Fetched(NamedTuple):
    """The next returns of pair p = state · actions + action are `value[next[p]:end[p]]`."""

    next: np.ndarray
    end: np.ndarray
    value: np.ndarray


class LookAhead:
    def __init__(self, pairs: int) -> None:
        self.size = 0
        """How many returns are waiting in all."""
        self._next = np.zeros(pairs, np.int64)
        self._end = np.zeros(pairs, np.int64)
        self._pool = _empty_pool(0)
        self._used = 0

    @property
    def fetched(self) -> Fetched:
        return Fetched(self._next, self._end, self._pool.value)

    def add_pairs(self, pairs: int) -> None:
        self._next = np.pad(self._next, (0, pairs))
        self._end = np.pad(self._end, (0, pairs))

    def take(self, pairs: np.ndarray, lengths: np.ndarray) -> Returns:
        """Remove the next `lengths[i]` returns of each of `pairs` in turn."""
        starts = np.cumsum(lengths) - lengths
        places = np.repeat(self._next[pairs] - starts, lengths) + np.arange(lengths.sum())
        self._next[pairs] += lengths
        self.size -= len(places)
        return Returns(self._pool.value[places], self._pool.steps[places])

    def extend(self, pairs: np.ndarray, lengths: np.ndarray, returns: Returns) -> None:
        """Append `lengths[i]` of `returns` to each of `pairs` in turn."""
        needed = len(returns.value) + int((self._end[pairs] - self._next[pairs]).sum())
        if self._used + needed > len(self._pool.value):
            self._move_to(_empty_pool(2 * (needed + self.size)))
        self._used = _move(self._pool, self._pool, self._used, self._next, self._end, pairs, lengths, returns)
        self.size += len(returns.value)

    def _move_to(self, pool: Returns) -> None:
        pairs = np.flatnonzero(self._end > self._next)
        self._used = _move(self._pool, pool, 0, self._next, self._end, pairs, np.zeros_like(pairs), _empty_pool(0))
        self._pool = pool


def _empty_pool(size: int) -> Returns:
    return Returns(np.empty(size), np.empty(size, np.int64))


@kernel
def _move(
    source: Returns,
    pool: Returns,
    used: int,
    start: np.ndarray,
    end: np.ndarray,
    pairs: np.ndarray,
    lengths: np.ndarray,
    new: Returns,
) -> int:
    """Copy each pair's waiting returns to the end of the pool, followed by its new ones."""
    taken = 0
    for i in range(len(pairs)):
        pair = pairs[i]
        first = used
        for j in range(start[pair], end[pair]):
            pool.value[used] = source.value[j]
            pool.steps[used] = source.steps[j]
            used += 1
        for j in range(taken, taken + lengths[i]):
            pool.value[used] = new.value[j]
            pool.steps[used] = new.steps[j]
            used += 1
        taken += lengths[i]
        start[pair] = first
        end[pair] = used
    return used
