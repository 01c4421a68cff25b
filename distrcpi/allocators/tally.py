"""Everything known about the state-action pairs of a rollout set."""

import numpy as np

from distrcpi.allocators.ahead import Ahead
from distrcpi.compiler import kernel

TIE = 1e-11
"""Means closer than this, relative to their size, differ by rounding alone."""


class Tally:
    """Arrays are (states, actions). A user's allocator writes only `contending`.

    The framework writes the rest, but for `Auto`'s `drift` and the pulls that a sequential `Board` counts.
    """

    def __init__(
        self,
        allowed: np.ndarray,
        budget: float,
        rng: np.random.Generator,
        *,
        paired: bool = False,
        weight: np.ndarray | None = None,
        replaceable: bool = False,
    ) -> None:
        self.paired, self.replaceable, self.rng = paired, replaceable, rng
        self.limit = int(budget * allowed.sum() * (1 + 1e-12))
        """The budget, in rollouts."""
        self.allowed, self.contending = allowed, allowed.copy()
        self.weight = np.ones(len(allowed)) if weight is None else weight
        """How much each state matters: how often it was drawn."""
        self.luck = rng.random(allowed.shape, np.float32)
        """Breaks ties: the luckier wins."""
        self.count: np.ndarray = np.zeros(allowed.shape, np.int64)
        self.total = np.zeros(allowed.shape)
        self.squares = np.zeros(allowed.shape)
        """The sum of squared deviations from the mean."""
        self.rival_squares = np.zeros(allowed.shape)
        """The same for differences from the best other action run alongside; `rival_dof` degrees of freedom."""
        self.rival_dof = np.zeros(allowed.shape, np.int32)
        self.drift = np.zeros(allowed.shape)
        """Under pairing, how far the means of a state's actions moved on replicates that this one missed."""
        self.steps = np.zeros(1, np.int64)
        self.ahead = Ahead()

    @property
    def spent(self) -> int:
        return int(self.count.sum())

    @property
    def remaining(self) -> int:
        return self.limit - self.spent

    @property
    def mean(self) -> np.ndarray:
        """NaN where the count is 0."""
        return _divide(self.total, self.count)

    @property
    def value(self) -> np.ndarray:
        """The mean, made comparable between paired actions with different counts; -inf where the count is 0."""
        return np.where(self.count > 0, self.total / np.maximum(self.count, 1) + self.drift, -np.inf)

    @property
    def variance(self) -> np.ndarray:
        """Of one return; NaN where the count is below 2."""
        return _divide(self.squares, self.count - 1)

    def shares(self) -> np.ndarray:
        """The budget divided among the states, in proportion to their allowed actions."""
        arms = self.allowed.sum(axis=1)
        each, spare = divmod(self.limit, int(arms.sum()))
        if each == 0 and spare >= len(arms):  # no state goes without
            return 1 + _apportion(spare - len(arms), arms - 1)
        return each * arms + _apportion(spare, arms)

    def rank(self, values: np.ndarray) -> np.ndarray:
        """Each pair's place in its state, from 0 for the largest value. Luck decides ties."""
        return _places(values, np.argsort(-values, axis=1), self.luck)

    def best(self) -> np.ndarray:
        """Each state's answer, or -1 if nothing was sampled there."""
        value = self.value
        value[~self.contending & (self.contending & (value > -np.inf)).any(axis=1, keepdims=True)] = -np.inf
        top = value.max(axis=1, keepdims=True)
        tied = value >= top - TIE * np.abs(top)
        return np.where(top[:, 0] > -np.inf, np.where(tied, self.luck, -1).argmax(axis=1), -1)

    def equate(self, model: np.ndarray) -> None:
        """Give each action a the value of action `model[a]`, which is known to behave the same."""
        value = self.value
        known = np.isfinite(value) & np.isfinite(value[:, model])
        self.drift += np.subtract(value[:, model], value, out=np.zeros_like(value), where=known)

    def add_states(self, allowed: np.ndarray) -> None:
        more = Tally(allowed, 0, self.rng)
        for name, rows in vars(more).items():
            if isinstance(rows, np.ndarray) and name != "steps":
                setattr(self, name, np.concatenate([getattr(self, name), rows]))

    def record(self, state: np.ndarray, column: np.ndarray, length: np.ndarray, summaries: np.ndarray) -> None:
        """Add blocks of rollouts, in order, from their rows of (sum, squares, rival squares, steps)."""
        arrays = self.count, self.total, self.squares, self.rival_squares, self.rival_dof
        _record(*arrays, state, column, length, summaries)
        self.steps += int(summaries[:, 3].sum())

    def settle(self, counts: np.ndarray, totals_before: np.ndarray) -> None:
        """Close a round that gave `counts`, updating `drift`."""
        if self.paired:
            _settle(self.drift, self.count, self.total, counts, totals_before)


