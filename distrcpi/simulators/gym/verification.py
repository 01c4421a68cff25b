"""Refuse an environment whose copies, made mid-episode, do not behave as it does."""

import gymnasium
import numpy as np

from distrcpi.core.errors import SimulatorError
from distrcpi.core.keys import generator
from distrcpi.simulators.gym.copies import ADD_HOOKS
from distrcpi.simulators.gym.generators import GlobalDraw
from distrcpi.simulators.gym.simulator import EnvSimulator, Transition

_STEPS = 120
_STEPS_PER_COPY = 5


def verify_copies(simulator: EnvSimulator) -> None:
    """An environment that is seen to draw from the global generators has those seeded too, from then on."""
    try:
        _step_beside_copies(simulator)
    except GlobalDraw:
        simulator.copier.generators.seeds_globals = True
        _step_beside_copies(simulator)


def _step_beside_copies(simulator: EnvSimulator) -> None:
    copier = simulator.copier
    rng = generator("verify")
    with copier.generators.guarding_globals():
        env, transition = simulator.reset(1)
    copy = None
    for step, key in enumerate(rng.integers(2**63, size=_STEPS).tolist()):
        action = _random_action(simulator, transition.row, rng)
        with copier.generators.guarding_globals():
            if copy is None or step % _STEPS_PER_COPY == 0:
                copy = copier.open(copier.save(env))
            transition = simulator.step(env, action, key)
            of_copy = simulator.step(copy, action, key)
        if not _are_same(transition, of_copy):
            raise _differing_copy(simulator, env, copy)
        if transition.terminated or transition.truncated:
            with copier.generators.guarding_globals():
                env, transition = simulator.reset(key)
            copy = None


def _random_action(simulator: EnvSimulator, row: np.ndarray, rng: np.random.Generator) -> int | list[int]:
    n_features = simulator.observations.size
    parts = simulator.actions.parts
    by_part = np.split(simulator.mask_source.mask_in(row, n_features), np.cumsum(parts, dtype=int)[:-1])
    if not all(marks.any() for marks in by_part):
        raise SimulatorError(f"No action is allowed after the observation {row[:n_features]}.")
    chosen = [int(rng.choice(np.flatnonzero(marks))) for marks in by_part]
    return chosen if parts else chosen[0]


def _are_same(first: Transition, second: Transition) -> bool:
    first_row, *first_rest = first
    second_row, *second_rest = second
    return np.array_equal(first_row, second_row, equal_nan=True) and first_rest == second_rest


def _differing_copy(simulator: EnvSimulator, env: gymnasium.Env, copy: gymnasium.Env) -> SimulatorError:
    names = simulator.copier.differences(env, copy)
    where = f", in {', '.join(names)}" if names else ""
    return SimulatorError(
        f"A copy of {simulator.name} behaves differently from the original{where}. It "
        f"draws from something other than self.np_random, or keeps state that copying loses. {ADD_HOOKS}"
    )
