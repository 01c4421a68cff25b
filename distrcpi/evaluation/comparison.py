"""Which of two policies is better, on as many paired episodes as it takes to tell."""

import math
from typing import NamedTuple

import numpy as np

from distrcpi.evaluation.evaluator import Evaluator
from distrcpi.evaluation.presets import EpisodeCount
from distrcpi.evaluation.results import Sample
from distrcpi.evaluation.scores import Score
from distrcpi.policies.base import Policy

CLEAR = 3.0
"""Standard errors at which a gain counts as real."""
_FINEST = 5e-5  # the smallest relative gain that a comparison tries to make clear
_MOST_EPISODES = 2**20


class Gain(NamedTuple):
    """How much better one policy's score is than another's. It is infinite, with no error, if only one has a score."""

    mean: float = 0.0
    stderr: float = 0.0


def compare(
    evaluator: Evaluator, new: Policy, old: Policy, count: EpisodeCount, steps: float, span_index: int | None = None
) -> tuple[Gain, int]:
    """The new policy's gain, and the episodes used. They double in number while the call is close and `steps` last.

    With a `span_index`, all episodes have that span.
    """
    unit = evaluator.unit
    while True:
        if span_index is None:
            ours, theirs = evaluator.samples([new, old], count)
        else:
            ours, theirs = evaluator.samples_at(span_index, [new, old], count)
        played = len(ours.episodes)
        if ours.reason or theirs.reason:
            lead = _heading(ours) - _heading(theirs)
            if lead:
                return Gain(unit.sign * lead * math.inf), played
            # Both run off the same way, or one is still improving.
            span_index = 0 if _heading(ours) else evaluator.last_index
            continue
        difference = Score.of(unit.sign * (ours.scores(unit) - theirs.scores(unit)))
        gain = Gain(difference.mean, difference.stderr)
        can_double = 2 * played * ours.length <= steps and played < _MOST_EPISODES
        if _is_clear(gain, theirs.scores(unit).mean(), played) or not can_double:
            return gain, played
        count = count.doubled()


def _is_clear(gain: Gain, score: float, played: int) -> bool:
    """Whether the gain is beyond noise, or the noise too small to hide one that matters."""
    is_measured = gain.stderr > 0 or played * _FINEST >= 1  # else a rare difference may yet show
    finest = _FINEST * abs(score) if is_measured else 0.0
    return max(abs(gain.mean), finest) > CLEAR * gain.stderr


def _heading(sample: Sample) -> int:
    """1 or -1 if its score runs off to infinity, and else 0."""
    return int(np.sign(sample.diverges_to)) if math.isinf(sample.diverges_to) else 0
