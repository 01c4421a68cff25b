"""The array layouts in which models come, each converted to one row for each state-action pair.

S is the number of states, A of actions and L of pairs.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from distrcpi.core.errors import InputError

MAX_ACTION = 2**31 - 1
_OTHER_LAYOUTS = (
    "For pymdptoolbox's layout, an (S, S) matrix for each action, use TabularMDP.from_mdptoolbox(P, R), or convert a "
    "dense P with P.transpose(1, 0, 2). Stacking the matrices would give another model. "
    "For QuantEcon's state-action pairs, use TabularMDP.from_quantecon(R, Q, beta, s_indices, a_indices)."
)


class Pairs(NamedTuple):
    """The fields of `TabularMDP` of the same names."""

    first: np.ndarray
    action: np.ndarray
    transitions: sparse.csr_array
    rewards: np.ndarray
    n_actions: int

    def usable(self, allowed: Any, terminal: Any) -> "Pairs":
        """Without the rows of terminal states, and those that are not allowed or have a reward of -inf."""
        n_states = len(self.first) - 1
        ends = _terminal_mask(terminal, n_states)
        used = self.rewards != -np.inf
        counts = np.diff(self.first)
        if allowed is None and used.all() and counts.all() and not ends.any():
            return self
        state = np.arange(n_states).repeat(counts)
        used &= ~ends[state]
        if allowed is not None:
            used &= _allowed_mask(allowed, (n_states, self.n_actions))[state, self.action]
        counts = np.bincount(state[used], minlength=n_states)
        if (stuck := ~ends & (counts == 0)).any():
            raise InputError(
                f"No action is allowed in state {stuck.argmax()}. If it is terminal, list it in terminal=."
            )
        if used.all():
            return self
        rows = np.flatnonzero(used)
        first = np.concatenate([[0], counts.cumsum()])
        return Pairs(first, self.action[rows], self.transitions[rows], self.rewards[rows], self.n_actions)


def by_state(P: Any, R: Any) -> Pairs:
    """P is (S, A, S) or (S·A, S), and R is (S, A)."""
    if _holds_sparse(P) or _holds_sparse(R):
        raise InputError(f"P and R must each be one array, not a list of sparse matrices. {_OTHER_LAYOUTS}")
    P, R = _array("P", P), _array("R", R)
    n_states, n_actions = R.shape if R.ndim == 2 else (0, 0)
    n_rows = n_states * n_actions
    if not n_rows or P.shape not in ((n_rows, n_states), (n_states, n_actions, n_states)):
        raise InputError(
            f"R must be (S, A) and P (S·A, S) or (S, A, S), but they are {R.shape} and {P.shape}. {_OTHER_LAYOUTS}"
        )
    first = np.arange(0, n_rows + 1, n_actions)
    action = np.tile(np.arange(n_actions, dtype=np.int32), n_states)
    return Pairs(first, action, sparse.csr_array(P.reshape(n_rows, n_states)), _dense(R).ravel(), n_actions)


def by_action(P: Any, R: Any) -> Pairs:
    """pymdptoolbox's layout. P is (A, S, S), and R is (S,), (S, A) or (A, S, S)."""
    matrix, shape = _interleaved("P", P)
    n_actions, n_states, _ = shape
    if not _holds_matrices(R):
        R = _array("R", R)
        if R.shape == (n_states,):
            return by_state(matrix, _dense(R)[:, None].repeat(n_actions, axis=1))
        if R.shape == (n_states, n_actions):
            return by_state(matrix, R)
        reward_shape = R.shape
    else:
        rewards, reward_shape = _interleaved("R", R)
        if reward_shape == shape:
            return by_state(matrix, matrix.multiply(rewards).sum(axis=1).reshape(n_states, n_actions))
    raise InputError(f"R must be (S,), (S, A) or (A, S, S), but it is {reward_shape}, and P is {shape}.")


def by_pair(Q: Any, R: Any, s_indices: Any, a_indices: Any) -> Pairs:
    """QuantEcon's state-action pairs, in any order. Q is (L, S), and the others are (L,)."""
    Q, R = _array("Q", Q), _dense(_array("R", R))
    if Q.ndim != 2 or R.shape != Q.shape[:1] or 0 in Q.shape:
        raise InputError(f"With state-action pairs, R must be (L,) and Q (L, S), but they are {R.shape} and {Q.shape}.")
    n_pairs, n_states = Q.shape
    state = _indices("s_indices", s_indices, n_pairs, n_states - 1)
    action = _indices("a_indices", a_indices, n_pairs, MAX_ACTION)
    n_actions, matrix = int(action.max()) + 1, sparse.csr_array(Q)
    keys = state * n_actions + action
    if (np.diff(keys) <= 0).any():
        order = keys.argsort()
        state, action, matrix, R = state[order], action[order], matrix[order], R[order]
        if (repeated := np.diff(keys[order]) == 0).any():
            row = repeated.argmax()
            raise InputError(f"State {state[row]}, action {action[row]} is listed twice. Keep one of the two.")
    return Pairs(np.searchsorted(state, np.arange(n_states + 1)), action, matrix, R, n_actions)


