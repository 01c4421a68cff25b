"""The default learner: a small tanh network, fitted by L-BFGS to whole rows of soft labels.

It is here, not taken from scikit-learn, because it needs one row for a state instead of one for each
action, leaves untried actions out of the loss, and starts from the previous iteration's weights.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from distrcpi.core.arguments import real, whole
from distrcpi.learning.examples import Examples
from distrcpi.learning.learner import Learner
from distrcpi.learning.stack import (
    Layers,
    Loss,
    Stack,
    as_network,
    inherit_hidden,
    initial_layers,
    minimise,
    standardiser,
)
from distrcpi.policies.base import Policy
from distrcpi.policies.greedy import GreedyPolicy

_NOISE, _MOST_PENALTY = (0.1, 1.5), 5e-3


@dataclass(frozen=True)
class NetworkLearner(Learner):
    hidden: tuple[int, ...] | None = None
    steps: int | None = None
    penalty: float | None = None

    takes_action_features = True

    def __post_init__(self) -> None:
        if self.hidden is not None:
            sizes = self.hidden if isinstance(self.hidden, tuple | list) else [self.hidden]
            object.__setattr__(self, "hidden", tuple(whole("hidden", size, 1, 4096) for size in sizes))
        whole("steps", 1 if self.steps is None else self.steps, 1)
        real("penalty", self.penalty or 0, 0)

    @property
    def widths(self) -> tuple[int, ...]:
        return (32, 32) if self.hidden is None else self.hidden

    def variants(self) -> list[Learner]:
        """Few, noisy labels often suit a linear model better. Sizes that the user chose stand alone."""
        return [self, self, *[replace(self, hidden=())] * 6] if self == NetworkLearner() else [self]

    def steps_for(self, examples: Examples) -> int:
        """Labels that cost more are worth a closer fit."""
        return self.steps or int(np.clip(200 * (examples.rollouts / 1e6) ** 0.5, 100, 500))

    def penalty_for(self, examples: Examples) -> float:
        """Weight decay as a Gaussian prior: the labels' noise variance over their number."""
        if self.penalty is not None:
            return self.penalty
        number = max(len(examples.weight), float(examples.weight.sum()))  # a repeated state counts for more
        return min(float(np.clip(examples.noise, _NOISE[0], _NOISE[1])) ** 2 / number, _MOST_PENALTY)

    def fit(self, examples: Examples, previous: Policy | None, rng: np.random.Generator) -> Policy:
        if examples.action_features is not None:
            from distrcpi.learning.pairs import fit_pairs

            return fit_pairs(self, examples, previous, rng)
        classes = np.array(examples.actions[0])
        shift, scale = standardiser(examples.features)
        layers = initial_layers([len(shift), *self.widths, len(classes)], rng)
        if isinstance(previous, GreedyPolicy) and inherit_hidden(layers, previous.predictor, shift, scale):
            old: Any = previous.predictor
            _, here, there = np.intersect1d(classes, previous.actions, return_indices=True)
            layers[-1][here] = np.column_stack([old.weights[-1].T, old.biases[-1]])[there]
        stack, loss = Stack(layers, (examples.features - shift) * scale), Loss(examples)

        def objective() -> tuple[float, Layers]:
            value, slope = loss(stack.forward())
            return value, stack.backward(slope)

        minimise(objective, layers, self.steps_for(examples), self.penalty_for(examples))
        return GreedyPolicy(as_network(layers, shift, scale), classes, len(shift))
