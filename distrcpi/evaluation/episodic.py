"""Scoring where an episode's reward is summed: over the user's `max_steps`, under a discount, or until it ends."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from distrcpi.core.errors import SimulatorError
from distrcpi.evaluation.evaluator import NEGLIGIBLE_TAIL, Evaluator, has_exploded
from distrcpi.evaluation.presets import EpisodeCount
from distrcpi.evaluation.results import Sample
from distrcpi.policies.base import Policy
from distrcpi.rollouts.episodes import Episodes, Span, weight_left

NEGLIGIBLE_DISCOUNT = 1e-8  # below the six digits that are printed

_STILL_GROWING = "its discounted {what} is still {way} after {steps}, as the {what} grows as fast as it is discounted"
_SLOW_CLOCK = "too little time elapses in {steps} for the discount to fade. Lower the discount, or set max_steps"
_STILL_GOING = "some of its episodes go on past {steps}. To cut them short, set max_steps or Gymnasium's TimeLimit"


class TruncatedEvaluator(Evaluator):
    """The user's `max_steps` is part of the objective, so there is one length."""

    def lengths(self) -> list[Span]:
        return [Span(0, self.objective.max_steps)]

    def samples(self, policies: Sequence[Policy], count: EpisodeCount) -> list[Sample]:
        return self.samples_at(0, policies, count)

    def cut_at(self, samples: Iterable[Sample]) -> int | None:
        return None if all(sample.episodes["ended"].all() for sample in samples) else self.objective.max_steps


class _UnlimitedEvaluator(Evaluator):
    """The reward of an episode's last steps, its tail, shows whether it was long enough."""

    def run(self, policy: Policy, episodes: Episodes) -> np.ndarray:
        try:
            return super().run(policy, episodes)
        except SimulatorError as error:
            if episodes.span.steps > self.objective.max_steps:
                error.args = (f"{error}\nIf episodes should stop after a number of steps, set max_steps.",)
            raise

    def drift(self, episodes: np.ndarray) -> int:
        """Whether longer episodes would raise the score (1), lower it (-1), or neither (0)."""
        if episodes["ended"].all():
            return 0
        if self.unit.measure == "steps":
            return 1
        if np.abs(episodes["tail_reward"]).sum() <= NEGLIGIBLE_TAIL * np.abs(episodes["reward"]).sum():
            return 0  # those that go on have stopped earning or paying
        return self.unit.sign if episodes["tail_reward"].sum() > 0 else -self.unit.sign


class DiscountedEvaluator(_UnlimitedEvaluator):
    """The first length is enough, unless the rewards grow."""

    def lengths(self) -> list[Span]:
        steps = max(int(self.objective.steps_until(NEGLIGIBLE_DISCOUNT)), self.objective.max_steps)
        return self.growing_from(Span(0, steps, tail=steps // 16))

    def samples(self, policies: Sequence[Policy], count: EpisodeCount) -> list[Sample]:
        number = self.affordable(0, policies, count)
        return [self._long_enough(policy, number) for policy in policies]

    def _long_enough(self, policy: Policy, number: int) -> Sample:
        for span_index in range(len(self.spans)):
            episodes = self.play(policy, min(self.probing.few, number) if span_index else number, span_index)
            direction = self.drift(episodes)
            if not direction and not self._has_time_left(episodes):
                return self.sample(policy, number, span_index)
            if has_exploded(episodes):
                break
        if self._has_time_left(episodes):
            return self.unscored(number, span_index, 1, _SLOW_CLOCK)._replace(diverges_to=math.nan)
        return self.unscored(number, span_index, direction, _STILL_GROWING)

    def _has_time_left(self, episodes: np.ndarray) -> bool:
        """The policy's steps may be shorter than the usual ones."""
        return self.timed and weight_left(episodes, self.objective.discount) > NEGLIGIBLE_TAIL


class UntilDoneEvaluator(_UnlimitedEvaluator):
    """Nothing but its end makes an episode's score complete."""

    def lengths(self) -> list[Span]:
        steps = self.objective.max_steps
        return self.growing_from(Span(0, steps, tail=steps * 3 // 4))

    def episodes_end(self, mean_steps: float) -> bool:
        return mean_steps < self.spans[-1].steps

    def samples(self, policies: Sequence[Policy], count: EpisodeCount) -> list[Sample]:
        probes = [self._whole_episodes(policy, min(self.probing.few, count.least)) for policy in policies]
        length = max((probe.length for probe in probes if not probe.reason), default=self.spans[0].steps)
        return [self._whole_episodes(policy, count.at(length)) for policy in policies]

    def _whole_episodes(self, policy: Policy, number: int) -> Sample:
        """Episodes may run to the longest length, so they are played in growing batches until one does."""
        size = min(self.probing.first_episodes, number)
        span_index = self.last_index
        may_shorten = True
        while True:
            episodes = self.play(policy, size, span_index)
            if direction := self.drift(episodes):
                if span_index == self.last_index:
                    return self.unscored(number, span_index, direction, _STILL_GOING)
                span_index += 1
            elif may_shorten and not episodes["ended"].all():  # some idle for ever, and need not be followed so far
                span_index = min(self._first_with_all_reward(policy, episodes) + 1, self.last_index)
                may_shorten = False
            elif size < number:
                size = min(4 * size, number)
            else:
                return Sample(episodes, self.spans[span_index])

    def _first_with_all_reward(self, policy: Policy, episodes: np.ndarray) -> int:
        def rewards(span_index: int) -> np.ndarray:
            return self.play(policy, len(episodes), span_index)["reward"]

        span_index = 0
        while not np.allclose(rewards(span_index), episodes["reward"], rtol=1e-9, atol=0):
            span_index += 1
        return span_index
