"""The rollouts in flight, side by side, which simulators and policies work on."""

from collections.abc import Iterator

import numpy as np

from distrcpi.compiler import Constant

WIDTH = 320  # fits the first-level cache; a multiple of the vector width, but not a power of two
WIDE = 16 * WIDTH  # for a policy whose every call is costly


class Lanes:
    """Each array has an entry, or a column, for each lane. A routine's `run(n)` works on the first n lanes."""

    def __init__(
        self,
        state_size: int,
        dtype: np.dtype,
        width: int = WIDTH,
        *,
        timed: bool = False,
        parts: int = 0,
        n_measures: int = 0,
    ) -> None:
        self.state_size = Constant(state_size)
        self.parts = Constant(parts)
        """How many an action has, or 0 if it is one number."""
        self.width = width
        self.states = np.zeros((state_size, width), dtype)
        self.key = np.zeros(width, np.uint64)
        """Of this step's draws."""
        self.action = np.zeros(width, np.int64)
        self.reward = np.zeros(width)
        self.done = np.zeros(width, np.bool_)
        self.timed = timed
        self.elapsed = np.ones(width)
        """The time that the step took. It stays 1 unless the lanes are `timed`."""
        self.n_measures = Constant(n_measures)
        self.measures = np.zeros((n_measures, width))
        self.value = np.zeros(width)
        """A critic's."""
        self.repeating = False
        """Whether the same states are likely to come again and again."""
        self.whole_episodes = False
        """Whether these are episodes, which a time limit ends, and not rollouts."""

    def for_deciding(self) -> Lanes:
        """Others that hold the same rows, for a policy or a critic alone."""
        return Lanes(self.state_size, self.states.dtype, self.width, parts=self.parts)

    def chunks(self, rows: np.ndarray) -> Iterator[tuple[slice, int]]:
        """Put rows into the lanes, as many as fit at a time, and yield which they are and how many."""
        for start in range(0, len(rows), self.width):
            chunk = rows[start : start + self.width]
            self.states[:, : len(chunk)] = chunk.T
            yield slice(start, start + len(chunk)), len(chunk)
