"""The state of the training loop: what each iteration did, and where that left the run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from distrcpi.evaluation.comparison import Gain
from distrcpi.learning.evidence import Evidence
from distrcpi.policies.base import Policy
from distrcpi.policies.critic import Critic
from distrcpi.runs.iterations import Products
from distrcpi.training.plan import size_after

_WORTHWHILE = 1e-3  # a smaller relative gain is a stall
KEPT_EVIDENCE = 3
"""How many iterations' evidence stays at hand."""


class Performance(NamedTuple):
    """Of a policy, on the episodes that are used for choosing."""

    score: float
    low: float
    high: float
    episode_steps: float
    episodes: int

    @property
    def worthwhile_gain(self) -> float:
        return _WORTHWHILE * abs(self.score) if math.isfinite(self.score) else 0.0


class Standing(NamedTuple):
    """Policies are known by the number of the iteration that made them."""

    best: int = 0
    current: int = 0
    """The policy to roll out next."""
    stalls: int = 0
    """How many iterations have brought no worthwhile gain."""


class Verdict(NamedTuple):
    """On an iteration's new policy."""

    performance: Performance
    gain: Gain
    """Over the best before it."""
    standing: Standing


class Spending(NamedTuple):
    """On an iteration's Q estimates."""

    rolled_out: int = 0
    """The policy that they began with."""
    rounds: int = 1
    states: int = 0
    budget: float = 0.0
    horizon: int = 0
    rollouts: int = 0
    steps: int = 0
    steps_run: int = 0
    """Without those that merging saved."""
    look_ahead: int = 0

    @staticmethod
    def total(parts: Sequence[Spending]) -> Spending:
        """With the budget and the horizon of the last."""
        names = "states", "rollouts", "steps", "steps_run", "look_ahead"
        return parts[-1]._replace(**{name: sum(getattr(part, name) for part in parts) for name in names})


class Diagnosis(NamedTuple):
    """Figures that tell noise in the labels from error in the fit. They are of an iteration's last round."""

    tied: float = 0.0
    """The share of states where all actions tied."""
    label_noise: float = 0.0
    """The share with a rival within two standard errors of the best action."""
    fit_regret: float = 0.0
    """The mean estimated regret of the new policy's actions."""
    repeated: float = 0.0
    """The share of drawn states that had been drawn before in their shard."""


class Seconds(NamedTuple):
    rollouts: float = 0.0
    fit: float = 0.0
    evaluate: float = 0.0


class Iteration(NamedTuple):
    """Number 0 is the starting policy."""

    number: int
    verdict: Verdict
    spending: Spending = Spending()
    diagnosis: Diagnosis = Diagnosis()
    seconds: Seconds = Seconds()
    least_work: float = 0.0
    """Of the next iteration, so that scoring it is the smaller part and it has enough rounds."""


@dataclass(frozen=True)
class Past:
    """The iterations so far. The parts decide from this alone, so a resumed run goes on as it would have."""

    iterations: tuple[Iteration, ...]

    @property
    def last(self) -> Iteration:
        return self.iterations[-1]

    @property
    def standing(self) -> Standing:
        return self.last.verdict.standing

    @property
    def next_number(self) -> int:
        return len(self.iterations)

    @property
    def episode_steps(self) -> float:
        """The mean length of the current policy's episodes."""
        return self.performance(self.standing.current).episode_steps

    @property
    def last_unbeaten(self) -> int:
        """The last iteration after which the start was still the best policy."""
        return max(iteration.number for iteration in self.iterations if not iteration.verdict.standing.best)

    def work_up_to(self, number: int) -> float:
        """Of all the iterations up to and including this one, which may be yet to come."""
        totals = self._running_totals
        while len(totals) <= number:
            before = self.iterations[min(len(totals) - 1, self.last.number)]
            totals.append(totals[-1] + size_after(totals[-1], before.least_work))
        return totals[number]

    def size_of(self, number: int) -> float:
        """An iteration's own work."""
        return size_after(self.work_up_to(number - 1), self.iterations[number - 1].least_work)

    @cached_property
    def _running_totals(self) -> list[float]:
        return [0.0]

    def critic_of(self, policy: int) -> int:
        """The last iteration that rolled out this policy and no other; or else the one that made it."""
        for number, _, spending, *_ in self.iterations[:0:-1]:
            if spending.rolled_out == policy and spending.rounds == 1:
                return number
        return policy

    def has_stalled_since(self, number: int) -> bool:
        """Whether that iteration and all after it brought no worthwhile gain, and had a score by which to tell."""
        if not all(math.isfinite(each.verdict.performance.score) for each in self.iterations[number:]):
            return False
        return self.standing.stalls - self.iterations[number - 1].verdict.standing.stalls > self.last.number - number

    def last_half(self) -> list[Iteration]:
        """The last iterations that together did at least half of the work."""
        half = self.work_up_to(self.last.number) / 2
        return [iteration for iteration in self.iterations[1:] if self.work_up_to(iteration.number) > half]

    def performance(self, number: int) -> Performance:
        return self.iterations[number].verdict.performance

    def up_to(self, number: int) -> Past:
        return Past(self.iterations[: number + 1])


class History:
    """The iterations with their policies, critics and evidence, in memory."""

    def __init__(self, start: Policy) -> None:
        self.past = Past(())
        self._policies = {0: start}
        self._critics: dict[int, Critic | None] = {0: None}
        self._latest: dict[int, Policy | None] = {0: None}
        self._evidence: dict[int, Evidence] = {}

    def policy(self, number: int) -> Policy:
        return self._policies[number]

    def critic(self, number: int) -> Critic | None:
        return self._critics[number]

    def latest(self, number: int) -> Policy | None:
        """Of the last iteration."""
        return self._latest[number]

    def evidence(self, number: int) -> Evidence:
        return self._evidence[number]

    def add(self, iteration: Iteration, products: Products | None = None) -> None:
        self.past = Past((*self.past.iterations, iteration))
        if products:
            self._critics[iteration.number] = products.critic
            self._latest = {iteration.number: products.latest}
            self._evidence[iteration.number] = products.evidence
            self._evidence.pop(iteration.number - KEPT_EVIDENCE, None)
        if products and products.policy:
            self._policies[iteration.number] = products.policy

    def finish(self, summary: dict[str, Any]) -> None:
        """The run has ended with this result."""
