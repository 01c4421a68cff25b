"""Save and restore an environment, whole, with all of its randomness replaced by ours.

A saved state is the pickled attributes of the environment and its wrappers. Pickling the attributes,
not the objects, gets past `EzPickle`, which would forget them. What never changes (spaces, functions)
is referred to, not copied. Random generators are left out, and come back as the keyed ones.
These bytes stay in memory and between our own processes; they are never written to disk.
"""

import io
import pickle
import random
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.envs.registration import EnvSpec

from distrcpi.core.errors import SimulatorError

_INERT = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker, wrappers.RecordEpisodeStatistics)
_CONSTANT = (gymnasium.Space, EnvSpec, FunctionType, ModuleType, type)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
HOOKS = "Give the environment the methods snapshot(), which returns its state, and restore(snapshot)."


def layers_of(env: Any, skipping: tuple[type, ...] = _INERT) -> list[Any]:
    """The wrappers that matter, from the outside in, and then the environment itself."""
    inner = layers_of(env.env, skipping) if isinstance(env, gymnasium.Wrapper) else []
    return inner if type(env) in skipping else [env, *inner]


def time_limit(env: Any) -> int | None:
    limits = [layer._max_episode_steps for layer in layers_of(env, ()) if isinstance(layer, wrappers.TimeLimit)]
    return min(limits, default=None)


class KeyedGenerators:
    """The generators that copies draw from. `reseed(key)` comes before every reset and step."""

    def __init__(self) -> None:
        self._bits = np.random.PCG64(0)
        self._state = self._bits.state
        self.members = (np.random.Generator(self._bits), np.random.RandomState(0), random.Random(0))
        self.legacy = self.shared = False
        """Whether the environment has an old-style generator of its own, or uses the global ones."""

    def reseed(self, key: int) -> None:
        self._state["state"]["state"] = key * 0x2360ED051FC65DA44385DF649FCCF645 % 2**128
        self._bits.state = self._state
        if self.legacy:
            self.members[1].seed(divmod(key, 2**32))
            self.members[2].seed(key)
        if self.shared:
            np.random.seed(divmod(key, 2**32))
            random.seed(key)

    @contextmanager
    def borrowing(self) -> Iterator[None]:
        """Leave the global generators as they were, and notice if they were used without being seeded."""
        before: Any = np.random.get_state(), random.getstate()
        try:
            yield
            if not self.shared and (
                tuple(np.random.get_state())[2:] != before[0][2:] or random.getstate() != before[1]
            ):
                raise GlobalDraw("The environment now and then draws from a global generator. Use self.np_random.")
        finally:
            np.random.set_state(before[0])
            random.setstate(before[1])


class GlobalDraw(SimulatorError):
    pass


class Copier:
    """Makes working copies. The user's own environment is only read."""

    def __init__(self, env: Any) -> None:
        layers = layers_of(env)
        self.kinds, self.constants, self.generators = [type(layer) for layer in layers], list[Any](), KeyedGenerators()
        self._collecting = True
        self.initial = self._dump(layers)
        self._collecting = False

    def save(self, env: Any) -> bytes:
        return self._dump(layers_of(env))

    def open(self, saved: bytes) -> Any:
        layers: list[Any] = [object.__new__(kind) for kind in self.kinds]
        reader = pickle.Unpickler(io.BytesIO(saved))
        reader.persistent_load = [*layers, *self.generators.members, *self.constants].__getitem__  # type: ignore[method-assign]
        for layer, attributes in zip(layers, reader.load(), strict=True):
            vars(layer).update(attributes)
        for outer, inner in pairwise(layers):
            outer.env = inner
        layers[-1]._np_random = self.generators.members[0]
        return layers[0]

    def _dump(self, layers: list[Any]) -> bytes:
        states = [{k: v for k, v in vars(layer).items() if k != "env" or layer is layers[-1]} for layer in layers]
        try:
            return self._pickle(states, layers)
        except Exception as error:
            for layer, name, value in (
                (layer, *item) for layer, state in zip(layers, states, strict=True) for item in state.items()
            ):
                try:
                    self._pickle(value, layers)
                except Exception:
                    raise SimulatorError(
                        f"{type(layer).__name__}.{name} cannot be copied ({error}). {HOOKS}"
                    ) from error
            raise

    def _pickle(self, value: Any, layers: list[Any]) -> bytes:
        known = {id(item): number for number, item in enumerate([*layers, *self.generators.members, *self.constants])}

        def refer(item: Any) -> int | None:
            if isinstance(item, _GENERATORS):
                kind = [isinstance(item, kind) for kind in _GENERATORS].index(True)
                self.generators.legacy |= kind > 0
                return len(layers) + kind
            if self._collecting and id(item) not in known and isinstance(item, _CONSTANT):
                known[id(item)] = len(known)
                self.constants.append(item)
            return known.get(id(item))

        buffer = io.BytesIO()
        writer = cloudpickle.Pickler(buffer)
        writer.persistent_id = refer
        writer.dump(value)
        return buffer.getvalue()


class HookedCopier:
    """For an environment with `snapshot` and `restore`. There is one of it, restored before every step."""

    def __init__(self, env: Any) -> None:
        self.env, self.generators = env, KeyedGenerators()
        self.initial = b""

    def save(self, copy: "_Turn") -> bytes:
        return copy.saved

    def open(self, saved: bytes) -> "_Turn":
        return _Turn(self, saved)


class _Turn:
    def __init__(self, copier: HookedCopier, saved: bytes) -> None:
        self._env, self._generators, self.saved = copier.env, copier.generators, saved
        self.get_wrapper_attr = self._env.get_wrapper_attr

    def reset(self) -> Any:
        return self._call(self._env.reset)

    def step(self, action: Any) -> Any:
        self.get_wrapper_attr("restore")(pickle.loads(self.saved))
        return self._call(layers_of(self._env)[0].step, action)

    def _call(self, method: Any, *args: Any) -> Any:
        self._env.unwrapped._np_random = self._generators.members[0]
        result = method(*args)
        self.saved = cloudpickle.dumps(self.get_wrapper_attr("snapshot")())
        return result
