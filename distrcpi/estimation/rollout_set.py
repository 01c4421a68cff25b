"""Estimate Q values: an allocator asks for the rollouts of a set of states, and the workers run them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from distrcpi.allocators.contract import Allocator
from distrcpi.allocators.session import allocate
from distrcpi.allocators.statistics import Statistics
from distrcpi.core.errors import InputError
from distrcpi.core.keys import generator
from distrcpi.estimation.candidates import CandidateChooser, Candidates
from distrcpi.estimation.estimates import QEstimates, estimates_of
from distrcpi.executors.dispatch import Dispatcher
from distrcpi.policies.base import Policy
from distrcpi.policies.critic import Critic
from distrcpi.rollouts.blocks import Blocks
from distrcpi.rollouts.summaries import Returns, Summaries, joined
from distrcpi.rollouts.tasks import Byproducts, RolloutSettings, list_task, summarise_task

MAX_PAIRS = 100_000_000
MAX_ROLLOUTS = 10**12


class RolloutSet(NamedTuple):
    states: np.ndarray
    weight: np.ndarray | None = None
    """How often each was drawn. Default: once."""
    draw_more: Callable[[int, int], np.ndarray] | None = None
    """Gives so many further states, after so many, for allocators that replace decided ones."""


class RolloutListener:
    """Is told more of the rollouts than the estimates hold."""

    def rollouts(self, share: float, byproducts: Byproducts) -> None:
        """This much more of the budget has been run."""


@dataclass(frozen=True)
class QEstimator:
    """Of one policy's Q values."""

    dispatcher: Dispatcher
    policy: Policy
    settings: RolloutSettings
    candidates: CandidateChooser
    critic: Critic | None = None
    """It closes the rollouts that the horizon cuts short."""

    def estimate(
        self,
        rollout_set: RolloutSet,
        allocator: Allocator,
        budget: float,
        listener: RolloutListener | None = None,
    ) -> QEstimates:
        require_size(len(rollout_set.states), self.candidates.per_state, budget)
        source = _WorkerSource(self, rollout_set, listener or RolloutListener(), lambda: statistics.limit)
        statistics = Statistics(
            source.allowed,
            budget,
            generator(self.settings.seed, "allocator", self.settings.stream),
            paired=self.settings.paired,
            weight=rollout_set.weight,
            replaceable=rollout_set.draw_more is not None,
        )
        recommendation = allocate(allocator, statistics, source)
        return estimates_of(source.states, source.actions, statistics, recommendation)


class _WorkerSource:
    """The allocator's source of returns."""

    def __init__(
        self, estimator: QEstimator, rollout_set: RolloutSet, listener: RolloutListener, limit: Callable[[], int]
    ) -> None:
        self._estimator = estimator
        self._draw_more = rollout_set.draw_more
        self._listener = listener
        self._limit = limit
        self.states = rollout_set.states
        self.actions, self.allowed = self._candidates_of(self.states)

    def summaries(self, blocks: Blocks) -> Iterator[Summaries]:
        for summaries, byproducts in self._estimator.dispatcher.blocks(summarise_task, *self._request(blocks)):
            self._listener.rollouts(summaries.length.sum() / self._limit(), byproducts)
            yield summaries

    def returns(self, blocks: Blocks) -> Returns:
        parts = []
        for returns, byproducts in self._estimator.dispatcher.blocks(list_task, *self._request(blocks)):
            self._listener.rollouts(len(returns.value) / self._limit(), byproducts)
            parts.append(returns)
        return joined(parts)

    def fresh(self, count: int) -> np.ndarray:
        if self._draw_more is None:
            raise InputError("These states cannot be replaced: ask for fresh ones only if tally.replaceable.")
        more = self._draw_more(count, len(self.states))
        self.states = np.concatenate([self.states, more])
        candidates = self._candidates_of(more)
        self.actions = np.concatenate([self.actions, candidates.actions])
        return candidates.allowed

    def _request(self, blocks: Blocks) -> tuple[Policy, Critic | None, RolloutSettings, np.ndarray, Blocks]:
        """The allocator names an action by its place among the candidates, and the workers by its number."""
        numbered = blocks._replace(action=self.actions[blocks.state, blocks.action])
        return self._estimator.policy, self._estimator.critic, self._estimator.settings, self.states, numbered

    def _candidates_of(self, states: np.ndarray) -> Candidates:
        settings = self._estimator.settings
        rng = generator(settings.seed, "candidates", settings.stream, len(self.states))
        return self._estimator.candidates.choose(self._estimator.policy, states, rng)


def require_size(states: int, actions: int, budget: float) -> None:
    if states * actions > MAX_PAIRS:
        raise InputError(f"{states:,} states × {actions:,} actions is past the limit of {MAX_PAIRS:,} pairs.")
    if states * actions * budget > MAX_ROLLOUTS:
        raise InputError(
            f"A budget of {budget:g} on {states:,} states is past the limit of {MAX_ROLLOUTS:.0e} rollouts."
        )
