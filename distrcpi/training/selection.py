"""Which policy is the best, and which is rolled out next, on episodes that training never saw."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from distrcpi.policies.rules import Rule
from distrcpi.randomness import key_of
from distrcpi.simulator import UNITS
from distrcpi.training import pilot
from distrcpi.training.dispatch import Dispatcher
from distrcpi.training.estimates import QEstimates
from distrcpi.training.evaluation import Arena, Evaluation, Score, in_unit
from distrcpi.training.journal import WORTHWHILE, Journal, Record
from distrcpi.training.settings import Settings

_HEAT_STEPS, _HEAT_SHARE = 100, 1 / 400  # of a rule's first heat: the fewest, and their share of the rollouts' steps


class Judge:
    def __init__(self, settings: Settings, work: Dispatcher, journal: Journal) -> None:
        self.settings, self.journal, self.steps = settings, journal, pilot.scale_of(settings.model).steps
        self.arena = Arena(work, key_of(settings.seed, "selection"))

    def score(self, k: int, rule: Rule) -> Record:
        length = self.arena.play(rule, 20)[:, 1].mean() + self.settings.model.warm_up
        played = self.arena.play(rule, pilot.episodes_for(self.steps / 20, length))
        score = Score.of(in_unit(self.settings.model, played))
        return Record(k, score.mean, score.low, score.high, float(played[:, 1].mean()), len(played))

    def screen(self, rules: Iterator[Rule], steps: int) -> Rule | None:
        """The best of several, by halving, on episodes of their own so that its later score is fair."""
        model, field, history = self.settings.model, list(rules), self.journal.records
        heats = Arena(self.arena.work, key_of(self.settings.seed, "screening", len(history)))
        count = max(2, round(max(_HEAT_STEPS, _HEAT_SHARE * steps) / history[-1].episode_steps))
        while len(field) > 1:
            means = [in_unit(model, heats.play(rule, count)).mean() for rule in field]
            order = np.argsort(np.multiply(means, -UNITS[model.unit].sign), kind="stable")
            field, count = [field[i] for i in sorted(order[: len(field) // 2])], 2 * count
        return field[0] if field else None

    def judge(self, k: int, candidate: Rule | None, q: QEstimates, promising: bool) -> Record:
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
        gain, episodes = self.arena.contest(
            candidate, self.journal.rule(last.best), record.episodes, self._allowance(q)
        )
        unseen = promising and gain.mean == gain.stderr == 0
        return replace(
            record,
            episodes=episodes,
            gain=gain.mean,
            gain_stderr=gain.stderr,
            best=k if gain.mean > 0 or (gain.mean == 0 and last.best) else last.best,  # a tie does not unseat the start
            current=k if gain.mean >= -2 * gain.stderr else last.best,
            stalls=last.stalls + (not unseen and gain.mean <= max(2 * gain.stderr, WORTHWHILE * abs(record.score))),
        )

    def _allowance(self, q: QEstimates) -> float:
        """Steps for a close call: a quarter of the rollouts', and of what merging states saved of a user's budget."""
        return q.steps / 4 * (1 if self.settings.budget is None else q.tally.weight.mean())

    def final(self, records: list[Record], episodes: int | None) -> Evaluation:
        """The chosen policy against the starting one, on episodes that played no part in choosing it."""
        best = records[records[-1].best]
        count = episodes or pilot.episodes_for(self.steps / 3, max(best.episode_steps, records[0].episode_steps))
        rules = {"policy": self.journal.rule(best.iteration), "start": self.settings.start}
        return Arena(self.arena.work, key_of(self.settings.seed, "final")).evaluate(rules, count)
