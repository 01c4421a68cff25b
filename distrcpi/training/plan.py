"""Each iteration's rollout set and sizes, and when the run ends. All follow from the settings and the history."""

from collections.abc import Callable

import numpy as np

from distrcpi.core.keys import key_of
from distrcpi.policies.base import Policy
from distrcpi.rollouts.blocks import Recipe
from distrcpi.training import pilot
from distrcpi.training.candidates import columns_of, has_many_actions
from distrcpi.training.dispatch import Dispatcher
from distrcpi.training.estimates import RolloutSet
from distrcpi.training.journal import Record
from distrcpi.training.lengths import runs_until_done, spans_of
from distrcpi.training.settings import Settings
from distrcpi.training.states import distinct, exploring, rollout_states

MAX_ITERATIONS, MAX_STALLS = 30, 3


class Planner:
    def __init__(self, settings: Settings, work: Dispatcher) -> None:
        self.settings, self.work, self.model = settings, work, settings.model
        self.scale = pilot.scale_of(self.model)

    def finished(self, history: list[Record]) -> bool:
        last, best = history[-1], history[history[-1].best]
        if self.settings.iterations is not None:
            return last.iteration >= self.settings.iterations
        solved = (
            self.model.objective.goal is not None and self.model.objective.goal <= best.score_low == best.score_high
        )
        return solved or last.iteration >= MAX_ITERATIONS or last.stalls >= MAX_STALLS

    def next_set(
        self, history: list[Record], rule: Policy, on_rollouts: Callable[[float], None]
    ) -> tuple[RolloutSet, float]:
        """The rollout set of the iteration after `history`, and its budget."""
        settings, last = self.settings, history[-1]
        walker = rule if settings.textbook else exploring(rule, self._episodes_end(history))
        k, length = last.iteration + 1, history[last.current].episode_steps
        steps = self.scale.steps * 2 ** min(last.stalls, MAX_STALLS - 1)
        sparing, subset = settings.budget_is_ceiling and not last.stalls, has_many_actions(self.model)
        states, weight = self._states(history, walker, steps, sparing)
        recipe = Recipe(
            settings.seed, k, settings.horizon or last.horizon, self.model.objective.discount, settings.paired
        )
        recipe = recipe._replace(horizon=settings.horizon or self._horizon(history, rule, recipe, states))
        pairs = len(states) * columns_of(self.model) if subset else self.model.allowed(states).sum()
        usual = pilot.default_budget(self.model, steps / (pairs * min(length, recipe.horizon)))

        def more(count: int, after: int) -> np.ndarray:
            return self._draw(walker, count, key_of(settings.seed, "fresh", k, after), length)

        draw, budget = more if settings.given_states is None else None, settings.budget or usual
        rollouts = RolloutSet(self.work, rule, recipe, states, weight, draw, on_rollouts, subset)
        return rollouts, min(budget, usual) if sparing else budget

    def _episodes_end(self, history: list[Record]) -> bool:
        longest = spans_of(self.model)[-1 if runs_until_done(self.model) else 0].steps
        return not self.model.objective.average_reward and min(record.episode_steps for record in history) < longest

    def _horizon(self, history: list[Record], rule: Policy, recipe: Recipe, states: np.ndarray) -> int:
        last = history[-1]
        if self._episodes_end(history):
            return pilot.episodic_horizon(self.model, last.stalls)
        if last.horizon and last.current == last.rolled_out:  # this policy has been probed
            return last.horizon
        return pilot.sufficient_horizon(self.work, rule, recipe, states)

    def _states(
        self, history: list[Record], rule: Policy, steps: float, sparing: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        settings, k, length = self.settings, len(history), history[history[-1].current].episode_steps
        if settings.given_states is not None:
            return settings.given_states, np.ones(len(settings.given_states))
        if settings.sampling == "fixed":
            k, length, steps, sparing = 1, history[0].episode_steps, self.scale.steps, False
            rule = settings.start if settings.textbook else exploring(settings.start, self._episodes_end(history[:1]))
        usual = pilot.default_states(self.model, steps, length)
        count = min(settings.states or usual, usual) if sparing else settings.states or usual
        return distinct(self._draw(rule, count, key_of(settings.seed, "states", k), length))

    def _draw(self, rule: Policy, count: int, key: int, length: float) -> np.ndarray:
        return rollout_states(self.work, rule, count, key, length, spread=self.settings.sampling != "visited")
