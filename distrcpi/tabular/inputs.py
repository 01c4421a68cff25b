"""A user's numbers as arrays, or an `InputError` that says what is wrong with them."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from distrcpi.core.errors import InputError

ROUNDING = 1e-6
"""How far from 1 probabilities may sum. They are then scaled to 1."""

type Array = np.ndarray | sparse.sparray
type DenseOrSparse = ArrayLike | sparse.sparray | sparse.spmatrix


def as_floats(name: str, value: object) -> np.ndarray:
    try:
        array = np.asarray(value)
        if array.dtype.kind in "cmMV":  # complex numbers, times and records, which would convert silently
            raise TypeError(f"its type is {array.dtype}")
        return array.astype(float, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be real numbers, in rows of equal length: {error}") from None


def as_array(name: str, value: DenseOrSparse) -> Array:
    """Floats, dense or sparse as they were given."""
    return _as_sparse_floats(name, value) if sparse.issparse(value) else as_floats(name, value)


def _as_sparse_floats(name: str, value: sparse.sparray) -> sparse.sparray:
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


def dense(array: Array) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.toarray()


def as_indices(name: str, value: ArrayLike | None, count: int, highest: int) -> np.ndarray:
    array = as_floats(name, value)
    if array.shape != (count,) or not _are_whole(array, 0, highest):
        raise InputError(f"{name} must be {count:,} whole numbers from 0 to {highest:,}, one for each reward.")
    return array.astype(np.int64)


def as_start(start: ArrayLike, n_states: int) -> np.ndarray:
    """A probability for each state, from those or from a state number."""
    probabilities = as_floats("start", start)
    if probabilities.ndim == 0:
        probabilities = (np.arange(n_states) == probabilities).astype(float)
    if probabilities.shape != (n_states,) or not _is_distribution(probabilities):
        raise InputError(f"start must be a state, or {n_states} probabilities that sum to 1.")
    return probabilities / probabilities.sum()


def as_allowed(allowed: DenseOrSparse, shape: tuple[int, int]) -> np.ndarray:
    mask = dense(as_array("allowed", allowed))
    if mask.shape != shape:
        raise InputError(f"allowed must have the shape (S, A), {shape}, not {mask.shape}.")
    if not _are_whole(mask, 0, 1):
        raise InputError("allowed must hold True or False for each state and action, not action numbers.")
    return mask == 1


def as_terminal(terminal: ArrayLike | set[int] | None, n_states: int) -> np.ndarray:
    """A boolean for each state, from those or from state numbers."""
    if terminal is None:
        terminal = ()
    if isinstance(terminal, set | frozenset):
        terminal = list(terminal)
    listed = as_floats("terminal", terminal).ravel()
    are_booleans = len(listed) > 0 and np.asarray(terminal).dtype == bool
    if not are_booleans:
        return _terminal_from_numbers(listed, n_states)
    if len(listed) != n_states:
        raise InputError(f"terminal has {len(listed):,} booleans, but there are {n_states:,} states.")
    return listed == 1


def _terminal_from_numbers(numbers: np.ndarray, n_states: int) -> np.ndarray:
    if _are_whole(numbers, 0, 1) and (len(numbers) == n_states or len(numbers) > 2):
        raise InputError(
            "terminal holds only 0 and 1, which may be state numbers or a mark for each state. Give marks as "
            "booleans, as in np.array(terminal, bool), or list each terminal state's number once."
        )
    if not _are_whole(numbers, -n_states, n_states - 1):
        raise InputError(f"terminal must list states from 0 to {n_states - 1:,}, or have a boolean for each state.")
    is_terminal = np.zeros(n_states, bool)
    is_terminal[numbers.astype(np.int64)] = True
    return is_terminal


def _are_whole(array: np.ndarray, lowest: int, highest: int) -> bool:
    return bool(((array >= lowest) & (array <= highest) & (array == np.floor(array))).all())


def _is_distribution(probabilities: np.ndarray) -> bool:
    return probabilities.min() >= 0 and abs(probabilities.sum() - 1) <= ROUNDING
