"""How much simulation an evaluation may use. There is one preset for compiled models, and one for plain Python."""

from typing import NamedTuple

import numpy as np

from distrcpi.models.model import Model
from distrcpi.policies import cache

_MOST_EPISODES = 20_000


class EpisodeCount(NamedTuple):
    """As many episodes as `steps` pay for, within limits."""

    least: int
    most: int
    steps: float = 0.0

    @staticmethod
    def exactly(episodes: int) -> EpisodeCount:
        return EpisodeCount(episodes, episodes)

    def at(self, length: float) -> int:
        return int(np.clip(self.steps / length, self.least, self.most))

    def doubled(self) -> EpisodeCount:
        return EpisodeCount(2 * self.least, 2 * self.most, 2 * self.steps)


class Probing(NamedTuple):
    """The episodes by which to find out how long an episode must be."""

    first_episodes: int
    """Of episodes that might never end."""
    few: int
    """To look for a drift in."""
    enough: int
    """To look in before a length is accepted."""
    far_episodes: int
    """Far longer ones, to compare with."""
    far_steps: int


_THOROUGH = Probing(first_episodes=32, few=32, enough=100, far_episodes=8, far_steps=64_000)
_SPARING = Probing(first_episodes=2, few=20, enough=20, far_episodes=2, far_steps=16_000)


class Allowance(NamedTuple):
    steps: float
    """An evaluation takes a share of these."""
    step_weight: float
    """How many of those one of the model's own steps counts for."""
    longest_episode: int
    probing: Probing

    def episodes(self, share: float, least: int = 20) -> EpisodeCount:
        return EpisodeCount(least, _MOST_EPISODES, share * self.steps / self.step_weight)

    @property
    def default_episodes(self) -> EpisodeCount:
        return self.episodes(share=1 / 2, least=100)


def allowance_for(model: Model) -> Allowance:
    if not model.compiles:
        return Allowance(steps=4e4, step_weight=model.spaces.passes, longest_episode=64_000, probing=_SPARING)
    steps = 4e7 if model.spaces.integer_states else 4e6  # integer states repeat, so their decisions are cached
    weight = _step_weight(model)
    return Allowance(steps, weight, longest_episode=10**6, probing=_THOROUGH if weight == 1 else _SPARING)


def _step_weight(model: Model) -> float:
    """Above 1 where the state or the choice of action is very large."""
    spaces = model.spaces
    weight = max(1.0, (spaces.state_size + spaces.n_features) / 100, spaces.passes)
    if model.action_features is not None or (spaces.masked and not cache.can_hold(spaces)):
        return max(weight, spaces.n_actions / 500)
    return weight
