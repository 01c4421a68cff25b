"""Models with exact optima, of three kinds that the published suite lacks, trained with defaults.

The kinds are very slow mixing, rare and large costs, and sparse rewards. The defaults were chosen with the first two
models of each kind at hand. The third was written afterwards.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from benchmarks.timing import timed

import distrcpi
from distrcpi.exact import optimality_gap


@dataclass(frozen=True)
class BusyQueue(distrcpi.Simulator):
    """Pay for one of three speeds, at loads from 0.92 to 0.98."""

    n_actions, average_reward, unit = 3, True, "cost"

    def reset(self, rng):
        return np.array([0])

    def step(self, state, action, rng):
        event = rng.random()
        if event < 0.46:
            state[0] = min(state[0] + 1, 400)
        elif event < 0.93 + 0.015 * action:
            state[0] = max(state[0] - 1, 0)
        return -(0.1 * state[0] + 1.5 * action**2), False

    def baseline(self, state):
        return 1


@dataclass(frozen=True)
class Tandem(distrcpi.Simulator):
    """Two stations in a row, at a load of 0.96, share a helper. A job may be turned away."""

    room: int = 80
    n_actions, average_reward, unit = 4, True, "cost"

    def reset(self, rng):
        return np.array([0, 0])

    def step(self, state, action, rng):
        helps_second = action % 2
        refuses = action >= 2 or state[0] == self.room
        event = rng.random()
        cost = 0.02 * state[0] + 0.03 * state[1]
        if event < 0.324:
            cost += 40.0 * refuses
            state[0] += 0 if refuses else 1
        elif event < (0.612 if helps_second else 0.712):
            if state[0] > 0 and state[1] < self.room:
                state[0] -= 1
                state[1] += 1
        else:
            state[1] = max(state[1] - 1, 0)
        return -cost, False

    def baseline(self, state):
        """Help the longer queue, and turn nobody away."""
        return 1 if state[1] > state[0] else 0


@dataclass(frozen=True)
class Factory(distrcpi.Simulator):
    """One machine, at a load of 0.95, makes two products to stock. A negative stock is a backlog, of at most 60."""

    n_actions, average_reward, unit = 3, True, "cost"  # make the first, make the second, rest

    def reset(self, rng):
        return np.array([0, 0])

    def allowed(self, state, action):
        return action == 2 or state[action] < 60

    def step(self, state, action, rng):
        cost = max(state[0], -9 * state[0]) + max(1.5 * state[1], -6 * state[1])
        event = rng.uniform(0, 1.95)
        if event < 0.95:
            product = 0 if event < 0.55 else 1
            cost += 500.0 * (state[product] == -60)
            state[product] = max(state[product] - 1, -60)
        elif action < 2:
            state[action] += 1
        return -cost, False

    def baseline(self, state):
        """Make what there is less of, up to 10."""
        product = 0 if state[0] <= state[1] else 1
        return product if state[product] < 10 else 2


@dataclass(frozen=True)
class Turbine(distrcpi.Simulator):
    """Run, repair or replace. A failure is rare and ruinous, and likelier with wear and in bad weather."""

    n_actions, discount, unit = 3, 0.99, "cost"

    def reset(self, rng):
        return np.array([0, 0])

    def step(self, state, action, rng):
        cost = (1.0, 13.0, 41.0)[action]
        state[0] = max(state[0] - (0, 4, 30)[action], 0)
        if rng.random() < 0.00002 * state[0] ** 2 * (1 + state[1]):
            cost += 3000
            state[0] = 0
        if rng.random() < 0.3:
            state[0] = min(state[0] + 1, 30)
        if rng.random() < 0.05:
            state[1] = 1 - state[1]
        return -cost, False

    def baseline(self, state):
        return 2 if state[0] > 20 else 0


@dataclass(frozen=True)
class Dam(distrcpi.Simulator):
    """Water earns more from a full dam, but one day in 500 brings a storm, and a spill is ruinous."""

    height: int = 40
    n_actions, discount = 5, 0.995

    def reset(self, rng):
        return np.array([20, 0])  # the level, and whether the season is wet

    def allowed(self, state, action):
        return action <= state[0]

    def step(self, state, action, rng):
        profit = action**0.8 * (1 + state[0] / 10)
        inflow = rng.binomial(3, 0.3 + 0.3 * state[1])
        storm = rng.integers(5, 25)
        level = state[0] - action + inflow + (storm if rng.random() < 0.001 + 0.002 * state[1] else 0)
        state[0] = min(level, self.height)
        if rng.random() < 0.02:
            state[1] = 1 - state[1]
        return profit - 150.0 * (level - state[0]), False

    def baseline(self, state):
        return 3 if state[0] > 35 else min(state[0], 1)


@dataclass(frozen=True)
class Insurer(distrcpi.Simulator):
    """Pay a dividend or not, and reinsure or not. One month in 300 brings a claim that may exhaust the reserve."""

    n_actions, discount = 4, 0.995

    def reset(self, rng):
        return np.array([15])

    def allowed(self, state, action):
        return action % 2 == 0 or state[0] >= 3

    def step(self, state, action, rng):
        dividend = 3 * (action % 2)
        reinsures = action >= 2
        claim = rng.integers(10, 60)
        loss = (claim // 3 if reinsures else claim) if rng.random() < 1 / 300 else 0
        reserve = state[0] - dividend + (2 if reinsures else 3) - rng.binomial(3, 0.45) - loss
        state[0] = min(max(reserve, 0), 100)
        return dividend - 1000.0 * (reserve < 0), reserve < 0

    def baseline(self, state):
        return 1 if state[0] > 20 else 0


@dataclass(frozen=True)
class KeyAndDoor(distrcpi.Simulator):
    """On a slippery grid of 15 × 15, fetch the key, pass the gap in the wall, and reach the far corner."""

    n_actions, discount = 4, 0.99

    def reset(self, rng):
        return np.array([0, 0, 0])

    def step(self, state, action, rng):
        if rng.random() < 0.1:
            action = rng.integers(4)
        x = min(max(state[0] + (1, -1, 0, 0)[action], 0), 14)
        y = min(max(state[1] + (0, 0, 1, -1)[action], 0), 14)
        if x != 7 or y == 3:
            state[0] = x
            state[1] = y
        if state[0] == 2 and state[1] == 13:
            state[2] = 1
        done = state[0] == 14 and state[1] == 14 and state[2] == 1
        return 1.0 * done, done


@dataclass(frozen=True)
class Workshop(distrcpi.Simulator):
    """On a ring road, gather three logs, make a pick from them, mine two ores, and sell them. Only the sale pays."""

    n_actions, discount = 4, 0.99  # left, right, work, drop what is carried

    def reset(self, rng):
        return np.array([rng.integers(30), 0, 0, 0])  # the place, logs, a pick, ores

    def step(self, state, action, rng):
        succeeds = rng.random() < 0.8
        if action < 2 and succeeds:
            state[0] = (state[0] + 2 * action - 1) % 30
        if action == 3:
            state[1] = 0
            state[3] = 0
        if action == 2 and succeeds:
            if state[0] == 4:
                state[1] = min(state[1] + 1, 3)
            elif state[0] == 13 and state[1] == 3:
                state[1] = 0
                state[2] = 1
            elif state[0] == 25 and state[2] == 1:
                state[3] = min(state[3] + 1, 2)
            elif state[0] == 18 and state[3] == 2:
                return 1.0, True
        return 0.0, False


@dataclass(frozen=True)
class Hanoi(distrcpi.Simulator):
    """Move a tower of five discs to the last peg, which takes 31 moves at best. One move in ten is fumbled."""

    n_actions, discount = 6, 0.99

    def reset(self, rng):
        return np.zeros(5, np.int64)  # the peg of each disc, from the smallest

    def step(self, state, action, rng):
        source = action // 2
        target = (source + 1 + action % 2) % 3
        if rng.random() >= 0.1:
            for disc in range(5):
                if state[disc] == source or state[disc] == target:
                    state[disc] = target
                    break
        done = state.sum() == 10
        return 1.0 * done, done


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    for model in (Factory(), Insurer(), Hanoi(), Tandem(), Dam(), Workshop(), BusyQueue(), Turbine(), KeyAndDoor()):
        result, seconds = timed(lambda model=model: distrcpi.train(model, seed=seed))
        gap = f"gap {optimality_gap(model, result.policy).percent:.3f}%" if result.policy.deterministic else "no policy"
        print(f"{type(model).__name__}: {gap} in {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
