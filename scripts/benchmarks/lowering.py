"""Mountain Car rollouts under scikit-learn models, in millions of steps a second: kernels against `predict`."""

import warnings
from functools import partial

import numpy as np
from benchmarks.timing import one_core, timed
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import distrcpi
from distrcpi.learning.choice import as_learner


def main() -> None:
    car = distrcpi.simulators.MountainCar()
    states = distrcpi.sample_states(car, 1000)
    labels = 1 + np.sign(states[:, 1] + np.random.default_rng(0).normal(0, 0.005, 1000)).astype(int) * (
        abs(states[:, 1]) > 0.003
    )
    with one_core(), warnings.catch_warnings(action="ignore"):
        for name, budget in (("logistic", 20), ("mlp", 10), ("tree", 20), ("forest", 2), ("boosting", 1), ("svm", 2)):
            fitted = make_pipeline(StandardScaler(), as_learner(name).estimator).fit(states, labels)
            opaque = make_pipeline(FunctionTransformer().fit(states), *fitted)  # which keeps it from being lowered
            run = partial(
                distrcpi.estimate_q, car, states=states, allocator="uniform", horizon=100, paired=False, workers=1
            )
            run(policy=fitted, budget=0.01)
            ours, theirs = (
                q.steps / s / 1e6 for q, s in (timed(partial(run, policy=p, budget=budget)) for p in (fitted, opaque))
            )
            print(f"{name}: {ours:.2f} against {theirs:.2f}, ratio {ours / theirs:.1f}", flush=True)
        policy = distrcpi.train(car, iterations=1, workers=1).policy
        print(f"one state, default network: {timed(lambda: [policy(state) for state in states], 5)[1] * 1e3:.1f} µs")
