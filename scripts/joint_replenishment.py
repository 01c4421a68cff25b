"""Three products that share a delivery charge, with 21 order sizes each: 9,261 actions.

The learned policy is compared with a tuned (s, S) rule for each product, on paired episodes."""

import itertools
import resource
import time
from dataclasses import dataclass

import numpy as np

import distrcpi

SIZES = 21


@dataclass(frozen=True)
class JointReplenishment(distrcpi.Simulator):
    """The state is each product's stock. Orders arrive at once, and unmet demand is lost."""

    demand: tuple = (2.0, 3.0, 4.0)
    delivery: float = 30.0
    handling: float = 3.0
    holding: float = 1.0
    penalty: float = 15.0
    shelf: int = 24

    n_actions = SIZES**3
    average_reward = True
    unit = "cost"

    def order(self, action, product):
        return action % SIZES if product == 0 else action // SIZES % SIZES if product == 1 else action // SIZES**2

    def action_features(self, action):
        return np.array([self.order(action, product) for product in range(3)])

    def allowed(self, state, action):
        fits = True
        for product in range(3):
            fits &= state[product] + self.order(action, product) <= self.shelf
        return fits

    def reset(self, rng):
        return np.zeros(3, np.int64)

    def step(self, state, action, rng):
        cost = self.delivery * (action > 0)
        for product in range(3):
            size = self.order(action, product)
            left = state[product] + size - rng.poisson(self.demand[product])
            state[product] = max(left, 0)
            cost += self.handling * (size > 0) + self.holding * max(left, 0) + self.penalty * max(-left, 0)
        return -cost, False


@dataclass(frozen=True)
class SmallBigS:
    """Order up to S when the stock is at or below s. `levels` is s and S for each product in turn."""

    levels: tuple

    def __call__(self, state):
        action = 0
        for product in (2, 1, 0):
            size = self.levels[2 * product + 1] - state[product] if state[product] <= self.levels[2 * product] else 0
            action = action * SIZES + min(max(size, 0), SIZES - 1)
        return action


def tuned_rule(model: JointReplenishment) -> SmallBigS:
    """The best of several local searches over all six levels, judged on the joint cost."""
    costs: dict[tuple, float] = {}

    def cost(levels: tuple) -> float:
        if levels not in costs:
            costs[levels] = distrcpi.evaluate(model, SmallBigS(levels), episodes=100, seed=1, workers=1)["policy"].mean
        return costs[levels]

    for cover in (1, 3, 5):
        best, before = tuple(level for d in model.demand for level in (int(d), min(int(d * (1 + cover)), 20))), None
        while best != before:
            before = best
            for product, ds, dS in itertools.product(range(3), (-1, 0, 1), (-2, -1, 0, 1, 2)):
                moved = list(best)
                moved[2 * product : 2 * product + 2] = (
                    best[2 * product] + ds,
                    min(best[2 * product + 1] + dS, model.shelf),
                )
                best = min(best, tuple(moved), key=cost)
    return SmallBigS(min(costs, key=costs.get))


if __name__ == "__main__":
    model = JointReplenishment()
    rule = tuned_rule(model)
    start = time.perf_counter()
    result = distrcpi.train(model, rule)
    seconds = time.perf_counter() - start
    print(rule, distrcpi.evaluate(model, {"learned": result.policy, "(s, S)": rule}, episodes=2000, seed=2), sep="\n")
    driver, worker = (
        resource.getrusage(who).ru_maxrss / 2**20 for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    print(
        f"{len(result.iterations) - 1} iterations in {seconds:.0f} s; "
        f"peak memory {driver:.2f} GB, and {worker:.2f} GB a worker"
    )
