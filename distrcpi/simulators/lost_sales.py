"""Inventory control with lost sales and a fixed lead time (Zipkin 2008)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from distrcpi.core.arguments import one_of, real, whole
from distrcpi.core.simulator import Simulator

if TYPE_CHECKING:
    from distrcpi.core.rng import Rng

DEMANDS = ("poisson", "geometric")


@dataclass(frozen=True)
class LostSales(Simulator):
    """The state is the stock on hand, then the outstanding orders, oldest first. The action is the order size."""

    penalty: float = 9.0
    holding: float = 1.0
    lead_time: int = 4
    demand: str = "poisson"
    mean: float = 5.0

    average_reward = True
    max_steps = 1000
    unit = "cost"

    def __post_init__(self) -> None:
        for name in ("penalty", "holding", "mean"):
            object.__setattr__(self, name, real(name, getattr(self, name), 0, 1e5, above=True))
        object.__setattr__(self, "lead_time", whole("lead_time", self.lead_time, 1, 100))
        one_of("demand", self.demand, DEMANDS)

    @cached_property
    def poisson_demand(self) -> bool:
        return self.demand == "poisson"

    @cached_property
    def max_order(self) -> int:
        return self._quantile(1)

    @cached_property
    def max_position(self) -> int:
        """The most that may be on hand and on order."""
        return self._quantile(self.lead_time + 1)

    @property
    def n_actions(self) -> int:
        return self.max_order + 1

    def _quantile(self, periods: int) -> int:
        """The newsvendor quantile of the demand of several periods."""
        critical_ratio = min(self.penalty / (self.penalty + self.holding), 1 - 1e-7)
        k = -1
        cumulative = 0.0
        while cumulative < critical_ratio:
            k += 1
            cumulative += math.exp(self._log_probability(k, periods))
        return k

    def _log_probability(self, k: int, periods: int) -> float:
        """That the demand of several periods is k: Poisson, or else negative binomial."""
        mean = self.mean
        if self.poisson_demand:
            return k * math.log(periods * mean) - periods * mean - math.lgamma(k + 1)
        log_ways = math.lgamma(k + periods) - math.lgamma(k + 1) - math.lgamma(periods)
        return log_ways + k * math.log(mean) - (k + periods) * math.log1p(mean)

    def reset(self, rng: Rng) -> np.ndarray:
        return np.zeros(self.lead_time, np.int64)

    def step(self, state: np.ndarray, action: int, rng: Rng) -> tuple[float, bool]:
        demand = rng.poisson(self.mean) if self.poisson_demand else rng.geometric(1 / (1 + self.mean)) - 1
        left = max(state[0] - demand, 0)
        lost = left - (state[0] - demand)
        for i in range(len(state) - 1):
            state[i] = state[i + 1]
        state[len(state) - 1] = action
        state[0] += left
        return -(self.holding * left + self.penalty * lost), False

    def baseline(self, state: np.ndarray) -> int:
        """Order the most that is allowed."""
        position = 0
        for i in range(len(state)):
            position += state[i]
        return max(min(self.max_order, self.max_position - position), 0)

    def allowed(self, state: np.ndarray, action: int) -> bool:
        return action <= self.baseline(state)
