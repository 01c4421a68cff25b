"""The first half of a round: draw states, roll them out, and say what that showed.

A large round is one shard. The driver runs it, and hands out its rollouts. A small round would spend more time on
messages than on rollouts, so it comes in several shards, and a worker runs the whole of each.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from distrcpi.core.keys import generator
from distrcpi.estimation.estimates import QEstimates
from distrcpi.estimation.rollout_set import RolloutListener
from distrcpi.executors.base import InProcess
from distrcpi.executors.dispatch import Dispatcher
from distrcpi.learning.evidence import Evidence, evidence_of
from distrcpi.learning.experience import Experience, Roots, experience_of
from distrcpi.models.model import Model
from distrcpi.rollouts.successors import Successors
from distrcpi.rollouts.tasks import Byproducts
from distrcpi.rollouts.walkers import Party
from distrcpi.training.broadcast import Agent, Broadcast, Update
from distrcpi.training.context import Context
from distrcpi.training.history import Past, Spending
from distrcpi.training.parts.allocation import Allocation
from distrcpi.training.parts.states import Request, StateSource
from distrcpi.training.plan import Round
from distrcpi.training.settings import MAX_ITERATIONS


class Sample(NamedTuple):
    """What a shard showed, or all those of a round."""

    evidence: Evidence
    experience: Experience | None
    spending: Spending
    estimates: QEstimates | None
    """Only in an iteration's last round, and then those of its first shard."""


class Sampler:
    """For the rounds of one iteration."""

    def __init__(
        self, context: Context, past: Past, states: StateSource, allocation: Allocation, first: Round, has_critic: bool
    ) -> None:
        is_relative = context.model.objective.discount == 1 and not context.episodes_end(past)
        allocation = replace(allocation, time_price=context.time_price(past))
        self._recipe = _Recipe(states.for_iteration(context, past, first), allocation, has_critic, is_relative)
        self._context = context
        self._iteration = past.next_number
        self._parties: list[Party | None] = [None] * first.shards
        self._broadcast: Broadcast | None = None

    def sample(self, agent: Agent, round_: Round, on_progress: Callable[[float], None]) -> Sample:
        """`on_progress` hears of each further share of the round that has been run."""
        requests = [self._request(round_, shard) for shard in range(round_.shards)]
        if round_.shards == 1:
            answers = [self._recipe.sample(self._context.dispatcher, agent, requests[0], on_progress)]
        else:
            answers = self._on_workers(agent, requests)
            on_progress(1.0)
        self._parties = [party for _, party in answers]
        sample = _joined([sample for sample, _ in answers])
        if sample.experience and self._recipe.is_relative:  # all shards at once, or each would have its own zero
            return sample._replace(experience=sample.experience.centred(self._context.model.spaces.parameter_features))
        return sample

    def _request(self, round_: Round, shard: int) -> Request:
        stream = self._iteration + (MAX_ITERATIONS + 1) * (round_.stage.number * round_.shards + shard)
        return Request(self._context.seed, stream, shard, round_, self._parties[shard])

    def _on_workers(self, agent: Agent, requests: list[Request]) -> list[tuple[Sample, Party | None]]:
        if self._broadcast is None or not self._broadcast.can_become(agent):
            self._broadcast = Broadcast(agent)
        shared = self._context.model, self._recipe, self._broadcast
        tasks = [(Update.of(agent), request) for request in requests]
        return [result.value for result in self._context.dispatcher.executor.map(_sample_shard, shared, tasks)]


@dataclass(frozen=True)
class _Recipe:
    states: StateSource
    allocation: Allocation
    has_critic: bool
    is_relative: bool
    """Whether returns grow without end, so that only the differences between values mean anything."""

    def sample(
        self, dispatcher: Dispatcher, agent: Agent, request: Request, on_progress: Callable[[float], None]
    ) -> tuple[Sample, Party | None]:
        rollout_set, party = self.states.rollout_set(dispatcher, agent.policy, request)
        listener = _Gathering(on_progress)
        estimates, budget = self.allocation.estimate(dispatcher, agent, request, rollout_set, listener)
        evidence = evidence_of(dispatcher.model, agent.policy, estimates)
        rng = generator(request.seed, "cap", request.stream)
        capped = evidence.capped(rng)
        experience = None
        if self.has_critic:
            experience = self._experience(_roots(evidence, estimates), listener.successors, rng)
        spending = Spending(
            states=int(estimates.count.any(axis=1).sum()),
            budget=budget,
            horizon=request.round.horizon,
            rollouts=estimates.rollouts,
            steps=estimates.steps,
            steps_run=listener.steps_run,
            look_ahead=estimates.look_ahead,
        )
        stage = request.round.stage
        return Sample(capped, experience, spending, estimates if stage.number == stage.rounds - 1 else None), party

    def _experience(self, roots: Roots, successors: list[Successors], rng: np.random.Generator) -> Experience | None:
        if not len(roots.returns):
            return None
        if not successors:
            return roots.as_experience()
        return experience_of(roots, successors, rng, paired=self.allocation.paired, relative=self.is_relative)


def _sample_shard(
    model: Model, recipe: _Recipe, broadcast: Broadcast, task: tuple[Update, Request]
) -> tuple[Sample, Party | None]:
    update, request = task
    return recipe.sample(_in_process(model), broadcast.updated(update), request, lambda share: None)


@lru_cache(maxsize=1)
def _in_process(model: Model) -> Dispatcher:
    return Dispatcher(model, InProcess())


class _Gathering(RolloutListener):
    def __init__(self, on_progress: Callable[[float], None]) -> None:
        self.successors: list[Successors] = []
        self.steps_run = 0
        self._on_progress = on_progress

    def rollouts(self, share: float, byproducts: Byproducts) -> None:
        self.successors += byproducts.successors
        self.steps_run += byproducts.steps_run
        self._on_progress(share)


def _roots(evidence: Evidence, estimates: QEstimates) -> Roots:
    """A random policy's value is taken as the mean over the actions that were tried."""
    current = evidence.current[:, None]
    is_taken = ((estimates.actions == current) | (current < 0)) & (estimates.count > 0)
    known = is_taken.any(axis=1)
    return Roots(evidence.features[known], estimates.mean[known].mean(axis=1, where=is_taken[known]))


def _joined(samples: list[Sample]) -> Sample:
    first, *others = samples
    if not others:
        return first
    parts = [sample.experience for sample in samples if sample.experience]
    return Sample(
        Evidence.joined([sample.evidence for sample in samples]),
        Experience.joined(parts) if parts else None,
        Spending.total([sample.spending for sample in samples]),
        first.estimates,
    )
