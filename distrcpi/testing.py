"""For authors of allocators: run one on made-up returns, and check that it keeps the contract."""

from typing import Any

import numpy as np

from distrcpi.allocators import Tally, as_allocator
from distrcpi.allocators.session import allocate
from distrcpi.core.errors import InputError
from distrcpi.core.keys import derive, generator, key_of
from distrcpi.rollouts.made_up import MadeUp, Returns

__all__ = ["check_allocator", "run_allocator", "uniform_noise"]


def uniform_noise(seed: int, *indices: np.ndarray) -> np.ndarray:
    """Numbers in [0, 1) that are a pure function of the seed and the indices."""
    key = key_of(seed, "noise")
    for index in indices:
        key = derive(key, index)
    return (np.asarray(key) >> np.uint64(11)) * 2.0**-53


def run_allocator(
    allocator: Any,
    returns: Returns,
    allowed: np.ndarray,
    budget: float,
    *,
    seed: int = 0,
    paired: bool = False,
    replaceable: bool = False,
) -> Tally:
    """The final tally, where `returns(state, action, replicate)` maps arrays of indices to returns."""
    tally = Tally(np.array(allowed, bool), budget, generator(seed, "testing"), paired=paired, replaceable=replaceable)
    allocate(as_allocator(allocator), tally, MadeUp(returns, tally.count.shape[1], paired))
    return tally


def check_allocator(allocator: Any) -> None:
    """Raise `AssertionError`, naming the property, unless the allocator keeps the contract."""
    for check in (_is_safe_at_any_size, _is_repeatable, _finds_a_clear_winner, _ignores_scale, _favours_no_index):
        try:
            check(allocator)
        except InputError as error:
            raise AssertionError(str(error)) from error


def _require(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _noisy(states: np.ndarray, actions: np.ndarray, replicates: np.ndarray) -> np.ndarray:
    return uniform_noise(0, states, actions) + uniform_noise(1, states, actions, replicates)


def _constant(states: np.ndarray, actions: np.ndarray, replicates: np.ndarray) -> np.ndarray:
    return np.full(len(states), 0.3)


def _is_safe_at_any_size(allocator: Any) -> None:
    for actions in (1, 2, 3, 40):
        allowed = generator(actions).random((5, actions)) < 0.7
        allowed[np.arange(5), np.arange(5) % actions] = True
        for budget in (0.01, 0.6, 1, 1.5, 2, 30):
            for returns in (_noisy, _constant):
                tally = run_allocator(allocator, returns, allowed, budget)
                case = f"with {actions} actions and budget {budget}"
                _require(np.isfinite(tally.value[tally.count > 0]).all(), f"An estimate is not finite {case}.")
                _require(budget < 2 or tally.best().min() >= 0, f"A state was left with no rollout {case}.")


def _is_repeatable(allocator: Any) -> None:
    first, second = (run_allocator(allocator, _noisy, np.ones((6, 5)), 7.3).count for _ in range(2))
    _require(np.array_equal(first, second), "Two runs with one seed differ. Draw from tally.rng, and keep no state.")


def _finds_a_clear_winner(allocator: Any) -> None:
    tally = run_allocator(allocator, lambda s, a, r: 4.0 * (a == s % 5) + _noisy(s, a, r), np.ones((10, 5)), 20)
    _require(np.array_equal(tally.best(), np.arange(10) % 5), "It missed an action that is better in every rollout.")


def _ignores_scale(allocator: Any) -> None:
    plain = run_allocator(allocator, _noisy, np.ones((6, 5)), 30).count
    for scale, offset in ((1024.0, -3000.0), (2.0**-14, 0.125)):
        moved = run_allocator(allocator, lambda *i, k=scale, c=offset: k * _noisy(*i) + c, np.ones((6, 5)), 30).count
        _require(np.array_equal(plain, moved), "Its decisions change with the scale or the offset of the returns.")


def _favours_no_index(allocator: Any) -> None:
    for budget in (0.5, 6):
        answers = np.concatenate(
            [run_allocator(allocator, _constant, np.ones((30, 4)), budget, seed=s).best() for s in range(30)]
        )
        shares = np.bincount(answers[answers >= 0], minlength=4) / max((answers >= 0).sum(), 1)
        _require(
            shares.max() < 0.4, f"Among equal actions it picks action {shares.argmax()} {shares.max():.0%} of the time."
        )
