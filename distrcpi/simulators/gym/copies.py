"""Save and restore an environment, whole, with all of its randomness replaced by ours.

A saved state is the pickled attributes of the environment and its wrappers. Pickling the attributes,
not the objects, gets past `EzPickle`, which would forget them. What never changes (spaces, functions)
is referred to, not copied. Random generators are left out, and come back as the keyed ones.
These bytes stay in memory and between our own processes; they are never written to disk.
"""

import io
import pickle
from collections.abc import Callable
from itertools import pairwise
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
import gymnasium
from gymnasium.envs.registration import EnvSpec

from distrcpi.core.errors import SimulatorError
from distrcpi.simulators.gym.generators import GENERATOR_KINDS, KeyedGenerators
from distrcpi.simulators.gym.layers import layers_of
from distrcpi.usercode.identity import fingerprint

_CONSTANT = (gymnasium.Space, EnvSpec, FunctionType, ModuleType, type)
ADD_HOOKS = "Give the environment the methods snapshot(), which returns its state, and restore(snapshot)."


class Copier:
    """Makes working copies. The user's own environment is only read."""

    def __init__(self, env: gymnasium.Env) -> None:
        layers = layers_of(env)
        self.kinds = [type(layer) for layer in layers]
        self.generators = KeyedGenerators()
        self.constants: list[object] = []
        self._collects_constants = True
        self.initial = self._dump(layers)
        self._collects_constants = False

    def save(self, env: gymnasium.Env) -> bytes:
        return self._dump(layers_of(env))

    def open(self, saved: bytes) -> gymnasium.Env:
        layers = [object.__new__(kind) for kind in self.kinds]
        reader = pickle.Unpickler(io.BytesIO(saved))
        reader.persistent_load = self._referred_to(layers).__getitem__  # type: ignore[method-assign]
        for layer, attributes in zip(layers, reader.load(), strict=True):
            vars(layer).update(attributes)
        for outer, inner in pairwise(layers):
            outer.env = inner
        layers[-1]._np_random = self.generators.members.modern
        return layers[0]

    def differences(self, env: gymnasium.Env, copy: gymnasium.Env) -> list[str]:
        """The names of the attributes in which a copy differs, from the inside out."""
        names = []
        for layer, copied in zip(layers_of(env)[::-1], layers_of(copy)[::-1], strict=True):
            for name, value in vars(layer).items():
                if name != "env" and fingerprint([value]) != fingerprint([vars(copied).get(name)]):
                    names.append(name)
        return names

    def _referred_to(self, layers: list[gymnasium.Env]) -> list[object]:
        """The objects that a saved state holds only as their positions in this list."""
        return [*layers, *self.generators.members, *self.constants]

    def _dump(self, layers: list[gymnasium.Env]) -> bytes:
        attributes = [dict(vars(layer)) for layer in layers]
        for of_wrapper in attributes[:-1]:
            of_wrapper.pop("env", None)
        try:
            return self._pickle(attributes, layers)
        except Exception as error:
            name = self._unpicklable_attribute(attributes, layers)
            if name is None:
                raise
            raise SimulatorError(f"{name} cannot be copied ({error}). {ADD_HOOKS}") from error

    def _unpicklable_attribute(self, attributes: list[dict[str, object]], layers: list[gymnasium.Env]) -> str | None:
        for layer, of_layer in zip(layers, attributes, strict=True):
            for name, value in of_layer.items():
                try:
                    self._pickle(value, layers)
                except Exception:
                    return f"{type(layer).__name__}.{name}"
        return None

    def _pickle(self, value: object, layers: list[gymnasium.Env]) -> bytes:
        positions = {id(item): position for position, item in enumerate(self._referred_to(layers))}

        def position_of(item: object) -> int | None:
            if isinstance(item, GENERATOR_KINDS):
                return len(layers) + self.generators.replacement_for(item)
            if self._collects_constants and id(item) not in positions and isinstance(item, _CONSTANT):
                positions[id(item)] = len(positions)
                self.constants.append(item)
            return positions.get(id(item))

        buffer = io.BytesIO()
        writer = cloudpickle.Pickler(buffer)
        writer.persistent_id = position_of
        writer.dump(value)
        return buffer.getvalue()


class HookedCopier:
    """For an environment with `snapshot` and `restore`. There is one of it, restored before every step."""

    def __init__(self, env: gymnasium.Env) -> None:
        self.env = env
        self.generators = KeyedGenerators()
        self.initial = b""

    def save(self, copy: _HookedCopy) -> bytes:
        return copy.saved

    def open(self, saved: bytes) -> _HookedCopy:
        return _HookedCopy(self, saved)

    def differences(self, env: _HookedCopy, copy: _HookedCopy) -> list[str]:
        """A snapshot has no attributes to name."""
        return []


class _HookedCopy:
    """Acts as a copy of the environment, but holds only a snapshot of it."""

    def __init__(self, copier: HookedCopier, saved: bytes) -> None:
        self._env = copier.env
        self._generators = copier.generators
        self.saved = saved
        self.get_wrapper_attr = self._env.get_wrapper_attr

    def reset(self) -> tuple:
        return self._call(self._env.reset)

    def step(self, action: Any) -> tuple:
        self.get_wrapper_attr("restore")(pickle.loads(self.saved))
        outermost = layers_of(self._env)[0]
        return self._call(outermost.step, action)

    def _call(self, method: Callable[..., tuple], *args: object) -> tuple:
        self._env.unwrapped._np_random = self._generators.members.modern
        result = method(*args)
        self.saved = cloudpickle.dumps(self.get_wrapper_attr("snapshot")())
        return result


def copier_for(env: gymnasium.Env) -> Copier | HookedCopier:
    has_hooks = env.has_wrapper_attr("snapshot") and env.has_wrapper_attr("restore")
    return HookedCopier(env) if has_hooks else Copier(env)
