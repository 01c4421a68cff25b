"""Score state-action pairs, so that a policy can choose actions that were never labels.

One network embeds the state and another the action's features, and the score is their dot product.
Once fitted, all actions' embeddings fold into the state network's last layer.
"""

from typing import Any

import numpy as np
from scipy import sparse

from distrcpi.learning.examples import Examples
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
from distrcpi.policies.predictors.network import PairNetwork

_EMBEDDING, _FEW_VALUES = 16, 32


def fit_pairs(learner: Any, examples: Examples, previous: Policy | None, rng: np.random.Generator) -> Policy:
    assert examples.action_features is not None
    (shift, scale), descriptions = standardiser(examples.features), _described(examples.action_features)
    layers = initial_layers([len(shift), *learner.widths, _EMBEDDING], rng)
    tower = initial_layers([descriptions.shape[1], 32, _EMBEDDING], rng)
    old = previous.predictor if isinstance(previous, GreedyPolicy) else None
    if isinstance(old, PairNetwork) and inherit_hidden(layers, old.network, shift, scale):
        layers[-1], tower = old.head.copy(), [layer.copy() for layer in old.tower]
    tried, place = np.unique(examples.actions, return_inverse=True)
    place = place.reshape(examples.actions.shape)
    states, actions, loss = (
        Stack(layers, (examples.features - shift) * scale),
        Stack(tower, descriptions[tried]),
        Loss(examples),
    )
    starts = np.arange(0, place.size + 1, examples.actions.shape[1])

    def objective() -> tuple[float, Layers]:
        left, right = states.forward().T.copy(), actions.forward().T.copy()
        value, slope = loss(np.matmul(right.take(place, axis=0), left[:, :, None])[:, :, 0].T.copy())
        slopes = sparse.csr_array((slope.T.ravel(), place.ravel(), starts), (len(left), len(right)))
        return value, states.backward((slopes @ right).T) + actions.backward((slopes.T @ left).T)

    minimise(objective, layers + tower, learner.steps_for(examples), learner.penalty_for(examples))
    folded = np.einsum("ea,eh->ah", Stack(tower, descriptions).forward(), layers[-1])
    predictor = PairNetwork(as_network([*layers[:-1], folded], shift, scale), layers[-1], tower)
    return GreedyPolicy(predictor, np.arange(len(descriptions)), len(shift))


def _described(features: np.ndarray) -> np.ndarray:
    """Standardised, and with an indicator for each value of a feature that has few: 0 is often special."""
    shift, scale = standardiser(features)
    indicators = [
        column[:, None] == values for column in features.T if 2 < len(values := np.unique(column)) <= _FEW_VALUES
    ]
    return np.column_stack([(features - shift) * scale, *indicators])
