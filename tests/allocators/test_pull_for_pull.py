"""Each sequential rule against its definition, written plainly. Equal final counts at many budgets mean equal pulls."""

import numpy as np
import pytest

from distrcpi.allocators.elimination import rejects_lengths
from distrcpi.testing import run_allocator, uniform_noise

N, K = 3, 5
BUDGETS = (3, 7, 20, 61)
LUCK = run_allocator(
    "uniform", lambda s, a, r: s, np.ones((N, K)), 1
).tie_breaker  # the two best share a gap, and so can tie


def returns(s, a, r):
    return 7 + 0.6 * uniform_noise(3, s, a) + uniform_noise(4, s, a, r)


class Plain:
    """Every pair pulled `first` times, and then one pull at a time."""

    def __init__(self, first=1):
        self.x = [[[] for _ in range(K)] for _ in range(N)]
        for s, a, _ in np.ndindex(N, K, first):
            self.pull(s, a)

    def pull(self, s, a):
        self.x[s][a].append(float(returns(s, a, len(self.x[s][a]))))

    def table(self, function):
        return np.array([[function(pair) for pair in row] for row in self.x])

    def span(self, s=None):
        return np.ptp(np.concatenate(self.x[s] if s is not None else [pair for row in self.x for pair in row]))

    def gaps(self):
        m = self.table(np.mean)
        return np.array([[abs(np.delete(row, a).max() - row[a]) for a in range(K)] for row in m])

    def optimist(self, s, a):
        return np.argmax(self.table(np.mean)[s] / self.span(s) + np.sqrt(a / self.table(len)[s]))

    def anytime(self, s, memory):
        count = self.table(len)[s]
        if count.sum() % K == 0:
            memory[s] = ((self.gaps()[s] / self.span(s) + np.sqrt(0.5 / count)) ** -2).sum()
        return self.optimist(s, (count.sum() + 1 - K) / memory[s])


def ucb_e(n):
    p = Plain()
    for s, _ in np.ndindex(N, n - K):
        p.pull(s, p.optimist(s, (n - K) / 90))
    return p


def adaptive_ucb_e(n):
    p, lengths = Plain(), rejects_lengths(K, n)
    starts = [lengths[: k - 1].sum() + (K - k + 1) * lengths[k - 1] for k in range(1, K)]
    for s in range(N):
        hardness, phase = K, 0
        for t in range(K, n):
            if (k := np.searchsorted(starts, t, "right")) > phase:
                gaps = np.sort(p.table(np.mean)[s].max() - p.table(np.mean)[s]) / p.span(s)
                phase, hardness = k, (np.arange(1, K + 1) / np.maximum(gaps, n**-0.5) ** 2)[-k:].max()
            p.pull(s, p.optimist(s, (n - K) / hardness))
    return p


def anytime_ucb_e(n):
    p, memory = Plain(), {}
    for s, _ in np.ndindex(N, n - K):
        p.pull(s, p.anytime(s, memory))
    return p


def regret_selector(n):
    p, memory = Plain(), {}
    for _ in range(N * (n - K)):
        m, count = p.table(np.mean) / p.span(), p.table(len)
        b, best = np.sqrt(2 * np.log(count.sum(axis=1, keepdims=True)) / count), m == m.max(axis=1, keepdims=True)
        s = np.argmax(np.where(best, -np.inf, m + b).max(axis=1) - (m - b)[best])
        p.pull(s, p.anytime(s, memory))
    return p


