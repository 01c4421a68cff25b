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
    "advantages": "distrcpi.learning.labels:Advantages",
    "soft": "distrcpi.learning.labels:Soft",
    "argmax": "distrcpi.learning.labels:Argmax",
    "significant": "distrcpi.learning.labels:Significant",
    "cost-sensitive": "distrcpi.learning.labels:CostSensitive",
    "regression": "distrcpi.learning.labels:Regression",
}


class Labels(ABC):
    regression = False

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
        target = mass[used] / importance[used, None]
        return _examples(evidence.of_states(used), target, importance[used], regression=False)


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

    temperature: float = 2.0

    def __post_init__(self) -> None:
        real("temperature", self.temperature, 0, above=True)

    def targets(self, evidence: Evidence, rng: np.random.Generator) -> np.ndarray:
        tau = self.temperature * np.median(evidence.runners_up().gap)
        weights = np.exp(-np.maximum(evidence.shortfall, 0) / tau)
        return weights / weights.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Advantages(Labels):
    """The Q estimates less each state's mean. They are linear in the returns, so noise does not bias them."""

    regression = True

    def targets(self, evidence: Evidence, rng: np.random.Generator) -> np.ndarray:
        tried = evidence.tried
        shortfall = np.where(tried, evidence.shortfall, 0)
        mean = shortfall.sum(axis=1, keepdims=True) / tried.sum(axis=1, keepdims=True)
        return (mean - shortfall) * tried

    def examples(self, evidence: Evidence, rng: np.random.Generator, tie_weight: float) -> Examples:
        evidence = evidence.of_states(evidence.tried.sum(axis=1) > 1)
        return _examples(evidence, self.targets(evidence, rng), 1.0, regression=True)


@dataclass(frozen=True)
class Regression(Advantages):
    """Regress the advantages, scaled to a deviation of 1, and act greedily."""

    def targets(self, evidence: Evidence, rng: np.random.Generator) -> np.ndarray:
        advantage = super().targets(evidence, rng)
        return advantage / (advantage[evidence.tried].std() if advantage.any() else 1.0)

    def examples(self, evidence: Evidence, rng: np.random.Generator, tie_weight: float) -> Examples:
        evidence = evidence.of_states(evidence.tried.sum(axis=1) > 0)
        return _examples(evidence, self.targets(evidence, rng), 1.0, regression=True)


def imitation(evidence: Evidence) -> Examples:
    """Examples whose label is the current action."""
    evidence = evidence.of_states(evidence.tried.sum(axis=1) > 1)
    is_current = (evidence.actions == evidence.current[:, None]) & evidence.tried
    return _examples(evidence, is_current.astype(float), 1.0, regression=False)


def _examples(evidence: Evidence, target: np.ndarray, importance: ArrayLike, *, regression: bool) -> Examples:
    return Examples(
        features=evidence.features,
        actions=evidence.actions,
        tried=evidence.tried,
        target=target,
        weight=evidence.weight * importance,
        regression=regression,
        rollouts=int(evidence.count.sum()),
        noise=evidence.noise,
        pair_features=evidence.pair_features,
    )


LabelsLike = Labels | type[Labels] | str


def as_labels(spec: LabelsLike) -> Labels:
    labels = resolve("labels", spec, LABELS)
    if not isinstance(labels, Labels):
        raise InputError(f"labels must be one of {', '.join(LABELS)}, or a Labels object, not {spec!r}.")
    return labels
