"""The contract of a predictor."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from distrcpi.compiler import Routine, bind, in_sequence
from distrcpi.core.errors import InputError
from distrcpi.models.lanes import WIDTH, Lanes
from distrcpi.models.model import Model


class Predictor(ABC):
    """A fitted function from a state's features to some numbers. It is a dataclass of arrays, and is stored as such."""

    width = WIDTH
    """How many lanes it works on best at once."""
    reloads: np.ndarray | None = None
    """If it can change, this holds how often it has."""

    @abstractmethod
    def bind(self, features: np.ndarray, outputs: np.ndarray) -> Routine:
        """The routine that fills float32 `outputs` (outputs, lanes) from `features` (features, lanes)."""

    def bind_to_lanes(self, model: Model, lanes: Lanes, outputs: np.ndarray) -> Routine:
        """The same from the lanes' states."""
        observer = model.dynamics.observer(lanes)
        return in_sequence(*observer.routines, self.bind(observer.features, outputs))


@dataclass(frozen=True, eq=False)
class Indifferent(Predictor):
    """Leaves all outputs at 0."""

    def bind(self, features: np.ndarray, outputs: np.ndarray) -> Routine:
        return bind(self)

    def run(self, n: int) -> int:
        return n


def require_shapes(features: np.ndarray, n_features: int, outputs: np.ndarray, n_outputs: int) -> None:
    """Kernels check no bounds, so a damaged policy must be refused before they run."""
    if len(features) != n_features or len(outputs) != n_outputs:
        raise InputError(
            f"The policy maps {n_features} features to {n_outputs} outputs, which does not fit the simulator."
        )