def rspi(n):
    p = Plain()
    for _ in range(N * (n - K) // K):
        lead, c = p.gaps().min(axis=1) / p.span(), p.table(len)[:, 0]
        if (decided := c * lead >= np.sqrt((c + 1) * np.log((c + 1) * (K / 0.3) ** 2))).all():
            break
        s = np.argmax(np.where(decided, -np.inf, lead + np.sqrt(1 / (1 + c))))
        for a in range(K):
            p.pull(s, a)
    return p


def gap_e(n, variance=False):
    p, a = Plain(1 + variance), 4 * N * n / 900
    for _ in range(N * n - p.table(len).sum()):
        count, bonus = p.table(len), np.sqrt(a / p.table(len))
        if variance:
            bonus = np.sqrt(2 * a * p.table(lambda x: np.var(x, ddof=1)) / count) / p.span() + 7 * a / (3 * (count - 1))
        p.pull(*divmod(np.argmax(bonus - p.gaps() / p.span() + 1e-7 * LUCK), K))
    return p


def accepts_rejects(n):
    p, active = Plain(), set(np.ndindex(N, K))
    for pulls in rejects_lengths(N * K, N * n):
        for s, a in active:
            while len(p.x[s][a]) < pulls:
                p.pull(s, a)
        m, rivals = p.table(np.mean), [[a for t, a in active if t == s] for s in range(N)]
        alone = [(s, a) for s, a in active if len(rivals[s]) == 1]
        active.remove(alone[0] if alone else max(active, key=lambda pair: m[pair[0], rivals[pair[0]]].max() - m[pair]))
    return p


@pytest.mark.parametrize(
    ("allocator", "plain"),
    [
        ("ucb-e:hardness=90", ucb_e),
        ("adaptive-ucb-e", adaptive_ucb_e),
        ("anytime-ucb-e", anytime_ucb_e),
        ("composed:selector=regret,actions=anytime-ucb-e", regret_selector),
        ("rspi:delta=0.3", rspi),
        ("gap-e:hardness=900", gap_e),
        ("gap-e:hardness=900,variance=true", lambda n: gap_e(n, variance=True)),
        ("accepts-rejects", accepts_rejects),
    ],
)
def test_same_pulls_as_the_definition(allocator, plain):
    for budget in BUDGETS:
        tally, expected = run_allocator(allocator, returns, np.ones((N, K)), budget), plain(budget * K)
        assert tally.count.tolist() == expected.table(len).tolist()
        np.testing.assert_allclose(tally.mean, expected.table(np.mean))
        np.testing.assert_allclose(tally.squares, expected.table(np.var) * tally.count, atol=1e-10)


def test_rspi_decides_at_the_first_turn_where_the_intervals_part():
    tally = run_allocator("rspi", lambda s, a, r: 1.0 * (a == 0), np.ones((N, K)), 1000)
    turns = np.arange(1, 100)
    parted = turns**2 >= (turns + 1) * np.log((turns + 1) * (K / 0.05) ** 2)
    assert (tally.count == turns[parted][0]).all()


@pytest.mark.parametrize("gap", [0.0, 0.02, 0.1])
def test_rspi_errs_in_at_most_delta_of_the_states(gap):
    """Coin flips have the most variance that their range allows. With no gap, either decision counts as an error."""

    def flips(s, a, r):
        return uniform_noise(0, s, a, r) < 0.5 + gap * a

    decided = wrong = 0
    for seed in range(200):
        tally = run_allocator("rspi", lambda s, a, r, k=seed: flips(s + k, a, r), np.ones((1, 2)), 5000)
        decided += tally.remaining > 0
        wrong += tally.remaining > 0 and (gap == 0 or tally.best()[0] == 0)
    assert wrong <= 0.05 * (decided if gap else 200)
    assert gap < 0.1 or decided > 190


def test_rspi_replaces_decided_states_until_the_set_is_full():
    def clear(s, a, r):
        return 5.0 * (a == s % K) + uniform_noise(0, s, a, r)

    tally = run_allocator("rspi:examples=40", clear, np.ones((N, K)), 1000, replaceable=True)
    seen = np.flatnonzero(tally.count.any(axis=1))
    assert 40 <= len(seen) < 40 + N
    assert tally.best()[seen].tolist() == (seen % K).tolist()
    assert len(run_allocator("rspi", clear, np.ones((N, K)), 1000).count) == N