def _divide(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.full(above.shape, np.nan), where=below > 0)


def _apportion(amount: int, weights: np.ndarray) -> np.ndarray:
    return np.diff(np.cumsum(weights) * amount // max(int(weights.sum()), 1), prepend=0)


@kernel
def _tied(a: float, b: float) -> bool:
    return a == b or abs(a - b) <= TIE * min(abs(a), abs(b))


@kernel
def _places(values: np.ndarray, order: np.ndarray, luck: np.ndarray) -> np.ndarray:
    """Ranks from a sorted order, with each run of ties sorted by luck (Shell's method, to compile quickly)."""
    places = np.empty(values.shape, np.int64)
    for s in range(len(values)):
        row, start = order[s], 0
        for end in range(1, len(row) + 1):
            if end < len(row) and _tied(values[s, row[end]], values[s, row[start]]):
                continue
            gap = (end - start) // 2 if values[s, row[start]] > -np.inf else 0
            while gap:
                for i in range(start + gap, end):
                    while i - gap >= start and luck[s, row[i]] > luck[s, row[i - gap]]:
                        row[i], row[i - gap] = row[i - gap], row[i]
                        i -= gap
                gap = 1 if gap == 2 else gap * 5 // 11
            start = end
        for place in range(len(row)):
            places[s, row[place]] = place
    return places


@kernel
def _record(
    count: np.ndarray,
    total: np.ndarray,
    squares: np.ndarray,
    rival_squares: np.ndarray,
    rival_dof: np.ndarray,
    state: np.ndarray,
    column: np.ndarray,
    length: np.ndarray,
    summaries: np.ndarray,
) -> None:
    for b in range(len(state)):
        s, a, n = state[b], column[b], length[b]
        if count[s, a]:
            step = summaries[b, 0] / n - total[s, a] / count[s, a]
            squares[s, a] += step * step * n * count[s, a] / (n + count[s, a])
        count[s, a] += n
        total[s, a] += summaries[b, 0]
        squares[s, a] += summaries[b, 1]
        if not np.isnan(summaries[b, 2]):
            rival_squares[s, a] += summaries[b, 2]
            rival_dof[s, a] += n - 1


@kernel
def _settle(drift: np.ndarray, count: np.ndarray, total: np.ndarray, given: np.ndarray, before: np.ndarray) -> None:
    for s in range(len(count)):
        old_top = new_top = 0
        for a in range(count.shape[1]):
            old_top, new_top = max(old_top, count[s, a] - given[s, a]), max(new_top, count[s, a])
        moved, witnesses = 0.0, 0
        for a in range(count.shape[1]):
            if old_top and count[s, a] == new_top and count[s, a] - given[s, a] == old_top:
                moved += total[s, a] / new_top - before[s, a] / old_top
                witnesses += 1
        for a in range(count.shape[1]):
            if given[s, a]:
                drift[s, a] = 0.0
            elif witnesses:
                drift[s, a] += moved / witnesses
