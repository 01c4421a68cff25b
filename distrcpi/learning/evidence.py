"""What rollouts have shown about a set of states, in the form that labelling needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from distrcpi.allocators.tally import Comparison
from distrcpi.estimation.estimates import QEstimates, smallest_positive
from distrcpi.estimation.states import copies_of
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.policies.calling import actions_in

_MOST_STATES = 50_000
_MOST_PAIRS = 2_000_000
_TIED_PRIORITY = 0.1  # of a state where all actions tie, when states are left out


@dataclass(frozen=True, eq=False)
class Evidence:
    """Two-dimensional arrays, apart from the features, are (states, actions)."""

    features: np.ndarray
    actions: np.ndarray
    """Which action each entry is about."""
    shortfall: np.ndarray
    """How far each action is behind the recommended one: 0 for a tie, and infinite if it was not tried.

    It is negative for an action that is estimated higher, but that the allocator had left behind.
    """
    regret_stderr: np.ndarray
    """Of that."""
    count: np.ndarray
    current: np.ndarray
    """The action of the policy that was rolled out, or -1 if that is random."""
    weight: np.ndarray
    informative: np.ndarray
    """Marks the states where some action was worse than another."""
    pair_features: np.ndarray | None = None
    """(states, actions, features), if the model has any."""

    @staticmethod
    def joined(parts: Sequence[Evidence]) -> Evidence:
        arrays = [part.arrays() for part in parts]
        return Evidence(**{name: np.concatenate([each[name] for each in arrays]) for name in arrays[0]})

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: values for name, values in vars(self).items() if values is not None}

    def of_states(self, index: np.ndarray) -> Evidence:
        if index.dtype == bool and index.all():
            return self
        return Evidence(**{name: values[index] for name, values in self.arrays().items()})

    @property
    def tried(self) -> np.ndarray:
        return np.isfinite(self.shortfall)

    @property
    def keeps(self) -> np.ndarray:
        """Marks the current action where it is not behind the best."""
        return (self.actions == self.current[:, None]) & (self.shortfall <= 0)

    def runners_up(self) -> Comparison:
        """The smallest positive regret of each state that has one."""
        gap = smallest_positive(self.shortfall)
        states = np.flatnonzero(gap < np.inf)
        if not len(states):
            return Comparison(np.ones(1), np.zeros(1))
        runner_up = (self.shortfall == gap[:, None]).argmax(axis=1)
        return Comparison(gap[states], self.regret_stderr[states, runner_up[states]])

    def noise(self) -> float:
        """The size of their errors relative to the true regrets; infinite if most are unknown or explain all."""
        gap, stderr = self.runners_up()
        known = np.isfinite(stderr)
        noise = np.square(stderr[known]).sum()
        signal = np.square(gap[known]).sum() - noise  # an estimate's mean square includes its variance
        if known.mean() <= 0.5 or signal <= 0:
            return np.inf
        return float(np.sqrt(noise / signal))

    def capped(self, rng: np.random.Generator) -> Evidence:
        """At most as many states as a learner should see, by priority sampling (Duffield, Lund and Thorup 2007)."""
        most = max(min(_MOST_STATES, _MOST_PAIRS // self.actions.shape[1]), 1000)
        if len(self.weight) <= most:
            return self
        interest = np.where(self.informative, 1, _TIED_PRIORITY)
        priority = self.weight * interest / (1 - rng.random(len(self.weight)))
        order = np.argsort(-priority)
        kept = np.sort(order[:most])
        least_weight = priority[order[most]] / interest[kept]
        return replace(self.of_states(kept), weight=np.maximum(self.weight[kept], least_weight))

    def cover(self, rng: np.random.Generator) -> np.ndarray:
        """A small set of actions that holds a best one for every state, so that duplicates cost no outputs."""
        wanted = np.where(self.informative[:, None], self.shortfall == 0, self.keeps)
        state, place = np.nonzero(wanted)
        actions, which = np.unique(self.actions[state, place], return_inverse=True)
        tie_breaker = rng.random(len(actions))
        chosen = np.zeros(len(actions), bool)
        chosen[which[wanted.sum(axis=1)[state] == 1]] = True  # each of these is some state's only best
        while (uncovered := ~np.isin(state, state[chosen[which]])).any():
            state = state[uncovered]
            which = which[uncovered]
            chosen[(np.bincount(which, minlength=len(actions)) + tie_breaker).argmax()] = True
        return actions[chosen]

    def narrowed(self, actions: np.ndarray) -> Evidence:
        """With the same sorted `actions` in every state."""
        state, old_place = np.nonzero(np.isin(self.actions, actions) & self.tried)
        new_place = np.searchsorted(actions, self.actions[state, old_place])
        shape = len(self.weight), len(actions)

        def moved(values: np.ndarray, missing: float) -> np.ndarray:
            result = np.full(shape, missing, values.dtype)
            result[state, new_place] = values[state, old_place]
            return result

        return replace(
            self,
            actions=np.broadcast_to(actions, shape),
            shortfall=moved(self.shortfall, np.inf),
            regret_stderr=moved(self.regret_stderr, np.inf),
            count=moved(self.count, 0),
        )


def evidence_of(model: Model, policy: Policy, estimates: QEstimates) -> Evidence:
    """From the estimates of that policy's Q values."""
    states = estimates.states
    return Evidence(
        features=model.features(states),
        actions=estimates.actions,
        shortfall=estimates.shortfall,
        regret_stderr=estimates.regret_stderr,
        count=estimates.count,
        current=actions_in(model, policy, states) if policy.deterministic else np.full(len(states), -1),
        # A state drawn n times matters n times as much, but its label is no surer, so its weight lies in between.
        # Copies that were rolled out apart share that weight, or their noise would drown the rarer states.
        weight=np.sqrt(estimates.weight / copies_of(states)),
        informative=np.asarray(estimates.behind.any(axis=1)),
        pair_features=model.pair_features(states, estimates.actions) if model.spaces.n_pair_features else None,
    )
