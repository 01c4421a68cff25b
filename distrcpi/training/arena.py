"""Play policies on the same episodes, for as long as their scores need, and decide which of two is better."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from distrcpi.policies.rules import Rule
from distrcpi.rollouts.episodes import PLAYED, Episodes, Span, play
from distrcpi.simulator import UNITS
from distrcpi.training.dispatch import Dispatcher
from distrcpi.training.evaluation import Evaluation, Sample, Score, in_unit
from distrcpi.training.lengths import drift, spans_of, why_unscored

CLEAR = 3.0
"""Standard errors at which a gain counts as real."""
_FINEST = 5e-5  # the smallest relative gain that a contest tries to make clear
_MOST_EPISODES = 2**20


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
    """One endless series of episodes. What a rule has played is remembered, and never changes an answer."""

    def __init__(self, work: Dispatcher, key: int, *, cut_short: bool = False) -> None:
        """If `cut_short`, episodes keep their first length. That can rank policies roughly, but is no score."""
        self.work, self.model, self._key = work, work.model, key
        self._spans = spans_of(self.model)
        if cut_short:
            self._spans = [self._spans[0]._replace(is_on_trial=False)]
        self._played: dict[tuple[Rule, Span], np.ndarray] = {}
        self._enough_to_test = 32 if self.model.compiles else 20

    def play(self, rule: Rule, count: int, level: int = 0) -> np.ndarray:
        """Episodes of the length at that level of the ladder."""
        span = self._spans[level]
        rows = self._played.get((rule, span), np.empty(0, PLAYED))
        if len(rows) < count:
            more = Episodes(self._key, len(rows), count - len(rows), self.model.discount, span)
            rows = self._played[rule, span] = np.concatenate([rows, self.work.episodes(play, rule, more)])
        return rows[:count]

    def samples(self, rules: Sequence[Rule], count: Count) -> list[Sample]:
        """As many episodes for each rule, all long enough."""
        if self.model.average_reward and len(self._spans) > 1:
            return self._long_run_samples(rules, count)
        few = min(self._enough_to_test, count.least)
        probes = [self._whole_episodes(rule, few) for rule in rules if count.least < count.most]
        number = count.at(max((probe.length for probe in probes if not probe.drift), default=self._spans[0].steps))
        return [self._whole_episodes(rule, number) for rule in rules]

    def _whole_episodes(self, rule: Rule, count: int) -> Sample:
        """Episodes may run to the longest length, so they are played in growing batches until one does."""
        if len(self._spans) == 1:
            return Sample(self.play(rule, count), self._spans[0])
        top = level = len(self._spans) - 1
        number, may_shorten = min(self._enough_to_test if self.model.compiles else 2, count), True
        while True:
            rows = self.play(rule, number, level)
            if direction := drift(self.model, rows):
                if level == top:
                    return self._unscored(count, direction)
                level += 1
            elif may_shorten and not rows["ended"].all():  # some idle for ever, and need not be followed so far
                longest = rows["steps"].max(where=rows["ended"], initial=0)
                level = min(sum(span.steps < 4 * longest for span in self._spans), top)
                may_shorten = False
            elif number < count:
                number = min(4 * number, count)
            else:
                return Sample(rows, self._spans[level])

    def _long_run_samples(self, rules: Sequence[Rule], count: Count) -> list[Sample]:
        """All get the length that the slowest to settle needs, so that they stay paired."""
        levels = {rule: self._settling_level(rule) for rule in rules}
        while True:
            stable = [rule for rule in rules if levels[rule] < len(self._spans)]
            level = max((levels[rule] for rule in stable), default=0)
            number = count.at(self._spans[level].warm_up + self._spans[level].steps)
            played = {rule: self.play(rule, max(number, self._enough_to_test), level) for rule in stable}
            drifting = [rule for rule in stable if drift(self.model, played[rule])]
            if not drifting:
                break
            levels |= dict.fromkeys(drifting, level + 1)
        return [
            Sample(played[rule][:number], self._spans[level]) if rule in played else self._unstable(rule, number)
            for rule in rules
        ]

    def _settling_level(self, rule: Rule) -> int:
        """The first at which a few episodes show no drift, or one past the last."""
        for level in range(len(self._spans)):
            if not drift(self.model, self.play(rule, self._enough_to_test, level)):
                return level
        return len(self._spans)

    def _unstable(self, rule: Rule, count: int) -> Sample:
        rise = self.play(rule, self._enough_to_test, -1)["rise_since_warm_up"].mean()
        return self._unscored(count, UNITS[self.model.unit].sign * (1 if rise > 0 else -1))

    def _unscored(self, count: int, direction: int) -> Sample:
        rows = np.zeros(count, PLAYED)
        rows["reward"] = rows["steps"] = np.nan
        return Sample(rows, self._spans[-1], direction, why_unscored(self.model, self._spans[-1], direction))

    def evaluate(self, rules: Mapping[str, Rule], count: Count) -> Evaluation:
        return Evaluation.of(self.model, dict(zip(rules, self.samples(list(rules.values()), count), strict=True)))

    def contest(self, challenger: Rule, holder: Rule, count: Count, steps: float) -> tuple[Score, int]:
        """The challenger's gain, and the episodes used: doubling while the call is close and `steps` last.

        The gain is infinite if only one of the two has a score, and NaN if neither has.
        """
        while True:
            ours, theirs = self.samples([challenger, holder], count)
            played, theirs_in_unit = len(ours.episodes), in_unit(self.model, theirs)
            gain = Score.of_difference(in_unit(self.model, ours), theirs_in_unit).times(UNITS[self.model.unit].sign)
            measured = gain.stderr > 0 or played * _FINEST >= 1  # else a rare difference may yet show
            finest = _FINEST * abs(theirs_in_unit.mean()) if measured else 0.0
            if not math.isfinite(gain.mean) or max(abs(gain.mean), finest) > CLEAR * gain.stderr:
                return gain, played
            if 2 * played * ours.length > steps or played >= _MOST_EPISODES:
                return gain, played
            count = count.doubled()
