"""Policies that act at random, always or now and then."""

from dataclasses import dataclass

import numpy as np

from distrcpi.compiler import Routine, in_sequence
from distrcpi.compiler.columns import scratch, take
from distrcpi.core.keys import derive, step_number
from distrcpi.core.rng import Rng, rng_of
from distrcpi.models.calls import fail
from distrcpi.models.lanes import Lanes
from distrcpi.models.model import Model
from distrcpi.models.parts import shown
from distrcpi.policies.base import Choosing, Policy

_GUESSES = 8  # of an allowed action, before all are gone through


@dataclass(frozen=True, eq=False)
class RandomPolicy(Policy):
    """Any allowed action, each as likely."""

    deterministic = False

    def bind(self, model: Model, lanes: Lanes) -> Routine:
        return model.dynamics.bind(_Explore(model, lanes, 1.0))


@dataclass(frozen=True)
class ExploringPolicy(Policy):
    """A random allowed action with probability `chance`, and else that of `base`. Parts share the chance.

    With `doublings`, a choice holds for 1, 2, 4... steps, each length for an equal share of the time. That reaches
    much further than a random walk (Dabney, Ostrovski and Barreto 2020).
    """

    base: Policy
    chance: float
    doublings: int = 0

    deterministic = False

    @property
    def width(self) -> int:  # type: ignore[override]
        return self.base.width

    def bind(self, model: Model, lanes: Lanes) -> Routine:
        explore = _Explore(model, lanes, self.chance / max(lanes.parts, 1), self.doublings)
        return in_sequence(self.base.bind(model, lanes), model.dynamics.bind(explore))


class _Explore(Choosing):
    def __init__(self, model: Model, lanes: Lanes, chance: float, doublings: int = 0) -> None:
        super().__init__(model, lanes)
        self.chance = chance
        self.doublings = doublings

    def lane(self, i: int) -> None:
        lanes = self.lanes
        rng = rng_of(derive(~self.held(lanes.key[i]), 0))  # apart from the simulator's draws
        if rng.random() < self.chance:
            state = take(lanes.states, i, scratch(lanes.states, lanes.state_size))
            lanes.action[i] = self.pick(state, rng)

    def held(self, key: np.uint64) -> np.uint64:
        """A key that stays the same for as long as a choice holds."""
        if self.doublings == 0:
            return key
        step = step_number(key)
        power = derive(step >> np.uint64(self.doublings), 1) % np.uint64(self.doublings + 1)
        return derive(step >> power, power)

    def pick(self, state: np.ndarray, rng: Rng) -> int:
        for _ in range(_GUESSES):
            action = int(rng.random() * self.n_actions)
            if self.mask.allowed(state, action):
                return action
        seen = 0
        for other in range(self.n_actions):  # reservoir sampling
            if self.mask.allowed(state, other):
                seen += 1
                action = other if rng.random() * seen < 1 else action
        if seen == 0:
            fail("No action is allowed in state {}.", shown(state, self.lanes.parts))
        return action
