"""Send the policy and the critic to the workers once, and after that only their networks' new weights."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from distrcpi.policies.base import Policy
from distrcpi.policies.critic import Critic
from distrcpi.policies.predictors.swish import Reloadable, SwishNetwork


class Agent(NamedTuple):
    policy: Policy
    critic: Critic | None


class Update(NamedTuple):
    """What changes in an agent from round to round."""

    networks: list[SwishNetwork]
    critic_scaling: np.ndarray | None

    @staticmethod
    def of(agent: Agent) -> Update:
        networks = [network for network in map(_network_of, agent) if network]
        return Update(networks, None if agent.critic is None else agent.critic.scaling)


class Broadcast:
    """An agent whose networks are reloaded in place, so that a worker keeps its engines from round to round."""

    def __init__(self, agent: Agent) -> None:
        self._fixed_parts = _fixed_parts(agent)
        self._reloadables: list[Reloadable] = []
        self._agent = Agent(*map(self._made_reloadable, agent))

    def can_become(self, agent: Agent) -> bool:
        """By an update alone."""
        return _fixed_parts(agent) == self._fixed_parts

    def updated(self, update: Update) -> Agent:
        for reloadable, network in zip(self._reloadables, update.networks, strict=True):
            reloadable.reload(network)
        if self._agent.critic is not None:
            self._agent.critic.scaling[:] = update.critic_scaling
        return self._agent

    def _made_reloadable(self, part: Any) -> Any:
        network = _network_of(part)
        if network is None:
            return part
        self._reloadables.append(Reloadable(network))
        changes: dict[str, object] = {"scaling": part.scaling.copy()} if isinstance(part, Critic) else {}
        return replace(part, predictor=self._reloadables[-1], **changes)


def _network_of(part: Policy | Critic | None) -> SwishNetwork | None:
    predictor = getattr(part, "predictor", None)
    return predictor if isinstance(predictor, SwishNetwork) else None


def _fixed_parts(agent: Agent) -> list[object]:
    """A network stands there by its shape."""
    return [
        (network.weights.shape, network.embedded.tolist()) if (network := _network_of(part)) else part for part in agent
    ]
