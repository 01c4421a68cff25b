"""Action rules. `pick(s)` is called once every action of the state has had `warm_up` pulls.

With K actions, n pulls for the state, means m and counts T, the UCB-E family pulls argmax m + √(a/T).
"""

import math

import numpy as np

from distrcpi.allocators.elimination import rejects_lengths
from distrcpi.allocators.sequential.board import Board
from distrcpi.compiler import Constant


class ActionRule:
    warm_up = 1
    sweeps = False
    """Whether one turn of a state is a pull of every action."""

    def __init__(self, board: Board) -> None:
        self.board = board

    def refresh(self) -> None:
        """Update what depends on all states."""

    def pick(self, s: int) -> int:
        raise NotImplementedError

    def optimist(self, s: int, exploration: float) -> int:
        board, span = self.board, self.board.own_range(s)
        mean, narrow, luck, width = board.mean[s], board.narrow[s], board.luck[s], math.sqrt(exploration)
        for a in range(len(mean)):
            board.index[a] = mean[a] + span * (width * narrow[a] + luck[a])
        return board.top()


class EveryAction(ActionRule):
    sweeps = True

    def pick(self, s: int) -> int:
        return self.board.least_pulled(s)


class KnownHardness(ActionRule):
    """UCB-E: a = s(n − K)/H (Audibert, Bubeck and Munos 2010)."""

    def __init__(self, board: Board, shares: np.ndarray, hardness: np.ndarray, scale: float) -> None:
        super().__init__(board)
        self.exploration = scale * np.maximum(shares - board.arms, 0) / hardness

    def pick(self, s: int) -> int:
        return self.optimist(s, self.exploration[s])


class PhasedHardness(ActionRule):
    """Adaptive UCB-E: H is K at first, and in phase k the largest i/Δ²₍ᵢ₎ among the k largest gaps.

    Phases are those of Successive Rejects. A gap counts as at least 1/√n, which n pulls cannot resolve.
    """

    def __init__(self, board: Board, shares: np.ndarray, scale: float) -> None:
        super().__init__(board)
        self.shares, self.scale = shares, scale
        kinds, self.kind = np.unique(np.column_stack([board.arms, shares]), axis=0, return_inverse=True)
        self.starts = np.full((len(kinds), board.arms.max()), np.iinfo(np.int64).max)
        for row, (arms, n) in zip(self.starts, kinds, strict=True):
            lengths = rejects_lengths(arms, n)
            row[: arms - 1] = np.cumsum(lengths) + np.arange(arms - 1, 0, -1) * lengths
        self.phase, self.hardness = np.zeros(len(shares), np.int64), board.arms.astype(float)

    def pick(self, s: int) -> int:
        before = self.phase[s]
        while self.board.pulls[s] >= self.starts[self.kind[s], self.phase[s]]:
            self.phase[s] += 1
        if self.phase[s] > before:
            self.hardness[s] = self.estimate(s)
        return self.optimist(s, self.scale * (self.shares[s] - self.board.arms[s]) / self.hardness[s])

    def estimate(self, s: int) -> float:
        mean, arms, span = np.sort(self.board.mean[s]), self.board.arms[s], self.board.own_range(s)
        hardness, floor = 0.0, 1 / math.sqrt(self.shares[s])
        for rank in range(arms - self.phase[s] + 1, arms + 1):
            hardness = max(hardness, rank / max((mean[-1] - mean[-rank]) / span, floor) ** 2)
        return hardness


class OnlineHardness(ActionRule):
    """Any-time Adaptive UCB-E: a = s·t/Ĥ after t pulls, where Ĥ = Σ (Δ̂ + √(1/2T))⁻² is renewed every K pulls."""

    def __init__(self, board: Board, scale: float = 1.0) -> None:
        super().__init__(board)
        self.scale, self.hardness = scale, np.zeros(len(board.arms))

    def pick(self, s: int) -> int:
        board = self.board
        if board.pulls[s] % board.arms[s] == 0 or self.hardness[s] == 0:
            self.hardness[s] = self.estimate(s)
        return self.optimist(s, self.scale * (board.pulls[s] + 1 - board.arms[s]) / self.hardness[s])

    def estimate(self, s: int) -> float:
        board, hardness = self.board, 0.0
        best, second = board.leaders(s)
        for a in range(board.count.shape[1]):
            gap = abs(board.mean[s, best] - (second if a == best else board.mean[s, a])) / board.own_range(s)
            hardness += 1 / (gap + board.narrow[s, a] * math.sqrt(0.5)) ** 2
        return max(hardness, 1e-9)


class GapIndex(ActionRule):
    """GapE (Gabillon et al. 2011): the largest −Δ̂ + √(a/T), with a = ηn/H over all pairs. Also a state selector.

    With `variance`, the bonus is √(2a·var/T) + 7a/(3(T − 1)). A `hardness` of 0 is estimated.
    """

    def __init__(self, board: Board, limit: int, eta: float, hardness: float, variance: bool) -> None:
        super().__init__(board)
        self.variance, self.warm_up = Constant(variance), 2 if variance else 1
        self.known, self.scaled_budget = hardness > 0, eta * limit
        self.exploration = np.array([self.scaled_budget / (hardness or 1.0)])
        self.chosen, self.chosen_at = np.zeros(len(board.arms), np.int64), np.full(len(board.arms), -1)

    def refresh(self) -> None:
        self.chosen_at[:] = -1
        if not self.known:
            hardness = 0.0
            for s in range(len(self.chosen)):
                if self.board.arms[s] > 1 and self.board.pulls[s] >= self.warm_up * self.board.arms[s]:
                    hardness += self.hardness_of(s)
            self.exploration[0] = self.scaled_budget / max(hardness, 1e-9)

    def hardness_of(self, s: int) -> float:
        board, hardness = self.board, 0.0
        (best, second), unit = board.leaders(s), 1 / board.whole_range()
        mean, narrow = board.mean[s], board.narrow[s]
        first = mean[best]
        for a in range(len(mean)):
            gap = abs(first - (second if a == best else mean[a])) * unit + narrow[a] * math.sqrt(0.5)
            if not self.variance:
                hardness += 1 / (gap * gap)
            elif board.allowed[s, a]:
                dof = board.count[s, a] - 1
                sd = max(math.sqrt(board.squares[s, a] / dof) * unit - math.sqrt(2 / dof), 0.0)
                hardness += ((sd + math.sqrt(sd * sd + 16 / 3 * gap)) / gap) ** 2
        return hardness

    def priority(self, s: int) -> float:
        board, a_ = self.board, self.exploration[0]
        (best, second), unit = board.leaders(s), 1 / board.whole_range()
        mean, narrow, luck, width = board.mean[s], board.narrow[s], board.luck[s], math.sqrt(a_)
        first = mean[best]
        for a in range(len(mean)):
            bonus = width * narrow[a]
            if self.variance:
                share = 1 / max(board.count[s, a] - 1, 1)
                bonus = bonus * math.sqrt(2 * board.squares[s, a] * share) * unit + 7 / 3 * a_ * share
            board.index[a] = bonus + luck[a] - abs(first - (second if a == best else mean[a])) * unit
        self.chosen[s], self.chosen_at[s] = board.top(), board.pulls[s]
        return board.index[self.chosen[s]]

    def pick(self, s: int) -> int:
        if self.chosen_at[s] != self.board.pulls[s]:
            self.priority(s)
        return self.chosen[s]
