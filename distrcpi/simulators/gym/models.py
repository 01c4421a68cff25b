"""An environment as a `Model`."""

from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np

from distrcpi.core.errors import blame
from distrcpi.core.objective import Objective
from distrcpi.models.masks import AllowsAll
from distrcpi.models.model import Model
from distrcpi.models.spaces import Spaces, n_actions_of
from distrcpi.simulators.description import Description
from distrcpi.simulators.gym.codec import EnvCodec, ToyTextCodec
from distrcpi.simulators.gym.dynamics import EnvDynamics
from distrcpi.simulators.gym.layers import time_limit
from distrcpi.simulators.gym.masks import MaskInRow
from distrcpi.simulators.gym.simulator import EnvSimulator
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
    with blame(simulator.name):
        n_actions = n_actions_of(simulator)
        objective = replace(Objective.of(simulator), goal=simulator.goal)
        verify_copies(simulator)  # whose first reset also settles the mask's source
    spaces = _spaces_of(simulator, n_actions)
    dynamics = EnvDynamics(simulator, spaces)
    mask = MaskInRow(spaces.n_features) if spaces.masked else AllowsAll()
    return Model(simulator.name, simulator, spaces, objective, dynamics, mask, EnvCodec(simulator, spaces))


def _spaces_of(simulator: EnvSimulator, n_actions: int) -> Spaces:
    n_features = simulator.observations.size
    mask_size = simulator.mask_source.size
    return Spaces(
        n_actions=n_actions,
        state_size=n_features + mask_size + 1,  # the last is the handle
        dtype=np.dtype(np.float64),
        n_features=n_features,
        has_features=True,
        masked=mask_size > 0,
        hides_mask=simulator.mask_source.is_hidden,
    )
