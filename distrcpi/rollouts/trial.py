"""The trial that comes before any use of a simulator: whole episodes in Python, where errors have lines.

It raises `SimulatorError` for a fault that would otherwise give a wrong answer in silence. Then it makes the same
calls again in Python, which must repeat, and in compiled code, which must agree.
"""

import itertools
import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from distrcpi.compiler.lanewise import calls_left_to_python
from distrcpi.core.errors import SimulatorError, blame, situation
from distrcpi.core.keys import generator
from distrcpi.core.rng import Rng
from distrcpi.core.simulator import defines
from distrcpi.models.calls import editable
from distrcpi.models.lanes import WIDTH
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.policies.calling import CallablePolicy
from distrcpi.policies.functions import BaselinePolicy, FunctionPolicy
from distrcpi.policies.random_actions import RandomPolicy
from distrcpi.processes import watchdog
from distrcpi.rollouts.engine import Rollouts, engine_for

_LONGEST_WALK = 1200  # steps; of a longer episode, the start and the end are walked
_LATEST_STEP = 10**6
_SHORT_WALK = 25
_DRAWS = 20  # of reset and of sample_state
_MOST_IN_PYTHON = 0.05  # the share of its calls that compiled code may leave to Python
_log = logging.getLogger("distrcpi")


class Trial(NamedTuple):
    """Each rule plays at least one whole episode, and together they take at least `steps` steps."""

    steps: int = 200
    starts: np.ndarray | None = None
    """States to walk from in place of episodes, for up to `horizon` steps each, with a random first action."""
    horizon: int = _SHORT_WALK


class Findings(NamedTuple):
    python_only: str = ""
    """Why the model must not run compiled, if it must not."""
    changes_state: bool = True


class _Steps(NamedTuple):
    states: np.ndarray
    actions: np.ndarray
    keys: np.ndarray
    outcomes: np.ndarray
    """Rows of the next state, the reward and done."""


def run_trial(model: Model, rules: Sequence[Policy], trial: Trial) -> Findings:
    python = model.in_python()
    steps = _Steps(*map(np.array, zip(*_walks(model, python, rules, trial), strict=True)))
    _require_read_only(python, steps)
    expected = dict(_answers(python, rules, steps))
    first_steps = _Steps(*(column[:_SHORT_WALK] for column in steps))
    repeats = dict(_answers(python, rules, first_steps)) | {"step": steps.outcomes}
    for method, answers in repeats.items():
        if not np.array_equal(answers, expected[method][: len(answers)], equal_nan=True):
            raise SimulatorError(
                f"{_title(model, method)} gave two results for the same draws. It must take all randomness from rng, "
                "not from np.random, random or scipy.stats, and keep all that changes in the state."
            )
    unchanged = np.array_equal(steps.states, steps.outcomes[:, :-2]) and not steps.outcomes[:, -1].any()
    return Findings(_disagreement(model, rules, steps, expected), not unchanged)


def act_on(findings: Findings, model: Model) -> Model:
    """The model to use after a trial."""
    if not findings.changes_state:
        _log.warning(
            "%s.step never changed the state in a trial. If it should, edit it in place.",
            model.name,
        )
    if not findings.python_only:
        return model
    _log.warning("Running as plain Python, which is far slower. %s", findings.python_only)
    return model.in_python()


def _title(model: Model, method: str) -> str:
    return "A policy" if method.startswith("policy") else f"{model.name}.{method}"


def _walks(model: Model, python: Model, rules: Sequence[Policy], trial: Trial) -> list[tuple]:
    """Steps taken in Python. The actions are chosen compiled, since a choice may ask a mask about thousands."""
    rng, taken = generator("trial"), list[tuple]()
    policies, anything = (
        [CallablePolicy(model, rule, rng) for rule in rules],
        CallablePolicy(model, RandomPolicy(), rng),
    )
    if trial.starts is not None:
        for start in trial.starts[rng.choice(len(trial.starts), min(len(trial.starts), trial.steps), replace=False)]:
            taken += _walk(policies[0], start, min(trial.horizon, _LONGEST_WALK), rng, first=anything)
            if len(taken) >= trial.steps:
                break
        return taken
    length = model.objective.warm_up + model.objective.max_steps
    for number, policy in enumerate(itertools.cycle(policies)):
        if number >= len(policies) and len(taken) >= trial.steps:
            return taken
        start = python.dynamics.start_states(number, 0, 1)[0]
        taken += (episode := _walk(policy, start, min(length, _LONGEST_WALK), rng))
        if len(episode) == _LONGEST_WALK < length and model.dynamics.compiles:
            taken += _last_steps(model, policy, start, min(length, _LATEST_STEP), rng)
        if defines(model.simulator, "sample_state"):
            taken += _walk(policy, python.dynamics.sampled_states(number, 0, 1)[0], min(length, _SHORT_WALK), rng)
    raise ValueError("a trial needs a rule")


