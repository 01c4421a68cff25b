"""The part that judges new policies, on episodes that training never saw: which is the best, and which goes on."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

from distrcpi.evaluation.comparison import CLEAR, Gain, compare
from distrcpi.evaluation.scores import Score
from distrcpi.policies.base import Policy
from distrcpi.training.context import Context
from distrcpi.training.history import Past, Performance, Spending, Standing, Verdict

_LIKELY = 2.0  # standard errors


class Acceptance(ABC):
    def start(self, context: Context) -> Verdict:
        return Verdict(_performance(context, context.history.policy(0)), Gain(), Standing())

    def judge(self, context: Context, past: Past, policy: Policy | None, spending: Spending) -> Verdict:
        """An iteration that made no policy is a stall."""
        context.evaluator.forget_all_but([context.history.policy(past.standing.best), context.current_policy(past)])
        if policy is None:
            standing = past.standing
            return Verdict(past.performance(standing.current), Gain(), standing._replace(stalls=standing.stalls + 1))
        return self.judge_policy(context, past, policy, spending)

    @abstractmethod
    def judge_policy(self, context: Context, past: Past, policy: Policy, spending: Spending) -> Verdict: ...


@dataclass(frozen=True)
class AcceptAll(Acceptance):
    def judge_policy(self, context: Context, past: Past, policy: Policy, spending: Spending) -> Verdict:
        return Verdict(_performance(context, policy), Gain(), Standing(best=past.next_number, current=past.next_number))


@dataclass(frozen=True)
class AcceptIfNoWorse(Acceptance):
    """After a loss, the run goes back to the best policy."""

    doubt: float
    """The standard errors by which a policy may trail the best, if only slightly, and yet replace it."""
    tolerated_loss: float
    """Relative to the score. Going back also undoes what was learned, so a small loss may be better borne."""
    share_of_steps: float
    """Of the rollouts' steps, that each policy may take to settle a close call."""

    def judge_policy(self, context: Context, past: Past, policy: Policy, spending: Spending) -> Verdict:
        before = past.standing

        def gain_over(number: int, span_index: int | None = None) -> tuple[Gain, int]:
            other = context.history.policy(number)
            steps = self.share_of_steps * spending.steps
            return compare(context.evaluator, policy, other, context.episodes, steps, span_index)

        performance = _performance(context, policy)
        gain, episodes = gain_over(before.best)
        # Noise must not unseat the start.
        wins = self._wins(gain, performance) if before.best else gain.mean > CLEAR * gain.stderr
        fallback = before.best
        has_lost = self._loses(gain, performance)
        if gain.mean == -math.inf and not context.model.objective.average_reward:
            # Its episodes do not all end, yet it may be on the way to the best policy. Short episodes can show that.
            fallback = before.current
            has_lost = self._loses(gain_over(fallback, span_index=0)[0], performance)
        elif has_lost and self.tolerated_loss and gain.mean > -math.inf:
            has_lost = self.has_lost_before(past) and not self._recovers(
                past, gain_over(before.current)[0], performance
            )
        has_gained = wins and gain.mean > max(_LIKELY * gain.stderr, performance.worthwhile_gain)
        standing = Standing(
            best=past.next_number if wins else before.best,
            current=fallback if has_lost else past.next_number,
            stalls=before.stalls if has_gained else before.stalls + 1,
        )
        return Verdict(performance._replace(episodes=episodes), gain, standing)

    def _wins(self, gain: Gain, performance: Performance) -> bool:
        return gain.mean >= -min(self.doubt * gain.stderr, performance.worthwhile_gain)

    def _loses(self, gain: Gain, performance: Performance) -> bool:
        tolerated = self.tolerated_loss * abs(performance.score) if math.isfinite(performance.score) else 0.0
        return gain.mean < -max(_LIKELY * gain.stderr, tolerated)

    def has_lost_before(self, past: Past) -> bool:
        """One loss is borne, since it may lie on the way to a better kind of policy."""
        performance, gain, standing = past.last.verdict
        return standing.current != standing.best and self._loses(gain, performance)

    def _recovers(self, past: Past, progress: Gain, performance: Performance) -> bool:
        """Going back to the start would undo everything, so until that is beaten it is enough not to lose more."""
        if past.standing.best:
            return progress.mean > _LIKELY * progress.stderr
        return not self._loses(progress, performance)


def _performance(context: Context, policy: Policy) -> Performance:
    evaluator = context.evaluator
    count = context.episodes
    (sample,) = evaluator.samples([policy], count)
    score = Score.of(sample.scores(evaluator.unit))
    played = evaluator.episodes_behind(sample, policy, count)
    return Performance(score.mean, score.low, score.high, float(played["steps"].mean()), len(played))
