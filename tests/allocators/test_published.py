"""Figures of Audibert, Bubeck and Munos (2010) and of Gabillon et al. (2011), on Bernoulli arms."""

import numpy as np
import pytest

from distrcpi.allocators.elimination import SequentialHalving, rejects_lengths
from distrcpi.allocators.sequential.named import UcbE
from distrcpi.testing import run_allocator, uniform_noise


def bernoulli(allocator, means, budget, seed=0):
    def returns(s, a, r):
        return uniform_noise(seed, s, a, r) < means[s, a]

    return run_allocator(allocator, returns, np.ones(means.shape), budget, seed=seed)


def test_phase_lengths():
    assert rejects_lengths(4, 2000).tolist() == [316, 421, 631]
    assert rejects_lengths(6, 600).tolist() == [51, 61, 77, 102, 153]


def test_halving_spends_equally_on_each_round_and_has_fewer_on_a_small_budget():
    assert SequentialHalving().schedule(8, 240) == [(8, 10), (4, 30), (2, 70)]
    assert SequentialHalving().schedule(8, 16) == [(8, 1), (4, 3)]


@pytest.mark.parametrize(
    ("others", "n", "uniform", "rejects"),
    [
        ([0.4] * 19, 2000, 0.436, 0.183),
        ([0.42, 0.4, 0.4, 0.35, 0.35], 600, 0.217, 0.153),
        ([0.45] * 5 + [0.43] * 14 + [0.38] * 10, 6000, 0.524, 0.196),
    ],
)
def test_error_rates(others, n, uniform, rejects):
    means = np.tile([0.5, *others], (3_000_000 // n, 1))
    names = ("uniform", "successive-rejects", "adaptive-ucb-e")
    errors = [(bernoulli(name, means, n / means.shape[1]).best() != 0).mean() for name in names]
    margin = 0.005 + 3 * np.sqrt(0.25 / len(means))
    assert errors[:2] == pytest.approx([uniform, rejects], abs=margin)
    assert errors[2] < rejects + margin / 3


MEANS = np.array([[0.5, 0.45, 0.4, 0.3], [0.5, 0.3, 0.2, 0.1]])
HARDNESS = (np.array([[0.05, 0.05, 0.1, 0.2], [0.2, 0.2, 0.3, 0.4]]) ** -2).sum(axis=1)


@pytest.mark.parametrize(
    ("allocator", "published"),
    [
        ("uniform", 0.294),
        (UcbE(scale=8, hardness=HARDNESS), 0.239),
        (f"gap-e:eta=4,hardness={HARDNESS.sum()}", 0.157),
        ("gap-e:eta=0.25", 0.153),
    ],
    ids=["uniform", "ucb-e", "gap-e", "adaptive gap-e"],
)
def test_two_bandits(allocator, published):
    wrong = [bernoulli(allocator, MEANS, 700 / 8, seed).best() != 0 for seed in range(800)]
    assert np.mean(wrong, axis=0).max() == pytest.approx(published, abs=0.04)
