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
from distrcpi.rollouts.blocks import Recipe
from distrcpi.simulator import defines
from distrcpi.training import pilot
from distrcpi.training.dispatch import Dispatcher
from distrcpi.training.estimates import QEstimates, RolloutSet
from distrcpi.training.evaluation import Arena, Evaluation, Score, in_unit
from distrcpi.training.journal import Journal, Record
from distrcpi.training.settings import Settings
from distrcpi.training.states import distinct, exploring, visited_states

MAX_ITERATIONS, MAX_STALLS = 30, 3
"""Where a run ends, unless it is told how many iterations to do."""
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
        self.arena = Arena(work, key_of(settings.seed, "selection"))

    def run(self) -> list[Record]:
        """The records of all iterations, those already in the journal included."""
        records, stored = self.journal.records, len(self.journal.records)
        if not records:
            self.journal.begin(self._scored(0, self.settings.start))
        done = 0
        self.listener.iteration(records[0], resumed=stored > 0)
        while not self._finished(records[done]):
            done += 1
            if done == len(records):
                self._iterate(records[-1])
            self.listener.iteration(records[done], resumed=done < stored)
        return records[: done + 1]

    def _iterate(self, last: Record) -> None:
        k, rule, started = last.iteration + 1, self.journal.rule(last.current), time.perf_counter()
        q, sizes = self._estimate(k, rule, last)
        evidence = self._evidence(k, rule, q)
        estimated = time.perf_counter()
        candidate = self._fit(k, rule, self._with_earlier(evidence, last))
        fitted = time.perf_counter()
        record = self._judge(k, candidate, last, q.steps)
        times = {"time_rollouts": estimated - started, "time_fit": fitted - estimated}
        times["time_evaluate"] = time.perf_counter() - fitted
        record = replace(record, rolled_out=last.current, **sizes, **self._diagnose(q, candidate or rule), **times)
        self.journal.add(record, candidate, evidence, q)

    def _finished(self, last: Record) -> bool:
        if self.settings.iterations is not None:
            return last.iteration >= self.settings.iterations
        best = self.journal.records[last.best]
        if self.model.goal is not None and self.model.goal <= best.score_low == best.score_high:
            return True
        return last.iteration >= MAX_ITERATIONS or last.stalls >= MAX_STALLS

    def _estimate(self, k: int, rule: Rule, last: Record) -> tuple[QEstimates, dict[str, Any]]:
        settings, model = self.settings, self.model
        length = self.journal.records[last.current].episode_steps
        states, weight = self._rollout_states(k, rule, length)
        recipe = Recipe(settings.seed, k, settings.horizon or last.horizon, model.discount, settings.paired)
        if settings.horizon is None:
            recipe = recipe._replace(horizon=self._horizon(rule, recipe, states, length))
        steps = self.scale.steps * 2 ** min(last.stalls, MAX_STALLS - 1)
        budget = settings.budget or pilot.default_budget(
            steps, model.allowed(states).sum(), min(length, recipe.horizon)
        )

        def more(count: int, after: int) -> np.ndarray:
            return self._draw(rule, count, key_of(settings.seed, "fresh", k, after), length)

        draw = more if settings.given_states is None else None
        rollouts = RolloutSet(self.work, rule, recipe, states, weight, draw, self.listener.rollouts)
        q = rollouts.estimate(settings.allocator, budget)
        spent = {"rollouts": q.rollouts, "steps": q.steps, "look_ahead": q.look_ahead}
        return q, {"states": int(q.count.any(axis=1).sum()), "budget": budget, "horizon": recipe.horizon, **spent}

    def _horizon(self, rule: Rule, recipe: Recipe, states: np.ndarray, length: float) -> int:
        if self.journal.records[0].episode_steps < self.model.max_steps or length < self.model.max_steps:
            return pilot.longest_horizon(self.model)
        return pilot.sufficient_horizon(self.work, rule, recipe, states)

    def _rollout_states(self, k: int, rule: Rule, length: float) -> tuple[np.ndarray, np.ndarray]:
        settings = self.settings
        if settings.given_states is not None:
            return settings.given_states, np.ones(len(settings.given_states))
        if settings.sampling == "fixed":
            k, rule, length = 1, settings.start, self.journal.records[0].episode_steps
        return distinct(
            self._draw(rule, settings.states or self.scale.states, key_of(settings.seed, "states", k), length)
        )

    def _draw(self, rule: Rule, count: int, key: int, length: float) -> np.ndarray:
        if self.settings.sampling != "visited" and defines(self.model.simulator, "sample_state"):
            return self.model.draw(key, 0, count, spread=True)
        return visited_states(self.work, rule if self.settings.textbook else exploring(rule), count, key, length)

    def _evidence(self, k: int, rule: Rule, q: QEstimates) -> Evidence:
        current = self._actions(rule, q) if rule.deterministic else np.full(len(q.states), -1)
        features = self.model.features(q.states)
        evidence = Evidence(
            features, q.actions, q.regret, q.regret_stderr, q.count, current, q.tally.weight, q.behind.any(axis=1)
        )
        return evidence.capped(generator(self.settings.seed, "cap", k))

    def _actions(self, rule: Rule, q: QEstimates) -> np.ndarray:
        return Policy(self.model, rule).indices(self.model.load(q.states))

    def _with_earlier(self, evidence: Evidence, last: Record) -> Evidence:
        """Joined by the evidence of recent iterations that rolled out the same policy."""
        same = [r.iteration for r in self.journal.records[1:][-3:] if r.rolled_out == last.current]
        if self.settings.textbook or not same:
            return evidence
        joined = pooled([*map(self.journal.evidence, same), evidence])
        return joined.capped(generator(self.settings.seed, "pool", last.iteration))

    def _fit(self, k: int, rule: Rule, evidence: Evidence) -> Rule | None:
        settings, rng = self.settings, generator(self.settings.seed, "fit", k)
        if evidence.informative.any():
            narrowed = evidence.narrowed(evidence.cover(rng))
            examples = settings.labels.examples(narrowed, rng, 0.0 if settings.textbook else TIE_WEIGHT)
            if self.model.hides_mask and not examples.regression:  # so it learns to shun barred actions unasked
                examples = replace(examples, known=np.ones_like(examples.known))
            if len(examples.weight):
                with watchdog.watching(0):
                    return settings.learner.fit(examples, None if settings.textbook else rule, rng)
        return None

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
        """Tell label noise from classifier error."""
        seen, weight = q.count.any(axis=1), q.tally.weight
        behind = q.behind
        doubtful = (behind & (q.regret < 2 * q.regret_stderr)).any(axis=1)
        chosen = np.where(q.actions == self._actions(rule, q)[:, None], q.regret, np.inf).min(axis=1)
        known = np.isfinite(chosen)
        return {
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
