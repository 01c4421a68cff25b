"""The Markov chain that a fixed policy makes of a table."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from distrcpi.compiler import kernel
from distrcpi.tabular.mdp import TabularMDP
from distrcpi.tabular.threads import Csr, in_parts, product


class Chain(NamedTuple):
    transitions: sparse.csr_array
    """(states, states)."""
    rewards: np.ndarray

    def residual(self, values: np.ndarray, discount: float) -> np.ndarray:
        """R + γPV − V, which is 0 for the policy's true values."""
        return self.rewards + discount * product(self.transitions, values) - values


def chain_of(mdp: TabularMDP, rows: np.ndarray) -> Chain:
    acts = rows >= 0
    rewards = np.zeros(len(rows))
    rewards[acts] = mdp.rewards[rows[acts]]
    return Chain(_transitions_of(mdp.transitions, rows), rewards)


def _transitions_of(matrix: sparse.csr_array, rows: np.ndarray) -> sparse.csr_array:
    """`matrix[rows]`, in which -1 gives an empty row."""
    n_states = len(rows)
    lengths = np.where(rows >= 0, matrix.indptr[rows + 1] - matrix.indptr[rows], 0)
    indptr = np.zeros(n_states + 1, matrix.indptr.dtype)
    np.cumsum(lengths, out=indptr[1:])
    n_entries = int(indptr[-1])
    source = Csr.of(matrix)
    target = Csr(np.empty(n_entries), np.empty(n_entries, matrix.indices.dtype), indptr)
    in_parts(_copy_rows, n_states, n_entries, source, rows, target)
    return sparse.csr_array(tuple(target), (n_states, n_states))


@kernel
def _copy_rows(low: int, high: int, source: Csr, rows: np.ndarray, target: Csr) -> None:
    source_data, source_indices, source_indptr = source
    data, indices, indptr = target
    for state in range(low, high):
        source_entry = np.uint64(source_indptr[rows[state]])
        for entry in range(np.uint64(indptr[state]), np.uint64(indptr[state + 1])):
            indices[entry] = source_indices[source_entry]
            data[entry] = source_data[source_entry]
            source_entry += np.uint64(1)
