"""The default allocator: each round buys the rollouts that remove the most expected regret.

Actions climb a ladder of replicate counts, one rung at a time. An action trails its state's leader
by a gap g with standard error s, both from paired differences on the replicates that it has had.
Answering now loses, in expectation, s·f(−g/s) to it, where f(z) = zΦ(z) + φ(z). Each round ranks the
pairs of all states by this loss per rollout, and takes them from the top.

Under pairing, similar actions rise and fall together, so a distant rival tells little that the closest
does not: the r-th closest counts r^-3.5. Nothing is dropped for good. When the leader changes, the
actions near it become the closest, and climb.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from distrcpi.allocators.contract import Allocator
from distrcpi.allocators.tally import TIE, Tally
from distrcpi.allocators.uniform import spread_evenly
from distrcpi.compiler import kernel

_SURVEY = 0.02  # the least share of the budget that goes to all pairs alike
_EVIDENCE = 256  # rollouts of an action, over all states, that the survey aims for
_TWIN_EVIDENCE = 24  # and the fewest on which two actions are taken to be the same
_ROUND = 0.1  # a round's size, relative to what has been spent
_GROWTH = 1.6  # from one rung to the next
_PRIOR = 8.0  # the weight, in observations, of the variance expected from other pairs
_DOUBT = 0.3  # the same, for each action, in judging how noisy a state is
_QUIETEST = 0.05  # a state that has shown no noise may yet have some
_RANK_POWER = 3.5
_TAIL = 1.0  # the weight of a heavy tail in the loss: differences are often rare and large, not Gaussian
_DECIDED = 20.0  # standard errors


@dataclass(frozen=True)
class Auto(Allocator):
    def ask(self, tally: Tally) -> Iterator[np.ndarray]:
        yield _survey(tally)
        twin_of = _twins(tally)
        tally.contending &= twin_of == np.arange(len(twin_of))
        yield _first_looks(tally)
        ladder = _Ladder(tally)
        while (counts := _next_round(tally, ladder)).any():
            ladder.climb(counts)
            yield counts
        ladder.conclude()
        tally.equate(twin_of)
        tally.contending = tally.contending[:, twin_of]


class _Ladder:
    """Each pair's rung, and its means on the rungs below as a linked list."""

    def __init__(self, tally: Tally) -> None:
        self.tally, self.rung = tally, np.zeros(tally.count.shape, np.int8)
        self._latest = np.full(tally.count.shape, -1, np.int32)
        self._mean, self._earlier = np.zeros(0), np.zeros(0, np.int32)

    def climb(self, counts: np.ndarray) -> None:
        pairs = np.nonzero(counts)
        self._earlier = np.concatenate([self._earlier, self._latest[pairs]])
        self._latest[pairs] = len(self._mean) + np.arange(len(pairs[0]))
        self._mean = np.concatenate([self._mean, self.tally.total[pairs] / self.tally.count[pairs]])
        self.rung[pairs] += 1

    def standings(self) -> tuple[np.ndarray, np.ndarray]:
        """Each state's leader, the best on its highest rung; and each pair's gap, infinite if it is out."""
        tally, history = self.tally, (self._latest, self._earlier, self._mean)
        return _standings(tally.total, tally.count, tally.contending, tally.luck, self.rung, *history, tally.paired)

    def conclude(self) -> None:
        """Value those left behind by their gaps, and let only the most sampled win."""
        tally, (leader, gap) = self.tally, self.standings()
        mean, rows = tally.mean, np.arange(len(leader))
        np.copyto(tally.drift, mean[rows, leader, None] - gap - mean, where=np.isfinite(gap))
        tally.contending &= self.rung == self.rung[rows, leader, None]


def _survey(tally: Tally) -> np.ndarray:
    """Try every pair alike or, on a budget below 2, every action in some of the states."""
    arms = tally.allowed.sum(axis=1)
    budget = tally.limit / arms.sum()
    if budget >= 2:
        wanted = max(budget * _SURVEY, math.ceil(_EVIDENCE / len(arms)), 2)
        return tally.allowed * int(min(wanted, budget / 2))
    order = tally.rng.permutation(len(arms))
    probed = order[np.cumsum(arms[order]) <= min(tally.limit / 2, tally.limit - len(arms))][:_EVIDENCE]
    counts = np.zeros_like(tally.count)
    if tally.paired and len(probed) >= _TWIN_EVIDENCE:
        counts[probed] = tally.allowed[probed]
    return counts


def _twins(tally: Tally) -> np.ndarray:
    """For each action, the one that stands for all those whose every return so far equals its own."""
    twin_of, first = np.arange(tally.allowed.shape[1]), dict[bytes, int]()
    if tally.paired:
        for a in tally.rng.permutation(np.flatnonzero(tally.count.sum(axis=0) >= _TWIN_EVIDENCE)):
            twin_of[a] = first.setdefault(tally.total[:, a].tobytes() + tally.allowed[:, a].tobytes(), a)
    return twin_of


def _first_looks(tally: Tally) -> np.ndarray:
    """One rollout for each pair that has had none, as far as the budget goes."""
    unseen = tally.contending & (tally.count == 0)
    if unseen.sum() <= tally.remaining:
        return unseen
    waiting = unseen.any(axis=1)
    each, spare = divmod(tally.remaining, int(waiting.sum()))
    lucky = np.cumsum(waiting) <= spare
    return spread_evenly(tally, np.minimum(each + lucky, unseen.sum(axis=1)), unseen)


