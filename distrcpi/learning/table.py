"""The learner for numbered states, between which nothing can be generalised."""

from dataclasses import dataclass

import numpy as np

from distrcpi.learning.labels import Examples
from distrcpi.learning.learner import Learner
from distrcpi.policies.base import Policy
from distrcpi.policies.greedy import GreedyPolicy
from distrcpi.policies.predictors.table import Table


@dataclass(frozen=True)
class TableLearner(Learner):
    """A state takes its heaviest label. One with no example keeps its action, or gets one at random."""

    n_states: int

    def fit(self, examples: Examples, previous: Policy | None, rng: np.random.Generator) -> Policy:
        actions = rng.choice(examples.actions[0], self.n_states)
        if isinstance(previous, GreedyPolicy) and isinstance(previous.predictor, Table):
            actions = previous.actions[previous.predictor.choice]
        states, row = np.unique(examples.features[:, 0].astype(np.int64), return_inverse=True)
        mass, known = np.zeros((2, len(states), examples.target.shape[1]))
        np.add.at(mass, row, examples.target * examples.weight[:, None])
        np.add.at(known, row, examples.known)
        tied = known * (mass == mass.max(axis=1, where=known > 0, initial=-np.inf, keepdims=True)) > 0
        preference = tied * (1 + (examples.actions[0] == actions[states, None]) + rng.random(mass.shape))
        actions[states] = examples.actions[0][preference.argmax(axis=1)]
        classes, choice = np.unique(actions, return_inverse=True)
        return GreedyPolicy(Table(choice), classes, 1)
