"""Returns fetched ahead of time, for rules that decide one pull at a time.

A return is a pure function of its state, action and replicate. So it can be fetched early, in bulk,
without changing what such a rule decides. Only the returns that the rule takes count as spent.
"""

import numpy as np

from distrcpi.compiler import kernel


class Ahead:
    """The next returns of pair p = state · actions + action are `pool[next[p]:end[p]]`, as rows of (return, steps)."""

    def __init__(self) -> None:
        self.next, self.end = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self.pool = np.zeros((0, 2))
        self._used = 0

    def waiting(self, shape: tuple[int, ...]) -> np.ndarray:
        """How many returns each pair has ready."""
        missing = shape[0] * shape[1] - len(self.next)
        if missing:
            self.next, self.end = np.pad(self.next, (0, missing)), np.pad(self.end, (0, missing))
        return (self.end - self.next).reshape(shape)

    def size(self) -> int:
        """How many returns are waiting in all."""
        return int((self.end - self.next).sum())

    def take(self, pairs: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Remove the next `lengths[i]` rows of each of `pairs` in turn."""
        starts = np.cumsum(lengths) - lengths
        rows = self.pool[np.repeat(self.next[pairs] - starts, lengths) + np.arange(lengths.sum())]
        self.next[pairs] += lengths
        return rows

    def extend(self, pairs: np.ndarray, lengths: np.ndarray, rows: np.ndarray) -> None:
        """Append `lengths[i]` of `rows` to each of `pairs` in turn."""
        needed = len(rows) + int((self.end[pairs] - self.next[pairs]).sum())
        if self._used + needed > len(self.pool):
            old, everyone = self.pool, np.flatnonzero(self.end > self.next)
            self.pool = np.empty((2 * (needed + self.size()), 2))
            self._used = _move(old, self.pool, 0, self.next, self.end, everyone, np.zeros_like(everyone), rows)
        self._used = _move(self.pool, self.pool, self._used, self.next, self.end, pairs, lengths, rows)


@kernel
def _move(
    source: np.ndarray,
    pool: np.ndarray,
    used: int,
    start: np.ndarray,
    end: np.ndarray,
    pairs: np.ndarray,
    lengths: np.ndarray,
    rows: np.ndarray,
) -> int:
    """Copy each pair's waiting rows to the end of the pool, followed by its new ones."""
    taken = 0
    for i in range(len(pairs)):
        p, first = pairs[i], used
        for j in range(start[p], end[p]):
            pool[used, 0], pool[used, 1] = source[j, 0], source[j, 1]
            used += 1
        for j in range(taken, taken + lengths[i]):
            pool[used, 0], pool[used, 1] = rows[j, 0], rows[j, 1]
            used += 1
        taken += lengths[i]
        start[p], end[p] = first, used
    return used
