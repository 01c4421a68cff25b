"""The lost-sales testbed of Zipkin (2008) and Temizöz et al. (2025), against tuned base-stock rules.

`short` has the 24 instances with lead times 2 to 4, evaluated exactly, and `rules` the base-stock rules on them. `long`
has the six with lead times 6 to 10, evaluated by simulation, as the rules always are. Times are those of training."""

import argparse
import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass

import numpy as np

import distrcpi
from distrcpi.exact import optimality_gap
from distrcpi.simulators import LostSales

PUBLISHED = {"poisson": {6: 9.65, 8: 10.18, 10: 10.57}, "geometric": {6: 24.20, 8: 25.07, 10: 25.71}}


@dataclass(frozen=True)
class CappedBaseStock:
    level: int
    cap: int

    def __call__(self, state):
        return max(min(self.level - state.sum(), self.cap), 0)


@dataclass(frozen=True)
class Unrestricted(LostSales):
    """Lets a base-stock rule replace any demand in one order."""

    @property
    def max_order(self) -> int:
        return self.max_position


def tuned(model: LostSales, caps: range) -> CappedBaseStock:
    """The best rule by paired simulation, walking down from the largest level that is allowed."""

    def cost(rule: CappedBaseStock) -> float:
        return distrcpi.evaluate(model, rule, episodes=1000, seed=1, workers=1)["policy"].mean

    found = {}
    for cap in caps:
        for level in range(model.max_position, 0, -1):
            found[CappedBaseStock(level, cap)] = latest = cost(CappedBaseStock(level, cap))
            if latest > 1.005 * min(value for rule, value in found.items() if rule.cap == cap):
                break
    return min(found, key=found.get)


def baselines(model: LostSales) -> dict[str, tuple[LostSales, CappedBaseStock]]:
    """Each tuned rule, with a model that allows its orders."""
    free, low = Unrestricted(**asdict(model)), min(int(model.mean) - 1, model.max_order)
    return {
        "base-stock": (free, tuned(free, range(free.max_order, free.max_order + 1))),
        "capped": (model, tuned(model, range(low, min(low + 6, model.max_order) + 1))),
    }


def trained(model: LostSales, settings: dict) -> tuple[distrcpi.Policy, float]:
    start = time.perf_counter()
    return distrcpi.train(model, **settings).policy, time.perf_counter() - start


def simulated(model: LostSales, rule, episodes: int):
    """The same seed gives every rule the same demands."""
    return distrcpi.evaluate(model, rule, episodes=episodes, seed=7)["policy"]


def short_instances() -> Iterator[LostSales]:
    for demand, penalty, lead_time in itertools.product(PUBLISHED, (4, 9, 19, 39), (2, 3, 4)):
        print(f"{demand:9} p={penalty:<2} L={lead_time}", end=" ")
        yield LostSales(penalty=penalty, lead_time=lead_time, demand=demand)


def show_rows(layout: str, rows: Iterable[Sequence[float]]) -> None:
    shown = []
    for row in rows:
        print(layout.format(*row), flush=True)
        shown.append(row)
    for name, row in {"mean": np.mean(shown, axis=0), "worst": np.max(shown, axis=0)}.items():
        print(f"{name:18}", layout.format(*row))


def short(settings: dict) -> None:
    def row(model: LostSales) -> tuple[float, float]:
        policy, seconds = trained(model, settings)
        return seconds, optimality_gap(model, policy).percent

    show_rows("{:5.1f} s  gap {:.4f}%", map(row, short_instances()))


def rules(settings: dict) -> None:
    def row(model: LostSales) -> list[float]:
        optimum = -distrcpi.solve(model).start_value
        return [100 * simulated(*pair, 20_000).mean / optimum - 100 for pair in baselines(model).values()]

    show_rows("base-stock {:.1f}%   capped {:.1f}%", map(row, short_instances()))


def long(settings: dict) -> None:
    for demand, lead_time in itertools.product(PUBLISHED, (6, 8, 10)):
        model = LostSales(penalty=19, lead_time=lead_time, demand=demand)
        policy, seconds = trained(model, settings)
        print(f"{demand:9} L={lead_time:<2} {seconds:5.1f} s  published {PUBLISHED[demand][lead_time]}", end="")
        rules = {"distrcpi": (model, policy)} | baselines(model)
        print(*(f"  {name} {simulated(*pair, 300_000)}" for name, pair in rules.items()), flush=True)


SUITES = {
    "short": (short, {"states": 10_000, "budget": 1000}),
    "rules": (rules, {}),
    "long": (long, {"states": 10_000, "budget": 400, "horizon": 40}),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("instances", choices=SUITES)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    suite, sizes = SUITES[arguments.instances]
    suite(sizes | {"seed": arguments.seed})
