"""For authors of allocators: run one on made-up returns, and check that it keeps the contract."""

import numpy as np
from numpy.typing import ArrayLike

from distrcpi.allocators import AllocatorLike, Tally, as_allocator
from distrcpi.allocators.session import allocate
from distrcpi.allocators.statistics import Statistics
from distrcpi.allocators.synthetic import ReturnFunction, SyntheticSource
from distrcpi.core.errors import InputError
from distrcpi.core.keys import derive, generator, key_of

__all__ = ["check_allocator", "run_allocator", "uniform_noise"]


def uniform_noise(seed: int, *indices: np.ndarray) -> np.ndarray:
    """Numbers in [0, 1) that are a pure function of the seed and the indices.

    Args:
        seed: Which series of numbers.
        *indices: Integer arrays of one shape, such as states, actions and replicates.

    Example:
        >>> distrcpi.testing.uniform_noise(0, np.arange(3)).shape
        (3,)
    """
    key = key_of(seed, "noise")
    for index in indices:
        key = derive(key, index)
    return (np.asarray(key) >> np.uint64(11)) * 2.0**-53


def run_allocator(
    allocator: AllocatorLike,
    returns: ReturnFunction,
    allowed: ArrayLike,
    budget: float,
    *,
    seed: int = 0,
    paired: bool = False,
    replaceable: bool = False,
) -> Tally:
    """Run an allocator on returns that you make up. In the final tally, `best()` is what it recommended.

    Args:
        allocator: As for `train`.
        returns: Maps arrays of states, actions and replicates to an array of their returns.
        allowed: (states, actions) truth values.
        budget: The mean number of rollouts for an allowed pair.
        seed: For the allocator's own draws, and for breaking ties.
        paired: Whether the allocator is told that the actions of a state share their noise.
        replaceable: Whether it may ask for fresh states.

    Example:
        >>> def returns(state, action, replicate):
        ...     return action + distrcpi.testing.uniform_noise(0, state, action, replicate)
        >>> distrcpi.testing.run_allocator("auto", returns, np.ones((2, 3), bool), budget=10).best().tolist()
        [2, 2]
    """
    rng = generator(seed, "testing")
    statistics = Statistics(np.array(allowed, bool), budget, rng, paired=paired, replaceable=replaceable)
    recommendation = allocate(as_allocator(allocator), statistics, SyntheticSource(returns, statistics))
    tally = Tally(statistics)
    tally.contending = recommendation.action[:, None] == np.arange(tally.count.shape[1])
    return tally


def check_allocator(allocator: AllocatorLike) -> None:
    """Raise `AssertionError`, naming the property, unless the allocator keeps the contract.

    It tests the budget, masks, small sizes, repeatability, scale and index bias.

    Args:
        allocator: As for `train`.

    Example:
        >>> distrcpi.testing.check_allocator("uniform")
    """
    for check in (_is_safe_at_any_size, _is_repeatable, _finds_a_clear_winner, _ignores_scale, _favours_no_index):
        try:
            check(allocator)
        except InputError as error:
            raise AssertionError(str(error)) from error


def _require(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _noisy(states: np.ndarray, actions: np.ndarray, replicates: np.ndarray) -> np.ndarray:
    return uniform_noise(0, states, actions) + uniform_noise(1, states, actions, replicates)


def _constant(states: np.ndarray, actions: np.ndarray, replicates: np.ndarray) -> np.ndarray:
    return np.full(len(states), 0.3)


def _is_safe_at_any_size(allocator: AllocatorLike) -> None:
    for actions in (1, 2, 3, 40):
        allowed = generator(actions).random((5, actions)) < 0.7
        allowed[np.arange(5), np.arange(5) % actions] = True
        for budget in (0.01, 0.6, 1, 1.5, 2, 30):
            for returns in (_noisy, _constant):
                tally = run_allocator(allocator, returns, allowed, budget)
                case = f"with {actions} actions and budget {budget}"
                _require(np.isfinite(tally.value[tally.count > 0]).all(), f"An estimate is not finite {case}.")
                _require(budget < 2 or tally.best().min() >= 0, f"A state was left with no rollout {case}.")


def _is_repeatable(allocator: AllocatorLike) -> None:
    first, second = (run_allocator(allocator, _noisy, np.ones((6, 5)), 7.3).count for _ in range(2))
    _require(np.array_equal(first, second), "Two runs with one seed differ. Draw from tally.rng, and keep no state.")


def _finds_a_clear_winner(allocator: AllocatorLike) -> None:
    tally = run_allocator(allocator, lambda s, a, r: 4.0 * (a == s % 5) + _noisy(s, a, r), np.ones((10, 5)), 20)
    _require(np.array_equal(tally.best(), np.arange(10) % 5), "It missed an action that is better in every rollout.")


def _ignores_scale(allocator: AllocatorLike) -> None:
    plain = run_allocator(allocator, _noisy, np.ones((6, 5)), 30).count
    for scale, offset in ((1024.0, -3000.0), (2.0**-14, 0.125)):
        moved = run_allocator(allocator, lambda *i, k=scale, c=offset: k * _noisy(*i) + c, np.ones((6, 5)), 30).count
        _require(np.array_equal(plain, moved), "Its decisions change with the scale or the offset of the returns.")


def _favours_no_index(allocator: AllocatorLike) -> None:
    for budget in (0.5, 6):
        answers = np.concatenate(
            [run_allocator(allocator, _constant, np.ones((30, 4)), budget, seed=s).best() for s in range(30)]
        )
        shares = np.bincount(answers[answers >= 0], minlength=4) / max(int((answers >= 0).sum()), 1)
        _require(
            shares.max() < 0.4, f"Among equal actions it picks action {shares.argmax()} {shares.max():.0%} of the time."
        )
