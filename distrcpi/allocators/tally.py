"""Everything known about the state-action pairs of a rollout set."""

import numpy as np

from distrcpi.allocators.ahead import Ahead
from distrcpi.allocators.batches import Batches, edges_for
from distrcpi.compiler import kernel

TIE = 1e-11
"""Means closer than this, relative to their size, differ by rounding alone."""


class Tally:
    """Arrays are (states, actions). A user's allocator writes only `contending`.

    The framework writes the rest, but for `Auto`'s `twin_of` and the pulls that a sequential `Board` counts.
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
        self.twin_of = np.arange(allowed.shape[1])
        """For each action, the one that is compared in its place, since their returns have all been equal."""
        self.edges = edges_for(int(allowed.sum()), budget)
        """The counts up to which paired actions can be compared without leaving out a replicate."""
        self.batches = Batches(allowed.size, self.edges) if paired else None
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
        mean = np.where(self.count > 0, self.mean, -np.inf)
        if not self.paired:
            return mean
        leader = self.leader()
        return of_action(mean, leader) - self.compare(leader)[0]

    @property
    def variance(self) -> np.ndarray:
        """Of one return; NaN where the count is below 2."""
        return _divide(self.squares, self.count - 1)

    @property
    def stderr(self) -> np.ndarray:
        """Of the mean; NaN where the count is 0, and infinite where it is 1."""
        return np.where(self.count == 1, np.inf, np.sqrt(self.variance / np.maximum(self.count, 1)))

    @property
    def noisy(self) -> bool:
        """Whether any pair's returns have differed from each other by more than rounding."""
        return bool((self.squares * self.count > np.square(TIE * self.total)).any())

    def leader(self) -> np.ndarray:
        """Each state's best action among the contenders with the most rollouts."""
        return _leaders(self.count, self.total, self.contending, self.luck)

    def compare(self, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far each action is behind its state's `reference` action, and the standard error of that.

        Paired actions are compared on the replicates that they share. What is unknown is infinite.
        """
        if self.batches is None:
            mean, stderr = self.mean, self.stderr
            gap = of_action(mean, reference) - mean
            error = np.hypot(of_action(stderr, reference), stderr)
            gap[np.isnan(gap)] = np.inf
            error[np.isnan(error)] = np.inf
        else:
            gap, error = self.batches.compare(self.count, self.total, reference)
        _tidy(gap, error, self.count, self.total, reference, self.twin_of)
        return gap, error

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

    def add_states(self, allowed: np.ndarray) -> None:
        more = Tally(allowed, 0, self.rng)
        for name in ("allowed", "contending", "weight", "luck", "count", "total", "squares"):
            setattr(self, name, np.concatenate([getattr(self, name), getattr(more, name)]))
        if self.batches is not None:
            self.batches.add_pairs(allowed.size)

    def record(self, state: np.ndarray, column: np.ndarray, length: np.ndarray, parts: np.ndarray) -> None:
        """Count blocks of rollouts, in order. They come cut into `parts`, rows of (length, sum, squares, steps)."""
        _record(self.count, self.total, self.squares, state, column, length, parts)
        self.steps += int(parts[:, 3].sum())


def of_action(values: np.ndarray, action: np.ndarray) -> np.ndarray:
    """A column with the value of one action in each state."""
    return np.take_along_axis(values, action[:, None], axis=1)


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
def _leaders(count: np.ndarray, total: np.ndarray, contending: np.ndarray, luck: np.ndarray) -> np.ndarray:
    leaders = np.zeros(len(count), np.int64)
    for s in range(len(count)):
        best = (False, 0, -np.inf, 0.0)
        for a in range(count.shape[1]):
            standing = (contending[s, a], count[s, a], total[s, a], np.float64(luck[s, a]))
            if count[s, a] and standing > best:
                leaders[s], best = a, standing
    return leaders


@kernel
def _tidy(
    gap: np.ndarray, error: np.ndarray, count: np.ndarray, total: np.ndarray, reference: np.ndarray, twin_of: np.ndarray
) -> None:
    """Set to 0 what is only rounding, and give twins the figures of the action that stands for them."""
    for s in range(len(gap)):
        r = reference[s]
        rounding = TIE * abs(total[s, r]) / max(count[s, r], 1)
        for a in range(gap.shape[1]):
            if abs(gap[s, a]) <= rounding:
                gap[s, a] = 0.0
            if error[s, a] <= rounding or (a == r and count[s, a]):
                error[s, a] = 0.0
        for a in range(gap.shape[1]):
            if count[s, a] and count[s, twin_of[a]]:
                gap[s, a], error[s, a] = gap[s, twin_of[a]], error[s, twin_of[a]]


@kernel
def _record(
    count: np.ndarray,
    total: np.ndarray,
    squares: np.ndarray,
    state: np.ndarray,
    column: np.ndarray,
    length: np.ndarray,
    parts: np.ndarray,
) -> None:
    part = 0
    for b in range(len(state)):
        s, a = state[b], column[b]
        end = count[s, a] + length[b]
        while count[s, a] < end:
            n = int(parts[part, 0])
            if count[s, a]:
                step = parts[part, 1] / n - total[s, a] / count[s, a]
                squares[s, a] += step * step * n * count[s, a] / (n + count[s, a])
            count[s, a] += n
            total[s, a] += parts[part, 1]
            squares[s, a] += parts[part, 2]
            part += 1
