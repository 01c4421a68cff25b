"""The part that says when a run has ended."""

import math
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass

from distrcpi.training.history import Past, Performance
from distrcpi.training.plan import DEFAULT_WORK
from distrcpi.training.settings import MAX_ITERATIONS


class Stopping(ABC):
    deadline = math.inf
    """By `time.monotonic`. An iteration that is still running then is given up."""

    @abstractmethod
    def has_finished(self, past: Past) -> bool: ...

    @abstractmethod
    def most_work(self, past: Past) -> float:
        """That the run may come to."""


@dataclass(frozen=True)
class AfterIterations(Stopping):
    iterations: int

    def has_finished(self, past: Past) -> bool:
        return past.last.number >= self.iterations

    def most_work(self, past: Past) -> float:
        return past.work_up_to(self.iterations)


@dataclass(frozen=True)
class AtEffort(Stopping):
    """An effort of 1 ends when the policy has settled, or else at the default work. Others are multiples of that."""

    effort: float
    least_work: float
    """Before a run may count as settled."""
    waits_for_critic: bool
    """Whether it must also have run enough rounds for the critic to see as far as an episode lasts."""
    goal: float | None
    """The run also ends once the best policy has at least this score in every episode alike."""
    most_leniency: float = 3.0
    """The most worthwhile gains that may still count as a small one."""

    def has_finished(self, past: Past) -> bool:
        number = past.last.number
        if number == 0:
            return self._is_solved(past)
        is_nearest = past.work_up_to(number) + past.size_of(number + 1) / 2 >= self.most_work(past)
        return is_nearest or self._is_solved(past)

    def most_work(self, past: Past) -> float:
        """A run that settles below an effort of 1 ends there."""
        for number in range(1, past.next_number):
            work = past.work_up_to(number)
            if work > DEFAULT_WORK:
                break
            if self._may_end(past.up_to(number)):
                return work * max(self.effort, 1)
        return DEFAULT_WORK * self.effort

    def _may_end(self, past: Past) -> bool:
        """A critic sees one horizon further with each round."""
        if past.work_up_to(past.last.number) < self.least_work * min(self.effort, 1):
            return False
        reach = sum(iteration.spending.rounds * iteration.spending.horizon for iteration in past.iterations)
        return self._has_settled(past) and (reach >= past.episode_steps or not self.waits_for_critic)

    def _has_settled(self, past: Past) -> bool:
        """Whether the start is beaten, and no iteration in the last half of the work gained or lost much."""
        if not past.standing.best:
            return False
        for performance, gain, _ in (iteration.verdict for iteration in past.last_half()):
            allowed = max(self._small_gain(performance, past.performance(0)), gain.stderr)
            if not -3 * allowed <= gain.mean <= allowed:
                return False
        return True

    def _small_gain(self, now: Performance, start: Performance) -> float:
        """Judged against the score, or against what has been won since the start if that is more."""
        won = abs(now.score - start.score)
        if not (math.isfinite(won) and now.score):
            return now.worthwhile_gain
        return now.worthwhile_gain * min(max(won / abs(now.score), 1), self.most_leniency)

    def _is_solved(self, past: Past) -> bool:
        best = past.performance(past.standing.best)
        return self.effort <= 1 and self.goal is not None and self.goal <= best.low == best.high


@dataclass(frozen=True)
class AtDeadline(Stopping):
    """It begins no iteration that would need over twice the time that is left."""

    stored: int
    """The number of iterations in the folder. They take no time."""
    deadline: float

    def has_finished(self, past: Past) -> bool:
        if past.next_number < max(self.stored, 2):
            return False
        last = past.last
        seconds = sum(last.seconds) * past.size_of(last.number + 1) / past.size_of(last.number)
        return time.monotonic() + seconds / 2 > self.deadline or last.number >= MAX_ITERATIONS

    def most_work(self, past: Past) -> float:
        return math.inf


class FirstOf(Stopping):
    def __init__(self, rules: list[Stopping]) -> None:
        self.rules = rules
        self.deadline = min(rule.deadline for rule in rules)

    def has_finished(self, past: Past) -> bool:
        return any(rule.has_finished(past) for rule in self.rules)

    def most_work(self, past: Past) -> float:
        return min(rule.most_work(past) for rule in self.rules)
