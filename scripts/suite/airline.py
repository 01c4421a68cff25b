"""Seat control on an airline network, from one of the files of Topaloglu (2009)."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

import distrcpi

HUB = 0
REFUSE, ACCEPT = range(2)
PERIOD, PRODUCT, SEATS = range(3)  # places in the state; the seats left on each leg come last


@dataclass(frozen=True)
class Network:
    """The last product stands for no request: it has no legs and no fare."""

    seats: np.ndarray
    fare: np.ndarray
    uses: np.ndarray
    """(products, legs): 1 where a product needs a seat."""
    chance_up_to: np.ndarray
    """(periods, products): that the request is for this product or an earlier one."""


def read_network(path):
    lines = [line for line in Path(path).read_text().splitlines() if line.strip() and not line.startswith("#")]
    rows = iter([float(number) for number in re.findall(r"[-+.\deE]+", line)] for line in lines)
    periods = int(next(rows)[0])
    legs = [next(rows) for _ in range(int(next(rows)[0]))]
    products = [next(rows) for _ in range(int(next(rows)[0]))]
    chances = np.array([next(rows)[4::4] for _ in range(periods)])
    uses = np.zeros((len(products) + 1, len(legs)), np.int64)
    for product, (origin, destination, _, _) in enumerate(products):
        for leg, (start, end, _) in enumerate(legs):
            uses[product, leg] = (start, end) in ((origin, HUB), (HUB, destination))
    seats = np.array([seats for _, _, seats in legs], np.int64)
    fare = np.array([fare for _, _, _, fare in products] + [0.0])
    return Network(seats, fare, uses, chances.cumsum(axis=1))


@dataclass(frozen=True)
class Airline(distrcpi.Simulator):
    """At most one request comes in a period. Accept it, if each of its legs has a seat, or refuse it."""

    path: str

    n_actions = 2
    discount = 1.0

    @cached_property
    def network(self):
        return read_network(self.path)

    def draw_request(self, period, rng):
        return np.searchsorted(self.network.chance_up_to[period], rng.random())

    def reset(self, rng):
        state = np.zeros(SEATS + len(self.network.seats), np.int64)
        state[PRODUCT] = self.draw_request(0, rng)
        state[SEATS:] = self.network.seats
        return state

    def allowed(self, state, action):
        if action == ACCEPT:
            for leg in range(len(state) - SEATS):
                if state[SEATS + leg] < self.network.uses[state[PRODUCT], leg]:
                    return False
        return True

    def step(self, state, action, rng):
        revenue = 0.0
        if action == ACCEPT:
            revenue = self.network.fare[state[PRODUCT]]
            for leg in range(len(state) - SEATS):
                state[SEATS + leg] -= self.network.uses[state[PRODUCT], leg]
        state[PERIOD] += 1
        done = state[PERIOD] == len(self.network.chance_up_to)
        if not done:
            state[PRODUCT] = self.draw_request(state[PERIOD], rng)
        return revenue, done

    def features(self, state):
        """The period, the fare, the seats left, and which legs are asked for."""
        legs = len(state) - SEATS
        features = np.empty(2 + 2 * legs)
        features[0] = state[PERIOD]
        features[1] = self.network.fare[state[PRODUCT]]
        for leg in range(legs):
            features[2 + leg] = state[SEATS + leg]
            features[2 + legs + leg] = self.network.uses[state[PRODUCT], leg]
        return features

    def baseline(self, state):
        """First come, first served."""
        return ACCEPT if self.allowed(state, ACCEPT) else REFUSE
