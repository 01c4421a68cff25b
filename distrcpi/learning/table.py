"""The learner and the critic for numbered states, between which nothing can be generalised."""

from dataclasses import dataclass

import numpy as np

from distrcpi.learning.critics import BatchCriticLearner
from distrcpi.learning.examples import Examples
from distrcpi.learning.experience import Experience
from distrcpi.learning.labels import pick_among_ties
from distrcpi.learning.learner import Learner
from distrcpi.policies.base import Policy
from distrcpi.policies.critic import Critic
from distrcpi.policies.greedy import GreedyPolicy
from distrcpi.policies.predictors.table import LookUp, ValueTable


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


@dataclass(frozen=True)
class TableCritic(BatchCriticLearner):
    """A state takes the mean of its returns. One that has none keeps its value, or gets the mean of all."""

    n_states: int

    def fit(self, experience: Experience, previous: Critic | None, rng: np.random.Generator) -> Critic:
        features, returns = experience.one_by_one()
        states = features[:, 0].astype(np.int64)
        values = np.full(self.n_states, returns.mean())
        if previous and isinstance(previous.predictor, ValueTable):
            values = previous.predictor.values.copy()
        count = np.bincount(states, minlength=self.n_states)
        np.divide(np.bincount(states, returns, self.n_states), count, out=values, where=count > 0)
        return Critic(ValueTable(values), np.array([0.0, 1.0, np.inf]))
