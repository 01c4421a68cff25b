"""Predictors that wrap others: any estimator through its own `predict`, and one regressor for each action."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from distrcpi.compiler import Routine, in_sequence
from distrcpi.models.lanes import WIDE
from distrcpi.policies.predictors.base import Predictor

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator


@dataclass(frozen=True, eq=False)
class Unlowered(Predictor):
    """A classifier's output is 1 for its answer and 0 for the rest of its `classes_`. A regressor has one output."""

    estimator: BaseEstimator

    width = WIDE

    def bind(self, features: np.ndarray, outputs: np.ndarray) -> Routine:
        return Routine(_Predict(self.estimator, features, outputs))


class _Predict:
    def __init__(self, estimator: BaseEstimator, features: np.ndarray, outputs: np.ndarray) -> None:
        self.estimator = estimator
        self.features = features
        self.outputs = outputs

    def run(self, n: int) -> int:
        if n:
            self.outputs[:, :n] = self._outputs_for(np.array(self.features[:, :n].T, np.float64, order="C"))
        return n

    def _outputs_for(self, features: np.ndarray) -> np.ndarray:
        answers = self.estimator.predict(features)
        classes = getattr(self.estimator, "classes_", None)
        if classes is None:
            return answers
        return np.asarray(classes)[:, None] == np.ravel(answers)


@dataclass(frozen=True, eq=False)
class Stacked(Predictor):
    """Each part gives one output."""

    parts: list[Predictor]

    @property
    def width(self) -> int:  # type: ignore[override]
        return max(part.width for part in self.parts)

    def bind(self, features: np.ndarray, outputs: np.ndarray) -> Routine:
        routines = [part.bind(features, output[None]) for part, output in zip(self.parts, outputs, strict=True)]
        return in_sequence(*routines)
