"""Classification-based policy iteration.

Three things keep it stable, unless `textbook` is set. Where actions tie, the label is the current
action. The learner starts from the current policy. A step that evaluation shows to be worse is not
taken: the best policy is rolled out again, and the new examples join the old.
"""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from distrcpi import watchdog
from distrcpi.learning.evidence import Evidence, pooled
from distrcpi.learning.labels import TIE_WEIGHT
from distrcpi.policies.policy import Policy
from distrcpi.policies.rules import Rule
from distrcpi.randomness import generator, key_of
from distrcpi.training import pilot
from distrcpi.training.dispatch import Dispatcher
from distrcpi.training.estimates import QEstimates
from distrcpi.training.evaluation import Arena, Evaluation, Score, in_unit
from distrcpi.training.journal import Journal, Record
from distrcpi.training.plan import Planner
from distrcpi.training.settings import Settings

_WORTHWHILE = 1e-3  # a smaller relative gain is a stall


class Listener:
    """Hears of a run's progress. Subclass it, and pass it as `train(progress=)`."""

    def rollouts(self, share: float) -> None:
        """This much more of the iteration's budget has been run."""

    def iteration(self, record: Record, *, resumed: bool) -> None:
        """An iteration has finished, or has been read from the run folder."""


class Trainer:
    def __init__(self, settings: Settings, work: Dispatcher, journal: Journal, listener: Listener) -> None:
        self.settings, self.work, self.journal, self.listener = settings, work, journal, listener
        self.model, self.scale = settings.model, pilot.scale_of(settings.model)
        self.planner, self.arena = Planner(settings, work), Arena(work, key_of(settings.seed, "selection"))

    def run(self) -> list[Record]:
        """The records of all iterations, those already in the journal included."""
        records, stored = self.journal.records, len(self.journal.records)
        if not records:
            self.journal.begin(self._scored(0, self.settings.start))
        done = 0
        self.listener.iteration(records[0], resumed=stored > 0)
        while not self.planner.finished(records[: done + 1]):
            done += 1
            if done == len(records):
                self._iterate(records[-1])
            self.listener.iteration(records[done], resumed=done < stored)
        return records[: done + 1]

    def _iterate(self, last: Record) -> None:
        k, rule, started = last.iteration + 1, self.journal.rule(last.current), time.perf_counter()
        rollouts, budget = self.planner.next_set(self.journal.records, rule, self.listener.rollouts)
        q = rollouts.estimate(self.settings.allocator, budget)
        evidence = self._evidence(k, rule, q)
        estimated = time.perf_counter()
        candidate = self._fit(k, rule, self._with_earlier(evidence, last, budget))
        fitted = time.perf_counter()
        record = self._judge(k, candidate, last, q.steps)
        times: dict[str, Any] = {"time_rollouts": estimated - started, "time_fit": fitted - estimated}
        times["time_evaluate"] = time.perf_counter() - fitted
        sizes: dict[str, Any] = {"rolled_out": last.current, "budget": budget, "horizon": rollouts.recipe.horizon}
        record = replace(record, **sizes, **self._diagnose(q, candidate or rule), **times)
        self.journal.add(record, candidate, evidence, q)

    def _evidence(self, k: int, rule: Rule, q: QEstimates) -> Evidence:
        current = self._actions(rule, q) if rule.deterministic else np.full(len(q.states), -1)
        # A state drawn n times matters n times as much, but its label is no surer, so it gets weight in between.
        features, weight = self.model.features(q.states), np.sqrt(q.tally.weight)
        evidence = Evidence(
            features, q.actions, q.regret, q.regret_stderr, q.count, current, weight, np.asarray(q.behind.any(axis=1))
        )
        return evidence.capped(generator(self.settings.seed, "cap", k))

    def _actions(self, rule: Rule, q: QEstimates) -> np.ndarray:
        return Policy(self.model, rule).indices(self.model.load(q.states))

    def _with_earlier(self, evidence: Evidence, last: Record, budget: float) -> Evidence:
        """Joined by the evidence of recent iterations that rolled out the same policy, unless it is far noisier."""
        same = [
            r.iteration for r in self.journal.records[1:][-3:] if r.rolled_out == last.current and 5 * r.budget > budget
        ]
        if self.settings.textbook or not same:
            return evidence
        joined = pooled([*map(self.journal.evidence, same), evidence])
        return joined.capped(generator(self.settings.seed, "pool", last.iteration))

    def _fit(self, k: int, rule: Rule, evidence: Evidence) -> Rule | None:
        """None if there is nothing to learn from."""
        settings, rng = self.settings, generator(self.settings.seed, "fit", k)
        if not evidence.informative.any():
            return None
        described = self.model.action_features if settings.learner.scores_pairs else None
        evidence = evidence.narrowed(evidence.cover(rng)) if described is None else evidence
        examples = settings.labels.examples(evidence, rng, 0.0 if settings.textbook else TIE_WEIGHT)
        gap, error = evidence.runners_up()
        examples = replace(examples, rollouts=int(evidence.count.sum()), noise=error / gap, action_features=described)
        if self.model.hides_mask and not examples.regression:  # so that it learns to shun barred actions unasked
            examples = replace(examples, known=np.ones_like(examples.known))
        with watchdog.watching(0):
            return (
                settings.learner.fit(examples, None if settings.textbook else rule, rng)
                if len(examples.weight)
                else None
            )

    def _judge(self, k: int, candidate: Rule | None, last: Record, steps: int) -> Record:
        """Score the candidate, and decide which policy is the best and which is rolled out next."""
        if candidate is None:
            before = self.journal.records[last.current]
            return replace(
                before,
                iteration=k,
                best=last.best,
                current=last.current,
                stalls=last.stalls + 1,
                gain=0.0,
                gain_stderr=0.0,
            )
        record = self._scored(k, candidate)
        if self.settings.textbook:
            return replace(record, best=k, current=k)
        gain, episodes = self.arena.contest(candidate, self.journal.rule(last.best), record.episodes, steps / 4)
        progress = gain.mean > max(2 * gain.stderr, _WORTHWHILE * abs(record.score))
        return replace(
            record,
            episodes=episodes,
            gain=gain.mean,
            gain_stderr=gain.stderr,
            best=k if gain.mean > 0 or (gain.mean == 0 and last.best) else last.best,
            current=k if gain.mean >= -2 * gain.stderr else last.best,
            stalls=last.stalls + (not progress),
        )

    def _scored(self, k: int, rule: Rule) -> Record:
        length = self.arena.play(rule, 20)[:, 1].mean() + self.model.warm_up
        played = self.arena.play(rule, pilot.episodes_for(self.scale.steps / 20, length))
        score = Score.of(in_unit(self.model, played))
        return Record(k, score.mean, score.low, score.high, float(played[:, 1].mean()), len(played))

    def _diagnose(self, q: QEstimates, rule: Rule) -> dict[str, Any]:
        """What was spent, and figures that tell label noise from classifier error."""
        seen, weight = q.count.any(axis=1), q.tally.weight
        behind = q.behind
        doubtful = (behind & (q.regret < 2 * q.regret_stderr)).any(axis=1)
        chosen = np.where(q.actions == self._actions(rule, q)[:, None], q.regret, np.inf).min(axis=1)
        known = np.isfinite(chosen)
        return {
            "states": int(seen.sum()),
            "rollouts": q.rollouts,
            "steps": q.steps,
            "look_ahead": q.look_ahead,
            "tied": float((seen & ~behind.any(axis=1)).sum() / max(seen.sum(), 1)),
            "label_noise": float(doubtful.sum() / max(seen.sum(), 1)),
            "fit_regret": float(np.average(chosen[known], weights=weight[known])) if known.any() else 0.0,
        }

    def final_evaluation(self, records: list[Record], episodes: int | None) -> Evaluation:
        """The chosen policy against the starting one, on episodes that played no part in choosing it."""
        best = records[records[-1].best]
        count = episodes or pilot.episodes_for(self.scale.steps / 3, max(best.episode_steps, records[0].episode_steps))
        rules = {"policy": self.journal.rule(best.iteration), "start": self.settings.start}
        return Arena(self.work, key_of(self.settings.seed, "final")).evaluate(rules, count)
