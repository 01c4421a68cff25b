"""Online bin packing (Balaji et al. 2019)."""

from dataclasses import dataclass

import numpy as np

import distrcpi

CAPACITY = 9
ITEM, ITEMS_LEFT = 0, CAPACITY  # places in the state; place h between them counts the open bins of level h


@dataclass(frozen=True)
class BinPacking(distrcpi.Simulator):
    """Put each item in an open bin of the level that the action names, or with action 0 in a new bin.

    The cost is the change in empty space, which adds up to the empty space at the end.
    """

    items: int = 1000
    chance_of_small: float = 0.8

    n_actions = CAPACITY
    discount = 1.0
    unit = "cost"

    def draw_item(self, rng):
        return 2 if rng.random() < self.chance_of_small else 3

    def reset(self, rng):
        state = np.zeros(CAPACITY + 1, np.int64)
        state[ITEM] = self.draw_item(rng)
        state[ITEMS_LEFT] = self.items
        return state

    def allowed(self, state, action):
        return action == 0 or (state[action] > 0 and action + state[ITEM] <= CAPACITY)

    def step(self, state, action, rng):
        item = state[ITEM]
        if action > 0:
            state[action] -= 1
        if action + item < CAPACITY:
            state[action + item] += 1
        state[ITEM] = self.draw_item(rng)
        state[ITEMS_LEFT] -= 1
        new_space = CAPACITY if action == 0 else 0
        return item - new_space, state[ITEMS_LEFT] == 0

    def baseline(self, state):
        """Best fit: the fullest bin that has room."""
        for level in range(CAPACITY - 1, 0, -1):
            if self.allowed(state, level):
                return level
        return 0
