"""Steps of a simulator taken in Python, one at a time, so that an error names its line, state and action."""

import itertools
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from distrcpi.core.errors import SimulatorError, blame, situation
from distrcpi.core.keys import generator
from distrcpi.core.rng import Rng
from distrcpi.core.simulator import defines
from distrcpi.models.calls import editable, elapsed_in
from distrcpi.models.model import Model
from distrcpi.models.parts import cut_back, shown
from distrcpi.models.stepping import caller_for
from distrcpi.policies.base import Policy
from distrcpi.policies.calling import CallablePolicy
from distrcpi.policies.random_actions import RandomPolicy
from distrcpi.processes import watchdog
from distrcpi.rollouts.engine import Rollouts, engine_for

SHORT_WALK = 25  # steps
_LONGEST_WALK = 1200  # of a longer episode, the start and the end are walked
_LATEST_STEP = 10**6
_SECONDS_TO_THE_END = 0.05  # the most that reaching the end of a long episode should take, by `Dynamics.speed`


class Walked(NamedTuple):
    """One step; or, with an array in each field, many."""

    state: np.ndarray
    action: Any
    key: Any
    next_state: np.ndarray
    reward: Any
    done: Any
    elapsed: Any
    measures: np.ndarray

    def first(self, n: int) -> Walked:
        return Walked(*(values[:n] for values in self))

    def decisions(self, model: Model) -> tuple[np.ndarray, np.ndarray]:
        """The states and the actions. Where those are in parts, each step stands for one of them in turn."""
        parts = len(model.spaces.parts)
        if not parts:
            return self.state, self.action
        return cut_back(self.state, self.action, parts, np.arange(len(self.state)) % parts)


class Walker:
    """The policies choose compiled, since a choice may ask a mask about thousands of actions."""

    def __init__(self, model: Model, policies: Sequence[Policy]) -> None:
        self._model = model
        self._rng = generator("trial")
        self._policies = [CallablePolicy(model, policy, self._rng) for policy in policies]
        self._caller = caller_for(model.spaces.n_measures)
        self._taken: list[Walked] = []
        self._timed: bool | None = None
        """The first step tells."""

    @property
    def step_time(self) -> float | None:
        """The mean so far, if the model is timed."""
        return (fmean(step.elapsed for step in self._taken) or 1.0) if self._timed else None

    def through_episodes(self, steps: int) -> Walked:
        """Each policy plays at least one episode, and together they take at least so many steps."""
        for number, policy in enumerate(itertools.cycle(self._policies)):
            if number >= len(self._policies) and len(self._taken) >= steps:
                break
            self._episode(policy, number)
        return self._stacked()

    def from_states(self, starts: np.ndarray, horizon: int, steps: int) -> Walked:
        """Rollouts of the first policy, each with a random first action, until there are so many steps."""
        at_random = CallablePolicy(self._model, RandomPolicy(), self._rng)
        for start in starts[self._rng.choice(len(starts), min(len(starts), steps), replace=False)]:
            self._walk(self._policies[0], start, min(horizon, _LONGEST_WALK), first=at_random)
            if len(self._taken) >= steps:
                break
        return self._stacked()

    def _stacked(self) -> Walked:
        return Walked(*map(np.array, zip(*self._taken, strict=True)))

    def _episode(self, policy: CallablePolicy, key: int) -> None:
        model = self._model
        python = model.in_python().dynamics
        length = model.objective.warm_up + model.objective.max_steps
        start = python.start_states(key, 0, 1)[0]
        self._walk(policy, start, min(length, _LONGEST_WALK))
        if length > _LONGEST_WALK and not self._taken[-1].done:
            self._walk_the_end(policy, start, min(length, _LATEST_STEP))
        if defines(model.simulator, "sample_state"):
            self._walk(policy, python.sampled_states(key, 0, 1)[0], min(length, SHORT_WALK))

    def _walk_the_end(self, policy: CallablePolicy, start: np.ndarray, length: int) -> None:
        """The rollout loop takes the episode most of the way, if that is quick."""
        if length * self._model.dynamics.speed.step_seconds > _SECONDS_TO_THE_END:
            return
        key = self._rng.bit_generator.random_raw(1)
        most_of_it = Rollouts(start[None], np.zeros(1, np.int64), key, length - SHORT_WALK, 1.0)
        model = self._model.timed() if self._timed else self._model
        reached = engine_for(model, policy.inner).run(most_of_it, keep_states=True)
        if not reached.ended[0]:
            self._walk(policy, reached.states[0], SHORT_WALK)

    def _walk(
        self, policy: CallablePolicy, state: np.ndarray, length: int, first: CallablePolicy | None = None
    ) -> None:
        chooser = first or policy
        for key in self._rng.bit_generator.random_raw(length):
            (row,), (action,) = chooser.complete(state[None], self._rng)
            step = self._checked_step(row, int(action), key)
            self._taken.append(step)
            watchdog.feed()
            if step.done:
                return
            state = step.next_state
            chooser = policy

    def _checked_step(self, state: np.ndarray, action: int, key: np.uint64) -> Walked:
        who = f"{self._model.name}.step"
        next_state = state.copy()
        parts = len(self._model.spaces.parts)
        measures = np.zeros(self._model.spaces.n_measures)
        with blame(who, shown(state, parts), action):
            answer = self._caller.step(
                self._model.dynamics.simulator, editable(next_state), action, Rng(int(key)), measures
            )
        if not (isinstance(answer, tuple) and len(answer) in (2, 3) and all(map(_is_number, answer))):
            raise SimulatorError(
                f"{who} must edit the state in place and return (reward, done) or (reward, done, elapsed), "
                f"not {answer!r}."
            )
        if self._timed is None:
            self._timed = len(answer) == 3
        reward = float(answer[0])
        done = bool(answer[1])
        if not (np.isfinite(reward) and (done or np.isfinite(next_state).all())):
            raise SimulatorError(
                f"{who} gave the reward {reward} and the state {shown(next_state, parts)}"
                f"{situation(shown(state, parts), action)}. Both must be finite."
            )
        return Walked(state, action, key, next_state, reward, done, elapsed_in(answer, self._timed), measures)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) or (np.ndim(value) == 0 and hasattr(value, "__float__"))
