"""The part that gives each round its rollout states."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from distrcpi.core.keys import generator, key_of
from distrcpi.estimation.decisions import at_some_part
from distrcpi.estimation.rollout_set import RolloutSet
from distrcpi.estimation.states import StateSampler, distinct
from distrcpi.executors.dispatch import Dispatcher
from distrcpi.policies.base import Policy
from distrcpi.policies.random_actions import ExploringPolicy
from distrcpi.rollouts.walkers import STRIDE, Party, Walk, walk
from distrcpi.training.context import Context
from distrcpi.training.history import Past
from distrcpi.training.plan import Round

_LEAST_HEAD_START = 1000  # steps; a long iteration may spend as much on it as on the rest of its walking
_EPISODES_TO_COMPARE = 20
_DOUBLINGS = 6  # a random action is then held for up to 64 steps


class Request(NamedTuple):
    seed: int
    stream: int
    shard: int
    round: Round
    party: Party | None
    """The walkers, as the last round left them."""


class Drawn(NamedTuple):
    states: np.ndarray
    party: Party | None = None


def _about_parts(
    dispatcher: Dispatcher, policy: Policy, request: Request, states: np.ndarray, after: int = 0
) -> np.ndarray:
    if not dispatcher.model.spaces.parts:
        return states
    return at_some_part(dispatcher.model, policy, states, generator(request.seed, "parts", request.stream, after))


class StateSource(ABC):
    def for_iteration(self, context: Context, past: Past, first: Round) -> StateSource:
        """With all that it needs to know of the past, so that it can draw on a worker."""
        return self

    @abstractmethod
    def rollout_set(self, dispatcher: Dispatcher, policy: Policy, request: Request) -> tuple[RolloutSet, Party | None]:
        """And the walkers for the next round."""


@dataclass(frozen=True)
class GivenStates(StateSource):
    states: np.ndarray

    def rollout_set(self, dispatcher: Dispatcher, policy: Policy, request: Request) -> tuple[RolloutSet, None]:
        return RolloutSet(_about_parts(dispatcher, policy, request, self.states)), None


class Exploration(NamedTuple):
    """The chance of a random action on the way to the states."""

    endless: float = 0.0
    episodic: float = 0.0


@dataclass(frozen=True, kw_only=True)
class DrawnStates(StateSource):
    """New ones in every round, each from an episode of its own or from `sample_state`."""

    sampler: StateSampler
    exploration: Exploration
    merges_repeats: bool = True
    """Whether a state that is drawn several times is rolled out once, with more weight."""
    chance: float = 0.0
    episode_steps: float = 0.0
    """This and `chance` are set for each iteration."""

    def for_iteration(self, context: Context, past: Past, first: Round) -> DrawnStates:
        chance = self.exploration.episodic if context.episodes_end(past) else self.exploration.endless
        return replace(self, chance=chance, episode_steps=past.episode_steps)

    def rollout_set(self, dispatcher: Dispatcher, policy: Policy, request: Request) -> tuple[RolloutSet, Party | None]:
        def draw_more(count: int, after: int) -> np.ndarray:
            more = self.sample(dispatcher, policy, count, key_of(request.seed, "fresh", request.stream, after))
            return _about_parts(dispatcher, policy, request, more, after)

        states, party = self.draw(dispatcher, policy, request)
        states = _about_parts(dispatcher, policy, request, states)
        states, weight = distinct(states) if self.merges_repeats else (states, None)
        return RolloutSet(states, weight, draw_more), party

    def draw(self, dispatcher: Dispatcher, policy: Policy, request: Request) -> Drawn:
        key = key_of(request.seed, "states", request.stream)
        return Drawn(self.sample(dispatcher, policy, request.round.states, key))

    def sample(self, dispatcher: Dispatcher, policy: Policy, count: int, key: int) -> np.ndarray:
        if self.chance and policy.deterministic:
            policy = ExploringPolicy(policy, self.chance)
        return self.sampler(dispatcher, policy, count, key, self.episode_steps)


@dataclass(frozen=True, kw_only=True)
class FixedStates(DrawnStates):
    """Those of the first iteration, every time."""

    drawn: Drawn | None = None

    def for_iteration(self, context: Context, past: Past, first: Round) -> DrawnStates:
        at_first = super().for_iteration(context, past.up_to(0), first)
        key = key_of(context.seed, "states", 1)
        states = at_first.sample(context.dispatcher, context.history.policy(0), first.states, key)
        return DrawnStates.for_iteration(replace(self, drawn=Drawn(states)), context, past, first)

    def draw(self, dispatcher: Dispatcher, policy: Policy, request: Request) -> Drawn:
        assert self.drawn is not None
        return self.drawn


@dataclass(frozen=True, kw_only=True)
class WalkedStates(DrawnStates):
    """Those that walkers pass. Each iteration has new walkers, so none stays lost for long.

    Where most episodes earn the same, the policy may be missing the rewards altogether. Where the same few states come
    again and again, a better policy may lie beyond them. The walkers of every other shard then search: they take many
    random actions, hold them, and go on from the rarest states.
    """

    usual_chance: float
    """Of a random action."""
    searching_chance: float
    """With 0, they never search."""
    most_repeated: float = 0.85
    """With this share of repeats among the states, the walkers count as confined."""
    searches: bool = False

    def for_iteration(self, context: Context, past: Past, first: Round) -> DrawnStates:
        rewards = context.evaluator.play(context.current_policy(past), _EPISODES_TO_COMPARE)["reward"]
        are_usual = np.isclose(rewards, np.median(rewards), rtol=1e-9, atol=np.ptp(rewards) / 100)
        is_confined = past.last.diagnosis.repeated >= self.most_repeated
        searches = bool((are_usual.mean() >= 1 / 2 or is_confined) and self.searching_chance)
        return DrawnStates.for_iteration(replace(self, searches=searches), context, past, first)

    def draw(self, dispatcher: Dispatcher, policy: Policy, request: Request) -> Drawn:
        if request.round.stage.rounds == 1:
            return super().draw(dispatcher, policy, request)
        explorer = ExploringPolicy(policy, self.usual_chance)
        searches = self.searches and (request.round.shards - request.shard) % 2 == 1  # the first is diagnosed
        if searches:
            explorer = ExploringPolicy(policy, self.searching_chance, _DOUBLINGS)
        task = Walk(
            key=key_of(request.seed, "states", request.stream),
            states=request.round.states,
            party=request.party,
            episode_steps=self.episode_steps,
            head_start=max(8 * STRIDE * request.round.stage.rounds, _LEAST_HEAD_START),
            searches=searches,
        )
        return Drawn(*dispatcher.single(walk, explorer, task))
