"""Which features get an embedding.

The effect of a whole number, such as an hour or a place on a grid, is often too jagged for two layers to learn.
"""

from dataclasses import replace

import numpy as np

from distrcpi.policies.predictors.swish import Layers, SwishNetwork

_FEWEST_VALUES = 3
_MOST_VALUES = 256
_MOST_ROWS = 2048  # in all, since every step of the descent goes through them


def with_embeddings_for(features: np.ndarray, network: SwishNetwork) -> SwishNetwork:
    """The same function, with a row of weights for each of the whole numbers in (states, features), where they fit."""
    old_rows = Layers(network, network.weights).embeddings
    ends = np.cumsum(network.embedded[:, -1])
    old = {
        feature: (lowest, rows)
        for (feature, lowest, _), rows in zip(network.embedded.tolist(), np.split(old_rows, ends), strict=False)
    }
    room = _MOST_ROWS - len(old_rows)
    embedded = []
    parts = [network.weights[: len(network.weights) - len(old_rows)]]
    for feature, values in enumerate(features.T):
        lowest, rows = old.get(feature, (values.min(), old_rows[:0]))
        start = min(lowest, values.min())
        count = max(lowest + len(rows), values.max() + 1) - start
        are_whole = (values == values.round()).all() and abs(start) < 2**31
        if are_whole and _FEWEST_VALUES <= count <= min(_MOST_VALUES, len(rows) + room):
            room -= int(count) - len(rows)
            lowest, rows = start, _extended(rows, int(lowest - start), int(count))
        if len(rows):
            embedded.append((feature, lowest, len(rows)))
            parts.append(rows)
    return replace(network, embedded=np.array(embedded, np.int64).reshape(-1, 3), weights=np.concatenate(parts))


def _extended(rows: np.ndarray, below: int, count: int) -> np.ndarray:
    """A value that was out of range had counted as the nearest in it."""
    if not len(rows):
        return np.zeros((count, rows.shape[1]), rows.dtype)
    return rows[np.clip(np.arange(count) - below, 0, len(rows) - 1)]
