"""`Family`."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from distrcpi.core.arguments import unknown, whole
from distrcpi.core.errors import InputError
from distrcpi.core.simulator import defines
from distrcpi.models.members import Members, parameters_of
from distrcpi.models.varied import Varied
from distrcpi.simulators.loading import ModelLike, load_simulator

MAX_MEMBERS = 100_000


class Family(Members):
    """A simulator under many values of its parameters. Training on it gives one policy for all of them.

    Each episode is of one member, drawn at random, so a score is the mean over the members.

    Args:
        simulator: A `Simulator` that is a dataclass, its class, or its name. It gives the parameters that do not vary.
        vary: For each parameter that does, an interval `(low, high)` or a list of values.
        members: The most that there are. If there are more combinations, so many are spread evenly over them.

    Example:
        >>> family = distrcpi.Family("lost-sales", {"penalty": (4, 19), "lead_time": [1, 2]}, members=20)
        >>> policy = distrcpi.train(family, iterations=1).policy
        >>> policy.given(penalty=9, lead_time=2)([3, 5]) > 0
        True
    """

    def __init__(self, simulator: ModelLike, vary: Mapping[str, Any], *, members: int = 2048) -> None:
        base = load_simulator(simulator)
        if not (dataclasses.is_dataclass(base) and defines(base, "step")):
            raise InputError(f"A family needs a simulator that is a dataclass, and {type(base).__name__} is not.")
        varied = Varied.of(vary, base)
        for name in varied.by_name.keys() - parameters_of(base):
            raise unknown(f"parameter of {type(base).__name__}", name, parameters_of(base))
        super().__init__(base, varied, whole("members", members, 2, MAX_MEMBERS))

    def __repr__(self) -> str:
        return f"Family({self.simulator!r}, {self.varied.stored}, members={self.most})"
