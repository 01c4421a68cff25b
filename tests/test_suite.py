"""The suite's models are the published ones: rules and optima have their known scores."""

import runpy
from pathlib import Path

import pytest

import distrcpi
from distrcpi.simulators.loading import load_simulator

SUITE = Path(__file__).parents[1] / "scripts/suite"
PUBLISHED = runpy.run_path(SUITE / "published.py")
TWO_LEGS = """# periods
2

# legs
2
1 0 1
0 2 1

# products
2
1 2 0 30.0
1 0 0 10.0

0 [ 1 2 0 ] 0.0 [ 1 0 0 ] 1.0
1 [ 1 2 0 ] 0.5 [ 1 0 0 ] 0.0
"""


def model(name, **parameters):
    return load_simulator(str(SUITE / name), parameters)


def holds(simulator, value, episodes, policy="baseline"):
    score = distrcpi.evaluate(simulator, policy, episodes=episodes, workers=1)["policy"]
    return abs(score.mean - value) < 4 * score.stderr < 0.02 * value


@pytest.mark.parametrize("case", [(3, 0, 1.0), (3, 1, 1.5)])
def test_perishables_have_the_published_optima(case):
    life, lead_time, variation = case
    for share, (_, optimum) in zip(PUBLISHED["SHARES_OLDEST_FIRST"], PUBLISHED["PERISHABLES"][case], strict=True):
        stock = model(
            "perishables.py:Perishables", life=life, lead_time=lead_time, variation=variation, oldest_first=share
        )
        assert -distrcpi.solve(stock).start_value == pytest.approx(optimum, abs=1e-3)


def test_best_fit_leaves_its_known_empty_space():
    assert holds(model("bin_packing.py:BinPacking"), 131.7, episodes=2000)


def test_a_call_on_one_asset_held_to_the_end_has_the_black_scholes_value():
    assert holds(model("max_call.py:MaxCall", assets=1), 6.0208, 500_000, policy=lambda state: int(state[0] == 9))


def test_criss_cross_with_an_instant_second_server_is_one_queue():
    """Its mean length is load / (1 - load), and class 2 adds its own small load."""
    network = model("criss_cross.py:CrissCross", arrival=0.5, second_server=50.0)
    assert holds(network, 1 + 0.5 / 49.5, episodes=10_000)


def test_the_airline_keeps_its_seat_for_a_better_fare(tmp_path):
    (tmp_path / "network.txt").write_text(TWO_LEGS)
    airline = model("airline.py:Airline", path=str(tmp_path / "network.txt"))
    assert holds(airline, 15.0, episodes=100_000, policy=lambda state: int(state[0] == 1 and state[2] == 1))
    assert distrcpi.evaluate(airline, "baseline", episodes=10, workers=1)["policy"].mean == 10


def test_the_delayed_reward_is_worth_waiting_for():
    cycle = -1 + 10 * 0.99**49
    assert distrcpi.solve(model("delayed_reward.py:DelayedReward")).start_value == pytest.approx(cycle / (1 - 0.99**50))


def test_a_battery_at_rest_on_the_first_night_earns_nothing():
    night = model("battery.py:Battery", hours=6)
    assert distrcpi.evaluate(night, lambda state: 5, episodes=10, workers=1)["policy"].mean == 0
