"""Whatever may be passed as a policy, as a `Policy`."""

from collections.abc import Callable
from typing import Any, Protocol

from distrcpi.core.arguments import unknown
from distrcpi.core.errors import InputError
from distrcpi.core.simulator import defines
from distrcpi.models.model import Model
from distrcpi.plugins.names import load
from distrcpi.policies.base import Policy
from distrcpi.policies.calling import CallablePolicy
from distrcpi.policies.functions import BaselinePolicy, FunctionPolicy
from distrcpi.policies.members import for_model
from distrcpi.policies.random_actions import RandomPolicy


class FittedClassifier(Protocol):
    def predict(self, features: Any) -> Any: ...


PolicyLike = Policy | FittedClassifier | Callable[[Any], Any] | str
"""A policy, a fitted classifier over the features, a function of one state, "baseline", "random" or `file.py:name`."""


def as_policy(given: PolicyLike | None, model: Model) -> Policy:
    """None means the baseline, or else random actions."""
    if given is None:
        return BaselinePolicy() if defines(model.simulator, "baseline") else RandomPolicy()
    if isinstance(given, CallablePolicy):
        given.model.codec.require_same_numbering(model.codec)
        if model.spaces.parts and not given.model.spaces.parts:  # as 0.1.0 stored that of a MultiDiscrete space
            return FunctionPolicy(given, takes_mask=True)
        return for_model(given.inner, given.model.varied, model)
    if isinstance(given, Policy):
        return given
    if isinstance(given, str):
        return _named(given, model)
    if hasattr(given, "predict"):
        from distrcpi.policies.fitted import policy_of_given  # its kernels are seldom needed

        return policy_of_given(given, model)
    if not callable(given):
        raise InputError(f"A policy is a distrcpi policy, a fitted classifier or a function of a state, not {given!r}.")
    return FunctionPolicy(given)


def kind_of(policy: Policy) -> str:
    """It is "random", "baseline", or "given" for any that cannot be made again from its name."""
    if isinstance(policy, RandomPolicy):
        return "random"
    return "baseline" if isinstance(policy, BaselinePolicy) else "given"


def _named(name: str, model: Model) -> Policy:
    if ":" in name:
        return as_policy(load(name), model)
    known: dict[str, Policy] = {"random": RandomPolicy()}
    if defines(model.simulator, "baseline"):
        known["baseline"] = BaselinePolicy()
    if name not in known:
        raise unknown("policy", name, [*known, "FILE.py:FUNCTION"])
    return known[name]
