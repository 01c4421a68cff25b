"""Run a dear routine for only those lanes that need it, gathered side by side."""

import numpy as np

from distrcpi.compiler import Routine
from distrcpi.models.lanes import Lanes


class SomeLanes:
    def __init__(self, lanes: Lanes) -> None:
        self.lanes = lanes
        self.picked = lanes.for_deciding()
        self.origin = np.zeros(lanes.width, np.uint64)
        """The lane that each picked state came from."""

    def gather(self, count: int) -> None:
        """Copy the states of the first so many origins."""
        for row in range(self.lanes.state_size):
            for k in range(count):
                self.picked.states[row, k] = self.lanes.states[row, self.origin[k]]


class ForSomeLanes:
    def __init__(self, pick: Routine, decide: Routine, put_back: Routine) -> None:
        """`pick` answers the lanes that it can, gathers the others, and returns how many those are."""
        self.pick = pick
        self.decide = decide
        self.put_back = put_back

    def run(self, n: int) -> int:
        count = self.pick.run(n)
        if count:
            self.decide.run(count)
            self.put_back.run(count)
        return n