def _last_steps(
    model: Model, policy: CallablePolicy, start: np.ndarray, length: int, rng: np.random.Generator
) -> list[tuple]:
    """Compiled code takes a long episode most of the way."""
    way = Rollouts(start[None], np.zeros(1, np.int64), rng.bit_generator.random_raw(1), length - _SHORT_WALK, 1.0)
    reached = engine_for(model, policy.inner).run(way, keep_states=True)
    return [] if reached.ended[0] else _walk(policy, reached.states[0], _SHORT_WALK, rng)


def _walk(
    policy: CallablePolicy,
    state: np.ndarray,
    length: int,
    rng: np.random.Generator,
    first: CallablePolicy | None = None,
) -> list[tuple]:
    taken: list[tuple] = []
    for key in rng.bit_generator.random_raw(length):
        action = int((policy if taken or first is None else first).decide(state[None])[0])
        after, reward, done = _step(policy.model, state, action, int(key))
        taken.append((state, action, key, np.concatenate([after, [reward, done]])))
        watchdog.feed()
        if done:
            break
        state = after
    return taken


def _step(model: Model, state: np.ndarray, action: int, key: int) -> tuple[np.ndarray, float, bool]:
    who, after = f"{model.name}.step", state.copy()
    with blame(who, state, action):
        answer = model.simulator.step(editable(after), action, Rng(key))
    if not (isinstance(answer, tuple) and len(answer) == 2 and all(map(_is_number, answer))):
        raise SimulatorError(f"{who} must edit the state in place and return (reward, done), not {answer!r}.")
    reward, done = float(answer[0]), bool(answer[1])
    if not (np.isfinite(reward) and (done or np.isfinite(after).all())):
        raise SimulatorError(
            f"{who} gave the reward {reward} and the state {after}{situation(state, action)}. Both must be finite."
        )
    return after, reward, done


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) or (np.ndim(value) == 0 and hasattr(value, "__float__"))  # type: ignore[arg-type]


def _require_read_only(model: Model, steps: _Steps) -> None:
    simulator, every = model.simulator, max(len(steps.states) // 100, 1)
    for state, action in zip(steps.states[::every], steps.actions[::every].tolist(), strict=True):
        for method, arguments in (("allowed", (action,)), ("features", ()), ("baseline", ())):
            seen = state.copy()
            if defines(simulator, method):
                with blame(f"{model.name}.{method}", state):
                    getattr(simulator, method)(seen, *arguments)
            if not np.array_equal(seen, state):
                raise SimulatorError(f"{model.name}.{method} changed the state {state}. Only step may.")


def _stepped(model: Model, steps: _Steps) -> np.ndarray:
    """The outcomes of taking the steps again."""
    lanes, outcomes = model.spaces.lanes(WIDTH), np.empty(steps.outcomes.shape)
    stepper = model.dynamics.stepper(lanes)
    for part, n in lanes.batches(steps.states):
        lanes.action[:n], lanes.key[:n] = steps.actions[part], steps.keys[part]
        stepper.run(n)
        outcomes[part] = np.vstack([lanes.states, lanes.reward, lanes.done]).T[:n]
    return outcomes


def _answers(model: Model, rules: Sequence[Policy], steps: _Steps) -> Iterator[tuple[str, np.ndarray]]:
    """What each of the user's functions gives on the steps."""
    yield "step", _stepped(model, steps)
    yield "reset", model.dynamics.start_states(0, 0, _DRAWS)
    if defines(model.simulator, "sample_state"):
        yield "sample_state", model.dynamics.sampled_states(0, 0, _DRAWS)
    if model.spaces.has_features:
        yield "features", model.features(steps.states)
    if model.spaces.masked:
        others = generator("trial actions").integers(model.spaces.n_actions, size=(len(steps.states), 2))
        yield "allowed", model.allowed(steps.states, np.column_stack([steps.actions, others]))
    for number, rule in enumerate(rules):
        if isinstance(rule, FunctionPolicy | BaselinePolicy):
            yield (
                f"policy {number}" if isinstance(rule, FunctionPolicy) else "baseline",
                CallablePolicy(model, rule).decide(steps.states),
            )


def _disagreement(model: Model, rules: Sequence[Policy], steps: _Steps, expected: dict[str, np.ndarray]) -> str:
    calls_left_to_python.set(0)
    try:
        for method, answers in _answers(model, rules, steps):
            if not np.allclose(answers, expected[method], rtol=1e-9, atol=1e-9, equal_nan=True):
                return f"{_title(model, method)} gives other results when compiled."
            if (share := calls_left_to_python.get() / len(steps.states)) > _MOST_IN_PYTHON:
                return (
                    f"{_title(model, method)} does what only Python can in {share:.0%} of steps, such as taking an "
                    "integer to a negative power or past 64 bits, dividing by zero, or argsort with ties "
                    "(for which kind='mergesort' compiles)."
                )
            calls_left_to_python.set(0)
    except SimulatorError as error:
        return f"Only when it is compiled: {error}"
    return ""
