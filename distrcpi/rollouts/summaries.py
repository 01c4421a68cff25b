"""The two forms in which the returns of blocks come back: one by one, or summed over batches of replicates."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from distrcpi.compiler import kernel
from distrcpi.rollouts.blocks import Blocks, Expansion


class Returns(NamedTuple):
    """An entry for each rollout."""

    value: np.ndarray
    steps: np.ndarray

    def as_summaries(self) -> Summaries:
        return Summaries(np.ones(len(self.value), np.int64), self.value, np.zeros(len(self.value)), self.steps)


class Summaries(NamedTuple):
    """An entry for each part of a block that lies within one batch, in the order of the blocks."""

    length: np.ndarray
    total: np.ndarray
    squares: np.ndarray
    """The sum of squared deviations from the part's own mean."""
    steps: np.ndarray


def batch_edges(per_doubling: int) -> np.ndarray:
    """Where the batches start: single replicates at first, then so many equal batches each time the count doubles."""
    doublings = [np.arange(per_doubling, 2 * per_doubling) << power for power in range(45)]
    return np.concatenate([np.arange(per_doubling), *doublings])


FINEST_BATCHING = 8
"""The most batches for each doubling, which leave a variance about 20 degrees of freedom."""
EDGES = batch_edges(FINEST_BATCHING)
"""Every coarser edge is among these."""


def joined[Either: (Returns, Summaries)](parts: Iterable[Either]) -> Either:
    first, *others = parts
    return type(first)(*map(np.concatenate, zip(first, *others, strict=True))) if others else first


def in_block_order(blocks: Blocks, expansion: Expansion, returns: Returns) -> Returns:
    """From returns in the order of the expansion."""
    start = np.cumsum(blocks.length) - blocks.length
    place = (start - blocks.first)[expansion.block] + expansion.replicate
    ordered = Returns(np.empty_like(returns.value), np.empty_like(returns.steps))
    ordered.value[place] = returns.value
    ordered.steps[place] = returns.steps
    return ordered


def summarise(blocks: Blocks, returns: Returns, paired: bool) -> Summaries:
    """From returns in the order of the expansion. Only paired actions are compared by batches, so others have one."""
    edges = EDGES if paired else EDGES[-1:]
    end = blocks.first + blocks.length
    next_edge = np.searchsorted(edges, blocks.first, "right")
    parts = int((np.searchsorted(edges, end) - next_edge + 1).sum())
    summaries = Summaries(np.empty(parts, np.int64), np.empty(parts), np.empty(parts), np.empty(parts, np.int64))
    _summarise(blocks.cuts().place, blocks.first, end, edges, next_edge, returns, summaries)
    return summaries


@kernel
def _summarise(
    cuts: np.ndarray,
    first: np.ndarray,
    end: np.ndarray,
    edges: np.ndarray,
    next_edge: np.ndarray,
    returns: Returns,
    summaries: Summaries,
) -> None:
    at = part = 0
    for cut in range(len(cuts) - 1):
        b = cuts[cut]
        aligned = cuts[cut + 1] - b  # the rollouts of one block lie this far apart
        for k in range(aligned):
            replicate = first[b]
            edge = next_edge[b]
            rollout = at + k
            while replicate < end[b]:
                length = min(edges[edge], end[b]) - replicate
                total = squares = 0.0
                steps = 0
                for r in range(length):
                    total += returns.value[rollout + r * aligned]
                    steps += returns.steps[rollout + r * aligned]
                mean = total / length
                for r in range(length):
                    squares += (returns.value[rollout + r * aligned] - mean) ** 2
                summaries.length[part] = length
                summaries.total[part] = total
                summaries.squares[part] = squares
                summaries.steps[part] = steps
                replicate += length
                rollout += length * aligned
                edge += 1
                part += 1
        at += aligned * (end[b] - first[b])
