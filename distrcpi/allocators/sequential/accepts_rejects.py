"""Successive Accepts and Rejects (Bubeck, Wang and Viswanathan 2013).

The Successive Rejects schedule runs over all pairs. Each phase retires a state with one action left,
or else the pair furthest below its state's best. Its thousands of small phases draw on the look-ahead.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from distrcpi.allocators.contract import Allocator, Peek, Request
from distrcpi.allocators.elimination import rejects_lengths
from distrcpi.allocators.sequential.board import Board, look_ahead
from distrcpi.allocators.tally import Tally
from distrcpi.allocators.uniform import Uniform
from distrcpi.compiler import bind


@dataclass(frozen=True)
class AcceptsRejects(Allocator):
    def ask(self, tally: Tally) -> Iterator[Request]:
        active, rows = np.flatnonzero(tally.allowed), len(tally.count)
        if tally.limit <= len(active) or len(active) == 1:
            yield from Uniform().ask(tally)
            return
        board, total = Board(tally, np.full(rows, np.inf), np.full(rows, -np.inf)), len(active)
        top_up = _TopUp(board, total)
        routine = bind(top_up)
        for level, phase in zip(*np.unique(rejects_lengths(total, tally.limit), return_index=True), strict=True):
            active = _retire(tally, board, active, len(active) - (total - phase))
            top_up.pairs[: len(active)], top_up.level[0] = active, level
            while not routine.run(len(active)):
                wanted = np.zeros(tally.count.shape, bool)
                wanted.flat[active] = True
                needed = wanted * (level - tally.count)
                likely = look_ahead(tally, wanted, np.zeros_like(wanted))
                yield Peek(np.maximum(likely, needed - tally.ahead.waiting(wanted.shape)))
                routine = bind(top_up) if board.follow(tally) else routine


def _retire(tally: Tally, board: Board, active: np.ndarray, count: int) -> np.ndarray:
    """The active pairs after `count` phases with no pulls between them, in which no gap changes."""
    if count == 0:
        return active
    state = active // tally.count.shape[1]
    mean = board.mean.ravel()[active] + board.whole_range() * board.luck.ravel()[active]
    starts = np.flatnonzero(np.diff(state, prepend=-1))
    sizes = np.diff(starts, append=len(active))
    gap = np.maximum.reduceat(mean, starts).repeat(sizes) - mean
    best = gap == 0
    # A state's best action is accepted right after its last rival is rejected.
    gap[best] = np.minimum.reduceat(np.where(best, np.inf, gap), starts).repeat(sizes)[best] * (1 - 1e-15)
    leaving = np.argpartition(-gap, count - 1)[:count]
    tally.contending.flat[active[leaving[~best[leaving]]]] = False
    return np.delete(active, leaving)


class _TopUp:
    def __init__(self, board: Board, pairs: int) -> None:
        self.board, self.pairs, self.level = board, np.zeros(pairs, np.int64), np.zeros(1, np.int64)

    def run(self, n: int) -> int:
        """Bring the first n pairs up to `level` pulls. Returns 0 if some returns are still to be fetched."""
        complete = 1
        for i in range(n):
            s, a = divmod(self.pairs[i], self.board.count.shape[1])
            while self.board.count[s, a] < self.level[0]:
                if not self.board.take(s, a):
                    complete = 0
                    break
        return complete
