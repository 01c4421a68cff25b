"""Work done ahead of need, so that a first run does not compile one thing after another."""

from collections.abc import Iterator

import numpy as np

from distrcpi.allocators.auto import Auto
from distrcpi.allocators.session import Order, allocate
from distrcpi.allocators.tally import Tally
from distrcpi.model import Model
from distrcpi.policies.network import Network
from distrcpi.policies.scored import ScoredRule
from distrcpi.rollouts.blocks import Blocks, summarise
from distrcpi.rollouts.engine import Engine


def compile_ahead(model: Model, task: None) -> None:
    """Put in the disk cache what an iteration will need, by a toy allocation and a toy network."""
    allocate(Auto(), Tally(np.ones((2, 2), bool), 8, np.random.default_rng(0), paired=True), _Toy())
    n = model.n_features
    network = Network(np.zeros(n), np.ones(n), [np.ones((n, 1))], [np.ones(1)], "tanh")
    Engine(model, ScoredRule(network, np.zeros(1, np.int64), n))


class _Toy:
    def fill(self, order: Order, each: bool) -> Iterator[np.ndarray]:
        blocks = Blocks(*order)
        block, replicate, _ = blocks.expand()
        yield summarise(blocks, block, replicate, np.sin(block * replicate), np.ones_like(block), each)

    def fresh(self, count: int) -> np.ndarray:
        return np.ones((count, 2), bool)
