"""Every strategy on Mountain Car with 100 actions, 400 states, "thrust along v" and horizon 300.

A label is wrong if its Q, by 4,000 paired rollouts, is below the best, and its regret is how far below. Both are means
over 3 seeds. Times are for one worker at budget 50, with the policy compiled, relative to uniform; Ray's exclude its
start-up."""

from functools import partial

import numpy as np
from benchmarks.timing import timed

import distrcpi
from distrcpi.allocators import ALLOCATORS
from distrcpi.estimation.candidates import AllActions
from distrcpi.estimation.rollout_set import QEstimator, RolloutSet
from distrcpi.executors import open_executor
from distrcpi.executors.dispatch import Dispatcher
from distrcpi.policies.functions import FunctionPolicy
from distrcpi.rollouts.tasks import RolloutSettings
from distrcpi.simulators.loading import as_model

CAR = distrcpi.simulators.MountainCar(actions=100)
NAMES = ["uniform", *(name for name in ALLOCATORS if name != "uniform"), "gap-e:variance=true"]


def thrust_along_v(state: np.ndarray) -> int:
    return 99 if state[1] > 0 else 0


def compare_labels(states: np.ndarray) -> None:
    """Within a column, every allocator has the same budget and the same kind of rollouts."""
    estimate = partial(distrcpi.estimate_q, CAR, thrust_along_v, states, horizon=300, workers=1)
    truth = estimate(allocator="uniform", budget=4000, seed=99).regret

    def cell(name: str, budget: float, paired: bool) -> str:
        runs = [estimate(allocator=name, budget=budget, paired=paired, seed=seed) for seed in range(3)]
        regret = np.array([truth[np.arange(len(states)), q.best] for q in runs])
        return f"{(regret > 0).mean():.1%} ({regret.mean():.4f})"

    columns = [(budget, paired) for paired in (True, False) for budget in (2, 50)]
    titles = [f"{'paired' if paired else 'independent'}, {budget}" for budget, paired in columns]
    print(f"{'wrong (regret)':20}", *(f"{title:>16}" for title in titles))
    for name in NAMES:
        print(f"{name:20}", *(f"{cell(name, budget, paired):>16}" for budget, paired in columns), flush=True)
    for budget in (0.5, 1):
        print(f"auto, paired, budget {budget}: {cell('auto', budget, True)}")


def compare_times(states: np.ndarray) -> None:
    for ray, paired in ((None, False), ("local", False), (None, True)):
        print("independent" if not paired else "paired", "on Ray" if ray else "in-process")
        with open_executor(1, ray) as executor:
            model = as_model(CAR)
            settings = RolloutSettings(0, 0, 300, paired)
            estimator = QEstimator(
                Dispatcher(model, executor), FunctionPolicy(thrust_along_v), settings, AllActions(model)
            )
            uniform = 0.0
            for name in NAMES:
                estimate = partial(estimator.estimate, RolloutSet(states), distrcpi.allocators.as_allocator(name))
                estimate(2.5)
                q, seconds = timed(partial(estimate, 50))
                uniform = seconds if name == "uniform" else uniform
                print(f"  {name:20} {seconds:5.2f} s {seconds / uniform:5.1f}x", end=", ")
                print(f"look-ahead {q.look_ahead / q.rollouts:.0%}", flush=True)


def main() -> None:
    states = distrcpi.sample_states(CAR, 400, seed=11)
    compare_labels(states)
    compare_times(states)
