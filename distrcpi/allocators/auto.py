"""The default allocator: each round buys the rollouts that remove the most expected regret.

An action trails its state's leader by an estimated gap g with standard error s, both from paired
differences. Answering now loses, in expectation, s·f(−g/s) to that action, where f(z) = zΦ(z) + φ(z).
Each round ranks all pairs of all states by this loss per rollout that it would cost to look closer,
and takes them from the top. Nothing is dropped for good: an action that becomes a threat again
catches up on the replicates that it missed.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from distrcpi.allocators.contract import Allocator
from distrcpi.allocators.tally import Tally
from distrcpi.allocators.uniform import spread_evenly
from distrcpi.compiler import kernel

_SURVEY = 1 / 16  # the least share of the budget that goes to all pairs alike
_EVIDENCE = 256  # rollouts of an action, over all states, that the survey aims for
_TWIN_EVIDENCE = 24  # and the fewest on which two actions are taken to be the same
_ROUND = 0.3  # a round's size, relative to what has been spent
_GROWTH = 1.6  # of a state's replicates, in a round that picks it
_PRIOR = 2.0  # the weight, in observations, of the variance pooled over all pairs
_DECIDED = 5.0  # standard errors


@dataclass(frozen=True)
class Auto(Allocator):
    def ask(self, tally: Tally) -> Iterator[np.ndarray]:
        yield _survey(tally)
        twin_of = _twins(tally)
        tally.contending &= twin_of == np.arange(len(twin_of))
        yield _first_looks(tally)
        while (counts := _next_round(tally)).any():
            yield counts
        tally.equate(twin_of)
        tally.contending |= tally.allowed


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


def _next_round(tally: Tally) -> np.ndarray:
    value = tally.value
    value[~tally.contending] = -np.inf
    worth, plan = _worth(value, tally.count, tally.rival_squares, tally.rival_dof, _pooled(tally, value), tally.weight)
    pairs = np.flatnonzero(worth)
    pairs = pairs[np.lexsort((-tally.luck.ravel()[pairs], -worth.ravel()[pairs]))]
    size = min(max(_ROUND * tally.spent, tally.limit * _SURVEY / 2), tally.remaining)
    if tally.remaining < 1.5 * size:
        size = tally.remaining
    return _fill(pairs, plan, tally.count, int(size), tally.remaining)


def _pooled(tally: Tally, value: np.ndarray) -> float:
    """The variance of a difference between two actions, over all pairs."""
    if dof := int(tally.rival_dof.sum(where=tally.contending)):
        return float(tally.rival_squares.sum(where=tally.contending)) / dof
    seen = np.isfinite(value)
    arms = seen.sum(axis=1, keepdims=True)
    centre = value.sum(axis=1, where=seen, keepdims=True) / np.maximum(arms, 1)
    return 2 * float(np.square(value - centre).sum(where=seen)) / max(int(np.maximum(arms - 1, 0).sum()), 1)


@kernel
def _worth(
    value: np.ndarray, count: np.ndarray, squares: np.ndarray, dof: np.ndarray, pooled: float, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's expected loss per rollout of looking closer, and each state's (next count, leader, anchor).

    The anchor is the best of the most sampled actions. Its change keeps those left behind comparable.
    """
    worth, plan = np.zeros(value.shape), np.zeros((len(value), 3), np.int64)
    for s in range(len(value)):
        leader = anchor = top = 0
        for a in range(value.shape[1]):
            leader = a if value[s, a] > value[s, leader] else leader
            if value[s, a] > -np.inf and (count[s, a] > top or (count[s, a] == top and value[s, a] > value[s, anchor])):
                anchor, top = a, count[s, a]
        target = math.ceil(top * _GROWTH)
        plan[s, 0], plan[s, 1], plan[s, 2] = target, leader, anchor
        for a in range(value.shape[1]):
            if a == leader or value[s, a] == -np.inf:
                continue
            shared = min(count[s, a], count[s, leader])
            error = math.sqrt((squares[s, a] + _PRIOR * pooled) / (dof[s, a] + _PRIOR) / shared)
            gap = value[s, leader] - value[s, a]
            if gap < _DECIDED * error and error > 1e-9 * abs(value[s, leader]):
                z = gap / error
                loss = error * (math.exp(-z * z / 2) / math.sqrt(2 * math.pi) - z * math.erfc(z / math.sqrt(2)) / 2)
                worth[s, a] = weight[s] * loss / (2 * target - top - shared)
    return worth, plan


@kernel
def _fill(pairs: np.ndarray, plan: np.ndarray, count: np.ndarray, size: int, most: int) -> np.ndarray:
    """Take pairs in order until the round has `size` rollouts. Each brings its state's leader and anchor along."""
    counts, taken = np.zeros(count.shape, np.int64), 0
    for pair in pairs:
        s, a = divmod(pair, count.shape[1])
        target, leader, anchor = plan[s, 0], plan[s, 1], plan[s, 2]
        price = target - count[s, leader] - counts[s, leader] + target - count[s, a] - counts[s, a]
        if anchor != a and anchor != leader:
            price += target - count[s, anchor] - counts[s, anchor]
        if taken + price <= (size if taken else most):
            taken += price
            for b in (a, leader, anchor):
                counts[s, b] = target - count[s, b]
    return counts
