"""Independent Mountain Car rollouts under an MLP, in millions of steps a second on one core, against JAX.

JAX gets its best of two layouts and three batch sizes, and is credited with every step of its scan,
those after a rollout has ended too."""

import itertools
import warnings
from functools import partial
from typing import Any

import numpy as np
from benchmarks.timing import one_core, timed
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import distrcpi

HORIZON = 300


def jax_rate(policy: Any, states: np.ndarray) -> float:
    import jax
    import jax.numpy as jnp

    scaler, mlp = policy
    first = mlp.coefs_[0] / scaler.scale_[:, None]
    layers = first, mlp.intercepts_[0] - scaler.mean_ @ first, mlp.coefs_[1], mlp.intercepts_[1]
    w1, b1, w2, b2 = (jnp.asarray(layer, jnp.float32) for layer in layers)
    activate = {"relu": jax.nn.relu, "tanh": jnp.tanh}[mlp.activation]

    def by_rows(x: Any, v: Any) -> Any:
        return jnp.argmax(activate(jnp.stack([x, v], 1) @ w1 + b1) @ w2 + b2, 1)

    def by_columns(x: Any, v: Any) -> Any:
        return jnp.argmax(w2.T @ activate(w1.T @ jnp.stack([x, v]) + b1[:, None]) + b2[:, None], 0)

    @partial(jax.jit, static_argnums=0)
    def returns(act: Any, x: Any, v: Any, key: Any) -> Any:
        def step(carry: Any, key: Any) -> Any:
            x, v, total, alive, weight = carry
            thrust = act(x, v) - 1 + jax.random.uniform(key, x.shape, minval=-1.2, maxval=1.2)
            v = jnp.clip(v + 0.001 * thrust - 0.0025 * jnp.cos(3 * x), -0.07, 0.07)
            x, v = jnp.maximum(x + v, -1.2), jnp.where(x + v <= -1.2, 0, v)
            alive &= x < 0.5
            return (x, v, total - weight * alive, alive, weight * 0.99), None

        return jax.lax.scan(step, (x, v, x * 0, x < 1, jnp.float32(1)), jax.random.split(key, HORIZON))[0][2]

    rates = []
    for act, lanes in itertools.product((by_rows, by_columns), (1024, 4096, 16384)):
        x, v = jnp.asarray(np.resize(states, (lanes, 2)).T, jnp.float32)
        run = partial(returns, act, x, v, jax.random.key(0))
        rates.append(lanes * HORIZON / timed(lambda run=run: run().block_until_ready(), 3)[1])
    return max(rates)


def main() -> None:
    car = distrcpi.simulators.MountainCar()
    states = distrcpi.sample_states(car, 1000)
    thrust = 1 + np.sign(states[:, 1]).astype(int) * (np.abs(states[:, 1]) > 0.001)
    with one_core(), warnings.catch_warnings(action="ignore"):
        for units, activation in itertools.product((10, 64), ("relu", "tanh")):
            policy = make_pipeline(
                StandardScaler(), MLPClassifier((units,), activation, solver="lbfgs", random_state=0)
            )
            policy.fit(states, thrust)
            options = {"allocator": "uniform", "budget": 150, "horizon": HORIZON, "paired": False, "workers": 1}
            q, seconds = timed(partial(distrcpi.estimate_q, car, policy, states, **options), 3)
            ours, theirs = q.steps / seconds / 1e6, jax_rate(policy, states) / 1e6
            print(f"{units} {activation} units: distrcpi {ours:.1f}, JAX {theirs:.1f}, ratio {ours / theirs:.2f}")
