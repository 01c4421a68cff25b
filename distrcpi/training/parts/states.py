"""The part that gives each iteration its rollout states."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from distrcpi.core.keys import key_of
from distrcpi.estimation.rollout_set import RolloutSet
from distrcpi.estimation.states import StateSampler, distinct
from distrcpi.policies.random_actions import ExploringPolicy
from distrcpi.training.context import Context
from distrcpi.training.history import Past
from distrcpi.training.parts.sizes import DefaultSizes, GivenSize


class StateSource(Protocol):
    def draw(self, context: Context, past: Past) -> RolloutSet: ...


@dataclass(frozen=True)
class GivenStates:
    states: np.ndarray

    def draw(self, context: Context, past: Past) -> RolloutSet:
        return RolloutSet(self.states)


class Exploration(NamedTuple):
    """The chance of a random action on the way to the states."""

    endless: float = 0.0
    episodic: float = 0.0


@dataclass(frozen=True)
class DrawnStates:
    """New ones in every iteration."""

    sampler: StateSampler
    exploration: Exploration
    count: GivenSize
    sizes: DefaultSizes

    def draw(self, context: Context, past: Past) -> RolloutSet:
        return RolloutSet(*distinct(self._first_states(context, past)), self._replacements(context, past))

    def _first_states(self, context: Context, past: Past) -> np.ndarray:
        count = int(self.count.or_default(self.sizes.states(context.model, past), past))
        return self._sample(context, past, count, key_of(context.seed, "states", past.next_number))

    def _replacements(self, context: Context, past: Past) -> Callable[[int, int], np.ndarray]:
        def draw_more(count: int, after: int) -> np.ndarray:
            return self._sample(context, past, count, key_of(context.seed, "fresh", past.next_number, after))

        return draw_more

    def _sample(self, context: Context, past: Past, count: int, key: int) -> np.ndarray:
        policy = context.current_policy(past)
        chance = self.exploration.episodic if context.episodes_end(past) else self.exploration.endless
        if chance and policy.deterministic:
            policy = ExploringPolicy(policy, chance)
        return self.sampler(context.dispatcher, policy, count, key, past.episode_steps)


class FixedStates(DrawnStates):
    """Those of the first iteration, every time."""

    def _first_states(self, context: Context, past: Past) -> np.ndarray:
        return super()._first_states(context, past.up_to(0))
