"""The Bellman operator and the evaluation of a fixed policy.

    Q(s, a) = R(s, a) + γ Σ P(s' | s, a) V(s')        (TV)(s) = max over a of Q(s, a)

A policy is held as the row that it takes in each state, or -1 for stopping with value 0.
"""

import numpy as np
from scipy import sparse

from distrcpi.compiler import kernel
from distrcpi.tabular.mdp import TabularMDP
from distrcpi.tabular.threads import in_parts, product


def row_values(mdp: TabularMDP, values: np.ndarray, discount: float) -> np.ndarray:
    return mdp.rewards + discount * product(mdp.transitions, values)


class Ceilings:
    """An upper bound on each row's Q, `last[row] + rise`, by which a backup skips rows that cannot win."""

    def __init__(self, mdp: TabularMDP) -> None:
        self.last, self.rise, self._values = mdp.rewards.copy(), 0.0, np.zeros(mdp.n_states)

    def moved_to(self, values: np.ndarray, discount: float, ends: bool) -> "Ceilings":
        self.rise += discount * float((values - self._values).max(initial=0.0 if ends else -np.inf))
        self._values = values.copy()
        return self


def backup(
    mdp: TabularMDP,
    values: np.ndarray,
    discount: float,
    held: np.ndarray | None = None,
    margin: float = 0.0,
    ceilings: Ceilings | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """TV and a greedy policy, which keeps the `held` row unless another is better by more than `margin`."""
    matrix, best = mdp.transitions, np.zeros(mdp.n_states)
    rows = np.full(mdp.n_states, -1) if held is None else held.copy()
    ceilings = ceilings or Ceilings(mdp).moved_to(values, discount, True)
    tables = mdp.first, matrix.indptr, matrix.indices, matrix.data, mdp.rewards
    in_parts(
        _backup,
        mdp.n_states,
        matrix.nnz,
        tables,
        values,
        float(discount),
        margin,
        ceilings.last,
        ceilings.rise,
        best,
        rows,
    )
    return best, rows


@kernel
def _backup(
    low: int,
    high: int,
    tables: tuple[np.ndarray, ...],
    values: np.ndarray,
    discount: float,
    margin: float,
    last: np.ndarray,
    rise: float,
    best: np.ndarray,
    rows: np.ndarray,
) -> None:
    first, slack = tables[0], margin + 1e-12 * abs(rise)
    for s in range(low, high):
        if first[s] == first[s + 1]:
            continue
        winner = rows[s]
        if winner < 0:
            winner = first[s]
            for row in range(first[s], first[s + 1]):
                winner = row if last[row] > last[winner] else winner
        top = held = _q(tables, values, discount, winner)
        start, last[winner] = winner, top - rise
        for row in range(first[s], first[s + 1]):
            if row != start and last[row] + rise + slack > top:
                q = _q(tables, values, discount, row)
                last[row] = q - rise
                if q > top:
                    top, winner = q, row
        best[s], rows[s] = top, winner if top > held + margin else start


@kernel
def _q(tables: tuple[np.ndarray, ...], values: np.ndarray, discount: float, row: int) -> float:
    _, row_start, successor, chance, rewards = tables
    ahead = 0.0
    for entry in range(np.uint64(row_start[row]), np.uint64(row_start[row + 1])):
        ahead += chance[entry] * values[np.uint64(successor[entry])]
    return rewards[row] + discount * ahead


def chain_of(mdp: TabularMDP, rows: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """A policy's (states, states) transitions, and its rewards."""
    source, acting = mdp.transitions, rows >= 0
    starts = np.zeros(len(rows) + 1, source.indptr.dtype)
    np.cumsum((source.indptr[rows + 1] - source.indptr[rows]) * acting, out=starts[1:])
    successor, chance = np.empty(starts[-1], source.indices.dtype), np.empty(starts[-1])
    in_parts(
        _gather, len(rows), len(chance), source.indptr, source.indices, source.data, rows, starts, successor, chance
    )
    rewards = np.zeros(len(rows))
    rewards[acting] = mdp.rewards[rows[acting]]
    return sparse.csr_array((chance, successor, starts), (len(rows),) * 2), rewards


@kernel
def _gather(
    low: int,
    high: int,
    row_start: np.ndarray,
    all_successors: np.ndarray,
    all_chances: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    successor: np.ndarray,
    chance: np.ndarray,
) -> None:
    for s in range(low, high):
        source = np.uint64(row_start[rows[s]])
        for entry in range(np.uint64(starts[s]), np.uint64(starts[s + 1])):
            successor[entry], chance[entry] = all_successors[source], all_chances[source]
            source += np.uint64(1)


def linear_solve(
    matrix: sparse.csr_array, discount: float, average: bool, right: np.ndarray, accuracy: float
) -> np.ndarray:
    """x with (I − γP)x = `right`, to a residual of `accuracy` times it. Average reward adds x[0] on the left.

    Small or narrow systems are factorised. Others, whose factors can fill in, go to BiCGSTAB, and are
    factorised only if that fails, as it does on long paths.
    """
    from scipy.sparse import linalg

    n = len(right)
    if n > 20_000 or n * int(np.abs(np.subtract(*matrix.nonzero())).max(initial=0)) ** 2 > 5e7:

        def apply(x: np.ndarray) -> np.ndarray:
            result = product(matrix, x)
            result *= -discount
            result += x
            return result + x[0] if average else result

        with np.errstate(all="ignore"):
            x, _ = linalg.bicgstab(linalg.LinearOperator((n, n), apply, dtype=float), right, rtol=accuracy, maxiter=400)
            if np.linalg.norm(apply(x) - right) <= max(100 * accuracy, 1e-9) * np.linalg.norm(right):
                return x
    system = sparse.eye_array(n, format="csr") - discount * matrix
    if average:
        system = system + sparse.csr_array((np.ones(n), np.zeros(n, int), np.arange(n + 1)), (n, n))
    return linalg.spsolve(system.tocsc(), right)
