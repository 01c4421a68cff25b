"""What an allocator may know about the state-action pairs of a rollout set."""

from typing import NamedTuple

import numpy as np

from distrcpi.allocators.ahead import Fetched
from distrcpi.allocators.means import means, of_action, standard_errors, variances
from distrcpi.allocators.statistics import Statistics
from distrcpi.allocators.ties import TIE, largest, ranks
from distrcpi.compiler import kernel


class Comparison(NamedTuple):
    """Of each action with one action of its state. What is unknown is infinite."""

    gap: np.ndarray
    """How far it is behind."""
    stderr: np.ndarray


class Tally:
    """The statistics of a rollout set, as read-only arrays of (states, actions).

    Example:
        >>> def returns(state, action, replicate):
        ...     return 1.0 * action
        >>> tally = distrcpi.testing.run_allocator("uniform", returns, np.ones((1, 3), bool), budget=2)
        >>> tally.count.tolist(), tally.mean.tolist(), tally.best().tolist()
        ([[2, 2, 2]], [[0.0, 1.0, 2.0]], [2])
    """

    contending: np.ndarray
    """The allocator's own marks, at first on all allowed pairs. They are the default `among` of `best` and `leader`."""

    def __init__(self, statistics: Statistics) -> None:
        self._statistics = statistics
        self.contending = statistics.allowed.copy()

    @property
    def allowed(self) -> np.ndarray:
        """Which pairs may have rollouts."""
        return _read_only(self._statistics.allowed)

    @property
    def count(self) -> np.ndarray:
        """The rollouts so far."""
        return _read_only(self._statistics.count)

    @property
    def total(self) -> np.ndarray:
        """The sum of their returns."""
        return _read_only(self._statistics.total)

    @property
    def squares(self) -> np.ndarray:
        """The sum of the returns' squared deviations from their mean."""
        return _read_only(self._statistics.squares)

    @property
    def mean(self) -> np.ndarray:
        """Of the returns; NaN where the count is 0."""
        return means(self.count, self.total)

    @property
    def variance(self) -> np.ndarray:
        """Of one return; NaN where the count is below 2."""
        return variances(self.count, self.squares)

    @property
    def stderr(self) -> np.ndarray:
        """Of the mean; NaN where the count is 0, and infinite where it is 1."""
        return standard_errors(self.count, self.squares)

    @property
    def value(self) -> np.ndarray:
        """The mean, made comparable between paired actions with different counts; -inf where the count is 0."""
        return self._value(self.contending)

    @property
    def noisy(self) -> bool:
        """Whether any pair's returns have differed from each other by more than rounding."""
        return bool((self.squares * self.count > np.square(TIE * self.total)).any())

    @property
    def weight(self) -> np.ndarray:
        """How much each state matters: how often it was drawn."""
        return _read_only(self._statistics.weight)

    @property
    def limit(self) -> int:
        """The budget, in rollouts."""
        return self._statistics.limit

    @property
    def spent(self) -> int:
        """The rollouts of all pairs so far."""
        return self._statistics.spent

    @property
    def remaining(self) -> int:
        """The rollouts that may still be asked for."""
        return self.limit - self.spent

    @property
    def paired(self) -> bool:
        """Whether the actions of a state share their random draws."""
        return self._statistics.paired

    @property
    def replaceable(self) -> bool:
        """Whether `Fresh` states may be asked for."""
        return self._statistics.replaceable

    @property
    def edges(self) -> np.ndarray:
        """The counts up to which paired actions can be compared without leaving out a replicate."""
        return _read_only(self._statistics.edges)

    @property
    def waiting(self) -> np.ndarray:
        """How many returns each pair has had fetched by `Peek`, and not yet counted."""
        return self._statistics.waiting

    @property
    def ahead(self) -> Fetched:
        """Those returns: for pair p = state · actions + action, they are `value[next[p]:end[p]]`."""
        return Fetched(*map(_read_only, self._statistics.look_ahead.fetched))

    @property
    def rng(self) -> np.random.Generator:
        """A keyed generator for the allocator's own draws."""
        return self._statistics.rng

    @property
    def tie_breaker(self) -> np.ndarray:
        """A keyed random number for each pair. Between tied pairs, the larger wins."""
        return _read_only(self._statistics.tie_breaker)

    def shares(self) -> np.ndarray:
        """The budget divided among the states, in proportion to their allowed actions."""
        n_allowed = self.allowed.sum(axis=1)
        each, spare = divmod(self.limit, int(n_allowed.sum()))
        if each == 0 and spare >= len(n_allowed):  # no state goes without
            return 1 + _apportion(spare - len(n_allowed), n_allowed - 1)
        return each * n_allowed + _apportion(spare, n_allowed)

    def rank(self, values: np.ndarray) -> np.ndarray:
        """Each pair's place in its state, from 0 for the largest value. `tie_breaker` decides ties.

        Args:
            values: A number for each pair.
        """
        return ranks(values, self._statistics.tie_breaker)

    def leader(self, among: np.ndarray | None = None) -> np.ndarray:
        """Each state's best action of those with the most rollouts.

        Args:
            among: Marks the pairs to choose from. Default: `contending`.
        """
        statistics = self._statistics
        leaders = np.zeros(len(statistics.count), np.int64)
        among = self.contending if among is None else among
        _find_leaders(statistics.count, statistics.total, among, statistics.tie_breaker, leaders)
        return leaders

    def best(self, among: np.ndarray | None = None) -> np.ndarray:
        """Each state's action with the best `value`, or -1 if nothing was sampled there.

        Args:
            among: Marks the pairs to choose from, in the states where one has been sampled. Default: `contending`.
        """
        among = self.contending if among is None else among
        value = self._value(among)
        has_choice = (among & (value > -np.inf)).any(axis=1, keepdims=True)
        value[has_choice & ~among] = -np.inf
        return largest(value, self.tie_breaker)

    def compare(self, reference: np.ndarray) -> Comparison:
        """How far each action is behind one of its state. Paired actions are compared on the replicates they share.

        Args:
            reference: An action for each state.
        """
        statistics = self._statistics
        gap, stderr = statistics.comparer.compare(statistics.count, statistics.total, statistics.squares, reference)
        _clear_rounding(gap, stderr, statistics.count, statistics.total, reference)
        return Comparison(gap, stderr)

    def _value(self, among: np.ndarray) -> np.ndarray:
        mean = np.where(self.count > 0, self.mean, -np.inf)
        if not self.paired:
            return mean
        leader = self.leader(among)
        return of_action(mean, leader) - self.compare(leader).gap


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def _apportion(amount: int, weights: np.ndarray) -> np.ndarray:
    return np.diff(np.cumsum(weights) * amount // max(int(weights.sum()), 1), prepend=0)


@kernel
def _find_leaders(
    count: np.ndarray, total: np.ndarray, among: np.ndarray, tie_breaker: np.ndarray, leaders: np.ndarray
) -> None:
    for s in range(len(count)):
        best = (False, 0, -np.inf, 0.0)
        for a in range(count.shape[1]):
            standing = (among[s, a], count[s, a], total[s, a], np.float64(tie_breaker[s, a]))
            if count[s, a] and standing > best:
                leaders[s] = a
                best = standing


@kernel
def _clear_rounding(
    gap: np.ndarray, stderr: np.ndarray, count: np.ndarray, total: np.ndarray, reference: np.ndarray
) -> None:
    for s in range(len(gap)):
        r = reference[s]
        rounding = TIE * abs(total[s, r]) / max(count[s, r], 1)
        for a in range(gap.shape[1]):
            if abs(gap[s, a]) <= rounding:
                gap[s, a] = 0.0
            if stderr[s, a] <= rounding or (a == r and count[s, a]):
                stderr[s, a] = 0.0
