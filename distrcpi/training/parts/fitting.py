"""The part that fits the policy to the evidence: afresh in each iteration, or a little in every round."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from distrcpi.core.keys import generator
from distrcpi.learning.evidence import Evidence
from distrcpi.learning.labels import Labels, imitation
from distrcpi.learning.learner import Learner
from distrcpi.learning.members import levelled
from distrcpi.learning.online.policy import OnlineLearner, PolicyTrainer, Start, inputs_of
from distrcpi.learning.stage import Stage
from distrcpi.policies.base import Policy
from distrcpi.policies.predictors.swish import SwishNetwork
from distrcpi.processes import watchdog
from distrcpi.training.context import Context
from distrcpi.training.history import Past

_MOSTLY_TIED = 0.7  # the share of states that tell actions apart, below which a classifier starts to forget


class PolicyFit(ABC):
    """A policy on its way through one iteration."""

    def __init__(self, context: Context, past: Past) -> None:
        self.context = context
        self.past = past
        self.rng = generator(context.seed, "fit", past.next_number)
        self.policy = context.current_policy(past)
        """For the next round's rollouts."""

    @abstractmethod
    def learn(self, evidence: Evidence, stage: Stage) -> None:
        """From one round."""

    @abstractmethod
    def finish(self) -> Policy | None:
        """None if there was nothing to learn from."""

    def latest(self) -> Policy | None:
        """What learning goes on from, if that is not the finished policy itself."""
        return None


@dataclass(frozen=True)
class Fitting(ABC):
    labels: Labels
    tie_weight: float
    """Of an example that keeps the current action where all actions tie."""

    @abstractmethod
    def begin(self, context: Context, past: Past) -> PolicyFit: ...


@dataclass(frozen=True)
class Continuing(Fitting):
    learner: OnlineLearner
    opening_rounds: int
    """A new network leaves so many to the starting policy, and meanwhile learns to imitate it."""

    def begin(self, context: Context, past: Past) -> PolicyFit:
        return _ContinuingFit(self, context, past)


class _ContinuingFit(PolicyFit):
    def __init__(self, part: Continuing, context: Context, past: Past) -> None:
        super().__init__(context, past)
        self._part = part
        self._is_new = not part.learner.can_continue(self.policy, context.model.spaces)
        self._trainer: PolicyTrainer | None = None
        self._has_learned = False

    def learn(self, evidence: Evidence, stage: Stage) -> None:
        part = self._part
        trainer = self._trainer = self._trainer or self._new_trainer(evidence)
        opening = min(part.opening_rounds, max(stage.rounds // 2, 1)) if self._is_new else 0
        imitates = stage.number < opening and self.policy.deterministic
        if imitates and len((examples := imitation(evidence)).weight):
            trainer.imitate(examples, stage)
        is_last_opening_round = stage.number >= opening - 1
        if evidence.informative.any() and (is_last_opening_round or not imitates):
            examples = part.labels.examples(evidence, self.rng, part.tie_weight)
            if len(examples.weight):
                trainer.improve(levelled(examples, self.context.model.spaces.parameter_features), stage)
                self._has_learned = True
        if self._has_learned and is_last_opening_round:
            self.policy = trainer.latest()

    def finish(self) -> Policy | None:
        return self._trainer.averaged() if self._trainer and self._has_learned else None

    def latest(self) -> Policy | None:
        return self._trainer.latest() if self._trainer and self._has_learned else None

    def _new_trainer(self, evidence: Evidence) -> PolicyTrainer:
        """Nothing that was learned before the start was beaten stays in the mean."""
        learner = self._part.learner
        inputs = inputs_of(evidence)
        latest, mean = (learner.prepared(network, inputs) for network in self._networks(inputs))
        start = Start(latest, mean, self.past.work_up_to(self.past.last_unbeaten))
        return PolicyTrainer(start, evidence, learner, self.rng)

    def _networks(self, inputs: np.ndarray) -> tuple[SwishNetwork, SwishNetwork]:
        """With the latest weights, and with their mean. A run that has gone back starts from the mean."""
        if self._is_new:
            new = self._part.learner.first_network(inputs, self.context.model.spaces, self.rng)
            return new, new
        last = self.past.last.number
        latest = self.context.history.latest(last) if self.past.standing.current == last else None
        return (latest or self.policy).predictor, self.policy.predictor  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Refitting(Fitting):
    learner: Learner
    warm_start: bool
    """Whether it starts from the current policy."""
    reused_iterations: int
    """How far back evidence is used again."""

    def begin(self, context: Context, past: Past) -> PolicyFit:
        return _Refit(self, context, past)


class _Refit(PolicyFit):
    def __init__(self, part: Refitting, context: Context, past: Past) -> None:
        super().__init__(context, past)
        self._part = part
        self._fitted: Policy | None = None

    def learn(self, evidence: Evidence, stage: Stage) -> None:
        part = self._part
        model = self.context.model
        evidence = self._pooled(evidence)
        if not evidence.informative.any():
            return
        action_features = model.action_features if part.learner.takes_action_features else None
        if action_features is None:
            evidence = evidence.narrowed(evidence.cover(self.rng))
        examples = replace(part.labels.examples(evidence, self.rng, part.tie_weight), action_features=action_features)
        if model.spaces.hides_mask:
            examples = examples.shunning_untried()
        if len(examples.weight):
            with watchdog.watching(0):
                self._fitted = part.learner.fit(examples, self.policy if part.warm_start else None, self.rng)

    def finish(self) -> Policy | None:
        return self._fitted

    def _pooled(self, evidence: Evidence) -> Evidence:
        """With that of recent iterations whose policy was as good as this one. If it mostly ties, any will do."""
        past = self.past
        mostly_tied = np.mean(evidence.informative) < _MOSTLY_TIED
        earlier = [
            self.context.history.evidence(iteration.number)
            for iteration in past.iterations[max(past.next_number - self._part.reused_iterations, 1) :]
            if mostly_tied
            or iteration.spending.rolled_out == past.standing.current
            or past.has_stalled_since(iteration.number)
        ]
        if not earlier:
            return evidence
        return Evidence.joined([*earlier, evidence]).capped(generator(self.context.seed, "pool", past.last.number))
