"""A tournament tree: which item has the largest value, while values change one at a time. It compiles."""

import numpy as np


class TournamentTree:
    """Node 1 is the root, node k has the children 2k and 2k + 1, and item i is node `leaves + i`."""

    def __init__(self, items: int) -> None:
        self.leaves = 1 << items.bit_length()
        self.value = np.full(2 * self.leaves, -np.inf)
        self.item = np.arange(-self.leaves, self.leaves)

    def top_item(self) -> int:
        return self.item[1]

    def top_value(self) -> float:
        return self.value[1]

    def put(self, item: int, value: float) -> None:
        """Set a value without mending the tree, which `rebuild` must then do."""
        self.value[self.leaves + item] = value

    def rebuild(self) -> None:
        for node in range(self.leaves - 1, 0, -1):
            self.take_larger_child(node)

    def update(self, item: int, value: float) -> None:
        self.put(item, value)
        node = self.leaves + item
        while node > 1:
            node //= 2
            self.take_larger_child(node)

    def take_larger_child(self, node: int) -> None:
        child = 2 * node + (self.value[2 * node + 1] > self.value[2 * node])
        self.value[node] = self.value[child]
        self.item[node] = self.item[child]
