"""Scores of policies on paired episodes, and deciding which of two is better."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from distrcpi.model import Model
from distrcpi.policies.rules import Rule
from distrcpi.rollouts.episodes import Episodes, play
from distrcpi.simulator import UNITS
from distrcpi.training.dispatch import Dispatcher

_CLEAR = 3.0  # standard errors at which a contest stops early
_FINEST = 5e-5  # the smallest relative gain that it tries to make clear


class Score(NamedTuple):
    """A mean with its standard error and 95% interval."""

    mean: float
    stderr: float
    low: float
    high: float

    @staticmethod
    def of(sample: np.ndarray) -> "Score":
        from scipy.special import stdtrit

        mean, stderr = float(sample.mean()), float(sample.std(ddof=1)) / math.sqrt(len(sample))
        margin = float(stdtrit(len(sample) - 1, 0.975)) * stderr
        return Score(mean, stderr, mean - margin, mean + margin)

    def __str__(self) -> str:
        margin = self.high - self.mean
        digits = min(max(1 - math.floor(math.log10(margin)), 0), 9) if margin > 1e-12 * abs(self.mean) else None
        return f"{self.mean:.6g} ± 0" if digits is None else f"{self.mean:.{digits}f} ± {margin:.{digits}f}"


def in_unit(model: Model, episodes: np.ndarray) -> np.ndarray:
    """Rows of (reward, steps) as scores in the model's own unit."""
    unit = UNITS[model.unit]
    return episodes[:, 1] if unit.measure == "steps" else episodes[:, 0] * unit.sign + 0.0


def unit_name(model: Model) -> str:
    if model.average_reward and UNITS[model.unit].measure != "steps":
        return "cost per step" if model.unit == "cost" else "reward per step"
    return model.unit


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

    @staticmethod
    def of(model: Model, played: dict[str, np.ndarray]) -> "Evaluation":
        returns, steps = ({name: Score.of(rows[:, column]) for name, rows in played.items()} for column in (0, 1))
        samples = {name: in_unit(model, rows) for name, rows in played.items()}
        return Evaluation(unit_name(model), UNITS[model.unit].higher_is_better, samples, returns, steps)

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
        return Score.of(self.samples[name] - self.samples[other])

    def to_dict(self) -> dict[str, Any]:
        first, *others = self
        return {
            "unit": self.unit,
            "higher_is_better": self.higher_is_better,
            "episodes": self.episodes,
            "scores": {name: score._asdict() for name, score in self.items()},
            "differences": {f"{first} - {other}": self.difference(first, other)._asdict() for other in others},
        }

    def __repr__(self) -> str:
        first, *others = self
        rows = [*self.items(), *((f"{first} - {other}", self.difference(first, other)) for other in others)]
        title = f"{self.unit} ({'higher' if self.higher_is_better else 'lower'} is better), "
        title += f"{self.episodes:,} paired episodes, 95% intervals"
        return "\n".join([title, *(f"  {name:<{max(len(str(n)) for n, _ in rows)}}  {score}" for name, score in rows)])


class Arena:
    """One endless series of episodes. What a rule has played is remembered."""

    def __init__(self, work: Dispatcher, key: int) -> None:
        self.work, self._key = work, key
        self._played: dict[Rule, np.ndarray] = {}

    def play(self, rule: Rule, count: int) -> np.ndarray:
        rows = self._played.get(rule, np.empty((0, 2)))
        if len(rows) < count:
            more = Episodes(self._key, len(rows), count - len(rows), self.work.model.discount)
            rows = self._played[rule] = np.concatenate([rows, self.work.episodes(play, rule, more)])
        return rows[:count]

    def evaluate(self, rules: Mapping[str, Rule], count: int) -> Evaluation:
        return Evaluation.of(self.work.model, {name: self.play(rule, count) for name, rule in rules.items()})

    def contest(self, challenger: Rule, holder: Rule, least: int, steps: float) -> tuple[Score, int]:
        """The challenger's gain, and the episodes used: doubling while the call is close and `steps` last."""
        model, count = self.work.model, least
        while True:
            ours, theirs = self.play(challenger, count), self.play(holder, count)
            gain = Score.of(UNITS[model.unit].sign * (in_unit(model, ours) - in_unit(model, theirs)))
            measured = gain.stderr > 0 or count * _FINEST >= 1  # else a rare difference may yet show
            finest = _FINEST * abs(in_unit(model, theirs).mean()) * measured
            if max(abs(gain.mean), finest) > _CLEAR * gain.stderr or 2 * ours[:, 1].sum() > steps or count >= 2**20:
                return gain, count
            count *= 2
