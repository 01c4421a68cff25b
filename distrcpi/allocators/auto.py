"""The default allocator: each round buys the rollouts that remove the most expected regret.

A survey first gives every pair the same share of the budget, so that a rare event can show in any of them. Then counts
grow by a fixed factor at a time. An action trails its state's leader by a gap g with standard error s, both from paired
differences on the replicates that it has had. Answering now loses, in expectation, s·f(−g/s) to it, where
f(z) = zΦ(z) + φ(z). Each round ranks the pairs of all states by this loss per rollout, and takes them from the top.

Under pairing, similar actions rise and fall together, so a distant rival tells little that the closest does not: the
r-th closest counts r^-3.5. When the leader changes, the actions near it become the closest, and catch up. Only a twin,
whose returns equalled another action's in every state of the survey, stays behind.
"""

import math
from dataclasses import dataclass

import numpy as np

from distrcpi.allocators.contract import Allocator, Asking, Recommendation
from distrcpi.allocators.means import of_action
from distrcpi.allocators.tally import Tally
from distrcpi.allocators.uniform import divide_evenly
from distrcpi.compiler import kernel

_SURVEY = 1 / 8  # the share of the budget that goes to all pairs alike; twice that if some look the same
_SURVEY_ROLLOUTS = 256  # of an action, over all states, that the survey aims for
_TWIN_ROLLOUTS = 24  # and the fewest on which two actions are taken to be the same
_ROUND = 0.1  # a round's size, relative to what has been spent
_MOST_ROUNDS = 40
_GROWTH = 1.6  # of a pair's count, when it gets more
_PRIOR = 8.0  # the weight, in observations, of the variance expected from other pairs
_STATE_PRIOR = 0.3  # the same, for each action, in judging how noisy a state is
_QUIETEST = 0.05  # a state that has shown no noise may yet have some
_RANK_POWER = 3.5
_TAIL = 1.0  # the weight of a heavy tail in the loss: differences are often rare and large, not Gaussian


