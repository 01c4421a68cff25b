"""Sizes that the user left open, worked out from the problem and never from the clock."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from distrcpi.core.objective import Objective
from distrcpi.estimation.candidates import training_candidates
from distrcpi.estimation.horizons import HorizonProbe, discounted_horizon
from distrcpi.models.model import Model
from distrcpi.training.history import Past

_MOST_DOUBLINGS = 2
_MOST_BUDGET = 20_000
_FINAL_WEIGHT = 0.01


class GivenSize(NamedTuple):
    """The user's number of states or budget, if there is one."""

    value: float | None
    is_ceiling: bool = False
    """Whether it is kept for when the default size has stopped helping."""

    def or_default(self, default: float, past: Past) -> float:
        if self.value is None:
            return default
        return min(self.value, default) if self.is_ceiling and not past.standing.stalls else self.value


@dataclass(frozen=True)
class DefaultSizes:
    """An iteration is given a number of simulator steps. That and the length of a rollout give the other sizes."""

    first_steps: float
    """Each stall doubles them."""
    least_states: int
    most_states: int
    least_budget: int
    first_weight: float
    """Where episodes end, rollouts go on until the discount has fallen to this. Each stall doubles their length."""
    probe: HorizonProbe
    """Finds the horizon where they do not end."""

    def steps(self, past: Past) -> float:
        return self.first_steps * 2 ** min(past.standing.stalls, _MOST_DOUBLINGS)

    def episodic_horizon(self, objective: Objective, stalls: int) -> int:
        lengthening = 2 ** min(stalls, 10)
        return discounted_horizon(objective, max(self.first_weight**lengthening, _FINAL_WEIGHT))

    def states(self, model: Model, past: Past) -> int:
        """As many as can have one rollout of each action."""
        length = min(past.episode_steps, self.episodic_horizon(model.objective, stalls=0))
        steps_each = training_candidates(model).per_state * length
        return int(np.clip(self.steps(past) / steps_each, self.least_states, self.most_states))

    def budget(self, past: Past, pairs: int, horizon: int) -> float:
        affordable = self.steps(past) / (pairs * min(past.episode_steps, horizon))
        return float(np.clip(round(affordable), self.least_budget, _MOST_BUDGET))
