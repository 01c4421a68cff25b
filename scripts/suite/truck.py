"""Eight products share a truck. Each day's order is an action in parts, with a limit on their sum."""

from dataclasses import dataclass

import numpy as np

import distrcpi

MEAN_DEMAND = np.array([0.4, 0.5, 0.6, 0.7, 0.8, 1.0, 1.2, 1.4])
MOST_PALLETS = 5  # of one product


@dataclass(frozen=True)
class Truck(distrcpi.Simulator):
    """An order arrives at once. It costs a fixed sum for the truck, and another for each product on it."""

    truck_cost: float = 60.0
    line_cost: float = 2.0
    holding: float = 1.0
    penalty: float = 19.0
    capacity: int = 20

    n_actions = (MOST_PALLETS + 1,) * len(MEAN_DEMAND)
    average_reward = True
    unit = "cost"

    def reset(self, rng):
        return np.full(len(MEAN_DEMAND), 2)

    def allowed(self, stock, order, part):
        return order[: part + 1].sum() <= self.capacity

    def step(self, stock, order, rng):
        cost = self.truck_cost if order.sum() > 0 else 0.0
        for product in range(len(stock)):
            left = stock[product] + order[product] - rng.poisson(MEAN_DEMAND[product])
            stock[product] = max(left, 0)
            cost += self.line_cost * (order[product] > 0) + self.holding * max(left, 0) + self.penalty * max(-left, 0)
        return -cost, False

    def baseline(self, stock):
        """Aim at four days' demand and a pallet more. When 19 pallets are lacking, load what is lacking most."""
        lacking = 4 * MEAN_DEMAND + 1 - stock
        order = np.zeros(len(stock), np.int64)
        if np.maximum(lacking, 0).sum() >= 19:
            for _ in range(self.capacity):
                product = np.argmax(np.where(order < MOST_PALLETS, lacking - order, -np.inf))
                if lacking[product] - order[product] < 0.5:
                    break
                order[product] += 1
        return order
