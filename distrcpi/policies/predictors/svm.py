"""The kernel for support vector classifiers with a Gaussian kernel, which vote one class against another."""

import math
from dataclasses import dataclass

import numpy as np

from distrcpi.compiler import Routine, bind
from distrcpi.policies.predictors.base import Predictor, require_shapes

_SERIES = tuple((-1) ** k / math.factorial(k) for k in range(6, -1, -1))


@dataclass(frozen=True, eq=False)
class SupportVectors(Predictor):
    """Inputs are (x − shift) / divisor, in units where the kernel is exp(−distance²)."""

    shift: np.ndarray
    divisor: np.ndarray
    vectors: np.ndarray
    owner: np.ndarray
    """The class of each vector."""
    pull: np.ndarray
    """(vectors, classes): its weight in favour of its own class against each other."""
    lead: np.ndarray
    """(classes, classes): each class's head start over a later one."""

    def __post_init__(self) -> None:
        count, classes, size = len(self.owner), len(self.lead), len(self.shift)
        shapes = self.divisor.shape, self.vectors.shape, self.pull.shape, self.lead.shape
        if (
            shapes != ((size,), (count, size), (count, classes), (classes, classes))
            or not np.isin(self.owner, range(classes)).all()
        ):
            raise ValueError("the support vectors are malformed")

    def bind(self, features: np.ndarray, outputs: np.ndarray) -> Routine:
        require_shapes(features, len(self.shift), outputs, len(self.lead))
        return bind(_Vote(self, features, outputs))


class _Vote:
    def __init__(self, machine: SupportVectors, features: np.ndarray, outputs: np.ndarray) -> None:
        self.machine, self.features, self.outputs = machine, features, outputs
        self.inputs, self.nearness = np.zeros(features.shape), np.zeros(features.shape[1])
        self.support = np.zeros((len(outputs), *outputs.shape))

    def run(self, n: int) -> int:
        machine, classes = self.machine, len(self.outputs)
        for row in range(len(self.inputs)):
            for i in range(n):
                self.inputs[row, i] = (self.features[row, i] - machine.shift[row]) / machine.divisor[row]
        self.support[:, :, :n], self.outputs[:, :n] = 0.0, 0.0
        for v in range(len(machine.vectors)):
            self.measure(v, n)
            for other in range(classes):
                support, pull = self.support[machine.owner[v], other], machine.pull[v, other]
                for i in range(n if pull else 0):
                    support[i] += pull * self.nearness[i]
        for a in range(classes):
            for b in range(a + 1, classes):
                for i in range(n):
                    wins = self.support[a, b, i] - self.support[b, a, i] + machine.lead[a, b] > 0
                    self.outputs[a if wins else b, i] += 1
        return n

    def measure(self, v: int, n: int) -> None:
        """exp(−d) as a short series in d/128, squared seven times, which vectorises. It is within 1e-11."""
        nearness = self.nearness
        for i in range(n):
            nearness[i] = 0.0
        for row in range(len(self.inputs)):
            inputs, centre = self.inputs[row], self.machine.vectors[v, row]
            for i in range(n):
                nearness[i] += (inputs[i] - centre) ** 2
        for i in range(n):
            x, y = min(nearness[i], 64.0) / 128, 0.0
            for k in range(len(_SERIES)):
                y = y * x + _SERIES[k]
            nearness[i] = y
        for i in range(n):
            y = nearness[i]
            for _ in range(7):
                y *= y
            nearness[i] = y
