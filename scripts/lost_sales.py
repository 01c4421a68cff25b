"""The lost-sales testbed of Zipkin (2008) and Temizöz et al. (2025), against tuned base-stock rules.

`short` has the 24 instances with lead times 2 to 4, evaluated exactly. `long` has the six with lead
times 6 to 10, evaluated by simulation. Times are those of the training call."""

import argparse
import itertools
import time
from dataclasses import dataclass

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


def tuned(model: LostSales, caps: range) -> CappedBaseStock:
    """The best rule by paired simulation, walking down from the largest level that is allowed."""

    def cost(rule: CappedBaseStock) -> float:
        return distrcpi.evaluate(model, rule, episodes=300, seed=1, workers=1)["policy"].mean

    found = {}
    for cap in caps:
        for level in range(model.max_position, 0, -1):
            found[CappedBaseStock(level, cap)] = latest = cost(CappedBaseStock(level, cap))
            if latest > 1.005 * min(value for rule, value in found.items() if rule.cap == cap):
                break
    return min(found, key=found.get)


def baselines(model: LostSales) -> dict[str, CappedBaseStock]:
    low = min(int(model.mean) - 1, model.max_order)
    caps = range(low, min(low + 6, model.max_order) + 1)
    return {"base-stock": tuned(model, range(model.max_order, model.max_order + 1)), "capped": tuned(model, caps)}


def trained(model: LostSales, options: argparse.Namespace) -> tuple[distrcpi.Policy, float]:
    start = time.perf_counter()
    sizes = {"states": options.states, "budget": options.budget, "iterations": options.iterations}
    return distrcpi.train(model, seed=options.seed, **sizes).policy, time.perf_counter() - start


def short(options: argparse.Namespace) -> None:
    rows = []
    for demand, penalty, lead_time in itertools.product(PUBLISHED, (4, 9, 19, 39), (2, 3, 4)):
        model = LostSales(penalty=penalty, lead_time=lead_time, demand=demand)
        (policy, seconds), optimum = trained(model, options), distrcpi.solve(model)
        rules = {"distrcpi": policy} | (baselines(model) if options.baselines else {})
        gaps = {name: optimality_gap(model, rule, optimum=optimum).percent for name, rule in rules.items()}
        rows.append((gaps["distrcpi"], seconds))
        print(
            f"{demand:9} p={penalty:<2} L={lead_time} {seconds:5.1f} s",
            *(f" {k} {v:.4f}%" for k, v in gaps.items()),
            flush=True,
        )
    print(
        f"mean gap {np.mean(rows, axis=0)[0]:.4f}%, worst {max(rows)[0]:.4f}%, "
        f"mean time {np.mean(rows, axis=0)[1]:.1f} s"
    )


def long(options: argparse.Namespace) -> None:
    for demand, lead_time in itertools.product(PUBLISHED, (6, 8, 10)):
        model = LostSales(penalty=19, lead_time=lead_time, demand=demand)
        policy, seconds = trained(model, options)
        rules = {"distrcpi": policy} | (baselines(model) if options.baselines else {})
        scores = distrcpi.evaluate(model, rules, episodes=70_000, seed=7)
        print(f"{demand:9} L={lead_time:<2} {seconds:5.1f} s  published {PUBLISHED[demand][lead_time]}", end="")
        print(*(f"  {name} {score}" for name, score in scores.items()), flush=True)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("instances", choices=["short", "long"])
parser.add_argument("--states", type=int, default=10_000)
parser.add_argument("--budget", type=float, default=1000)
parser.add_argument("--iterations", type=int)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--baselines", action=argparse.BooleanOptionalAction, default=True)
if __name__ == "__main__":
    arguments = parser.parse_args()
    {"short": short, "long": long}[arguments.instances](arguments)
