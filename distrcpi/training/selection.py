"""Which policy is the best, and which is rolled out next, on episodes that training never saw."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from distrcpi.core.keys import key_of
from distrcpi.policies.base import Policy
from distrcpi.training import pilot
from distrcpi.training.arena import CLEAR, Arena, Count
from distrcpi.training.dispatch import Dispatcher
from distrcpi.training.estimates import QEstimates
from distrcpi.training.evaluation import Evaluation, Score, in_unit
from distrcpi.training.journal import Journal, Record
from distrcpi.training.settings import Settings

_HEAT_STEPS, _HEAT_SHARE = 100, 1 / 400  # of a rule's first heat: the fewest, and their share of the rollouts' steps


class Judge:
    def __init__(self, settings: Settings, work: Dispatcher, journal: Journal) -> None:
        self.settings, self.journal, self.work = settings, journal, work
        self.arena = Arena(work, key_of(settings.seed, "selection"))
        self.count = pilot.episodes_for(settings.model, 1 / 20)

    def score(self, k: int, rule: Policy) -> Record:
        (sample,) = self.arena.samples([rule], self.count)
        score = Score.of(in_unit(self.settings.model, sample))
        played = self.arena.play(rule, self.count.least) if sample.reason else sample.episodes
        return Record(k, score.mean, score.low, score.high, float(played["steps"].mean()), len(played))

    def screen(self, rules: Iterator[Policy], steps: int) -> Policy | None:
        """The best of several, by halving, on episodes of their own so that its later score is fair."""
        model, field, history = self.settings.model, list(rules), self.journal.records
        heats = Arena(self.work, key_of(self.settings.seed, "screening", len(history)))
        count = max(2, round(max(_HEAT_STEPS, _HEAT_SHARE * steps) / history[-1].episode_steps))
        while len(field) > 1:
            means = [in_unit(model, sample).mean() for sample in heats.samples(field, Count.exactly(count), 0)]
            order = np.argsort(np.multiply(means, -model.objective.unit.sign), kind="stable")
            field, count = [field[i] for i in sorted(order[: len(field) // 2])], 2 * count
        return field[0] if field else None

    def judge(self, k: int, candidate: Policy | None, q: QEstimates, promising: bool) -> Record:
        """The record of a candidate fitted to `q`.

        It is `promising` if the Q estimates say that it is far better. Then it is no stall that episodes cannot tell it
        from the best: a gain can take several iterations to spread back to the start states.
        """
        last = self.journal.records[-1]
        if candidate is None:
            unchanged = replace(self.journal.records[last.current], gain=0.0, gain_stderr=0.0)
            return replace(unchanged, iteration=k, best=last.best, current=last.current, stalls=last.stalls + 1)
        record = self.score(k, candidate)
        if self.settings.textbook:
            return replace(record, best=k, current=k)
        allowance = self._allowance(q)
        gain, episodes = self.arena.contest(candidate, self.journal.rule(last.best), self.count, allowance)
        wins = gain.mean >= 0 if last.best else gain.mean > CLEAR * _error(gain)  # noise must not unseat the start
        progress, is_progress, fallback = gain, wins, last.best
        if gain.mean == -math.inf and not self.settings.model.objective.average_reward:
            # Its episodes do not all end, yet it may be on the way to the best policy. Short episodes can show that.
            progress = self.arena.contest(candidate, self.journal.rule(last.current), self.count, allowance, 0)[0]
            is_progress, fallback = True, last.current
        is_progress &= progress.mean > max(2 * _error(progress), record.worthwhile_gain)
        unseen = promising and progress.mean == progress.stderr == 0
        return replace(
            record,
            episodes=episodes,
            gain=gain.mean,
            gain_stderr=_error(gain),
            best=k if wins else last.best,
            current=k if progress.mean >= -2 * _error(progress) else fallback,
            stalls=last.stalls + (not is_progress and not unseen),
        )

    def _allowance(self, q: QEstimates) -> float:
        """Steps for a close call: a quarter of the rollouts', and of what merging states saved of a user's budget."""
        return q.steps / 4 * (1 if self.settings.budget is None else q.tally.weight.mean())

    def final(self, records: list[Record], count: Count | None) -> Evaluation:
        """The chosen policy against the starting one, on episodes that played no part in choosing it."""
        rules = {"policy": self.journal.rule(records[-1].best), "start": self.settings.start}
        arena = Arena(self.work, key_of(self.settings.seed, "final"))
        return arena.evaluate(rules, count or pilot.episodes_for(self.settings.model, 1 / 3))


def _error(gain: Score) -> float:
    """An infinite gain is not in doubt."""
    return gain.stderr if math.isfinite(gain.mean) else 0.0
