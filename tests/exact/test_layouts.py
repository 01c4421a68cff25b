"""Each library's layout of one small machine, against values from dense algebra."""

import multiprocessing

import numpy as np
import pytest
from scipy import sparse

from distrcpi import InputError, TabularMDP, solve

P = np.array([[[0.7, 0.3, 0], [0, 0.6, 0.4], [0, 0, 1]], [[0.9, 0.1, 0], [0.8, 0.2, 0], [0.5, 0.3, 0.2]]])
R = np.array([[5.0, 1], [2, 0], [-4, -6]])
ON_ARRIVAL = np.arange(18.0).reshape(2, 3, 3) % 7


def optimum(P, R):
    """Of (A, S, S) transitions and (S, A) rewards, at a discount of 0.9."""
    values = np.zeros(len(R))
    for _ in range(400):
        values = (R.T + 0.9 * P @ values).max(axis=0)
    return pytest.approx(values, abs=1e-6)


def as_sparse(matrices):
    return [sparse.csr_matrix(matrix) for matrix in matrices]


@pytest.mark.parametrize("transitions", [P, P.tolist(), as_sparse(P), np.array(as_sparse(P), object)])
@pytest.mark.parametrize(
    ("rewards", "expected"),
    [
        (R, R),
        (sparse.csr_matrix(R), R),
        (R[:, 0], R[:, [0, 0]]),
        (ON_ARRIVAL, (P * ON_ARRIVAL).sum(axis=2).T),
        (as_sparse(ON_ARRIVAL), (P * ON_ARRIVAL).sum(axis=2).T),
    ],
)
def test_the_layouts_of_pymdptoolbox(transitions, rewards, expected):
    assert solve(TabularMDP.from_mdptoolbox(transitions, rewards, 0.9)).values == optimum(P, expected)


def test_as_many_actions_as_states():
    square, rewards = np.concatenate([P, np.eye(3)[None]]), np.column_stack([R, [3, 3, 3]])
    assert solve(TabularMDP.from_mdptoolbox(square, rewards, 0.9)).values == optimum(square, rewards)


@pytest.mark.parametrize("form", [np.array, sparse.coo_array])
def test_the_layouts_of_quantecon(form):
    barred = np.where([[0, 0], [1, 0], [0, 0]], -np.inf, R)
    states, actions = np.array([2, 0, 1, 2, 0]), np.array([1, 1, 1, 0, 0])
    pairs = TabularMDP.from_quantecon(R[states, actions], form(P[actions, states]), 0.9, states, actions)
    product = TabularMDP.from_quantecon(barred, P.transpose(1, 0, 2), 0.9)
    for mdp in (pairs, product):
        assert solve(mdp).values == optimum(P, barred)
        assert solve(mdp).policy.tolist() == [0, 1, 1]


@pytest.mark.parametrize("arrays", [(P, R), (as_sparse(P), R), (P, R[:, 0]), (P, ON_ARRIVAL)])
def test_from_arrays_names_the_way_in_for_another_layout(arrays):
    with pytest.raises(InputError, match=r"from_mdptoolbox.*transpose\(1, 0, 2\).*from_quantecon"):
        TabularMDP.from_arrays(*arrays)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: TabularMDP.from_mdptoolbox(P.transpose(1, 0, 2), R), "use TabularMDP.from_arrays"),
        (lambda: TabularMDP.from_mdptoolbox(P, R.T), r"R must be \(S,\), \(S, A\)"),
        (lambda: TabularMDP.from_quantecon(R[:, 0], P[0], 0.9), "pass s_indices and a_indices"),
        (lambda: TabularMDP.from_quantecon(R[:, 0], P[0], 0.9, [0, 1, 1], [0, 0, 0]), "listed twice"),
        (lambda: TabularMDP.from_quantecon(R[:, 0], P[0], 0.9, [1, 2, 3], [0, 0, 0]), "from 0 to 2"),
        (lambda: TabularMDP.from_quantecon(R[:, 0], P[0], 0.9, [0, 0, 1], [0, 1, 0]), "No action .* state 2"),
        (lambda: TabularMDP.from_arrays(sparse.csr_array(([1.0], [5], [0, 1]), (1, 1)), [[1]]), "not a valid sparse"),
        (lambda: solve(TabularMDP.from_arrays([[1]], [[1e308]])), "Scale the rewards down"),
        (lambda: TabularMDP.from_arrays([[1]], [[1]], average_reward="no"), "true or false"),
        (lambda: TabularMDP.from_arrays([[1], [1]], [[1, 2]], allowed=[[1, 2]]), "not action numbers"),
    ],
)
def test_what_fits_no_layout_is_refused(build, cause):
    with pytest.raises(InputError, match=cause):
        build()


def test_a_sparse_matrix_is_shared_and_rewards_may_be_sparse():
    matrix = sparse.csr_array(P.transpose(1, 0, 2).reshape(6, 3))
    mdp = TabularMDP.from_arrays(matrix, sparse.csr_matrix(R), discount=0.9)
    assert np.shares_memory(mdp.transitions.data, matrix.data)
    assert solve(mdp).values == optimum(P, R)


def chain(terminal):
    return TabularMDP.from_arrays(np.eye(3)[[1, 2, 2]], np.ones((3, 1)), terminal=terminal, discount=0.9)


@pytest.mark.parametrize(
    ("terminal", "values"),
    [
        *((form, [1.9, 1, 0]) for form in ([False, False, True], [2], 2, [-1], {2})),
        ((1, 2), [1, 0, 0]),
        ([0, 1], [0, 0, 10]),
    ],
)
def test_terminal_states_are_listed_or_marked(terminal, values):
    assert solve(chain(terminal)).values == pytest.approx(values, abs=1e-6)


@pytest.mark.parametrize(
    ("terminal", "cause"),
    [([0, 0, 1], "as booleans"), (np.eye(3)[2], "as booleans"), ([True], "3 states"), ([3], "0 to 2"), (1.5, "0 to 2")],
)
def test_unclear_terminal_states_are_refused(terminal, cause):
    with pytest.raises(InputError, match=cause):
        chain(terminal)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_solve_what_its_parent_did(monkeypatch):
    monkeypatch.setattr("distrcpi.tabular.threads._WORTH_A_THREAD", 1)
    monkeypatch.setattr("distrcpi.tabular.threads.usable_cpus", lambda: 2)
    mdp = TabularMDP.from_mdptoolbox(P, R, 0.9)
    assert solve(mdp).values == optimum(P, R)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(solve, [mdp]).get(timeout=60).values == optimum(P, R)
