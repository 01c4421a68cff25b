"""`check`, and the shorter trial that comes before every other use of a simulator."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from distrcpi.executors.base import Executor, InProcess
from distrcpi.executors.shipping import pack
from distrcpi.models.dynamics import SimulatorDynamics
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.policies.loading import as_policy
from distrcpi.policies.random_actions import RandomPolicy
from distrcpi.rollouts.engine import engine_for
from distrcpi.rollouts.episodes import Episodes, Span, play
from distrcpi.rollouts.trial import Trial, act_on, run_trial
from distrcpi.simulators.loading import as_model

_BRIEF, _THOROUGH = Trial(), Trial(steps=5000)


@dataclass(frozen=True)
class Checked:
    name: str
    actions: int
    features: int
    compiled: bool
    steps_per_second: float
    """On one core, under the starting policy. A network as the policy is slower."""

    def __str__(self) -> str:
        how = "compiles" if self.compiled else "runs as plain Python, in whole or in part"
        return (
            f"{self.name} passes: {self.actions:,} actions, {self.features:,} features. It {how}, at about "
            f"{float(f'{self.steps_per_second:.2g}'):,.0f} steps a second on one core under its starting policy."
        )


def check(simulator: Any) -> Checked:
    """Raise `SimulatorError` for bad indices, foreign randomness, NaN, empty masks, unsound copies or pickling."""
    model = as_model(simulator)
    start = as_policy(None, model)
    model = vetted(model, InProcess(), with_random(start), _THOROUGH)
    pack(model)
    return Checked(
        model.name, model.spaces.n_actions, model.spaces.n_features, _compiles(model, start), _speed(model, start)
    )


def with_random(rule: Policy) -> list[Policy]:
    """The rules to try before training, which may take any action."""
    return [rule] if isinstance(rule, RandomPolicy) else [RandomPolicy(), rule]


def vetted(model: Model, executor: Executor, rules: Sequence[Policy], trial: Trial = _BRIEF) -> Model:
    """The model if it passes under these rules, kept in Python if its compiled form behaves differently."""
    if not isinstance(model.dynamics, SimulatorDynamics):
        return model
    return act_on(next(executor.map(run_trial, (model, tuple(rules)), [trial])).value, model)


def _compiles(model: Model, rule: Policy) -> bool:
    """Whether all of its functions do."""
    engine = engine_for(model, rule)
    return engine.loop.compiled and all(routine.compiled for routine in model.dynamics.observer(engine.lanes)[0])


def _speed(model: Model, rule: Policy) -> float:
    span = Span(2, min(model.objective.max_steps, 1000))
    play(model, rule, Episodes(0, 0, 1, model.objective.discount, span))
    episodes = 2
    while True:
        start = time.perf_counter()
        steps = play(model, rule, Episodes(0, 0, episodes, model.objective.discount, span))["steps"].sum()
        if (seconds := time.perf_counter() - start) > 0.1:
            return float(steps / seconds)
        episodes *= 4
