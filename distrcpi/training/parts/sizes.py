"""The part that plans an iteration's rounds. Sizes that the user left open follow from the model, never the clock."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from distrcpi.estimation.candidates import CandidateChooser
from distrcpi.estimation.horizons import discounted_horizon
from distrcpi.learning.stage import Stage
from distrcpi.rollouts.walkers import STRIDE
from distrcpi.training.context import Context
from distrcpi.training.history import Past
from distrcpi.training.plan import Budget, Round

_MOST_BUDGET = 20_000
_FINAL_WEIGHT = 0.01
_PASSES = 2.0
_REPLICATES_PER_WORK = 2  # early on, more rounds do more good
_SHORT_HORIZON = 16
_LONGEST_SHORT_HORIZON = 64
_MANY_REPLICATES = 8
_MOSTLY_REPEATS = 0.5
_FIRST_STEPS = 72  # of a state, in one-step rounds
_FIRST_STEPS_OF_AN_ACTION = 1, 48
_LEAST_ROUNDS = 24
_OVERHEAD = 5  # of a rollout, in steps
_GRADIENT_STEPS = 128  # the fewest in an iteration
_GRADIENT_STEPS_ON_FEW_STATES = 512


class Given(NamedTuple):
    """The user's own sizes. None leaves one open."""

    states: int | None
    budget: float | None
    horizon: int | None


class LongHorizon(NamedTuple):
    """For rollouts that no well-trained critic closes."""

    first_weight: float
    """Where episodes end, rollouts go on until the discount has fallen to this. Larger iterations look further."""
    endless: int
    """The most where they do not."""

    def of(self, context: Context, past: Past, size: float) -> int:
        objective = context.model.objective
        if context.episodes_end(past):
            return discounted_horizon(objective, max(self.first_weight**size, _FINAL_WEIGHT))
        return min(discounted_horizon(objective), self.endless)


@dataclass(frozen=True)
class Sizes(ABC):
    given: Given
    candidates: CandidateChooser
    long_horizon: LongHorizon

    @abstractmethod
    def plan(self, context: Context, past: Past) -> list[Round]: ...

    def least_work(self, context: Context, past: Past) -> float:
        """Of the next iteration. It is at least the work of scoring a policy like the current one, if that is known."""
        return 0.0


