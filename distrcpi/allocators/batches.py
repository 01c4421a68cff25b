"""Sums of returns over batches of replicates, from which any two paired actions can be compared afterwards.

Which action is best is known only at the end, and keeping every return would take too much memory. So each pair
keeps one sum for each batch. All pairs share the batches, which widen as the replicates go on.

Let two actions share n replicates, in batches of widths w whose sums differ by D. Their gap is g = ΣD/n, and
Σ(D − w·g)² / (n² − Σw²) is an unbiased estimate of its variance (the method of batch means).
"""

import math
from typing import NamedTuple

import numpy as np

from distrcpi.compiler import kernel
from distrcpi.rollouts.blocks import Blocks
from distrcpi.rollouts.summaries import FINEST_BATCHING, Summaries, batch_edges

_MOST_SUMS = 2**28  # 3 GB


def edges_for(pairs: int, budget: float) -> np.ndarray:
    """Of the finest batches whose sums fit in memory."""
    per_doubling = FINEST_BATCHING
    while per_doubling > 1 and pairs * np.searchsorted(batch_edges(per_doubling), budget) > _MOST_SUMS:
        per_doubling //= 2
    return batch_edges(per_doubling)


class _Lists(NamedTuple):
    """The sums of pair p = state · actions + action are a linked list, from `latest[p]` back through `earlier`."""

    edges: np.ndarray
    begun: np.ndarray
    """How many batches each pair has begun."""
    latest: np.ndarray
    earlier: np.ndarray
    sums: np.ndarray


class BatchSums:
    def __init__(self, pairs: int, edges: np.ndarray) -> None:
        begun = np.zeros(pairs, np.int16)
        latest = np.zeros(pairs, np.int32)
        self._lists = _Lists(edges, begun, latest, np.zeros(0, np.int32), np.zeros(0))
        self._used = 0

    def add_pairs(self, pairs: int) -> None:
        lists = self._lists
        self._lists = lists._replace(begun=np.pad(lists.begun, (0, pairs)), latest=np.pad(lists.latest, (0, pairs)))

    def add(self, pairs: np.ndarray, blocks: Blocks, summaries: Summaries) -> None:
        """`pairs` has the pair of each block."""
        lists = self._lists
        room = self._used + min(len(summaries.length), len(pairs) * len(lists.edges))
        if room > len(lists.sums):
            lists.sums.resize(room + room // 8, refcheck=False)  # in place, so that there are never two copies
            lists.earlier.resize(len(lists.sums), refcheck=False)
        self._used = _add(lists, self._used, pairs, blocks.first, blocks.length, summaries)

    def compare(
        self, count: np.ndarray, total: np.ndarray, squares: np.ndarray, reference: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `Tally.compare`. Actions with equal counts share all their replicates, and others their whole batches."""
        gap = np.full(count.shape, np.inf)
        stderr = np.full(count.shape, np.inf)
        _compare(self._lists, count, total, reference, np.zeros((2, len(self._lists.edges))), gap, stderr)
        return gap, stderr


@kernel
def _add(
    lists: _Lists, used: int, pairs: np.ndarray, first: np.ndarray, length: np.ndarray, summaries: Summaries
) -> int:
    edges, begun, latest, earlier, sums = lists
    part = 0
    for b in range(len(pairs)):
        pair = pairs[b]
        replicate = first[b]
        while replicate < first[b] + length[b]:
            if replicate == edges[begun[pair]]:
                earlier[used] = latest[pair]
                latest[pair] = used
                begun[pair] += 1
                used += 1
            sums[latest[pair]] += summaries.total[part]
            replicate += summaries.length[part]
            part += 1
    return used


@kernel
def _compare(
    lists: _Lists,
    count: np.ndarray,
    total: np.ndarray,
    reference: np.ndarray,
    room: np.ndarray,
    gap: np.ndarray,
    stderr: np.ndarray,
) -> None:
    edges, begun, latest, earlier, sums = lists
    reference_sums = room[0]
    own_sums = room[1]
    states, actions = count.shape
    for s in range(states):
        r = reference[s]
        _copy_list(begun[s * actions + r], latest[s * actions + r], earlier, sums, reference_sums)
        for a in range(actions):
            shared = min(count[s, a], count[s, r])
            if shared == 0:
                continue
            _copy_list(begun[s * actions + a], latest[s * actions + a], earlier, sums, own_sums)
            whole = 0  # batches
            difference = 0.0
            while edges[whole + 1] <= shared:
                difference += reference_sums[whole] - own_sums[whole]
                whole += 1
            rest_width = 0
            rest = 0.0
            if count[s, a] == count[s, r]:
                rest_width = shared - edges[whole]
                rest = total[s, r] - total[s, a] - difference
            n = float(edges[whole] + rest_width)
            mean = (difference + rest) / n
            squares = (rest - rest_width * mean) ** 2
            square_widths = float(rest_width) ** 2
            for j in range(whole):
                width = float(edges[j + 1] - edges[j])
                squares += (reference_sums[j] - own_sums[j] - width * mean) ** 2
                square_widths += width**2
            gap[s, a] = mean
            if n > 1:
                stderr[s, a] = math.sqrt(squares / (n * n - square_widths))


@kernel
def _copy_list(batches: int, entry: int, earlier: np.ndarray, sums: np.ndarray, out: np.ndarray) -> None:
    """Copy the list that ends at `entry` into `out`."""
    for j in range(batches - 1, -1, -1):
        out[j] = sums[entry]
        entry = earlier[entry]
