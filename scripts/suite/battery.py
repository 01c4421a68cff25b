"""A battery beside a solar farm, which trades hourly for a week."""

from dataclasses import dataclass

import numpy as np

import distrcpi

HOURS = np.arange(24)
RATES = np.linspace(-5, 5, 11)  # MW into the battery, for each action
REST = 5
TIME, CHARGE, PRICE_SHOCK, CLEARNESS = range(4)


def peak(height, hour, width):
    return height * np.exp(-(((HOURS - hour) / width) ** 2))


USUAL_PRICE = 60 + peak(25, 8, 2) + peak(55, 19, 2.2) - peak(25, 13, 2.5) - peak(20, 3, 2.5)
FULL_SUN = 6 * np.maximum(0, np.sin((HOURS - 6) / 12 * np.pi))


@dataclass(frozen=True)
class Battery(distrcpi.Simulator):
    capacity: float = 20.0
    efficiency: float = 0.95
    wear: float = 3.0
    export_limit: float = 4.0
    hours: int = 168

    n_actions = len(RATES)
    discount = 1.0
    unit = "total reward"

    def reset(self, rng):
        return np.array([0.0, self.capacity / 2, 0.0, 0.0])

    def allowed(self, state, action):
        return 0 <= state[CHARGE] + RATES[action] <= self.capacity

    def price(self, state):
        return USUAL_PRICE[int(state[TIME]) % 24] + state[PRICE_SHOCK]

    def step(self, state, action, rng):
        rate = RATES[action]
        solar = FULL_SUN[int(state[TIME]) % 24] * min(max(0.7 + state[CLEARNESS], 0.0), 1.0)
        drawn = rate / self.efficiency if rate > 0 else rate * self.efficiency
        exported = min(solar - drawn, self.export_limit)
        profit = exported * self.price(state) - self.wear * abs(rate)
        state[TIME] += 1
        state[CHARGE] += rate
        state[PRICE_SHOCK] = 0.8 * state[PRICE_SHOCK] + rng.normal(0, 10)
        state[CLEARNESS] = 0.9 * state[CLEARNESS] + rng.normal(0, 0.1)
        return profit, state[TIME] >= self.hours

    def baseline(self, state):
        """Buy below 45, and sell above 80."""
        if self.price(state) < 45:
            return REST + int(min(5, self.capacity - state[CHARGE]))
        if self.price(state) > 80:
            return REST - int(min(4, state[CHARGE]))
        return REST
