"""Q estimates for a set of states: an allocator, its tally, and workers as the source of returns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from distrcpi.allocators import Allocator, Tally
from distrcpi.allocators.session import Order, allocate
from distrcpi.allocators.tally import of_action
from distrcpi.core.errors import InputError
from distrcpi.core.keys import generator
from distrcpi.policies.base import Policy
from distrcpi.rollouts.blocks import Blocks, Recipe
from distrcpi.training.candidates import CANDIDATES, choices
from distrcpi.training.dispatch import Dispatcher

MAX_PAIRS = 100_000_000
MAX_ROLLOUTS = 10**12


class QEstimates:
    """`mean`, `stderr`, `count` and `regret` are (states, actions); `best`, `gap` and `hardness` are per state."""

    def __init__(self, states: np.ndarray, actions: np.ndarray, tally: Tally) -> None:
        self.states, self.tally = states, tally
        self.actions = np.broadcast_to(actions, tally.count.shape)
        """The action of each column."""
        self.count, self.rollouts = tally.count, tally.spent
        self.steps = int(tally.steps[0])
        """Of the counted rollouts, as if none had been merged."""
        self.look_ahead = tally.ahead.size()
        """Rollouts that were run early for a one-pull-at-a-time rule, and not used."""
        self._column = tally.best()
        self.shortfall, self.regret_stderr = tally.compare(np.maximum(self._column, 0))
        """The estimate for `best` less each action's, by paired differences, and its standard error."""

    @property
    def mean(self) -> np.ndarray:
        """NaN where the count is 0."""
        return self.tally.mean

    @property
    def stderr(self) -> np.ndarray:
        """Of each mean. Infinite where the count is 1."""
        return self.tally.stderr

    @property
    def best(self) -> np.ndarray:
        """The allocator's choice, or -1 where the budget did not reach the state."""
        return np.where(self._column >= 0, of_action(self.actions, self._column)[:, 0], -1)

    @cached_property
    def regret(self) -> np.ndarray:
        """How far each action is behind `best`: 0 if it is level or ahead, and infinite where the count is 0."""
        return np.maximum(self.shortfall, 0.0)

    @property
    def behind(self) -> np.ndarray:
        """Marks the sampled actions that are estimated below the best."""
        return (self.regret > 0) & (self.count > 0)

    @property
    def gap(self) -> np.ndarray:
        """Δ(x), the regret of the runner-up; 0 for a tie, or if there is none."""
        others = self.regret.copy()
        others[np.arange(len(others)), self._column] = np.inf
        return np.nan_to_num(others.min(axis=1), posinf=0.0)

    @property
    def hardness(self) -> np.ndarray:
        """H(x) = Σ Δ⁻², in which the best actions take the smallest positive gap; 0 if all tie."""
        smallest = np.where(self.regret > 0, self.regret, np.inf).min(axis=1, keepdims=True)
        return (np.maximum(self.regret, smallest) ** -2.0).sum(axis=1)


@dataclass
class RolloutSet:
    """The states of one estimate and the source of their returns."""

    work: Dispatcher
    rule: Policy
    recipe: Recipe
    states: np.ndarray
    weight: np.ndarray | None = None
    draw: Callable[[int, int], np.ndarray] | None = None
    """Gives so many further states, after so many, for rules that replace decided ones."""
    on_rollouts: Callable[[float], Any] = lambda share: None
    subset: bool = False
    """Whether each state tries only some candidates among the actions."""

    def estimate(self, allocator: Allocator, budget: float) -> QEstimates:
        model, recipe = self.work.model, self.recipe
        require_size(len(self.states), CANDIDATES if self.subset else model.spaces.n_actions, budget)
        self._actions, allowed = self._choices(self.states)
        rng = generator(recipe.seed, "allocator", recipe.iteration)
        replaceable = self.draw is not None
        tally = Tally(allowed, budget, rng, paired=recipe.paired, weight=self.weight, replaceable=replaceable)
        self._limit = max(tally.limit, 1)
        allocate(allocator, tally, self)
        return QEstimates(self.states, self._actions, tally)

    def fill(self, order: Order, each: bool) -> Iterator[np.ndarray]:
        action = self._actions[order.state, order.column] if self.subset else order.column
        blocks = Blocks(order.state, action, order.first, order.length)
        for rows in self.work.blocks(self.rule, self.recipe, self.states, blocks, each):
            self.on_rollouts((len(rows) if each else rows[:, 0].sum()) / self._limit)
            yield rows

    def fresh(self, count: int) -> np.ndarray:
        if self.draw is None:
            raise InputError("These states cannot be replaced: ask for fresh ones only if tally.replaceable.")
        more = self.draw(count, len(self.states))
        self.states = np.concatenate([self.states, more])
        actions, allowed = self._choices(more)
        self._actions = np.concatenate([self._actions, actions]) if self.subset else actions
        return allowed

    def _choices(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rng = generator(self.recipe.seed, "candidates", self.recipe.iteration, len(self.states))
        return choices(self.work.model, self.rule, states, rng, subset=self.subset)


def require_size(states: int, actions: int, budget: float) -> None:
    if states * actions > MAX_PAIRS:
        raise InputError(f"{states:,} states × {actions:,} actions is past the limit of {MAX_PAIRS:,} pairs.")
    if states * actions * budget > MAX_ROLLOUTS:
        raise InputError(
            f"A budget of {budget:g} on {states:,} states is past the limit of {MAX_ROLLOUTS:.0e} rollouts."
        )
