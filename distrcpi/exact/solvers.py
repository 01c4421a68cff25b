"""Value iteration, policy iteration and the default between them.

They differ in how far the greedy policy is evaluated between backups: not at all, exactly, or as far as is useful.
"""

from abc import ABC, abstractmethod

import numpy as np

from distrcpi.exact.bellman import Stage
from distrcpi.exact.chains import Chain, chain_of
from distrcpi.exact.linear import FULL_ACCURACY
from distrcpi.exact.objectives import TableObjective

_MAX_POLICY_BACKUPS = 100
_FAST_CONTRACTION = 0.7  # backups that shrink the residual by this factor beat a linear solve


class Solver(ABC):
    def __init__(self, objective: TableObjective, tolerance: float) -> None:
        self.objective = objective
        self.mdp = objective.mdp
        self.tolerance = tolerance

    @abstractmethod
    def evaluate(self, rows: np.ndarray, values: np.ndarray, smallest_bound: float) -> np.ndarray:
        """Bring `values` nearer to those of the policy. `smallest_bound` is the best error bound so far."""

    def first_policy(self) -> np.ndarray:
        """Where the user gives none."""
        return np.full(self.mdp.n_states, -1)

    def patience(self) -> float:
        """The most iterations in a row that may leave the error bound as it was."""
        return 100 + min(2 * self.mdp.n_states, 10_000)

    def traced(self, evaluated: Stage, improved: Stage) -> Stage:
        """What a textbook shows of an iteration."""
        return improved


class ValueIteration(Solver):
    def evaluate(self, rows: np.ndarray, values: np.ndarray, smallest_bound: float) -> np.ndarray:
        return values

    def patience(self) -> float:
        return super().patience() + min(10 * self.objective.error_factor, 1e5)


class PolicyIteration(Solver):
    def evaluate(self, rows: np.ndarray, values: np.ndarray, smallest_bound: float) -> np.ndarray:
        objective = self.objective
        chain = chain_of(self.mdp, rows)
        residual = chain.residual(values, objective.discount)
        extremes = objective.extremes(residual)
        if extremes.span == 0:
            return values + residual
        corrected = values + objective.correction(chain, residual, extremes, FULL_ACCURACY)
        return objective.with_constant(corrected, extremes)

    def first_policy(self) -> np.ndarray:
        """Each state's first action."""
        return np.where(self.mdp.terminal, -1, self.mdp.first[:-1])

    def traced(self, evaluated: Stage, improved: Stage) -> Stage:
        return evaluated


class ModifiedPolicyIteration(Solver):
    """Evaluates a policy to a hundredth of the error bound, or to half the tolerance if that is more."""

    def evaluate(self, rows: np.ndarray, values: np.ndarray, smallest_bound: float) -> np.ndarray:
        if (rows < 0).all():  # there is no policy yet
            return values
        target_error = max(0.01 * min(smallest_bound, 1e300), 0.5 * self.tolerance)
        target_span = target_error / max(self.objective.error_factor, 1)
        return self._evaluate_to(target_span, chain_of(self.mdp, rows), values)

    def _evaluate_to(self, target_span: float, chain: Chain, values: np.ndarray) -> np.ndarray:
        """Back up under the policy while that shrinks the residual fast, and then solve for what is left."""
        objective = self.objective
        previous_span = np.inf
        for _ in range(_MAX_POLICY_BACKUPS):
            residual = chain.residual(values, objective.discount)
            extremes = objective.extremes(residual)
            if extremes.span <= target_span:
                return values + residual
            if extremes.span > _FAST_CONTRACTION * previous_span:
                break
            values = values + residual
            previous_span = extremes.span
        accuracy = max(target_span / extremes.span, FULL_ACCURACY)
        return values + objective.correction(chain, residual, extremes, accuracy)


SOLVERS: dict[str, type[Solver]] = {
    "auto": ModifiedPolicyIteration,
    "value-iteration": ValueIteration,
    "policy-iteration": PolicyIteration,
}
