"""The kernel for decision trees, forests and boosted trees."""

from dataclasses import dataclass

import numpy as np

from distrcpi.compiler import Routine, bind, kernel
from distrcpi.compiler.scalars import trailing_zeros
from distrcpi.policies.predictors.base import Predictor, require_shapes

_BITS = 62  # a tree with no more leaves has a bit for each


@dataclass(frozen=True, eq=False)
class Trees(Predictor):
    """Outputs are `base` plus each tree's leaf values, from its `first_output` on. Inputs are (x − shift) / divisor."""

    shift: np.ndarray
    divisor: np.ndarray
    single: bool
    """Whether inputs are rounded to float32 first, as scikit-learn's ordinary trees do."""
    base: np.ndarray
    roots: np.ndarray
    first_output: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    """(nodes, 2): where to go if x ≤ threshold, and if not. 0 at a leaf."""
    values: np.ndarray

    def __post_init__(self) -> None:
        nodes, own = len(self.feature), np.arange(len(self.feature))[:, None]
        sizes = {nodes, len(self.threshold), len(self.children), len(self.values)}
        fits = len(sizes) == 1 and len(self.roots) == len(self.first_output) and self.shift.shape == self.divisor.shape
        limits = [(self.roots, nodes), (self.children, nodes), (self.feature, len(self.shift))]
        limits.append((self.first_output, len(self.base) - self.values.shape[1] + 1))
        inside = all(0 <= indices.min() <= indices.max() < end for indices, end in limits)
        if not (
            fits
            and inside
            and (np.diff(self.roots) > 0).all()
            and ((self.children > own).all(axis=1) | ~self.children.any(axis=1)).all()
        ):
            raise ValueError("the trees are malformed")

    def bind(self, features: np.ndarray, outputs: np.ndarray) -> Routine:
        require_shapes(features, len(self.shift), outputs, len(self.base))
        return bind(_Descend(self, features, outputs))


def _leaf_masks(trees: Trees) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Number each tree's leaves from the left: each node's first and count, and each tree's k-th leaf."""
    first, leaves = np.zeros(len(trees.feature), np.int64), np.ones(len(trees.feature), np.int64)
    _number_leaves(trees.children.astype(np.int64), first, leaves)
    tree, is_leaf = np.searchsorted(trees.roots, np.arange(len(first)), "right") - 1, trees.children[:, 0] == 0
    node_of, small = np.zeros((len(trees.roots), _BITS), np.uint32), is_leaf & (first < _BITS)
    node_of[tree[small], first[small]] = np.flatnonzero(small)
    return first, leaves, node_of


@kernel
def _number_leaves(children: np.ndarray, first: np.ndarray, leaves: np.ndarray) -> None:
    for node in range(len(children) - 1, -1, -1):
        if children[node, 0]:
            leaves[node] = leaves[children[node, 0]] + leaves[children[node, 1]]
    for node in range(len(children)):
        if children[node, 0]:
            first[children[node, 0]], first[children[node, 1]] = first[node], first[node] + leaves[children[node, 0]]


class _Descend:
    """Finds each lane's leaf in two ways, neither of which has a branch to guess."""

    def __init__(self, trees: Trees, features: np.ndarray, outputs: np.ndarray) -> None:
        self.trees, self.features, self.outputs = trees, features, outputs
        width, left = features.shape[1], trees.children[:, 0]
        self.inputs, self.sums = np.zeros(features.size), np.zeros(outputs.shape)
        self.offset = (trees.feature * width).astype(np.uint32)
        self.next = (trees.children << 1 | (left[trees.children] != 0)).astype(np.uint32).ravel()
        """Each child, doubled, and plus 1 unless it is a leaf."""
        self.node, self.going = np.zeros(width, np.uint32), np.zeros(width, np.uint32)
        first, leaves, self.node_of = _leaf_masks(trees)
        self.small, self.ends = leaves[trees.roots] <= _BITS, np.append(trees.roots[1:], len(left))
        self.left_leaves = ((1 << leaves[left].clip(max=_BITS)) - 1 << first.clip(max=_BITS)) * (left > 0)
        self.ruled_out = np.zeros(width, np.int64)

    def run(self, n: int) -> int:
        trees, width = self.trees, len(self.node)
        for row in range(len(self.features)):
            for i in range(n):
                x = (self.features[row, i] - trees.shift[row]) / trees.divisor[row]
                self.inputs[row * width + i] = np.float32(x) if trees.single else x
        for k in range(len(trees.base)):
            self.sums[k, :n] = trees.base[k]
        for tree in range(len(trees.roots)):
            if self.small[tree]:
                self.eliminate(tree, n)
            else:
                self.descend(trees.roots[tree], n)
            for k in range(trees.values.shape[1]):
                sums = self.sums[trees.first_output[tree] + k]
                for i in range(n):
                    sums[i] += trees.values[self.node[i], k]
        for k in range(len(trees.base)):
            for i in range(n):
                self.outputs[k, i] = self.sums[k, i]
        return n

    def eliminate(self, tree: int, n: int) -> None:
        """Make every test, in vectors. One that fails rules out the leaves to its left, and the first that remains
        is the one reached (Lucchese et al. 2015)."""
        ruled_out = self.ruled_out
        ruled_out[:n] = 0
        for node in range(self.trees.roots[tree], self.ends[tree]):
            leaves, threshold, inputs = (
                self.left_leaves[node],
                self.trees.threshold[node],
                self.inputs[self.offset[node] :],
            )
            for i in range(n if leaves else 0):
                ruled_out[i] |= leaves & -np.int64(inputs[i] > threshold)
        for i in range(n):
            self.node[i] = self.node_of[tree, np.uint64(trailing_zeros(~ruled_out[i]))]

    def descend(self, root: int, n: int) -> None:
        """All lanes that are not at a leaf yet go down one level at a time."""
        for i in range(n):
            self.node[i], self.going[i] = root, i
        going, one = np.uint64(n), np.uint64(1)
        while going:
            still = np.uint64(0)
            for k in range(going):
                lane = self.going[k]
                at = self.node[lane]
                right = self.inputs[np.uint64(self.offset[at] + lane)] > self.trees.threshold[at]
                child = self.next[(at << one) + np.uint64(right)]
                self.node[lane], self.going[still] = child >> one, lane
                still += child & one
            going = still
