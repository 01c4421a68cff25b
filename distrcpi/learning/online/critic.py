"""The default learner of critics."""

from dataclasses import dataclass

import numpy as np

from distrcpi.core.arguments import flag, real
from distrcpi.learning.critics import CriticFit, CriticLearner
from distrcpi.learning.experience import Experience
from distrcpi.learning.online.losses import BIAS, DIFFERENCES, LEVELS, CriticLoss, Rows
from distrcpi.learning.online.trainer import Options, Trainer
from distrcpi.learning.recent import Recent
from distrcpi.learning.stage import Stage
from distrcpi.policies.critic import HIGHEST, OFFSET, UNIT, Critic
from distrcpi.policies.predictors.swish import SwishNetwork

_SMALLEST_UNIT = 1e-100


@dataclass(frozen=True)
class OnlineCritic(Options, CriticLearner):
    rate: float = 2e-3
    slowing: float = 0.5
    differences: float = 3.0
    """The weight of the loss on paired differences, against that on levels."""

    capped: bool = True
    """Whether no value may be above the highest return."""

    incremental = True

    def __post_init__(self) -> None:
        super().__post_init__()
        real("differences", self.differences, 0)
        flag("capped", self.capped)

    def begin(self, previous: Critic | None, rng: np.random.Generator) -> CriticFit:
        return _OnlineFit(self, previous, rng)


class _OnlineFit(CriticFit):
    """The unit follows the returns' deviation, and the offset takes up the mean error."""

    def __init__(self, learner: OnlineCritic, previous: Critic | None, rng: np.random.Generator) -> None:
        super().__init__(previous)
        self._learner = learner
        self._rng = rng
        self._loss = CriticLoss(learner.differences)
        self._recent: Recent[Experience] = Recent()
        self._trainer: Trainer | None = None
        self._offset = float(previous.scaling[OFFSET]) if previous else 0.0
        self._unit = float(previous.scaling[UNIT]) if previous else _SMALLEST_UNIT
        self._mean_offset = self._offset

    def learn(self, experience: Experience, stage: Stage) -> None:
        self._recent.add(experience, stage.window // 4)  # its targets go stale sooner than the policy's
        experience = self._recent.joined()
        features, returns = experience.one_by_one()
        trainer = self._trainer = self._trainer or self._new_trainer(features, returns)
        self._change_unit(trainer, max(returns.std(), self._unit / 2, _SMALLEST_UNIT))
        target = ((returns - self._offset) / self._unit).astype(np.float32)[:, None]
        paired = experience.paired.repeat(2)[:, None]
        rows = Rows(features, np.zeros(target.shape, np.int64), target, paired, np.ones(len(target), np.float32))
        self._loss.running[BIAS] = 0
        trainer.learn(rows, stage, together=2)
        self._offset -= self._unit * self._loss.running[BIAS]
        pace = 1 / max(stage.number + 1 - stage.rounds // 2, 1)  # for the mean over the iteration's second half
        trainer.update_mean(pace)
        self._mean_offset += (self._offset - self._mean_offset) * pace
        highest = returns.max() if self._learner.capped else np.inf
        self.critic = Critic(trainer.network.copy(), np.array([self._offset, self._unit, highest]))

    def finish(self) -> Critic | None:
        if self._trainer is None or self.critic is None:
            return self.critic
        return Critic(self._trainer.averaged(), np.array([self._mean_offset, self._unit, self.critic.scaling[HIGHEST]]))

    def _new_trainer(self, features: np.ndarray, returns: np.ndarray) -> Trainer:
        if self.critic and isinstance(self.critic.predictor, SwishNetwork):
            start = self.critic.predictor
        else:
            start = self._learner.new_network(features, 1, self._rng)
            self._offset = returns.mean()
        start = self._learner.prepared(start, features)
        return Trainer(start, start, self._loss, self._learner, self._rng)

    def _change_unit(self, trainer: Trainer, unit: float) -> None:
        factor = self._unit / unit
        trainer.scale_outputs(factor)
        self._loss.running[[LEVELS, DIFFERENCES]] *= factor**2
        self._unit = unit
