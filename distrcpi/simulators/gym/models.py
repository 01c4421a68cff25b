"""Environments behind the `Model` interface."""

import itertools
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from distrcpi.compiler import Routine, bind
from distrcpi.core.errors import InputError, SimulatorError, blame
from distrcpi.core.keys import derive, generator, key_of
from distrcpi.models.lanes import Lanes
from distrcpi.models.model import Model
from distrcpi.processes import watchdog
from distrcpi.simulators.gym.copies import HOOKS, Copier, GlobalDraw, HookedCopier, layers_of, time_limit
from distrcpi.simulators.gym.spaces import Actions, Observations
from distrcpi.simulators.table import TableSimulator
from distrcpi.tabular.mdp import TabularMDP
from distrcpi.usercode.identity import fingerprint


class ToyTextModel(Model):
    def __init__(self, env: Any, origin: dict[str, Any], discount: float | None) -> None:
        table: Any = TableSimulator(TabularMDP.from_gymnasium(env))
        table.origin, table.unit = origin, "total reward"
        if limit := time_limit(env):
            table.max_steps = limit
        super().__init__(table, discount)

    def adapt(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return lambda state: function(state[0])


class Snapshot:
    """An environment in the middle of an episode."""

    def __init__(self, saved: bytes, observation: Any, row: np.ndarray) -> None:
        self.saved, self.observation, self.row = saved, observation, row

    def __repr__(self) -> str:
        return f"Snapshot({self.observation!r})"


class _Seen(NamedTuple):
    row: np.ndarray
    """The features, and then the mask if there is one."""
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False


class EnvSimulator:
    """All that is known of an environment, and how to reset and step its copies."""

    discount, unit = 0.99, "total reward"

    def __init__(self, env: Any, origin: dict[str, Any]) -> None:
        self.origin = origin
        if limit := time_limit(env):
            self.max_steps = limit
        self.goal = env.spec and env.spec.reward_threshold
        self.actions, self.observations = Actions(env.action_space), Observations(env.observation_space)
        self.n_actions = self.actions.count
        hooked = env.has_wrapper_attr("snapshot") and env.has_wrapper_attr("restore")
        self.copier: Any = HookedCopier(env) if hooked else Copier(env)
        self.mask_from = "method" if env.has_wrapper_attr("action_masks") else ""
        if not self.actions.single:
            self.action_features = lambda action, actions=self.actions: actions.value(action).ravel()

    def reset(self, key: int) -> tuple[Any, _Seen]:
        env = self.copier.open(self.copier.initial)
        self.copier.dice.roll(key)
        observation, info = env.reset()
        if not self.mask_from and "action_mask" in info:
            self.mask_from = "info"
        elif not self.mask_from and isinstance(observation, dict) and "action_mask" in observation:
            self.mask_from = "observation"
        return env, _Seen(self._row(env, observation, info, False))

    def step(self, env: Any, action: int, key: int) -> _Seen:
        self.copier.dice.roll(key)
        observation, reward, terminated, truncated, info = env.step(self.actions.value(action))
        return _Seen(self._row(env, observation, info, terminated), reward, terminated, truncated)

    def _row(self, env: Any, observation: Any, info: dict[str, Any], over: bool) -> np.ndarray:
        features = self.observations.features(observation)
        if not self.mask_from:
            return features
        if over:
            return np.concatenate([features, np.ones(self.n_actions)])
        holder = info if self.mask_from == "info" else observation
        mask = env.get_wrapper_attr("action_masks")() if self.mask_from == "method" else holder["action_mask"]
        return np.concatenate([features, self.actions.mask(mask)])

    def verify(self) -> None:
        """Refuse an environment whose copies, made mid-episode, do not behave as it does."""
        try:
            self._compare_copies()
        except GlobalDraw:
            self.copier.dice.shared = True
            self._compare_copies()

    def _compare_copies(self) -> None:
        rng, dice = generator("verify"), self.copier.dice
        with dice.borrowing():
            (env, seen), twin = self.reset(1), None
        for t, key in enumerate(rng.integers(2**63, size=120).tolist()):
            allowed = np.flatnonzero(seen.row[self.observations.size :]) if self.mask_from else range(self.n_actions)
            if not len(allowed):
                raise SimulatorError(
                    f"No action is allowed after the observation {seen.row[: self.observations.size]}."
                )
            action = int(allowed[rng.integers(len(allowed))])
            with dice.borrowing():
                if twin is None or t % 5 == 0:
                    twin = self.copier.open(self.copier.save(env))
                seen, echo = self.step(env, action, key), self.step(twin, action, key)
            if not np.array_equal(seen.row, echo.row, equal_nan=True) or seen[1:] != echo[1:]:
                raise SimulatorError(
                    f"A copy of {self.origin['name']} behaves differently from the original"
                    f"{self._culprit(env, twin)}. It "
                    f"draws from something other than self.np_random, or keeps state that copying loses. {HOOKS}"
                )
            if seen.terminated or seen.truncated:
                with dice.borrowing():
                    (env, seen), twin = self.reset(key), None

    def _culprit(self, env: Any, twin: Any) -> str:
        if isinstance(self.copier, HookedCopier):
            return ""
        pairs = zip(layers_of(env)[::-1], layers_of(twin)[::-1], strict=True)
        names = [
            k
            for a, b in pairs
            for k in vars(a)
            if k != "env" and fingerprint([vars(a)[k]]) != fingerprint([vars(b).get(k)])
        ]
        return f", in {', '.join(names)}" if names else ""


class EnvModel(Model):
    """Sets of states are arrays of `Snapshot`. A lane holds the features, the mask and, last, a handle.

    A negative handle counts into the loaded snapshots, and a positive one names a living copy.
    """

    verified = True

    def _measure(self) -> None:
        simulator = self.simulator
        self.name = simulator.origin["name"]
        simulator.verify()
        self.n_features, self.masked, self.has_features = simulator.observations.size, bool(simulator.mask_from), True
        self.size, self.dtype = self.n_features + self.masked * self.n_actions + 1, np.dtype(np.float64)
        self.goal, self.hides_mask = simulator.goal, simulator.mask_from in ("method", "info")
        self.first_action = simulator.actions.first
        self.loaded, self.living, self.keeping = np.empty(0, object), dict[float, Any](), False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"loaded": np.empty(0, object), "living": {}}

    @cached_property
    def mask(self) -> Any:
        return _MaskInRow(self.n_features) if self.masked else super().mask

    def running(self) -> AbstractContextManager:
        return self.simulator.copier.dice.borrowing()

    def stepper(self, lanes: Lanes) -> Routine:
        return bind(_Advance(self, lanes), plain=True)

    def observer(self, lanes: Lanes) -> tuple[list[Routine], np.ndarray]:
        return [], lanes.states[: self.n_features]

    def load(self, states: np.ndarray, *, keeping: bool = False) -> np.ndarray:
        self.loaded, self.living, self.keeping = states, {}, keeping
        rows = np.array([state.row for state in states], float).reshape(len(states), self.size - 1)
        return np.column_stack([rows, -1.0 - np.arange(len(states))])

    def unload(self, rows: np.ndarray) -> np.ndarray:
        return self.as_states([self._snapshot(self.living[row[-1]], row[:-1]) for row in rows])

    def _snapshot(self, env: Any, row: np.ndarray) -> Snapshot:
        return Snapshot(
            self.simulator.copier.save(env), self.simulator.observations.observation(row[: self.n_features]), row
        )

    def draw(self, key: int, first: int, count: int, *, spread: bool = False) -> np.ndarray:
        keys = derive(key_of(key, "reset"), np.arange(first, first + count)).tolist()
        with blame(f"{self.name}.reset"), self.running():
            return self.as_states([self._snapshot(env, seen.row) for env, seen in map(self.simulator.reset, keys)])

    def as_states(self, states: Any) -> np.ndarray:
        if not all(isinstance(state, Snapshot) for state in states):
            raise InputError("An environment cannot restart from an observation. Take states from sample_states.")
        return np.fromiter(states, object, len(states))

    def as_mask(self, mask: Any) -> np.ndarray:
        return self.simulator.actions.mask(mask)

    def row(self, state: Any) -> np.ndarray:
        row = np.ones(self.size)
        if isinstance(state, Snapshot):
            row[:-1] = state.row
            return row
        try:
            row[: self.n_features] = features = self.simulator.observations.features(state)
            if len(features) != self.n_features or not np.isfinite(row.sum()):
                raise ValueError(f"it must have {self.n_features} finite numbers")
        except (ValueError, TypeError, IndexError, KeyError) as error:
            raise InputError(f"{state!r} is not an observation of {self.name}: {error}") from None
        if self.simulator.mask_from == "observation":
            row[self.n_features : -1] = self.as_mask(state["action_mask"])
        return row

    def rows(self, states: Any) -> np.ndarray:
        return np.array([self.row(state) for state in states]).reshape(-1, self.size)

    def present(self, actions: Any) -> Any:
        return self.simulator.actions.value(actions)

    def adapt(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        actions, observations = self.simulator.actions, self.simulator.observations

        def on_row(row: np.ndarray) -> Any:
            return actions.number(function(observations.observation(row[: observations.size])))

        on_row.plain = True  # type: ignore[attr-defined]
        return on_row


class _MaskInRow:
    def __init__(self, offset: int) -> None:
        self.offset = offset

    def allowed(self, state: np.ndarray, action: int) -> bool:
        return state[self.offset + action] != 0


class _Advance:
    """An environment's own truncation, like a time limit, ends an episode but not a rollout."""

    def __init__(self, model: EnvModel, lanes: Lanes) -> None:
        self.model, self.lanes, self.handles = model, lanes, itertools.count(1)

    def run(self, n: int) -> int:
        model, lanes, simulator = self.model, self.lanes, self.model.simulator
        handles, before, steps = lanes.states[-1, :n].tolist(), model.living, []
        living = model.living = before if model.keeping else {}
        for i, (action, key) in enumerate(zip(lanes.action[:n].tolist(), lanes.noise[:n].tolist(), strict=True)):
            if (handle := handles[i]) < 0:
                env, handles[i] = simulator.copier.open(model.loaded[int(-1 - handle)].saved), next(self.handles)
            else:
                env = before[handle]
            living[handles[i]] = env
            steps.append(simulator.step(env, action, key))
            watchdog.feed()
        rows, lanes.reward[:n], terminated, truncated = zip(*steps, strict=True)
        lanes.states[:-1, :n], lanes.states[-1, :n] = np.array(rows).T, handles
        lanes.done[:n] = np.logical_or(terminated, np.logical_and(truncated, lanes.whole_episodes))
        return n
