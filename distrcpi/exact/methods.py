"""The public functions of the exact solvers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from distrcpi.core.arguments import one_of, real, whole
from distrcpi.core.errors import InputError
from distrcpi.exact.bellman import backup, chain_of, row_values
from distrcpi.exact.enumeration import MAX_STATES, enumerate_model
from distrcpi.exact.iteration import EPSILON, Answer, iterate, require_finite
from distrcpi.exact.solution import Solution
from distrcpi.exact.total import solve_total
from distrcpi.models.model import Model
from distrcpi.policies.calling import CallablePolicy
from distrcpi.policies.loading import as_policy
from distrcpi.simulators.loading import as_model, load_simulator, table_of
from distrcpi.simulators.table import TableCodec
from distrcpi.tabular.mdp import TabularMDP

METHODS = ("auto", "value-iteration", "policy-iteration")
EVALUATIONS = {"auto": "auto", "iterative": "value-iteration", "linear": "policy-iteration"}
MAX_STAGE_VALUES = 100_000_000


def as_mdp(model: Any, discount: float | None = None, *, max_states: int = MAX_STATES) -> TabularMDP:
    """The table of anything that can be solved. A discount below 1 replaces average reward."""
    source = load_simulator(model)
    mdp = table_of(source) or enumerate_model(as_model(source), whole("max_states", max_states, 1, 2**29))
    if discount is None:
        return mdp
    return replace(mdp, discount=real("discount", discount, 0, 1), average_reward=mdp.average_reward and discount == 1)


def solve(
    model: Any,
    discount: float | None = None,
    method: str = "auto",
    *,
    tolerance: float = 1e-6,
    horizon: int | None = None,
    policy: Any = None,
    trace: bool = False,
    max_states: int = MAX_STATES,
) -> Solution:
    """The optimal values and policy, to within `tolerance` if rounding allows; see `error_bound`.

    With `horizon`, the optimum with that many steps left. `policy` is where policy iteration starts.
    """
    method = one_of("method", str(method).lower().replace("_", "-"), METHODS)
    tolerance, mdp = real("tolerance", tolerance, 0, above=True), as_mdp(model, discount, max_states=max_states)
    if horizon is not None:
        return _backward_induction(mdp, whole("horizon", horizon, 1, MAX_STAGE_VALUES // mdp.n_states))
    stages: list[Solution] = []

    def keep(step: int, values: np.ndarray, rows: np.ndarray) -> None:
        if trace:
            stages.append(_solution(mdp, Answer(values.copy(), rows, np.inf, step)))

    solver = solve_total if mdp.discount == 1 and not mdp.average_reward else iterate
    answer = solver(mdp, method, tolerance, None if policy is None else rows_of(mdp, model, policy), keep)
    return replace(_solution(mdp, answer), stages=tuple(stages))


def evaluate_policy(
    model: Any, policy: Any, discount: float | None = None, method: str = "auto", *, tolerance: float = 1e-6
) -> Solution:
    """A policy's exact values, by a "linear" solve or "iterative" sweeps.

    The policy is anything that `train` takes, action numbers by state, or a mapping from state to action names.
    """
    method, mdp = one_of("method", method, EVALUATIONS), as_mdp(model, discount)
    chain = _restricted(mdp, rows_of(mdp, model, policy), np.arange(mdp.n_states))
    return replace(solve(chain, method=EVALUATIONS[method], tolerance=tolerance), mdp=mdp)


class Gap(NamedTuple):
    """Rewards from the start states: discounted, total, or a step's long-run average."""

    value: float
    optimum: float
    error_bound: float

    @property
    def gap(self) -> float:
        return max(self.optimum - self.value, 0.0)

    @property
    def percent(self) -> float:
        return 100 * self.gap / abs(self.optimum) if self.optimum else np.inf if self.gap > self.error_bound else 0.0


def optimality_gap(model: Any, policy: Any, discount: float | None = None, *, optimum: Solution | None = None) -> Gap:
    """A policy's exact value against the optimum. Pass `optimum=solve(model)` to compare several policies."""
    optimum = optimum or solve(model, discount)
    mdp = optimum.mdp
    rows = rows_of(mdp, model, policy)
    steps = csgraph.dijkstra(
        chain_of(mdp, rows)[0] > 0, indices=np.flatnonzero(mdp.start), unweighted=True, min_only=True
    )
    own = solve(_restricted(mdp, rows, np.flatnonzero(np.isfinite(steps))))  # where it never goes does not count
    return Gap(own.start_value, optimum.start_value, own.error_bound + optimum.error_bound)


