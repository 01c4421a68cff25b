"""Scoring under average reward, where an episode must be long enough for the reward per step to settle."""

import math
from collections.abc import Sequence

import numpy as np

from distrcpi.core.errors import SimulatorError
from distrcpi.core.student import t_quantile
from distrcpi.evaluation.evaluator import GROWTH, NEGLIGIBLE_TAIL, Evaluator, has_exploded
from distrcpi.evaluation.presets import EpisodeCount
from distrcpi.evaluation.results import Sample
from distrcpi.evaluation.scores import Score, ratio_of_sums
from distrcpi.policies.base import Policy
from distrcpi.rollouts.episodes import Span

_WARM_UP_SHARE = 0.1
_FALSE_ALARM = 0.001  # the chance that a test finds a drift where there is none
_UNSLOWED = 3.0  # from one length to the next, a steady drift grows 4 times, and a random walk's 2
_UNSETTLED = "its average {what} is still {way} after {steps}. If it is only slow to settle, raise max_steps"


class LongRunEvaluator(Evaluator):
    _is_cut_short = False

    def lengths(self) -> list[Span]:
        """The last is only for a drift that has begun to fade, and gives it a longer warm-up."""
        steps = self.objective.max_steps
        spans = self.growing_from(Span(max(self.objective.warm_up, math.ceil(_WARM_UP_SHARE * steps)), steps))
        return [*spans, spans[-1]._replace(warm_up=GROWTH * spans[-1].warm_up)]

    def keep_to_ranking(self) -> None:
        first_dear = next(index for index in range(len(self.spans)) if index and self._is_dear(index))
        if self.spans[first_dear].steps < self.spans[-1].steps:
            self.last_index = first_dear
            self._is_cut_short = True

    def episodes_behind(self, sample: Sample, policy: Policy, count: EpisodeCount) -> np.ndarray:
        if self._is_cut_short and math.isnan(sample.diverges_to):
            return self.play(policy, self.probing.few, self.last_index)
        return super().episodes_behind(sample, policy, count)

    def episodes_end(self, mean_steps: float) -> bool:
        return False

    def unit_name(self) -> str:
        if self.unit.measure == "steps":
            return self.unit.name
        return self.measure_unit("cost" if self.unit.is_cost else "reward")

    def measure_unit(self, name: str) -> str:
        return f"{name} per {'unit of time' if self.timed else 'step'}"

    def time_price(self, policy: Policy, count: EpisodeCount) -> float:
        """Its own average reward: a policy that earns more than that for its time is better (Dinkelbach 1967)."""
        if not self.timed:
            return 0.0
        (sample,) = self.samples([policy], count)
        return float(self.episodes_behind(sample, policy, count)["reward"].mean())

    def play(self, policy: Policy, number: int, span_index: int = 0) -> np.ndarray:
        episodes = super().play(policy, number, span_index)
        return _per_unit_of_time(episodes) if self.timed else episodes

    def samples(self, policies: Sequence[Policy], count: EpisodeCount) -> list[Sample]:
        """All get the length that the slowest to settle needs, so that they stay paired."""
        span_indices = {policy: self._first_settled(policy, 0) for policy in policies}
        while True:
            stable = [policy for policy in policies if span_indices[policy] <= self.last_index]
            span_index = max((span_indices[policy] for policy in stable), default=0)
            number = count.at(self.spans[span_index].warm_up + self.spans[span_index].steps)
            unsettled = [policy for policy in stable if not self._has_settled(policy, number, span_index)]
            if not unsettled:
                break
            span_indices |= {policy: self._first_settled(policy, span_index + 1) for policy in unsettled}
        return [
            self.sample(policy, number, span_index) if policy in stable else self._unsettled(policy, number)
            for policy in policies
        ]

    def _first_settled(self, policy: Policy, first: int) -> int:
        """The first from `first` on at which a few episodes show no drift, or one past the top."""
        for span_index in range(first, self.last_index + 1):
            episodes = self.play(policy, self.probing.few, span_index)
            if not _drift(episodes):
                return span_index
            if self._runs_away(policy, span_index):
                break
        return self.last_index + 1

    def _runs_away(self, policy: Policy, span_index: int) -> bool:
        """Whether to try no longer episodes, since a drift is growing too fast from one length to the next."""
        episodes = self.play(policy, self.probing.few, span_index)
        if has_exploded(episodes):
            return True
        if not (span_index and self._is_dear(span_index) and _drift(episodes)):
            return False
        shorter = self.play(policy, self.probing.few, span_index - 1)
        change = Score.of(episodes["reward"] - shorter["reward"])
        if abs(change.mean) <= 2 * change.stderr:  # the ratio below could then be all noise
            return False
        now, before = (abs(each["rise_since_warm_up"].mean()) for each in (episodes, shorter))
        return bool(now > before * (_UNSLOWED if self.spans[span_index].steps < self.spans[-1].steps else 1))

    def _is_dear(self, span_index: int) -> bool:
        return self.spans[span_index].steps * self.allowance.step_weight >= self.allowance.longest_episode

    def _has_settled(self, policy: Policy, number: int, span_index: int) -> bool:
        """A few far longer episodes show what begins only later, such as wear or the next season."""
        episodes = self.play(policy, max(number, self.probing.enough), span_index)
        if _drift(episodes):
            return False
        far_index = min(sum(span.steps < self.probing.far_steps for span in self.spans), self.last_index)
        if span_index >= far_index:
            return True
        far = self.play(policy, self.probing.far_episodes, far_index)
        if self._dispatcher.model.varied:  # episodes of one number are of one member
            return not _trend(far["reward"] - episodes["reward"][: len(far)])
        return not _disagree(episodes, far)

    def _unsettled(self, policy: Policy, number: int) -> Sample:
        """One that is still improving may be heading for any score, and so may one that was not followed far."""
        span_index = 0
        while span_index < self.last_index and not self._runs_away(policy, span_index):
            span_index += 1
        episodes = self.play(policy, self.probing.few, span_index)
        drift = _drift(episodes) or (1 if episodes["rise_since_warm_up"].mean() > 0 else -1)
        sample = self.unscored(number, span_index, self.unit.sign * drift, _UNSETTLED)
        may_settle = drift > 0 or (self._is_cut_short and not self._runs_away(policy, span_index))
        return sample._replace(diverges_to=math.nan) if may_settle and not has_exploded(episodes) else sample


