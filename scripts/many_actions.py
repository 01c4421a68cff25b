"""Default runs on models with very many actions, each in a process of its own: the score, the time and the memory."""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import distrcpi

MEAN_DEMAND = np.linspace(1, 6, 20)
STEPS = 10


class Warehouse(distrcpi.Simulator):
    """Twenty products, with 20 sizes of order each and a limit on their sum. Unmet demand is lost."""

    n_actions = (20,) * len(MEAN_DEMAND)
    quantities = True
    average_reward = True
    unit = "cost"

    def reset(self, rng):
        return np.full(len(MEAN_DEMAND), 5)

    def allowed(self, stock, order, part):
        return order[: part + 1].sum() <= 90

    def step(self, stock, order, rng):
        cost = 0.0
        for product in range(len(stock)):
            left = stock[product] + order[product] - rng.poisson(MEAN_DEMAND[product])
            stock[product] = max(left, 0)
            cost += 4.0 * (order[product] > 0) + max(left, -9 * left)
        return -cost, False

    def baseline(self, stock):
        return np.where(stock < 4, 4, 0)


class Steering(distrcpi.Simulator):
    """Bring a point in the plane to the origin, with one of 400 × 250 pushes at each step.

    The state is the point and the time. But for the grid and its edges, it is a linear-quadratic problem.
    """

    n_actions = 100_000
    discount = 1.0
    unit = "cost"

    def push(self, action):
        return action // 250 / 100 - 2, action % 250 / 62.5 - 2

    def reset(self, rng):
        return np.array([rng.normal(), rng.normal(), 0.0])

    def step(self, state, action, rng):
        x, y = self.push(action)
        state[0] += x + 0.5 * rng.normal()
        state[1] += y + 0.5 * rng.normal()
        state[2] += 1
        return -(state[0] ** 2 + state[1] ** 2 + x**2 + y**2), state[2] == STEPS


class WithActionFeatures(Steering):
    def action_features(self, action):
        return np.array(self.push(action))


class WithPairFeatures(Steering):
    def pair_features(self, state, action):
        x, y = self.push(action)
        return np.array([x, y, state[0] + x, state[1] + y, state[2]])


class Riccati:
    """The best rule for steering, if pushes were free of the grid."""

    def __init__(self) -> None:
        self.gains = np.zeros(STEPS)
        price = 0.0  # of a unit of squared distance
        for step in reversed(range(STEPS)):
            self.gains[step] = price = (1 + price) / (2 + price)

    def __call__(self, state):
        gain = self.gains[int(state[2])]
        row = min(max(round((2 - gain * state[0]) * 100), 0), 399)
        return 250 * row + min(max(round((2 - gain * state[1]) * 62.5), 0), 249)


MODELS = {"parts": Warehouse, "action_features": WithActionFeatures, "pair_features": WithPairFeatures}


def run(name: str, seed: int) -> None:
    model = MODELS[name]()
    started = time.perf_counter()
    result = distrcpi.train(model, seed=seed)
    seconds = time.perf_counter() - started
    driver, worker = (
        resource.getrusage(who).ru_maxrss / 2**20 for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    print(f"{name}: {seconds:.0f} s; peak memory {driver:.2f} GB, and {worker:.2f} GB a worker\n{result}", flush=True)
    if isinstance(model, Steering):
        print(distrcpi.evaluate(model, {"policy": result.policy, "Riccati": Riccati()}, episodes=100), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=MODELS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name in arguments.names or MODELS:
            pool.submit(run, name, arguments.seed).result()


if __name__ == "__main__":
    main()
