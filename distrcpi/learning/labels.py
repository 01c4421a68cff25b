"""Rules that turn evidence into training examples."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from distrcpi.core.arguments import real
from distrcpi.core.errors import InputError
from distrcpi.learning.evidence import Evidence
from distrcpi.plugins.names import construct, resolve

LABELS = {
    "soft": "distrcpi.learning.labels:Soft",
    "argmax": "distrcpi.learning.labels:Argmax",
    "significant": "distrcpi.learning.labels:Significant",
    "cost-sensitive": "distrcpi.learning.labels:CostSensitive",
    "regression": "distrcpi.learning.labels:Regression",
}
TIE_WEIGHT = 0.1
"""Of an example that keeps the current action where all actions tie."""
_TEMPERATURE = 2.0


@dataclass(frozen=True, eq=False)
class Examples:
    features: np.ndarray
    actions: np.ndarray
    known: np.ndarray
    """Which actions were tried. The others take no part in the loss."""
    target: np.ndarray
    """Rows of probabilities or, for regression, of values."""
    weight: np.ndarray
    regression: bool
    rollouts: int = 0
    """How many went into them."""
    noise: float = 1.0
    """The usual standard error of a runner-up's regret, relative to the usual such regret."""
    action_features: np.ndarray | None = None


class Labels(ABC):
    regression = False

    def variants(self) -> list["Labels"]:
        """What to try where fitting is cheap beside the rollouts."""
        return [self]

    @abstractmethod
    def targets(self, evidence: Evidence, rng: np.random.Generator) -> np.ndarray:
        """For informative states, each action's weight as a label. A row's sum is the state's importance."""

    def examples(self, evidence: Evidence, rng: np.random.Generator, tie_weight: float) -> Examples:
        """Where all actions tie, the current one is the label, with `tie_weight` of the usual importance."""
        informative, mass = evidence.informative, evidence.keeps * float(tie_weight)
        if informative.any():
            targets = self.targets(evidence.rows(informative), rng)
            mass[informative] = targets / (targets.sum(axis=1).mean() or 1.0)
        importance = mass.sum(axis=1)
        used = evidence.rows(importance > 0)
        mass, importance = mass[importance > 0], importance[importance > 0]
        target, known = mass / importance[:, None], np.isfinite(used.regret)
        return Examples(used.features, used.actions, known, target, used.weight * importance, False)


@dataclass(frozen=True)
class Argmax(Labels):
    """The best action, with 0/1 loss. Among tied ones, the current action, or else one at random."""

    def targets(self, evidence: Evidence, rng: np.random.Generator) -> np.ndarray:
        preference = (evidence.regret == 0) * (1 + evidence.keeps + rng.random(evidence.regret.shape))
        return (preference.argmax(axis=1)[:, None] == np.arange(preference.shape[1])).astype(float)


@dataclass(frozen=True)
class Significant(Argmax):
    """The best action, only where a t-test separates it from all that it beats (Lagoudakis and Parr 2003)."""

    level: float = 0.95

    def __post_init__(self) -> None:
        real("level", self.level, 0.5, 1 - 1e-12)

    def targets(self, evidence: Evidence, rng: np.random.Generator) -> np.ndarray:
        from scipy.special import stdtrit

        margin = stdtrit(np.maximum(evidence.count - 1, 1), self.level) * np.minimum(evidence.error, 1e30)
        separated = ((evidence.regret == 0) | (evidence.regret > margin)).all(axis=1)
        return super().targets(evidence, rng) * separated[:, None]


@dataclass(frozen=True)
class CostSensitive(Labels):
    """Each action weighs what it saves over the worst, so that accuracy is regret (Lazaric et al. 2010)."""

    def targets(self, evidence: Evidence, rng: np.random.Generator) -> np.ndarray:
        worst = evidence.regret.max(axis=1, where=np.isfinite(evidence.regret), initial=0, keepdims=True)
        return np.maximum(worst - np.maximum(evidence.regret, 0), 1e-9 * (worst.max() or 1) * (evidence.regret == 0))


@dataclass(frozen=True)
class Soft(Labels):
    """Weights ∝ exp(−regret/τ), where τ is `temperature` times the median regret of the runner-up."""

    temperature: float | None = None

    def __post_init__(self) -> None:
        real("temperature", 1 if self.temperature is None else self.temperature, 0, above=True)

    def variants(self) -> list[Labels]:
        """Exact estimates suit a low temperature, and noisy ones a high one."""
        return [self] if self.temperature else [Soft(_TEMPERATURE * factor) for factor in (1, 1 / 3, 3, 9)]

    def targets(self, evidence: Evidence, rng: np.random.Generator) -> np.ndarray:
        tau = (self.temperature or _TEMPERATURE) * np.median(evidence.runners_up()[0])
        weights = np.exp(-np.maximum(evidence.regret, 0) / tau)
        return weights / weights.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Regression(Labels):
    """Regress the Q estimates, less each state's mean, and act greedily."""

    regression = True

    def targets(self, evidence: Evidence, rng: np.random.Generator) -> np.ndarray:
        known = np.isfinite(evidence.regret)
        centred = np.where(known, evidence.regret.mean(axis=1, where=known, keepdims=True) - evidence.regret, 0)
        return centred / (centred[known].std() if centred.any() else 1.0)

    def examples(self, evidence: Evidence, rng: np.random.Generator, tie_weight: float) -> Examples:
        used = evidence.rows(np.isfinite(evidence.regret).any(axis=1))
        return Examples(
            used.features, used.actions, np.isfinite(used.regret), self.targets(used, rng), used.weight, True
        )


def as_labels(spec: Any) -> Labels:
    labels = resolve("labels", spec, LABELS) if isinstance(spec, str) else construct(spec, {})
    if not isinstance(labels, Labels):
        raise InputError(f"labels must be one of {', '.join(LABELS)}, or a Labels object, not {spec!r}.")
    return labels
