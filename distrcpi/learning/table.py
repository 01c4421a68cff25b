"""The learner for numbered states, between which nothing can be generalised."""

from dataclasses import dataclass

import numpy as np

from distrcpi.learning.labels import Examples
from distrcpi.learning.learner import Learner
from distrcpi.policies.rules import Rule
from distrcpi.policies.scored import ScoredRule
from distrcpi.policies.table import Table


@dataclass(frozen=True)
class TableLearner(Learner):
    """A state takes its heaviest label. One with no example keeps its action, or gets one at random."""

    n_states: int

    def fit(self, examples: Examples, previous: Rule | None, rng: np.random.Generator) -> Rule:
        actions = rng.choice(examples.actions[0], self.n_states)
        if isinstance(previous, ScoredRule) and isinstance(previous.scorer, Table):
            actions = previous.classes[previous.scorer.choice]
        states, row = np.unique(examples.features[:, 0].astype(np.int64), return_inverse=True)
        mass, known = np.zeros((2, len(states), examples.target.shape[1]))
        np.add.at(mass, row, examples.target * examples.weight[:, None])
        np.add.at(known, row, examples.known)
        tied = known * (mass == mass.max(axis=1, where=known > 0, initial=-np.inf, keepdims=True)) > 0
        preference = tied * (1 + (examples.actions[0] == actions[states, None]) + rng.random(mass.shape))
        actions[states] = examples.actions[0][preference.argmax(axis=1)]
        classes, choice = np.unique(actions, return_inverse=True)
        return ScoredRule(Table(choice), classes, 1)
