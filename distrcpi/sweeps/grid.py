"""A sweep as a grid of cells, each with an identity of its own."""

import itertools
import json
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from distrcpi.storage.versions import NUMERICS
from distrcpi.sweeps.choices import Choice, ChoiceLoader
from distrcpi.sweeps.fingerprints import digest
from distrcpi.sweeps.spec import AXES, SpecLike, read_spec


class Cell(NamedTuple):
    number: int
    id: str
    """A digest of its settings and of the code behind them."""
    slot: str
    """A digest of its settings alone."""
    columns: dict[str, object]
    """Its settings, as they stand in the results."""


class Grid:
    def __init__(self, source: SpecLike) -> None:
        spec = read_spec(source)
        self.placement = spec.placement
        self.out = spec.out
        self.keep_policies = spec.keep_policies
        loader = ChoiceLoader(spec)
        self.axes = loader.axes()
        self.fingerprints = loader.fingerprints
        self.obstacles = loader.obstacles

    def __len__(self) -> int:
        return math.prod(self._shape)

    def __iter__(self) -> Iterator[Cell]:
        for number, choices in enumerate(itertools.product(*self.axes.values())):
            yield _cell(number, dict(zip(self.axes, choices, strict=True)))

    def cell(self, number: int) -> Cell:
        return _cell(number, self.choices(number))

    def choices(self, number: int) -> dict[str, Choice]:
        """A cell's value on each axis."""
        places = np.unravel_index(number, self._shape)
        return {name: self.axes[name][place] for name, place in zip(self.axes, places, strict=True)}

    def column_values(self) -> dict[str, list[object]]:
        """Every value that each column of settings takes."""
        simulators = [choice.shown for choice in self.axes["simulator"]]
        values = {}
        for name in dict.fromkeys(itertools.chain(*simulators)):
            values[name] = [columns.get(name) for columns in simulators]
        for name in AXES:
            values[name] = [choice.shown for choice in self.axes[name]]
        return values

    @property
    def _shape(self) -> list[int]:
        return [len(axis) for axis in self.axes.values()]


def _cell(number: int, choices: dict[str, Choice]) -> Cell:
    columns = choices["simulator"].shown | {name: choices[name].shown for name in AXES}
    slot = digest(json.dumps(without_defaults(columns), sort_keys=True))
    fingerprints = "".join(choice.fingerprint for choice in choices.values())
    return Cell(number, digest(f"{slot}{NUMERICS}{fingerprints}"), slot, columns)


def without_defaults(columns: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in columns.items() if value is not None}
