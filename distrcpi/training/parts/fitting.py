"""The part that fits new policies to the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from distrcpi.core.keys import generator
from distrcpi.learning.evidence import Evidence
from distrcpi.learning.examples import Examples
from distrcpi.learning.labels import Labels
from distrcpi.learning.learner import Learner
from distrcpi.policies.base import Policy
from distrcpi.processes import watchdog
from distrcpi.training.context import Context
from distrcpi.training.history import Past


@dataclass(frozen=True)
class Fitting:
    learners: tuple[Learner, ...]
    """Each is fitted. One that is listed again gets randomly weighted examples, so that its fit differs."""
    warm_start: bool
    """Whether they start from the current policy."""

    def fit(
        self, context: Context, past: Past, evidence: Evidence, labels: Sequence[Labels], tie_weight: float
    ) -> list[Policy]:
        """A policy for each way to label and each learner; none if there is nothing to learn from."""
        if not evidence.informative.any():
            return []
        model = context.model
        rng = generator(context.seed, "fit", past.next_number)
        start = context.current_policy(past) if self.warm_start else None
        action_features = model.action_features if self.learners[0].takes_action_features else None
        if action_features is None:
            evidence = evidence.narrowed(evidence.cover(rng))
        policies = []
        for each in labels:
            examples = replace(each.examples(evidence, rng, tie_weight), action_features=action_features)
            if model.spaces.hides_mask:
                examples = examples.shunning_untried()
            if len(examples.weight):
                policies += self._fit_all(examples, start, rng)
        return policies

    def _fit_all(self, examples: Examples, start: Policy | None, rng: np.random.Generator) -> list[Policy]:
        policies = []
        for k, learner in enumerate(self.learners):
            factor = rng.exponential(size=len(examples.weight)) if learner in self.learners[:k] else 1
            with watchdog.watching(0):
                policies.append(learner.fit(replace(examples, weight=examples.weight * factor), start, rng))
        return policies
