"""The contract of what fits a critic, and the ways to name one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from distrcpi.core.errors import InputError
from distrcpi.learning.choice import UnfittedEstimator
from distrcpi.learning.experience import Experience
from distrcpi.learning.recent import Recent
from distrcpi.learning.stage import Stage
from distrcpi.plugins.names import resolve
from distrcpi.policies.critic import Critic

CRITICS = {
    "online": "distrcpi.learning.online.critic:OnlineCritic",
    "true": "distrcpi.learning.online.critic:OnlineCritic",
    "false": "distrcpi.learning.critics:NoCritic",
    "linear": "sklearn.linear_model:Ridge",
    "mlp": "sklearn.neural_network:MLPRegressor",
    "tree": "sklearn.tree:DecisionTreeRegressor",
    "forest": "sklearn.ensemble:RandomForestRegressor",
    "boosting": "sklearn.ensemble:HistGradientBoostingRegressor",
}
_MOST_COUPLES = 10_000  # for a fit from scratch


class CriticFit:
    """A critic on its way through one iteration. This one learns nothing."""

    def __init__(self, previous: Critic | None) -> None:
        self.critic = previous
        """For the next round's rollouts."""

    def learn(self, experience: Experience, stage: Stage) -> None:
        """From one round."""

    def finish(self) -> Critic | None:
        return self.critic


class CriticLearner(ABC):
    incremental = False
    """Whether the critic improves in every round, and not only at the end of an iteration.

    Such a critic learns from successors too. The others learn from the rollout states alone.
    """

    @abstractmethod
    def begin(self, previous: Critic | None, rng: np.random.Generator) -> CriticFit: ...


@dataclass(frozen=True)
class NoCritic(CriticLearner):
    """A rollout then counts nothing beyond its horizon."""

    def begin(self, previous: Critic | None, rng: np.random.Generator) -> CriticFit:
        return CriticFit(None)


class BatchCriticLearner(CriticLearner):
    """Fits once in an iteration, to the experience of its last rounds."""

    @abstractmethod
    def fit(self, experience: Experience, previous: Critic | None, rng: np.random.Generator) -> Critic: ...

    def begin(self, previous: Critic | None, rng: np.random.Generator) -> CriticFit:
        return _Collecting(self, previous, rng)


class _Collecting(CriticFit):
    def __init__(self, learner: BatchCriticLearner, previous: Critic | None, rng: np.random.Generator) -> None:
        super().__init__(previous)
        self._learner = learner
        self._rng = rng
        self._recent: Recent[Experience] = Recent()

    def learn(self, experience: Experience, stage: Stage) -> None:
        self._recent.add(experience, _MOST_COUPLES)

    def finish(self) -> Critic | None:
        if not self._recent.parts:
            return self.critic
        experience = self._recent.joined()
        some = self._rng.permutation(len(experience.paired))[:_MOST_COUPLES]
        return self._learner.fit(Experience(*(values[some] for values in experience)), self.critic, self._rng)


CriticLike = CriticLearner | UnfittedEstimator | type | bool | str


def as_critic(spec: CriticLike) -> CriticLearner:
    """From true or false, a name with optional parameters, or an unfitted scikit-learn regressor."""
    critic = resolve("critic", str(spec) if isinstance(spec, bool | np.bool_) else spec, CRITICS)
    if isinstance(critic, CriticLearner):
        return critic
    from distrcpi.learning.estimators import EstimatorCritic, is_sklearn_regressor  # these take a second to import

    if not is_sklearn_regressor(critic):
        raise InputError(f"critic must be one of {', '.join(CRITICS)}, or a scikit-learn regressor, not {spec!r}.")
    return EstimatorCritic(critic)
