"""Whether anyone has changed an environment's `step` or `reset`, which its table would then not describe."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import gymnasium

_METHODS = ("step", "reset")
_STOCK_MODULES = ("gymnasium.envs.toy_text.", "gymnasium.wrappers.common")


def is_stock(env: gymnasium.Env) -> bool:
    """Whether every `step` and `reset` is Gymnasium's own, and known to follow the table."""
    if patched_method(env):
        return False
    return all(_is_stock_method(type(layer), name) for layer in all_layers(env) for name in _METHODS)


def patched_method(env: gymnasium.Env) -> str | None:
    """The name of a method that was replaced on the object itself."""
    for layer in all_layers(env):
        for name in _METHODS:
            if name in vars(layer):
                return name
    return None


def overridden_method(env: gymnasium.Env) -> str | None:
    """The name of a method that the environment's class has in two versions or more."""
    for name in _METHODS:
        if len(classes_defining(env.unwrapped, name)) > 1:
            return name
    return None


def classes_defining(inner: gymnasium.Env, method: str) -> list[type]:
    """Apart from Gymnasium's abstract one."""
    return [kind for kind in type(inner).__mro__ if method in vars(kind) and kind.__module__ != "gymnasium.core"]


def _is_stock_method(kind: type, name: str) -> bool:
    """A patch can copy `__module__` from the method that it wraps, but not its globals."""
    method = getattr(kind, name, None)
    module = getattr(method, "__globals__", {}).get("__name__", "")
    return module.startswith(_STOCK_MODULES)


def all_layers(env: gymnasium.Env) -> list[gymnasium.Env]:
    """Every wrapper, from the outside in, and then the environment itself."""
    if env is env.unwrapped:
        return [env]
    return [env, *all_layers(getattr(env, "env", env.unwrapped))]
