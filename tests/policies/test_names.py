"""A table's policy, asked by name and by number."""

import pytest

import distrcpi
from distrcpi import InputError, TabularMDP


def ring(states, actions):
    """The second action pays, except in the second state."""
    rows = [
        (state, action, states[(i + 1) % 3], 1.0, float((k == 1) != (i == 1)))
        for i, state in enumerate(states)
        for k, action in enumerate(actions)
    ]
    return TabularMDP.from_transitions(rows, discount=0.9)


def trained(table, **options):
    return distrcpi.train(table, workers=1, iterations=2, budget=4, **options).policy


@pytest.mark.parametrize(
    ("states", "actions"), [((1, 2, 3), (1, 2)), ((0, 1, 2), (1, 0)), ("abc", (5, 10)), ("102", ("stay", "go"))]
)
def test_numbers_that_could_be_names_are_refused(states, actions, tmp_path):
    table = ring(states, actions)
    for policy in (trained(table, out=tmp_path), distrcpi.load_policy(tmp_path, table)):
        assert [policy.action(state) for state in states] == [actions[1], actions[0], actions[1]]
        assert distrcpi.exact.optimality_gap(table, policy).gap < 1e-5
        with pytest.raises(InputError, match=r"policy\.action\(name\)"):
            policy(1)
        with pytest.raises(InputError, match=r"policy\.action\(name\)"):
            policy.predict([1, 2])


@pytest.mark.parametrize(("states", "actions"), [("abc", ("stay", "go")), (range(3), range(2)), ("012", "01")])
def test_numbers_hold_where_they_are_clear(states, actions, tmp_path):
    table = ring(states, actions)
    for policy in (trained(table, out=tmp_path), distrcpi.load_policy(tmp_path, table)):
        assert [policy(0), policy([1]), *policy.predict([1, 2])] == [1, 0, 0, 1]
        assert policy.action(states[1]) == actions[0]
        with pytest.raises(InputError, match="numbered from 0 to 2"):
            policy(3)


def test_names_are_as_a_solution_takes_and_gives_them():
    policy = trained("race-car")
    assert policy.action("overheated") is None
    with pytest.raises(InputError, match="not a reachable state"):
        policy.action(0)
    with pytest.raises(InputError, match=r"policy\.action\('cool'\)"):
        policy("cool")
    assert distrcpi.solve(ring("102", "ab")).action(0) == "a"  # as a CSV file's numbers are text


def test_a_policy_is_refused_on_a_table_in_another_order():
    policy = trained(ring("abc", "xy"))
    with pytest.raises(InputError, match="another order"):
        distrcpi.exact.evaluate_policy(ring("bca", "xy"), policy)
