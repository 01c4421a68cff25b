"""From which states an episode can end, or idle for ever at no reward. These are searches of the table's graph."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from distrcpi.tabular.mdp import TabularMDP


class EndingPolicy(NamedTuple):
    rows: np.ndarray
    """Each can bring the episode closer to its end. It is -1 in a state that stops, or never ends."""
    never_ends: np.ndarray
    """Marks the states that have no such row, and do not stop."""


def ending_policy(mdp: TabularMDP, candidates: np.ndarray, stops: np.ndarray) -> EndingPolicy:
    """A policy among the candidate rows, found by searching backwards from the end. `stops` marks states."""
    graph = _backward_graph(mdp, candidates, stops)
    end_node = mdp.n_states + len(candidates)
    _, predecessors = csgraph.breadth_first_order(graph, end_node)
    reached_from = predecessors[: mdp.n_states]
    unreached = reached_from < 0
    acts = ~unreached & (reached_from != end_node)
    rows = np.full(mdp.n_states, -1)
    rows[acts] = candidates[reached_from[acts] - mdp.n_states]
    return EndingPolicy(rows, unreached)


def never_ends(mdp: TabularMDP, rows: np.ndarray) -> np.ndarray:
    """Marks the states from which a policy cannot reach an end."""
    return ending_policy(mdp, rows[rows >= 0], stops=rows < 0).never_ends


def _backward_graph(mdp: TabularMDP, rows: np.ndarray, stops: np.ndarray) -> sparse.csr_array:
    """Its nodes are the states, then the rows, and last the end.

    Edges lead from a state to the rows that reach it, from a row to its own state, and from the end to what ends.
    """
    row_nodes = mdp.n_states + np.arange(len(rows))
    end_node = mdp.n_states + len(rows)
    position, next_state = mdp.transitions[rows].nonzero()
    exits = np.concatenate([np.flatnonzero(stops), row_nodes[mdp.can_end[rows]]])
    sources = np.concatenate([next_state, row_nodes, np.full(len(exits), end_node)])
    targets = np.concatenate([mdp.n_states + position, mdp.state_of_row[rows], exits])
    return sparse.csr_array((np.ones(len(sources), bool), (sources, targets)), (end_node + 1, end_node + 1))


def idle_rows(mdp: TabularMDP) -> np.ndarray:
    """For each state, a row from which it can go on for ever at no reward, or -1.

    The candidates are the rows with no reward. One is dropped if it can reach a state that has no candidate left.
    """
    candidates = np.flatnonzero(mdp.rewards == 0)
    state_of_candidate = mdp.state_of_row[candidates]
    arrivals = mdp.transitions[candidates].T.tocsr()  # (states, candidates)
    arrivals.eliminate_zeros()
    kept = np.ones(len(candidates), bool)
    n_left = np.bincount(state_of_candidate, minlength=mdp.n_states)
    cannot_idle = np.flatnonzero((n_left == 0) & ~mdp.terminal)
    while len(cannot_idle):
        arriving = np.unique(arrivals[cannot_idle].indices)
        dropped = arriving[kept[arriving]]
        kept[dropped] = False
        states, n_dropped = np.unique(state_of_candidate[dropped], return_counts=True)
        n_left[states] -= n_dropped
        cannot_idle = states[n_left[states] == 0]
    rows = np.full(mdp.n_states, -1)
    rows[state_of_candidate[kept]] = candidates[kept]
    return rows
