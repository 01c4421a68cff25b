"""The random generators that copies of an environment draw from, in place of its own."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from distrcpi.core.errors import SimulatorError

_PCG_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645


class GlobalDraw(SimulatorError):
    """An environment drew from `np.random` or `random` while they were not being seeded."""


class Generators(NamedTuple):
    """One of each of the `GENERATOR_KINDS`."""

    modern: np.random.Generator
    legacy_numpy: np.random.RandomState
    legacy_python: random.Random


GENERATOR_KINDS = (np.random.Generator, np.random.RandomState, random.Random)


class KeyedGenerators:
    """`reseed(key)` comes before every reset and step. Seeding is slow, so it is left out for what is not in use."""

    def __init__(self) -> None:
        self._bits = np.random.PCG64(0)
        self._state = self._bits.state
        self.members = Generators(np.random.Generator(self._bits), np.random.RandomState(0), random.Random(0))
        self.seeds_legacy = False
        self.seeds_globals = False

    def replacement_for(self, generator: object) -> int:
        """The position in `members` of the one of the same kind, which is seeded from now on."""
        if not isinstance(generator, np.random.Generator):
            self.seeds_legacy = True
        return [isinstance(generator, kind) for kind in GENERATOR_KINDS].index(True)

    def reseed(self, key: int) -> None:
        self._state["state"]["state"] = key * _PCG_MULTIPLIER % 2**128
        self._bits.state = self._state
        if self.seeds_legacy:
            self.members.legacy_numpy.seed(divmod(key, 2**32))
            self.members.legacy_python.seed(key)
        if self.seeds_globals:
            np.random.seed(divmod(key, 2**32))
            random.seed(key)

    @contextmanager
    def guarding_globals(self) -> Iterator[None]:
        """Leave the global generators as they were, and notice if they were used without being seeded."""
        numpy_state = np.random.get_state()
        python_state = random.getstate()
        try:
            yield
            if not self.seeds_globals and _have_drawn_since(numpy_state, python_state):
                raise GlobalDraw("The environment now and then draws from a global generator. Use self.np_random.")
        finally:
            np.random.set_state(numpy_state)
            random.setstate(python_state)


def _have_drawn_since(numpy_state: Any, python_state: tuple) -> bool:
    return _position(np.random.get_state()) != _position(numpy_state) or random.getstate() != python_state


def _position(numpy_state: Any) -> list[float]:
    _algorithm, _words, *position = numpy_state
    return position
