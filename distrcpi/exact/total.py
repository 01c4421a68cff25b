"""Total reward, with a discount of 1.

Policy iteration starts from a policy that surely ends, and switches only for a real gain. It then keeps
ending surely, unless some cycle earns without limit. Idling for ever at no reward counts as ending.
The bound is the Bellman residual times the policy's longest expected episode.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from distrcpi.core.errors import InputError
from distrcpi.exact.bellman import backup, chain_of, linear_solve
from distrcpi.exact.iteration import EPSILON, Answer, Trace
from distrcpi.tabular.mdp import TabularMDP

_MAX_SWEEPS = 200_000


def solve_total(mdp: TabularMDP, method: str, tolerance: float, rows: np.ndarray | None, trace: Trace) -> Answer:
    if method != "value-iteration":
        return _policy_iteration(mdp, rows, trace)
    # Undiscounted sweeps have no bound of their own, so they are measured against the policy's true values.
    exact, values = _policy_iteration(mdp, None, lambda *step: None), np.zeros(mdp.n_states)
    for step in range(1, _MAX_SWEEPS):
        before, (values, rows) = values, backup(mdp, values, 1.0)
        trace(step, values, rows)
        if (distance := float(np.abs(values - exact.values).max())) <= max(tolerance - exact.bound, exact.bound):
            return Answer(values, exact.rows, distance + exact.bound, step)
        if np.array_equal(before, values):
            break
    raise InputError("Without a discount, value iteration does not reach this model's values. Use the default method.")


def _policy_iteration(mdp: TabularMDP, given: np.ndarray | None, trace: Trace) -> Answer:
    idle = _idle_rows(mdp)
    rows, trapped = _ending_policy(mdp, np.arange(len(mdp.action)), mdp.terminal | (idle >= 0))
    if trapped.any():
        raise InputError(
            f"From state {mdp.name(trapped.argmax())!r} the episode never ends and the rewards never stop, so there is "
            "no total reward. Use a discount below 1, or average reward."
        )
    if given is not None and not _is_trapped(mdp, given).any() and (idle < 0).all():
        rows = given
    for step in range(1, 10 * mdp.n_states + 100):
        matrix, rewards = chain_of(mdp, rows)
        values = linear_solve(matrix, 1.0, False, rewards, 1e-13)
        trace(step, values, np.where(rows < 0, idle, rows))
        residual = float(np.abs(rewards + matrix @ values - values).max()) + 8 * EPSILON * float(np.abs(values).max())
        best, better = backup(mdp, values, 1.0, rows, 1000 * residual)
        better[(rows < 0) & (best <= 1000 * residual)] = -1
        if np.array_equal(better, rows):
            break
        rows = better
        if (trapped := _is_trapped(mdp, rows)).any():
            raise InputError(
                f"From state {mdp.name(trapped.argmax())!r} a policy earns for ever, so the total reward is infinite. "
                "Use a discount below 1, or average reward."
            )
    longest = linear_solve(matrix, 1.0, False, np.ones(mdp.n_states), 1e-6).max()
    return Answer(
        values,
        np.where(rows < 0, idle, rows),
        (residual + float((best - values).max(initial=0))) * 1.01 * longest,
        step,
    )


def _idle_rows(mdp: TabularMDP) -> np.ndarray:
    """For each state, a row from which it can go on for ever at no reward, or -1."""
    free, owner = np.flatnonzero(mdp.rewards == 0), mdp.state_of_row
    arrivals, usable = mdp.transitions[free].T.tocsr(), np.ones(len(free), bool)
    arrivals.eliminate_zeros()
    left = np.bincount(owner[free], minlength=mdp.n_states)
    ruled_out = np.flatnonzero((left == 0) & ~mdp.terminal)
    while len(ruled_out):
        spoilt = np.unique(arrivals[ruled_out].indices)
        spoilt = spoilt[usable[spoilt]]
        usable[spoilt] = False
        states, losses = np.unique(owner[free[spoilt]], return_counts=True)
        left[states] -= losses
        ruled_out = states[left[states] == 0]
    rows = np.full(mdp.n_states, -1)
    rows[owner[free[usable]]] = free[usable]
    return rows


def _is_trapped(mdp: TabularMDP, rows: np.ndarray) -> np.ndarray:
    return _ending_policy(mdp, rows[rows >= 0], rows < 0)[1]


def _ending_policy(mdp: TabularMDP, rows: np.ndarray, stopped: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A policy among `rows` that always has a chance to come closer to the end; and the states where none has.

    It searches backwards from the end, in a graph with a node for each state and each row.
    """
    n, end = mdp.n_states, mdp.n_states + len(rows)
    row, successor = mdp.transitions[rows].nonzero()
    exits = np.concatenate([np.flatnonzero(stopped), n + np.flatnonzero(mdp.ending[rows])])
    sources = np.concatenate([successor, n + np.arange(len(rows)), np.full(len(exits), end)])
    targets = np.concatenate([n + row, mdp.state_of_row[rows], exits])
    graph = sparse.csr_array((np.ones(len(sources), bool), (sources, targets)), (end + 1,) * 2)
    through = csgraph.breadth_first_order(graph, end)[1][:n]
    return np.append(rows, -1)[np.where(through < 0, end, through) - n], through < 0
