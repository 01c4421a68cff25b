"""The trial that comes before any use of a simulator.

It walks whole episodes in Python, and raises `SimulatorError` for any fault. Then it makes the same calls again in
Python, which must repeat, and in compiled code, which must agree.
"""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from distrcpi.checks.walks import SHORT_WALK, Walked, Walker
from distrcpi.compiler.lanewise import calls_left_to_python
from distrcpi.core.errors import SimulatorError, blame
from distrcpi.core.keys import generator
from distrcpi.core.simulator import defines
from distrcpi.executors.base import Executor
from distrcpi.models.dynamics import SimulatorDynamics
from distrcpi.models.lanes import WIDTH
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.policies.calling import CallablePolicy
from distrcpi.policies.functions import BaselinePolicy, FunctionPolicy
from distrcpi.policies.random_actions import RandomPolicy

_DRAWS = 20  # of reset and of sample_state
_READ_ONLY_CHECKS = 100  # states
_MOST_IN_PYTHON = 0.05  # the share of its calls that compiled code may leave to Python
_log = logging.getLogger("distrcpi")


class Trial(NamedTuple):
    steps: int = 200
    """The fewest to take."""
    starts: np.ndarray | None = None
    """States to walk from in place of episodes, for up to `horizon` steps each, with a random first action."""
    horizon: int = SHORT_WALK


class Findings(NamedTuple):
    disagreement: str
    """Why the model must not run compiled, if it must not."""
    changes_state: bool
    step_time: float | None
    """The mean, if `step` returns the time that elapsed."""


BRIEF_TRIAL = Trial()


def after_trial(model: Model, executor: Executor, policies: Sequence[Policy], trial: Trial = BRIEF_TRIAL) -> Model:
    """The model if it passes under these policies, kept in Python if its compiled form behaves differently."""
    if not isinstance(model.dynamics, SimulatorDynamics):  # other kinds are checked as they are made
        return model
    (result,) = executor.map(run_trial, (model, tuple(policies)), [trial])
    return apply_findings(result.value, model)


def with_random(policy: Policy) -> list[Policy]:
    """The policies to try before training, which may take any action."""
    return [policy] if isinstance(policy, RandomPolicy) else [RandomPolicy(), policy]


def run_trial(model: Model, policies: Sequence[Policy], trial: Trial) -> Findings:
    walker = Walker(model, policies)
    if trial.starts is None:
        walked = walker.through_episodes(trial.steps)
    else:
        walked = walker.from_states(trial.starts, trial.horizon, trial.steps)
    if walker.step_time:
        model = model.timed()
    python = model.in_python()
    _require_read_only(python, walked)
    expected = dict(_answers(python, policies, walked))
    _require_repeatable(python, policies, walked, expected)
    before, after = map(model.codec.own_states, (walked.state, walked.next_state))
    changes_state = not np.array_equal(before, after) or bool(walked.done.any())
    return Findings(_disagreement(model, policies, walked, expected), changes_state, walker.step_time)


def apply_findings(findings: Findings, model: Model) -> Model:
    if not findings.changes_state:
        _log.warning("%s.step never changed the state in a trial. If it should, edit it in place.", model.name)
    if findings.step_time:
        model = model.timed(findings.step_time)
    if not findings.disagreement:
        return model
    _log.warning("Running as plain Python, which is far slower. %s", findings.disagreement)
    return model.in_python()


