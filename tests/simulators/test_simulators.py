import math

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import solve_ivp

import distrcpi
from distrcpi.core.rng import Rng
from distrcpi.models.model import Model
from distrcpi.simulators import InvertedPendulum, LostSales, MountainCar
from tests.models import Queue, thrust_along_v


@pytest.mark.parametrize("simulator", [MountainCar(), InvertedPendulum(actions=5), LostSales(), Queue()])
def test_it_compiles(simulator):
    assert Model.of(simulator).dynamics.compiles


def test_thrust_along_the_velocity_takes_52_steps():
    score = distrcpi.evaluate(MountainCar(), thrust_along_v, episodes=200_000, workers=1)["policy"]
    assert score.mean == pytest.approx(52.2, abs=0.25)


def test_the_pendulum_is_integrated_accurately():
    def slope(t, y, u=50):
        sin, cos = math.sin(y[0]), math.cos(y[0])
        return y[1], (9.8 * sin - 0.1 * y[1] ** 2 * math.sin(2 * y[0]) / 2 - 0.1 * u * cos) / (2 / 3 - 0.1 * cos**2)

    state = np.array([0.7, -3.0])
    exact = solve_ivp(slope, (0, 0.1), state, rtol=1e-11, atol=1e-11).y[:, -1]
    InvertedPendulum(noise=0).step(state, 2, Rng(0))
    np.testing.assert_allclose(state, exact, atol=1e-4)


def test_lost_sales_limits_are_newsvendor_quantiles():
    assert (LostSales().max_order, LostSales().max_position) == tuple(stats.poisson([5, 25]).ppf(0.9))
    slow = LostSales(penalty=39, demand="geometric")
    assert (slow.max_order, slow.max_position) == tuple(stats.nbinom([1, 5], 1 / 6).ppf(0.975))


def test_lost_sales_pipeline_moves_up():
    state, demand = np.array([20, 1, 2, 3]), Rng(5).poisson(5.0)
    assert LostSales().step(state, 4, Rng(5)) == (demand - 20, False)
    assert state.tolist() == [21 - demand, 2, 3, 4]
