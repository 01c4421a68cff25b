"""The contract of a policy."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager

import numpy as np

from distrcpi.compiler import Lanewise, Routine
from distrcpi.core.errors import blame
from distrcpi.models.calls import fail, state_in
from distrcpi.models.lanes import WIDTH, Lanes
from distrcpi.models.model import Model


class Policy(ABC):
    """A way to choose an action in each state. It holds no model, so one policy can run on several.

    `train` and `load_policy` return a `CallablePolicy`, which is a policy together with its model.
    """

    width = WIDTH
    """How many lanes it likes to decide at once."""
    deterministic = True

    @abstractmethod
    def bind(self, model: Model, lanes: Lanes) -> Routine:
        """The routine that fills in the lanes' actions."""

    def among(self, actions: np.ndarray) -> Policy:
        """The same policy, but rating only these sorted actions, if that makes it quicker.

        Where none of them is allowed, it takes the first action that is.
        """
        return self


class Choosing(Lanewise):
    """A routine that calls the user's code to fill in the lanes' actions."""

    def __init__(self, model: Model, lanes: Lanes, who: str = "The policy") -> None:
        super().__init__(lanes.width)
        self.who = who
        self.mask = model.mask
        self.n_actions = model.spaces.n_actions
        self.lanes = lanes

    def first_allowed(self, state: np.ndarray, lane: int) -> int:
        for action in range(self.n_actions):
            if self.mask.allowed(state, action):
                return action
        fail("No action is allowed in state {}.", state_in(self.lanes, lane))
        return -1

    def blame(self, i: int) -> AbstractContextManager:
        return blame(self.who, state_in(self.lanes, i))
