"""Successive Accepts and Rejects (Bubeck, Wang and Viswanathan 2013).

The Successive Rejects schedule runs over all pairs. Each phase retires a state with one action left,
or else the pair furthest below its state's best. Its thousands of small phases draw on the look-ahead.
"""

from dataclasses import dataclass

import numpy as np

from distrcpi.allocators.contract import Allocator, Asking, Peek, Recommendation
from distrcpi.allocators.elimination import rejects_lengths
from distrcpi.allocators.sequential.fetching import worth_fetching
from distrcpi.allocators.sequential.running import RunningTally
from distrcpi.allocators.tally import Tally
from distrcpi.allocators.uniform import Uniform
from distrcpi.compiler import bind


@dataclass(frozen=True)
class AcceptsRejects(Allocator):
    def ask(self, tally: Tally) -> Asking:
        active = np.flatnonzero(tally.allowed)
        n_pairs = len(active)
        if tally.limit <= n_pairs or n_pairs == 1:
            return (yield from Uniform().ask(tally))
        running = RunningTally(tally)
        contending = tally.contending.copy()
        top_up = _TopUp(running, n_pairs)
        routine = bind(top_up)
        # Each phase brings its pairs up to a target count. Many phases in a row have the same one.
        targets, first_phases = np.unique(rejects_lengths(n_pairs, tally.limit), return_index=True)
        for target, phase in zip(targets, first_phases, strict=True):
            active, rejected = _retire(running, active, len(active) - (n_pairs - phase))
            contending.flat[rejected] = False
            top_up.pairs[: len(active)] = active
            top_up.target[0] = target
            while not routine.run(len(active)):
                yield running.uncounted(tally)
                yield Peek(_to_fetch(tally, active, target))
                if running.follow(tally):
                    routine = bind(top_up)
        yield running.uncounted(tally)
        return Recommendation(tally.best(contending))


def _to_fetch(tally: Tally, active: np.ndarray, target: int) -> np.ndarray:
    wanted = np.zeros(tally.count.shape, bool)
    wanted.flat[active] = True
    needed = wanted * (target - tally.count) - tally.waiting
    return np.maximum(worth_fetching(tally, wanted, np.zeros_like(wanted)), needed)


def _retire(running: RunningTally, active: np.ndarray, phases: int) -> tuple[np.ndarray, np.ndarray]:
    """The pairs that stay active and those rejected, in so many phases with no rollouts between them."""
    if phases == 0:
        return active, active[:0]
    state = active // running.count.shape[1]
    mean = running.mean.ravel()[active] + running.whole_range() * running.tie_breaker.ravel()[active]
    starts = np.flatnonzero(np.diff(state, prepend=-1))
    sizes = np.diff(starts, append=len(active))
    gap = np.maximum.reduceat(mean, starts).repeat(sizes) - mean
    is_best = gap == 0
    closest_rival = np.minimum.reduceat(np.where(is_best, np.inf, gap), starts).repeat(sizes)
    gap[is_best] = closest_rival[is_best] * (1 - 1e-15)  # so it is accepted right after its last rival is rejected
    leaving = np.argpartition(-gap, phases - 1)[:phases]
    return np.delete(active, leaving), active[leaving[~is_best[leaving]]]


class _TopUp:
    def __init__(self, running: RunningTally, n_pairs: int) -> None:
        self.running = running
        self.pairs = np.zeros(n_pairs, np.int64)
        self.target = np.zeros(1, np.int64)

    def run(self, n: int) -> int:
        """Bring the first n pairs up to `target` rollouts. Returns 0 if some returns are still to be fetched."""
        complete = 1
        for i in range(n):
            s, a = divmod(self.pairs[i], self.running.count.shape[1])
            while self.running.count[s, a] < self.target[0]:
                if not self.running.take(s, a):
                    complete = 0
                    break
        return complete
