"""Stock that perishes, with customers who take the oldest or the newest (Temizöz et al. 2025)."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

import distrcpi

MEAN_DEMAND = 4.0
LOST_SALE = WASTE = 100.0
COUNTS = np.arange(200)


def fitted_demand(mean, variance):
    """The chance of each count, under the two-moment fit of Adan, van Eenige and Resing for variance ≥ mean."""
    if mean == 0:
        return (COUNTS == 0) * 1.0
    a = variance / mean**2 - 1 / mean
    if a == 0:
        return stats.poisson.pmf(COUNTS, mean)
    if a < 1:
        k = math.floor(1 / a)
        q = ((1 + k) * a - math.sqrt((1 + k) * (1 - a * k))) / (1 + a)
        p = mean / (k + 1 - q + mean)
        return q * stats.nbinom.pmf(COUNTS, k, 1 - p) + (1 - q) * stats.nbinom.pmf(COUNTS, k + 1, 1 - p)
    roots = 1 + a + math.sqrt(a**2 - 1), 1 + a - math.sqrt(a**2 - 1)
    return sum(stats.nbinom.pmf(COUNTS, 1, 1 / (1 + mean * r / 2)) / r for r in roots)


def cumulative(chances):
    """Without the counts that are too rare to matter."""
    chance_up_to = chances.cumsum()
    return chance_up_to[: np.searchsorted(chance_up_to, 1 - 1e-10) + 1]


def draw_count(chance_up_to, rng):
    u = rng.random()
    count = 0
    while count < len(chance_up_to) - 1 and u >= chance_up_to[count]:
        count += 1
    return count


@dataclass(frozen=True)
class Perishables(distrcpi.Simulator):
    """The state counts the stock by age, oldest first, and then the orders on their way. The action is the order."""

    life: int = 4
    lead_time: int = 1
    variation: float = 1.0
    """The standard deviation of demand, relative to that of a Poisson."""
    oldest_first: float = 0.0
    """The share of customers who take the oldest stock."""

    average_reward = True
    unit = "cost"

    def demand(self, share):
        return fitted_demand(MEAN_DEMAND * share, MEAN_DEMAND * share * self.variation**2)

    @cached_property
    def for_oldest(self):
        return cumulative(self.demand(self.oldest_first))

    @cached_property
    def for_newest(self):
        return cumulative(self.demand(1 - self.oldest_first))

    @cached_property
    def most_stock(self):
        """The median demand over the lead time, the life and one more period."""
        period = np.convolve(self.demand(self.oldest_first), self.demand(1 - self.oldest_first))
        total = np.ones(1)
        for _ in range(self.life + self.lead_time + 1):
            total = np.convolve(total, period)
        return int(np.searchsorted(total.cumsum(), 0.5))

    @property
    def n_actions(self):
        return self.most_stock + 1

    def reset(self, rng):
        return np.zeros(self.life + self.lead_time - 1, np.int64)

    def allowed(self, state, action):
        return action == 0 or state.sum() + action <= self.most_stock

    def step(self, state, action, rng):
        want_oldest = draw_count(self.for_oldest, rng) if self.oldest_first > 0 else 0
        want_newest = draw_count(self.for_newest, rng) if self.oldest_first < 1 else 0
        order = action
        on_hand = min(self.life, len(state))
        for age in range(on_hand):
            sold = min(state[age], want_oldest)
            state[age] -= sold
            want_oldest -= sold
        if self.lead_time == 0:  # the order is on hand too, and is the newest stock
            sold = min(order, want_oldest + want_newest)
            order -= sold
            want_newest += want_oldest - sold
            want_oldest = 0
        for age in range(on_hand - 1, -1, -1):
            sold = min(state[age], want_newest)
            state[age] -= sold
            want_newest -= sold
        cost = LOST_SALE * (want_oldest + want_newest) + WASTE * state[0]
        for age in range(len(state) - 1):
            state[age] = state[age + 1]
        state[len(state) - 1] = order
        return -cost, False

    def baseline(self, state):
        """Order up to the mean demand over the lead time and two more periods."""
        return max(int(MEAN_DEMAND) * (self.lead_time + 2) - state.sum(), 0)
