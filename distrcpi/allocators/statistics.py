"""The running sums of a rollout set's returns. Only `session.py` adds to them; allocators read them through a tally."""

import numpy as np

from distrcpi.allocators.ahead import LookAhead
from distrcpi.allocators.batches import BatchSums, edges_for
from distrcpi.allocators.means import IndependentMeans
from distrcpi.compiler import kernel
from distrcpi.rollouts.blocks import Blocks
from distrcpi.rollouts.summaries import Returns, Summaries


class Statistics:
    """Arrays are (states, actions). `Tally` says what each means."""

    def __init__(
        self,
        allowed: np.ndarray,
        budget: float,
        rng: np.random.Generator,
        *,
        paired: bool = False,
        weight: np.ndarray | None = None,
        replaceable: bool = False,
    ) -> None:
        self.rng = rng
        self.paired = paired
        self.replaceable = replaceable
        self.limit = int(budget * allowed.sum() * (1 + 1e-12))
        self.allowed = allowed
        self.weight = np.ones(len(allowed)) if weight is None else weight
        self.tie_breaker = rng.random(allowed.shape, np.float32)
        self.count: np.ndarray = np.zeros(allowed.shape, np.int64)
        self.total = np.zeros(allowed.shape)
        self.squares = np.zeros(allowed.shape)
        self.spent = 0
        self.steps = 0
        self.edges = edges_for(int(allowed.sum()), budget)
        self.comparer = BatchSums(allowed.size, self.edges) if paired else IndependentMeans()
        self.look_ahead = LookAhead(allowed.size)

    @property
    def waiting(self) -> np.ndarray:
        fetched = self.look_ahead.fetched
        return (fetched.end - fetched.next).reshape(self.count.shape)

    def add_states(self, allowed: np.ndarray) -> None:
        more = Statistics(allowed, 0, self.rng)
        for name in ("allowed", "weight", "tie_breaker", "count", "total", "squares"):
            setattr(self, name, np.concatenate([getattr(self, name), getattr(more, name)]))
        self.look_ahead.add_pairs(allowed.size)
        self.comparer.add_pairs(allowed.size)

    def add(self, blocks: Blocks, summaries: Summaries) -> None:
        """Count rollouts that have just been run."""
        self._count(blocks, summaries)
        self.comparer.add(self._pairs(blocks), blocks, summaries)

    def add_ahead(self, blocks: Blocks, returns: Returns) -> None:
        """Keep rollouts that have just been run, to be counted later."""
        self.look_ahead.extend(self._pairs(blocks), blocks.length, returns)
        self.comparer.add(self._pairs(blocks), blocks, returns.as_summaries())

    def count_waiting(self, blocks: Blocks) -> None:
        """Count rollouts that were kept."""
        self._count(blocks, self.look_ahead.take(self._pairs(blocks), blocks.length).as_summaries())

    def _count(self, blocks: Blocks, summaries: Summaries) -> None:
        _count(self.count, self.total, self.squares, blocks.state, blocks.action, blocks.length, summaries)
        self.spent += int(blocks.length.sum())
        self.steps += int(summaries.steps.sum())

    def _pairs(self, blocks: Blocks) -> np.ndarray:
        return blocks.state * self.count.shape[1] + blocks.action


@kernel
def _count(
    count: np.ndarray,
    total: np.ndarray,
    squares: np.ndarray,
    state: np.ndarray,
    action: np.ndarray,
    length: np.ndarray,
    summaries: Summaries,
) -> None:
    """Two groups' squared deviations add up, with a term for the difference of their means."""
    part = 0
    for b in range(len(state)):
        s = state[b]
        a = action[b]
        end = count[s, a] + length[b]
        while count[s, a] < end:
            n = summaries.length[part]
            if count[s, a]:
                shift = summaries.total[part] / n - total[s, a] / count[s, a]
                squares[s, a] += shift * shift * n * count[s, a] / (n + count[s, a])
            count[s, a] += n
            total[s, a] += summaries.total[part]
            squares[s, a] += summaries.squares[part]
            part += 1
