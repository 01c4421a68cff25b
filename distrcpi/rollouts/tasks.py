"""A worker's part in estimating Q values: run some blocks of rollouts, and give back their returns."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from distrcpi.core.errors import SimulatorError
from distrcpi.core.keys import derive, key_of
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.rollouts.blocks import Blocks, Expansion
from distrcpi.rollouts.engine import Rollouts, engine_for
from distrcpi.rollouts.summaries import Returns, Summaries, in_block_order, joined, summarise

_AT_ONCE = 2**15  # rollouts


class RolloutSettings(NamedTuple):
    """What, besides the model and the policy, makes a rollout's return."""

    seed: int
    iteration: int
    horizon: int
    paired: bool


class BlockTask(NamedTuple):
    settings: RolloutSettings
    blocks: Blocks
    state_numbers: np.ndarray
    """Those that the blocks name, sorted."""
    states: np.ndarray
    """The states with these numbers."""


def summarise_task(model: Model, policy: Policy, task: BlockTask) -> Summaries:
    return joined(
        summarise(blocks, _run(model, policy, task, blocks, blocks.expand()), task.settings.paired)
        for blocks in _portions(task.blocks)
    )


def list_task(model: Model, policy: Policy, task: BlockTask) -> Returns:
    """Every return, block by block."""
    portions = []
    for blocks in _portions(task.blocks):
        expansion = blocks.expand()
        portions.append(in_block_order(blocks, expansion, _run(model, policy, task, blocks, expansion)))
    return joined(portions)


def _run(model: Model, policy: Policy, task: BlockTask, blocks: Blocks, expansion: Expansion) -> Returns:
    settings = task.settings
    keys = derive(key_of(settings.seed, "rollouts", settings.iteration), blocks.state)
    if not settings.paired:
        keys = derive(keys, blocks.action)
    places = np.searchsorted(task.state_numbers, blocks.state)
    rollouts = Rollouts(
        states=task.states[places[0] : places[-1] + 1],
        origin=(places - places[0])[expansion.block],
        key=derive(keys[expansion.block], expansion.replicate),
        horizon=settings.horizon,
        discount=model.objective.discount,
        action=blocks.action[expansion.block],
        chained=expansion.chained if settings.paired else None,
    )
    try:
        results = engine_for(model, policy).run(rollouts)
    except SimulatorError as error:
        error.args = (f"{error} (seed {settings.seed})",)
        raise
    return Returns(results.returns, results.steps)


def _portions(blocks: Blocks) -> Iterator[Blocks]:
    place, rollouts_before = blocks.cuts()
    start = 0
    while start < len(place) - 1:
        last_that_fits = int(np.searchsorted(rollouts_before, rollouts_before[start] + _AT_ONCE, "right")) - 1
        stop = max(last_that_fits, start + 1)
        yield blocks.part(place[start], place[stop])
        start = stop
