"""Run an allocator against a source of returns. The budget is enforced here, not by the allocator."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from distrcpi.allocators.contract import MOST_RUN, Allocator, Asking, Fresh, Peek, Recommendation, Request
from distrcpi.allocators.means import of_action
from distrcpi.allocators.statistics import Statistics
from distrcpi.allocators.tally import Tally
from distrcpi.core.errors import InputError, blame
from distrcpi.rollouts.blocks import Blocks
from distrcpi.rollouts.summaries import Returns, Summaries

_TOGETHER = 2**16  # the most rollouts of one state that stay in one task; more are cut into pieces by replicate
_SHORTEST_PIECE, _LONGEST_PIECE = 16, 1024
_MAX_IDLE_ROUNDS = 1000


class Source(Protocol):
    def summaries(self, blocks: Blocks) -> Iterator[Summaries]:
        """Those of the blocks in order, in portions that each end with a block."""

    def returns(self, blocks: Blocks) -> Returns:
        """Every return, block by block."""

    def fresh(self, count: int) -> np.ndarray:
        """Draw more states, and say which of their actions are allowed."""


def allocate(allocator: Allocator, statistics: Statistics, source: Source) -> Recommendation:
    """Meet the allocator's requests, adding their returns to `statistics`, and give its answer."""
    session = _Session(type(allocator).__name__, statistics, source)
    requests = _asking(allocator, session.tally)
    while True:
        try:
            request = next(requests)
        except StopIteration as end:
            return session.conclude(end.value)
        session.meet(request)


def _asking(allocator: Allocator, tally: Tally) -> Asking:
    with blame(type(allocator).__name__):
        return (yield from allocator.ask(tally))


class _Session:
    def __init__(self, name: str, statistics: Statistics, source: Source) -> None:
        self.name = name
        self.statistics = statistics
        self.source = source
        self.tally = Tally(statistics)
        self.idle_rounds = 0

    def meet(self, request: Request) -> None:
        if isinstance(request, Fresh):
            self._add_states(request.states)
        elif isinstance(request, Peek):
            self._peek(self._checked(request.counts))
        else:
            self._spend(self._checked(request))

    def conclude(self, answer: object) -> Recommendation:
        if answer is None:
            return Recommendation(self.tally.best())
        if not isinstance(answer, Recommendation):
            raise InputError(f"{self.name}.ask must return a Recommendation or nothing, not {type(answer).__name__}.")
        count = self.statistics.count
        action = np.asarray(answer.action)
        if not _are_indices(action, len(count), -1, count.shape[1]):
            raise InputError(f"{self.name} must recommend an action number for each of {len(count):,} states.")
        action = action.astype(np.int64)
        is_sound = np.where(action < 0, ~count.any(axis=1), of_action(count, action)[:, 0] > 0)
        if not is_sound.all():
            raise InputError(f"{self.name} must recommend an action that has had a rollout, or -1 where none has.")
        if answer.twin_of is not None and not _are_indices(
            np.asarray(answer.twin_of), count.shape[1], 0, count.shape[1]
        ):
            raise InputError(f"{self.name} must give an action number for each action in twin_of.")
        return answer._replace(action=action)

    def _checked(self, request: np.ndarray) -> np.ndarray:
        counts = np.asarray(request)
        allowed = self.statistics.allowed
        if counts.shape != allowed.shape or counts.dtype.kind not in "biu":
            raise InputError(
                f"{self.name} must yield integers of shape {allowed.shape}, not {counts.dtype} {counts.shape}."
            )
        if counts.min() < 0 or counts.any(where=~allowed):
            raise InputError(f"{self.name} asked for a negative count, or for an action that is not allowed.")
        self.idle_rounds = 0 if counts.any() else self.idle_rounds + 1
        if self.idle_rounds > _MAX_IDLE_ROUNDS:
            raise InputError(f"{self.name} keeps asking for no rollouts. Return from ask when it is finished.")
        return counts.astype(np.int64, order="C", copy=False)

    def _add_states(self, count: int) -> None:
        allowed = self.source.fresh(count)
        self.statistics.add_states(allowed)
        self.tally.contending = np.concatenate([self.tally.contending, allowed])

    def _spend(self, counts: np.ndarray) -> None:
        """As much as possible comes from the look-ahead, and the rest is run now."""
        statistics = self.statistics
        asked = counts.sum(dtype=float)  # which cannot overflow
        if asked > self.tally.remaining:
            raise InputError(f"{self.name} asked for {asked:,.0f} rollouts, but only {self.tally.remaining:,} remain.")
        if statistics.look_ahead.size:
            ready = np.minimum(counts, statistics.waiting)
            statistics.count_waiting(_blocks(ready, statistics.count))
            counts = counts - ready
        if counts.any():
            self._require_room(counts)
            self._run(_in_pieces(_blocks(counts, statistics.count), counts.shape[1]))

    def _run(self, blocks: Blocks) -> None:
        ends = np.cumsum(blocks.length)
        start = rollouts = 0
        for summaries in self.source.summaries(blocks):
            rollouts += int(summaries.length.sum())
            stop = int(np.searchsorted(ends, rollouts, "right"))
            self.statistics.add(blocks.part(start, stop), summaries)
            start = stop

    def _peek(self, counts: np.ndarray) -> None:
        if counts.any():
            self._require_room(counts)
            blocks = _blocks(counts, self.statistics.count + self.statistics.waiting)
            self.statistics.add_ahead(blocks, self.source.returns(blocks))

    def _require_room(self, counts: np.ndarray) -> None:
        statistics = self.statistics
        run = statistics.spent + statistics.look_ahead.size + counts.sum(dtype=float)
        if run > MOST_RUN * statistics.limit:
            raise InputError(
                f"{self.name} would run {run:,.0f} rollouts with its look-ahead, which is over {MOST_RUN} times "
                f"the budget of {statistics.limit:,}. Peek at fewer, or raise the budget."
            )


def _are_indices(array: np.ndarray, length: int, low: int, end: int) -> bool:
    return array.shape == (length,) and array.dtype.kind in "iu" and low <= array.min() and array.max() < end


def _blocks(counts: np.ndarray, done: np.ndarray) -> Blocks:
    """A block for each pair that has a count, after the replicates that it has had."""
    pairs = np.flatnonzero(counts)
    state, action = np.divmod(pairs, counts.shape[1])
    return Blocks(state, action, done.ravel()[pairs], counts.ravel()[pairs])


def _in_pieces(blocks: Blocks, n_actions: int) -> Blocks:
    """Long blocks are cut, to a length that does not depend on the workers. A state's pieces stay aligned."""
    piece = int(np.clip(_TOGETHER // n_actions, _SHORTEST_PIECE, _LONGEST_PIECE))
    if blocks.length.max() <= piece:
        return blocks
    n_pieces = -(-blocks.length // piece)
    block = np.repeat(np.arange(len(n_pieces)), n_pieces)
    offset = (np.arange(len(block)) - (np.cumsum(n_pieces) - n_pieces)[block]) * piece
    order = np.lexsort((offset, blocks.state[block]))
    block = block[order]
    offset = offset[order]
    length = np.minimum(blocks.length[block] - offset, piece)
    return Blocks(blocks.state[block], blocks.action[block], blocks.first[block] + offset, length)
