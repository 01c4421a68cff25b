"""Tables whose steps differ in length.

The optimal reward per unit of time is the price g at which the best policy just breaks even, when each step is charged
g for each unit of its time (Dinkelbach 1967). Unlike the usual change to steps of one length, this allows a time of 0.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from distrcpi.core.errors import InputError
from distrcpi.exact.answers import Answer, Trace, no_trace
from distrcpi.exact.termination import idle_rows
from distrcpi.tabular.mdp import TabularMDP

SolveTable = Callable[[TabularMDP, float, np.ndarray | None, Trace], Answer]
"""Takes a table, a tolerance, a first policy and a trace."""


def require_time_to_pass(mdp: TabularMDP) -> None:
    if mdp.times is None:
        return
    is_timeless = idle_rows(replace(mdp, rewards=mdp.times + mdp.can_end)) >= 0
    if is_timeless.any():
        raise InputError(
            f"From state {mdp.name(is_timeless.argmax())} a policy can take steps for ever in which no time elapses. "
            "Let every cycle of steps take some time, or bar its actions with `allowed`."
        )


def charged(mdp: TabularMDP, price: float) -> TabularMDP:
    """An ordinary table, whose rewards are less the price of their time."""
    assert mdp.times is not None
    return replace(mdp, rewards=mdp.rewards - price * mdp.times, times=None)


def solve_average(
    mdp: TabularMDP, solve: SolveTable, tolerance: float, first_rows: np.ndarray | None, trace: Trace
) -> Answer:
    """The best profit falls with the price at least as fast as any policy uses time, which bounds the error."""
    from scipy.optimize import brentq

    assert mdp.times is not None
    quickest = solve(charged(replace(mdp, rewards=0 * mdp.rewards), 1.0), 1e-9 * mdp.times.max(), None, no_trace)
    least_time = -_average(quickest) - quickest.error_bound
    if least_time <= 0:
        raise InputError("Under some policy almost no time elapses, so there is no average over time.")

    def best_at(price: float, trace: Trace = no_trace) -> Answer:
        return solve(charged(mdp, price), tolerance * least_time / 4, first_rows, trace)

    limit = 2 * abs(_average(best_at(0.0))) / least_time + tolerance
    price = brentq(
        lambda price: _average(best_at(price)), -limit, limit, xtol=tolerance * least_time / mdp.times.max() / 4
    )
    best = best_at(price, trace)
    return best._replace(long_run_average=price, error_bound=(abs(_average(best)) + best.error_bound) / least_time)


def _average(answer: Answer) -> float:
    assert answer.long_run_average is not None
    return answer.long_run_average
