"""An environment as a `Model`."""

from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np

from distrcpi.core.errors import blame
from distrcpi.core.objective import Objective
from distrcpi.models.masks import AllowsAll, Mask
from distrcpi.models.model import Model
from distrcpi.models.parts import spaces_in_parts
from distrcpi.models.spaces import Spaces, n_actions_of, parts_of
from distrcpi.simulators.description import Description
from distrcpi.simulators.gym.codec import EnvCodec, ToyTextCodec
from distrcpi.simulators.gym.dynamics import EnvDynamics
from distrcpi.simulators.gym.layers import time_limit
from distrcpi.simulators.gym.masks import MaskInRow, PartMaskInRow
from distrcpi.simulators.gym.simulator import EnvSimulator
from distrcpi.simulators.gym.spaces import JointMask
from distrcpi.simulators.gym.verification import verify_copies
from distrcpi.simulators.table import TableSimulator
from distrcpi.tabular.mdp import TabularMDP


def toy_text_model(env: gymnasium.Env, description: Description) -> Model:
    """It runs compiled, from its table."""
    simulator: Any = TableSimulator(TabularMDP.from_gymnasium(env))
    simulator.description = description
    simulator.unit = EnvSimulator.unit
    if limit := time_limit(env):
        simulator.max_steps = limit
    model = Model.of(simulator)
    return replace(model, codec=ToyTextCodec(model.name, model.spaces))


def copied_model(env: gymnasium.Env, description: Description) -> Model:
    """It runs in Python, on copies of the environment."""
    simulator = EnvSimulator(env, description)
    try:
        return _CopiedModel.of(simulator)
    except JointMask:
        return _CopiedModel.of(simulator.numbered())


class _CopiedModel(Model):
    @staticmethod
    def of(simulator: EnvSimulator) -> Model:
        with blame(simulator.name):
            parts = parts_of(simulator)
            n_actions = max(parts) if parts else n_actions_of(simulator)
            objective = replace(Objective.of(simulator), goal=simulator.goal)
            verify_copies(simulator)  # whose first reset also settles the mask's source
        spaces = _spaces_of(simulator, n_actions)
        dynamics = EnvDynamics(simulator, spaces)
        mask = _mask_of(simulator) if spaces.masked else AllowsAll()
        return _CopiedModel(simulator.name, simulator, spaces, objective, dynamics, mask, EnvCodec(simulator, spaces))

    def flattened(self) -> Model:
        return self.of(self.simulator.numbered()) if self.spaces.parts else self


def _mask_of(simulator: EnvSimulator) -> Mask:
    offset = simulator.observations.size
    parts = simulator.actions.parts
    return PartMaskInRow(offset, parts, simulator.mask_source) if parts else MaskInRow(offset)


def _spaces_of(simulator: EnvSimulator, n_actions: int) -> Spaces:
    n_features = simulator.observations.size
    mask_size = simulator.mask_source.size
    own = Spaces(
        n_actions=n_actions,
        state_size=n_features + mask_size + 1,  # the last is the handle
        dtype=np.dtype(np.float64),
        n_features=n_features,
        has_features=True,
        masked=mask_size > 0,
        hides_mask=simulator.mask_source.is_hidden,
        parts=simulator.actions.parts,
    )
    return spaces_in_parts(own)
