"""What rollouts have shown about a set of states, in the form that labelling needs."""

from dataclasses import dataclass, fields, replace

import numpy as np

MAX_STATES, MAX_PAIRS = 50_000, 2_000_000


@dataclass(frozen=True, eq=False)
class Evidence:
    """Two-dimensional arrays are (states, columns)."""

    features: np.ndarray
    actions: np.ndarray
    """The action of each column."""
    regret: np.ndarray
    """How far each action is behind the allocator's choice: 0 for a tie, and infinite if it was not tried.

    It is negative for an action that is estimated above the choice, but that the allocator had left behind.
    """
    error: np.ndarray
    """The standard error of that."""
    count: np.ndarray
    current: np.ndarray
    """What the rolled-out policy does there, or -1 if it is random."""
    weight: np.ndarray
    informative: np.ndarray
    """Marks the states where some action was worse than another."""

    def rows(self, index: np.ndarray) -> "Evidence":
        return Evidence(*(getattr(self, field.name)[index] for field in fields(self)))

    @property
    def keeps(self) -> np.ndarray:
        """Marks the current action where it is not behind the best."""
        return (self.actions == self.current[:, None]) & (self.regret <= 0)

    def runners_up(self) -> tuple[np.ndarray, np.ndarray]:
        """The smallest positive regret of each state that has one, and its standard error."""
        behind = np.where(self.regret > 0, self.regret, np.inf)
        rows = np.flatnonzero(behind.min(axis=1) < np.inf)
        closest = rows, behind[rows].argmin(axis=1)
        return (behind[closest], self.error[closest]) if len(rows) else (np.ones(1), np.zeros(1))

    def noise(self) -> float:
        """The size of those errors relative to the true regrets; infinite if most are unknown or explain all."""
        gaps, errors = self.runners_up()
        known = np.isfinite(errors)
        noise = np.square(errors[known]).sum()
        signal = np.square(gaps[known]).sum() - noise  # an estimate's mean square includes its variance
        if known.mean() <= 0.5 or signal <= 0:
            return np.inf
        return float(np.sqrt(noise / signal))

    def capped(self, rng: np.random.Generator) -> "Evidence":
        """At most as many states as a learner should see, by priority sampling (Duffield, Lund and Thorup 2007)."""
        most = max(min(MAX_STATES, MAX_PAIRS // self.actions.shape[1]), 1000)
        if len(self.weight) <= most:
            return self
        priority = self.weight * np.where(self.informative, 1, 0.1) / (1 - rng.random(len(self.weight)))
        order = np.argsort(-priority)
        kept = self.rows(np.sort(order[:most]))
        floor = priority[order[most]] / np.where(kept.informative, 1, 0.1)
        return replace(kept, weight=np.maximum(kept.weight, floor))

    def cover(self, rng: np.random.Generator) -> np.ndarray:
        """A small set of actions that holds a best one for every state, so that duplicates cost no outputs."""
        wanted = np.where(self.informative[:, None], self.regret == 0, self.keeps)
        state, column = np.nonzero(wanted)
        names, action = np.unique(self.actions[state, column], return_inverse=True)
        luck, chosen = rng.random(len(names)), np.zeros(len(names), bool)
        chosen[action[wanted.sum(axis=1)[state] == 1]] = True
        while (open_ := ~np.isin(state, state[chosen[action]])).any():
            state, action = state[open_], action[open_]
            chosen[(np.bincount(action, minlength=len(names)) + luck).argmax()] = True
        return names[chosen]

    def narrowed(self, classes: np.ndarray) -> "Evidence":
        """With one column for each of the sorted `classes`."""
        state, column = np.nonzero(np.isin(self.actions, classes) & np.isfinite(self.regret))
        place, shape = np.searchsorted(classes, self.actions[state, column]), (len(self.weight), len(classes))

        def moved(values: np.ndarray, missing: float) -> np.ndarray:
            result = np.full(shape, missing, values.dtype)
            result[state, place] = values[state, column]
            return result

        tables = moved(self.regret, np.inf), moved(self.error, np.inf), moved(self.count, 0)
        return Evidence(
            self.features, np.broadcast_to(classes, shape), *tables, self.current, self.weight, self.informative
        )


def pooled(parts: list[Evidence]) -> Evidence:
    return Evidence(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Evidence)))
