"""Scores of policies on paired episodes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from distrcpi.models.model import Model
from distrcpi.rollouts.episodes import Span


class Score(NamedTuple):
    """A mean with its standard error and 95% interval. The mean is infinite or NaN where there is no score."""

    mean: float
    stderr: float
    low: float
    high: float

    @staticmethod
    def of(sample: np.ndarray) -> "Score":
        """One number has no interval, so its error and limits are NaN."""
        from scipy.special import stdtrit

        mean = float(sample.mean())
        if not math.isfinite(mean):
            return Score(mean, math.nan, mean, mean)
        if len(sample) < 2:
            return Score(mean, math.nan, math.nan, math.nan)
        stderr = float(sample.std(ddof=1)) / math.sqrt(len(sample))
        margin = float(stdtrit(len(sample) - 1, 0.975)) * stderr
        return Score(mean, stderr, mean - margin, mean + margin)

    def __str__(self) -> str:
        margin = self.high - self.mean
        if not math.isfinite(self.mean):
            return "no score"
        if math.isnan(margin):
            return f"{self.mean:.6g}"
        if margin <= 1e-12 * abs(self.mean):
            return f"{self.mean:.6g} ± 0"
        if margin > 1e9:
            return f"{self.mean:.3g} ± {margin:.2g}"
        digits = min(max(1 - math.floor(math.log10(margin)), 0), 9)
        return f"{self.mean:.{digits}f} ± {margin:.{digits}f}"


class Sample(NamedTuple):
    """The episodes that one policy played."""

    episodes: np.ndarray
    span: Span
    reason: str = ""
    """Why they give no score, if they do not."""
    limit: float = 0.0
    """What then stands for it: infinity in the direction that it is heading, or NaN."""

    @property
    def length(self) -> float:
        """The mean steps that an episode took to play."""
        return self.span.warm_up + float(self.episodes["steps"].mean())


def in_unit(model: Model, sample: Sample) -> np.ndarray:
    """Each episode's score in the model's own unit."""
    unit = model.objective.unit
    if sample.reason:
        return np.full(len(sample.episodes), sample.limit)
    return sample.episodes["steps"].copy() if unit.measure == "steps" else sample.episodes["reward"] * unit.sign + 0.0


def unit_name(model: Model) -> str:
    if model.objective.average_reward and model.objective.unit.measure != "steps":
        return "cost per step" if model.objective.unit.name == "cost" else "reward per step"
    return model.objective.unit.name


@dataclass(frozen=True)
class Evaluation(Mapping[str, Score]):
    """Each policy's `Score`, by name. All policies ran the same episodes."""

    unit: str
    higher_is_better: bool
    samples: dict[str, np.ndarray]
    """The score of each episode."""
    returns: dict[str, Score]
    """The reward, whatever the unit."""
    steps: dict[str, Score]
    unscored: dict[str, str] = field(default_factory=dict)
    """Why a policy has no score, if it has none. Its mean is then infinite or NaN."""
    cut_at: int | None = None
    """The model's own `max_steps`, if it stopped any episode."""

    @staticmethod
    def of(model: Model, played: dict[str, Sample]) -> "Evaluation":
        all_ended = all(sample.episodes["ended"].all() for sample in played.values())
        is_cut = model.objective.truncates and not model.objective.average_reward and not all_ended
        return Evaluation(
            unit_name(model),
            model.objective.unit.higher_is_better,
            samples={name: in_unit(model, sample) for name, sample in played.items()},
            returns={name: Score.of(sample.episodes["reward"]) for name, sample in played.items()},
            steps={name: Score.of(sample.episodes["steps"]) for name, sample in played.items()},
            unscored={name: sample.reason for name, sample in played.items() if sample.reason},
            cut_at=model.objective.max_steps if is_cut else None,
        )

    def __getitem__(self, name: str) -> Score:
        return Score.of(self.samples[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.samples)

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def episodes(self) -> int:
        return len(next(iter(self.samples.values())))

    def difference(self, name: str, other: str) -> Score:
        """The first policy's score less the second's, episode by episode."""
        with np.errstate(invalid="ignore"):  # infinity less infinity
            return Score.of(self.samples[name] - self.samples[other])

    def to_dict(self) -> dict[str, Any]:
        first, *others = self
        return {
            "unit": self.unit,
            "higher_is_better": self.higher_is_better,
            "episodes": self.episodes,
            "scores": {name: score._asdict() for name, score in self.items()},
            "differences": {f"{first} - {other}": self.difference(first, other)._asdict() for other in others},
            "cut_at": self.cut_at,
            "unscored": self.unscored,
        }

    def __repr__(self) -> str:
        first, *others = self
        rows = [*self.items(), *((f"{first} - {other}", self.difference(first, other)) for other in others)]
        title = f"{self.unit} ({'higher' if self.higher_is_better else 'lower'} is better), "
        title += f"{self.episodes:,} paired episodes"
        title += f" of at most {self.cut_at:,} steps, 95% intervals" if self.cut_at else ", 95% intervals"
        width = max(len(str(name)) for name, _ in rows)
        lines = [f"  {name:<{width}}  {score}" for name, score in rows]
        reasons = [f"{name} has no score: {reason}." for name, reason in self.unscored.items()]
        return "\n".join([title, *lines, *reasons])
