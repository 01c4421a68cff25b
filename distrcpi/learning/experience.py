"""What rollouts have shown about the values of states, in the form that a critic learns from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from distrcpi.learning.members import member_numbers
from distrcpi.rollouts.successors import Successors

_ROOTS = 256  # all rollout states are used up to this many, and a quarter of any more


class Experience(NamedTuple):
    """States with a return from each, two by two. Arrays are (couples, 2, ...)."""

    features: np.ndarray
    returns: np.ndarray
    paired: np.ndarray
    """Whether the two returns of a couple share their noise, so that their difference tells more than either."""

    @staticmethod
    def joined(parts: Sequence[Experience]) -> Experience:
        return Experience(*map(np.concatenate, zip(*parts, strict=True)))

    def centred(self, parameter_features: slice) -> Experience:
        """For relative values. The returns' mean is taken off, which stands for the gain of their steps.

        Each member of a family has a gain of its own. These features tell the members apart.
        """
        features, returns = self.one_by_one()
        parameters = features[:, parameter_features]
        if not parameters.size:
            return self._replace(returns=self.returns - self.returns.mean())
        member = member_numbers(parameters)
        means = np.bincount(member, returns) / np.bincount(member)
        return self._replace(returns=(returns - means[member]).reshape(self.returns.shape))

    def one_by_one(self) -> tuple[np.ndarray, np.ndarray]:
        """(states, features), and their returns."""
        return self.features.reshape(-1, self.features.shape[2]), self.returns.ravel()


class Roots(NamedTuple):
    """The rollout states, with the estimated value of following the policy from each."""

    features: np.ndarray
    returns: np.ndarray

    def as_experience(self) -> Experience:
        return _two_by_two(self.features, self.returns)


def experience_of(
    roots: Roots, parts: Sequence[Successors], rng: np.random.Generator, *, paired: bool, relative: bool
) -> Experience:
    """Successors are what a critic must tell apart. The roots add states that nothing leads to, such as the start.

    Where values are `relative`, the roots are left out: they have the gain of one step more, and no start is special.
    """
    features, returns, exists = map(np.concatenate, zip(*parts, strict=True))
    if relative and exists.any():
        roots = Roots(roots.features[:0], roots.returns[:0])
    both_exist = exists.all(axis=1)
    is_couple = both_exist & (features[:, 0] != features[:, 1]).any(axis=1)
    is_single = exists & ~is_couple[:, None]
    is_single[both_exist, 1] = False
    some = rng.permutation(len(roots.returns))[: max(_ROOTS, len(roots.returns) // 4)]
    singles = _two_by_two(
        np.concatenate([features[is_single], roots.features[some]]),
        np.concatenate([returns[is_single], roots.returns[some]]),
    )
    couples = Experience(features[is_couple], returns[is_couple], np.full(is_couple.sum(), paired))
    return Experience.joined([couples, singles])


def _two_by_two(features: np.ndarray, returns: np.ndarray) -> Experience:
    """An odd one out is joined by the first."""
    places = np.arange(len(returns) + len(returns) % 2).reshape(-1, 2) % max(len(returns), 1)
    return Experience(features[places], returns[places], np.zeros(len(places), bool))
