import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import distrcpi
from distrcpi.allocators import ALLOCATORS, Peek
from distrcpi.testing import run_allocator, uniform_noise

SEQUENTIAL = [name for name, path in ALLOCATORS.items() if ".sequential." in path]


class Counted:
    """Returns with a clear best action, and how many rollouts and round trips they took."""

    def __init__(self):
        self.rollouts = self.trips = 0

    def __call__(self, s, a, r):
        self.rollouts += len(s)
        self.trips += 1
        return 5.0 * (a == s % 2) + uniform_noise(1, s, a, r)


class Peeker(distrcpi.Allocator):
    def __init__(self, *peeks):
        self.peeks = peeks

    def ask(self, tally):
        for count in self.peeks:
            yield Peek(tally.allowed * count)
        yield tally.allowed * 5


@pytest.mark.parametrize(("peeks", "run"), [((1000,), 0), ((2**62,), 0), ((10, 10, 1), 10_000)])
def test_look_ahead_past_the_bound_is_refused_before_it_runs(peeks, run):
    returns = Counted()
    with pytest.raises(distrcpi.InputError, match="over 4 times the budget of 2,500"):
        run_allocator(Peeker(*peeks), returns, np.ones((50, 10)), 5)
    assert returns.rollouts == run


@pytest.mark.parametrize("peek", [3, 20])
def test_a_return_that_was_peeked_at_is_not_run_again(peek):
    returns = Counted()
    tally = run_allocator(Peeker(peek), returns, np.ones((50, 10)), 5)
    assert returns.rollouts == 500 * max(peek, 5)
    np.testing.assert_allclose(tally.mean, run_allocator("uniform", Counted(), np.ones((50, 10)), 5).mean)


@pytest.mark.parametrize("name", SEQUENTIAL)
@given(
    states=st.sampled_from([1, 3, 60]),
    actions=st.sampled_from([2, 7, 50]),
    budget=st.sampled_from([0.01, 0.3, 1, 1.3, 5, 40]),
    paired=st.booleans(),
)
def test_built_ins_keep_within_the_bound(name, states, actions, budget, paired):
    returns = Counted()
    tally = run_allocator(name, returns, np.ones((states, actions)), budget, paired=paired, replaceable=True)
    assert returns.rollouts == tally.spent + tally.waiting.sum() <= 4 * tally.limit


@pytest.mark.parametrize("name", SEQUENTIAL)
def test_a_budget_below_one_is_fetched_at_once_and_exactly(name):
    returns = Counted()
    run_allocator(name, returns, np.ones((200, 50)), 0.1)
    assert (returns.rollouts, returns.trips) == (1000, 1)
