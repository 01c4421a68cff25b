"""Models that mix very slowly, so that an action has effects for thousands of steps."""

from dataclasses import dataclass

import numpy as np

import distrcpi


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
class CallCentre(distrcpi.Simulator):
    """Open or close desks, at a cost. Rushes last 1,000 steps on average, and load all four desks to 0.97."""

    n_actions, average_reward, unit = 3, True, "cost"  # close a desk, leave them, open one

    def reset(self, rng):
        return np.array([0, 3, 0])  # the callers, the open desks, and whether there is a rush

    def allowed(self, state, action):
        return 1 <= state[1] + action - 1 <= 4

    def step(self, state, action, rng):
        state[1] += action - 1
        cost = 0.03 * state[0] + 0.5 * state[1] + 25.0 * (action == 2)
        event = rng.random()
        if event < (0.485 if state[2] else 0.235):
            cost += 30.0 * (state[0] == 200)
            state[0] = min(state[0] + 1, 200)
        elif event > 1 - 0.125 * min(state[0], state[1]):
            state[0] -= 1
        if rng.random() < 0.001:
            state[2] = 1 - state[2]
        return -cost, False

    def baseline(self, state):
        """Keep all desks open."""
        return 2 if state[1] < 4 else 1


@dataclass(frozen=True)
class Junction(distrcpi.Simulator):
    """Lights serve one of two roads, at a load of 0.9. Nobody moves while they change, which takes four steps or so."""

    n_actions, average_reward, unit = 2, True, "cost"  # keep, change

    def reset(self, rng):
        return np.array([0, 0, 0, 0])  # the two queues, the road that has green, and whether it is still waiting

    def allowed(self, state, action):
        return action == 0 or state[3] == 0

    def step(self, state, action, rng):
        cost = state[0] + 2.0 * state[1]
        if action == 1:
            state[2] = 1 - state[2]
            state[3] = 1
        event = rng.uniform(0, 1.9)
        if event < 0.9:
            road = 0 if event < 0.6 else 1
            cost += 2000.0 * (state[road] == 80)
            state[road] = min(state[road] + 1, 80)
        elif state[3] == 1:
            state[3] = 0 if event < 1.4 else 1
        else:
            state[state[2]] = max(state[state[2]] - 1, 0)
        return -cost, False

    def baseline(self, state):
        """Change when the road is empty."""
        return 1 if state[3] == 0 and state[state[2]] == 0 else 0
