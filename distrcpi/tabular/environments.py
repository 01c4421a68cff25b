"""The table `P` of a Gymnasium environment, held against what its `reset` and `step` do.

`P[state][action]` lists outcomes as (probability, next_state, reward, terminated).
"""

import copy
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from distrcpi.core.errors import InputError, blame

TRIAL_RESETS, TRIAL_STEPS = 1_000, 20_000
_EPISODE_STEPS = 2_000
_TOO_UNLIKELY = 1e-10
"""A count that the table makes less likely than this contradicts it."""
_STOCK_MODULES = ("gymnasium.envs.toy_text.", "gymnasium.wrappers.common")
_CURE = "Make P and initial_state_distrib say what step and reset do, or use train, which needs no table."

Row = tuple[int, int, int, float, float, bool]
"""State, action, next state, probability, reward and whether the episode ends."""


def has_table(env: Any) -> bool:
    """Taxi's table leaves out its fickle passenger."""
    return hasattr(env.unwrapped, "P") and not getattr(env.unwrapped, "fickle_passenger", False)


def is_stock(env: Any) -> bool:
    """Whether every `step` and `reset` is Gymnasium's own, and known to follow the table."""
    if patched_method(env):
        return False
    methods = [getattr(type(layer), name, None) for layer in _layers(env) for name in ("step", "reset")]
    # A patch can copy `__module__` from the method that it wraps, but not its globals.
    modules = [getattr(method, "__globals__", {}).get("__name__", "") for method in methods]
    return all(module.startswith(_STOCK_MODULES) for module in modules)


def patched_method(env: Any) -> str | None:
    """The name of a method that was replaced on the object itself."""
    return next((name for layer in _layers(env) for name in ("step", "reset") if name in vars(layer)), None)


def overridden_method(env: Any) -> str | None:
    """The name of a method that the environment's class has in two versions or more."""
    for name in ("step", "reset"):
        if len(_definitions(env.unwrapped, name)) > 1:
            return name
    return None


def read_environment(env: Any) -> tuple[list[Row], Any]:
    """The rows of the table, and the start state or distribution if it is known."""
    inner = env.unwrapped
    name = type(inner).__name__
    if not has_table(env):
        raise InputError(f"{inner} has no table P of all its transitions, so it cannot be solved exactly.")
    with blame(f"Reading {name}.P, which must list (probability, next_state, reward, terminated),"):
        rows = list(_rows(inner.P))
    if not rows or not all(0 <= row[2] < len(inner.P) and row[1] >= 0 for row in rows):
        raise InputError(f"{name}.P must number its states from 0 to {len(inner.P) - 1}, and its actions from 0.")
    start = getattr(inner, "initial_state_distrib", None)
    if is_stock(env) or not _definitions(inner, "step"):
        return rows, start
    with blame(f"Comparing a copy of {name} with its table P"):
        twin = copy.deepcopy(env)
        start = _checked_start(twin, start)
        _check_steps(twin, rows)
    return rows, start


def _layers(env: Any) -> list[Any]:
    return [env] if env is env.unwrapped else [env, *_layers(getattr(env, "env", env.unwrapped))]


def _definitions(inner: Any, method: str) -> list[type]:
    """The classes that define a method, apart from Gymnasium's abstract one."""
    return [kind for kind in type(inner).__mro__ if method in vars(kind) and kind.__module__ != "gymnasium.core"]


def _rows(table: Any) -> Iterator[Row]:
    for state in range(len(table)):
        by_action = table[state].items() if isinstance(table[state], Mapping) else enumerate(table[state])
        for action, outcomes in by_action:
            for probability, following, reward, ends in outcomes:
                yield state, int(action), int(following), float(probability), float(reward), bool(ends)


def _checked_start(env: Any, stated: Any) -> Any:
    """Where no distribution is stated, `reset` must always give the same state."""
    env.reset(seed=0)
    seen = Counter(int(env.reset()[0]) for _ in range(TRIAL_RESETS))
    if stated is None:
        if len(seen) > 1:
            raise InputError(
                "P does not describe reset, which is random. Set the environment's initial_state_distrib to "
                "the probability of starting in each state."
            )
        return next(iter(seen))
    if conflict := _conflict(seen, dict(enumerate(map(float, stated)))):
        raise InputError(f"initial_state_distrib does not describe reset, which gave the state {conflict}. {_CURE}")
    return stated


def _check_steps(env: Any, rows: list[Row]) -> None:
    listed: dict[tuple[int, int], dict[Any, float]] = defaultdict(lambda: defaultdict(float))
    for state, action, following, probability, reward, ends in rows:
        listed[state, action][following, reward, ends] += probability
    seen: dict[tuple[int, int], Counter] = defaultdict(Counter)
    for pair, (following, reward, ends) in _play(env, list(listed)):
        # A reward may have been rounded to float32 on its way.
        rewards = (known for _, known, _ in listed[pair] if math.isclose(known, reward, rel_tol=1e-6))
        reward = min(rewards, key=lambda known: abs(known - reward), default=reward)
        seen[pair][following, reward, ends] += 1
    for (state, action), counts in seen.items():
        if conflict := _conflict(counts, listed[state, action]):
            raise InputError(
                f"The table P does not describe step. In state {state} with action {action}, step gave "
                f"(next_state, reward, terminated) = {conflict}. {_CURE}"
            )


def _play(env: Any, pairs: list[tuple[int, int]]) -> Iterator[tuple[tuple[int, int], tuple[int, float, bool]]]:
    """Pairs and their outcomes. Each state's actions take turns, which reaches far states sooner than chance."""
    actions, visits = defaultdict(list), Counter[int]()
    for state, action in pairs:
        actions[state].append(action)
    state, age = int(env.reset()[0]), 0
    for _ in range(TRIAL_STEPS):
        over = not actions[state]
        if not over:
            action = actions[state][visits[state] % len(actions[state])]
            visits[state] += 1
            following, reward, terminated, truncated, _ = env.step(action)
            yield (state, action), (int(following), float(reward), bool(terminated))
            state, age = int(following), age + 1
            over = terminated or truncated or age == _EPISODE_STEPS
        if over:
            state, age = int(env.reset()[0]), 0


def _conflict(seen: Counter, chances: Mapping[Any, float]) -> str | None:
    """Describes an outcome that came far more or less often than its probability allows."""
    from scipy.special import bdtr, bdtrc

    total = seen.total()
    for outcome in dict.fromkeys([*seen, *chances]):
        count, chance = seen[outcome], min(chances.get(outcome, 0.0), 1.0)
        if min(bdtr(count, total, chance), bdtrc(count - 1, total, chance)) < _TOO_UNLIKELY:
            return f"{outcome} in {count:,} of {total:,} tries, against a probability of {chance:.3g}"
    return None
