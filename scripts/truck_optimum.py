"""The optimum of the suite's truck, by relative value iteration.

Each product's stock is capped. Raising every cap by one pallet changes the cost by about 0.001.
"""

import numba
import numpy as np
from scipy.stats import poisson
from suite.truck import MEAN_DEMAND, MOST_PALLETS, Truck

MOST_STOCK = (4, 4, 4, 5, 5, 6, 7, 8)
DAMPING = 0.8  # orders come in cycles, which would keep the values from settling


def after_ordering(truck: Truck, values: np.ndarray) -> np.ndarray:
    """For each stock, the day's expected cost and the value of what is left."""
    day = np.zeros_like(values)
    for product, mean in enumerate(MEAN_DEMAND):
        stock = np.arange(values.shape[product])
        chance_left = poisson.pmf(stock[:, None] - stock, mean)
        chance_left[:, 0] = poisson.sf(stock - 1, mean)
        left = chance_left @ stock
        np.moveaxis(day, product, -1)[...] += truck.holding * left + truck.penalty * (mean - stock + left)
        values = np.moveaxis(np.tensordot(chance_left, values, (1, product)), 0, product)
    return day + values


@numba.njit
def let_order(costs, line_cost):
    """Let one more product be ordered. The axes are the products before it, its stock, those after it, and the room."""
    before, levels, after, rooms = costs.shape
    for i in range(before):
        for stock in range(levels):
            for pallets in range(1, min(MOST_PALLETS + 1, levels - stock)):
                for j in range(after):
                    without, ordering = costs[i, stock, j, pallets:], costs[i, stock + pallets, j]
                    for room in range(rooms - pallets):
                        without[room] = min(without[room], ordering[room] + line_cost)


def improved(truck: Truck, values: np.ndarray) -> np.ndarray:
    staying = after_ordering(truck, values)
    costs = np.empty((*values.shape, truck.capacity + 1), np.float32)
    costs[:] = staying[..., None]
    for product, levels in enumerate(values.shape):
        before = int(np.prod(values.shape[:product]))
        let_order(costs.reshape(before, levels, -1, truck.capacity + 1), np.float32(truck.line_cost))
    return np.minimum(staying, truck.truck_cost + costs[..., -1])


def main() -> None:
    values = np.zeros([most + 1 for most in MOST_STOCK])
    while True:
        change = improved(Truck(), values) - values
        print(f"The cost per step is between {change.min():.3f} and {change.max():.3f}", flush=True)
        if np.ptp(change) < 0.01:
            return
        values += DAMPING * (change - change.flat[0])


if __name__ == "__main__":
    main()