def by_quantecon(Q: Any, R: Any, s_indices: Any, a_indices: Any) -> Pairs:
    """Either of the forms of QuantEcon's `DiscreteDP`."""
    if s_indices is not None or a_indices is not None:
        return by_pair(Q, R, s_indices, a_indices)
    Q, R = _array("Q", Q), _array("R", R)
    if R.ndim != 2 or Q.shape != (*R.shape, R.shape[0]):
        raise InputError(
            f"R must be (S, A) and Q (S, A, S), but they are {R.shape} and {Q.shape}. R comes first. "
            "For state-action pairs, pass s_indices and a_indices too."
        )
    return by_state(Q, R)


def numbers(name: str, value: Any) -> np.ndarray:
    """A user's numbers as a dense array of floats."""
    try:
        array = np.asarray(value)
        if array.dtype.kind in "cmMV":
            raise TypeError(f"its type is {array.dtype}")
        return array.astype(float, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be real numbers, in rows of equal length: {error}") from None


def _array(name: str, value: Any) -> Any:
    """Floats, dense or sparse as they were given."""
    if not sparse.issparse(value):
        return numbers(name, value)
    if value.dtype.kind == "c":
        raise InputError(f"{name} must be real numbers, but its type is {value.dtype}.")
    if value.ndim != 2:
        return value.astype(float)
    matrix = sparse.csr_array(value, dtype=float)
    try:
        matrix.check_format()  # the solvers' kernels check no bounds
    except ValueError as error:
        raise InputError(f"{name} is not a valid sparse matrix: {error}.") from None
    return matrix


def _dense(array: Any) -> np.ndarray:
    return array.toarray() if sparse.issparse(array) else array


def _is_list(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype == object and value.ndim == 1
    return isinstance(value, list | tuple)


def _holds_sparse(value: Any) -> bool:
    return _is_list(value) and any(map(sparse.issparse, value))


def _holds_matrices(value: Any) -> bool:
    if _is_list(value):
        return len(value) > 0 and _array("Each matrix", value[0]).ndim == 2
    return getattr(value, "ndim", 0) == 3 and not sparse.issparse(value) and len(value) > 0


def _interleaved(name: str, value: Any) -> tuple[sparse.csr_array, tuple[int, int, int]]:
    """An (S, S) matrix for each action as one matrix with row s·A + a, and the shape (A, S, S)."""
    matrices = [_array(name, matrix) for matrix in value] if _holds_matrices(value) else []
    n_actions = len(matrices)
    n_states = matrices[0].shape[0] if matrices else 0
    if not n_states or any(matrix.shape != (n_states, n_states) for matrix in matrices):
        raise InputError(
            f"{name} must be (A, S, S), or a list with an (S, S) matrix for each action. "
            "For a P that is (S, A, S) or (S·A, S), use TabularMDP.from_arrays(P, R)."
        )
    stacked = sparse.vstack([sparse.csr_array(matrix) for matrix in matrices], format="csr")
    order = np.arange(n_actions * n_states).reshape(n_actions, n_states).T.ravel()
    return stacked[order], (n_actions, n_states, n_states)


def _indices(name: str, value: Any, count: int, highest: int) -> np.ndarray:
    array = numbers(name, value)
    if array.shape != (count,) or not _are_whole(array, 0, highest):
        raise InputError(f"{name} must be {count:,} whole numbers from 0 to {highest:,}, one for each reward.")
    return array.astype(np.int64)


def _are_whole(array: np.ndarray, lowest: int, highest: int) -> bool:
    return bool(((array >= lowest) & (array <= highest) & (array == np.floor(array))).all())


def _allowed_mask(allowed: Any, shape: tuple[int, int]) -> np.ndarray:
    mask = _dense(_array("allowed", allowed))
    if mask.shape != shape:
        raise InputError(f"allowed must have the shape (S, A), {shape}, not {mask.shape}.")
    if not _are_whole(mask, 0, 1):
        raise InputError("allowed must hold True or False for each state and action, not action numbers.")
    return mask == 1


def _terminal_mask(terminal: Any, n_states: int) -> np.ndarray:
    """From state numbers, or from a boolean for each state."""
    if terminal is None:
        terminal = ()
    if isinstance(terminal, set | frozenset):
        terminal = list(terminal)
    listed = numbers("terminal", terminal).ravel()
    if len(listed) and np.asarray(terminal).dtype == bool:
        if len(listed) != n_states:
            raise InputError(f"terminal has {len(listed):,} booleans, but there are {n_states:,} states.")
        return listed == 1
    if _are_whole(listed, 0, 1) and (len(listed) == n_states or len(listed) > 2):
        raise InputError(
            "terminal holds only 0 and 1, which may be state numbers or a mark for each state. Give marks as "
            "booleans, as in np.array(terminal, bool), or list each terminal state's number once."
        )
    if not _are_whole(listed, -n_states, n_states - 1):
        raise InputError(f"terminal must list states from 0 to {n_states - 1:,}, or have a boolean for each state.")
    mask = np.zeros(n_states, bool)
    mask[listed.astype(np.int64)] = True
    return mask
