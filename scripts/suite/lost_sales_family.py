"""Lost sales under any demand, for one policy that serves every item (Temizöz et al. 2026)."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import distrcpi

COUNTS = np.arange(1024)


def binomial(trials, chance):
    left = np.maximum(trials - COUNTS[:-1], 0)
    return (1 - chance) ** trials * np.cumprod(np.append(1, left / COUNTS[1:] * chance / (1 - chance)))


def geometric_sum(terms, ratio):
    return (1 - ratio) ** terms * np.cumprod(np.append(1, (terms + COUNTS[:-1]) / COUNTS[1:] * ratio))


def fitted_demand(mean, variance):
    """The chance of each count, under the two-moment fit of Adan, van Eenige and Resing."""
    a = variance / mean**2 - 1 / mean
    if abs(a) < 1e-9:
        return math.exp(-mean) * np.cumprod(np.append(1, mean / COUNTS[1:]))
    k = math.floor(1 / abs(a))
    if a < 0:
        q = (1 + a * (1 + k) + math.sqrt(max(-a * k * (1 + k) - k, 0))) / (1 + a)
        chance = min(mean / (k + 1 - q), 1 - 1e-12)
        return q * binomial(k, chance) + (1 - q) * binomial(k + 1, chance)
    if a < 1:
        q = ((1 + k) * a - math.sqrt((1 + k) * max(1 - a * k, 0))) / (1 + a)
        ratio = mean / (k + 1 - q + mean)
        return q * geometric_sum(k, ratio) + (1 - q) * geometric_sum(k + 1, ratio)
    roots = 1 + a + math.sqrt(a**2 - 1), 1 + a - math.sqrt(a**2 - 1)
    return sum(geometric_sum(1, mean * r / (2 + mean * r)) / r for r in roots)


@dataclass(frozen=True)
class Item(distrcpi.Simulator):
    """The state is the stock on hand, then the orders on their way, oldest first. Holding a unit costs 1."""

    penalty: float = 39.0
    mean: float = 5.0
    spread: float = 0.25
    """Of demand. At 0 its standard deviation is the least that whole numbers allow, and at 1 twice the mean."""
    lead_time: int = 4

    quantities = True
    average_reward = True
    unit = "cost"

    @cached_property
    def chances(self):
        least = math.sqrt(self.mean % 1 * (1 - self.mean % 1))
        return fitted_demand(self.mean, (least + self.spread * (2 * self.mean - least)) ** 2)

    @cached_property
    def chance_up_to(self):
        return self.chances.cumsum()[: self.quantile(1, 1 - 1e-9) + 1]

    def quantile(self, periods, level):
        """Of the demand of so many periods."""
        size = 4 * len(COUNTS)
        return int(np.searchsorted(np.fft.irfft(np.fft.rfft(self.chances, size) ** periods).cumsum(), level))

    @cached_property
    def most_order(self):
        return self.quantile(1, self.penalty / (self.penalty + 1))

    @cached_property
    def most_position(self):
        return self.quantile(self.lead_time + 1, self.penalty / (self.penalty + 1))

    @property
    def n_actions(self):
        return self.most_order + 1

    def reset(self, rng):
        return np.zeros(self.lead_time, np.int64)

    def allowed(self, state, action):
        return action <= self.baseline(state)

    def step(self, state, action, rng):
        left = state[0] - np.searchsorted(self.chance_up_to, rng.random())
        for i in range(len(state) - 1):
            state[i] = state[i + 1]
        state[len(state) - 1] = action
        state[0] += max(left, 0)
        return -max(left, 0) - self.penalty * max(-left, 0), False

    def features(self, state):
        """Before the state come the usual terms of a rule: the room under the limits, and the inventory position."""
        return np.concatenate((np.array([self.most_position - state.sum(), self.most_order, state.sum()]), state))

    def baseline(self, state):
        """Order the most that is allowed."""
        return max(min(self.most_order, self.most_position - state.sum()), 0)


def every_item():
    return distrcpi.Family(Item, {"penalty": (2, 100), "mean": (2, 12), "spread": (0, 1), "lead_time": (1, 10)})
