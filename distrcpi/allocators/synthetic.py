"""A source of returns that runs no simulator."""

from collections.abc import Callable, Iterator

import numpy as np

from distrcpi.allocators.statistics import Statistics
from distrcpi.rollouts.blocks import Blocks, Expansion
from distrcpi.rollouts.summaries import Returns, Summaries, in_block_order, summarise

ReturnFunction = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From arrays of states, actions and replicates to their returns."""


class SyntheticSource:
    def __init__(self, function: ReturnFunction, statistics: Statistics) -> None:
        self._function = function
        self._n_actions = statistics.allowed.shape[1]
        self._paired = statistics.paired

    def summaries(self, blocks: Blocks) -> Iterator[Summaries]:
        yield summarise(blocks, self._evaluate(blocks, blocks.expand()), self._paired)

    def returns(self, blocks: Blocks) -> Returns:
        expansion = blocks.expand()
        return in_block_order(blocks, expansion, self._evaluate(blocks, expansion))

    def fresh(self, count: int) -> np.ndarray:
        return np.ones((count, self._n_actions), bool)

    def _evaluate(self, blocks: Blocks, expansion: Expansion) -> Returns:
        values = self._function(blocks.state[expansion.block], blocks.action[expansion.block], expansion.replicate)
        return Returns(np.array(values, float), np.ones(len(expansion.block), np.int64))
