"""Walkers follow a policy from round to round, and yield the states that they pass."""

import math
from typing import NamedTuple

import numpy as np

from distrcpi.core.keys import keys_after
from distrcpi.core.objective import Objective
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.rollouts.archive import Archive
from distrcpi.rollouts.engine import Rollouts, engine_for

STRIDE = 8
"""The mean number of steps between two states of a walker, unless episodes are short."""
_STATES_OF_A_WALKER = 4  # in one walk
_LONGEST_LIFE = 4  # in episodes
_ARCHIVE = 4  # times the states of a walk


class Walkers(NamedTuple):
    states: np.ndarray
    key: np.ndarray
    """Of each one's next step."""
    steps_left: np.ndarray
    """Until each starts afresh, if its episode has not ended before."""


class Party(NamedTuple):
    """What goes on from one walk to the next."""

    walkers: Walkers
    archive: Archive | None
    """Of a search."""


class Walk(NamedTuple):
    key: int
    states: int
    """How many to yield."""
    episode_steps: float
    """The mean length of an episode."""
    party: Party | None
    """None for new walkers."""
    head_start: int
    """The most steps that a new walker takes before its first state, so that they are not all at one time."""
    searches: bool
    """Whether the walkers are to spread over all that can be reached, and not keep to what the policy visits."""


def walk(model: Model, policy: Policy, task: Walk) -> tuple[np.ndarray, Party]:
    """The states, and the party afterwards."""
    walking = _Walking(model, policy, task)
    walkers, archive = task.party or (None, None)
    if walkers is None:
        walkers = walking.new_walkers(math.ceil(task.states / _STATES_OF_A_WALKER))
        latest = min(task.head_start, math.ceil(task.episode_steps))
        walkers = walking.advanced(walkers, walking.rng.integers(0, latest + 1, len(walkers.states)))
    stops = [walkers]
    for _ in range(math.ceil(task.states / len(walkers.states))):
        walkers = walking.advanced(walkers, walking.strides(len(walkers.states)))
        stops.append(walkers)
    passed = Walkers(*map(np.concatenate, zip(*stops, strict=True)))
    if task.searches:
        archive = Archive.of(model, passed.states, passed.steps_left).merged(archive, _ARCHIVE * task.states)
        rare = archive.rare_places(len(walkers.states), walking.rng)
        walkers = Walkers(
            archive.states[rare], walking.rng.bit_generator.random_raw(len(rare)), archive.steps_left[rare]
        )
    return passed.states[-task.states :], Party(walkers, archive)


class _Walking:
    def __init__(self, model: Model, policy: Policy, task: Walk) -> None:
        self.model = model
        self.engine = engine_for(model, policy)
        self.task = task
        self.rng = np.random.default_rng(task.key)

    def new_walkers(self, count: int) -> Walkers:
        states = self.model.dynamics.start_states(self.rng.bit_generator.random_raw(), 0, count)
        keys = self.rng.bit_generator.random_raw(count)
        return Walkers(states, keys, _lives(self.model.objective, self.task, count, self.rng))

    def strides(self, count: int) -> np.ndarray:
        """They are random, so as not to keep time with a cycle. A search needs many short ones, to keep its ground."""
        mean = np.clip(self.task.episode_steps / _STATES_OF_A_WALKER, 1, STRIDE)
        if self.task.searches:
            return ((2 * mean) ** self.rng.random(count)).astype(np.int64)
        return self.rng.geometric(1 / mean, count)

    def advanced(self, walkers: Walkers, steps: np.ndarray) -> Walkers:
        """One that starts afresh on the way takes the rest of its steps from there."""
        states, keys, steps_left = (values.copy() for values in walkers)
        while len(moving := np.flatnonzero(steps)):
            leg = Rollouts(states, moving, keys[moving], np.minimum(steps, steps_left)[moving], 1.0)
            reached = self.engine.run(leg, keep_states=True)
            states[moving] = reached.states
            keys[moving] = keys_after(leg.key, reached.steps)
            steps[moving] -= reached.steps
            steps_left[moving] -= reached.steps
            finished = moving[reached.ended | (steps_left[moving] == 0)]
            if len(finished):
                states[finished], keys[finished], steps_left[finished] = self.new_walkers(len(finished))
        return Walkers(states, keys, steps_left)


def _lives(objective: Objective, task: Walk, count: int, rng: np.random.Generator) -> np.ndarray:
    """Under a discount early states matter more, so a life then has twice the mean length that the discount gives."""
    is_cut = objective.truncates and not objective.average_reward
    longest = objective.max_steps if is_cut else max(objective.max_steps, int(_LONGEST_LIFE * task.episode_steps))
    if objective.step_discount == 1 or task.searches:
        return np.full(count, longest)
    return np.minimum(rng.geometric((1 - objective.step_discount) / 2, count), longest)
