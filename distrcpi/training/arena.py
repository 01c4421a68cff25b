"""Play policies on the same episodes, for as long as their scores need, and decide which of two is better."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from distrcpi.core.errors import SimulatorError
from distrcpi.policies.base import Policy
from distrcpi.rollouts.episodes import PLAYED, Episodes, Span, play
from distrcpi.training.dispatch import Dispatcher
from distrcpi.training.evaluation import Evaluation, Sample, Score, in_unit
from distrcpi.training.lengths import (
    disagree,
    drift,
    has_exploded,
    runs_until_done,
    spans_of,
    step_weight,
    why_unscored,
)

CLEAR = 3.0
"""Standard errors at which a gain counts as real."""
_FINEST = 5e-5  # the smallest relative gain that a contest tries to make clear
_MOST_EPISODES = 2**20
_FAR_AHEAD, _FAR_AHEAD_IF_DEAR = (64_000, 8), (16_000, 2)  # steps, and episodes


class Count(NamedTuple):
    """How many episodes to play: as many as `steps` pay for, within limits."""

    least: int
    most: int
    steps: float = 0.0

    @staticmethod
    def exactly(episodes: int) -> "Count":
        return Count(episodes, episodes)

    def at(self, length: float) -> int:
        return int(np.clip(self.steps / length, self.least, self.most))

    def doubled(self) -> "Count":
        return Count(2 * self.least, 2 * self.most, 2 * self.steps)


class Arena:
    """One endless series of episodes. What a rule has played is remembered, and never changes an answer.

    A level is a place on the ladder of lengths.
    """

    def __init__(self, work: Dispatcher, key: int) -> None:
        self.work, self.model, self._key = work, work.model, key
        self._spans = spans_of(self.model)
        self._top = len(self._spans) - 1
        self._played: dict[tuple[Policy, int], np.ndarray] = {}
        self._is_cheap = self.model.dynamics.compiles and step_weight(self.model) == 1
        self._few, self._enough = (32, 100) if self._is_cheap else (20, 20)
        """Episodes in which to look for a drift: at first, and before a length is accepted."""

    def play(self, rule: Policy, count: int, level: int = 0) -> np.ndarray:
        rows = self._played.get((rule, level), np.empty(0, PLAYED))
        if len(rows) < count:
            more = Episodes(self._key, len(rows), count - len(rows), self.model.objective.discount, self._spans[level])
            with self._explaining_length(more.span):
                rows = self._played[rule, level] = np.concatenate([rows, self.work.episodes(play, rule, more)])
        return rows[:count]

    @contextmanager
    def _explaining_length(self, span: Span) -> Iterator[None]:
        try:
            yield
        except SimulatorError as error:
            if span.steps > self.model.objective.max_steps and not self.model.objective.average_reward:
                error.args = (f"{error}\nIf episodes should stop after a number of steps, set max_steps.",)
            raise

    def samples(self, rules: Sequence[Policy], count: Count, level: int | None = None) -> list[Sample]:
        """As many episodes for each rule, all long enough. At a given `level` they rank rules, but are no score."""
        if level is not None:
            number = count.at(self._length(rules, count, level))
            return [Sample(self.play(rule, number, level), self._spans[level]) for rule in rules]
        if self.model.objective.average_reward:
            return self._long_run_samples(rules, count)
        if not runs_until_done(self.model):
            number = count.at(self._length(rules, count, 0))
            return [self._fading_episodes(rule, number) for rule in rules]
        probes = [self._whole_episodes(rule, min(self._few, count.least)) for rule in rules]
        number = count.at(max((probe.length for probe in probes if not probe.reason), default=self._spans[0].steps))
        return [self._whole_episodes(rule, number) for rule in rules]

    def _length(self, rules: Sequence[Policy], count: Count, level: int) -> float:
        few, span = min(self._few, count.least), self._spans[level]
        return max(Sample(self.play(rule, few, level), span).length for rule in rules)

    def _fading_episodes(self, rule: Policy, count: int) -> Sample:
        """Under a discount the first length is enough, unless the rewards grow."""
        for level, span in enumerate(self._spans):
            rows = self.play(rule, min(self._few, count) if level else count, level)
            direction = drift(self.model, rows) if span.tail else 0
            if not direction:
                return Sample(self.play(rule, count, level), span)
            if has_exploded(rows):
                break
        return self._unscored(count, span, direction)

    def _whole_episodes(self, rule: Policy, count: int) -> Sample:
        """Episodes may run to the longest length, so they are played in growing batches until one does."""
        number, level, may_shorten = min(self._few if self._is_cheap else 2, count), self._top, True
        while True:
            rows = self.play(rule, number, level)
            if direction := drift(self.model, rows):
                if level == self._top:
                    return self._unscored(count, self._spans[level], direction)
                level += 1
            elif may_shorten and not rows["ended"].all():  # some idle for ever, and need not be followed so far
                level, may_shorten = min(self._first_level_with(rule, rows) + 1, self._top), False
            elif number < count:
                number = min(4 * number, count)
            else:
                return Sample(rows, self._spans[level])

    def _first_level_with(self, rule: Policy, rows: np.ndarray) -> int:
        """The first at which these episodes have had all their reward."""
        level = 0
        while not np.allclose(self.play(rule, len(rows), level)["reward"], rows["reward"], rtol=1e-9, atol=0):
            level += 1
        return level

    def _long_run_samples(self, rules: Sequence[Policy], count: Count) -> list[Sample]:
        """All get the length that the slowest to settle needs, so that they stay paired."""
        levels = {rule: self._settling_level(rule, 0) for rule in rules}
        while True:
            stable = [rule for rule in rules if levels[rule] <= self._top]
            level = max((levels[rule] for rule in stable), default=0)
            number = count.at(self._spans[level].warm_up + self._spans[level].steps)
            played = {rule: self.play(rule, max(number, self._enough), level) for rule in stable}
            unsettled = [rule for rule in stable if not self._has_settled(rule, played[rule], level)]
            if not unsettled:
                break
            levels |= {rule: self._settling_level(rule, level + 1) for rule in unsettled}
        return [
            Sample(played[rule][:number], self._spans[level]) if rule in played else self._unsettled(rule, number)
            for rule in rules
        ]

    def _settling_level(self, rule: Policy, first: int) -> int:
        """The first from `first` on at which a few episodes show no drift, or one past the top."""
        for level in range(first, self._top + 1):
            rows = self.play(rule, self._few, level)
            if not drift(self.model, rows):
                return level
            if has_exploded(rows):
                break
        return self._top + 1

    def _has_settled(self, rule: Policy, rows: np.ndarray, level: int) -> bool:
        """A few far longer episodes show what begins only later, such as wear or the next season."""
        if drift(self.model, rows):
            return False
        steps, episodes = _FAR_AHEAD if self._is_cheap else _FAR_AHEAD_IF_DEAR
        far = min(sum(span.steps < steps for span in self._spans), self._top)
        return level >= far or not disagree(rows, self.play(rule, episodes, far))

    def _unsettled(self, rule: Policy, count: int) -> Sample:
        """One that is still improving may be heading for any score, unless it has exploded."""
        level = next((k for k in range(self._top) if has_exploded(self.play(rule, self._few, k))), self._top)
        rows, sign = self.play(rule, self._few, level), self.model.objective.unit.sign
        direction = drift(self.model, rows) or sign * (1 if rows["rise_since_warm_up"].mean() > 0 else -1)
        sample = self._unscored(count, self._spans[level], direction)
        return sample._replace(limit=math.nan) if direction == sign and not has_exploded(rows) else sample

    def _unscored(self, count: int, span: Span, direction: int) -> Sample:
        rows = np.zeros(count, PLAYED)
        rows["reward"] = rows["steps"] = np.nan
        return Sample(rows, span, why_unscored(self.model, span, direction), direction * math.inf)

    def evaluate(self, rules: Mapping[str, Policy], count: Count) -> Evaluation:
        return Evaluation.of(self.model, dict(zip(rules, self.samples(list(rules.values()), count), strict=True)))

    def contest(
        self, challenger: Policy, holder: Policy, count: Count, steps: float, level: int | None = None
    ) -> tuple[Score, int]:
        """The challenger's gain, and the episodes used: doubling while the call is close and `steps` last."""
        sign = self.model.objective.unit.sign
        while True:
            ours, theirs = self.samples([challenger, holder], count, level)
            played, theirs_in_unit = len(ours.episodes), in_unit(self.model, theirs)
            if ours.reason or theirs.reason:
                lead = _heading(ours) - _heading(theirs)
                if lead:
                    return Score.of(np.array([sign * lead * math.inf])), played
                level = 0 if _heading(ours) else self._top  # both run off the same way, or one is still improving
                continue
            gain = Score.of(sign * (in_unit(self.model, ours) - theirs_in_unit))
            measured = gain.stderr > 0 or played * _FINEST >= 1  # else a rare difference may yet show
            finest = _FINEST * abs(theirs_in_unit.mean()) if measured else 0.0
            is_clear = max(abs(gain.mean), finest) > CLEAR * gain.stderr
            if is_clear or 2 * played * ours.length > steps or played >= _MOST_EPISODES:
                return gain, played
            count = count.doubled()


def _heading(sample: Sample) -> int:
    """1 or -1 if its score runs off to infinity, and else 0."""
    return int(np.sign(sample.limit)) if math.isinf(sample.limit) else 0
