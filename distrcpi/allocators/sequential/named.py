"""The published sequential allocators, as pairings of a selector with an action rule."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from distrcpi.allocators.contract import Allocator, Asking
from distrcpi.allocators.sequential import selectors
from distrcpi.allocators.sequential.actions import (
    ActionRule,
    EveryAction,
    GapIndex,
    KnownHardness,
    OnlineHardness,
    PhasedHardness,
    VarianceGapIndex,
)
from distrcpi.allocators.sequential.loops import Stop, across_states, per_state
from distrcpi.allocators.sequential.running import RunningTally
from distrcpi.allocators.sequential.selectors import Selector
from distrcpi.allocators.tally import Tally
from distrcpi.core.arguments import one_of, real, whole
from distrcpi.core.errors import InputError

SELECTORS: dict[str, Callable[[RunningTally], Selector]] = {
    "count": selectors.Count,
    "sucb1": selectors.Sucb1,
    "sucb2": selectors.Sucb2,
    "regret": selectors.Regret,
}
ACTION_RULES = {"uniform": EveryAction, "anytime-ucb-e": OnlineHardness}
_GAP = "gap-e"  # both a selector and an action rule


@dataclass(frozen=True)
class _PerState(Allocator):
    scale: float = 1.0
    """s, which scales exploration."""

    def __post_init__(self) -> None:
        real("scale", self.scale, 0)

    @abstractmethod
    def rule(self, tally: Tally, running: RunningTally) -> ActionRule: ...

    def ask(self, tally: Tally) -> Asking:
        return per_state(tally, partial(self.rule, tally))


@dataclass(frozen=True)
class UcbE(_PerState):
    """`hardness` is H for returns scaled to [0, 1]: one number, or one for each state. Default: 100 an action."""

    hardness: ArrayLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hardness is not None:
            for value in np.ravel(self.hardness).tolist():
                real("hardness", value, 0, above=True)

    def rule(self, tally: Tally, running: RunningTally) -> ActionRule:
        hardness = 100.0 * running.n_allowed if self.hardness is None else np.asarray(self.hardness, float)
        return KnownHardness(running, tally, hardness, self.scale)


@dataclass(frozen=True)
class AdaptiveUcbE(_PerState):
    def rule(self, tally: Tally, running: RunningTally) -> ActionRule:
        return PhasedHardness(running, tally, float(self.scale))


@dataclass(frozen=True)
class AnytimeUcbE(_PerState):
    def rule(self, tally: Tally, running: RunningTally) -> ActionRule:
        return OnlineHardness(running, float(self.scale))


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
        one_of("selector", self.selector, [*SELECTORS, _GAP])
        one_of("action rule", self.actions, [*ACTION_RULES, _GAP])
        real("delta", self.delta, 0, 0.5)
        if self.examples is not None:
            whole("examples", self.examples, 1)
        if self.eta is not None:
            real("eta", self.eta, 0, above=True)
        if self.hardness is not None:
            real("hardness", self.hardness, 0, above=True)
        if self.examples and not self.delta:
            raise InputError("examples counts decided states, so it needs a delta above 0.")
        if _GAP not in (self.selector, self.actions) and (self.eta or self.hardness or self.variance):
            raise InputError(f"eta, hardness and variance need {_GAP} as the selector or the action rule.")

    def ask(self, tally: Tally) -> Asking:
        return across_states(tally, partial(self._parts, tally), Stop(self.delta, self.examples or math.inf))

    def _parts(self, tally: Tally, running: RunningTally) -> tuple[Selector, ActionRule]:
        eta = self.eta or (4.0 if self.hardness else 0.25)
        gap_index = VarianceGapIndex if self.variance else GapIndex
        gap = gap_index(running, tally.limit, eta, self.hardness or 0.0)
        selector = gap if self.selector == _GAP else SELECTORS[self.selector](running)
        rule = gap if self.actions == _GAP else ACTION_RULES[self.actions](running)
        return selector, rule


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
