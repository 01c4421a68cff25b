"""The scores of a quantity's levels as a smooth curve, so that hundreds of levels need only a few outputs.

Each score is a weighted sum of a few of the network's outputs: those of a quadratic spline, and a slope. The lowest
levels have an output of their own besides, since to order nothing is often unlike ordering a little.
"""

from dataclasses import dataclass

import numpy as np

from distrcpi.compiler import Constant, Routine, bind
from distrcpi.compiler.simd import VECTOR_WIDTH, fma, load, splat, store

_PIECES = 16
_SLOPE = 4.0


@dataclass(frozen=True, eq=False)
class Curve:
    outputs: np.ndarray
    """(levels, terms): the outputs in each level's sum."""
    factors: np.ndarray

    def __post_init__(self) -> None:
        is_table = self.outputs.ndim == 2 and self.outputs.shape == self.factors.shape
        if not (is_table and self.outputs.dtype == np.int64 and self.outputs.min() >= 0):
            raise ValueError("the curve of the network is malformed")

    @staticmethod
    def over(levels: int, unordered: int = 0) -> Curve:
        """Where an action has parts that are no quantities, the largest of them has `unordered` values."""
        level = np.arange(levels)
        share = np.sqrt((level + 0.5) / levels)
        pieces = min(_PIECES, levels)
        piece, x = np.divmod(share * pieces, 1)
        own = min(max(unordered, 1), levels)
        terms = [
            (piece, (1 - x) ** 2 / 2),
            (piece + 1, 0.5 + x * (1 - x)),
            (piece + 2, x**2 / 2),
            (np.full(levels, pieces + 2), _SLOPE * (share - 0.5)),
            (pieces + 3 + level.clip(max=own - 1), level < own),
        ]
        outputs, factors = map(np.column_stack, zip(*terms, strict=True))
        return Curve(outputs.astype(np.int64), factors.astype(np.float32))

    @property
    def n_levels(self) -> int:
        return len(self.outputs)

    @property
    def n_outputs(self) -> int:
        return int(self.outputs.max()) + 1

    def bind(self, outputs: np.ndarray, scores: np.ndarray) -> Routine:
        """The routine that fills `scores` (levels, lanes) from `outputs` (outputs, lanes)."""
        return bind(_Draw(self, outputs, scores))


class _Draw:
    def __init__(self, curve: Curve, outputs: np.ndarray, scores: np.ndarray) -> None:
        self.curve = curve
        self.terms = Constant(curve.outputs.shape[1])
        self.outputs = outputs
        self.scores = scores

    def run(self, n: int) -> int:
        curve = self.curve
        for lane in range(0, n, VECTOR_WIDTH):
            for level in range(len(self.scores)):
                score = splat(0)
                for term in range(self.terms):
                    score = fma(load(self.outputs, curve.outputs[level, term], lane), curve.factors[level, term], score)
                store(self.scores, level, lane, score)
        return n
