import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from distrcpi.compiler import bind
from distrcpi.core.keys import derive
from distrcpi.core.rng import Rng, rng_of

WEIGHTS = np.array([0.1, 0.0, 0.6, 0.3])
LAWS = [
    stats.uniform(),
    stats.uniform(-1, 3),
    stats.norm(2, 3),
    stats.expon(scale=2),
    stats.randint(0, 5),
    stats.randint(-2, 3),
    stats.poisson(4.5),
    stats.poisson(5000),
    stats.geom(0.3),
    stats.binom(12, 0.8),
    stats.binom(4000, 0.4),
    stats.rv_discrete(values=(range(4), WEIGHTS))(),
    stats.beta(0.6, 2.5),
    stats.poisson(11),
]


class Draws:
    def __init__(self, n):
        self.keys = derive(7, np.arange(n))
        self.out = np.zeros((n, len(LAWS)))

    def run(self, n):
        for i in range(n):
            rng = rng_of(self.keys[i])
            row = self.out[i]
            row[0] = rng.random()
            row[1] = rng.uniform(-1, 2)
            row[2] = rng.normal(2, scale=3)
            row[3] = rng.exponential(2)
            row[4] = rng.integers(5)
            row[5] = rng.integers(-2, 3)
            row[6] = rng.poisson(4.5)
            row[7] = rng.poisson(5000)
            row[8] = rng.geometric(0.3)
            row[9] = rng.binomial(12, 0.8)
            row[10] = rng.binomial(4000, 0.4)
            row[11] = rng.choice(4, p=WEIGHTS)
            row[12] = rng.beta(0.6, 2.5)
            row[13] = rng.poisson(11)
        return n


@pytest.fixture(scope="module")
def sample():
    draws = Draws(100_000)
    bind(draws).run(100_000)
    return draws.out


@pytest.mark.parametrize("column", range(len(LAWS)))
def test_draws_follow_their_laws(sample, column):
    points = np.quantile(sample[:, column], np.linspace(0.01, 0.99, 50), method="lower")
    seen = (sample[:, column, None] <= points).mean(axis=0)
    assert np.abs(seen - LAWS[column].cdf(points)).max() < 0.006


def test_successive_draws_are_uncorrelated(sample):
    assert np.abs(np.corrcoef(sample.T) - np.eye(len(LAWS))).max() < 0.015


def test_python_and_compiled_code_share_draws(sample):
    draws = Draws(300)
    draws.run(300)
    np.testing.assert_allclose(draws.out, sample[:300], rtol=1e-12, atol=1e-12)


@given(st.integers(0, 2**64 - 1), st.floats(0, 300), st.floats(0, 5))
def test_a_larger_mean_never_draws_less(key, lam, more):
    assert Rng(key).poisson(lam) <= Rng(key).poisson(lam + more)


IMPOSSIBLE = [
    *("poisson(-1)", "integers(0)", "geometric(0)", "binomial(-1, 0.5)", "binomial(3, 1.5)", "uniform(2, 1)"),
    *("normal(0, -1)", "lognormal(0, -1)", "exponential(-1)", "gamma(-1)", "gamma(1, -1)", "beta(0, 1)"),
    *("choice(2, p=[0.5, 0.4])", "choice(2, p=[1.5, -0.5])", "choice([])"),
]


@pytest.mark.parametrize("draw", IMPOSSIBLE)
def test_what_numpy_refuses_is_refused(draw):
    for rng in (np.random.default_rng(0), Rng(0)):
        with pytest.raises(ValueError):
            eval(f"rng.{draw}", {"rng": rng})


def test_draws_that_numpy_allows_come_out_as_its_do():
    assert {Rng(key).binomial(2.5, 0.6) for key in range(200)} == {0, 1, 2}
    assert {Rng(key).integers(0.5, 2.7) for key in range(50)} == {0, 1}
    assert Rng(0).gamma(0) == 0 and Rng(0).lognormal(1000) == np.inf
    assert {Rng(key).integers(2**62) % 4 for key in range(50)} == {0, 1, 2, 3}
    extreme = np.array([Rng(key).beta(0.001, 0.001) for key in range(2000)])
    assert np.isfinite(extreme).all() and extreme.mean() == pytest.approx(0.5, abs=0.04)


def test_a_series_is_chosen_from_by_position():
    shuffled = pd.Series([10, 20], index=[1, 0])
    assert Rng(0).choice(shuffled, p=[1.0, 0.0]) == 10
    assert Rng(0).choice([10, 20], p=pd.Series([1.0, 0.0], index=[1, 0])) == 10
    assert {Rng(key).choice(pd.Series([4, 6], index=[1, 3])) for key in range(20)} == {4, 6}
