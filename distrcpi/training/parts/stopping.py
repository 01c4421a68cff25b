"""The part that says when a run has ended."""

from dataclasses import dataclass
from typing import Protocol

from distrcpi.training.history import Past

MAX_STALLS = 3


class Stopping(Protocol):
    def has_finished(self, past: Past) -> bool: ...


@dataclass(frozen=True)
class AfterIterations:
    iterations: int

    def has_finished(self, past: Past) -> bool:
        return past.last.number >= self.iterations


@dataclass(frozen=True)
class WhenStalled:
    goal: float | None
    """The run also ends once the best policy has at least this score in every episode alike."""
    stalls: int = MAX_STALLS
    most_iterations: int = 30

    def has_finished(self, past: Past) -> bool:
        best = past.performance(past.standing.best)
        is_solved = self.goal is not None and self.goal <= best.low == best.high
        return is_solved or past.last.number >= self.most_iterations or past.standing.stalls >= self.stalls
