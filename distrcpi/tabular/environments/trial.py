"""Play an environment, and refuse it if the outcomes or their frequencies contradict its table."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from distrcpi.core.errors import InputError
from distrcpi.tabular.transitions import Transitions

if TYPE_CHECKING:
    import gymnasium

Pair = tuple[int, int]
"""(state, action)."""
Outcome = tuple[int, float, bool]
"""(next_state, reward, terminated). Messages print it as it is."""

_RESETS = 1_000
_STEPS = 20_000
_MAX_EPISODE_STEPS = 2_000
_TOO_UNLIKELY = 1e-10
"""A count that the table makes less likely than this contradicts it."""
_ADVICE = "Make P and initial_state_distrib say what step and reset do, or use train, which needs no table."


def checked_start(env: gymnasium.Env, stated: Sequence[float] | None) -> Sequence[float] | int:
    """The stated distribution. Where there is none, the one state that `reset` must always give."""
    env.reset(seed=0)
    counts = Counter(_reset(env) for _ in range(_RESETS))
    if stated is None:
        return _only_start_state(counts)
    probabilities = {state: float(probability) for state, probability in enumerate(stated)}
    if conflict := _conflict(counts, probabilities):
        raise InputError(f"initial_state_distrib does not describe reset, which gave the state {conflict}. {_ADVICE}")
    return stated


def _only_start_state(counts: Counter[int]) -> int:
    if len(counts) > 1:
        raise InputError(
            "P does not describe reset, which is random. Set the environment's initial_state_distrib to "
            "the probability of starting in each state."
        )
    return next(iter(counts))


def check_steps(env: gymnasium.Env, transitions: Transitions) -> None:
    listed = _distributions(transitions)
    counts: dict[Pair, Counter[Outcome]] = defaultdict(Counter)
    for pair, outcome in _play(env, list(listed)):
        counts[pair][_with_listed_reward(outcome, listed[pair])] += 1
    for state, action in counts:
        if conflict := _conflict(counts[state, action], listed[state, action]):
            raise InputError(
                f"The table P does not describe step. In state {state} with action {action}, step gave "
                f"(next_state, reward, terminated) = {conflict}. {_ADVICE}"
            )


def _distributions(listed: Transitions) -> dict[Pair, dict[Outcome, float]]:
    distributions: dict[Pair, dict[Outcome, float]] = defaultdict(lambda: defaultdict(float))
    columns = listed.state, listed.action, listed.next_state, listed.reward, listed.terminated, listed.probability
    rows = zip(*(np.asarray(column).tolist() for column in columns), strict=True)
    for state, action, next_state, reward, terminated, probability in rows:
        distributions[state, action][next_state, reward, terminated] += probability
    return distributions


def _with_listed_reward(outcome: Outcome, listed: Iterable[Outcome]) -> Outcome:
    """A reward may have been rounded to float32 on its way."""
    next_state, reward, terminated = outcome
    close = [known for _, known, _ in listed if math.isclose(known, reward, rel_tol=1e-6)]
    closest = min(close, key=lambda known: abs(known - reward), default=reward)
    return next_state, closest, terminated


def _play(env: gymnasium.Env, pairs: list[Pair]) -> Iterator[tuple[Pair, Outcome]]:
    """Each state's actions are taken in rotation, which reaches far states sooner than random ones would."""
    actions = defaultdict(list)
    for state, action in pairs:
        actions[state].append(action)
    visits: Counter[int] = Counter()
    state = _reset(env)
    episode_steps = 0
    for _ in range(_STEPS):
        is_over = not actions[state]
        if not is_over:
            action = actions[state][visits[state] % len(actions[state])]
            visits[state] += 1
            next_state, reward, terminated, truncated, _ = env.step(action)
            yield (state, action), (int(next_state), float(reward), bool(terminated))
            state = int(next_state)
            episode_steps += 1
            is_over = terminated or truncated or episode_steps == _MAX_EPISODE_STEPS
        if is_over:
            state = _reset(env)
            episode_steps = 0


def _reset(env: gymnasium.Env) -> int:
    return int(env.reset()[0])


def _conflict[T](counts: Counter[T], probabilities: Mapping[T, float]) -> str | None:
    """Describes an outcome that came far more or less often than its probability allows."""
    from scipy.special import bdtr, bdtrc

    total = counts.total()
    for outcome in dict.fromkeys([*counts, *probabilities]):
        count = counts[outcome]
        probability = min(probabilities.get(outcome, 0.0), 1.0)
        so_few = bdtr(count, total, probability)
        so_many = bdtrc(count - 1, total, probability)
        if min(so_few, so_many) < _TOO_UNLIKELY:
            return f"{outcome} in {count:,} of {total:,} tries, against a probability of {probability:.3g}"
    return None
