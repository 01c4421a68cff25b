"""Where rollout states come from."""

import numpy as np

from distrcpi.policies.rules import RandomRule, Rule
from distrcpi.rollouts.episodes import Episodes, visit
from distrcpi.training.dispatch import Dispatcher

EXPLORATION = 0.2
"""The share of actions taken at random while collecting states for training."""


def visited_states(work: Dispatcher, rule: Rule, n: int, key: int, episode_length: float) -> np.ndarray:
    """n states that the rule visits, about one for every eight steps of an episode."""
    visits = int(np.clip(min(episode_length / 8, n / 32), 1, 32))
    return work.episodes(visit, rule, Episodes(key, 0, -(-n // visits), work.model.discount, visits))[:n]


def exploring(rule: Rule) -> Rule:
    return RandomRule(rule, EXPLORATION) if rule.deterministic else rule


def distinct(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Repeated integer states merged, and how often each occurred."""
    if states.dtype.kind != "i":
        return states, np.ones(len(states))
    unique, counts = np.unique(states, axis=0, return_counts=True)
    return unique, counts.astype(float)
