"""An environment as its wrappers, from the outside in, and then the environment itself."""

import gymnasium
from gymnasium import wrappers

from distrcpi.tabular.environments.overrides import all_layers

_INERT = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker, wrappers.RecordEpisodeStatistics)


def layers_of(env: gymnasium.Env, skipping: tuple[type, ...] = _INERT) -> list[gymnasium.Env]:
    """By default, without the wrappers that change no transition."""
    return [layer for layer in all_layers(env) if type(layer) not in skipping]


def time_limit(env: gymnasium.Env) -> int | None:
    limiters = [layer for layer in all_layers(env) if isinstance(layer, wrappers.TimeLimit)]
    return min((layer._max_episode_steps for layer in limiters), default=None)
