"""Label regret (the mean loss in true Q) of `auto` against paired Sequential Halving and uniform.

True values come from 20,000 paired rollouts a pair, and each figure is a mean over 8 seeds. `auto`
gets half the budget of the others."""

from dataclasses import dataclass
from functools import partial

import numpy as np

import distrcpi
from distrcpi.simulators import InvertedPendulum, LostSales, MountainCar


@dataclass(frozen=True)
class Tracking(distrcpi.Simulator):
    """Steer a noisy point to 0 with 11 forces, no two alike. Its rollouts never merge."""

    n_actions, discount = 11, 0.9

    def reset(self, rng):
        return np.array([rng.uniform(-3, 3)])

    sample_state = reset

    def step(self, state, action, rng):
        force = (action - 5) / 4
        state[0] += force + rng.normal(0, 0.5 + abs(force))
        return -(state[0] ** 2) - force**2, False


PROBLEMS = {
    "lost sales": (LostSales(), lambda s: max(min(29 - s.sum(), 6), 0), 40, (100, 1000)),
    "mountain car": (MountainCar(), lambda s: 2 if s[1] > 0 else 0, 300, (10, 100)),
    "pendulum": (InvertedPendulum(), lambda s: 2 if s[0] + 0.1 * s[1] > 0 else 0, 60, (10, 100)),
    "tracking": (Tracking(), lambda s: 3 if s[0] > 0 else 7, 30, (20, 200)),
}


def main() -> None:
    for name, (simulator, policy, horizon, budgets) in PROBLEMS.items():
        states = distrcpi.sample_states(simulator, 300, policy if name == "lost sales" else None, seed=5)
        estimate = partial(distrcpi.estimate_q, simulator, policy, states, horizon=horizon)
        truth = estimate(allocator="uniform", budget=20_000, seed=99).regret
        for budget in budgets:
            cells = []
            for allocator, share in (("uniform", 1), ("sequential-halving", 1), ("auto", 0.5)):
                runs = [estimate(allocator=allocator, budget=budget * share, seed=s, workers=1) for s in range(8)]
                cells.append(f"{allocator} {np.mean([truth[np.arange(300), q.best].mean() for q in runs]):.2e}")
            print(f"{name}, budget {budget}: {', '.join(cells)}", flush=True)
