"""State selectors: the state with the largest `priority(s)` is next.

c is the number of pulls of a state for each of its actions, and d the lead of its best action.
"""

import math

import numpy as np

from distrcpi.allocators.sequential.board import Board


class Selector:
    def __init__(self, board: Board) -> None:
        self.board = board
        self.log_time = np.zeros(1)

    def refresh(self) -> None:
        self.log_time[0] = math.log(1 + self.board.spent[0] / self.board.count.shape[1])

    def turns(self, s: int) -> float:
        return self.board.pulls[s] / self.board.arms[s]

    def lead(self, s: int) -> float:
        best, second = self.board.leaders(s)
        return (self.board.mean[s, best] - second) / self.board.whole_range()


class Count(Selector):
    """−c (Dimitrakakis and Lagoudakis 2008, as are the next two)."""

    def priority(self, s: int) -> float:
        return -self.turns(s)


class Sucb1(Selector):
    """d + √(1/(1 + c))."""

    def priority(self, s: int) -> float:
        return self.lead(s) + math.sqrt(1 / (1 + self.turns(s)))


class Sucb2(Selector):
    """d + √(ln t/(1 + c)), after t pulls for each action in all."""

    def priority(self, s: int) -> float:
        return self.lead(s) + math.sqrt(self.log_time[0] / (1 + self.turns(s)))


class Regret(Selector):
    """max over a ≠ a* of (m + b), less m* − b*, with b = √(2 ln(pulls)/T) (Gabillon, Lazaric and Ghavamzadeh 2010)."""

    def priority(self, s: int) -> float:
        board, best = self.board, self.board.leaders(s)[0]
        mean, narrow, span = board.mean[s], board.narrow[s], board.whole_range()
        width = span * math.sqrt(2 * math.log(board.pulls[s]))
        for a in range(len(mean)):
            board.index[a] = mean[a] + width * narrow[a]
        board.index[best] = -np.inf
        return (board.index[board.top()] - mean[best] + width * narrow[best]) / span
