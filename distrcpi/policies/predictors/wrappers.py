"""Predictors that wrap others: any estimator through its own `predict`, and one regressor for each action."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from distrcpi.compiler import Routine, chain
from distrcpi.models.lanes import WIDE
from distrcpi.policies.predictors.base import Predictor


@dataclass(frozen=True, eq=False)
class Unlowered(Predictor):
    """A classifier's output is 1 for its answer and 0 for the other classes. A regressor has one output."""

    estimator: Any

    width = WIDE

    def bind(self, features: np.ndarray, outputs: np.ndarray) -> Routine:
        return Routine(_Predict(self.estimator, features, outputs))


class _Predict:
    def __init__(self, estimator: Any, features: np.ndarray, outputs: np.ndarray) -> None:
        self.estimator, self.features, self.outputs = estimator, features, outputs

    def run(self, n: int) -> int:
        if n:
            answers = self.estimator.predict(np.array(self.features[:, :n].T, np.float64, order="C"))
            classes = getattr(self.estimator, "classes_", None)
            self.outputs[:, :n] = answers if classes is None else np.asarray(classes)[:, None] == np.ravel(answers)
        return n


@dataclass(frozen=True, eq=False)
class Stacked(Predictor):
    """Each part gives one output."""

    parts: list[Predictor]

    @property
    def width(self) -> int:  # type: ignore[override]
        return max(part.width for part in self.parts)

    def bind(self, features: np.ndarray, outputs: np.ndarray) -> Routine:
        return chain(*(part.bind(features, row[None]) for part, row in zip(self.parts, outputs, strict=True)))
