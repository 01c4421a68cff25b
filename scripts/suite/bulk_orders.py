"""One product that sells in hundreds, with a fixed cost for each order. The action is a quantity."""

from dataclasses import dataclass

import numpy as np

import distrcpi


@dataclass(frozen=True)
class BulkOrders(distrcpi.Simulator):
    """An order arrives at once, and unmet demand waits. The best policy is of the (s, S) kind (Scarf 1960)."""

    mean: float = 100.0
    order_cost: float = 300.0
    holding: float = 1.0
    penalty: float = 9.0
    capacity: int = 499

    quantities = True
    average_reward = True
    unit = "cost"

    @property
    def n_actions(self):
        return self.capacity + 1

    def reset(self, rng):
        return np.zeros(1, np.int64)

    def allowed(self, stock, order):
        return stock[0] + order <= self.capacity

    def step(self, stock, order, rng):
        demand = rng.integers(int(2 * self.mean) + 1)
        left = stock[0] + order - demand
        stock[0] = max(left, -self.capacity)
        return -self.order_cost * (order > 0) - self.holding * max(left, 0) - self.penalty * max(-left, 0), False

    def baseline(self, stock):
        """Order up to one and a half times the mean demand, every period."""
        return min(max(int(1.5 * self.mean) - stock[0], 0), self.capacity)
