"""Classification-based policy iteration.

Three things keep it stable, unless `textbook` is set. Where actions tie, the label is the current
action. The learner starts from the current policy. A step that evaluation shows to be worse is not
taken: the best policy is rolled out again, and the new examples join the old.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from distrcpi.training.dispatch import Dispatcher
from distrcpi.training.fitting import diagnose, evidence_of, fits, mean_regret, with_earlier
from distrcpi.training.journal import Journal, Record
from distrcpi.training.plan import Planner
from distrcpi.training.selection import Judge
from distrcpi.training.settings import Settings


class Listener:
    """Hears of a run's progress. Subclass it, and pass it as `train(progress=)`."""

    def rollouts(self, share: float) -> None:
        """This much more of the iteration's budget has been run."""

    def iteration(self, record: Record, *, resumed: bool) -> None:
        """An iteration has finished, or has been read from the run folder."""


class Trainer:
    def __init__(self, settings: Settings, work: Dispatcher, journal: Journal, listener: Listener) -> None:
        self.settings, self.journal, self.listener = settings, journal, listener
        self.planner, self.judge = Planner(settings, work), Judge(settings, work, journal)

    def run(self) -> list[Record]:
        """The records of all iterations, those already in the journal included."""
        records, stored, k = self.journal.records, len(self.journal.records), 0
        if not records:
            self.journal.begin(self.judge.score(0, self.settings.start))
        self.listener.iteration(records[0], resumed=stored > 0)
        while not self.planner.finished(records[: k + 1]):
            k += 1
            if k == len(records):
                self._iterate(k, records[-1].current)
            self.listener.iteration(records[k], resumed=k < stored)
        return records[: k + 1]

    def _iterate(self, k: int, current: int) -> None:
        settings, journal, rule = self.settings, self.journal, self.journal.rule(current)
        times: dict[str, Any] = {}
        with _timed(times, "time_rollouts"):
            rollouts, budget = self.planner.next_set(journal.records, rule, self.listener.rollouts)
            q = rollouts.estimate(settings.allocator, budget)
            evidence = evidence_of(settings, k, rule, q)
        with _timed(times, "time_fit"):
            pool = with_earlier(settings, journal, evidence, budget)
            candidate = self.judge.screen(fits(settings, journal.records, rule, pool, q), q.steps)
        with _timed(times, "time_evaluate"):
            figures = diagnose(settings.model, q, candidate or rule)
            promising = figures["fit_regret"] < mean_regret(settings.model, q, rule) / 10
            verdict = self.judge.judge(k, candidate, q, promising)
        sizes: dict[str, Any] = {"budget": budget, "horizon": rollouts.recipe.horizon}
        journal.add(replace(verdict, rolled_out=current, **sizes, **figures, **times), candidate, evidence, q)


@contextmanager
def _timed(times: dict[str, Any], name: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    times[name] = time.perf_counter() - started
