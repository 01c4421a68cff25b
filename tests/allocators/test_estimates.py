"""Estimates and their standard errors against values that are known exactly."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtri

import distrcpi
from distrcpi.allocators import ALLOCATORS, as_allocator
from distrcpi.allocators.batches import edges_for
from distrcpi.allocators.session import allocate
from distrcpi.allocators.statistics import Statistics
from distrcpi.allocators.synthetic import SyntheticSource
from distrcpi.core.keys import generator
from distrcpi.estimation.estimates import estimates_of
from distrcpi.rollouts.summaries import EDGES
from distrcpi.testing import run_allocator, uniform_noise


def normal(*indices):
    return ndtri(uniform_noise(*indices).clip(1e-12))


def estimates(allocator, returns, shape, budget, *, seed=0, paired=True):
    statistics = Statistics(np.ones(shape, bool), budget, generator(seed, "testing"), paired=paired)
    recommendation = allocate(as_allocator(allocator), statistics, SyntheticSource(returns, statistics))
    return estimates_of(
        np.zeros((shape[0], 1)), np.broadcast_to(np.arange(shape[1]), shape), statistics, recommendation
    )


@pytest.mark.parametrize(("actions", "premium"), [(2, 0.0), (2, 0.1), (3, 0.0), (3, 0.1)])
def test_auto_finds_a_rare_loss(actions, premium):
    """Action 1 insures against losing 1,000 with chance 0.002. Action 2 is a noisy rival that draws the budget."""
    for seed in range(40):

        def returns(s, a, r, seed=seed):
            fire = uniform_noise(seed, r, s) < 0.002
            costs = np.choose(a, [1000.0 * fire, premium, 0.5 + normal(seed + 100, r)])
            return uniform_noise(seed + 200, r) - costs

        assert estimates("auto", returns, (1, actions), 20_000, seed=seed).best[0] == 1


def test_twins_share_the_regret_of_the_one_that_was_sampled():
    q = estimates("auto", lambda s, a, r: 0.3 * (a == 0) + normal(0, s, a == 0, r), (50, 6), 40)
    assert q.count[:, 1:].sum(axis=0).max() > 3 * np.median(q.count[:, 1:].sum(axis=0))
    assert (q.regret[:, 1:] == q.regret[:, [1]]).all()
    assert (q.regret_stderr[:, 1:] == q.regret_stderr[:, [1]]).all()


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("name", ALLOCATORS)
def test_regret_stderr_is_against_the_best(name, paired):
    """Under pairing, five actions are near copies of each other, and the best has noise of its own."""
    means = np.array([0, -0.01, -0.02, -0.03, -0.04, 0.6])

    def returns(s, a, r):
        return means[a] + normal(1, s, a == 5 if paired else a, r) + 0.02 * normal(3, s, a, r)

    q = estimates(name, returns, (400, 6), 100, paired=paired)
    judged = (q.best == 5)[:, None] & (np.arange(6) < 5) & (q.count >= 10)
    own, best = q.count[judged], np.broadcast_to(q.count[:, [5]], judged.shape)[judged]
    true_error = np.sqrt(2 / np.minimum(own, best) if paired else 1 / own + 1 / best)
    covered = np.abs(q.regret - (0.6 - means)) <= 2 * q.regret_stderr
    assert np.median(q.regret_stderr[judged] / true_error) == pytest.approx(1, abs=0.08)
    assert covered[judged].mean() == pytest.approx(0.95, abs=0.04)


class Scripted(distrcpi.Allocator):
    def __init__(self, requests, answer=None):
        self.requests, self.answer = requests, answer

    def ask(self, tally):
        yield from self.requests
        if self.answer is not None:
            tally.contending &= np.arange(tally.count.shape[1]) == self.answer


@given(
    rounds=st.lists(st.tuples(st.booleans(), st.integers(0, 1500), st.integers(0, 40)), max_size=4),
    level=st.booleans(),
)
def test_paired_comparison_is_by_batch_means_however_the_rollouts_came(rounds, level):
    def returns(s, a, r):
        return 1e4 + normal(0, r) + normal(1, a, r)

    requests, counts = [np.array([[2, 2]])], np.array([2, 2])
    for peek, *more in rounds:
        requests.append(distrcpi.allocators.Peek(np.array([more])) if peek else np.array([more]))
        counts += 0 if peek else more
    if level:
        requests.append(counts.max() - counts[None])
        counts[:] = counts.max()
    tally = run_allocator(Scripted(requests), returns, np.ones((1, 2)), 10_000, paired=True)

    edges = EDGES[: np.searchsorted(EDGES, counts.min(), "right")]
    if counts[0] == counts[1]:
        edges = np.union1d(edges, counts)
    n, widths = edges[-1], np.diff(edges)
    differences = returns(0, 0, np.arange(n)) - returns(0, 1, np.arange(n))
    deviations = np.add.reduceat(differences - differences.mean(), edges[:-1])
    gap, error = tally.compare(np.array([0]))
    assert gap[0] == pytest.approx([0, differences.mean()], abs=1e-6)
    assert error[0] == pytest.approx([0, np.sqrt((deviations**2).sum() / (n**2 - (widths**2).sum()))], abs=1e-6)
    for a in range(2):
        own = returns(0, a, np.arange(counts[a]))
        assert (tally.mean[0, a], tally.variance[0, a]) == pytest.approx((own.mean(), own.var(ddof=1)))


@pytest.mark.parametrize("budget", [2, 100, 10_000])
def test_batch_sums_stay_few_at_the_largest_size(budget):
    edges = edges_for(100_000_000, budget)
    assert np.searchsorted(edges, budget) <= np.log2(budget) + 2
    assert np.isin(edges, EDGES).all()


@pytest.mark.parametrize("name", ["uniform", "successive-rejects"])
def test_the_widest_batches_still_give_the_variance(name, monkeypatch):
    monkeypatch.setattr("distrcpi.allocators.batches._MOST_SUMS", 0)
    q = estimates(name, lambda s, a, r: 3.0 * a + 10 * normal(0, s, r) + normal(1, s, a, r), (2000, 2), 50)
    assert edges_for(4000, 50)[:6].tolist() == [0, 1, 2, 4, 8, 16]
    errors = q.shortfall[:, 0] - 3
    assert np.square(q.regret_stderr[:, 0]).mean() == pytest.approx(np.square(errors).mean(), rel=0.2)


@pytest.mark.parametrize("paired", [True, False])
def test_an_action_estimated_above_the_choice_is_not_behind(paired):
    chooses_middle = Scripted([np.full((1, 3), 4)], answer=1)
    q = estimates(chooses_middle, lambda s, a, r: a + normal(0, r), (1, 3), 4, paired=paired)
    assert q.best[0] == 1
    assert q.regret[0] == pytest.approx([1, 0, 0])
    assert q.shortfall[0] == pytest.approx([1, 0, -1])
    assert q.behind[0].tolist() == [True, False, False]


class Coin(distrcpi.Simulator):
    """Action 1 costs 0.1 more whatever happens."""

    n_actions, discount = 2, 0.9

    def reset(self, rng):
        return np.array([0])

    def step(self, state, action, rng):
        state[0] = rng.random() < 0.3
        return float(state[0]) - 0.1 * action, False


def test_means_are_estimated_though_the_gap_is_certain():
    q = distrcpi.estimate_q(Coin(), lambda s: 0, np.arange(500)[:, None], workers=1)
    assert (q.count == 100).all()
    assert (np.abs(q.mean - [3, 2.9]) <= 1.96 * q.stderr).mean() == pytest.approx(0.95, abs=0.03)
    np.testing.assert_allclose(q.gap, 0.1)


def test_a_certain_gap_gets_its_survey_beside_states_in_doubt():
    q = estimates("auto", lambda s, a, r: 0.1 * a + normal(0, s, r, a * (s % 2)), (1000, 2), 100)
    covered = np.abs(q.mean - [0, 0.1]) <= 2 * q.stderr
    assert q.count.min() >= 100 // 8
    assert covered[::2].mean() == pytest.approx(0.95, abs=0.03)


def test_auto_saves_its_budget_where_nothing_is_random():
    q = estimates("auto", lambda s, a, r: s + 0.1 * a, (100, 3), 64)
    assert (q.count == 8).all() and (q.best == 2).all()
