"""What rollouts show a critic: the state after the first step, and the return from there on."""

from typing import NamedTuple

import numpy as np

from distrcpi.compiler import kernel
from distrcpi.core.keys import derive, key_of
from distrcpi.models.lanes import Lanes
from distrcpi.rollouts.blocks import Blocks
from distrcpi.rollouts.loop import Progress, Queue

_MOST_REPLICATES = 48


class Successors(NamedTuple):
    """Of two rollouts from each of some states, which took different actions. Arrays are (states, 2, ...)."""

    features: np.ndarray
    returns: np.ndarray
    """The mean over the replicates that led to the same two states."""
    exists: np.ndarray
    """False where the first step ended the episode, or there was no second action."""


def rollouts_to_watch(blocks: Blocks, key: int) -> np.ndarray:
    """(states, replicates, 2) places in the expansion: the first rollouts of a state's first action, and of another.

    Actions that come early are likelier to be the other. Where there are too few of either, one is listed again.
    """
    cuts = blocks.cuts()
    is_new = blocks.first[cuts.place[:-1]] == 0
    first_block = cuts.place[:-1][is_new]
    actions = np.diff(cuts.place)[is_new]
    chance = derive(key_of(key, "partner"), blocks.state[first_block]) / 2.0**64
    other = np.ceil(chance**2 * (actions - 1)).astype(np.int64)
    length = blocks.length[first_block, None]
    replicate = np.minimum(np.arange(min(length.max(initial=1), _MOST_REPLICATES)), length - 1)
    first = cuts.rollouts_before[:-1][is_new, None] + replicate * actions[:, None]
    return np.stack([first, first + other[:, None]], axis=2)


def telling_replicates(rows: np.ndarray) -> np.ndarray:
    """For (states, replicates, 2, numbers), mark the first replicate whose two rows differ, and all that are like it.

    Where events drive a model, most steps lead to the same state whatever the action, which shows a critic nothing.
    If no rows differ, the first replicate serves.
    """
    marks = np.ones(rows.shape[:2], bool)
    _unmark_others(rows, marks)
    return marks


@kernel
def _unmark_others(rows: np.ndarray, marks: np.ndarray) -> None:
    for s in range(len(rows)):
        chosen = 0
        for replicate in range(rows.shape[1] - 1, -1, -1):
            for k in range(rows.shape[3]):
                if rows[s, replicate, 0, k] != rows[s, replicate, 1, k]:
                    chosen = replicate
        for replicate in range(rows.shape[1]):
            for side in range(2):
                for k in range(rows.shape[3]):
                    marks[s, replicate] &= rows[s, replicate, side, k] == rows[s, chosen, side, k]
        marks[s, chosen] = True


class FirstStep(NamedTuple):
    """An entry for each watched rollout."""

    rows: np.ndarray
    """The state that it led to."""
    reward: np.ndarray
    done: np.ndarray
    elapsed: np.ndarray

    @staticmethod
    def room_for(watched: np.ndarray, lanes: Lanes) -> FirstStep:
        rows = np.empty((*watched.shape, lanes.state_size), lanes.states.dtype)
        return FirstStep(rows, np.empty(watched.shape), np.empty(watched.shape, bool), np.empty(watched.shape))


class FirstSteps:
    """Follows the step in a turn of the loop, and notes the outcome for the rollouts that have just begun."""

    def __init__(self, queue: Queue, lanes: Lanes, progress: Progress) -> None:
        self.queue = queue
        self.lanes = lanes
        self.progress = progress
        self.noted = FirstStep.room_for(queue.key, lanes)

    def run(self, n: int) -> int:
        lanes = self.lanes
        for lane in range(n - 1, -1, -1):  # they are in the last lanes
            rollout = self.progress.rollout[lane]
            if self.progress.steps_left[lane] < self.queue.horizon[rollout]:
                break
            for row in range(lanes.state_size):
                self.noted.rows[rollout, row] = lanes.states[row, lane]
            self.noted.reward[rollout] = lanes.reward[lane]
            self.noted.done[rollout] = lanes.done[lane]
            self.noted.elapsed[rollout] = lanes.elapsed[lane]
        return n

    def copy(self, watched: np.ndarray, queued: slice, to: FirstStep) -> None:
        """Copy out what was noted of those watched rollouts that are in the queue."""
        _copy(watched.ravel() - queued.start, queued.stop - queued.start, self.noted, to)


@kernel
def _copy(places: np.ndarray, count: int, noted: FirstStep, to: FirstStep) -> None:
    rows = to.rows.reshape(len(places), noted.rows.shape[1])
    reward = to.reward.reshape(len(places))
    done = to.done.reshape(len(places))
    elapsed = to.elapsed.reshape(len(places))
    for i in range(len(places)):
        if 0 <= places[i] < count:
            for k in range(rows.shape[1]):
                rows[i, k] = noted.rows[places[i], k]
            reward[i] = noted.reward[places[i]]
            done[i] = noted.done[places[i]]
            elapsed[i] = noted.elapsed[places[i]]
