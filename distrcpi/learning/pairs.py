"""A network over state-action pairs, so that a policy can choose actions that were never labels.

One network embeds the state and another the action's features, and a pair's output is the dot product of the two.
Once fitted, all actions' embeddings fold into the state network's last layer.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from distrcpi.learning.examples import Examples
from distrcpi.learning.lbfgs import Evaluated, minimise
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
from distrcpi.policies.predictors.network import PairNetwork

if TYPE_CHECKING:
    from distrcpi.learning.network import NetworkLearner

_EMBEDDING = 16
_ACTION_HIDDEN = 32
_FEW_VALUES = 32


class _Networks(NamedTuple):
    of_states: Layers
    of_actions: Layers


def fit_pairs(learner: NetworkLearner, examples: Examples, previous: Policy | None, rng: np.random.Generator) -> Policy:
    assert examples.action_features is not None
    standardiser = Standardiser.of(examples.features)
    n_features = examples.features.shape[1]
    action_inputs = _action_inputs(examples.action_features)
    networks = _Networks(
        of_states=initial_layers([n_features, *learner.widths, _EMBEDDING], rng),
        of_actions=initial_layers([action_inputs.shape[1], _ACTION_HIDDEN, _EMBEDDING], rng),
    )
    if isinstance(previous, GreedyPolicy) and isinstance(previous.predictor, PairNetwork):
        _inherit(networks, previous.predictor, standardiser)
    loss = _PairLoss(networks, examples, standardiser.apply(examples.features), action_inputs)
    layers = networks.of_states + networks.of_actions
    minimise(loss.evaluate, layers, learner.steps_for(examples), learner.penalty_for(examples))
    return GreedyPolicy(_folded(networks, standardiser, action_inputs), np.arange(len(action_inputs)), n_features)


def _action_inputs(features: np.ndarray) -> np.ndarray:
    """Standardised, and with an indicator for each value of a feature that has few: 0 is often special."""
    inputs = [Standardiser.of(features).apply(features)]
    for feature in features.T:
        values = np.unique(feature)
        if 2 < len(values) <= _FEW_VALUES:
            inputs.append(feature[:, None] == values)
    return np.column_stack(inputs)


def _inherit(networks: _Networks, old: PairNetwork, standardiser: Standardiser) -> None:
    """Start from the old weights, if they fit."""
    if can_inherit_from(old.network, networks.of_states):
        inherit_hidden(networks.of_states, old.network, standardiser)
        networks.of_states[-1] = old.last_state_layer.copy()
        networks.of_actions[:] = [layer.copy() for layer in old.action_layers]


class _PairLoss:
    """Each action that occurs in the examples is embedded once."""

    def __init__(
        self, networks: _Networks, examples: Examples, state_inputs: np.ndarray, action_inputs: np.ndarray
    ) -> None:
        occurring, place = np.unique(examples.actions, return_inverse=True)
        self._place = place.reshape(examples.actions.shape)
        """Of each pair's action, among those that occur."""
        self._first_pair_of_state = np.arange(0, place.size + 1, examples.actions.shape[1])
        self._states = Stack(networks.of_states, state_inputs)
        self._actions = Stack(networks.of_actions, action_inputs[occurring])
        self._loss = loss_for(examples)

    def evaluate(self) -> Evaluated:
        states = self._states.forward().T.copy()  # (states, embedding)
        actions = self._actions.forward().T.copy()
        outputs = np.matmul(actions.take(self._place, axis=0), states[:, :, None])[:, :, 0]
        loss, slope = self._loss(outputs.T.copy())
        entries = (slope.T.ravel(), self._place.ravel(), self._first_pair_of_state)
        slopes = sparse.csr_array(entries, (len(states), len(actions)))
        of_states = self._states.backward((slopes @ actions).T)
        of_actions = self._actions.backward((slopes.T @ states).T)
        return Evaluated(loss, of_states + of_actions)


def _folded(networks: _Networks, standardiser: Standardiser, action_inputs: np.ndarray) -> PairNetwork:
    *hidden, embedding_layer = networks.of_states
    embeddings = Stack(networks.of_actions, action_inputs).forward()
    last_layer = np.einsum("ea,eh->ah", embeddings, embedding_layer)
    return PairNetwork(as_network([*hidden, last_layer], standardiser), embedding_layer, networks.of_actions)