def _next_round(tally: Tally, ladder: _Ladder) -> np.ndarray:
    leader, gap = ladder.standings()
    rank = tally.rank(np.where(np.arange(gap.shape[1]) == leader[:, None], -np.inf, -gap))
    prior = _prior(tally, gap)
    worth = _worth(gap, rank, leader, tally.count, tally.rival_squares, tally.rival_dof, prior, tally.paired)
    worth *= tally.weight[:, None]
    pairs = np.flatnonzero(worth)
    pairs = pairs[np.argsort(-worth.ravel()[pairs] * (1 + 1e-6 * tally.luck.ravel()[pairs].astype(float)))]
    size = max(_ROUND * tally.spent, tally.limit / 40)
    size = tally.remaining if tally.remaining < 1.5 * size else size
    return _fill(pairs, leader, tally.count, int(size), tally.remaining)


def _prior(tally: Tally, gap: np.ndarray) -> np.ndarray:
    """The variance of a difference to expect in each state: the usual one, scaled by how noisy its returns are."""
    seen = np.isfinite(gap)
    if (measured := seen & (tally.rival_dof > 0)).any():
        usual = (tally.rival_squares[measured] / tally.rival_dof[measured]).mean()
    else:
        usual = np.square(gap[seen]).sum() / max(seen.sum() - len(gap), 1)
    dof, squares = (tally.count - 1).sum(axis=1, where=seen), tally.squares.sum(axis=1, where=seen)
    noise, doubt = (squares / np.maximum(dof, 1)).mean(), _DOUBT * np.maximum(seen.sum(axis=1), 1)
    if noise <= (TIE * np.abs(tally.total).max()) ** 2:  # one rollout each so far, or no randomness at all
        return np.full(len(gap), 0.0 if dof.any() else usual)
    return usual * np.maximum((squares / noise + doubt) / (dof + doubt), _QUIETEST)


@kernel
def _standings(
    total: np.ndarray,
    count: np.ndarray,
    contending: np.ndarray,
    luck: np.ndarray,
    rung: np.ndarray,
    latest: np.ndarray,
    earlier: np.ndarray,
    past: np.ndarray,
    paired: bool,
) -> tuple[np.ndarray, np.ndarray]:
    leaders, gap, bar = np.zeros(len(count), np.int64), np.full(count.shape, np.inf), np.zeros(128)
    for s in range(len(count)):
        best = (0, -np.inf, 0.0)
        for a in range(count.shape[1]):
            if contending[s, a] and count[s, a] and (count[s, a], total[s, a], np.float64(luck[s, a])) > best:
                leaders[s], best = a, (count[s, a], total[s, a], np.float64(luck[s, a]))
        top, entry = rung[s, leaders[s]], latest[s, leaders[s]]
        bar[top] = best[1] / max(best[0], 1)
        for below in range(top - 1, -1, -1):
            bar[below], entry = past[entry] if paired else bar[top], earlier[entry]
        for a in range(count.shape[1]):
            if contending[s, a] and count[s, a]:
                gap[s, a] = bar[rung[s, a]] - total[s, a] / count[s, a]
    return leaders, gap


@kernel
def _worth(
    gap: np.ndarray,
    rank: np.ndarray,
    leader: np.ndarray,
    count: np.ndarray,
    squares: np.ndarray,
    dof: np.ndarray,
    prior: np.ndarray,
    paired: bool,
) -> np.ndarray:
    """The expected loss to each rival, per rollout of looking closer."""
    worth = np.zeros(gap.shape)
    for s in range(len(gap)):
        top = count[s, leader[s]]
        for a in range(gap.shape[1]):
            if a == leader[s] or gap[s, a] == np.inf or prior[s] == 0:
                continue
            n = count[s, a] if paired else 2 / (1 / count[s, a] + 1 / top)
            error = math.sqrt((squares[s, a] + _PRIOR * prior[s]) / (dof[s, a] + _PRIOR) / n)
            z = gap[s, a] / error
            if z < _DECIDED:
                loss = error * (math.exp(-z * z / 2) / math.sqrt(2 * math.pi) - z * math.erfc(z / math.sqrt(2)) / 2)
                loss += error * _TAIL / (1 + max(z, 0.0)) ** 1.5
                worth[s, a] = loss / (count[s, a] * (1 + (count[s, a] == top))) / (1 + rank[s, a]) ** _RANK_POWER
    return worth


@kernel
def _fill(pairs: np.ndarray, leader: np.ndarray, count: np.ndarray, size: int, most: int) -> np.ndarray:
    """Take pairs in order until the round has `size` rollouts. One on the top rung brings its leader along."""
    counts, taken = np.zeros(count.shape, np.int64), 0
    for pair in pairs:
        s, a = divmod(pair, count.shape[1])
        step = math.ceil(count[s, a] * _GROWTH) - count[s, a]
        both = count[s, a] == count[s, leader[s]] and counts[s, leader[s]] == 0
        if taken + step * (1 + both) <= (size if taken else most):
            taken += step * (1 + both)
            counts[s, a] = step
            if both:
                counts[s, leader[s]] = step
        elif taken > 0.95 * size:
            break
    return counts
