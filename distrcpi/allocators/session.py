"""Run an allocator against a source of returns. The budget is enforced here, not by the allocator."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from distrcpi.allocators.contract import Allocator, Fresh, Peek
from distrcpi.allocators.tally import Tally
from distrcpi.errors import InputError, blame

_GROUP = 2**16  # the most rollouts of one state that stay together; more are cut into pieces by replicate
_MAX_IDLE_ROUNDS = 1000


class Order(NamedTuple):
    """Replicates `first` to `first + length - 1` of the tally's (`state`, `column`), row by row."""

    state: np.ndarray
    column: np.ndarray
    first: np.ndarray
    length: np.ndarray


class Source(Protocol):
    def fill(self, order: Order, each: bool) -> Iterator[np.ndarray]:
        """Summaries of the order's rows, or with `each` all their returns, in order and in any portions."""

    def fresh(self, count: int) -> np.ndarray:
        """Draw more states, and say which of their actions are allowed."""


def allocate(allocator: Allocator, tally: Tally, source: Source) -> None:
    name, idle = type(allocator).__name__, 0
    requests = _requests(allocator, tally, name)
    for request in requests:
        if isinstance(request, Fresh):
            tally.add_states(source.fresh(request.states))
            continue
        counts = _checked(request.counts if isinstance(request, Peek) else request, tally, name)
        idle = 0 if counts.any() else idle + 1
        if idle > _MAX_IDLE_ROUNDS:
            raise InputError(f"{name} keeps asking for no rollouts. Return from ask when it is finished.")
        if idle:
            continue
        if isinstance(request, Peek):
            _peek(tally, counts, source)
        elif counts.sum() > tally.remaining:
            raise InputError(f"{name} asked for {counts.sum():,} rollouts, but only {tally.remaining:,} remain.")
        else:
            _pull(tally, counts, source)
    if tally.remaining < 0:
        raise InputError(f"{name} counted {-tally.remaining:,} rollouts more than the budget.")


def _requests(allocator: Allocator, tally: Tally, name: str) -> Iterator[np.ndarray | Peek | Fresh]:
    with blame(name):
        yield from allocator.ask(tally)


def _checked(request: np.ndarray, tally: Tally, name: str) -> np.ndarray:
    counts = np.asarray(request)
    if counts.shape != tally.allowed.shape or counts.dtype.kind not in "biu":
        raise InputError(
            f"{name} must yield integers of shape {tally.allowed.shape}, not {counts.dtype} {counts.shape}."
        )
    if counts.min() < 0 or counts.any(where=~tally.allowed):
        raise InputError(f"{name} asked for a negative count, or for an action that is not allowed.")
    return counts.astype(np.int64, order="C", copy=False)


def _order(counts: np.ndarray, done: np.ndarray, piece: int) -> Order:
    """The rows of a request, cut into pieces of a length that does not depend on the workers."""
    pairs = np.flatnonzero(counts)
    first, length = done.ravel()[pairs], counts.ravel()[pairs]
    if length.max() > piece:
        pieces = -(-length // piece)
        row = np.repeat(np.arange(len(pairs)), pieces)
        offset = (np.arange(len(row)) - (np.cumsum(pieces) - pieces)[row]) * piece
        pairs, first, length = pairs[row], first[row] + offset, np.minimum(length[row] - offset, piece)
        together = np.lexsort((offset, pairs // counts.shape[1]))
        pairs, first, length = pairs[together], first[together], length[together]
    return Order(*np.divmod(pairs, counts.shape[1]), first, length)


def _pull(tally: Tally, counts: np.ndarray, source: Source) -> None:
    order = _order(counts, tally.count, min(max(_GROUP // counts.shape[1], 16), 1024))
    before, start = tally.total.copy(), 0
    for summaries in source.fill(order, each=False):
        part = slice(start, start + len(summaries))
        tally.record(order.state[part], order.column[part], order.length[part], summaries)
        start = part.stop
    tally.settle(counts, before)


def _peek(tally: Tally, counts: np.ndarray, source: Source) -> None:
    order = _order(counts, tally.count + tally.ahead.waiting(counts.shape), int(counts.max()))
    rows = np.concatenate(list(source.fill(order, each=True)))
    tally.ahead.extend(order.state * counts.shape[1] + order.column, order.length, rows)
