"""A user's policy as the row of a table that it takes in each state, and what it leaves of the table."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from distrcpi.core.errors import InputError
from distrcpi.exact.chains import chain_of
from distrcpi.models.model import Model
from distrcpi.policies.calling import CallablePolicy
from distrcpi.policies.loading import PolicyLike, as_policy
from distrcpi.simulators.loading import ModelLike, as_model, table_of
from distrcpi.simulators.table import TableCodec
from distrcpi.tabular.mdp import TabularMDP
from distrcpi.tabular.names import Names

TablePolicyLike = PolicyLike | Mapping | list[int] | np.ndarray
"""Also a mapping from state names to action names, or an action number for each state."""


def rows_of(mdp: TabularMDP, model: ModelLike, policy: TablePolicyLike) -> np.ndarray:
    """`model` is what the table was made from. A terminal state has the row -1."""
    live = np.flatnonzero(~mdp.terminal)
    actions = np.full(mdp.n_states, -1)
    actions[live] = _action_numbers(mdp, model, policy, live)
    state_of_row = mdp.state_of_row
    taken = np.flatnonzero(mdp.action == actions[state_of_row])
    rows = np.full(mdp.n_states, -1)
    rows[state_of_row[taken]] = taken
    without_row = live[rows[live] < 0]
    if len(without_row):
        raise InputError(f"The policy has no allowed action for state {mdp.name(without_row[0])!r}.")
    return rows


def actions_of(mdp: TabularMDP, rows: np.ndarray) -> np.ndarray:
    """The action number of each row, or -1."""
    acts = rows >= 0
    actions = np.full(len(rows), -1)
    actions[acts] = mdp.action[rows[acts]]
    return actions


def reachable_states(mdp: TabularMDP, rows: np.ndarray) -> np.ndarray:
    """Under the policy, from the start states."""
    edges = chain_of(mdp, rows).transitions > 0
    distance = csgraph.dijkstra(edges, indices=np.flatnonzero(mdp.start), unweighted=True, min_only=True)
    return np.flatnonzero(np.isfinite(distance))


def restricted(mdp: TabularMDP, rows: np.ndarray, states: np.ndarray) -> TabularMDP:
    """The table of `states`, which the policy never leaves, with only the policy's action in each."""
    acts = rows[states] >= 0
    taken = rows[states][acts]
    return replace(
        mdp,
        first=np.concatenate([[0], np.cumsum(acts)]),
        action=mdp.action[taken],
        transitions=sparse.csr_array(mdp.transitions[taken][:, states]),
        rewards=mdp.rewards[taken],
        times=None if mdp.times is None else mdp.times[taken],
        start=mdp.start[states],
        states=_select(mdp.states, states),
    )


def _select(names: Names, numbers: np.ndarray) -> Names:
    return names[numbers] if isinstance(names, np.ndarray) else [names[number] for number in numbers]


def _action_numbers(mdp: TabularMDP, model: ModelLike, policy: TablePolicyLike, states: np.ndarray) -> np.ndarray:
    if isinstance(policy, Mapping):
        return _from_mapping(mdp, policy, states)
    if isinstance(policy, np.ndarray | list | tuple):
        return _from_array(mdp, np.asarray(policy), states)
    return _from_calls(mdp, as_model(model), policy, states)


def _from_mapping(mdp: TabularMDP, policy: Mapping, states: np.ndarray) -> np.ndarray:
    """A missing state, or an unknown action, gives -1."""
    number_of_action = {name: number for number, name in enumerate(mdp.actions)}
    names = [policy.get(mdp.name(state)) for state in states]
    return np.array([number_of_action.get(name, -1) for name in names])


def _from_array(mdp: TabularMDP, policy: np.ndarray, states: np.ndarray) -> np.ndarray:
    if policy.shape != (mdp.n_states,) or policy.dtype.kind not in "iu":
        raise InputError(f"A policy given as an array needs an action number for each of {mdp.n_states} states.")
    return policy[states]


def _from_calls(mdp: TabularMDP, model: Model, given: PolicyLike, states: np.ndarray) -> np.ndarray:
    """A table's policy takes state numbers. A simulator's takes its states, even on the table made from it."""
    if mdp.is_enumerated and table_of(model.simulator):
        model = _own_model(given)
    policy = as_policy(given, model)
    if not policy.deterministic:
        raise InputError("Only a deterministic policy can be evaluated exactly, and this one is random.")
    if mdp.is_enumerated and not table_of(model.simulator):
        states = np.asarray(mdp.states)[states]
    actions = CallablePolicy(model, policy).decide_whole(_lane_rows(model, states))
    return np.ravel_multi_index(tuple(actions.T), model.spaces.parts) if model.spaces.parts else actions


def _own_model(policy: PolicyLike) -> Model:
    if not isinstance(policy, CallablePolicy):
        raise InputError("This policy might take states or their numbers. Pass the simulator, not its table.")
    return policy.model


def _lane_rows(model: Model, states: np.ndarray) -> np.ndarray:
    """A table's `rows` refuses numbers that a user might have meant as names. These are known to be numbers."""
    codec = model.codec
    return codec.states(states) if isinstance(codec, TableCodec) else codec.rows(states)
