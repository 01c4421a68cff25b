"""The learner for numbered states, between which nothing can be generalised."""

from dataclasses import dataclass

import numpy as np

from distrcpi.learning.examples import Examples
from distrcpi.learning.labels import pick_among_ties
from distrcpi.learning.learner import Learner
from distrcpi.policies.base import Policy
from distrcpi.policies.greedy import GreedyPolicy
from distrcpi.policies.predictors.table import LookUp


@dataclass(frozen=True)
class TableLearner(Learner):
    """A state takes its heaviest label. One with no example keeps its action, or gets one at random."""

    n_states: int

    def fit(self, examples: Examples, previous: Policy | None, rng: np.random.Generator) -> Policy:
        offered = examples.actions[0]
        actions = rng.choice(offered, self.n_states)
        if isinstance(previous, GreedyPolicy) and isinstance(previous.predictor, LookUp):
            actions = previous.actions[previous.predictor.choice]
        states, which = np.unique(examples.features[:, 0].astype(np.int64), return_inverse=True)
        mass = np.zeros((len(states), len(offered)))
        tried = np.zeros(mass.shape, bool)
        np.add.at(mass, which, examples.target * examples.weight[:, None])
        np.logical_or.at(tried, which, examples.tried)
        heaviest = mass.max(axis=1, where=tried, initial=-np.inf, keepdims=True)
        is_current = offered == actions[states, None]
        actions[states] = offered[pick_among_ties(tried & (mass == heaviest), is_current, rng)]
        used, choice = np.unique(actions, return_inverse=True)
        return GreedyPolicy(LookUp(choice), used, 1)
