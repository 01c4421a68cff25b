"""The loop that solves a table for discounted or average reward: evaluate, improve, and stop at a small residual."""

import numpy as np

from distrcpi.core.errors import InputError
from distrcpi.exact.answers import EPSILON, Answer, Trace, largest_magnitude, require_finite
from distrcpi.exact.bellman import QBounds, Stage, backup
from distrcpi.exact.objectives import Extremes, TableObjective
from distrcpi.exact.solvers import Solver


@np.errstate(over="ignore", invalid="ignore")  # what overflows is refused
def iterate(objective: TableObjective, method: Solver, first_rows: np.ndarray | None, trace: Trace) -> Answer:
    mdp = objective.mdp
    values = np.zeros(mdp.n_states)
    rows = method.first_policy() if first_rows is None else first_rows
    q_bounds = QBounds(mdp, objective.discount, ends=mdp.ends)
    progress = _Progress(objective, method.tolerance, method.patience())
    while True:
        values = method.evaluate(rows, values, progress.smallest_bound)
        rounding = 4 * EPSILON * largest_magnitude(values)
        improved = backup(mdp, values, objective.discount, rows, margin=8 * rounding, q_bounds=q_bounds)

        extremes = objective.extremes(improved.values - values)
        error_bound = objective.error_bound(extremes, rounding)
        require_finite(error_bound)
        progress.record(error_bound)
        trace(progress.iterations, method.traced(Stage(values, rows), improved))
        if progress.has_converged(error_bound, extremes, rounding):
            return objective.answer(improved, extremes, error_bound, progress.iterations)
        if progress.is_stuck:
            raise InputError(objective.why_stuck(extremes))

        values = objective.next_values(values, improved.values)
        rows = improved.rows


class _Progress:
    """Follows the error bound, to tell when to stop."""

    def __init__(self, objective: TableObjective, tolerance: float, patience: float) -> None:
        self.iterations = 0
        self.smallest_bound = np.inf
        self._smallest_at = 0
        self._rewards = objective.mdp.rewards
        self._tolerance = tolerance
        self._patience = patience

    def record(self, error_bound: float) -> None:
        self.iterations += 1
        if error_bound < 0.999 * self.smallest_bound:
            self.smallest_bound = error_bound
            self._smallest_at = self.iterations

    @property
    def is_stuck(self) -> bool:
        return self.iterations - self._smallest_at > self._patience

    def has_converged(self, error_bound: float, extremes: Extremes, rounding: float) -> bool:
        """To the tolerance, or as far as rounding allows."""
        if error_bound <= self._tolerance or extremes.span <= 16 * rounding:
            return True
        return self.is_stuck and extremes.span <= 1e-7 * largest_magnitude(self._rewards)
