"""Scorers that wrap others: any estimator through its own `predict`, and one regressor for each action."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from distrcpi.compiler import Routine, bind, chain
from distrcpi.models.lanes import WIDE
from distrcpi.policies.scored import Scorer


@dataclass(frozen=True, eq=False)
class Foreign(Scorer):
    """A classifier scores its answer 1 and the rest 0; a regressor has one score."""

    estimator: Any

    width = WIDE

    def bind(self, features: np.ndarray, scores: np.ndarray) -> Routine:
        return bind(_Predict(self.estimator, features, scores), plain=True)


class _Predict:
    def __init__(self, estimator: Any, features: np.ndarray, scores: np.ndarray) -> None:
        self.estimator, self.features, self.scores = estimator, features, scores

    def run(self, n: int) -> int:
        if n:
            answers = self.estimator.predict(np.array(self.features[:, :n].T, np.float64, order="C"))
            classes = getattr(self.estimator, "classes_", None)
            self.scores[:, :n] = answers if classes is None else np.asarray(classes)[:, None] == np.ravel(answers)
        return n


@dataclass(frozen=True, eq=False)
class Columns(Scorer):
    parts: list[Scorer]

    @property
    def width(self) -> int:  # type: ignore[override]
        return max(part.width for part in self.parts)

    def bind(self, features: np.ndarray, scores: np.ndarray) -> Routine:
        return chain(*(part.bind(features, row[None]) for part, row in zip(self.parts, scores, strict=True)))