def _require_read_only(model: Model, walked: Walked) -> None:
    states, actions = walked.decisions(model)
    every = max(len(states) // _READ_ONLY_CHECKS, 1)
    for row, action in zip(states[::every], actions[::every].tolist(), strict=True):
        (state,) = model.codec.own_states(row[None])
        calls = [
            (model.dynamics.simulator, "allowed", row, (action,)),
            (model.simulator, "pair_features", state, (action,)),
            (model.simulator, "features", state, ()),
            (model.simulator, "baseline", state, ()),
        ]
        for owner, method, given, arguments in calls:
            seen = given.copy()
            if defines(owner, method):
                with blame(f"{model.name}.{method}", state):
                    getattr(owner, method)(seen, *arguments)
            if not np.array_equal(seen, given):
                raise SimulatorError(f"{model.name}.{method} changed the state {state}. Only step may.")


def _require_repeatable(
    model: Model, policies: Sequence[Policy], walked: Walked, expected: dict[str, np.ndarray]
) -> None:
    repeats = dict(_answers(model, policies, walked.first(SHORT_WALK)))
    repeats["step"] = np.column_stack([walked.next_state, walked.reward, walked.done, walked.elapsed, walked.measures])
    for function, answers in repeats.items():
        if not np.array_equal(answers, expected[function][: len(answers)], equal_nan=True):
            raise SimulatorError(
                f"{_title(model, function)} gave two results for the same draws. It must take all randomness from rng, "
                "not from np.random, random or scipy.stats, and keep all that changes in the state."
            )


def _disagreement(model: Model, policies: Sequence[Policy], walked: Walked, expected: dict[str, np.ndarray]) -> str:
    calls_left_to_python.set(0)
    try:
        for function, answers in _answers(model, policies, walked):
            if not np.allclose(answers, expected[function], rtol=1e-9, atol=1e-9, equal_nan=True):
                return f"{_title(model, function)} gives other results when compiled."
            share = calls_left_to_python.get() / len(walked.state)
            if share > _MOST_IN_PYTHON:
                return (
                    f"{_title(model, function)} does what only Python can in {share:.0%} of steps, such as taking an "
                    "integer to a negative power or past 64 bits, dividing by zero, or argsort with ties "
                    "(for which kind='mergesort' compiles)."
                )
            calls_left_to_python.set(0)
    except SimulatorError as error:
        return f"Only when it is compiled: {error}"
    return ""


def _answers(model: Model, policies: Sequence[Policy], walked: Walked) -> Iterator[tuple[str, np.ndarray]]:
    """What each of the user's functions gives on the steps that were walked."""
    yield "step", _stepped_again(model, walked)
    yield "reset", model.dynamics.start_states(0, 0, _DRAWS)
    if defines(model.simulator, "sample_state"):
        yield "sample_state", model.dynamics.sampled_states(0, 0, _DRAWS)
    states, actions = walked.decisions(model)
    if model.spaces.has_features:
        yield "features", model.features(states)
    if model.spaces.n_pair_features:
        yield "pair_features", model.pair_features(states, actions[:, None])
    if model.spaces.masked:
        others = generator("trial actions").integers(model.spaces.n_actions, size=(len(states), 2))
        yield "allowed", model.allowed(states, np.column_stack([actions, others]))
    for number, policy in enumerate(policies):
        if isinstance(policy, BaselinePolicy):
            yield "baseline", _whole_actions(model, policy, walked.state)
        elif isinstance(policy, FunctionPolicy):
            yield f"policy {number}", _whole_actions(model, policy, walked.state)


def _whole_actions(model: Model, policy: Policy, rows: np.ndarray) -> np.ndarray:
    return CallablePolicy(model, policy).decide_whole(model.codec.states(model.codec.own_states(rows)))


def _stepped_again(model: Model, walked: Walked) -> np.ndarray:
    """For each step, the next state, the reward, `done`, the time and the measures, side by side."""
    lanes = model.spaces.lanes(WIDTH)
    stepper = model.dynamics.stepper(lanes)
    answers = []
    for part, n in lanes.chunks(walked.state):
        lanes.action[:n] = walked.action[part]
        lanes.key[:n] = walked.key[part]
        stepper.run(n)
        answers.append(np.column_stack([lanes.states.T, lanes.reward, lanes.done, lanes.elapsed, lanes.measures.T])[:n])
    return np.concatenate(answers)


def _title(model: Model, function: str) -> str:
    return "A policy" if function.startswith("policy") else f"{model.name}.{function}"
