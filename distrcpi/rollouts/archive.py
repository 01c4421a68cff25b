"""What a search has found, so that it can go on from the states that it has seen least (Ecoffet et al. 2021)."""

from typing import NamedTuple

import numpy as np

from distrcpi.core.keys import keys_of_rows
from distrcpi.models.model import Model

_CELLS = 15  # along each feature


class Archive(NamedTuple):
    states: np.ndarray
    features: np.ndarray
    steps_left: np.ndarray
    """Of the walker that was there."""
    visits: np.ndarray

    @staticmethod
    def of(model: Model, states: np.ndarray, steps_left: np.ndarray) -> Archive:
        return Archive(states, model.features(states), steps_left, np.ones(len(states)))

    def merged(self, other: Archive | None, room: int) -> Archive:
        """One state stands for each cell of a coarse grid over the features: the one with the most steps left.

        Where there is no room for all, the cells with the most visits are dropped.
        """
        states, features, steps_left, visits = map(np.concatenate, zip(self, other, strict=True)) if other else self
        grid = _CELLS * (features - features.min(axis=0)) / np.maximum(np.ptp(features, axis=0), 1e-300)
        order = np.argsort(-steps_left, kind="stable")
        _, first, cell = np.unique(keys_of_rows(np.round(grid[order])), return_index=True, return_inverse=True)
        total = np.bincount(cell, visits[order])
        rarest = np.argsort(total, kind="stable")[:room]
        kept = order[first[rarest]]
        return Archive(states[kept], features[kept], steps_left[kept], total[rarest])

    def rare_places(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """So many, each with a chance that falls with its visits."""
        return rng.choice(len(self.visits), count, p=1 / self.visits / (1 / self.visits).sum())
