"""The array layouts in which models come, each converted to one row for each state-action pair.

S is the number of states, A of actions and L of pairs.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from distrcpi.core.errors import InputError
from distrcpi.tabular.inputs import Array, DenseOrSparse, as_array, as_indices, dense
from distrcpi.tabular.pairs import Pairs

MAX_ACTION = 2**31 - 1
_OTHER_LAYOUTS = (
    "For pymdptoolbox's layout, an (S, S) matrix for each action, use TabularMDP.from_mdptoolbox(P, R), or convert a "
    "dense P with P.transpose(1, 0, 2). Stacking the matrices would give another model. "
    "For QuantEcon's state-action pairs, use TabularMDP.from_quantecon(R, Q, beta, s_indices, a_indices)."
)


def by_state(P: DenseOrSparse, R: DenseOrSparse) -> Pairs:
    """P is (S, A, S) or (S·A, S), and R is (S, A)."""
    if _holds_sparse(P) or _holds_sparse(R):
        raise InputError(f"P and R must each be one array, not a list of sparse matrices. {_OTHER_LAYOUTS}")
    transitions = as_array("P", P)
    rewards = as_array("R", R)
    if not _fit_by_state(transitions, rewards):
        shapes = f"{rewards.shape} and {transitions.shape}"
        raise InputError(f"R must be (S, A) and P (S·A, S) or (S, A, S), but they are {shapes}. {_OTHER_LAYOUTS}")
    n_states, n_actions = rewards.shape
    n_rows = n_states * n_actions
    return Pairs(
        first=np.arange(0, n_rows + 1, n_actions),
        action=np.tile(np.arange(n_actions, dtype=np.int32), n_states),
        transitions=sparse.csr_array(transitions.reshape(n_rows, n_states)),
        rewards=dense(rewards).ravel(),
        n_actions=n_actions,
    )


def _fit_by_state(transitions: Array, rewards: Array) -> bool:
    if rewards.ndim != 2 or 0 in rewards.shape:
        return False
    n_states, n_actions = rewards.shape
    return transitions.shape in ((n_states * n_actions, n_states), (n_states, n_actions, n_states))


def by_action(P: DenseOrSparse, R: DenseOrSparse) -> Pairs:
    """pymdptoolbox's layout. P is (A, S, S), and R is (S,), (S, A) or (A, S, S)."""
    transitions = _interleaved("P", P)
    if _holds_matrices(R):
        rewards = _expected_rewards(_interleaved("R", R), transitions)
    else:
        rewards = _rewards_of_pairs(as_array("R", R), transitions)
    return by_state(transitions, rewards)


def _interleaved(name: str, value: Any) -> sparse.csr_array:
    """An (S, S) matrix for each action, as one matrix with row s·A + a."""
    matrices = [as_array(name, matrix) for matrix in value] if _holds_matrices(value) else []
    n_actions = len(matrices)
    n_states = matrices[0].shape[0] if matrices else 0
    if not n_states or any(matrix.shape != (n_states, n_states) for matrix in matrices):
        raise InputError(
            f"{name} must be (A, S, S), or a list with an (S, S) matrix for each action. "
            "For a P that is (S, A, S) or (S·A, S), use TabularMDP.from_arrays(P, R)."
        )
    stacked = sparse.vstack([sparse.csr_array(matrix) for matrix in matrices], format="csr")
    order = np.arange(n_actions * n_states).reshape(n_actions, n_states).T.ravel()
    return stacked[order]


def _shape_by_action(interleaved: sparse.csr_array) -> tuple[int, int, int]:
    """(A, S, S)."""
    n_rows, n_states = interleaved.shape
    return n_rows // n_states, n_states, n_states


def _expected_rewards(rewards: sparse.csr_array, transitions: sparse.csr_array) -> np.ndarray:
    """(S, A), from a reward for each transition."""
    if rewards.shape != transitions.shape:
        raise _wrong_reward_shape(_shape_by_action(rewards), transitions)
    n_actions, n_states, _ = _shape_by_action(transitions)
    return transitions.multiply(rewards).sum(axis=1).reshape(n_states, n_actions)


def _rewards_of_pairs(rewards: Array, transitions: sparse.csr_array) -> Array:
    """(S, A), from that or from a reward for each state."""
    n_actions, n_states, _ = _shape_by_action(transitions)
    if rewards.shape == (n_states,):
        return dense(rewards)[:, None].repeat(n_actions, axis=1)
    if rewards.shape != (n_states, n_actions):
        raise _wrong_reward_shape(rewards.shape, transitions)
    return rewards


def _wrong_reward_shape(shape: tuple[int, ...], transitions: sparse.csr_array) -> InputError:
    return InputError(
        f"R must be (S,), (S, A) or (A, S, S), but it is {shape}, and P is {_shape_by_action(transitions)}."
    )


def by_quantecon(Q: DenseOrSparse, R: DenseOrSparse, s_indices: ArrayLike | None, a_indices: ArrayLike | None) -> Pairs:
    """Either of the forms of QuantEcon's `DiscreteDP`."""
    transitions = as_array("Q", Q)
    rewards = as_array("R", R)
    if s_indices is not None or a_indices is not None:
        return _by_pair(transitions, dense(rewards), s_indices, a_indices)
    if rewards.ndim != 2 or transitions.shape != (*rewards.shape, rewards.shape[0]):
        raise InputError(
            f"R must be (S, A) and Q (S, A, S), but they are {rewards.shape} and {transitions.shape}. R comes first. "
            "For state-action pairs, pass s_indices and a_indices too."
        )
    return by_state(transitions, rewards)


def _by_pair(Q: Array, R: np.ndarray, s_indices: ArrayLike | None, a_indices: ArrayLike | None) -> Pairs:
    """QuantEcon's state-action pairs, in any order. Q is (L, S), and the others are (L,)."""
    if Q.ndim != 2 or R.shape != Q.shape[:1] or 0 in Q.shape:
        raise InputError(f"With state-action pairs, R must be (L,) and Q (L, S), but they are {R.shape} and {Q.shape}.")
    n_pairs, n_states = Q.shape
    state = as_indices("s_indices", s_indices, n_pairs, n_states - 1)
    action = as_indices("a_indices", a_indices, n_pairs, MAX_ACTION)
    n_actions = int(action.max()) + 1
    transitions = sparse.csr_array(Q)
    pair = state * n_actions + action
    if (np.diff(pair) <= 0).any():  # pairs that are in order already are shared, not copied
        order = pair.argsort()
        state = state[order]
        action = action[order]
        transitions = transitions[order]
        R = R[order]
        _require_no_repeats(state, action)
    return Pairs(np.searchsorted(state, np.arange(n_states + 1)), action, transitions, R, n_actions)


def _require_no_repeats(state: np.ndarray, action: np.ndarray) -> None:
    """Of sorted pairs."""
    repeated = (np.diff(state) == 0) & (np.diff(action) == 0)
    if repeated.any():
        row = repeated.argmax()
        raise InputError(f"State {state[row]}, action {action[row]} is listed twice. Keep one of the two.")


def _is_list(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype == object and value.ndim == 1
    return isinstance(value, list | tuple)


def _holds_sparse(value: Any) -> bool:
    return _is_list(value) and any(map(sparse.issparse, value))


def _holds_matrices(value: Any) -> bool:
    if _is_list(value):
        return len(value) > 0 and as_array("Each matrix", value[0]).ndim == 2
    return getattr(value, "ndim", 0) == 3 and not sparse.issparse(value) and len(value) > 0
