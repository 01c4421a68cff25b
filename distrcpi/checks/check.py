"""`check`: a long trial of a simulator, and a measure of its speed."""

import math
import time
from dataclasses import dataclass

from distrcpi.checks.trial import Trial, after_trial, with_random
from distrcpi.executors.base import InProcess
from distrcpi.executors.shipping import pack
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.policies.loading import as_policy
from distrcpi.rollouts.engine import engine_for
from distrcpi.rollouts.episodes import Episodes, Span, player_for
from distrcpi.simulators.loading import ModelLike, as_model

_THOROUGH_TRIAL = Trial(steps=5000)
_TIMED_STEPS = 1000  # of an episode
_TIMED_SECONDS = 0.1


@dataclass(frozen=True)
class Checked:
    """What `check` found out about a simulator that passed."""

    name: str
    actions: int
    """The number of actions."""
    features: int
    """The number of features."""
    compiled: bool
    """Whether all of its functions compile."""
    steps_per_second: float
    """On one core, under the starting policy. A network as the policy is slower."""

    def __str__(self) -> str:
        how = "compiles" if self.compiled else "runs as plain Python, in whole or in part"
        rounded_speed = float(f"{self.steps_per_second:.2g}")
        return (
            f"{self.name} passes: {self.actions:,} actions, {self.features:,} features. It {how}, at about "
            f"{rounded_speed:,.0f} steps a second on one core under its starting policy."
        )


def check(simulator: ModelLike) -> Checked:
    """Look for faults in a simulator, and measure its speed.

    Args:
        simulator: As for `train`.

    Raises:
        SimulatorError: For a bad index, randomness that is not from `rng`, NaN, an empty mask or an unsound copy.

    Example:
        >>> distrcpi.check("mountain-car").compiled
        True
    """
    model = as_model(simulator)
    start = as_policy(None, model)
    model = after_trial(model, InProcess(), with_random(start), _THOROUGH_TRIAL)
    pack(model)  # which raises if it cannot be sent to workers
    spaces = model.spaces
    actions = math.prod(spaces.parts or [spaces.n_actions])
    return Checked(
        model.name, actions, spaces.n_features - len(spaces.parts), _all_compiles(model, start), _speed(model, start)
    )


def _all_compiles(model: Model, policy: Policy) -> bool:
    return model.compiles and engine_for(model, policy).loop.compiled


def _speed(model: Model, policy: Policy) -> float:
    play = player_for(model.objective)
    episodes = Episodes(key=0, first=0, size=2, span=Span(2, min(model.objective.max_steps, _TIMED_STEPS)))
    play(model, policy, episodes)  # so that compiling is not timed
    while True:
        started = time.perf_counter()
        steps = play(model, policy, episodes)["steps"].sum()
        seconds = time.perf_counter() - started
        if seconds > _TIMED_SECONDS:
            return float(steps / seconds)
        episodes = episodes._replace(size=4 * episodes.size)
