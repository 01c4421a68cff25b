"""The default solver against QuantEcon's modified policy iteration (its best k of 5, 20, 50 and 100).

100,000 states, 10 actions, 10 successors, discount 0.99, error 1e-6. Building the model is timed on both sides."""

import tracemalloc
from functools import partial

import numpy as np
from benchmarks.timing import timed
from scipy import sparse

import distrcpi

S, A, SUCCESSORS, DISCOUNT = 100_000, 10, 10, 0.99


def make(neighbouring: bool) -> tuple[sparse.csr_matrix, np.ndarray]:
    rng, shape = np.random.default_rng(1), (S * A, SUCCESSORS)
    near = (np.arange(S).repeat(A)[:, None] + rng.integers(-10, 11, shape)) % S
    columns, chances = near if neighbouring else rng.integers(S, size=shape), rng.dirichlet(np.ones(SUCCESSORS), S * A)
    P = sparse.csr_matrix((chances.ravel(), columns.ravel(), np.arange(S * A + 1) * SUCCESSORS), (S * A, S))
    P.sum_duplicates()
    return P, rng.random((S, A))


def ours(P: sparse.csr_matrix, R: np.ndarray) -> np.ndarray:
    return distrcpi.solve(distrcpi.TabularMDP.from_arrays(P, R), DISCOUNT).values


def theirs(P: sparse.csr_matrix, R: np.ndarray, k: int) -> np.ndarray:
    from quantecon.markov import DiscreteDP

    problem = DiscreteDP(R.ravel(), P, DISCOUNT, np.arange(S).repeat(A), np.tile(np.arange(A), S))
    return problem.solve("modified_policy_iteration", epsilon=2e-6, max_iter=10_000, k=k).v


def main() -> None:
    for name in ("scattered", "neighbouring"):
        P, R = make(name == "neighbouring")
        values, seconds = timed(partial(ours, P, R), 3)
        runs = {k: timed(partial(theirs, P, R, k), 2) for k in (5, 20, 50, 100)}
        k = min(runs, key=lambda k: runs[k][1])
        tracemalloc.start()
        ours(P, R)
        extra = tracemalloc.get_traced_memory()[1] / (P.data.nbytes + P.indices.nbytes + P.indptr.nbytes + R.nbytes)
        tracemalloc.stop()
        print(
            f"{name}: distrcpi {seconds:.2f} s, QuantEcon {runs[k][1]:.2f} s (k={k}; k=20: {runs[20][1]:.2f} s),",
            f"ratio {runs[k][1] / seconds:.1f}; values within {np.abs(values - runs[k][0]).max():.0e};",
            f"peak memory {1 + extra:.2f} times the model's",
        )
