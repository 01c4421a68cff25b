"""The public functions of the exact solvers."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from distrcpi.core.arguments import as_discount, one_of, real, whole
from distrcpi.core.errors import InputError
from distrcpi.exact import timed, total
from distrcpi.exact.answers import EPSILON, Answer, Trace, largest_magnitude, no_trace, require_finite
from distrcpi.exact.bellman import Stage, backup, q_of_rows
from distrcpi.exact.enumeration import MAX_STATES, enumerate_model
from distrcpi.exact.iteration import iterate
from distrcpi.exact.objectives import objective_of
from distrcpi.exact.policies import TablePolicyLike, actions_of, reachable_states, restricted, rows_of
from distrcpi.exact.solution import Gap, Solution
from distrcpi.exact.solvers import SOLVERS
from distrcpi.simulators.loading import ModelLike, as_model, load_simulator, table_of
from distrcpi.tabular.mdp import TabularMDP

_METHOD_OF_EVALUATION = {"auto": "auto", "iterative": "value-iteration", "linear": "policy-iteration"}
_MAX_STAGE_VALUES = 100_000_000


def solve(
    model: ModelLike,
    discount: float | None = None,
    method: str = "auto",
    *,
    tolerance: float = 1e-6,
    horizon: int | None = None,
    policy: TablePolicyLike | None = None,
    trace: bool = False,
    max_states: int = MAX_STATES,
) -> Solution:
    """Find the optimal values and policy of a finite model.

    Args:
        model: A table, an environment that has a table `P`, or a simulator with integer states and discrete draws;
            in any form that `train` takes.
        discount: Replaces the model's own. A discount below 1 also replaces average reward.
        method: "value-iteration", "policy-iteration", or "auto", which evaluates each policy only as far as is useful.
        tolerance: The error allowed in a value. Where rounding rules that out, `error_bound` says what was reached.
        horizon: Solve with this many steps left. Default: with no limit.
        policy: Where policy iteration starts, in any form that `exact.evaluate_policy` takes.
        trace: Whether to keep each iteration's values and policy, in `stages`.
        max_states: Where the enumeration of a simulator gives up. Default: 5 million.

    Example:
        >>> best = distrcpi.solve("race-car")
        >>> round(best.value("cool"), 3), best.action("cool")
        (3.5, 'fast')
        >>> distrcpi.solve("race-car", horizon=2).values.tolist()
        [2.75, 1.75, 0.0]
    """
    method = one_of("method", str(method).lower().replace("_", "-"), SOLVERS)
    tolerance = real("tolerance", tolerance, 0, above=True)
    mdp = as_mdp(model, discount, max_states=max_states)
    if horizon is not None:
        return _backward_induction(mdp, whole("horizon", horizon, 1, _MAX_STAGE_VALUES // mdp.n_states))
    first_rows = None if policy is None else rows_of(mdp, model, policy)
    stages = []

    def keep(iteration: int, stage: Stage) -> None:
        stages.append(_solution(mdp, Answer(stage.values.copy(), stage.rows, np.inf, iteration)))

    answer = _solve_table(mdp, tolerance, first_rows, keep if trace else no_trace, method)
    return replace(_solution(mdp, answer), stages=tuple(stages))


def evaluate_policy(
    model: ModelLike,
    policy: TablePolicyLike,
    discount: float | None = None,
    method: str = "auto",
    *,
    tolerance: float = 1e-6,
) -> Solution:
    """Find the exact values of a deterministic policy.

    Args:
        model: As for `solve`.
        policy: Any `PolicyLike`, a mapping from state names to action names, or an action number for each state.
        discount: As for `solve`.
        method: "linear" solves a linear system, "iterative" repeats backups, and "auto" does whichever is quicker.
        tolerance: As for `solve`.

    Example:
        >>> slow = distrcpi.exact.evaluate_policy("race-car", {"cool": "slow", "warm": "slow"})
        >>> slow.values.round(3).tolist()
        [2.0, 2.0, 0.0]
    """
    method = one_of("method", method, _METHOD_OF_EVALUATION)
    mdp = as_mdp(model, discount)
    without_choice = restricted(mdp, rows_of(mdp, model, policy), np.arange(mdp.n_states))
    solution = solve(without_choice, method=_METHOD_OF_EVALUATION[method], tolerance=tolerance)
    return replace(solution, mdp=mdp)


def optimality_gap(
    model: ModelLike, policy: TablePolicyLike, discount: float | None = None, *, optimum: Solution | None = None
) -> Gap:
    """Compare a policy's exact value with the optimum. States that the policy never reaches do not count.

    Args:
        model: As for `solve`.
        policy: As for `exact.evaluate_policy`.
        discount: As for `solve`.
        optimum: The result of `solve(model)`, to compare several policies without solving again.

    Example:
        >>> slow = distrcpi.exact.optimality_gap("race-car", {"cool": "slow", "warm": "slow"})
        >>> round(slow.gap, 3), round(slow.percent)
        (1.5, 43)
    """
    optimum = optimum or solve(model, discount)
    if optimum.steps_left is not None:
        raise InputError("The optimum was solved with a horizon, but a policy's value has none. Solve without one.")
    if discount is not None and discount != optimum.mdp.effective_discount:
        raise InputError(
            f"The optimum was solved at a discount of {optimum.mdp.effective_discount:g}, not {discount!r}."
        )
    mdp = optimum.mdp
    rows = rows_of(mdp, model, policy)
    own = solve(restricted(mdp, rows, reachable_states(mdp, rows)))
    return Gap(own.start_value, optimum.start_value, own.error_bound + optimum.error_bound)


def q_values(model: ModelLike, values: ArrayLike, discount: float | None = None) -> np.ndarray:
    """Compute Q from state values, as a (states, actions) array. It is -inf where an action is not allowed.

    Args:
        model: As for `solve`.
        values: One for each state, by number.
        discount: As for `solve`.

    Example:
        >>> distrcpi.exact.q_values("race-car", [2, 2, 0]).tolist()
        [[2.0, 3.0], [2.0, -10.0], [-inf, -inf]]
    """
    mdp = _for_one_backup(as_mdp(model, discount))
    q = np.full((mdp.n_states, mdp.n_actions), -np.inf)
    q[mdp.state_of_row, mdp.action] = q_of_rows(mdp, _as_values(mdp, values), mdp.backup_discount)
    return q


def greedy_policy(model: ModelLike, values: ArrayLike, discount: float | None = None) -> np.ndarray:
    """Extract a policy from state values: an action number with the largest Q in each state, or -1 in a terminal one.

    Args:
        model: As for `solve`.
        values: One for each state, by number.
        discount: As for `solve`.

    Example:
        >>> distrcpi.exact.greedy_policy("race-car", [2, 2, 0]).tolist()
        [1, 0, -1]
    """
    mdp = _for_one_backup(as_mdp(model, discount))
    greedy = backup(mdp, _as_values(mdp, values), mdp.backup_discount)
    return actions_of(mdp, greedy.rows)


def as_mdp(model: ModelLike, discount: float | None = None, *, max_states: int = MAX_STATES) -> TabularMDP:
    """Make the table of anything that can be solved.

    Args:
        model: As for `solve`.
        discount: As for `solve`.
        max_states: As for `solve`.

    Example:
        >>> distrcpi.exact.as_mdp("race-car")
        TabularMDP(3 states, 2 actions, 6 transitions)
    """
    source = load_simulator(model)
    mdp = table_of(source)
    if mdp is None:
        return enumerate_model(as_model(source, discount), whole("max_states", max_states, 1, 2**29))
    if discount is None:
        return mdp
    if mdp.times is not None and discount != mdp.effective_discount:
        raise InputError("The table of a timed simulator has its discount built in. Pass the simulator, not its table.")
    return replace(mdp, discount=as_discount(discount), average_reward=mdp.average_reward and discount == 1)


def _for_one_backup(mdp: TabularMDP) -> TabularMDP:
    """Under average reward, timed steps compare only once each is charged the optimal average for its time."""
    if mdp.times is None or not mdp.average_reward:
        return mdp
    return timed.charged(mdp, solve(mdp).start_value)


def _solve_table(mdp: TabularMDP, tolerance: float, first_rows: np.ndarray | None, trace: Trace, method: str) -> Answer:
    if mdp.times is not None and mdp.average_reward:
        return timed.solve_average(mdp, partial(_solve_table, method=method), tolerance, first_rows, trace)
    if mdp.times is not None:
        mdp = replace(mdp, times=None, discount=1.0)
    if mdp.average_reward or mdp.discount < 1:
        objective = objective_of(mdp)
        return iterate(objective, SOLVERS[method](objective, tolerance), first_rows, trace)
    if method == "value-iteration":
        return total.value_iteration(mdp, tolerance, trace)
    return total.policy_iteration(mdp, first_rows, trace)


def _backward_induction(mdp: TabularMDP, horizon: int) -> Solution:
    mdp = replace(mdp, discount=mdp.effective_discount, average_reward=False)  # the values are totals
    values = np.zeros(mdp.n_states)
    error_bound = 0.0
    stages = []
    for steps_left in range(1, horizon + 1):
        values, rows = backup(mdp, values, mdp.backup_discount)
        error_bound += 8 * EPSILON * largest_magnitude(values)
        stage = _solution(mdp, Answer(values, rows, error_bound, steps_left))
        stages.append(replace(stage, steps_left=steps_left))
    return replace(stages[-1], stages=tuple(stages))


def _solution(mdp: TabularMDP, answer: Answer) -> Solution:
    require_finite(answer.values)
    start_value = answer.long_run_average
    if start_value is None:
        start_value = float(mdp.start @ answer.values)
    return Solution(
        mdp, answer.values, actions_of(mdp, answer.rows), start_value, answer.error_bound, answer.iterations
    )


def _as_values(mdp: TabularMDP, values: ArrayLike) -> np.ndarray:
    if np.shape(values) != (mdp.n_states,) or not np.isfinite(values).all():
        raise InputError(f"values must be {mdp.n_states} finite numbers, one for each state.")
    return np.array(values, float)
