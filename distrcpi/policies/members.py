"""A family's policy, on one member: its parameters are filled in, and what remains is an ordinary policy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from distrcpi.compiler import Routine, bind, in_sequence
from distrcpi.compiler.simd import aligned
from distrcpi.core.errors import InputError
from distrcpi.models.model import Model
from distrcpi.models.varied import Varied
from distrcpi.policies.base import Policy
from distrcpi.policies.critic import Critic
from distrcpi.policies.greedy import GreedyPolicy
from distrcpi.policies.predictors.base import Predictor
from distrcpi.policies.scoring import ScoringPolicy

_ONE_OUTPUT = np.zeros(1, np.int64)


def member_of(family: Model, parameters: Mapping[str, Any]) -> Model:
    if family.varied is None:
        raise InputError(f"No parameter of {family.name} varied in training, so the policy takes none.")
    family.varied.require_all_in(parameters)
    return Model.of(family.simulator.member(**parameters))


def for_model(policy: Policy, varied: Varied | None, model: Model) -> Policy:
    """A policy that was trained with these parameters `varied`, or with none, as it runs on the model."""
    if varied == model.varied or not isinstance(policy, GreedyPolicy | ScoringPolicy):
        return policy
    if varied is None or model.varied:
        raise InputError("A trained policy runs on a family only if that is the family that it was trained on.")
    return _on_member(policy, varied, model)


def _on_member(policy: GreedyPolicy | ScoringPolicy, varied: Varied, member: Model) -> Policy:
    spaces = member.spaces
    if isinstance(policy, ScoringPolicy):
        n_inputs = policy.predictor.n_features  # type: ignore[attr-defined]
        inputs = _inputs(varied, member, n_inputs, spaces.n_pair_features)
        return ScoringPolicy(_WithParameters(policy.predictor, *inputs, 1, _ONE_OUTPUT))
    inputs = _inputs(varied, member, policy.n_features, spaces.n_features)
    kept = np.flatnonzero(policy.actions < spaces.n_actions)
    if not len(kept):
        return GreedyPolicy.constant(0, spaces.n_features)
    predictor = _WithParameters(policy.predictor, *inputs, len(policy.actions), kept)
    return GreedyPolicy(predictor, policy.actions[kept], spaces.n_features)


def critic_on_member(critic: Critic, family: Model, member: Model) -> Critic:
    inputs = _inputs(family.simulator.varied, member, family.spaces.n_features, member.spaces.n_features)
    return Critic(_WithParameters(critic.predictor, *inputs, 1, _ONE_OUTPUT), critic.scaling)


def _inputs(varied: Varied, member: Model, n_inputs: int, n_features: int) -> tuple[np.ndarray, np.ndarray]:
    """The family's features with only the parameters filled in, and the places of the member's own among them."""
    simulator = member.simulator
    parameters = varied.features(
        {name: getattr(simulator, name) for name in varied.by_name if hasattr(simulator, name)}
    )
    parts = len(member.spaces.parts)
    room = n_inputs - parts - len(parameters)
    if n_features - parts > room:
        raise InputError(
            f"The policy was trained on at most {room} features, and this {member.name} has {n_features - parts}."
        )
    constant = np.concatenate([np.zeros(room), parameters, np.zeros(parts)])
    return constant, np.concatenate([np.arange(n_features - parts), np.arange(n_inputs - parts, n_inputs)])


@dataclass(frozen=True, eq=False)
class _WithParameters(Predictor):
    inner: Predictor
    constant: np.ndarray
    places: np.ndarray
    n_outputs: int
    """Of the inner one."""
    kept: np.ndarray
    """Those of them that the member has."""

    @property
    def width(self) -> int:  # type: ignore[override]
        return self.inner.width

    def bind(self, features: np.ndarray, outputs: np.ndarray) -> Routine:
        width = features.shape[1]
        inputs = self.constant[:, None].repeat(width, axis=1)
        all_outputs = aligned(self.n_outputs, width)
        return in_sequence(
            bind(_CopyRows(features, np.arange(len(self.places)), inputs, self.places)),
            self.inner.bind(inputs, all_outputs),
            bind(_CopyRows(all_outputs, self.kept, outputs, np.arange(len(self.kept)))),
        )


class _CopyRows:
    def __init__(
        self, source: np.ndarray, source_rows: np.ndarray, target: np.ndarray, target_rows: np.ndarray
    ) -> None:
        self.source = source
        self.source_rows = source_rows
        self.target = target
        self.target_rows = target_rows

    def run(self, n: int) -> int:
        for k in range(len(self.source_rows)):
            source = self.source[self.source_rows[k]]
            target = self.target[self.target_rows[k]]
            for i in range(n):
                target[i] = source[i]
        return n
