"""Blocks of rollouts, the unit in which they are asked for."""

from typing import NamedTuple

import numpy as np

from distrcpi.compiler import kernel
from distrcpi.rollouts.loop import MAX_GROUP


class Blocks(NamedTuple):
    """Block i is replicates `first[i]` to `first[i] + length[i] - 1` of `state[i]` and `action[i]`.

    Consecutive blocks with the same state, `first` and `length` are aligned: under pairing, they see the same noise.
    """

    state: np.ndarray
    action: np.ndarray
    first: np.ndarray
    length: np.ndarray

    def part(self, start: int, stop: int) -> Blocks:
        return Blocks(*(values[start:stop] for values in self))

    def cuts(self) -> Cuts:
        return Cuts(*_cuts(self.state, self.first, self.length))

    def expand(self) -> Expansion:
        return Expansion(*_expand(self.cuts().place, self.first, self.length))


class Cuts(NamedTuple):
    """The places where work may be cut, both ends included. Blocks are never cut between aligned ones."""

    place: np.ndarray
    rollouts_before: np.ndarray


class Expansion(NamedTuple):
    """An entry for each rollout. Aligned blocks take turns, so that the rollouts of one replicate are neighbours."""

    block: np.ndarray
    replicate: np.ndarray
    chained: np.ndarray
    """Whether, under pairing, it shares its noise with the one before and may merge with it."""


@kernel
def _cuts(state: np.ndarray, first: np.ndarray, length: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    place = np.empty(len(state) + 1, np.int64)
    rollouts_before = np.empty(len(state) + 1, np.int64)
    count = rollouts = 0
    for b in range(len(state)):
        if b == 0 or state[b] != state[b - 1] or first[b] != first[b - 1] or length[b] != length[b - 1]:
            place[count] = b
            rollouts_before[count] = rollouts
            count += 1
        rollouts += length[b]
    place[count] = len(state)
    rollouts_before[count] = rollouts
    return place[: count + 1], rollouts_before[: count + 1]


@kernel
def _expand(cuts: np.ndarray, first: np.ndarray, length: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    total = 0
    for b in range(len(length)):
        total += length[b]
    block = np.empty(total, np.int64)
    replicate = np.empty(total, np.int64)
    chained = np.empty(total, np.bool_)
    at = 0
    for cut in range(len(cuts) - 1):
        start = cuts[cut]
        aligned = cuts[cut + 1] - start
        for k in range(aligned):
            for r in range(length[start]):
                rollout = at + r * aligned + k
                block[rollout] = start + k
                replicate[rollout] = first[start] + r
                chained[rollout] = k % MAX_GROUP > 0
        at += aligned * length[start]
    return block, replicate, chained
