"""Models whose only reward comes after a long series of right actions. They have no baseline."""

from dataclasses import dataclass

import numpy as np

import distrcpi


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


@dataclass(frozen=True)
class Crate(distrcpi.Simulator):
    """In a slippery yard of 9 × 9, push a crate round a wall to its place. Pushed to an edge, it is stuck there."""

    n_actions, discount = 4, 0.99

    def reset(self, rng):
        return np.array([0, 0, 2, 2])  # the porter's place, and the crate's

    def is_free(self, x, y):
        return 0 <= x < 9 and 0 <= y < 9 and not (x == 4 and y < 6)

    def step(self, state, action, rng):
        if rng.random() < 0.05:
            action = rng.integers(4)
        dx = (1, -1, 0, 0)[action]
        dy = (0, 0, 1, -1)[action]
        x = state[0] + dx
        y = state[1] + dy
        pushes = x == state[2] and y == state[3]
        if self.is_free(x, y) and (not pushes or self.is_free(x + dx, y + dy)):
            state[0] = x
            state[1] = y
            state[2] += dx * pushes
            state[3] += dy * pushes
        done = state[2] == 7 and state[3] == 1
        return 1.0 * done, done


@dataclass(frozen=True)
class Courier(distrcpi.Simulator):
    """On a slippery grid of 12 × 12, fetch four parcels in any order, and bring them to the depot in the middle."""

    n_actions, discount = 4, 0.99

    def reset(self, rng):
        return np.array([0, 0, 0, 0, 0, 0])  # the place, and which parcels are on board

    def step(self, state, action, rng):
        if rng.random() < 0.1:
            action = rng.integers(4)
        state[0] = min(max(state[0] + (1, -1, 0, 0)[action], 0), 11)
        state[1] = min(max(state[1] + (0, 0, 1, -1)[action], 0), 11)
        for parcel in range(4):
            if state[0] == (9, 2, 10, 4)[parcel] and state[1] == (1, 9, 10, 3)[parcel]:
                state[2 + parcel] = 1
        done = state[0] == 6 and state[1] == 6 and state[2:].sum() == 4
        return 1.0 * done, done
