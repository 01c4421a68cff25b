"""The part that turns Q estimates into training examples."""

import math
from dataclasses import dataclass

from distrcpi.core.keys import generator
from distrcpi.estimation.estimates import QEstimates
from distrcpi.learning.evidence import Evidence, evidence_of
from distrcpi.learning.labels import Labels
from distrcpi.training.context import Context
from distrcpi.training.history import Iteration, Past

_MOSTLY_TIED = 0.7  # the share of states that tell actions apart, below which a classifier starts to forget
_SMALLER_BUDGET = 5  # evidence from a budget so many times smaller is not used again


@dataclass(frozen=True)
class Labelling:
    labels: Labels
    tie_weight: float = 0.0
    """Of an example that keeps the current action where all actions tie."""
    reused_iterations: int = 0
    """How far back evidence is used again."""
    variants: tuple[Labels, ...] = ()
    """To try in place of `labels` after a setback, or where rollouts cost more than fits."""
    costly_steps: float = math.inf
    """The steps for a state above which they do."""

    def evidence(self, context: Context, past: Past, estimates: QEstimates) -> Evidence:
        evidence = evidence_of(context.model, context.current_policy(past), estimates)
        return evidence.capped(generator(context.seed, "cap", past.next_number))

    def pooled(self, context: Context, past: Past, evidence: Evidence, budget: float) -> Evidence:
        """Joined by the evidence of recent iterations that rolled out much the same policy.

        If this one mostly ties, any policy will do.
        """
        mostly_tied = evidence.informative.mean() < _MOSTLY_TIED
        earlier = [
            context.history.evidence(iteration.number)
            for iteration in past.iterations[max(past.next_number - self.reused_iterations, 1) :]
            if (mostly_tied or _is_like_current(past, iteration))
            and _SMALLER_BUDGET * iteration.spending.budget > budget
        ]
        if not earlier:
            return evidence
        return Evidence.joined([*earlier, evidence]).capped(generator(context.seed, "pool", past.last.number))

    def choices(self, past: Past, estimates: QEstimates) -> tuple[Labels, ...]:
        is_costly = estimates.steps > self.costly_steps * len(estimates.states)
        had_setback = any(iteration.verdict.is_setback for iteration in past.iterations)
        return self.variants if self.variants and (is_costly or had_setback) else (self.labels,)


def _is_like_current(past: Past, iteration: Iteration) -> bool:
    """Whether it rolled out the current policy, or it and all since have stalled."""
    if iteration.spending.rolled_out == past.standing.current:
        return True
    before = past.up_to(iteration.number - 1)
    return past.standing.stalls - before.standing.stalls >= past.next_number - before.next_number
