"""The least mean number of steps to the goal in Mountain Car, by value iteration on finer and finer grids.

V(x, v) = 1 + min over thrusts of E[V(x', v')], with V = 0 at the goal and linear interpolation between grid points.
The mean of V over the start states tends to the optimum. Each grid's greedy policy is also run in the simulator
itself, which bounds the optimum from above, within its interval."""

import argparse
from collections.abc import Callable

import numpy as np
from scipy.ndimage import convolve1d, map_coordinates

import distrcpi
from distrcpi.simulators import MountainCar

WALL, GOAL, TOP_SPEED = -1.2, 0.5, 0.07
FORCE, GRAVITY = 0.001, 0.0025


def solve(car: MountainCar, cells: int, tolerance: float = 1e-3) -> tuple[float, np.ndarray]:
    """The mean steps from a uniform start, and the best action at each of the (cells + 1)² grid points."""
    dx, dv = (GOAL - WALL) / cells, 2 * TOP_SPEED / cells
    x = WALL + dx * np.arange(cells + 1)[:, None]
    v = -TOP_SPEED + dv * np.arange(cells + 1)

    # Where the car goes with each new velocity. The margin holds those beyond the top speed, before they are clipped.
    margin = int((FORCE + GRAVITY) / dv) + 1
    new_v = np.pad(v, margin, mode="edge")
    new_x = x + new_v
    new_v = np.where(new_x > WALL, new_v, 0.0)
    successor = np.array([(new_x - WALL) / dx, (new_v + TOP_SPEED) / dv])

    # The new velocity of each thrust before noise, and the share of the uniform noise that falls in each cell.
    rows = np.broadcast_to(np.arange(cells + 1)[:, None], (cells + 1, cells + 1))
    pushed = [v + FORCE * thrust - GRAVITY * np.cos(3 * x) for thrust in (-1, 0, 1)]
    aims = [np.array([rows, (velocity + TOP_SPEED) / dv + margin]) for velocity in pushed]
    reach = FORCE * car.noise / dv
    offsets = np.arange(-int(reach) - 1, int(reach) + 2)
    noise = np.clip(reach + 0.5 - np.abs(offsets), 0, 1)
    noise /= noise.sum()

    steps, change = np.zeros((cells + 1, cells + 1)), np.inf
    while change > tolerance:
        to_go = np.where(new_x >= GOAL, 0.0, _interpolate(steps, successor))
        expected = convolve1d(to_go, noise, axis=1, mode="nearest")
        by_action = 1 + np.array([_interpolate(expected, aim) for aim in aims])
        change = np.abs(by_action.min(axis=0) - steps).max()
        steps = by_action.min(axis=0)
    cell_means = (steps[1:, 1:] + steps[1:, :-1] + steps[:-1, 1:] + steps[:-1, :-1]) / 4
    return float(cell_means.mean()), by_action.argmin(axis=0)


def _interpolate(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    return map_coordinates(table, places, order=1, mode="nearest")


def greedy(actions: np.ndarray) -> Callable[[np.ndarray], int]:
    """The policy that takes the action of the nearest grid point."""
    cells = len(actions) - 1

    def policy(state: np.ndarray) -> int:
        row = int((state[0] - WALL) / (GOAL - WALL) * cells + 0.5)
        column = int((state[1] + TOP_SPEED) / (2 * TOP_SPEED) * cells + 0.5)
        return actions[row, column]

    return policy


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, nargs="+", default=[50, 100, 200, 400, 800], help="along each axis")
    parser.add_argument("--episodes", type=int, default=4_000_000)
    arguments, car = parser.parse_args(), MountainCar()
    for cells in arguments.cells:
        mean_steps, actions = solve(car, cells)
        score = distrcpi.evaluate(car, greedy(actions), episodes=arguments.episodes, workers=1)["policy"]
        print(f"{cells:4} × {cells:<4} grid: {mean_steps:.3f} steps; its greedy policy takes {score}", flush=True)
