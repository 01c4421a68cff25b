"""Gradient descent in batches, as one compiled routine."""

import math

import numpy as np

from distrcpi.compiler import bind
from distrcpi.learning.online.gradients import Adam, Backward
from distrcpi.learning.online.losses import CriticLoss, PolicyLoss, Rows
from distrcpi.learning.online.readouts import AlongCurve, Direct
from distrcpi.policies.predictors.swish import CHUNK, SwishNetwork, Units

BATCH = 256
_STEPS_AT_ONCE = 32


class Descent:
    """Changes a network's weights in place."""

    def __init__(self, network: SwishNetwork, loss: PolicyLoss | CriticLoss) -> None:
        self._steps = _Steps(network, loss)
        self._routine = bind(self._steps)
        self.rates = self._steps.adam.rates
        """For each row of the weights."""

    def descend(self, rows: Rows, order: np.ndarray) -> None:
        """Take a step for each batch of `order`, which numbers the rows."""
        for batches in np.array_split(order.reshape(-1, BATCH), math.ceil(len(order) / BATCH / _STEPS_AT_ONCE)):
            for values, waiting in zip(rows, self._steps.waiting, strict=True):
                values.astype(waiting.dtype, copy=False).take(batches.ravel(), 0, waiting[: batches.size], "clip")
            self._routine.run(len(batches))


class _Steps:
    def __init__(self, network: SwishNetwork, loss: PolicyLoss | CriticLoss) -> None:
        self.units = Units(network)
        self.chunk = loss.chunk
        self.hidden = bind(self.units)
        self.loss = bind(loss)
        self.readout = (
            AlongCurve(self.units, loss.chunk, network.curve) if network.curve else Direct(self.units, loss.chunk)
        )
        self.backward = Backward(self.units, self.readout.of_network)
        self.adam = Adam(network.weights, self.backward.gradient)
        self.features = np.zeros((network.n_features, CHUNK))
        like = self.features.T, self.chunk.which, self.chunk.target, self.chunk.marked, self.chunk.weight
        self.waiting = Rows(*(np.zeros((_STEPS_AT_ONCE * BATCH, *each.shape[1:]), each.dtype) for each in like))
        """The next batches."""

    def run(self, steps: int) -> int:
        for step in range(steps):
            self.backward.note_new_weights()
            for start in range(step * BATCH, (step + 1) * BATCH, CHUNK):
                self.forward(start)
                self.loss.run(CHUNK)
                self.readout.backward()
                self.backward.add_chunk()
            self.adam.step()
        return steps

    def forward(self, start: int) -> None:
        waiting = self.waiting
        chunk = self.chunk
        for i in range(CHUNK):
            for j in range(len(self.features)):
                self.features[j, i] = waiting.features[np.uint64(start + i), j]
        self.units.take_in(self.features, 0, CHUNK)
        self.hidden.run(CHUNK)
        for i in range(CHUNK):
            row = np.uint64(start + i)
            chunk.weight[i] = waiting.weight[row]
            for k in range(chunk.which.shape[1]):
                chunk.which[i, k] = waiting.which[row, k]
                chunk.target[i, k] = waiting.target[row, k]
                chunk.marked[i, k] = waiting.marked[row, k]
        self.readout.forward()
