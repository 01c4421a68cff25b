"""Sums of returns over batches of replicates, from which any two paired actions can be compared afterwards.

Which action is best is known only at the end, and keeping every return would take too much memory. So each pair
keeps one sum for each batch. All pairs share the batches, which widen as the replicates go on.

Let two actions share n replicates, in batches of widths w whose sums differ by D. Their gap is g = ΣD/n, and
Σ(D − w·g)² / (n² − Σw²) is an unbiased estimate of its variance (the method of batch means).
"""

import math

import numpy as np

from distrcpi.compiler import kernel

_MOST_SUMS = 2**28  # 3 GB


def _edges(per_doubling: int) -> np.ndarray:
    """Where the batches start: single replicates at first, then so many equal batches each time the count doubles."""
    doublings = [np.arange(per_doubling, 2 * per_doubling) << power for power in range(45)]
    return np.concatenate([np.arange(per_doubling), *doublings])


EDGES = _edges(8)
"""The finest batches, which leave a variance about 20 degrees of freedom. Every coarser edge is among these."""


def edges_for(pairs: int, budget: float) -> np.ndarray:
    """The finest batches whose sums fit in memory."""
    for per_doubling in (8, 4, 2):
        edges = _edges(per_doubling)
        if pairs * np.searchsorted(edges, budget) <= _MOST_SUMS:
            return edges
    return _edges(1)


class Batches:
    """The sums of pair p = state · actions + action are a linked list, from `_latest[p]` back through `_earlier`."""

    def __init__(self, pairs: int, edges: np.ndarray) -> None:
        self._edges, self._used = edges, 0
        self._begun = np.zeros(pairs, np.int16)
        self._latest = np.zeros(pairs, np.int32)
        self._sums = np.zeros(0)
        self._earlier = np.zeros(0, np.int32)

    def add_pairs(self, pairs: int) -> None:
        self._begun = np.pad(self._begun, (0, pairs))
        self._latest = np.pad(self._latest, (0, pairs))

    def add(self, pairs: np.ndarray, first: np.ndarray, length: np.ndarray, parts: np.ndarray) -> None:
        """Add blocks of replicates. They come cut into `parts`, rows that start (length, sum) and cross no edge."""
        room = self._used + min(len(parts), len(pairs) * len(self._edges))
        if room > len(self._sums):
            self._sums.resize(room + room // 8, refcheck=False)  # in place, so that there are never two copies
            self._earlier.resize(len(self._sums), refcheck=False)
        self._used = _add(*self._lists(), self._used, pairs, first, length, parts)

    def compare(self, count: np.ndarray, total: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `Tally.compare`. Actions with equal counts share all their replicates, and others their whole batches."""
        return _compare(*self._lists(), count, total, reference)

    def _lists(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return self._edges, self._begun, self._latest, self._earlier, self._sums


@kernel
def _add(
    edges: np.ndarray,
    begun: np.ndarray,
    latest: np.ndarray,
    earlier: np.ndarray,
    sums: np.ndarray,
    used: int,
    pairs: np.ndarray,
    first: np.ndarray,
    length: np.ndarray,
    parts: np.ndarray,
) -> int:
    part = 0
    for b in range(len(pairs)):
        pair, replicate = pairs[b], first[b]
        while replicate < first[b] + length[b]:
            if replicate == edges[begun[pair]]:
                earlier[used] = latest[pair]
                latest[pair] = used
                begun[pair] += 1
                used += 1
            sums[latest[pair]] += parts[part, 1]
            replicate += int(parts[part, 0])
            part += 1
    return used


@kernel
def _compare(
    edges: np.ndarray,
    begun: np.ndarray,
    latest: np.ndarray,
    earlier: np.ndarray,
    sums: np.ndarray,
    count: np.ndarray,
    total: np.ndarray,
    reference: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    gap, error = np.full(count.shape, np.inf), np.full(count.shape, np.inf)
    reference_sums, own_sums = np.zeros(len(edges)), np.zeros(len(edges))
    states, actions = count.shape
    for s in range(states):
        r = reference[s]
        _unlink(begun[s * actions + r], latest[s * actions + r], earlier, sums, reference_sums)
        for a in range(actions):
            shared = min(count[s, a], count[s, r])
            if shared == 0:
                continue
            _unlink(begun[s * actions + a], latest[s * actions + a], earlier, sums, own_sums)
            whole, difference = 0, 0.0
            while edges[whole + 1] <= shared:
                difference += reference_sums[whole] - own_sums[whole]
                whole += 1
            rest_width, rest = 0, 0.0
            if count[s, a] == count[s, r]:
                rest_width = shared - edges[whole]
                rest = total[s, r] - total[s, a] - difference
            n = float(edges[whole] + rest_width)
            mean = (difference + rest) / n
            squares, square_widths = (rest - rest_width * mean) ** 2, float(rest_width) ** 2
            for j in range(whole):
                width = float(edges[j + 1] - edges[j])
                squares += (reference_sums[j] - own_sums[j] - width * mean) ** 2
                square_widths += width**2
            gap[s, a] = mean
            if n > 1:
                error[s, a] = math.sqrt(squares / (n * n - square_widths))
    return gap, error


@kernel
def _unlink(batches: int, entry: int, earlier: np.ndarray, sums: np.ndarray, out: np.ndarray) -> None:
    """Copy the list that ends at `entry` into `out`."""
    for j in range(batches - 1, -1, -1):
        out[j] = sums[entry]
        entry = earlier[entry]
