"""Mountain Car with noisy thrust (Gabillon, Lazaric and Ghavamzadeh 2010)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from distrcpi.core.arguments import real, whole
from distrcpi.core.simulator import Simulator

if TYPE_CHECKING:
    from distrcpi.core.rng import Rng


@dataclass(frozen=True)
class MountainCar(Simulator):
    """The state is (position, velocity). The first action reverses, the last goes forward, the rest coast."""

    noise: float = 1.2
    actions: int = 3

    discount = 0.99
    max_steps = 300
    unit = "steps to goal"

    def __post_init__(self) -> None:
        object.__setattr__(self, "noise", real("noise", self.noise, 0))
        object.__setattr__(self, "actions", whole("actions", self.actions, 2))

    @property
    def n_actions(self) -> int:
        return self.actions

    def reset(self, rng: Rng) -> np.ndarray:
        return np.array([rng.uniform(-1.2, 0.5), rng.uniform(-0.07, 0.07)])

    sample_state = reset

    def step(self, state: np.ndarray, action: int, rng: Rng) -> tuple[float, bool]:
        forward = 1.0 if action == self.actions - 1 else 0.0
        reverse = 1.0 if action == 0 else 0.0
        push = 0.001 * (forward - reverse + rng.uniform(-self.noise, self.noise))
        gravity = 0.0025 * math.cos(3 * state[0])
        velocity = min(max(state[1] + push - gravity, -0.07), 0.07)
        position = state[0] + velocity
        state[0] = max(position, -1.2)
        state[1] = velocity if position > -1.2 else 0.0
        done = position >= 0.5
        return (0.0 if done else -1.0), done
