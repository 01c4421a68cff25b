"""Score the airline's specialised method, Lagrangian relaxation (Topaloglu 2009), as precisely as the suite's policies.

Each fare is split among its legs, so that each leg has a small dynamic programme of its own. The sum of their values
is an upper bound, which subgradient steps on the splits lower. The policy accepts a fare that covers its seats' values.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from suite.airline import ACCEPT, PERIOD, PRODUCT, REFUSE, SEATS, Airline, Network
from suite_table import SCORING_SEED

import distrcpi


def leg_values(network: Network, chances: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(periods + 1, legs, seats left), when each leg earns its (periods, products, legs) shares of the fares."""
    values = np.zeros((len(chances) + 1, len(network.seats), network.seats.max() + 1))
    for period in reversed(range(len(chances))):
        gains = np.maximum(shares[period, :, :, None] - np.diff(values[period + 1]), 0)
        values[period] = values[period + 1]
        values[period, :, 1:] += np.einsum("j,ji,jix->ix", chances[period], network.uses, gains)
    return values


def acceptance(network: Network, chances: np.ndarray, shares: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(periods, products, legs): the chance that each leg would accept, left to itself."""
    seats_left = (np.arange(values.shape[2]) == network.seats[:, None]).astype(float)
    accepted = np.zeros(shares.shape)
    for period in range(len(chances)):
        accepts = (shares[period, :, :, None] > np.diff(values[period + 1])) * seats_left[:, 1:]
        accepted[period] = accepts.sum(axis=2) * network.uses
        sold = np.einsum("j,ji,jix->ix", chances[period], network.uses, accepts)
        seats_left[:, 1:] -= sold
        seats_left[:, :-1] += sold
    return accepted


def relaxed_values(network: Network, steps: int) -> np.ndarray:
    chances = np.diff(network.chance_up_to, prepend=0, append=1)
    part = network.uses / np.maximum(network.uses.sum(axis=1, keepdims=True), 1)
    shares = np.tile(network.fare[:, None] * part, (len(chances), 1, 1))
    for step in range(steps):
        accepted = acceptance(network, chances, shares, leg_values(network, chances, shares))
        excess = (accepted - (accepted * part).sum(axis=2, keepdims=True)) * network.uses
        shares -= 0.5 * network.fare[:, None] * excess / (1 + step) ** 0.75
    return leg_values(network, chances, shares)


@dataclass(frozen=True)
class BidPrices:
    network: Network
    values: np.ndarray

    def __call__(self, state):
        price = 0.0
        for leg in range(len(state) - SEATS):
            if self.network.uses[state[PRODUCT], leg]:
                seats = state[SEATS + leg]
                if seats == 0:
                    return REFUSE
                later = self.values[state[PERIOD] + 1, leg]
                price += later[seats] - later[seats - 1]
        return ACCEPT if self.network.fare[state[PRODUCT]] >= price else REFUSE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="One of Topaloglu's.")
    parser.add_argument("--steps", type=int, default=200)
    arguments = parser.parse_args()
    model = Airline(str(arguments.file))
    network = model.network
    values = relaxed_values(network, arguments.steps)
    print(f"Upper bound: {values[0, range(len(network.seats)), network.seats].sum():,.0f}")
    print(distrcpi.evaluate(model, BidPrices(network, values), episodes=200_000, seed=SCORING_SEED))


if __name__ == "__main__":
    main()
