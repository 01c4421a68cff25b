"""The default allocator: each round buys the rollouts that remove the most expected regret.

A survey first gives every pair the same share of the budget, so that a rare event can show in any of them.
Then actions climb a ladder of replicate counts, one rung at a time. An action trails its state's leader
by a gap g with standard error s, both from paired differences on the replicates that it has had.
Answering now loses, in expectation, s·f(−g/s) to it, where f(z) = zΦ(z) + φ(z). Each round ranks the
pairs of all states by this loss per rollout, and takes them from the top.

Under pairing, similar actions rise and fall together, so a distant rival tells little that the closest
does not: the r-th closest counts r^-3.5. When the leader changes, the actions near it become the closest,
and climb. Only a twin, whose returns equalled another action's in every state of the survey, stays behind.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from distrcpi.allocators.contract import Allocator
from distrcpi.allocators.tally import Tally, of_action
from distrcpi.allocators.uniform import spread_evenly
from distrcpi.compiler import kernel

_SURVEY = 1 / 8  # the share of the budget that goes to all pairs alike; twice that if some look the same
_EVIDENCE = 256  # rollouts of an action, over all states, that the survey aims for
_TWIN_EVIDENCE = 24  # and the fewest on which two actions are taken to be the same
_ROUND = 0.1  # a round's size, relative to what has been spent
_GROWTH = 1.6  # from one rung to the next
_PRIOR = 8.0  # the weight, in observations, of the variance expected from other pairs
_DOUBT = 0.3  # the same, for each action, in judging how noisy a state is
_QUIETEST = 0.05  # a state that has shown no noise may yet have some
_RANK_POWER = 3.5
_TAIL = 1.0  # the weight of a heavy tail in the loss: differences are often rare and large, not Gaussian


@dataclass(frozen=True)
class Auto(Allocator):
    def ask(self, tally: Tally) -> Iterator[np.ndarray]:
        pairs, actions = int(tally.allowed.sum()), np.arange(tally.allowed.shape[1])
        if tally.limit < 2 * pairs:
            yield _probe(tally)
        else:
            yield _survey(tally, _SURVEY)
            if (_twins(tally) != actions).any():
                yield _survey(tally, 2 * _SURVEY)
        twin_of = _twins(tally)
        tally.contending &= twin_of == actions
        yield _first_looks(tally)
        counts = _next_round(tally)
        if not counts.any() and tally.noisy:
            # No comparison is in doubt, so the rest is best spent on the means and on finding rare events.
            tally.contending = tally.allowed.copy()
            yield tally.allowed * (tally.remaining // pairs)
            return
        while counts.any():
            yield counts
            counts = _next_round(tally)
        tally.twin_of = twin_of
        tally.contending &= tally.count == of_action(tally.count, tally.leader())


def _survey(tally: Tally, share: float) -> np.ndarray:
    """Bring every pair up to this share of its budget."""
    budget = tally.limit / tally.allowed.sum()
    wanted = max(budget * share, math.ceil(_EVIDENCE / len(tally.allowed)), 2)
    edge = np.searchsorted(tally.edges, min(wanted, budget / 2), "right") - 1
    return tally.allowed * tally.edges[edge] - tally.count


def _probe(tally: Tally) -> np.ndarray:
    """On a budget too small for a survey, look for twins by trying every action in some of the states."""
    arms = tally.allowed.sum(axis=1)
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
    leader = tally.leader()
    gap, error = tally.compare(leader)
    gap[~tally.contending] = np.inf
    gap[np.arange(len(leader)), leader] = np.inf  # which leaves only the rivals finite
    replicates = _replicates(tally, leader)
    variance = np.square(error, out=error) * replicates
    prior = _prior(tally, gap, variance)
    worth = _worth(gap, tally.rank(-gap), leader, tally.count, replicates, variance, prior)
    worth *= tally.weight[:, None]
    pairs = np.flatnonzero(worth)
    pairs = pairs[np.argsort(-worth.ravel()[pairs] * (1 + 1e-6 * tally.luck.ravel()[pairs].astype(float)))]
    size = max(_ROUND * tally.spent, tally.limit / 40)
    size = tally.remaining if tally.remaining < 1.5 * size else size
    return _fill(pairs, leader, tally.count, tally.edges, int(size), tally.remaining)


def _replicates(tally: Tally, leader: np.ndarray) -> np.ndarray:
    """How many differences from the leader each gap is worth."""
    count = np.maximum(tally.count, 1)
    if tally.paired:
        return count
    return 2 / (1 / count + 1 / of_action(count, leader))


def _prior(tally: Tally, gap: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The variance of a difference to expect in each state: the usual one, scaled by how noisy its returns are."""
    rivals, seen = np.isfinite(gap), tally.contending & (tally.count > 0)
    if (measured := rivals & np.isfinite(variance)).any():
        usual = variance[measured].mean()
    else:
        usual = np.square(gap[rivals]).sum() / max(rivals.sum(), 1)
    dof, squares = (tally.count - 1).sum(axis=1, where=seen), tally.squares.sum(axis=1, where=seen)
    noise, doubt = (squares / np.maximum(dof, 1)).mean(), _DOUBT * np.maximum(seen.sum(axis=1), 1)
    if noise == 0 or not tally.noisy:  # one rollout each so far, or no randomness at all
        return np.full(len(gap), 0.0 if dof.any() else usual)
    return usual * np.maximum((squares / noise + doubt) / (dof + doubt), _QUIETEST)


@kernel
def _worth(
    gap: np.ndarray,
    rank: np.ndarray,
    leader: np.ndarray,
    count: np.ndarray,
    replicates: np.ndarray,
    variance: np.ndarray,
    prior: np.ndarray,
) -> np.ndarray:
    """The expected loss to each rival, per rollout of looking closer."""
    worth = np.zeros(gap.shape)
    for s in range(len(gap)):
        top = count[s, leader[s]]
        for a in range(gap.shape[1]):
            if gap[s, a] == np.inf or prior[s] == 0:
                continue
            dof = count[s, a] - 1
            squares = dof * variance[s, a] if dof else 0.0
            error = math.sqrt((squares + _PRIOR * prior[s]) / (dof + _PRIOR) / replicates[s, a])
            z = gap[s, a] / error
            loss = error * (math.exp(-z * z / 2) / math.sqrt(2 * math.pi) - z * math.erfc(z / math.sqrt(2)) / 2)
            loss += error * _TAIL / (1 + max(z, 0.0)) ** 1.5
            worth[s, a] = loss / (count[s, a] * (1 + (count[s, a] == top))) / (1 + rank[s, a]) ** _RANK_POWER
    return worth


@kernel
def _fill(
    pairs: np.ndarray, leader: np.ndarray, count: np.ndarray, edges: np.ndarray, size: int, most: int
) -> np.ndarray:
    """Take pairs in order until the round has `size` rollouts. One on the top rung brings its leader along."""
    counts, taken = np.zeros(count.shape, np.int64), 0
    for pair in pairs:
        s, a = divmod(pair, count.shape[1])
        edge = 0
        while edges[edge] < count[s, a] * _GROWTH:
            edge += 1
        step = edges[edge] - count[s, a]
        both = count[s, a] == count[s, leader[s]] and counts[s, leader[s]] == 0
        if taken + step * (1 + both) <= (size if taken else most):
            taken += step * (1 + both)
            counts[s, a] = step
            if both:
                counts[s, leader[s]] = step
        elif taken > 0.95 * size:
            break
    return counts
