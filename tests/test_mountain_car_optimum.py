import runpy
from pathlib import Path

import pytest

import distrcpi
from distrcpi.simulators import MountainCar

SCRIPT = runpy.run_path(Path(__file__).parents[1] / "scripts/mountain_car_optimum.py")


def thrust_along_velocity(state):
    return 2 if state[1] > 0 else 0


def test_the_grid_converges_to_what_its_policy_takes_in_the_simulator():
    car = MountainCar()
    coarse, _ = SCRIPT["solve"](car, 30)
    fine, actions = SCRIPT["solve"](car, 120)
    policies = {"greedy": SCRIPT["greedy"](actions), "rule": thrust_along_velocity}
    scores = distrcpi.evaluate(car, policies, episodes=100_000, workers=1)
    simulated = scores["greedy"].mean
    assert fine == pytest.approx(simulated, abs=0.5)
    assert abs(fine - simulated) < abs(coarse - simulated)
    assert simulated < scores["rule"].mean - 2
