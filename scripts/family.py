"""One lost-sales policy for every item, against capped base-stock tuned for each of 320 cases (Temizöz et al. 2026).

Every policy meets the same demands in a case. The rules are tuned on other demands than they are scored on.
"""

import argparse
import itertools
import math
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numba
import numpy as np
from suite.lost_sales_family import Item, every_item

import distrcpi

PUBLISHED = {"base-stock": 21.549, "capped base-stock": 21.003, "one network": 20.826}
WARM_UP = 200


def cases() -> Iterator[Item]:
    for mean, penalty, lead_time in itertools.product((3.0, 5.0, 7.0, 10.0), (9.0, 39.0, 69.0, 99.0), (2, 4, 6, 8, 10)):
        terms = max(2, math.ceil(3 * mean / 7))
        for ratio in (1, 1 + mean, 1 - mean / round(mean / 0.3), 1 + mean / terms):
            yield Item(penalty, mean, math.sqrt(mean * ratio) / (2 * mean), lead_time)


def demands(item: Item, shape: tuple[int, int], seed: int) -> np.ndarray:
    return np.searchsorted(item.chance_up_to, np.random.default_rng(seed).random(shape))


@numba.njit(cache=False)
def costs_of_rule(level, cap, lead_time, penalty, demands):
    """For each column of (periods, episodes)."""
    state = np.zeros((lead_time + 1, demands.shape[1]), np.int64)
    position = np.zeros(demands.shape[1], np.int64)
    costs = np.zeros(demands.shape[1])
    for period, demand in enumerate(demands):
        arriving = state[1 + (period + 1) % lead_time]
        ordered = state[1 + period % lead_time]
        for i in range(len(costs)):
            ordered[i] = max(min(level - position[i], cap), 0)
            sold = min(state[0, i], demand[i])
            costs[i] += (period >= WARM_UP) * (state[0, i] - sold + penalty * (demand[i] - sold))
            position[i] += ordered[i] - sold
            state[0, i] += arriving[i] - sold
    return costs / (len(demands) - WARM_UP)


def tuned(item: Item, caps: range) -> tuple[int, int]:
    """The best level and cap. From the highest down, each is lowered until the cost has clearly risen."""
    sample = demands(item, (2200, 128), seed=1)
    found = {}
    level = item.most_position + 1
    for cap in reversed(caps):
        for step in (-1, 1):
            for other in itertools.count(level, step):
                found[other, cap] = cost = costs_of_rule(other, cap, item.lead_time, item.penalty, sample).mean()
                least, level = min((value, key[0]) for key, value in found.items() if key[1] == cap)
                if cost > 1.002 * least or not 0 < other < 2 * item.most_position:
                    break
        if least > 1.01 * min(found.values()):
            break
    return min(found, key=found.get)


def costs_of_policy(item: Item, policy: distrcpi.CallablePolicy, demands: np.ndarray) -> np.ndarray:
    """A loop of its own, with the policy used as a user would."""
    decide = policy.given(penalty=item.penalty, mean=item.mean, spread=item.spread, lead_time=item.lead_time).predict
    state = np.zeros((demands.shape[1], item.lead_time), np.int64)
    costs = np.zeros(demands.shape[1])
    for period, demand in enumerate(demands):
        left = state[:, 0] - demand
        costs += (period >= WARM_UP) * np.maximum(left, -item.penalty * left)
        state = np.column_stack([state[:, 1:], decide(state)])
        state[:, 0] += np.maximum(left, 0)
    return costs / (len(demands) - WARM_UP)


def compared(policy: distrcpi.CallablePolicy, number: int, item: Item) -> list[np.ndarray]:
    """The costs of each episode, in the order of `PUBLISHED`."""
    sample = demands(item, (2200, 320), seed=2 + number)
    rules = tuned(item, range(10**6, 10**6 + 1)), tuned(item, range(1, item.most_order + 1))
    of_rules = [costs_of_rule(*rule, item.lead_time, item.penalty, sample) for rule in rules]
    return [*of_rules, costs_of_policy(item, policy, sample)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time-limit", type=float, default=870)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    started = time.perf_counter()
    policy = distrcpi.train(every_item(), time_limit=arguments.time_limit, seed=arguments.seed).policy
    print(f"Trained for {time.perf_counter() - started:.0f} s")
    with ProcessPoolExecutor() as pool:
        costs = np.array(list(pool.map(partial(compared, policy), itertools.count(), cases(), chunksize=20)))
    by_episode = costs.mean(axis=0)
    for (name, published), episodes in zip(PUBLISHED.items(), by_episode, strict=True):
        print(f"{name}: {distrcpi.Score.of(episodes)}; published {published}")
    saving = 100 * (by_episode[1] - by_episode[2]) / by_episode[1].mean()
    print(f"Percent below capped base-stock: {distrcpi.Score.of(saving)}")
    _, capped, ours = costs.mean(axis=2).T
    print(
        f"Ahead in {(ours < capped).sum()} of {len(ours)} cases; at worst {100 * (ours / capped - 1).max():.1f}% behind"
    )


if __name__ == "__main__":
    main()
