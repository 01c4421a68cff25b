"""The kernel for decision trees, forests and boosted trees."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from distrcpi.compiler import Routine, bind, kernel
from distrcpi.compiler.scalars import trailing_zeros
from distrcpi.policies.predictors.base import Predictor, require_shapes

_BITS = 62  # a tree with no more leaves is small, and has a bit for each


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
        if not (self._indices_are_in_range() and self._sizes_agree() and self._nodes_are_in_order()):
            raise ValueError("the trees are malformed")

    def bind(self, features: np.ndarray, outputs: np.ndarray) -> Routine:
        require_shapes(features, len(self.shift), outputs, len(self.base))
        return bind(_Descend(self, features, outputs))

    def _indices_are_in_range(self) -> bool:
        return (
            _all_below(self.roots, len(self.feature))
            and _all_below(self.children, len(self.feature))
            and _all_below(self.feature, len(self.shift))
            and _all_below(self.first_output, len(self.base) - self.values.shape[1] + 1)
        )

    def _sizes_agree(self) -> bool:
        return (
            len(self.feature) == len(self.threshold) == len(self.children) == len(self.values)
            and len(self.roots) == len(self.first_output)
            and self.shift.shape == self.divisor.shape
        )

    def _nodes_are_in_order(self) -> bool:
        """Children come after their parent, so every descent ends."""
        nodes = np.arange(len(self.children))
        precedes_children = (self.children > nodes[:, None]).all(axis=1)
        is_leaf = ~self.children.any(axis=1)
        return bool((np.diff(self.roots) > 0).all() and (precedes_children | is_leaf).all())


def _all_below(indices: np.ndarray, end: int) -> bool:
    return 0 <= indices.min() <= indices.max() < end


class _Leaves(NamedTuple):
    """Those under each node. A tree's leaves are numbered from the left."""

    first: np.ndarray
    number: np.ndarray


def _leaves_under_nodes(trees: Trees) -> _Leaves:
    leaves = _Leaves(first=np.zeros(len(trees.feature), np.int64), number=np.ones(len(trees.feature), np.int64))
    _number_leaves(trees.children.astype(np.int64), leaves.first, leaves.number)
    return leaves


@kernel
def _number_leaves(children: np.ndarray, first: np.ndarray, number: np.ndarray) -> None:
    for node in range(len(children) - 1, -1, -1):
        if children[node, 0]:
            number[node] = number[children[node, 0]] + number[children[node, 1]]
    for node in range(len(children)):
        if children[node, 0]:
            first[children[node, 0]] = first[node]
            first[children[node, 1]] = first[node] + number[children[node, 0]]


def _nodes_of_leaves(trees: Trees, leaves: _Leaves) -> np.ndarray:
    """(trees, _BITS): the node that is each tree's k-th leaf."""
    nodes = np.arange(len(trees.feature))
    tree = np.searchsorted(trees.roots, nodes, "right") - 1
    has_bit = (trees.children[:, 0] == 0) & (leaves.first < _BITS)
    node_of = np.zeros((len(trees.roots), _BITS), np.uint32)
    node_of[tree[has_bit], leaves.first[has_bit]] = nodes[has_bit]
    return node_of


def _left_leaves(trees: Trees, leaves: _Leaves) -> np.ndarray:
    """For each node, the bits of the leaves under its left child."""
    left = trees.children[:, 0]
    ones = (1 << leaves.number[left].clip(max=_BITS)) - 1
    return np.where(left > 0, ones << leaves.first.clip(max=_BITS), 0)


def _tagged_children(trees: Trees) -> np.ndarray:
    """Each child in turn, doubled, and plus 1 unless it is a leaf."""
    has_children = trees.children[:, 0] != 0
    return (trees.children << 1 | has_children[trees.children]).astype(np.uint32).ravel()


class _Descend:
    """Finds each lane's leaf in one of two ways, neither of which has a branch to guess."""

    def __init__(self, trees: Trees, features: np.ndarray, outputs: np.ndarray) -> None:
        self.trees = trees
        self.features = features
        self.outputs = outputs
        width = features.shape[1]
        self.inputs = np.zeros(features.size)
        self.offset = (trees.feature * width).astype(np.uint32)
        """Where the feature that each node tests begins in `inputs`."""
        self.node = np.zeros(width, np.uint32)
        """Where each lane is in the current tree."""
        self.sums = np.zeros(outputs.shape)
        self._prepare_to_eliminate(width)
        self._prepare_to_descend(width)

    def _prepare_to_eliminate(self, width: int) -> None:
        trees = self.trees
        leaves = _leaves_under_nodes(trees)
        self.small = leaves.number[trees.roots] <= _BITS
        self.ends = np.append(trees.roots[1:], len(trees.children))
        self.left_leaves = _left_leaves(trees, leaves)
        self.node_of = _nodes_of_leaves(trees, leaves)
        self.excluded = np.zeros(width, np.int64)

    def _prepare_to_descend(self, width: int) -> None:
        self.next = _tagged_children(self.trees)
        self.going = np.zeros(width, np.uint32)
        """The lanes that are not at a leaf yet."""

    def run(self, n: int) -> int:
        trees = self.trees
        self.scale_inputs(n)
        for k in range(len(trees.base)):
            self.sums[k, :n] = trees.base[k]
        for tree in range(len(trees.roots)):
            if self.small[tree]:
                self.eliminate(tree, n)
            else:
                self.descend(trees.roots[tree], n)
            self.add_leaf_values(tree, n)
        for k in range(len(trees.base)):
            for i in range(n):
                self.outputs[k, i] = self.sums[k, i]
        return n

    def scale_inputs(self, n: int) -> None:
        trees = self.trees
        width = len(self.node)
        for row in range(len(self.features)):
            for i in range(n):
                x = (self.features[row, i] - trees.shift[row]) / trees.divisor[row]
                self.inputs[row * width + i] = np.float32(x) if trees.single else x

    def eliminate(self, tree: int, n: int) -> None:
        """Make every test, in vectors. One that fails excludes the leaves to its left, and the first that remains
        is the one reached (Lucchese et al. 2015)."""
        excluded = self.excluded
        excluded[:n] = 0
        for node in range(self.trees.roots[tree], self.ends[tree]):
            leaves = self.left_leaves[node]
            threshold = self.trees.threshold[node]
            inputs = self.inputs[self.offset[node] :]
            for i in range(n if leaves else 0):  # a leaf has no test
                excluded[i] |= leaves & -np.int64(inputs[i] > threshold)  # -1 has every bit set
        for i in range(n):
            self.node[i] = self.node_of[tree, np.uint64(trailing_zeros(~excluded[i]))]

    def descend(self, root: int, n: int) -> None:
        """All lanes that are not at a leaf yet go down one level at a time."""
        for i in range(n):
            self.node[i] = root
            self.going[i] = i
        going = np.uint64(n)
        one = np.uint64(1)
        while going:
            still_going = np.uint64(0)
            for k in range(going):
                lane = self.going[k]
                at = self.node[lane]
                right = self.inputs[np.uint64(self.offset[at] + lane)] > self.trees.threshold[at]
                child = self.next[(at << one) + np.uint64(right)]
                self.node[lane] = child >> one
                self.going[still_going] = lane
                still_going += child & one
            going = still_going

    def add_leaf_values(self, tree: int, n: int) -> None:
        trees = self.trees
        for k in range(trees.values.shape[1]):
            sums = self.sums[trees.first_output[tree] + k]
            for i in range(n):
                sums[i] += trees.values[self.node[i], k]
