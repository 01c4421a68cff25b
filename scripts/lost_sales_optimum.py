"""The optimal cost of lost sales with geometric demand, for lead times too long for `distrcpi.solve`.

It is value iteration on a dense array. Geometric demand has no memory, so the expected value with
x in stock is p·V(x) + (1 − p)·(the same with x − 1), and no transition need be stored. Lead time 6 takes 1.5 GB."""

import argparse

import numba
import numpy as np

from distrcpi.simulators import LostSales


@numba.njit(parallel=True)
def sweep(values, cost, p, orders):
    """A backup of values[pipeline, stock], and bounds on the gain. A pipeline's digits are its orders, oldest first."""
    pipelines, stocks = values.shape
    new, low, high = np.zeros(values.shape), np.inf, -np.inf
    for pipeline in numba.prange(pipelines):
        arriving, later = divmod(np.int64(pipeline), pipelines // orders)
        room, digits = stocks, np.int64(pipeline)
        while digits:
            room, digits = room - digits % orders, digits // orders
        for order in range(min(orders, room)):
            following = values[later * orders + order, arriving:]
            expected = following[0]
            for stock in range(room - order):
                expected += p * (following[stock] - expected)
                if order == 0 or cost[stock] + expected < new[pipeline, stock]:
                    new[pipeline, stock] = cost[stock] + expected
        for stock in range(room):
            low = min(low, new[pipeline, stock] - values[pipeline, stock])
            high = max(high, new[pipeline, stock] - values[pipeline, stock])
    return new, low, high


def optimum(model: LostSales, tolerance: float = 1e-4) -> tuple[float, float]:
    """Bounds on the least average cost."""
    p, stock = 1 / (1 + model.mean), np.arange(model.max_position + 1)
    lost = model.mean * (1 - p) ** stock
    cost = model.penalty * lost + model.holding * (stock - model.mean + lost)
    values, low, high = np.zeros((model.n_actions ** (model.lead_time - 1), len(stock))), 0.0, np.inf
    while high - low > tolerance:
        values, low, high = sweep(values, cost, p, model.n_actions)
    return low, high


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lead-time", type=int, choices=range(2, 7), default=6)
    low, high = optimum(LostSales(penalty=19, lead_time=parser.parse_args().lead_time, demand="geometric"))
    print(f"the optimal cost is between {low:.4f} and {high:.4f}")
