import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import distrcpi
from distrcpi.allocators import ALLOCATORS
from distrcpi.simulators import MountainCar
from distrcpi.testing import check_allocator, run_allocator, uniform_noise

NAMES = [*ALLOCATORS, "gap-e:variance=true", "rspi:selector=sucb2", "rspi:selector=count,actions=gap-e"]
NAMES += ["composed:selector=gap-e,variance=true"]


@pytest.mark.parametrize("name", NAMES)
def test_built_ins_pass_the_check(name):
    check_allocator(name)


@pytest.mark.parametrize("name", NAMES)
@given(
    states=st.integers(1, 30),
    actions=st.sampled_from([1, 2, 3, 7, 33, 243]),
    density=st.sampled_from([0.1, 0.6, 1]),
    budget=st.sampled_from([0.001, 0.3, 1, 1.01, 1.9, 2, 4.5, 25]),
    noise=st.sampled_from([0, 1]),
    levels=st.sampled_from([1, 2, 1000]),
    paired=st.booleans(),
    seed=st.integers(0, 99),
)
def test_never_over_budget_and_no_false_winner(name, states, actions, density, budget, noise, levels, paired, seed):
    def returns(s, a, r):
        return np.floor(levels * uniform_noise(seed, s, a)) / levels + noise * (
            uniform_noise(1, s, r, a * (not paired)) < 0.5
        )

    rng = np.random.default_rng(seed)
    allowed = (rng.random((states, actions)) < density) | (
        np.arange(actions) == rng.integers(actions, size=(states, 1))
    )
    tally = run_allocator(name, returns, allowed, budget, seed=seed, paired=paired)
    best, sampled = tally.best(), tally.count > 0
    assert tally.spent <= budget * allowed.sum() + 1e-6
    assert not (sampled & ~allowed).any()
    assert np.isfinite(tally.value[sampled]).all() and np.isfinite(tally.squares).all()
    assert np.array_equal(best >= 0, sampled.any(axis=1))
    assert sampled[best >= 0, best[best >= 0]].all()


class Greedy(distrcpi.Allocator):
    def ask(self, tally):
        yield tally.allowed * (tally.remaining + 1)


class FirstOnly(distrcpi.Allocator):
    def ask(self, tally):
        yield (tally.allowed.cumsum(axis=1) == 1) & tally.allowed & (tally.remaining >= len(tally.allowed))


@pytest.mark.parametrize(("allocator", "fault"), [(Greedy, "only 0 remain"), (FirstOnly, "missed an action")])
def test_the_check_names_the_fault(allocator, fault):
    with pytest.raises(AssertionError, match=fault):
        check_allocator(allocator)


CAR = MountainCar(actions=100)


def estimate(states, **options):
    return distrcpi.estimate_q(CAR, lambda s: 99 if s[1] > 0 else 0, states, horizon=300, **{"workers": 1} | options)


def test_wrong_labels_with_100_actions():
    states = distrcpi.sample_states(CAR, 400)
    truth = estimate(states, allocator="uniform", budget=1000, seed=9).regret

    def wrong(**options):
        return (truth[np.arange(400), estimate(states, **options).best] > 0).mean()

    uniform, rejects = (wrong(allocator=name, budget=50, paired=False) for name in ("uniform", "successive-rejects"))
    assert uniform - rejects == pytest.approx(0.21, abs=0.07)
    assert wrong(budget=2) < rejects / 3


def test_auto_stops_spending_on_twins():
    count = estimate(distrcpi.sample_states(CAR, 100), budget=20).count.sum(axis=0)
    assert np.sort(count[1:-1])[-2] <= 100 * 20 / 4 < count[[0, -1]].min() / 10


@pytest.mark.parametrize("name", ["adaptive-ucb-e", "gap-e"])
def test_look_ahead_gives_the_same_pulls_on_workers(name):
    here, there = (estimate(12, allocator=name, budget=8, workers=workers) for workers in (1, 2))
    assert np.array_equal(here.mean, there.mean)
    assert here.rollouts == 12 * 100 * 8 and here.look_ahead > 0


@pytest.mark.parametrize("spec", ["composed:examples=5", "composed:variance=true", "rspi:eta=2"])
def test_a_parameter_with_no_effect_is_refused(spec):
    with pytest.raises(distrcpi.InputError, match="need"):
        distrcpi.allocators.as_allocator(spec)
