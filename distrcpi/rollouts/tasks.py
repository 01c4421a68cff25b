"""A worker's part in estimating Q values: run some blocks of rollouts, and give back their returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from distrcpi.core.errors import SimulatorError
from distrcpi.core.keys import derive, key_of, keys_after, stratified
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.policies.calling import completed
from distrcpi.policies.critic import Critic
from distrcpi.rollouts.blocks import Blocks, Expansion
from distrcpi.rollouts.engine import RolloutResults, Rollouts, engine_for
from distrcpi.rollouts.successors import Successors, rollouts_to_watch, telling_replicates
from distrcpi.rollouts.summaries import Returns, Summaries, in_block_order, joined, summarise

_AT_ONCE = 2**15  # rollouts
_LEAST_WEIGHT = 1e-9  # of a successor; below it, its return is lost in rounding


class RolloutSettings(NamedTuple):
    """What, besides the model, the policy and the critic, makes a rollout's return."""

    seed: int
    stream: int
    """Estimates of one seed are independent if this differs."""
    horizon: int
    paired: bool
    stratified: bool = False
    """Whether the replicates' first draws are spread evenly. Their standard errors then err on the high side."""
    wants_successors: bool = False
    """For a critic to learn from."""
    time_price: float = 0.0
    """As for `Rollouts`."""
    continuation: int = 0
    """If not 0, the successors' returns come from rollouts of their own, of so many steps."""


class BlockTask(NamedTuple):
    settings: RolloutSettings
    blocks: Blocks
    state_numbers: np.ndarray
    """Those that the blocks name, sorted."""
    states: np.ndarray
    """The states with these numbers."""


@dataclass
class Byproducts:
    """What rollouts give besides their returns."""

    successors: list[Successors] = field(default_factory=list)
    steps_run: int = 0


def summarise_task(
    model: Model, policy: Policy, critic: Critic | None, task: BlockTask
) -> tuple[Summaries, Byproducts]:
    runner = _Runner(model, policy, critic, task)
    paired = task.settings.paired
    parts = [summarise(blocks, runner.run(blocks, blocks.expand()), paired) for blocks in _portions(task.blocks)]
    return joined(parts), runner.byproducts


def list_task(model: Model, policy: Policy, critic: Critic | None, task: BlockTask) -> tuple[Returns, Byproducts]:
    """Every return, block by block."""
    runner = _Runner(model, policy, critic, task)
    parts = []
    for blocks in _portions(task.blocks):
        expansion = blocks.expand()
        parts.append(in_block_order(blocks, expansion, runner.run(blocks, expansion)))
    return joined(parts), runner.byproducts


class _Runner:
    def __init__(self, model: Model, policy: Policy, critic: Critic | None, task: BlockTask) -> None:
        self.model = model
        self.policy = policy
        self.task = task
        self.engine = engine_for(model, policy, critic, watches=task.settings.wants_successors)
        self.key = key_of(task.settings.seed, "rollouts", task.settings.stream)
        self.byproducts = Byproducts()

    def run(self, blocks: Blocks, expansion: Expansion) -> Returns:
        settings = self.task.settings
        rollouts = self._rollouts(blocks, expansion)
        if settings.wants_successors:
            rollouts = rollouts._replace(watched=rollouts_to_watch(blocks, self.key))
        try:
            results = self.engine.run(rollouts)
        except SimulatorError as error:
            error.args = (f"{error} (seed {settings.seed})",)
            raise
        self.byproducts.steps_run += results.steps_run
        if len(rollouts.watched):
            self.byproducts.successors.append(self._successors(rollouts, results))
        return Returns(results.returns, results.steps)

    def _rollouts(self, blocks: Blocks, expansion: Expansion) -> Rollouts:
        settings = self.task.settings
        keys = derive(self.key, blocks.state)
        if not settings.paired:
            keys = derive(keys, blocks.action)
        key_of_replicate = stratified if settings.stratified else derive
        places = np.searchsorted(self.task.state_numbers, blocks.state)
        states, origin, action = self.task.states[places[0] : places[-1] + 1], places - places[0], blocks.action
        if settings.continuation and self.policy.deterministic:  # once for all the replicates
            states, action = completed(self.model, self.policy, states[origin], action)
            origin = np.arange(len(states))
        return Rollouts(
            states=states,
            origin=origin[expansion.block],
            key=key_of_replicate(keys[expansion.block], expansion.replicate),
            horizon=settings.horizon,
            discount=self.model.objective.discount,
            action=action[expansion.block],
            chained=expansion.chained if settings.paired else None,
            time_price=settings.time_price,
        )

    def _successors(self, rollouts: Rollouts, results: RolloutResults) -> Successors:
        first_step = results.first_step
        alike = telling_replicates(first_step.rows)
        chosen = np.arange(len(alike)), alike.argmax(axis=1)
        reward = first_step.reward
        weight: float | np.ndarray = rollouts.discount
        if self.model.spaces.timed:
            reward = reward - rollouts.time_price * first_step.elapsed
            weight = rollouts.discount**first_step.elapsed
        counted = alike[:, :, None] & ~first_step.done & (weight > _LEAST_WEIGHT)
        count = counted.sum(axis=1)
        exists = count > 0
        exists[:, 1] &= rollouts.watched[:, 0, 1] != rollouts.watched[:, 0, 0]
        features = np.zeros((*exists.shape, self.model.spaces.n_features))
        rows = first_step.rows[chosen][exists]
        features[exists] = self.model.features_of_rows(rows)
        if self.task.settings.continuation:
            return Successors(features, self._continued(rows, exists, rollouts.key[rollouts.watched[:, 0, 0]]), exists)
        later_returns = (results.returns[rollouts.watched] - reward) / np.maximum(weight, _LEAST_WEIGHT)
        return Successors(features, (later_returns * counted).sum(axis=1) / np.maximum(count, 1), exists)

    def _continued(self, rows: np.ndarray, exists: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """The return of a rollout from each successor that exists. The two of a state are paired."""
        settings = self.task.settings
        state, side = np.nonzero(exists)
        rollouts = Rollouts(
            states=self.model.dynamics.from_rows(rows),
            origin=np.arange(len(rows)),
            key=keys_after(keys[state], 1),
            horizon=settings.continuation,
            discount=self.model.objective.discount,
            chained=(side == 1) & exists[state, 0],
            time_price=settings.time_price,
        )
        results = self.engine.run(rollouts)
        self.byproducts.steps_run += results.steps_run
        returns = np.zeros(exists.shape)
        returns[exists] = results.returns
        return returns


def _portions(blocks: Blocks) -> Iterator[Blocks]:
    place, rollouts_before = blocks.cuts()
    start = 0
    while start < len(place) - 1:
        last_that_fits = int(np.searchsorted(rollouts_before, rollouts_before[start] + _AT_ONCE, "right")) - 1
        stop = max(last_that_fits, start + 1)
        yield blocks.part(place[start], place[stop])
        start = stop
