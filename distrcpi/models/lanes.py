"""The block of rollouts in flight, which simulators and policies work on."""

from collections.abc import Iterator

import numpy as np

from distrcpi.compiler import Constant

WIDTH = 320  # fits the first-level cache; a multiple of the vector width, but not a power of two
WIDE = 16 * WIDTH  # for a policy whose every call is costly


class Lanes:
    """One rollout to a column. A routine's `run(n)` works on the first n."""

    def __init__(self, size: int, dtype: np.dtype, width: int = WIDTH) -> None:
        self.size, self.width = Constant(size), width
        self.states = np.zeros((size, width), dtype)
        self.noise = np.zeros(width, np.uint64)
        """The key of this step's draws."""
        self.action = np.zeros(width, np.int64)
        self.reward = np.zeros(width)
        self.done = np.zeros(width, np.bool_)
        self.repeating = False
        """Whether the same states are likely to come again and again."""
        self.whole_episodes = False
        """Whether these are episodes, which a time limit ends, and not rollouts."""

    def batches(self, rows: np.ndarray) -> Iterator[slice]:
        """Put states into the lanes, as many as fit at a time, and yield which they are."""
        for start in range(0, len(rows), self.width):
            part = rows[start : start + self.width]
            self.states[:, : len(part)] = part.T
            yield slice(start, start + len(part))
