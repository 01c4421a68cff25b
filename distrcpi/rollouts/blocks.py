"""Blocks of rollouts, the unit that allocators ask for, and their summaries.

A block is replicates `first` to `first + count - 1` of one state and action. Consecutive blocks with
the same state, `first` and `count` are aligned: under pairing, they see the same noise.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from distrcpi.allocators.batches import EDGES
from distrcpi.compiler import kernel
from distrcpi.core.errors import SimulatorError
from distrcpi.core.keys import derive, key_of
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.rollouts.engine import Rollouts, engine_for
from distrcpi.rollouts.loop import MAX_GROUP

_BATCH = 2**15


class Recipe(NamedTuple):
    """What, besides the model and the policy, makes a rollout's return."""

    seed: int
    iteration: int
    horizon: int
    discount: float
    paired: bool


class Blocks(NamedTuple):
    state: np.ndarray
    action: np.ndarray
    first: np.ndarray
    length: np.ndarray

    def part(self, start: int, stop: int) -> "Blocks":
        return Blocks(*(column[start:stop] for column in self))

    def cuts(self) -> tuple[np.ndarray, np.ndarray]:
        """The indices that split no aligned blocks, both ends included, and the rollouts before each."""
        return _cuts(self.state, self.first, self.length)

    def expand(self) -> tuple[np.ndarray, ...]:
        """Each rollout's block, its replicate, and whether it may merge with the one before.

        Aligned blocks take turns, so that the rollouts of one replicate are neighbours.
        """
        return _expand(self.cuts()[0], self.first, self.length)


class Task(NamedTuple):
    recipe: Recipe
    blocks: Blocks
    ids: np.ndarray
    """The sorted numbers of the blocks' states in the rollout set."""
    states: np.ndarray
    each: bool
    """Whether to answer with every return instead of summaries."""


def run_blocks(model: Model, rule: Policy, task: Task) -> np.ndarray:
    """Run a task's blocks, and `summarise` them or `list_returns`."""
    recipe, engine, answers = task.recipe, engine_for(model, rule), []
    key = key_of(recipe.seed, "rollouts", recipe.iteration)
    for blocks in _batches(task.blocks):
        block, replicate, chained = blocks.expand()
        keys = derive(key, blocks.state) if recipe.paired else derive(derive(key, blocks.state), blocks.action)
        low, high = np.searchsorted(task.ids, [blocks.state[0], blocks.state[-1]])
        origin = np.searchsorted(task.ids, blocks.state) - low
        jobs = Rollouts(
            task.states[low : high + 1],
            origin[block],
            derive(keys[block], replicate),
            recipe.horizon,
            recipe.discount,
            blocks.action[block],
            chained if recipe.paired else None,
        )
        try:
            returns, steps, _, _ = engine.run(jobs)
        except SimulatorError as error:
            error.args = (f"{error} (seed {recipe.seed})",)
            raise
        if task.each:
            answers.append(list_returns(blocks, block, replicate, returns, steps))
        else:
            answers.append(summarise(blocks, returns, steps, recipe.paired))
    return np.concatenate(answers)


def summarise(blocks: Blocks, returns: np.ndarray, steps: np.ndarray, paired: bool) -> np.ndarray:
    """A row of (length, sum, squared deviations, steps) for each block or, if paired, for its part in each batch."""
    end = blocks.first + blocks.length
    edges = EDGES if paired else EDGES[-1:]
    next_edge = np.searchsorted(edges, blocks.first, "right")
    parts = int((np.searchsorted(edges, end) - next_edge + 1).sum())
    rows = np.zeros((parts, 4))
    _summarise(blocks.cuts()[0], blocks.first, end, edges, next_edge, returns, steps, rows)
    return rows


def list_returns(
    blocks: Blocks, block: np.ndarray, replicate: np.ndarray, returns: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """A row of (return, steps) for each rollout, block by block."""
    rows, place = (
        np.empty((len(returns), 2)),
        (np.cumsum(blocks.length) - blocks.length - blocks.first)[block] + replicate,
    )
    rows[place, 0], rows[place, 1] = returns, steps
    return rows


def _batches(blocks: Blocks) -> Iterator[Blocks]:
    cuts, before = blocks.cuts()
    start = 0
    while start < len(cuts) - 1:
        stop = max(int(np.searchsorted(before, before[start] + _BATCH, "right")) - 1, start + 1)
        yield blocks.part(cuts[start], cuts[stop])
        start = stop


@kernel
def _cuts(state: np.ndarray, first: np.ndarray, length: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cuts, before = np.empty(len(state) + 1, np.int64), np.empty(len(state) + 1, np.int64)
    count = total = 0
    for b in range(len(state) + 1):
        if (
            b == 0
            or b == len(state)
            or state[b] != state[b - 1]
            or first[b] != first[b - 1]
            or length[b] != length[b - 1]
        ):
            cuts[count], before[count] = b, total
            count += 1
        total += length[b] if b < len(state) else 0
    return cuts[:count], before[:count]


@kernel
def _expand(cuts: np.ndarray, first: np.ndarray, length: np.ndarray) -> tuple[np.ndarray, ...]:
    total = 0
    for b in range(len(length)):
        total += length[b]
    block, replicate, chained = np.empty(total, np.int64), np.empty(total, np.int64), np.empty(total, np.bool_)
    at = 0
    for g in range(len(cuts) - 1):
        start, arms, count = cuts[g], cuts[g + 1] - cuts[g], length[cuts[g]]
        for arm in range(arms):
            for r in range(count):
                job = at + r * arms + arm
                block[job], replicate[job], chained[job] = start + arm, first[start] + r, arm % MAX_GROUP > 0
        at += arms * count
    return block, replicate, chained


@kernel
def _summarise(
    cuts: np.ndarray,
    first: np.ndarray,
    end: np.ndarray,
    edges: np.ndarray,
    next_edge: np.ndarray,
    returns: np.ndarray,
    steps: np.ndarray,
    rows: np.ndarray,
) -> None:
    """The rollouts are in the order of `Blocks.expand`: those of one block lie `arms` apart."""
    at = row = 0
    for g in range(len(cuts) - 1):
        b, arms = cuts[g], cuts[g + 1] - cuts[g]
        for arm in range(arms):
            replicate, edge, job = first[b], next_edge[b], at + arm
            while replicate < end[b]:
                n = min(edges[edge], end[b]) - replicate
                total, squares, taken = 0.0, 0.0, 0
                for r in range(n):
                    total += returns[job + r * arms]
                    taken += steps[job + r * arms]
                mean = total / n
                for r in range(n):
                    squares += (returns[job + r * arms] - mean) ** 2
                rows[row, 0], rows[row, 1], rows[row, 2], rows[row, 3] = n, total, squares, taken
                replicate += n
                job += n * arms
                edge += 1
                row += 1
        at += arms * (end[b] - first[b])
