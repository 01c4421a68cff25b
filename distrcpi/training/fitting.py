"""From an iteration's Q estimates to a new rule, and how well that went."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from distrcpi.core.keys import generator
from distrcpi.learning.evidence import Evidence, pooled
from distrcpi.learning.labels import TIE_WEIGHT, Examples, Labels
from distrcpi.learning.learner import Learner
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.policies.calling import CallablePolicy
from distrcpi.processes import watchdog
from distrcpi.training.estimates import QEstimates
from distrcpi.training.journal import REUSED, Journal, Record
from distrcpi.training.settings import Settings

_FEW = 0.7  # the share of states that tell actions apart, below which a classifier starts to forget
_DEAR = 1e5  # compiled steps for a state, which take about as long as its share of four fits


def evidence_of(settings: Settings, k: int, rule: Policy, q: QEstimates) -> Evidence:
    model = settings.model
    current = _actions(model, rule, q) if rule.deterministic else np.full(len(q.states), -1)
    # A state drawn n times matters n times as much, but its label is no surer, so its weight lies in between.
    about_states = current, np.sqrt(q.tally.weight), np.asarray(q.behind.any(axis=1))
    evidence = Evidence(model.features(q.states), q.actions, q.shortfall, q.regret_stderr, q.count, *about_states)
    return evidence.capped(generator(settings.seed, "cap", k))


def with_earlier(settings: Settings, journal: Journal, evidence: Evidence, budget: float) -> Evidence:
    """Joined by the evidence of recent iterations that rolled out much the same policy.

    If this one mostly ties, any policy will do. Evidence from a far smaller budget is left out.
    """
    last, recent = journal.records[-1], journal.records[1:][-REUSED:]
    mostly_tied = evidence.informative.mean() < _FEW
    alike = [r for r in recent if mostly_tied or r.rolled_out == last.current or _only_stalls_since(journal, r)]
    same = [r.iteration for r in alike if 5 * r.budget > budget]
    if settings.textbook or not same:
        return evidence
    return pooled([*map(journal.evidence, same), evidence]).capped(generator(settings.seed, "pool", last.iteration))


def _only_stalls_since(journal: Journal, record: Record) -> bool:
    last = journal.records[-1]
    return last.stalls - journal.records[record.iteration - 1].stalls > last.iteration - record.iteration


def fits(
    settings: Settings, history: list[Record], rule: Policy, evidence: Evidence, q: QEstimates
) -> Iterator[Policy]:
    """New rules for evaluation to choose among; none if there is nothing to learn from."""
    model, rng = settings.model, generator(settings.seed, "fit", len(history))
    if not evidence.informative.any():
        return
    if not settings.learner.scores_pairs or model.action_features is None:
        evidence = evidence.narrowed(evidence.cover(rng))
    labellings, learners = _variants(settings, history, q)
    for labels in labellings:
        examples = _examples(settings, labels, evidence, rng)
        for i, learner in enumerate(learners if len(examples.weight) else []):
            luck = rng.exponential(size=len(examples.weight)) if learner in learners[:i] else 1  # for a repeat
            with watchdog.watching(0):
                start = None if settings.textbook else rule
                fitted = learner.fit(replace(examples, weight=examples.weight * luck), start, rng)
            yield fitted


def _variants(settings: Settings, history: list[Record], q: QEstimates) -> tuple[list[Labels], list[Learner]]:
    """Several are tried where a fit costs little beside the rollouts, or where one alone has led to a setback."""
    labels, learner = settings.labels, settings.learner
    if settings.textbook:
        return [labels], [learner]
    if not settings.model.dynamics.compiles:
        return [labels], learner.variants()
    dear = settings.budget is not None and q.steps > _DEAR * len(q.states)
    return labels.variants() if dear or any(record.setback for record in history) else [labels], [learner]


def _examples(settings: Settings, labels: Labels, evidence: Evidence, rng: np.random.Generator) -> Examples:
    model, examples = settings.model, labels.examples(evidence, rng, 0.0 if settings.textbook else TIE_WEIGHT)
    if model.spaces.hides_mask and not examples.regression:  # so that it learns to shun barred actions unasked
        examples = replace(examples, known=np.ones_like(examples.known))
    described = model.action_features if settings.learner.scores_pairs else None
    return replace(examples, rollouts=int(evidence.count.sum()), noise=evidence.noise(), action_features=described)


def diagnose(model: Model, q: QEstimates, rule: Policy) -> dict[str, Any]:
    """What was spent, and figures that tell label noise from classifier error."""
    seen, behind = q.count.any(axis=1), q.behind
    doubtful = (behind & (q.regret < 2 * q.regret_stderr)).any(axis=1)
    return {
        "states": int(seen.sum()),
        "rollouts": q.rollouts,
        "steps": q.steps,
        "look_ahead": q.look_ahead,
        "tied": float((seen & ~behind.any(axis=1)).sum() / max(seen.sum(), 1)),
        "label_noise": float(doubtful.sum() / max(seen.sum(), 1)),
        "fit_regret": mean_regret(model, q, rule),
    }


def mean_regret(model: Model, q: QEstimates, rule: Policy) -> float:
    """Of the rule's actions, where they were tried."""
    chosen = np.where(q.actions == _actions(model, rule, q)[:, None], q.regret, np.inf).min(axis=1)
    known = np.isfinite(chosen)
    return float(np.average(chosen[known], weights=q.tally.weight[known])) if known.any() else 0.0


def _actions(model: Model, rule: Policy, q: QEstimates) -> np.ndarray:
    return CallablePolicy(model, rule).decide(model.dynamics.to_rows(q.states))
