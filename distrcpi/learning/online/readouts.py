"""From a network's outputs to those that a loss judges, and back with the slopes."""

import numpy as np

from distrcpi.learning.online.losses import Chunk
from distrcpi.policies.predictors.curves import Curve
from distrcpi.policies.predictors.swish import CHUNK, Units


class Direct:
    """They are the same."""

    def __init__(self, units: Units, judged: Chunk) -> None:
        self.units = units
        self.of_network = judged

    def forward(self) -> None:
        chunk = self.of_network
        for i in range(CHUNK):
            for k in range(chunk.which.shape[1]):
                chunk.output[i, k] = self.units.output(i, chunk.which[i, k])

    def backward(self) -> None:
        pass


class AlongCurve:
    """Each that is judged is a sum of a few."""

    def __init__(self, units: Units, judged: Chunk, curve: Curve) -> None:
        self.units = units
        self.judged = judged
        self.curve = curve
        self.terms = curve.outputs.shape[1]
        self.of_network = Chunk(judged.which.shape[1] * self.terms)

    def forward(self) -> None:
        judged = self.judged
        for i in range(CHUNK):
            for k in range(judged.which.shape[1]):
                score = np.float32(0)
                for term in range(self.terms):
                    output = self.curve.outputs[judged.which[i, k], term]
                    self.of_network.which[i, k * self.terms + term] = output
                    score += self.curve.factors[judged.which[i, k], term] * self.units.output(i, output)
                judged.output[i, k] = score

    def backward(self) -> None:
        judged = self.judged
        for i in range(CHUNK):
            for k in range(judged.which.shape[1]):
                for term in range(self.terms):
                    factor = self.curve.factors[judged.which[i, k], term]
                    self.of_network.slope[i, k * self.terms + term] = factor * judged.slope[i, k]
