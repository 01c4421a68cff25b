"""The part that estimates the current policy's Q values in the rollout states."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from distrcpi.allocators.contract import Allocator
from distrcpi.estimation.candidates import training_candidates
from distrcpi.estimation.estimates import QEstimates
from distrcpi.estimation.rollout_set import QEstimator, RolloutSet
from distrcpi.rollouts.tasks import RolloutSettings
from distrcpi.training.context import Context
from distrcpi.training.history import Past, Spending
from distrcpi.training.parts.sizes import DefaultSizes, GivenSize


@dataclass(frozen=True)
class Allocation:
    allocator: Allocator
    budget: GivenSize
    horizon: int | None
    paired: bool
    sizes: DefaultSizes

    def estimate(
        self, context: Context, past: Past, rollout_set: RolloutSet, on_progress: Callable[[float], None]
    ) -> tuple[QEstimates, Spending]:
        horizon = self.horizon or self._default_horizon(context, past, rollout_set.states)
        estimator = self._estimator(context, past, horizon)
        pairs = estimator.candidates.count_pairs(rollout_set.states)
        budget = self.budget.or_default(self.sizes.budget(past, pairs, horizon), past)
        estimates = estimator.estimate(rollout_set, self.allocator, budget, on_progress)
        return estimates, Spending(
            rolled_out=past.standing.current,
            states=int(estimates.count.any(axis=1).sum()),
            budget=budget,
            horizon=horizon,
            rollouts=estimates.rollouts,
            steps=estimates.steps,
            look_ahead=estimates.look_ahead,
        )

    def _estimator(self, context: Context, past: Past, horizon: int) -> QEstimator:
        settings = RolloutSettings(context.seed, past.next_number, horizon, self.paired)
        return QEstimator(
            context.dispatcher, context.current_policy(past), settings, training_candidates(context.model)
        )

    def _default_horizon(self, context: Context, past: Past, states: np.ndarray) -> int:
        if context.episodes_end(past):
            return self.sizes.episodic_horizon(context.model.objective, past.standing.stalls)
        before = past.last.spending
        if before.horizon and before.rolled_out == past.standing.current:  # this policy has been probed
            return before.horizon
        return self.sizes.probe.horizon(self._estimator(context, past, before.horizon), states)
