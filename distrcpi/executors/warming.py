"""Work done ahead of need, so that a first run does not compile one thing after another."""

from collections.abc import Iterator

import numpy as np

from distrcpi.allocators.auto import Auto
from distrcpi.allocators.session import Order, allocate
from distrcpi.allocators.tally import Tally
from distrcpi.compiler import bind
from distrcpi.compiler.simd import aligned
from distrcpi.lanes import WIDTH, Lanes
from distrcpi.policies.network import Network
from distrcpi.rollouts.blocks import Blocks, summarise
from distrcpi.rollouts.loop import Queue, Resolve


def load_compiler() -> None:
    """Have numba load itself, which its first compiled function would otherwise wait for."""
    bind(Resolve(Queue(1, Lanes(1, np.dtype(np.int64)))))


def compile_ahead() -> None:
    """Put in the disk cache what training needs whatever the model, by a toy allocation and a toy network."""
    tally = Tally(np.ones((2, 2), bool), 8, np.random.default_rng(0), paired=True)
    allocate(Auto(), tally, _Toy())
    tally.best()
    network = Network(np.zeros(1), np.ones(1), [np.ones((1, 1))], [np.ones(1)], "tanh")
    for dtype in (np.int64, np.float64):
        network.bind(np.zeros((1, WIDTH), dtype), aligned(1, WIDTH))


class _Toy:
    def fill(self, order: Order, each: bool) -> Iterator[np.ndarray]:
        blocks = Blocks(*order)
        block, replicate, _ = blocks.expand()
        yield summarise(blocks, block, replicate, np.sin(block * replicate), np.ones_like(block), each)

    def fresh(self, count: int) -> np.ndarray:
        return np.ones((count, 2), bool)
