"""The inverted pendulum on a cart (Lagoudakis and Parr 2003)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from distrcpi.core.arguments import real, whole
from distrcpi.core.simulator import Simulator

if TYPE_CHECKING:
    from distrcpi.core.rng import Rng

GRAVITY = 9.8
MASS = 2.0  # of the pendulum
LENGTH = 0.5
ALPHA = 0.1  # 1 / the mass of pendulum and cart
FORCE = 50.0
HALF_STEP = 0.05  # seconds


@dataclass(frozen=True)
class InvertedPendulum(Simulator):
    """The state is (angle, angular velocity). The first action pushes with -50 N and the last with +50 N.

    With 3 actions the middle one does nothing. With more, each of the middle ones applies one of the
    three forces at random.
    """

    noise: float = 15.0
    actions: int = 3

    discount = 0.95
    max_steps = 3000
    unit = "steps survived"

    def __post_init__(self) -> None:
        object.__setattr__(self, "noise", real("noise", self.noise, 0))
        object.__setattr__(self, "actions", whole("actions", self.actions, 2))

    @property
    def n_actions(self) -> int:
        return self.actions

    def reset(self, rng: Rng) -> np.ndarray:
        return np.array([rng.uniform(-0.2, 0.2), rng.uniform(-0.2, 0.2)])

    def sample_state(self, rng: Rng) -> np.ndarray:
        return np.array([rng.uniform(-math.pi / 2, math.pi / 2), rng.uniform(-5.0, 5.0)])

    def step(self, state: np.ndarray, action: int, rng: Rng) -> tuple[float, bool]:
        noise = rng.uniform(-self.noise, self.noise)
        direction = np.floor(3.0 * rng.random()) - 1.0 if self.actions > 3 else 0.0  # of a middle action
        if action == 0:
            direction = -1.0
        elif action == self.actions - 1:
            direction = 1.0
        force = noise + FORCE * direction
        angle, speed = _runge_kutta(state[0], state[1], force)
        state[0], state[1] = _runge_kutta(angle, speed, force)
        fallen = abs(state[0]) > math.pi / 2
        return (-1.0 if fallen else 0.0), fallen


def acceleration(angle: float, speed: float, force: float) -> float:
    sin = math.sin(angle)
    cos = math.cos(angle)
    torque = GRAVITY * sin - ALPHA * cos * (MASS * LENGTH * speed * speed * sin + force)
    return torque / (4 * LENGTH / 3 - ALPHA * MASS * LENGTH * cos * cos)


def _runge_kutta(angle: float, speed: float, force: float) -> tuple[float, float]:
    """Half of a control interval, by the fourth-order Runge-Kutta-Nyström method."""
    h = HALF_STEP
    a1 = acceleration(angle, speed, force)
    midway = angle + h / 2 * speed + h * h / 8 * a1
    a2 = acceleration(midway, speed + h / 2 * a1, force)
    a3 = acceleration(midway, speed + h / 2 * a2, force)
    a4 = acceleration(angle + h * speed + h * h / 2 * a3, speed + h * a3, force)
    next_angle = angle + h * speed + h * h / 6 * (a1 + a2 + a3)
    next_speed = speed + h / 6 * (a1 + 2 * a2 + 2 * a3 + a4)
    return next_angle, next_speed
