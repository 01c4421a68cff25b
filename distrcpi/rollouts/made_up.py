"""An allocator's source of returns that runs no simulator."""

from collections.abc import Callable, Iterator

import numpy as np

from distrcpi.allocators.session import Order
from distrcpi.rollouts.blocks import Blocks, list_returns, summarise

Returns = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From arrays of states, actions and replicates."""


class MadeUp:
    def __init__(self, returns: Returns, actions: int, paired: bool) -> None:
        self._returns, self._actions, self._paired = returns, actions, paired

    def fill(self, order: Order, each: bool) -> Iterator[np.ndarray]:
        blocks = Blocks(*order)
        block, replicate, _ = blocks.expand()
        returns = np.array(self._returns(order.state[block], order.column[block], replicate), float)
        steps = np.ones(len(block), np.int64)
        if each:
            yield list_returns(blocks, block, replicate, returns, steps)
        else:
            yield summarise(blocks, returns, steps, self._paired)

    def fresh(self, count: int) -> np.ndarray:
        return np.ones((count, self._actions), bool)