def q_values(model: Any, values: Any, discount: float | None = None) -> np.ndarray:
    """Q(s, a) from state values; -inf where an action is not allowed."""
    mdp = as_mdp(model, discount)
    q = np.full((mdp.n_states, mdp.n_actions), -np.inf)
    q[mdp.state_of_row, mdp.action] = row_values(mdp, _as_values(mdp, values), _rate(mdp))
    return q


def greedy_policy(model: Any, values: Any, discount: float | None = None) -> np.ndarray:
    """Policy extraction: an action with the largest Q in each state, or -1 in a terminal one."""
    mdp = as_mdp(model, discount)
    return _actions(mdp, backup(mdp, _as_values(mdp, values), _rate(mdp))[1])


def _rate(mdp: TabularMDP) -> float:
    return 1.0 if mdp.average_reward else mdp.discount


def _as_values(mdp: TabularMDP, values: Any) -> np.ndarray:
    if np.shape(values) != (mdp.n_states,) or not np.isfinite(values).all():
        raise InputError(f"values must be {mdp.n_states} finite numbers, one for each state.")
    return np.array(values, float)


def _actions(mdp: TabularMDP, rows: np.ndarray) -> np.ndarray:
    actions = np.full(len(rows), -1)
    actions[rows >= 0] = mdp.action[rows[rows >= 0]]
    return actions


def _solution(mdp: TabularMDP, answer: Answer) -> Solution:
    require_finite(answer.values)
    start = float(mdp.start @ answer.values) if answer.gain is None else answer.gain
    return Solution(mdp, answer.values, _actions(mdp, answer.rows), start, answer.bound, answer.iterations)


def _backward_induction(mdp: TabularMDP, horizon: int) -> Solution:
    mdp = replace(mdp, discount=_rate(mdp), average_reward=False)  # the values are totals
    stages, values, bound = [], np.zeros(mdp.n_states), 0.0
    for step in range(1, horizon + 1):
        values, rows = backup(mdp, values, mdp.discount)
        bound += 8 * EPSILON * float(np.abs(values).max())
        stages.append(_solution(mdp, Answer(values, rows, bound, step)))
    return replace(stages[-1], stages=tuple(stages))


def rows_of(mdp: TabularMDP, model: Any, policy: Any) -> np.ndarray:
    live, actions = np.flatnonzero(~mdp.terminal), np.full(mdp.n_states, -1)
    if isinstance(policy, Mapping):
        numbers = {name: number for number, name in enumerate(mdp.actions)}
        actions[live] = [numbers.get(policy.get(mdp.name(state)), -1) for state in live]
    elif isinstance(policy, np.ndarray | list | tuple):
        if np.shape(policy) != actions.shape or np.asarray(policy).dtype.kind not in "iu":
            raise InputError(f"A policy given as an array needs an action number for each of {mdp.n_states} states.")
        actions[live] = np.asarray(policy)[live]
    else:
        actions[live] = _choices(mdp, as_model(model), policy, live)
    rows, owner = np.full(mdp.n_states, -1), mdp.state_of_row
    taken = np.flatnonzero(mdp.action == actions[owner])
    rows[owner[taken]] = taken
    if (missing := rows[live] < 0).any():
        raise InputError(f"The policy has no allowed action for state {mdp.name(live[missing][0])!r}.")
    return rows


def _choices(mdp: TabularMDP, model: Model, policy: Any, live: np.ndarray) -> np.ndarray:
    """A table's policy takes state numbers. A simulator's takes its states, even on the table made from it."""
    enumerated = isinstance(mdp.states, np.ndarray)
    if enumerated and table_of(model.simulator):
        if not isinstance(policy, CallablePolicy):
            raise InputError("This policy might take states or their numbers. Pass the simulator, not its table.")
        model = policy.model
    if not (rule := as_policy(policy, model)).deterministic:
        raise InputError("Only a deterministic policy can be evaluated exactly, and this one is random.")
    states = live if table_of(model.simulator) or not enumerated else np.asarray(mdp.states)[live]
    rows = model.codec.states(states) if isinstance(model.codec, TableCodec) else model.codec.rows(states)
    return CallablePolicy(model, rule).decide(rows)


def _restricted(mdp: TabularMDP, rows: np.ndarray, states: np.ndarray) -> TabularMDP:
    """The model in which `states`, a closed set, have only the policy's action."""
    taken = rows[states][rows[states] >= 0]
    names = mdp.states[states] if isinstance(mdp.states, np.ndarray) else [mdp.states[state] for state in states]
    return replace(
        mdp,
        first=np.concatenate([[0], np.cumsum(rows[states] >= 0)]),
        action=mdp.action[taken],
        transitions=sparse.csr_array(mdp.transitions[taken][:, states]),
        rewards=mdp.rewards[taken],
        start=mdp.start[states],
        states=names,
    )
