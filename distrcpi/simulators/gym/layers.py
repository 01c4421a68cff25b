"""An environment as its wrappers, from the outside in, and then the environment itself."""

import gymnasium
from gymnasium import wrappers

_INERT = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker, wrappers.RecordEpisodeStatistics)


def layers_of(env: gymnasium.Env, skipping: tuple[type, ...] = _INERT) -> list[gymnasium.Env]:
    """By default, without the wrappers that change no transition."""
    inner = layers_of(env.env, skipping) if isinstance(env, gymnasium.Wrapper) else []
    return inner if type(env) in skipping else [env, *inner]


def time_limit(env: gymnasium.Env) -> int | None:
    limiters = [layer for layer in layers_of(env, skipping=()) if isinstance(layer, wrappers.TimeLimit)]
    return min((layer._max_episode_steps for layer in limiters), default=None)
