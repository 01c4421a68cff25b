"""The contract between a user's model and distrcpi."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from enum import Enum

    import numpy as np

    from distrcpi.core.rng import Rng


class Simulator:
    """A model that can be restarted from any state. Subclass it as a frozen dataclass.

    Fields are parameters. Everything that changes during an episode lives in the state, and all
    randomness comes from `rng`. Required: `n_actions`, `reset` and `step`. Optional methods:

    - `allowed(state, action)`: whether the action may be taken. For an action in parts it is
      `allowed(state, action, part)`: whether `action[part]` may follow `action[:part]`.
    - `features(state)`: what the policy sees, a 1-D array. Default: the state.
    - `sample_state(rng)`: draws a rollout state. Default: states that the policy visits.
    - `baseline(state)`: a policy to start from and compare with.
    - `action_features(action)`: a 1-D array through which the policy generalises over actions.
    - `pair_features(state, action)`: a 1-D array from which one network scores each allowed action.

    Example:
        >>> class Walk(distrcpi.Simulator):
        ...     n_actions = 2
        ...
        ...     def reset(self, rng):
        ...         return np.array([0])
        ...
        ...     def step(self, state, action, rng):
        ...         state[0] += 1 if action == 1 and rng.random() < 0.8 else 0
        ...         return -1.0, state[0] == 3
        >>> distrcpi.solve(Walk()).action([0])
        1
    """

    if TYPE_CHECKING:

        @property
        def n_actions(self) -> int | tuple[int, ...]:
            """Actions are 0..n_actions-1. A tuple gives the sizes of an action's parts. It may be a field."""

    discount = 0.99
    """The weight of a reward that comes one step, or one unit of time, later. 1.0 asks for total reward."""
    max_steps = 1000
    """If you set it, a score is that of so many steps. Under average reward it is only the first length to try."""
    average_reward = False
    """Optimise the long-run average reward per step, or per unit of time. `discount` is then ignored."""
    warm_up = 100
    """Under average reward, the fewest steps before an episode starts to count."""
    unit = "return"
    """The unit of a score: "return", "cost", "total reward", "steps to goal" or "steps survived"."""
    quantities: bool | tuple[bool, ...] = False
    """Whether an action is an amount, so that near ones are alike. A tuple says so for each part."""
    state_names: Sequence[str] | type[Enum] = ()
    """A name for each entry of a state: a tuple of strings, or an `IntEnum`, whose members then index the state."""
    feature_names: Sequence[str] | type[Enum] = ()
    """Likewise for each feature."""
    action_names: Sequence[str] | type[Enum] = ()
    """Likewise for each action, or for each part of an action in parts."""
    measure_names: Sequence[str] | type[Enum] = ()
    """Likewise for what `step` records. It then gets a fourth argument, `measures`, with a 0 for each to fill in."""
    measure_ratios: Mapping[str, tuple[str, str]] | None = None
    """Further measures, each the ratio of the totals of two others: `{"fill rate": ("sold", "demand")}`."""

    def reset(self, rng: Rng) -> np.ndarray:
        """Draw a start state: a 1-D array of integers or floats.

        Args:
            rng: The source of all randomness. It has NumPy's methods, for one draw at a time.
        """
        raise NotImplementedError(f"{type(self).__name__} must define reset(self, rng)")

    def step(self, state: np.ndarray, action: Any, rng: Rng) -> tuple[float, bool] | tuple[float, bool, float]:
        """Edit `state` in place, and return the reward and whether the episode has ended.

        If steps differ in length, also return the time that elapsed, which may be 0.

        Args:
            state: An array like those that `reset` returns.
            action: From 0 to `n_actions` - 1. For an action in parts, an integer array with an entry for each.
            rng: As for `reset`.
        """
        raise NotImplementedError(f"{type(self).__name__} must define step(self, state, action, rng)")


def sets(simulator: Any, name: str) -> bool:
    """Whether the simulator has a value of its own for one of the settings, equal to the default or not."""
    owners = [simulator, *(kind for kind in type(simulator).__mro__ if kind is not Simulator)]
    is_declared = any(name in getattr(owner, "__dict__", ()) for owner in owners)
    return is_declared or (hasattr(simulator, name) and not isinstance(simulator, Simulator))


def defines(simulator: Any, method: str) -> bool:
    """Whether the simulator has one of the optional methods."""
    return callable(getattr(simulator, method, None))


class Adapter:
    """A simulator of ours that is made from the user's, and goes by its name."""

    simulator: Any


def name_of(simulator: object) -> str:
    return name_of(simulator.simulator) if isinstance(simulator, Adapter) else type(simulator).__name__
