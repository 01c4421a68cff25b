"""Run an allocator against a source of returns. The budget is enforced here, not by the allocator."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from distrcpi.allocators.contract import MOST_RUN, Allocator, Fresh, Peek
from distrcpi.allocators.tally import Tally
from distrcpi.core.errors import InputError, blame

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
        """The order's rows in order, in portions: as parts for `Tally.record`, or with `each` as (return, steps)."""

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
        _require_affordable(counts, tally, name, counted=not isinstance(request, Peek))
        if isinstance(request, Peek):
            _peek(tally, counts, source)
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


def _require_affordable(counts: np.ndarray, tally: Tally, name: str, *, counted: bool) -> None:
    asked = counts.sum(dtype=float)  # which cannot overflow
    if counted and asked > tally.remaining:
        raise InputError(f"{name} asked for {asked:,.0f} rollouts, but only {tally.remaining:,} remain.")
    waiting = tally.ahead.size()
    if counted and waiting:
        asked -= np.minimum(counts, tally.ahead.waiting(counts.shape)).sum()
    if (run := tally.spent + waiting + asked) > MOST_RUN * tally.limit:
        raise InputError(
            f"{name} would run {run:,.0f} rollouts with its look-ahead, which is over {MOST_RUN} times "
            f"the budget of {tally.limit:,}. Peek at fewer, or raise the budget."
        )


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
    if tally.ahead.size():
        counts = counts - _count_waiting(tally, counts)
    if not counts.any():
        return
    order = _order(counts, tally.count, min(max(_GROUP // counts.shape[1], 16), 1024))
    ends, start, done = np.cumsum(order.length), 0, 0
    for parts in source.fill(order, each=False):
        done += int(parts[:, 0].sum())
        stop = int(np.searchsorted(ends, done, "right"))
        state, column, first, length = (values[start:stop] for values in order)
        tally.record(state, column, length, parts)
        if tally.batches is not None:
            tally.batches.add(state * counts.shape[1] + column, first, length, parts)
        start = stop


def _count_waiting(tally: Tally, counts: np.ndarray) -> np.ndarray:
    """Meet as much of a request as the look-ahead holds, and say how much that was."""
    ready = np.minimum(counts, tally.ahead.waiting(counts.shape))
    pairs = np.flatnonzero(ready)
    length = ready.ravel()[pairs]
    state, column = np.divmod(pairs, counts.shape[1])
    tally.record(state, column, length, _as_parts(tally.ahead.take(pairs, length)))
    return ready


def _peek(tally: Tally, counts: np.ndarray, source: Source) -> None:
    order = _order(counts, tally.count + tally.ahead.waiting(counts.shape), int(counts.max()))
    rows = np.concatenate(list(source.fill(order, each=True)))
    pairs = order.state * counts.shape[1] + order.column
    tally.ahead.extend(pairs, order.length, rows)
    if tally.batches is not None:
        tally.batches.add(pairs, order.first, order.length, _as_parts(rows))


def _as_parts(rows: np.ndarray) -> np.ndarray:
    """Rows of (return, steps) as rows of (length, sum, squares, steps)."""
    parts = np.zeros((len(rows), 4))
    parts[:, 0], parts[:, 1], parts[:, 3] = 1, rows[:, 0], rows[:, 1]
    return parts
