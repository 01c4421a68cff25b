"""Find the faults of a simulator that would otherwise give wrong answers in silence.

It takes random actions in plain Python, where errors have lines, and has one function for each property.
"""

import copy
import logging
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from distrcpi import watchdog
from distrcpi.errors import SimulatorError, blame, situation
from distrcpi.executors.base import Executor, InProcess
from distrcpi.executors.shipping import pack
from distrcpi.lanes import WIDTH
from distrcpi.model import Model
from distrcpi.policies.policy import as_rule
from distrcpi.policies.rules import Rule
from distrcpi.randomness import Rng, generator
from distrcpi.rollouts.episodes import Episodes, play
from distrcpi.simulator import defines
from distrcpi.simulators.loading import as_model

BRIEF, THOROUGH = 100, 5000  # steps
_log = logging.getLogger("distrcpi")


class _Step(NamedTuple):
    state: np.ndarray
    action: int
    key: int
    after: np.ndarray
    reward: float
    done: bool


@dataclass(frozen=True)
class Checked:
    name: str
    actions: int
    features: int
    compiled: bool
    steps_per_second: float
    """On one core, under the starting policy. A network as the policy is slower."""

    def __str__(self) -> str:
        how = "compiles" if self.compiled else "runs as plain Python"
        return (
            f"{self.name} passes: {self.actions:,} actions, {self.features:,} features. It {how}, at about "
            f"{float(f'{self.steps_per_second:.2g}'):,.0f} steps a second on one core under its starting policy."
        )


def check(simulator: Any) -> Checked:
    """Raise `SimulatorError` for bad indices, foreign randomness, NaN, empty masks, unsound copies or pickling."""
    model = vetted(as_model(simulator), InProcess(), THOROUGH)
    pack(model)
    return Checked(model.name, model.n_actions, model.n_features, model.compiles, _speed(model, as_rule(None, model)))


def vetted(model: Model, executor: Executor, steps: int = BRIEF) -> Model:
    """The model if it passes, kept in Python if its compiled form behaves differently."""
    if model.verified:
        return model
    if next(executor.map(_trial, (model,), [steps])).value:
        return model
    _log.warning("%s gives other results when compiled (an integer overflow?), so it runs as plain Python.", model.name)
    model = copy.copy(model)
    model.plain, model.compiles = True, False
    return model


def _trial(model: Model, steps: int) -> bool:
    rng, simulator, taken = generator("check"), model.simulator, list[_Step]()
    starts = [name for name in ("reset", "sample_state") if defines(simulator, name)]
    while len(taken) < steps:
        state = _start(model, starts[rng.integers(len(starts))], int(rng.integers(2**63)))
        for key in rng.integers(2**63, size=min(model.max_steps, steps // 4, steps - len(taken))).tolist():
            taken.append(_repeatable_step(model, state, _some_action(model, state, rng), key))
            watchdog.feed()
            if taken[-1].done:
                break
            state = taken[-1].after
    if not any(step.done or (step.state != step.after).any() for step in taken):
        _log.warning("%s.step never changed the state. It must edit it in place: state[:] = ...", model.name)
    return not model.compiles or _compiled_agrees(model, taken[-WIDTH:])


def _start(model: Model, method: str, key: int) -> np.ndarray:
    with blame(f"{model.name}.{method}"):
        first, second = (np.array(getattr(model.simulator, method)(Rng(key))) for _ in range(2))
    if first.shape != (model.size,) or not np.isfinite(first).all() or (first != first.astype(model.dtype)).any():
        raise SimulatorError(
            f"{model.name}.{method} returned {first}. States need {model.size} finite {model.dtype} numbers."
        )
    _require_same(f"{model.name}.{method}", np.array_equal(first, second))
    return first.astype(model.dtype)


def _require_same(who: str, same: bool) -> None:
    if not same:
        raise SimulatorError(
            f"{who} gave two results for the same draws. It must take all randomness from rng, not from np.random, "
            "random or scipy.stats, and keep all that changes in the state."
        )


def _some_action(model: Model, state: np.ndarray, rng: np.random.Generator) -> int:
    """A random allowed action. On the way, the methods that only read a state are tried."""
    simulator, seen = model.simulator, state.copy()
    with blame(model.name, state):
        action = next((int(a) for a in rng.permutation(model.n_actions) if model.mask.allowed(seen, int(a))), None)
        if action is None:
            raise SimulatorError(f"No action is allowed in state {state}.")
        if model.has_features and not np.isfinite(features := np.array(simulator.features(seen), float)).all():
            raise SimulatorError(f"The features of state {state} are {features}. They must be finite.")
        if defines(simulator, "baseline"):
            usual = simulator.baseline(seen)
            if usual not in range(model.n_actions) or not model.mask.allowed(seen, int(usual)):
                raise SimulatorError(f"The baseline takes action {usual} in state {state}, which is not allowed.")
    if not np.array_equal(seen, state):
        raise SimulatorError(f"{model.name}.allowed, features or baseline changed the state {state}. Only step may.")
    return action


class _Whole(np.ndarray):
    """An integer state that refuses a fraction, which an ordinary array would cut off."""

    def __setitem__(self, index: Any, value: Any) -> None:
        if self.dtype.kind == "i" and not isinstance(value, int | np.integer) and np.any(np.floor(value) != value):
            raise ValueError(f"{value} does not fit an integer state. Round it with int(), or return floats from reset")
        super().__setitem__(index, value)


def _repeatable_step(model: Model, state: np.ndarray, action: int, key: int) -> _Step:
    who, results = f"{model.name}.step", []
    for after in (state.copy().view(_Whole), state.copy()):
        with blame(who, state, action):
            answer = model.simulator.step(after, action, Rng(key))
        if not (isinstance(answer, tuple) and len(answer) == 2 and np.ndim(answer[0]) == np.ndim(answer[1]) == 0):
            raise SimulatorError(f"{who} must edit the state in place and return (reward, done), not {answer!r}.")
        if not (np.isfinite(answer[0]) and (answer[1] or np.isfinite(after).all())):
            raise SimulatorError(
                f"{who} gave the reward {answer[0]} and the state {after}{situation(state, action)}. "
                "Both must be finite."
            )
        results.append(_Step(state, action, key, np.asarray(after), float(answer[0]), bool(answer[1])))
    _require_same(
        who, np.array_equal(results[0].after, results[1].after, equal_nan=True) and results[0][4:] == results[1][4:]
    )
    return results[1]


def _compiled_agrees(model: Model, taken: list[_Step]) -> bool:
    lanes, n = model.lanes(WIDTH), len(taken)
    states, lanes.action[:n], lanes.noise[:n], after, rewards, done = zip(*taken, strict=True)
    lanes.states[:, :n] = np.array(states).T
    try:
        model.stepper(lanes).run(n)
    except Exception:
        return False
    found, expected = (
        np.vstack([lanes.states, lanes.reward, lanes.done])[:, :n],
        np.column_stack([after, rewards, done]).T,
    )
    return bool(np.allclose(found, expected, rtol=1e-6, atol=1e-9, equal_nan=True))


def _speed(model: Model, rule: Rule) -> float:
    play(model, rule, Episodes(0, 0, 1, model.discount))
    episodes = 2
    while True:
        start = time.perf_counter()
        steps = (play(model, rule, Episodes(0, 0, episodes, model.discount))[:, 1] + model.warm_up).sum()
        if (seconds := time.perf_counter() - start) > 0.1:
            return steps / seconds
        episodes *= 4
