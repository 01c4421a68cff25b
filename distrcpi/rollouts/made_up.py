"""An allocator's source of returns that runs no simulator."""

from collections.abc import Callable, Iterator

import numpy as np

from distrcpi.allocators.session import Order
from distrcpi.rollouts.blocks import Blocks, summarise

Returns = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From arrays of states, actions and replicates."""


class MadeUp:
    def __init__(self, returns: Returns, actions: int) -> None:
        self._returns, self._actions = returns, actions

    def fill(self, order: Order, each: bool) -> Iterator[np.ndarray]:
        blocks = Blocks(*order)
        block, replicate, _ = blocks.expand()
        returns = np.array(self._returns(order.state[block], order.column[block], replicate), float)
        yield summarise(blocks, block, replicate, returns, np.ones(len(block), np.int64), each)

    def fresh(self, count: int) -> np.ndarray:
        return np.ones((count, self._actions), bool)
