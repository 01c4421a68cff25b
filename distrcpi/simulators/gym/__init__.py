"""Gymnasium environments as generative models. Gymnasium is an optional dependency.

An environment runs from its table if that can be trusted, and else on copies of itself. `models` builds both kinds.
"""

from collections.abc import Mapping
from typing import Any

import gymnasium

from distrcpi.core.arguments import unknown
from distrcpi.core.errors import InputError, blame
from distrcpi.models.model import Model
from distrcpi.simulators.description import Description
from distrcpi.simulators.gym.layers import layers_of
from distrcpi.simulators.gym.models import copied_model, toy_text_model
from distrcpi.tabular.environments import has_table
from distrcpi.tabular.environments.overrides import is_stock, overridden_method, patched_method
from distrcpi.tabular.mdp import TabularMDP


def make(name: str, parameters: Mapping[str, Any]) -> gymnasium.Env:
    if ":" not in name and name not in gymnasium.registry:
        raise unknown("Gymnasium environment", name, gymnasium.registry)
    with blame(f"Making {name}"):
        return gymnasium.make(name, **parameters)


def is_built_in(name: str) -> bool:
    """Whether an id is one of Gymnasium's own, so that making it runs nobody else's code."""
    return name in gymnasium.registry and str(gymnasium.registry[name].entry_point).startswith("gymnasium.envs.")


def table_of(env: gymnasium.Env) -> TabularMDP:
    layers = layers_of(env)
    if len(layers) > 1:
        raise InputError(f"The table P does not describe what the wrapper {type(layers[0]).__name__} does. Remove it.")
    if has_table(env):
        _require_not_overridden(env)
    return TabularMDP.from_gymnasium(env)


def model_of(env: gymnasium.Env) -> Model:
    """Gymnasium's own toy-text environments run compiled, from their tables."""
    if has_table(env):
        _require_not_patched(env)
    description = _describe(env)
    if description.built_in and has_table(env) and is_stock(env):
        return toy_text_model(env, description)
    return copied_model(env, description)


def _require_not_overridden(env: gymnasium.Env) -> None:
    """A trial could miss a change that is rare."""
    method = patched_method(env) or overridden_method(env)
    if method:
        raise InputError(
            f"The {method} of {type(env.unwrapped).__name__} was overridden, so its table P may not describe it. "
            "Make the change in P or initial_state_distrib instead, or use train, which needs no table. "
            "If the table still holds, solve TabularMDP.from_gymnasium(env)."
        )


def _require_not_patched(env: gymnasium.Env) -> None:
    method = patched_method(env)
    if method:
        raise InputError(
            f"The {method} of this {type(env.unwrapped).__name__} was replaced on the object, which neither its table "
            "P nor a copy of it would follow. Make the change in a gymnasium.Wrapper or a subclass."
        )


def _describe(env: gymnasium.Env) -> Description:
    kind = type(env.unwrapped)
    if env.spec is None:
        return Description(f"gym:{kind.__name__}", {}, [], built_in=False)
    parameters = dict(env.spec.kwargs) | {"max_episode_steps": env.spec.max_episode_steps}
    built_in = len(layers_of(env)) == 1 and is_built_in(env.spec.id) and kind.__module__.startswith("gymnasium.")
    changed = list(parameters) if built_in else []
    return Description(f"gym:{env.spec.id}", parameters, changed, built_in)