@dataclass(frozen=True)
class Auto(Allocator):
    def ask(self, tally: Tally) -> Asking:
        n_pairs = int(tally.allowed.sum())
        actions = np.arange(tally.allowed.shape[1])
        if tally.limit < 2 * n_pairs:
            yield _partial_survey(tally)
        else:
            yield _survey(tally, _SURVEY)
            if (_twins(tally) != actions).any():
                yield _survey(tally, 2 * _SURVEY)
        twin_of = _twins(tally)
        contending = tally.contending & (twin_of == actions)
        yield _first_rollouts(tally, contending)

        counts = _next_round(tally, contending)
        if not counts.any() and tally.noisy:
            # No comparison is in doubt, so the rest is best spent on the means and on finding rare events.
            yield tally.allowed * (tally.remaining // n_pairs)
            return Recommendation(tally.best(tally.allowed.copy()))
        while counts.any():
            yield counts
            counts = _next_round(tally, contending)
        level_with_leader = tally.count == of_action(tally.count, tally.leader(contending))
        return Recommendation(tally.best(contending & level_with_leader), twin_of)


def _survey(tally: Tally, share: float) -> np.ndarray:
    """Bring every pair up to this share of its budget."""
    budget = tally.limit / tally.allowed.sum()
    wanted = max(budget * share, math.ceil(_SURVEY_ROLLOUTS / len(tally.allowed)), 2)
    edge = np.searchsorted(tally.edges, min(wanted, budget / 2), "right") - 1
    return tally.allowed * tally.edges[edge] - tally.count


def _partial_survey(tally: Tally) -> np.ndarray:
    """On a budget too small for a survey, look for twins by trying every action in some of the states."""
    n_allowed = tally.allowed.sum(axis=1)
    order = tally.rng.permutation(len(n_allowed))
    affordable = min(tally.limit / 2, tally.limit - len(n_allowed))
    surveyed = order[np.cumsum(n_allowed[order]) <= affordable][:_SURVEY_ROLLOUTS]
    counts = np.zeros_like(tally.count)
    if tally.paired and len(surveyed) >= _TWIN_ROLLOUTS:
        counts[surveyed] = tally.allowed[surveyed]
    return counts


def _twins(tally: Tally) -> np.ndarray:
    """For each action, the one that stands for all those whose every return so far equals its own."""
    twin_of = np.arange(tally.allowed.shape[1])
    if tally.paired:
        first_with: dict[bytes, int] = {}
        for a in tally.rng.permutation(np.flatnonzero(tally.count.sum(axis=0) >= _TWIN_ROLLOUTS)):
            twin_of[a] = first_with.setdefault(tally.total[:, a].tobytes() + tally.allowed[:, a].tobytes(), a)
    return twin_of


def _first_rollouts(tally: Tally, contending: np.ndarray) -> np.ndarray:
    """One for each pair that has had none, as far as the budget goes."""
    unseen = contending & (tally.count == 0)
    if unseen.sum() <= tally.remaining:
        return unseen
    has_unseen = unseen.any(axis=1)
    each, spare = divmod(tally.remaining, int(has_unseen.sum()))
    gets_one_more = np.cumsum(has_unseen) <= spare
    return divide_evenly(tally, np.minimum(each + gets_one_more, unseen.sum(axis=1)), unseen)


def _next_round(tally: Tally, contending: np.ndarray) -> np.ndarray:
    leader = tally.leader(contending)
    worth = _worth_of_rollouts(tally, contending, leader)
    pairs = np.flatnonzero(worth)
    priority = worth.ravel()[pairs] * (1 + 1e-6 * tally.tie_breaker.ravel()[pairs].astype(float))
    size = max(_ROUND * tally.spent, tally.limit / _MOST_ROUNDS)
    if tally.remaining < 1.5 * size:
        size = tally.remaining
    counts = np.zeros_like(tally.count)
    _fill_round(pairs[np.argsort(-priority)], leader, tally.count, tally.edges, int(size), tally.remaining, counts)
    return counts


def _worth_of_rollouts(tally: Tally, contending: np.ndarray, leader: np.ndarray) -> np.ndarray:
    """The expected loss to each of the leader's rivals, per rollout of looking closer."""
    gap, stderr = tally.compare(leader)
    gap[~contending] = np.inf
    gap[np.arange(len(leader)), leader] = np.inf  # which leaves only the rivals finite
    replicates = _replicates(tally, leader)
    variance = np.square(stderr, out=stderr) * replicates
    prior = _prior_variance(tally, contending, gap, variance)
    worth = np.zeros(gap.shape)
    _fill_worth(gap, tally.rank(-gap), leader, tally.count, replicates, variance, prior, worth)
    worth *= tally.weight[:, None]
    return worth


def _replicates(tally: Tally, leader: np.ndarray) -> np.ndarray:
    """How many differences from the leader each gap is worth."""
    count = np.maximum(tally.count, 1)
    if tally.paired:
        return count
    return 2 / (1 / count + 1 / of_action(count, leader))


def _prior_variance(tally: Tally, contending: np.ndarray, gap: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Of a difference in each state: the usual one, scaled by how noisy the state's returns are."""
    rivals = np.isfinite(gap)
    measured = rivals & np.isfinite(variance)
    usual = variance[measured].mean() if measured.any() else np.square(gap[rivals]).sum() / max(rivals.sum(), 1)
    seen = contending & (tally.count > 0)
    dof = (tally.count - 1).sum(axis=1, where=seen)
    squares = tally.squares.sum(axis=1, where=seen)
    noise = (squares / np.maximum(dof, 1)).mean()
    if noise == 0 or not tally.noisy:  # one rollout each so far, or no randomness at all
        return np.full(len(gap), 0.0 if dof.any() else usual)
    prior_dof = _STATE_PRIOR * np.maximum(seen.sum(axis=1), 1)
    return usual * np.maximum((squares / noise + prior_dof) / (dof + prior_dof), _QUIETEST)


@kernel
def _fill_worth(
    gap: np.ndarray,
    rank: np.ndarray,
    leader: np.ndarray,
    count: np.ndarray,
    replicates: np.ndarray,
    variance: np.ndarray,
    prior: np.ndarray,
    worth: np.ndarray,
) -> None:
    for s in range(len(gap)):
        for a in range(gap.shape[1]):
            if gap[s, a] == np.inf or prior[s] == 0:
                continue
            dof = count[s, a] - 1
            squares = dof * variance[s, a] if dof else 0.0
            stderr = math.sqrt((squares + _PRIOR * prior[s]) / (dof + _PRIOR) / replicates[s, a])
            z = gap[s, a] / stderr
            loss = stderr * (math.exp(-z * z / 2) / math.sqrt(2 * math.pi) - z * math.erfc(z / math.sqrt(2)) / 2)
            loss += stderr * _TAIL / (1 + max(z, 0.0)) ** 1.5
            cost = 2 * count[s, a] if count[s, a] == count[s, leader[s]] else count[s, a]
            worth[s, a] = loss / cost / (1 + rank[s, a]) ** _RANK_POWER


@kernel
def _fill_round(
    pairs: np.ndarray,
    leader: np.ndarray,
    count: np.ndarray,
    edges: np.ndarray,
    size: int,
    remaining: int,
    counts: np.ndarray,
) -> None:
    """Take pairs in order until the round has `size` rollouts. One that is level with its leader brings that along."""
    taken = 0
    for pair in pairs:
        s, a = divmod(pair, count.shape[1])
        edge = 0
        while edges[edge] < count[s, a] * _GROWTH:
            edge += 1
        more = edges[edge] - count[s, a]
        brings_leader = count[s, a] == count[s, leader[s]] and counts[s, leader[s]] == 0
        cost = 2 * more if brings_leader else more
        if taken + cost <= (size if taken else remaining):
            taken += cost
            counts[s, a] = more
            if brings_leader:
                counts[s, leader[s]] = more
        elif taken > 0.95 * size:
            break
