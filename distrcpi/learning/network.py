"""A small tanh network, fitted by L-BFGS to all the examples of a large round.

It is here, not taken from scikit-learn, because it needs one row for a state instead of one for each
action, leaves untried actions out of the loss, and starts from the previous iteration's weights.
"""

from dataclasses import dataclass

import numpy as np

from distrcpi.core.arguments import real, whole
from distrcpi.learning.examples import Examples
from distrcpi.learning.lbfgs import Evaluated, minimise
from distrcpi.learning.learner import Learner
from distrcpi.learning.losses import loss_for
from distrcpi.learning.stack import (
    Layers,
    Stack,
    Standardiser,
    as_network,
    can_inherit_from,
    inherit_hidden,
    initial_layers,
)
from distrcpi.policies.base import Policy
from distrcpi.policies.greedy import GreedyPolicy

_LEAST_NOISE = 0.1
_MOST_NOISE = 1.5
_MOST_PENALTY = 5e-3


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
        if self.steps is not None:
            whole("steps", self.steps, 1)
        real("penalty", self.penalty or 0, 0)

    @property
    def widths(self) -> tuple[int, ...]:
        return (32, 32) if self.hidden is None else self.hidden

    def steps_for(self, examples: Examples) -> int:
        """Labels that cost more are worth a closer fit."""
        return self.steps or int(np.clip(200 * (examples.rollouts / 1e6) ** 0.5, 100, 500))

    def penalty_for(self, examples: Examples) -> float:
        """Weight decay as a Gaussian prior: the labels' noise variance over their number."""
        if self.penalty is not None:
            return self.penalty
        number = max(len(examples.weight), float(examples.weight.sum()))  # a repeated state counts for more
        noise = float(np.clip(examples.noise(), _LEAST_NOISE, _MOST_NOISE))
        return min(noise**2 / number, _MOST_PENALTY)

    def fit(self, examples: Examples, previous: Policy | None, rng: np.random.Generator) -> Policy:
        if examples.action_features is None:
            return self._fit_an_output_for_each_action(examples, previous, rng)
        from distrcpi.learning.pairs import fit_pairs

        return fit_pairs(self, examples, previous, rng)

    def _fit_an_output_for_each_action(
        self, examples: Examples, previous: Policy | None, rng: np.random.Generator
    ) -> Policy:
        actions = np.array(examples.actions[0])
        n_features = examples.features.shape[1]
        standardiser = Standardiser.of(examples.features)
        layers = initial_layers([n_features, *self.widths, len(actions)], rng)
        if isinstance(previous, GreedyPolicy):
            _inherit(layers, actions, previous, standardiser)
        stack = Stack(layers, standardiser.apply(examples.features))
        loss = loss_for(examples)

        def evaluate() -> Evaluated:
            value, slope = loss(stack.forward())
            return Evaluated(value, stack.backward(slope))

        minimise(evaluate, layers, self.steps_for(examples), self.penalty_for(examples))
        return GreedyPolicy(as_network(layers, standardiser), actions, n_features)


def _inherit(layers: Layers, actions: np.ndarray, previous: GreedyPolicy, standardiser: Standardiser) -> None:
    """Start from the previous weights, if they fit. An action that is new keeps its random ones."""
    old = previous.predictor
    if not can_inherit_from(old, layers):
        return
    inherit_hidden(layers, old, standardiser)
    _, new_places, old_places = np.intersect1d(actions, previous.actions, return_indices=True)
    old_last_layer = np.column_stack([old.weights[-1].T, old.biases[-1]])
    layers[-1][new_places] = old_last_layer[old_places]
