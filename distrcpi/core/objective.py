"""What a policy is meant to achieve, and the unit in which that is scored."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from distrcpi.core.arguments import MAX_STEPS, as_discount, one_of, whole
from distrcpi.core.simulator import Simulator, sets


class Unit(NamedTuple):
    """How an episode turns into a score."""

    name: str
    measure: Literal["discounted", "total", "steps"]
    """The episode's discounted reward, its total reward or its length."""
    higher_is_better: bool

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    @property
    def is_cost(self) -> bool:
        """Whether rewards are shown as costs, with the sign reversed."""
        return self.name == "cost"


UNITS = {
    unit.name: unit
    for unit in (
        Unit("return", "discounted", higher_is_better=True),
        Unit("cost", "discounted", higher_is_better=False),
        Unit("total reward", "total", higher_is_better=True),
        Unit("steps to goal", "steps", higher_is_better=False),
        Unit("steps survived", "steps", higher_is_better=True),
    )
}


@dataclass(frozen=True)
class Objective:
    discount: float
    """1 under total or average reward."""
    average_reward: bool
    max_steps: int
    truncates: bool
    """Whether `max_steps` is the user's, and so part of the objective."""
    warm_up: int
    """The fewest steps before an episode starts to count. It is 0 except under average reward."""
    unit: Unit
    goal: float | None = None
    """A score at which the problem counts as solved."""
    step_time: float = 1.0
    """The usual time of a step. It is only for choosing how many steps to take."""

    @staticmethod
    def of(simulator: object) -> Objective:
        """As a simulator's attributes state it."""

        def attribute(name: str) -> Any:
            return getattr(simulator, name, getattr(Simulator, name))

        average_reward = bool(attribute("average_reward"))
        objective = Objective(
            discount=1.0 if average_reward else as_discount(attribute("discount")),
            average_reward=average_reward,
            max_steps=whole("max_steps", attribute("max_steps"), 1, MAX_STEPS),
            truncates=sets(simulator, "max_steps"),
            warm_up=whole("warm_up", attribute("warm_up"), 0, MAX_STEPS) if average_reward else 0,
            unit=UNITS[one_of("unit", attribute("unit"), UNITS)],
        )
        has_ceiling = objective.truncates and objective.unit.name == "steps survived"
        return replace(objective, goal=objective.max_steps) if has_ceiling else objective

    def with_discount(self, discount: float) -> Objective:
        """A discount below 1 replaces average reward, under which `max_steps` was only a first length to try."""
        discount = as_discount(discount)
        if self.average_reward and discount < 1:
            return replace(self, discount=discount, average_reward=False, truncates=False, warm_up=0)
        return replace(self, discount=discount)

    @property
    def step_discount(self) -> float:
        """That of a usual step."""
        return self.discount**self.step_time

    def steps_until(self, weight: float) -> float:
        """The usual steps after which the discount has fallen to `weight`. Without a discount, infinity."""
        if self.step_discount == 1:
            return math.inf
        if self.step_discount == 0:
            return 1
        return math.ceil(math.log(weight) / math.log(self.step_discount))
