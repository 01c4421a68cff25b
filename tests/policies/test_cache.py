import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from distrcpi.compiler import Routine
from distrcpi.models.lanes import Lanes
from distrcpi.policies import cache


class Decider:
    """A policy whose answer depends on every bit of the state, and that counts how often it is asked."""

    def __init__(self, size, changes=False):
        self.asked = 0
        self.lanes = Lanes(size, np.dtype(np.int64))
        self.reloads = np.zeros(1, np.int64) if changes else None
        self.cached = cache.cached(self.bind, self.lanes, lambda lanes: lanes.action, self.reloads)

    def bind(self, unseen):
        self.unseen = unseen
        return Routine(self)

    def run(self, n):
        self.asked += n
        self.unseen.action[:n] = answer(self.unseen.states[:, :n].T)
        return n

    def decide(self, states):
        actions = np.empty(len(states), np.int64)
        for part, n in self.lanes.chunks(states):
            n = self.cached.run(n)
            actions[part] = self.lanes.action[:n]
        return actions


def answer(states):
    return (states * (7919 + 1_000_003 * np.arange(states.shape[1]))).sum(axis=1) % 1009


EDGES = [sign * 2**bits + step for sign in (1, -1) for bits in (0, 18, 21, 42, 62) for step in (-1, 0, 1)]


@given(st.lists(st.tuples(*[st.sampled_from(EDGES)] * 3), min_size=1, max_size=60))
def test_states_too_large_to_pack_are_never_confused(rows):
    states = np.array(rows)
    decider = Decider(3)
    for _ in range(2):
        np.testing.assert_array_equal(decider.decide(states), answer(states))


@given(st.sampled_from([8, cache.MAX_SIZE]), st.sampled_from([1, -1, 2**9, 2**40]))
def test_long_states_that_differ_in_one_number_are_never_confused(size, number):
    states = number * np.eye(size, dtype=np.int64)
    decider = Decider(size)
    for _ in range(2):
        np.testing.assert_array_equal(decider.decide(states), answer(states))
    assert decider.asked < 1.2 * size or abs(number) > 1


def test_a_state_is_decided_once():
    states = np.random.default_rng(0).integers(-5, 5, (300, 3))
    decider = Decider(3)
    decider.decide(states)
    decider.asked = 0
    np.testing.assert_array_equal(decider.decide(states), answer(states))
    assert decider.asked == 0


def test_new_weights_empty_the_table():
    states = np.arange(30).reshape(10, 3)
    decider = Decider(3, changes=True)
    for reloads, asked in ((0, 10), (0, 10), (1, 20), (1, 20)):
        decider.reloads[0] = reloads
        decider.decide(states)
        assert decider.asked == asked


@pytest.mark.parametrize(("reach", "is_bypassed"), [(100, False), (10_000, True)])
def test_a_full_table_stays_right_and_is_bypassed_if_it_rarely_hits(reach, is_bypassed):
    states = np.random.default_rng(0).integers(reach, size=(1_500_000, 3))
    decider = Decider(3)
    np.testing.assert_array_equal(decider.decide(states), answer(states))
    decider.asked = 0
    decider.decide(states[-300:])
    assert (decider.asked == 300) == is_bypassed
