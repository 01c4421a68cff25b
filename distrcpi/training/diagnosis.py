"""How well an iteration went, and what to tell a user when the run has ended."""

import math

import numpy as np

from distrcpi.estimation.estimates import QEstimates
from distrcpi.estimation.states import distinct
from distrcpi.evaluation.comparison import Gain
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.policies.calling import actions_in
from distrcpi.training.history import Diagnosis, Iteration, Past

_ALL_TIED = 0.98
_LARGE_GAIN = 0.01  # of the score


def diagnose(model: Model, policy: Policy, estimates: QEstimates) -> Diagnosis:
    sampled = estimates.count.any(axis=1)
    behind = estimates.behind
    tied = sampled & ~behind.any(axis=1)
    doubtful = (behind & (estimates.regret < 2 * estimates.regret_stderr)).any(axis=1)
    states = max(int(sampled.sum()), 1)
    return Diagnosis(
        tied=float(tied.sum() / states),
        label_noise=float(doubtful.sum() / states),
        fit_regret=_mean_regret(model, policy, estimates),
        repeated=float(1 - len(distinct(estimates.states)[0]) / estimates.weight.sum()),
    )


def _mean_regret(model: Model, policy: Policy, estimates: QEstimates) -> float:
    """Of the policy's actions, where they were tried."""
    is_taken = estimates.actions == actions_in(model, policy, estimates.states)[:, None]
    regret = np.where(is_taken, estimates.regret, np.inf).min(axis=1)
    known = np.isfinite(regret)
    return float(np.average(regret[known], weights=estimates.weight[known])) if known.any() else 0.0


def advice(past: Past) -> str:
    """Whether more effort is likely to pay. If nothing beat the start, why that may be."""
    if past.last.number == 0:
        return ""
    if not past.standing.best:
        return _why_the_start_was_kept(past.last)
    if all(iteration.verdict.gain == Gain() for iteration in past.iterations):  # no policies were compared
        return ""
    kept = [iteration for iteration in past.last_half() if iteration.verdict.standing.best == iteration.number]
    gains = [iteration.verdict.gain for iteration in kept]
    gain = Gain(sum(gain.mean for gain in gains), math.hypot(*(gain.stderr for gain in gains)))
    if gain.mean > max(2 * gain.stderr, past.performance(past.standing.best).worthwhile_gain):
        return "The policy was still improving, so more effort is likely to pay."
    score = past.last.verdict.performance.score
    if math.isnan(score) or 2 * past.last.verdict.gain.stderr > _LARGE_GAIN * abs(score):
        return "The episodes were too noisy to show whether the policy was still improving. More effort may pay."
    if gain.mean <= 2 * gain.stderr:
        return "The last half of the run brought no gain that could be measured, so more effort is unlikely to pay."
    return "The last half of the run gained under 0.1%, so more effort is likely to pay little."


def _why_the_start_was_kept(last: Iteration) -> str:
    performance, gain, _ = last.verdict
    kept = "No iteration beat the starting policy, so it is kept."
    if gain.mean == -math.inf:
        return (
            f"{kept} The last had no score: it is unstable, or some of its episodes never end. More effort may help, "
            "as may max_steps if episodes should be cut short."
        )
    if last.diagnosis.tied > _ALL_TIED:
        return (
            f"All actions tied in {last.diagnosis.tied:.0%} of the states, so there was little to learn from. Rewards "
            f"may be too sparse, or the horizon of {last.spending.horizon} too short: raise the horizon or the effort, "
            "define sample_state to start nearer the rewards, or start from a better policy."
        )
    if gain.mean < -max(2 * gain.stderr, performance.worthwhile_gain):
        return f"{kept} The last was still behind it. More effort may help, as may better features."
    return (
        f"{kept} The last was level with it. Either it is about the best, and more effort is unlikely to pay, or the "
        "rewards of a better one are never reached: sample_state can start rollouts nearer to them."
    )
