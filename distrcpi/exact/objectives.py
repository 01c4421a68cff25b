"""What differs between discounted and average reward, when a table is solved by iteration.

Whatever V is, with the residual d = TV − V,

    the optimal values lie within TV + γ/(1 − γ)·[min d, max d]    (MacQueen 1966), and
    the optimal long-run average lies within [min d, max d]         (Odoni 1969).

An answer is the middle of that interval, so it carries a bound that owes nothing to the method.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from distrcpi.core.errors import InputError
from distrcpi.exact.answers import Answer
from distrcpi.exact.bellman import Stage
from distrcpi.exact.chains import Chain
from distrcpi.exact.linear import AverageRewardSystem, PolicySystem
from distrcpi.tabular.mdp import TabularMDP

_SLIGHT_DISCOUNT = 1 - 1e-9
"""It keeps the system of a policy with several closed classes regular, and ranks those classes."""


class Extremes(NamedTuple):
    """Of a residual."""

    low: float
    high: float

    @property
    def span(self) -> float:
        return self.high - self.low

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2


class TableObjective(ABC):
    def __init__(self, mdp: TabularMDP, discount: float, error_factor: float) -> None:
        self.mdp = mdp
        self.discount = discount
        self.error_factor = error_factor
        """What multiplies [min d, max d]."""

    def extremes(self, residual: np.ndarray) -> Extremes:
        return Extremes(float(residual.min()), float(residual.max()))

    def error_bound(self, extremes: Extremes, rounding: float) -> float:
        return self.error_factor * extremes.span / 2 + (self.error_factor + 1) * rounding

    @abstractmethod
    def correction(self, chain: Chain, residual: np.ndarray, extremes: Extremes, accuracy: float) -> np.ndarray:
        """What to add to values with this residual to get the chain's own, but for a constant."""

    def with_constant(self, corrected: np.ndarray, extremes: Extremes) -> np.ndarray:
        """Add the constant that `correction` left out, if it has a meaning."""
        return corrected

    @abstractmethod
    def next_values(self, values: np.ndarray, backed_up: np.ndarray) -> np.ndarray:
        """Where the next iteration starts, given V and TV."""

    @abstractmethod
    def answer(self, last: Stage, extremes: Extremes, error_bound: float, iterations: int) -> Answer: ...

    @abstractmethod
    def why_stuck(self, extremes: Extremes) -> str: ...


class Discounted(TableObjective):
    def __init__(self, mdp: TabularMDP) -> None:
        super().__init__(mdp, mdp.discount, error_factor=mdp.discount / (1 - mdp.discount))

    def next_values(self, values: np.ndarray, backed_up: np.ndarray) -> np.ndarray:
        return backed_up

    def answer(self, last: Stage, extremes: Extremes, error_bound: float, iterations: int) -> Answer:
        values = last.values + self.error_factor * (extremes.low + extremes.high) / 2
        return Answer(np.where(self.mdp.terminal, 0, values), last.rows, error_bound, iterations)

    def why_stuck(self, extremes: Extremes) -> str:
        return "The values have stopped converging. Try another method, or a larger tolerance."


class DiscountedEpisodic(Discounted):
    """Where episodes end there is one more state, whose value is always 0."""

    def extremes(self, residual: np.ndarray) -> Extremes:
        low, high = super().extremes(residual)
        return Extremes(min(low, 0.0), max(high, 0.0))

    def correction(self, chain: Chain, residual: np.ndarray, extremes: Extremes, accuracy: float) -> np.ndarray:
        return PolicySystem(chain.transitions, self.discount).solve(residual, accuracy)


class DiscountedContinuing(Discounted):
    """Where no episode ends, a constant in the values is no error: the bounds take it out."""

    def correction(self, chain: Chain, residual: np.ndarray, extremes: Extremes, accuracy: float) -> np.ndarray:
        return PolicySystem(chain.transitions, self.discount).solve(residual - extremes.middle, accuracy)

    def with_constant(self, corrected: np.ndarray, extremes: Extremes) -> np.ndarray:
        return corrected + extremes.middle / (1 - self.discount)


class Average(TableObjective):
    """Values are relative to that of state 0."""

    def __init__(self, mdp: TabularMDP) -> None:
        if mdp.ends:
            raise InputError(
                "This model's episodes end, so it has no long-run average. Solve it with a discount of at most 1."
            )
        super().__init__(mdp, discount=1.0, error_factor=1.0)

    def correction(self, chain: Chain, residual: np.ndarray, extremes: Extremes, accuracy: float) -> np.ndarray:
        return AverageRewardSystem(chain.transitions, _SLIGHT_DISCOUNT).solve(residual - extremes.middle, accuracy)

    def next_values(self, values: np.ndarray, backed_up: np.ndarray) -> np.ndarray:
        halfway = (values + backed_up) / 2  # which breaks periodicity
        halfway -= halfway[0]
        return halfway

    def answer(self, last: Stage, extremes: Extremes, error_bound: float, iterations: int) -> Answer:
        return Answer(last.values - last.values[0], last.rows, error_bound, iterations, extremes.middle)

    def why_stuck(self, extremes: Extremes) -> str:
        return (
            "The long-run average depends on where the model starts "
            f"(between {extremes.low:.6g} and {extremes.high:.6g}), as some "
            "states cannot reach others. Solve each part on its own, or use a discount."
        )


def objective_of(mdp: TabularMDP) -> TableObjective:
    if mdp.average_reward:
        return Average(mdp)
    return DiscountedEpisodic(mdp) if mdp.ends else DiscountedContinuing(mdp)
