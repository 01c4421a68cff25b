"""How an environment steps in lanes. A row holds the features, the mask if there is one, and a handle.

The handle -1 - i stands for snapshot i of those that rollouts start from. A positive one stands for an open copy.
For an action in parts, the room for those comes last, as in a simulator's row.
"""

import itertools
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import gymnasium
import numpy as np

from distrcpi.compiler import Routine
from distrcpi.core.errors import blame
from distrcpi.core.keys import derive, key_of
from distrcpi.models.dynamics import Dynamics, Observer
from distrcpi.models.lanes import Lanes
from distrcpi.models.parts import whole_actions
from distrcpi.models.spaces import Spaces
from distrcpi.processes import watchdog
from distrcpi.simulators.gym.simulator import EnvSimulator


class Snapshot:
    """An environment in the middle of an episode."""

    def __init__(self, saved: bytes, observation: Any, row: np.ndarray, room: np.ndarray) -> None:
        self.saved = saved
        self.observation = observation
        self.row = row
        """Up to the handle."""
        self.room = room

    def __repr__(self) -> str:
        return f"Snapshot({self.observation!r})"


class EnvDynamics(Dynamics):
    """Sets of states are arrays of `Snapshot`."""

    def __init__(self, simulator: EnvSimulator, spaces: Spaces) -> None:
        super().__init__(simulator, spaces)
        self.handle_place = spaces.state_size - len(spaces.parts) - 1
        self.snapshots = np.empty(0, object)
        self.open_copies: dict[float, gymnasium.Env] = {}
        """By handle."""
        self.keeps_finished = False
        """Whether a copy stays open after it has left its lane."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"snapshots": np.empty(0, object), "open_copies": {}}

    def stepper(self, lanes: Lanes) -> Routine:
        return Routine(_Step(self, lanes))

    def observer(self, lanes: Lanes) -> Observer:
        if not lanes.parts:
            return Observer([], lanes.states[: self.spaces.n_features])
        observe = _Observe(lanes, self.spaces.n_features)
        return Observer([Routine(observe)], observe.features)

    def start_states(self, key: int, first: int, count: int) -> np.ndarray:
        keys = derive(key_of(key, "reset"), np.arange(first, first + count)).tolist()
        with blame(f"{self.simulator.name}.reset"), self.running():
            return np.fromiter(map(self._start_state, keys), object, count)

    def to_rows(self, states: np.ndarray, *, reversible: bool = False) -> np.ndarray:
        self.snapshots = states
        self.open_copies = {}
        self.keeps_finished = reversible
        rows = np.array([state.row for state in states], float).reshape(len(states), self.handle_place)
        handles = -1.0 - np.arange(len(states))
        rooms = np.array([state.room for state in states], float).reshape(len(states), len(self.spaces.parts))
        return np.column_stack([rows, handles, rooms])

    def with_parts_of(self, rows: np.ndarray, states: np.ndarray) -> np.ndarray:
        rooms = rows[:, self.handle_place + 1 :]
        pairs = zip(states, rooms, strict=True)
        return np.fromiter((Snapshot(each.saved, each.observation, each.row, room) for each, room in pairs), object)

    def from_rows(self, rows: np.ndarray) -> np.ndarray:
        return np.fromiter(map(self._state_of, rows), object, len(rows))

    def running(self) -> AbstractContextManager:
        return self.simulator.copier.generators.guarding_globals()

    def _start_state(self, key: int) -> Snapshot:
        env, transition = self.simulator.reset(key)
        return self._snapshot(env, transition.row)

    def _state_of(self, row: np.ndarray) -> Snapshot:
        handle = row[self.handle_place]
        return self._snapshot(self.open_copies[handle], row[: self.handle_place])

    def _snapshot(self, env: gymnasium.Env, row: np.ndarray) -> Snapshot:
        observations = self.simulator.observations
        observation = observations.observation(row[: observations.size])
        return Snapshot(self.simulator.copier.save(env), observation, row, np.zeros(len(self.spaces.parts)))


class _Observe:
    """The observation's features, and then the room for the parts."""

    def __init__(self, lanes: Lanes, n_features: int) -> None:
        self.lanes = lanes
        self.places = np.r_[: n_features - lanes.parts, -lanes.parts : 0]
        self.features = np.zeros((n_features, lanes.width))

    def run(self, n: int) -> int:
        self.features[:, :n] = self.lanes.states[self.places, :n]
        return n


class _Step:
    """An environment's own truncation, like a time limit, ends an episode but not a rollout."""

    def __init__(self, dynamics: EnvDynamics, lanes: Lanes) -> None:
        self.dynamics = dynamics
        self.lanes = lanes
        self.new_handles = itertools.count(1)

    def run(self, n: int) -> int:
        lanes = self.lanes
        actions = whole_actions(lanes.states.T[:n], lanes.action[:n], lanes.parts) if lanes.parts else lanes.action[:n]
        keys = lanes.key[:n].tolist()
        transitions = []
        for env, action, key in zip(self._copies(n), actions.tolist(), keys, strict=True):
            transitions.append(self.dynamics.simulator.step(env, action, key))
            watchdog.feed()
        rows, rewards, terminated, truncated = zip(*transitions, strict=True)
        handle_place = self.dynamics.handle_place
        lanes.states[:handle_place, :n] = np.array(rows).T
        lanes.states[handle_place + 1 :, :n] = 0
        lanes.reward[:n] = rewards
        lanes.done[:n] = np.logical_or(terminated, np.logical_and(truncated, lanes.whole_episodes))
        return n

    def _copies(self, n: int) -> Iterator[gymnasium.Env]:
        """Each lane's copy, which is opened from its snapshot for its first step."""
        dynamics = self.dynamics
        before = dynamics.open_copies
        if not dynamics.keeps_finished:
            dynamics.open_copies = {}
        handles = self.lanes.states[dynamics.handle_place]
        for lane, handle in enumerate(handles[:n].tolist()):
            if handle < 0:
                snapshot = dynamics.snapshots[int(-1 - handle)]
                env = dynamics.simulator.copier.open(snapshot.saved)
                handle = next(self.new_handles)
                handles[lane] = handle
            else:
                env = before[handle]
            dynamics.open_copies[handle] = env
            yield env
