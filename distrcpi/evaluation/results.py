"""The episodes that policies played, and their scores."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from distrcpi.core.objective import Unit
from distrcpi.evaluation.scores import Score
from distrcpi.rollouts.episodes import Span


class Sample(NamedTuple):
    """The episodes that one policy played."""

    episodes: np.ndarray
    span: Span
    reason: str = ""
    """Why they give no score, if they do not."""
    diverges_to: float = 0.0
    """What then stands for it: infinity in the direction that it is heading, or NaN."""

    @property
    def length(self) -> float:
        """The mean steps that an episode took to play."""
        return self.span.warm_up + float(self.episodes["steps"].mean())

    def scores(self, unit: Unit) -> np.ndarray:
        """Each episode's."""
        if self.reason:
            return np.full(len(self.episodes), self.diverges_to)
        if unit.measure == "steps":
            return self.episodes["steps"].copy()
        return self.episodes["reward"] * unit.sign + 0.0  # the sum turns -0 into 0


@dataclass(frozen=True, repr=False)
class PairedScores(Mapping[str, Score]):
    """Each policy's `Score` in one measure, by name. All policies played the same episodes.

    Example:
        >>> waste = distrcpi.PairedScores("waste", {"new": np.array([1.0, 4.0]), "old": np.array([2.0, 5.0])})
        >>> print(waste.difference("new", "old"))
        -1 ± 0
    """

    unit: str
    """What the scores measure."""
    samples: dict[str, np.ndarray]
    """The score of each episode."""

    def __getitem__(self, name: str) -> Score:
        return Score.of(self.samples[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.samples)

    def __len__(self) -> int:
        return len(self.samples)

    def difference(self, name: str, other: str) -> Score:
        """One policy's score less another's, episode by episode.

        Args:
            name: The first policy's.
            other: The name of the one to subtract.
        """
        with np.errstate(invalid="ignore"):  # infinity less infinity
            return Score.of(self.samples[name] - self.samples[other])

    def to_dict(self) -> dict[str, Any]:
        """The scores and differences, as `--json` prints them."""
        return {
            "unit": self.unit,
            "scores": {name: score._asdict() for name, score in self.items()},
            "differences": {name: score._asdict() for name, score in self._differences().items()},
        }

    def _differences(self) -> dict[str, Score]:
        first, *others = self
        return {f"{first} - {other}": self.difference(first, other) for other in others}

    def _table(self) -> str:
        rows = [*self.items(), *self._differences().items()]
        width = max(len(str(name)) for name, _ in rows)
        return "\n".join(f"  {name:<{width}}  {score}" for name, score in rows)

    def __repr__(self) -> str:
        return f"{self.unit}\n{self._table()}"


@dataclass(frozen=True, repr=False)
class Evaluation(PairedScores):
    """Each policy's `Score`, by name, with all that `PairedScores` has. All policies played the same episodes.

    Example:
        >>> scores = distrcpi.evaluate("race-car", {"slow": lambda state: 0, "any": "random"}, episodes=100)
        >>> print(scores["slow"])
        2 ± 0
        >>> scores.difference("slow", "any").low > 0
        True
    """

    higher_is_better: bool
    returns: dict[str, Score]
    """The reward, whatever the unit."""
    steps: dict[str, Score]
    """The length of an episode."""
    unscored: dict[str, str] = field(default_factory=dict)
    """Why a policy has no score, if it has none. Its mean is then infinite or NaN."""
    cut_at: int | None = None
    """The model's own `max_steps`, if it stopped any episode."""
    measures: dict[str, PairedScores] = field(default_factory=dict)
    """The model's own, by name. Each is averaged or added up as the score is."""

    @property
    def episodes(self) -> int:
        """How many each policy played."""
        return len(next(iter(self.samples.values())))

    def to_dict(self) -> dict[str, Any]:
        """The scores and differences, as `--json` prints them."""
        measures = {name: scores.to_dict() for name, scores in self.measures.items()}
        return {
            **super().to_dict(),
            "higher_is_better": self.higher_is_better,
            "episodes": self.episodes,
            "cut_at": self.cut_at,
            "unscored": self.unscored,
            **({"measures": measures} if measures else {}),
        }

    def __repr__(self) -> str:
        better = "higher" if self.higher_is_better else "lower"
        length = f" of at most {self.cut_at:,} steps" if self.cut_at else ""
        title = f"{self.unit} ({better} is better), {self.episodes:,} paired episodes{length}, 95% intervals"
        measures = map(repr, self.measures.values())
        reasons = [f"{name} has no score: {reason}." for name, reason in self.unscored.items()]
        return "\n".join([title, self._table(), *measures, *reasons])
