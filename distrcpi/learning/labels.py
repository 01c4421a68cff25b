"""Ways to turn evidence into training examples."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from distrcpi.core.arguments import real
from distrcpi.core.errors import InputError
from distrcpi.core.student import t_quantile
from distrcpi.learning.evidence import Evidence
from distrcpi.learning.examples import Examples
from distrcpi.plugins.names import resolve

LABELS = {
    "soft": "distrcpi.learning.labels:Soft",
    "argmax": "distrcpi.learning.labels:Argmax",
    "significant": "distrcpi.learning.labels:Significant",
    "cost-sensitive": "distrcpi.learning.labels:CostSensitive",
    "regression": "distrcpi.learning.labels:Regression",
}
_TEMPERATURE = 2.0


class Labels(ABC):
    regression = False

    def variants(self) -> list["Labels"]:
        """What to try where fitting is cheap beside the rollouts."""
        return [self]

    @abstractmethod
    def targets(self, evidence: Evidence, rng: np.random.Generator) -> np.ndarray:
        """For informative states, each action's weight as a label. A state's sum is its importance."""

    def examples(self, evidence: Evidence, rng: np.random.Generator, tie_weight: float) -> Examples:
        """Where all actions tie, the current one is the label, with `tie_weight` of the usual importance."""
        mass = evidence.keeps * float(tie_weight)
        if evidence.informative.any():
            targets = self.targets(evidence.of_states(evidence.informative), rng)
            mass[evidence.informative] = targets / (targets.sum(axis=1).mean() or 1.0)
        importance = mass.sum(axis=1)
        used = importance > 0
        return self._examples(evidence, used, mass[used] / importance[used, None], importance[used])

    def _examples(self, evidence: Evidence, used: np.ndarray, target: np.ndarray, importance: ArrayLike) -> Examples:
        return Examples(
            features=evidence.features[used],
            actions=evidence.actions[used],
            tried=evidence.tried[used],
            target=target,
            weight=evidence.weight[used] * importance,
            regression=self.regression,
            rollouts=int(evidence.count.sum()),
            noise=evidence.noise(),
        )


@dataclass(frozen=True)
class Argmax(Labels):
    """The best action, with 0/1 loss. Among tied ones, the current action, or else one at random."""

    def targets(self, evidence: Evidence, rng: np.random.Generator) -> np.ndarray:
        choice = pick_among_ties(evidence.shortfall == 0, evidence.keeps, rng)
        return (choice[:, None] == np.arange(evidence.shortfall.shape[1])).astype(float)


def pick_among_ties(tied: np.ndarray, is_current: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """In each state, the place of the current action if it is among the tied ones, and else of any of them."""
    return (tied * (1 + is_current + rng.random(tied.shape))).argmax(axis=1)


@dataclass(frozen=True)
class Significant(Argmax):
    """The best action, only where a t-test separates it from all that it beats (Lagoudakis and Parr 2003)."""

    level: float = 0.95

    def __post_init__(self) -> None:
        real("level", self.level, 0.5, 1 - 1e-12)

    def targets(self, evidence: Evidence, rng: np.random.Generator) -> np.ndarray:
        margin = t_quantile(np.maximum(evidence.count - 1, 1), self.level) * np.minimum(evidence.regret_stderr, 1e30)
        separated = ((evidence.shortfall == 0) | (evidence.shortfall > margin)).all(axis=1)
        return super().targets(evidence, rng) * separated[:, None]


@dataclass(frozen=True)
class CostSensitive(Labels):
    """Each action weighs what it saves over the worst, so that accuracy is regret (Lazaric et al. 2010)."""

    def targets(self, evidence: Evidence, rng: np.random.Generator) -> np.ndarray:
        worst = evidence.shortfall.max(axis=1, where=evidence.tried, initial=0, keepdims=True)
        saving = worst - np.maximum(evidence.shortfall, 0)
        least_for_best = 1e-9 * (worst.max() or 1) * (evidence.shortfall == 0)
        return np.maximum(saving, least_for_best)


@dataclass(frozen=True)
class Soft(Labels):
    """Weights ∝ exp(−regret/τ), where τ is `temperature` times the median regret of the runner-up."""

    temperature: float | None = None

    def __post_init__(self) -> None:
        if self.temperature is not None:
            real("temperature", self.temperature, 0, above=True)

    def variants(self) -> list[Labels]:
        """Exact estimates suit a low temperature, and noisy ones a high one."""
        return [self] if self.temperature else [Soft(_TEMPERATURE * factor) for factor in (1, 1 / 3, 3, 9)]

    def targets(self, evidence: Evidence, rng: np.random.Generator) -> np.ndarray:
        tau = (self.temperature or _TEMPERATURE) * np.median(evidence.runners_up().gap)
        weights = np.exp(-np.maximum(evidence.shortfall, 0) / tau)
        return weights / weights.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Regression(Labels):
    """Regress the Q estimates, less each state's mean, and act greedily."""

    regression = True

    def targets(self, evidence: Evidence, rng: np.random.Generator) -> np.ndarray:
        tried = evidence.tried
        mean_regret = evidence.shortfall.mean(axis=1, where=tried, keepdims=True)
        advantage = np.where(tried, mean_regret - evidence.shortfall, 0)
        return advantage / (advantage[tried].std() if advantage.any() else 1.0)

    def examples(self, evidence: Evidence, rng: np.random.Generator, tie_weight: float) -> Examples:
        used = np.asarray(evidence.tried.any(axis=1))
        return self._examples(evidence, used, self.targets(evidence.of_states(used), rng), 1.0)


LabelsLike = Labels | type[Labels] | str


def as_labels(spec: LabelsLike) -> Labels:
    labels = resolve("labels", spec, LABELS)
    if not isinstance(labels, Labels):
        raise InputError(f"labels must be one of {', '.join(LABELS)}, or a Labels object, not {spec!r}.")
    return labels
