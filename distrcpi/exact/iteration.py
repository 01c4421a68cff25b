"""Value iteration, policy iteration and the default between them, for discounted and average reward.

They differ only in how far the greedy policy is evaluated between backups. Whatever V is, with
d = TV − V the optimum lies within TV + γ/(1 − γ)·[min d, max d] (MacQueen 1966), and the optimal gain
within [min d, max d] (Odoni 1969). So every answer carries a bound that owes nothing to the method.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from distrcpi.core.errors import InputError
from distrcpi.exact.bellman import Ceilings, backup, chain_of, linear_solve
from distrcpi.tabular.mdp import TabularMDP
from distrcpi.tabular.threads import product

EPSILON = float(np.finfo(float).eps)
_QUICK = 0.7  # sweeps that shrink the residual by this factor beat a Krylov method


class Answer(NamedTuple):
    values: np.ndarray
    rows: np.ndarray
    bound: float
    iterations: int
    gain: float | None = None


Trace = Callable[[int, np.ndarray, np.ndarray], None]


@np.errstate(over="ignore", invalid="ignore")  # what overflows is refused
def iterate(mdp: TabularMDP, method: str, tolerance: float, rows: np.ndarray | None, trace: Trace) -> Answer:
    """`rows` is a policy to start from."""
    average, discount = mdp.average_reward, 1.0 if mdp.average_reward else mdp.discount
    ends = mdp.ends
    if average and ends:
        raise InputError(
            "This model's episodes end, so it has no long-run average. Solve it with a discount of at most 1."
        )
    reach = 1.0 if average else discount / (1 - discount)
    ceilings = Ceilings(mdp)
    values, record, record_at, step = np.zeros(mdp.n_states), np.inf, 0, 0
    if method == "policy-iteration" and rows is None:
        rows = np.where(mdp.terminal, -1, mdp.first[:-1])
    while True:
        step, before = step + 1, rows
        if rows is not None and method != "value-iteration":
            goal = (
                0.0 if method == "policy-iteration" else max(0.01 * min(record, 1e300), 0.5 * tolerance) / max(reach, 1)
            )
            values = _evaluate(mdp, rows, values, discount, ends, goal)
        noise = 4 * EPSILON * float(np.abs(values).max())
        best, rows = backup(mdp, values, discount, rows, 8 * noise, ceilings.moved_to(values, discount, ends))
        low, high = _extremes(best - values, ends)
        bound = reach * (high - low) / 2 + (reach + 1) * noise
        require_finite(bound)
        trace(step, *((values, before) if method == "policy-iteration" else (best, rows)))
        record, record_at = (bound, step) if bound < 0.999 * record else (record, record_at)
        stuck = step - record_at > (
            100 + min(2 * mdp.n_states, 10_000) + (method == "value-iteration") * min(10 * reach, 1e5)
        )
        if bound <= tolerance or high - low <= 16 * noise or (stuck and high - low <= 1e-7 * np.abs(mdp.rewards).max()):
            break
        if stuck:
            raise InputError(_why_stuck(average, low, high))
        values = (values + best) / 2 if average else best  # the half-step breaks periodicity
        values -= values[0] if average else 0
    if average:
        return Answer(best - best[0], rows, bound, step, (low + high) / 2)
    return Answer(np.where(mdp.terminal, 0, best + reach * (low + high) / 2), rows, bound, step)


def require_finite(values: float | np.ndarray) -> None:
    if not np.isfinite(values).all():
        raise InputError("The values are too large for floating point. Scale the rewards down.")


def _extremes(change: np.ndarray, ends: bool) -> tuple[float, float]:
    """Where episodes end there is one more state, whose value never changes."""
    low, high = float(change.min()), float(change.max())
    return (min(low, 0.0), max(high, 0.0)) if ends else (low, high)


def _evaluate(
    mdp: TabularMDP, rows: np.ndarray, values: np.ndarray, discount: float, ends: bool, goal: float
) -> np.ndarray:
    """Values of a policy whose residual has a span of about `goal`, or as small as can be if that is 0."""
    (matrix, rewards), average, span = chain_of(mdp, rows), mdp.average_reward, np.inf
    for _ in range(100):
        residual = rewards + discount * product(matrix, values) - values
        low, high = _extremes(residual, ends)
        if high - low <= goal:
            return values + residual
        if not goal or high - low > _QUICK * span:
            break
        values, span = values + residual, high - low
    if not ends:  # a constant is no error: the bounds take it out
        residual -= (low + high) / 2
    # A slight discount keeps the system regular for a policy with several closed classes, and ranks those.
    slight = 1 - 1e-9 if average else discount
    values = values + linear_solve(matrix, slight, average, residual, max(goal / (high - low), 1e-13))
    return values + (low + high) / 2 / (1 - discount) * (not goal) if not (ends or average) else values


def _why_stuck(average: bool, low: float, high: float) -> str:
    if average:
        return (
            f"The long-run average depends on where the model starts (between {low:.6g} and {high:.6g}), as some "
            "states cannot reach others. Solve each part on its own, or use a discount."
        )
    return "The values have stopped converging. Try another method, or a larger tolerance."
