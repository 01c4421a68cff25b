"""The kernel for decision trees, forests and boosted trees."""

from dataclasses import dataclass

import numpy as np

from distrcpi.compiler import Routine, bind
from distrcpi.policies.scored import Scorer, require_shapes


@dataclass(frozen=True, eq=False)
class Trees(Scorer):
    """Scores are `base` plus each tree's leaf values, added from its `column` on. Inputs are (x − shift) / spread."""

    shift: np.ndarray
    spread: np.ndarray
    single: bool
    """Whether inputs are rounded to float32 first, as scikit-learn's ordinary trees do."""
    base: np.ndarray
    roots: np.ndarray
    column: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    """(nodes, 2): where to go if x ≤ threshold, and if not. 0 at a leaf."""
    values: np.ndarray

    def __post_init__(self) -> None:
        nodes, own = len(self.feature), np.arange(len(self.feature))[:, None]
        sizes = {nodes, len(self.threshold), len(self.children), len(self.values)}
        fits = len(sizes) == 1 and len(self.roots) == len(self.column) and self.shift.shape == self.spread.shape
        limits = [(self.roots, nodes), (self.children, nodes), (self.feature, len(self.shift))]
        limits.append((self.column, len(self.base) - self.values.shape[1] + 1))
        inside = all(0 <= indices.min() <= indices.max() < end for indices, end in limits)
        if not (fits and inside and ((self.children > own).all(axis=1) | ~self.children.any(axis=1)).all()):
            raise ValueError("the trees are malformed")

    def bind(self, features: np.ndarray, scores: np.ndarray) -> Routine:
        require_shapes(features, len(self.shift), scores, len(self.base))
        return bind(_Descend(self, features, scores))


class _Descend:
    """All lanes go down one level at a time. They do not wait for each other, and no branch is guessed."""

    def __init__(self, trees: Trees, features: np.ndarray, scores: np.ndarray) -> None:
        self.trees, self.features, self.scores = trees, features, scores
        width = features.shape[1]
        self.inputs, self.sums = np.zeros(features.size), np.zeros((width, len(scores)))
        self.offset = (trees.feature * width).astype(np.uint32)
        self.next = trees.children.astype(np.uint32).ravel()
        self.node, self.going = np.zeros(width, np.uint32), np.zeros(width, np.uint32)

    def run(self, n: int) -> int:
        trees, width = self.trees, len(self.node)
        for row in range(len(self.features)):
            for i in range(n):
                x = (self.features[row, i] - trees.shift[row]) / trees.spread[row]
                self.inputs[row * width + i] = np.float32(x) if trees.single else x
        for i in range(n):
            for k in range(len(trees.base)):
                self.sums[i, k] = trees.base[k]
        for tree in range(len(trees.roots)):
            self.descend(trees.roots[tree], n)
            for k in range(trees.values.shape[1]):
                column = np.uint64(trees.column[tree] + k)
                for i in range(n):
                    self.sums[i, column] += trees.values[self.node[i], k]
        for k in range(len(trees.base)):
            for i in range(n):
                self.scores[k, i] = self.sums[i, k]
        return n

    def descend(self, root: int, n: int) -> None:
        for i in range(n):
            self.node[i], self.going[i] = root, i
        going, one = np.uint64(n if self.next[2 * root] else 0), np.uint64(1)
        while going:
            still = np.uint64(0)
            for k in range(going):
                lane = self.going[k]
                at = self.node[lane]
                right = self.inputs[np.uint64(self.offset[at] + lane)] > self.trees.threshold[at]
                at = self.next[(at << one) + np.uint64(right)]
                self.node[lane], self.going[still] = at, lane
                still += np.uint64(self.next[at << one] != 0)
            going = still
