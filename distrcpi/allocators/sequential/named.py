"""The published one-pull-at-a-time strategies, as pairings of a selector with an action rule."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from distrcpi.allocators.contract import Allocator, Request
from distrcpi.allocators.sequential import actions, selectors
from distrcpi.allocators.sequential.board import Board
from distrcpi.allocators.sequential.engine import pull_by_pull
from distrcpi.allocators.tally import Tally
from distrcpi.core.arguments import one_of, real, whole
from distrcpi.core.errors import InputError

SELECTORS = {"count": selectors.Count, "sucb1": selectors.Sucb1, "sucb2": selectors.Sucb2, "regret": selectors.Regret}
ACTION_RULES = {"uniform": actions.EveryAction, "anytime-ucb-e": actions.OnlineHardness}
_GAP = "gap-e"  # both a selector and an action rule


@dataclass(frozen=True)
class _PerState(Allocator):
    scale: float = 1.0
    """s, which scales exploration."""

    def __post_init__(self) -> None:
        real("scale", self.scale, 0)

    def rule(self, board: Board, shares: np.ndarray) -> actions.ActionRule:
        raise NotImplementedError

    def ask(self, tally: Tally) -> Iterator[Request]:
        return pull_by_pull(tally, lambda board: (None, self.rule(board, tally.shares())))


@dataclass(frozen=True)
class UcbE(_PerState):
    """`hardness` is H for returns scaled to [0, 1]: one number, or one for each state. Default: 100 an action."""

    hardness: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for value in () if self.hardness is None else np.ravel(self.hardness).tolist():
            real("hardness", value, 0, above=True)

    def rule(self, board: Board, shares: np.ndarray) -> actions.ActionRule:
        hardness = 100.0 * board.arms if self.hardness is None else np.asarray(self.hardness, float)
        return actions.KnownHardness(board, shares, hardness, self.scale)


@dataclass(frozen=True)
class AdaptiveUcbE(_PerState):
    def rule(self, board: Board, shares: np.ndarray) -> actions.ActionRule:
        return actions.PhasedHardness(board, shares, float(self.scale))


@dataclass(frozen=True)
class AnytimeUcbE(_PerState):
    def rule(self, board: Board, shares: np.ndarray) -> actions.ActionRule:
        return actions.OnlineHardness(board, float(self.scale))


@dataclass(frozen=True)
class Composed(Allocator):
    """Any selector with any any-time action rule.

    With `delta`, states are decided at that level, and it stops after `examples` of them. `eta`,
    `hardness` and `variance` are GapE's; without `hardness` it is the adaptive form.
    """

    selector: str = "regret"
    actions: str = "anytime-ucb-e"
    delta: float = 0.0
    examples: int | None = None
    eta: float | None = None
    hardness: float | None = None
    variance: bool = False

    def __post_init__(self) -> None:
        parts = (
            one_of("selector", self.selector, [*SELECTORS, _GAP]),
            one_of("action rule", self.actions, [*ACTION_RULES, _GAP]),
        )
        real("delta", self.delta, 0, 0.5)
        whole("examples", 1 if self.examples is None else self.examples, 1)
        for name, value in (("eta", self.eta), ("hardness", self.hardness)):
            real(name, 1 if value is None else value, 0, above=True)
        if self.examples and not self.delta:
            raise InputError("examples counts decided states, so it needs a delta above 0.")
        if _GAP not in parts and (self.eta or self.hardness or self.variance):
            raise InputError(f"eta, hardness and variance need {_GAP} as the selector or the action rule.")

    def ask(self, tally: Tally) -> Iterator[Request]:
        def build(board: Board) -> tuple[Any, Any]:
            eta = self.eta or (4.0 if self.hardness else 0.25)
            gap = actions.GapIndex(board, tally.limit, eta, self.hardness or 0.0, bool(self.variance))
            selector = gap if self.selector == _GAP else SELECTORS[self.selector](board)
            return selector, gap if self.actions == _GAP else ACTION_RULES[self.actions](board)

        return pull_by_pull(tally, build, delta=self.delta, examples=self.examples or math.inf)


@dataclass(frozen=True)
class Rspi(Composed):
    """Rollout sampling policy iteration (Dimitrakakis and Lagoudakis 2008)."""

    selector: str = "sucb1"
    actions: str = "uniform"
    delta: float = 0.05


@dataclass(frozen=True)
class GapE(Composed):
    selector: str = _GAP
    actions: str = _GAP
