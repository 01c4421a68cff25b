"""A network on its way through one iteration: its first weights, the scaling of its inputs, and its learning rate."""

import math
from dataclasses import dataclass, replace

import numpy as np

from distrcpi.core.arguments import flag, real, whole
from distrcpi.core.errors import InputError
from distrcpi.learning.online.descent import BATCH, Descent
from distrcpi.learning.online.embeddings import with_embeddings_for
from distrcpi.learning.online.losses import CriticLoss, PolicyLoss, Rows
from distrcpi.learning.stage import Stage
from distrcpi.policies.predictors.swish import WIDTH_STEP, Layers, SwishNetwork, row_counts

_EMBEDDING_RATE = 0.6  # of the others'
_LEAST_DEVIATION = 0.2  # of an indicator, so that a rare one does not become huge


@dataclass(frozen=True)
class Options:
    width: int = 64
    """Of each of the two hidden layers."""
    rate: float = 5e-3
    """The learning rate at first."""
    slowing: float = 0.25
    """The rate falls by this power of the work so far."""
    embeddings: bool = True

    def __post_init__(self) -> None:
        real("rate", self.rate, 0, 1, above=True)
        real("slowing", self.slowing, 0, 1)
        flag("embeddings", self.embeddings)
        if whole("width", self.width, WIDTH_STEP, 1024) % WIDTH_STEP:
            raise InputError(f"width must be a multiple of {WIDTH_STEP}, not {self.width}.")
        object.__setattr__(self, "width", int(self.width))

    def new_network(
        self, features: np.ndarray, n_outputs: int, rng: np.random.Generator, heads: int = 1
    ) -> SwishNetwork:
        """For features like these. All its outputs are 0."""
        embedded = np.zeros((0, 3), np.int64)
        rows = sum(row_counts(features.shape[1], self.width, heads * n_outputs, embedded))
        mean, variance = _moments(features, if_constant=1.0)
        network = SwishNetwork(mean, variance**-0.5, embedded, n_outputs, np.zeros((rows, self.width)), heads)
        layers = Layers(network, network.weights)
        layers.first_bias[:] = rng.normal(0, 0.5, self.width)
        for weights in (layers.first, layers.second):
            weights[:] = rng.normal(0, len(weights) ** -0.5, weights.shape)
        return network

    def prepared(self, network: SwishNetwork, features: np.ndarray) -> SwishNetwork:
        """The same function, ready to learn from features like these."""
        return with_embeddings_for(features, network) if self.embeddings else network


class Trainer:
    """Beside the latest weights it keeps their running mean, which is far less noisy."""

    def __init__(
        self,
        start: SwishNetwork,
        mean: SwishNetwork,
        loss: PolicyLoss | CriticLoss,
        options: Options,
        rng: np.random.Generator,
    ) -> None:
        """The `mean` so far differs from the `start` only in its weights."""
        self.network = start.copy()
        self._mean_weights = mean.weights.copy()
        self._descent = Descent(self.network, loss)
        self._options = options
        self._rng = rng
        self._relative_rates = np.ones(len(start.weights))
        self._relative_rates[len(start.weights) - len(Layers(start, start.weights).embeddings) :] = _EMBEDDING_RATE

    def learn(self, rows: Rows, stage: Stage, *, together: int = 1, least_steps: int = 1) -> None:
        """So many neighbouring rows stay `together` when they are shuffled."""
        if stage.number.bit_count() <= 1:  # in rounds 0, 1, 2, 4, 8...
            self._renew_scaling(rows.features)
        groups = len(rows.weight) // together
        steps = max(round(stage.passes * len(rows.weight) / BATCH), stage.least_steps, least_steps)
        wanted = steps * BATCH // together
        order = np.concatenate([self._rng.permutation(groups) for _ in range(math.ceil(wanted / groups))])[:wanted]
        rate = self._options.rate * (1 + stage.age) ** -self._options.slowing
        self._descent.rates[:] = rate * self._relative_rates
        self._descent.descend(rows, (together * order[:, None] + np.arange(together)).ravel())

    def update_mean(self, pace: float) -> None:
        """Move it this share of the way to the latest weights."""
        self._mean_weights += (self.network.weights - self._mean_weights) * pace

    def averaged(self) -> SwishNetwork:
        return replace(self.network, weights=self._mean_weights).copy()

    def scale_outputs(self, factor: float) -> None:
        for layers in self._both():
            layers.output *= factor
            layers.output_bias *= factor

    def _renew_scaling(self, features: np.ndarray) -> None:
        """Go halfway to the moments of these features. The first layer changes to match, so the outputs do not."""
        network = self.network
        old_variance = network.scale**-2
        mean, variance = _moments(features, if_constant=old_variance)
        shift = (network.shift + mean) / 2
        scale = ((old_variance + variance) / 2 + np.square(mean - shift)) ** -0.5
        for layers in self._both():
            layers.first_bias += (((shift - network.shift) * network.scale)[:, None] * layers.first).sum(axis=0)
            layers.first *= (network.scale / scale)[:, None]
        network.shift[:] = shift
        network.scale[:] = scale

    def _both(self) -> list[Layers]:
        return [Layers(self.network, weights) for weights in (self.network.weights, self._mean_weights)]


def _moments(features: np.ndarray, if_constant: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance of each input. One that is constant here may yet vary, so it is given a variance."""
    inputs = np.column_stack([features, np.copysign(np.log1p(np.abs(features)), features)])
    mean = inputs.mean(axis=0)
    variance = inputs.var(axis=0)
    is_indicator = np.tile(((features == 0) | (features == 1)).all(axis=0), 2)
    variance = np.where(is_indicator, np.maximum(variance, _LEAST_DEVIATION**2), variance)
    return mean, np.where(variance > np.square(1e-12 * mean), variance, if_constant)
