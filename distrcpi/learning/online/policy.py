"""The default learner of policies."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from distrcpi.core.arguments import real
from distrcpi.learning.evidence import Evidence
from distrcpi.learning.examples import Examples
from distrcpi.learning.online.losses import FOCUS, TEMPERATURE, PolicyLoss, Rows
from distrcpi.learning.online.trainer import Options, Trainer
from distrcpi.learning.recent import Recent
from distrcpi.learning.stage import Stage
from distrcpi.models.spaces import Spaces
from distrcpi.policies.base import Policy
from distrcpi.policies.greedy import GreedyPolicy
from distrcpi.policies.predictors.curves import Curve
from distrcpi.policies.predictors.swish import SwishNetwork
from distrcpi.policies.scoring import ScoringPolicy

_IMITATION_TEMPERATURE = 0.3
_IMITATION_STEPS = 64
_FOCUS = 0.1
_SIZE_MEMORY = 50  # rounds
_FIRST_TEMPERATURE = 0.15
_LOWEST_TEMPERATURE = 0.003


@dataclass(frozen=True)
class OnlineLearner(Options):
    """A network with an output for each action, on a loss that is linear in the targets."""

    forgetting: float = 4.0
    """The policy has the mean weights of all rounds, where the first share s of the work counts s to this power."""

    regresses = None

    def __post_init__(self) -> None:
        super().__post_init__()
        real("forgetting", self.forgetting, 1)

    def can_continue(self, policy: Policy, spaces: Spaces) -> bool:
        network = getattr(policy, "predictor", None)
        if not isinstance(network, SwishNetwork) or network.weights.shape[1] != self.width:
            return False
        if spaces.n_pair_features:
            return isinstance(policy, ScoringPolicy)
        return isinstance(policy, GreedyPolicy) and np.array_equal(policy.actions, range(spaces.n_actions))

    def first_network(self, inputs: np.ndarray, spaces: Spaces, rng: np.random.Generator) -> SwishNetwork:
        heads = len(spaces.parts) or 1
        if not any(spaces.quantities):
            return self.new_network(inputs, 1 if spaces.n_pair_features else spaces.n_actions, rng, heads)
        sizes = zip(spaces.parts, spaces.quantities, strict=False)
        curve = Curve.over(spaces.n_actions, max((size for size, is_quantity in sizes if not is_quantity), default=0))
        return replace(self.new_network(inputs, curve.n_outputs, rng, heads), curve=curve)


def temperature(age: float) -> float:
    """Relative to the targets' root mean square. At first all advantages count, and later only the close calls."""
    return max(_FIRST_TEMPERATURE / (1 + age), _LOWEST_TEMPERATURE)


class Start(NamedTuple):
    """Where an iteration's learning starts."""

    latest: SwishNetwork
    mean: SwishNetwork
    mean_since: float
    """The run's age when the mean began."""


class PolicyTrainer:
    def __init__(self, start: Start, like: Evidence, learner: OnlineLearner, rng: np.random.Generator) -> None:
        """Its examples will be of evidence `like` this."""
        self._by_pairs = like.pair_features is not None
        self._loss = PolicyLoss(like.actions.shape[1], by_pairs=self._by_pairs)
        self._trainer = Trainer(start.latest, start.mean, self._loss, learner, rng)
        self._mean_since = start.mean_since
        self._forgetting = learner.forgetting
        self._mean_square = 0.0
        self._rounds = 0
        self._recent: Recent[Rows] = Recent()

    def imitate(self, examples: Examples, stage: Stage) -> None:
        """Learn to rate highest the actions whose target is 1."""
        self._loss.settings[[TEMPERATURE, FOCUS]] = _IMITATION_TEMPERATURE, 0.0
        self._trainer.learn(_rows(examples, 1.0), stage, together=self._loss.rows_each, least_steps=_IMITATION_STEPS)
        self._trainer.update_mean(1.0)

    def improve(self, examples: Examples, stage: Stage) -> None:
        """The targets' size is judged over many rounds, so that a round with a rare, large one is not scaled down."""
        self._rounds += 1
        mean_square = np.square(examples.target).sum() / examples.tried.sum()
        self._mean_square += (mean_square - self._mean_square) / min(self._rounds, _SIZE_MEMORY)
        self._loss.settings[[TEMPERATURE, FOCUS]] = temperature(stage.age), _FOCUS
        self._recent.add(_rows(examples, self._mean_square**0.5 or 1.0), stage.window * self._loss.rows_each)
        self._trainer.learn(self._recent.joined(), stage, together=self._loss.rows_each)
        share_of_work = stage.work / (stage.age + stage.work - self._mean_since)
        self._trainer.update_mean(1 - max(1 - share_of_work, 0) ** self._forgetting)

    def latest(self) -> Policy:
        return self._policy(self._trainer.network.copy())

    def averaged(self) -> Policy:
        return self._policy(self._trainer.averaged())

    def _policy(self, network: SwishNetwork) -> Policy:
        return ScoringPolicy(network) if self._by_pairs else greedy(network)


def inputs_of(evidence: Evidence) -> np.ndarray:
    """What the network sees: the features of each state, or else of each pair that was tried."""
    return evidence.features if evidence.pair_features is None else evidence.pair_features[evidence.tried]


def greedy(network: SwishNetwork) -> GreedyPolicy:
    return GreedyPolicy(network, np.arange(network.n_scores), network.n_features)


def _rows(examples: Examples, size: float) -> Rows:
    target = (examples.target / size).astype(np.float32)
    weight = (examples.weight / examples.weight.mean()).astype(np.float32)
    if examples.pair_features is None:
        return Rows(examples.features, examples.actions, target, examples.tried, weight)
    tried = examples.tried
    a_tried_one = examples.pair_features[np.arange(len(tried)), tried.argmax(axis=1)]  # which keeps the scaling right
    features = np.where(tried[:, :, None], examples.pair_features, a_tried_one[:, None]).reshape(tried.size, -1)
    which = np.zeros((tried.size, 1), np.int64)
    return Rows(features, which, target.reshape(-1, 1), tried.reshape(-1, 1), weight.repeat(tried.shape[1]))
