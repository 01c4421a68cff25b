"""Small simulators and helpers that several tests share."""

import subprocess
import sys
import time
from dataclasses import dataclass

import numpy as np
import psutil

import distrcpi

COSTS = np.array([0.0, 1.5, 4.0])
SPEEDS = [0.2, 0.55, 0.9]


def holding_cost(length):
    return 0.5 * length


@dataclass(frozen=True)
class Queue(distrcpi.Simulator):
    """Choose a service speed. It uses globals, a helper function, a helper method and a mask."""

    arrival: float = 0.5
    room: int = 12

    n_actions = 3
    discount = 0.9
    max_steps = 100

    def reset(self, rng):
        return np.array([0])

    def serve(self, action, rng):
        return rng.random() < SPEEDS[action]

    def step(self, state, action, rng):
        arrived, served = rng.random() < self.arrival, self.serve(action, rng)
        state[0] = min(max(state[0] + arrived - served, 0), self.room)
        return -holding_cost(state[0]) - COSTS[action], False

    def allowed(self, state, action):
        return action < 2 or state[0] > 0

    def baseline(self, state):
        return 0


def thrust_along_v(state):
    return 2 if state[1] > 0 else 0


def numbers(history):
    return history.drop_columns([name for name in history.column_names if name.startswith(("time_", "worker_"))])


def start(*args, **options):
    """The command line, as a real process."""
    line = [sys.executable, "-m", "distrcpi", *map(str, args)]
    return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def all_gone(processes):
    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return wait_until(lambda: all(map(gone, processes)), 30)