@dataclass(frozen=True)
class OneRound(Sizes):
    """For a learner that fits once in an iteration. The steps and the length of a rollout give the other sizes."""

    first_steps: float
    growth: float
    """An iteration's steps grow by this power of its size."""
    least_states: int
    most_states: int
    least_budget: int
    fixed_states: bool
    has_critic: bool

    def plan(self, context: Context, past: Past) -> list[Round]:
        size = self._size(past)
        horizon = self.given.horizon or self._horizon(context, past, size)
        states = self.given.states or self._states(context, past.up_to(0) if self.fixed_states else past)
        affordable = self.first_steps * size / min(past.episode_steps, horizon)
        budget = Budget(self.least_budget, _MOST_BUDGET, affordable)
        if self.given.budget:
            budget = Budget.exactly(self.given.budget)
        age = past.work_up_to(past.last.number)
        stage = Stage(0, 1, age, past.size_of(past.next_number), _PASSES, _GRADIENT_STEPS_ON_FEW_STATES)
        return [Round(stage, 1, states, budget, horizon)]

    def _size(self, past: Past) -> float:
        return past.size_of(past.next_number) ** self.growth

    def _horizon(self, context: Context, past: Past, size: float) -> int:
        long_horizon = self.long_horizon.of(context, past, size)
        if not self.has_critic or context.episodes_end(past):
            return long_horizon
        shortest = min(_short_horizon(past, _SHORT_HORIZON), long_horizon)
        return max(long_horizon // (1 + _critic_fits(past, each_round=False)), shortest)

    def _states(self, context: Context, past: Past) -> int:
        """As many as can have one rollout of each action."""
        length = min(past.episode_steps, discounted_horizon(context.model.objective, self.long_horizon.first_weight))
        steps_each = self.candidates.per_state * length
        return int(np.clip(self.first_steps * self._size(past) / steps_each, self.least_states, self.most_states))


class Prices(NamedTuple):
    """What things cost, as shares of the first iteration's work."""

    state: float
    """Its bookkeeping and its part in the fits."""
    step: float
    repeated_step: float
    """From a state that has been decided before."""
    evaluated_step: float


@dataclass(frozen=True)
class ManyRounds(Sizes):
    """For a learner that goes on from round to round: as many small rounds as the iteration's work pays for."""

    prices: Prices
    shards: int
    shard_states: int
    window: int
    """As in a `Stage`."""
    least_budget: float
    most_replicates: int
    passes: int
    """Of the policy's network in a step. A short horizon is counted in these."""
    has_critic: bool
    critic_learns_each_round: bool

    def plan(self, context: Context, past: Past) -> list[Round]:
        size = past.size_of(past.next_number)
        budget = self.given.budget or max(self._replicates(past), self.least_budget)
        horizon = self.given.horizon or self._horizon(context, past, size)
        rounds, shard_states = self._divided(size / self._price_of_a_state(past, budget, horizon))
        budgets = Budget.exactly(budget)
        return [Round(stage, self.shards, shard_states, budgets, horizon) for stage in self._stages(past, rounds)]

    def least_work(self, context: Context, past: Past) -> float:
        return context.evaluator.probing.few * past.episode_steps * self.prices.evaluated_step

    def _stages(self, past: Past, rounds: int) -> list[Stage]:
        size = past.size_of(past.next_number)
        steps = _GRADIENT_STEPS_ON_FEW_STATES if self.given.budget else _GRADIENT_STEPS
        first = Stage(
            number=0,
            rounds=rounds,
            age=past.work_up_to(past.last.number),
            work=size / rounds,
            passes=_PASSES * math.sqrt(max(self.given.budget or 1, 1)),
            least_steps=steps // rounds,
            window=self.window,
        )
        return [first._replace(number=number, age=first.age + number * first.work) for number in range(rounds)]

    def _divided(self, states: float) -> tuple[int, int]:
        """Into so many rounds, with so many in each shard. The user's own budget makes the shards smaller."""
        fewest = self.shard_states // 8
        most = max(self.shard_states / max(self.given.budget or 1, 1), fewest)
        rounds = math.ceil(states / self.shards / most)
        return rounds, max(int(states / self.shards / rounds), fewest)

    def _replicates(self, past: Past) -> int:
        """Where states repeat, new ones teach little and steps are cheap, so the work is better spent on noise.

        Not so while the start is unbeaten and every episode scores the same: there may be rewards yet to find.
        """
        current = past.performance(past.standing.current)
        if not past.standing.best and current.low == current.high:
            return 1
        wanted = 1 + int((self.most_replicates - 1) * past.last.diagnosis.repeated)
        return min(wanted, math.ceil(_REPLICATES_PER_WORK * past.work_up_to(past.next_number)))

    def _horizon(self, context: Context, past: Past, size: float) -> int:
        """A critic sees one horizon further with each fit. Where fits are few, rollouts shorten only as they add up."""
        long_horizon = self.long_horizon.of(context, past, size)
        if not self.has_critic:
            return long_horizon
        # Where states repeat, the critic is more accurate.
        least = _SHORT_HORIZON // 2 if self._replicates(past) >= _MANY_REPLICATES else _SHORT_HORIZON
        shortest = min(max(_short_horizon(past, least) // self.passes, 2), long_horizon)
        if self.critic_learns_each_round and not self.given.budget:
            return shortest
        return max(long_horizon // (1 + _critic_fits(past, self.critic_learns_each_round)), shortest)

    def _price_of_a_state(self, past: Past, budget: float, horizon: int) -> float:
        """Going by the last iteration, if there is one."""
        spent = past.last.spending
        if spent.rollouts:
            actions = spent.rollouts / spent.states / spent.budget
            length = min(horizon * spent.steps / spent.rollouts / spent.horizon, past.episode_steps)
            # The prices allow for some merging. Long rollouts may save far more by it.
            length = max(length * min(spent.steps_run / spent.steps, 1), min(length, _SHORT_HORIZON))
        else:
            actions = self.candidates.per_state
            length = min(horizon, past.episode_steps)
        walking = min(STRIDE, past.episode_steps) * self.prices.step
        length += _OVERHEAD / self.passes
        return self.prices.state + walking + actions * budget * length * self._price_of_a_step(past)

    def _price_of_a_step(self, past: Past) -> float:
        repeats = min(4 * past.last.diagnosis.repeated, 1.0)  # the states of rollouts repeat more than a shard's few
        return self.prices.step ** (1 - repeats) * self.prices.repeated_step**repeats


@dataclass(frozen=True)
class OneStepRounds(ManyRounds):
    """For actions in parts, where a later step costs many passes and adds much noise.

    Each action takes its first step many times, and the critic values what follows. Where most states repeat, the
    usual rounds can afford many whole rollouts, and rely less on the critic.
    """

    def plan(self, context: Context, past: Past) -> list[Round]:
        if past.last.diagnosis.repeated >= _MOSTLY_REPEATS:
            return super().plan(context, past)
        size = past.size_of(past.next_number)
        continuation = self._horizon(context, past, size)
        rounds, states = self._divided(size / self._price_with(continuation, past))
        budget = Budget(*_FIRST_STEPS_OF_AN_ACTION, _FIRST_STEPS * states)
        return [Round(stage, self.shards, states, budget, 1, continuation) for stage in self._stages(past, rounds)]

    def least_work(self, context: Context, past: Past) -> float:
        """In its first rounds, a policy that leans so much on a new critic is often worse than its start."""
        state = self._price_with(self._horizon(context, past, 1.0), past)
        return max(super().least_work(context, past), _LEAST_ROUNDS * self.shards * self.shard_states * state)

    def _price_with(self, continuation: int, past: Past) -> float:
        """Of a state. Each action has half of its parts left to choose, and a first step costs two passes."""
        steps = min(STRIDE, past.episode_steps) + 2 * min(continuation, past.episode_steps)
        steps += self.candidates.per_state / 2 + 2 * _FIRST_STEPS / self.passes
        return self.prices.state + steps * self.prices.step


def _short_horizon(past: Past, least: int) -> int:
    """For a well-trained critic. It is longer where a score takes long to settle."""
    if math.isinf(past.performance(past.standing.current).score):
        # A learned policy with an infinite score has not settled at any length. A start may just be random.
        return _LONGEST_SHORT_HORIZON if past.standing.current else _SHORT_HORIZON
    return int(np.clip(round(math.sqrt(past.episode_steps) / 4), least, _LONGEST_SHORT_HORIZON))


def _critic_fits(past: Past, each_round: bool) -> int:
    """How often the current critic has been fitted."""
    fits = 0
    number = past.standing.current
    while number:
        spending = past.iterations[number].spending
        fits += spending.rounds if each_round else 1
        number = spending.rolled_out
    return fits
