"""The contract of a policy."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager

from distrcpi.compiler import Lanewise, Routine
from distrcpi.core.errors import blame
from distrcpi.models.calls import state_in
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


class Choosing(Lanewise):
    """A routine that calls the user's code to fill in the lanes' actions."""

    def __init__(self, model: Model, lanes: Lanes, who: str = "The policy") -> None:
        super().__init__(lanes.width)
        self.who = who
        self.mask = model.mask
        self.n_actions = model.spaces.n_actions
        self.lanes = lanes

    def blame(self, i: int) -> AbstractContextManager:
        return blame(self.who, state_in(self.lanes, i))
