"""The part that judges new policies, on episodes that training never saw: which is the best, and which goes on."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from distrcpi.estimation.estimates import QEstimates
from distrcpi.evaluation.comparison import CLEAR, Gain, compare
from distrcpi.evaluation.presets import EpisodeCount
from distrcpi.evaluation.scores import Score
from distrcpi.policies.base import Policy
from distrcpi.training.context import Context
from distrcpi.training.diagnosis import mean_regret
from distrcpi.training.history import Past, Performance, Standing, Verdict

_SHARE = 1 / 20  # of the evaluation allowance, for an iteration's score
_SCREENING_STEPS = 100  # the fewest for a policy in the first round of screening
_SCREENING_SHARE = 1 / 400  # and otherwise, their share of the rollouts' steps
_LIKELY = 2.0  # standard errors


class Acceptance(ABC):
    def start(self, context: Context) -> Verdict:
        return Verdict(_performance(context, context.history.policy(0)), Gain(), Standing())

    def screen(self, context: Context, past: Past, policies: list[Policy], estimates: QEstimates) -> Policy | None:
        """The best of several, by halving, on episodes of their own so that its later score is fair."""
        evaluator = context.new_evaluator("screening", past.next_number)
        steps = max(_SCREENING_STEPS, _SCREENING_SHARE * estimates.steps)
        episodes = max(2, round(steps / past.last.verdict.performance.episode_steps))
        while len(policies) > 1:
            samples = evaluator.samples_at(0, policies, EpisodeCount.exactly(episodes))
            losses = [-evaluator.unit.sign * sample.scores(evaluator.unit).mean() for sample in samples]
            better_half = np.argsort(losses, kind="stable")[: len(policies) // 2]
            policies = [policies[i] for i in sorted(better_half)]
            episodes *= 2
        return policies[0] if policies else None

    def judge(self, context: Context, past: Past, policy: Policy | None, estimates: QEstimates) -> Verdict:
        """An iteration that made no policy is a stall."""
        if policy is None:
            standing = past.standing
            return Verdict(past.performance(standing.current), Gain(), standing._replace(stalls=standing.stalls + 1))
        return self.judge_policy(context, past, policy, estimates)

    @abstractmethod
    def judge_policy(self, context: Context, past: Past, policy: Policy, estimates: QEstimates) -> Verdict: ...


@dataclass(frozen=True)
class AcceptAll(Acceptance):
    def judge_policy(self, context: Context, past: Past, policy: Policy, estimates: QEstimates) -> Verdict:
        return Verdict(_performance(context, policy), Gain(), Standing(best=past.next_number, current=past.next_number))


@dataclass(frozen=True)
class AcceptIfNoWorse(Acceptance):
    """A policy that is likely to be worse than the best is not rolled out. The best one is, again."""

    counts_merged_steps: bool
    """A close call may take a quarter of the rollouts' steps. With this, also of those that merging states saved."""

    def judge_policy(self, context: Context, past: Past, policy: Policy, estimates: QEstimates) -> Verdict:
        before = past.standing
        steps = estimates.steps / 4 * (estimates.weight.mean() if self.counts_merged_steps else 1)

        def gain_over(number: int, span_index: int | None = None) -> tuple[Gain, int]:
            other = context.history.policy(number)
            return compare(context.evaluator, policy, other, _episodes(context), steps, span_index)

        performance = _performance(context, policy)
        gain, episodes = gain_over(before.best)
        wins = gain.mean >= 0 if before.best else gain.mean > CLEAR * gain.stderr  # noise must not unseat the start
        if gain.mean == -math.inf and not context.model.objective.average_reward:
            # Its episodes do not all end, yet it may be on the way to the best policy. Short episodes can show that.
            fallback = before.current
            progress, _ = gain_over(fallback, span_index=0)
            has_advanced = _is_worthwhile(progress, performance)
        else:
            fallback = before.best
            progress = gain
            has_advanced = wins and _is_worthwhile(progress, performance)
        is_unseen_gain = progress == Gain(0, 0) and _is_promising(context, past, policy, estimates)
        standing = Standing(
            best=past.next_number if wins else before.best,
            current=past.next_number if progress.mean >= -_LIKELY * progress.stderr else fallback,
            stalls=before.stalls if has_advanced or is_unseen_gain else before.stalls + 1,
        )
        return Verdict(performance._replace(episodes=episodes), gain, standing)


def _is_worthwhile(gain: Gain, performance: Performance) -> bool:
    return gain.mean > max(_LIKELY * gain.stderr, performance.worthwhile_gain)


def _is_promising(context: Context, past: Past, policy: Policy, estimates: QEstimates) -> bool:
    """Whether the Q estimates call it far better. A gain can take several iterations to reach the start states."""
    current = context.current_policy(past)
    return mean_regret(context.model, policy, estimates) < mean_regret(context.model, current, estimates) / 10


def _episodes(context: Context) -> EpisodeCount:
    return context.evaluator.allowance.episodes(_SHARE)


def _performance(context: Context, policy: Policy) -> Performance:
    evaluator = context.evaluator
    count = _episodes(context)
    (sample,) = evaluator.samples([policy], count)
    score = Score.of(sample.scores(evaluator.unit))
    played = evaluator.play(policy, count.least) if sample.reason else sample.episodes
    return Performance(score.mean, score.low, score.high, float(played["steps"].mean()), len(played))