def _per_unit_of_time(per_step: np.ndarray) -> np.ndarray:
    time = per_step["time"]
    if not time.any():
        raise SimulatorError("No time elapsed in whole episodes, so there is no average over time. Raise max_steps.")
    episodes = per_step.copy()
    for values in (episodes["reward"], *episodes["measures"].T):
        values[:] = ratio_of_sums(values, time)
    return episodes


def _drift(episodes: np.ndarray) -> int:
    """Whether the reward per step is rising (1), falling (-1), or neither (0).

    In the steady state an episode's two halves have one distribution, so their ranks show a drift that outliers hide.
    """
    if not episodes["rise"].any():
        return 0
    halves = episodes["reward"] + np.outer([-0.5, 0.5], episodes["rise"])
    ordered = np.sort(halves.ravel())
    first_rank, second_rank = np.searchsorted(ordered, halves, "left") + np.searchsorted(ordered, halves, "right")
    return _trend(second_rank - first_rank) or _trend(episodes["rise_since_warm_up"]) or _trend(episodes["rise"])


def _trend(rises: np.ndarray) -> int:
    """The sign of the mean, if a t-test tells it from 0."""
    return int(np.sign(rises.mean())) if abs(rises.mean()) > _margin(rises, 1 / len(rises)) else 0


def _disagree(short: np.ndarray, long: np.ndarray) -> bool:
    """Whether a few long episodes have another reward per step than the short ones.

    If those were long enough, the variance of a long one is less in proportion to its length.
    """
    shrinkage = short["steps"][0] / long["steps"][0]
    margin = _margin(short["reward"], 1 / len(short) + shrinkage / len(long))
    mean = short["reward"].mean()
    return bool(abs(long["reward"].mean() - mean) > margin + NEGLIGIBLE_TAIL * abs(mean))


def _margin(sample: np.ndarray, share_of_variance: float) -> float:
    quantile = t_quantile(len(sample) - 1, 1 - _FALSE_ALARM / 2)
    with np.errstate(over="ignore"):
        return quantile * sample.std(ddof=1) * math.sqrt(share_of_variance)
