"""Total reward, with a discount of 1.

Policy iteration starts from a policy that surely ends, and switches only for a real improvement. It then keeps
ending surely, unless some cycle earns without limit. Idling for ever at no reward counts as ending.
The error bound is the Bellman residual times the policy's longest expected episode.
"""

import numpy as np

from distrcpi.core.errors import InputError
from distrcpi.exact.answers import EPSILON, Answer, Trace, largest_magnitude, no_trace
from distrcpi.exact.bellman import Stage, backup
from distrcpi.exact.chains import Chain, chain_of
from distrcpi.exact.linear import FULL_ACCURACY, PolicySystem
from distrcpi.exact.termination import ending_policy, idle_rows, never_ends
from distrcpi.tabular.mdp import TabularMDP

_MAX_BACKUPS = 200_000


def value_iteration(mdp: TabularMDP, tolerance: float, trace: Trace) -> Answer:
    """Undiscounted backups have no bound of their own, so they are measured against policy iteration's answer."""
    exact = policy_iteration(mdp, None, no_trace)
    near_enough = max(tolerance - exact.error_bound, exact.error_bound)
    values = np.zeros(mdp.n_states)
    for iteration in range(1, _MAX_BACKUPS):
        improved = backup(mdp, values, 1.0)
        trace(iteration, improved)
        distance = largest_magnitude(improved.values - exact.values)
        if distance <= near_enough:
            return Answer(improved.values, exact.rows, distance + exact.error_bound, iteration)
        if np.array_equal(improved.values, values):
            break
        values = improved.values
    raise InputError("Without a discount, value iteration does not reach this model's values. Use the default method.")


def policy_iteration(mdp: TabularMDP, first_rows: np.ndarray | None, trace: Trace) -> Answer:
    """Within the loop a state that idles has the row -1, as if it stopped."""
    idle = idle_rows(mdp)
    rows = _first_policy(mdp, idle, first_rows)
    for iteration in range(1, 10 * mdp.n_states + 100):
        chain = chain_of(mdp, rows)
        values = PolicySystem(chain.transitions, 1.0).solve(chain.rewards, FULL_ACCURACY)
        trace(iteration, Stage(values, _with_idling(rows, idle)))
        residual = _largest_residual(chain, values)
        improved = _improve(mdp, values, rows, margin=1000 * residual)
        if np.array_equal(improved.rows, rows):
            break
        rows = improved.rows
        _require_finite_total(mdp, rows)
    largest_improvement = float((improved.values - values).max(initial=0))
    error_bound = (residual + largest_improvement) * 1.01 * _longest_episode(chain)
    return Answer(values, _with_idling(rows, idle), error_bound, iteration)


def _first_policy(mdp: TabularMDP, idle: np.ndarray, given: np.ndarray | None) -> np.ndarray:
    """One that surely ends. The given one serves if it does so, and no state can idle."""
    can_idle = idle >= 0
    ending = ending_policy(mdp, np.arange(len(mdp.action)), stops=mdp.terminal | can_idle)
    if ending.never_ends.any():
        state = mdp.name(ending.never_ends.argmax())
        raise InputError(
            f"From state {state!r} the episode never ends and the rewards never stop, so there is "
            "no total reward. Use a discount below 1, or average reward."
        )
    if given is None or never_ends(mdp, given).any() or can_idle.any():
        return ending.rows
    return given


def _with_idling(rows: np.ndarray, idle: np.ndarray) -> np.ndarray:
    return np.where(rows < 0, idle, rows)


def _largest_residual(chain: Chain, values: np.ndarray) -> float:
    """With an allowance for rounding."""
    return largest_magnitude(chain.residual(values, 1.0)) + 8 * EPSILON * largest_magnitude(values)


def _improve(mdp: TabularMDP, values: np.ndarray, rows: np.ndarray, margin: float) -> Stage:
    """A state that stops goes on doing so, unless an action earns more than the margin."""
    improved = backup(mdp, values, 1.0, rows, margin)
    improved.rows[(rows < 0) & (improved.values <= margin)] = -1
    return improved


def _require_finite_total(mdp: TabularMDP, improved_rows: np.ndarray) -> None:
    endless = never_ends(mdp, improved_rows)
    if endless.any():
        raise InputError(
            f"From state {mdp.name(endless.argmax())!r} a policy earns for ever, so the total reward is infinite. "
            "Use a discount below 1, or average reward."
        )


def _longest_episode(chain: Chain) -> float:
    """The largest expected number of steps from any state."""
    one_per_step = np.ones(len(chain.rewards))
    return PolicySystem(chain.transitions, 1.0).solve(one_per_step, accuracy=1e-6).max()
