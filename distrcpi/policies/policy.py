"""The policy object that users call."""

import threading
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from distrcpi.compiler import Routine
from distrcpi.core.arguments import unknown
from distrcpi.core.errors import InputError
from distrcpi.core.simulator import defines
from distrcpi.models.lanes import Lanes
from distrcpi.models.model import Model
from distrcpi.plugins.names import load
from distrcpi.policies.rules import FunctionRule, RandomRule, Rule
from distrcpi.simulators.table import TableModel


class Policy:
    """`policy(state)` is an action, and `policy.predict(states)` an array of them.

    Both keep to a mask that follows from the state. One that an environment gives apart must be passed in.
    """

    def __init__(self, model: Model, rule: Rule, rng: np.random.Generator | None = None) -> None:
        self.model, self.rule = model, rule
        self._lock = threading.Lock()
        self._rng = rng or np.random.default_rng(0)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, self.rule)

    @cached_property
    def _bound(self) -> tuple[Lanes, Routine]:
        lanes = self.model.lanes(self.rule.width)
        return lanes, self.rule.bind(self.model, lanes)

    @cached_property
    def _narrowed(self) -> tuple[np.ndarray, Routine]:
        """Marks for the actions, and the routine that keeps to them."""
        marks = np.ones(self.model.n_actions, bool)
        return marks, self.rule.bind(self.model.narrowed(marks), self._bound[0])

    def __call__(self, state: Any, mask: Any = None) -> Any:
        """`mask` marks the actions that may be taken. Those that the model bars stay barred."""
        row = self.model.row(state)
        with self._lock:
            lanes, act = self._bound
            if mask is not None:
                marks, act = self._narrowed
                marks[:] = self.model.as_mask(mask)
            lanes.states[:, 0] = row
            self._act(lanes, act, 1)
            return self.model.present(int(lanes.action[0]))

    def action(self, state: Any) -> Any:
        """On a table, the action's name for a state's name, or None in a terminal state. Else `policy(state)`."""
        if not isinstance(self.model, TableModel):
            return self(state)
        mdp, number = self.model.simulator.mdp, self.model.state_numbers.of(state)
        if mdp.first[number] == mdp.first[number + 1]:
            return None
        return mdp.actions[self.indices(np.array([[number]]))[0]]

    def predict(self, states: Any) -> np.ndarray:
        return self.model.present(self.indices(self.model.rows(states)))

    def indices(self, rows: np.ndarray) -> np.ndarray:
        """The action numbers for states as lanes hold them."""
        actions = np.empty(len(rows), np.int64)
        with self._lock:
            lanes, act = self._bound
            for part in lanes.batches(rows):
                self._act(lanes, act, part.stop - part.start)
                actions[part] = lanes.action[: part.stop - part.start]
        return actions

    def _act(self, lanes: Lanes, act: Routine, n: int) -> None:
        if not self.rule.deterministic:
            lanes.noise[:n] = self._rng.bit_generator.random_raw(n)
        act.run(n)


def as_rule(policy: Any, model: Model) -> Rule:
    """The rule of whatever may be passed as a `policy`. None means the baseline, or else random actions."""
    if policy is None:
        policy = "baseline" if defines(model.simulator, "baseline") else "random"
    if isinstance(policy, Rule):
        return policy
    if isinstance(policy, Policy):
        trained_on = policy.model
        if isinstance(model, TableModel) and isinstance(trained_on, TableModel):
            trained_on.require_same_numbering(model)
        return policy.rule
    if isinstance(policy, str):
        if policy == "random":
            return RandomRule()
        if policy == "baseline" and defines(model.simulator, "baseline"):
            return FunctionRule()
        if ":" not in policy:
            raise unknown(
                "policy", policy, ["random", "FILE.py:FUNCTION"] + ["baseline"] * defines(model.simulator, "baseline")
            )
        return as_rule(load(policy), model)
    if hasattr(policy, "predict"):
        from distrcpi.policies.fitted import given_rule

        rule = given_rule(policy, model)
        return replace(rule, classes=rule.classes - model.first_action)
    if not callable(policy):
        raise InputError(
            f"A policy is a distrcpi policy, a fitted classifier or a function of a state, not {policy!r}."
        )
    return FunctionRule(policy)
