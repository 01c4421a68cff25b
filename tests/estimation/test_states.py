import numpy as np

from distrcpi.estimation.states import distinct


def test_repeated_states_merge_with_their_counts():
    states = np.random.default_rng(0).integers(-2, 3, (500, 3))
    for found, expected in zip(distinct(states), np.unique(states, axis=0, return_counts=True), strict=True):
        np.testing.assert_array_equal(found, expected)
