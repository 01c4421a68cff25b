"""The other discrete-action environments that ship with Gymnasium and need no further package, with defaults."""

import gymnasium
from benchmarks.timing import timed

import distrcpi
from distrcpi.exact import optimality_gap

FAMILIES = (
    "FrozenLake",
    "FrozenLake8x8",
    "CliffWalking",
    "CliffWalkingSlippery",
    "Taxi",
    "Blackjack",
    "Acrobot",
    "MountainCar",
)


def main() -> None:
    for family in FAMILIES:
        env = gymnasium.make(max(name for name, spec in gymnasium.registry.items() if name.startswith(f"{family}-v")))
        result, seconds = timed(lambda env=env: distrcpi.train(env, seed=100))
        print(f"{env.spec.id}: {result.score}, from {result.evaluation['start']}, in {seconds:.0f} s", end="")
        if hasattr(env.unwrapped, "P"):
            gap = optimality_gap(env, result.policy)
            print(f"; exact value {gap.value:.6f} of {gap.optimum:.6f}, gap {gap.percent:.2f}%", end="")
        print(flush=True)
