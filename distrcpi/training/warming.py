"""Work done ahead of need, so that a first run does not compile one thing after another."""

import numpy as np

from distrcpi.allocators.auto import Auto
from distrcpi.allocators.session import allocate
from distrcpi.allocators.statistics import Statistics
from distrcpi.allocators.synthetic import SyntheticSource
from distrcpi.models.model import Model
from distrcpi.policies.greedy import GreedyPolicy
from distrcpi.policies.predictors.network import Network
from distrcpi.rollouts.engine import Engine


def compile_ahead(model: Model, task: None) -> None:
    """Put in the disk cache what an iteration will need, by a toy allocation and a toy network."""
    statistics = Statistics(np.ones((2, 2), bool), 8, np.random.default_rng(0), paired=True)
    allocate(
        Auto(), statistics, SyntheticSource(lambda state, action, replicate: np.sin(action * replicate), statistics)
    )
    n = model.spaces.n_features
    network = Network(np.zeros(n), np.ones(n), [np.ones((n, 1))], [np.ones(1)], "tanh")
    Engine(model, GreedyPolicy(network, np.zeros(1, np.int64), n))
