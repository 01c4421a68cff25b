"""The part that estimates the current policy's Q values in the rollout states."""

from dataclasses import dataclass

from distrcpi.allocators.contract import Allocator
from distrcpi.estimation.candidates import CandidateChooser
from distrcpi.estimation.estimates import QEstimates
from distrcpi.estimation.rollout_set import QEstimator, RolloutListener, RolloutSet
from distrcpi.executors.dispatch import Dispatcher
from distrcpi.rollouts.tasks import RolloutSettings
from distrcpi.training.broadcast import Agent
from distrcpi.training.parts.states import Request


@dataclass(frozen=True)
class Allocation:
    allocator: Allocator
    candidates: CandidateChooser
    paired: bool
    stratified: bool
    wants_successors: bool
    time_price: float = 0.0
    """It is set for each iteration."""

    def estimate(
        self, dispatcher: Dispatcher, agent: Agent, request: Request, rollout_set: RolloutSet, listener: RolloutListener
    ) -> tuple[QEstimates, float]:
        """The estimates, and the budget that they had."""
        limits = request.round.budget
        is_open = limits.least < limits.most
        budget = limits.among(self.candidates.count_pairs(rollout_set.states)) if is_open else float(limits.least)
        are_followed = request.round.horizon > 1 or request.round.continuation > 0  # else only the critic values them
        settings = RolloutSettings(
            seed=request.seed,
            stream=request.stream,
            horizon=request.round.horizon,
            paired=self.paired,
            stratified=self.stratified,
            wants_successors=self.wants_successors and are_followed,
            time_price=self.time_price,
            continuation=request.round.continuation,
        )
        estimator = QEstimator(dispatcher, agent.policy, settings, self.candidates, agent.critic)
        return estimator.estimate(rollout_set, self.allocator, budget, listener), budget
