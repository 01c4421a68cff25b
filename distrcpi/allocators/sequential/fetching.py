"""Which returns to fetch ahead, so that a sequential allocator seldom has to wait for one."""

import numpy as np

from distrcpi.allocators.contract import MOST_RUN
from distrcpi.allocators.tally import Tally

_MARGIN = 0.15  # of a pair's count, kept ready; more where few states have run short, as that wastes little
_LEVELS = np.unique(np.ceil(1.3 ** np.arange(110))).astype(np.int64)


def worth_fetching(tally: Tally, wanted: np.ndarray, short: np.ndarray) -> np.ndarray:
    """Top up the `wanted` pairs that are running low, and most of all those that have run `short`.

    Targets lie on a geometric grid, so that paired rollouts of a state line up and can merge. Any of these returns may
    go unused, so they take at most half of the room that `MOST_RUN` leaves beyond the budget.
    """
    count = tally.count
    waiting = tally.waiting
    head_start = max(tally.limit / tally.allowed.size / 3, 1)
    is_short = np.asarray(short.any(axis=1))
    margin_if_short = np.clip(tally.limit / 400 / max(count[is_short].sum(), 1), _MARGIN, 3)
    margin = np.where(is_short[:, None], margin_if_short, _MARGIN) * count

    low = np.flatnonzero(short | (wanted & (waiting <= margin)))
    have = count.ravel()[low]
    goal = have + np.maximum(1.3 * margin.ravel()[low] + head_start, have * short.ravel()[low])
    target = np.minimum(_LEVELS[np.searchsorted(_LEVELS, goal)], have + tally.remaining)
    counts = np.zeros(count.size, np.int64)
    counts[low] = np.maximum(target - have - waiting.ravel()[low], 0)

    room = max((MOST_RUN - 1) * tally.limit - int(waiting.sum()), 0) // 2
    if counts.sum() > room:
        counts = (counts * (room / counts.sum())).astype(np.int64)
    return counts.reshape(count.shape)
