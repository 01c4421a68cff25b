"""Work done ahead of need, so that a first run does not compile one thing after another."""

import numpy as np

from distrcpi.learning.online.descent import Descent
from distrcpi.learning.online.losses import CriticLoss, PolicyLoss
from distrcpi.learning.online.policy import OnlineLearner, greedy
from distrcpi.models.model import Model
from distrcpi.policies.critic import Critic
from distrcpi.rollouts.engine import Engine


def compile_ahead(model: Model, task: None) -> None:
    """Put in the disk cache what the first fits and the rollouts after them will need, by a toy network."""
    network = OnlineLearner().new_network(np.zeros((1, model.spaces.n_features)), 1, np.random.default_rng(0)).copy()
    Descent(network, PolicyLoss(1))
    Descent(network, CriticLoss(1.0))
    Engine(model, greedy(network), Critic(network, np.ones(3)))
