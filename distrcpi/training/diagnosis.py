"""How well an iteration went, and what to tell a user whose run went badly."""

import math

import numpy as np

from distrcpi.estimation.estimates import QEstimates
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.policies.calling import actions_in
from distrcpi.training.history import Diagnosis, Iteration
from distrcpi.training.parts.stopping import MAX_STALLS

_COARSE = 5e-3  # a relative error of the last gain that may hide a real one
_ALL_TIED = 0.98


def diagnose(model: Model, policy: Policy, estimates: QEstimates) -> Diagnosis:
    sampled = estimates.count.any(axis=1)
    behind = estimates.behind
    tied = sampled & ~behind.any(axis=1)
    doubtful = (behind & (estimates.regret < 2 * estimates.regret_stderr)).any(axis=1)
    states = max(sampled.sum(), 1)
    return Diagnosis(float(tied.sum() / states), float(doubtful.sum() / states), mean_regret(model, policy, estimates))


def mean_regret(model: Model, policy: Policy, estimates: QEstimates) -> float:
    """Of the policy's actions, where they were tried."""
    is_taken = estimates.actions == actions_in(model, policy, estimates.states)[:, None]
    regret = np.where(is_taken, estimates.regret, np.inf).min(axis=1)
    known = np.isfinite(regret)
    return float(np.average(regret[known], weights=estimates.weight[known])) if known.any() else 0.0


def advice(last: Iteration) -> str | None:
    """Why a run that ended in noise, or kept its starting policy, may have done so."""
    performance, gain, standing = last.verdict
    if standing.best or last.number == 0:
        is_noisy = last.verdict.is_setback or gain.stderr > _COARSE * abs(performance.score)
        if standing.stalls >= MAX_STALLS and is_noisy:
            return "The last iterations were limited by noise, so a larger budget may find a better policy."
        return None
    if gain.mean == -math.inf:
        return (
            "No iteration beat the starting policy, so it is kept. The last had no score: it is unstable, or some of "
            "its episodes never end. More iterations may help, as may max_steps if episodes should be cut short."
        )
    tied, label_noise, fit_regret = last.diagnosis
    if tied > _ALL_TIED:
        return (
            f"All actions tied in {tied:.0%} of the states, so there was little to learn from. Rewards may be too "
            f"sparse, or the horizon of {last.spending.horizon} too short: raise the horizon or the budget, define "
            "sample_state to start nearer the rewards, or start from a better policy."
        )
    return (
        f"No iteration beat the starting policy, so it is kept. {label_noise:.0%} of the last labels were within "
        f"noise (a larger budget helps), and the classifier lost {fit_regret:.3g} a state against them (more "
        "states, better features or a larger learner help)."
    )
