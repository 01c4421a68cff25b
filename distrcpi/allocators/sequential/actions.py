"""Action rules, which pick the action of a state's next rollout.

With K actions, n rollouts for the state, means m and counts T, the UCB-E family picks argmax m + √(a/T).
"""

import math

import numpy as np

from distrcpi.allocators.elimination import kinds_of_state, rejects_lengths
from distrcpi.allocators.sequential.running import RunningTally
from distrcpi.allocators.tally import Tally


class ActionRule:
    first_rollouts = 1
    """`pick` is called only once every action of the state has had so many."""
    tries_all_in_a_turn = False

    def __init__(self, running: RunningTally) -> None:
        self.running = running

    def refresh(self) -> None:
        """Update what depends on all states."""

    def pick(self, s: int) -> int:
        raise NotImplementedError

    def upper_confidence_choice(self, s: int, exploration: float) -> int:
        running = self.running
        span = running.own_range(s)
        mean = running.mean[s]
        inverse_root = running.inverse_root[s]
        tie_breaker = running.tie_breaker[s]
        width = math.sqrt(exploration)
        for a in range(len(mean)):
            running.index[a] = mean[a] + span * (width * inverse_root[a] + tie_breaker[a])
        return running.largest_index()


class EveryAction(ActionRule):
    tries_all_in_a_turn = True

    def pick(self, s: int) -> int:
        return self.running.least_tried(s)


class KnownHardness(ActionRule):
    """UCB-E: a = s(n − K)/H (Audibert, Bubeck and Munos 2010)."""

    def __init__(self, running: RunningTally, tally: Tally, hardness: np.ndarray, scale: float) -> None:
        super().__init__(running)
        self.exploration = scale * np.maximum(tally.shares() - running.n_allowed, 0) / hardness

    def pick(self, s: int) -> int:
        return self.upper_confidence_choice(s, self.exploration[s])


class PhasedHardness(ActionRule):
    """Adaptive UCB-E: H is K at first, and in phase k the largest i/Δ²₍ᵢ₎ among the k largest gaps.

    Phases are those of Successive Rejects. A gap counts as at least 1/√n, which n rollouts cannot resolve.
    """

    def __init__(self, running: RunningTally, tally: Tally, scale: float) -> None:
        super().__init__(running)
        self.shares = tally.shares()
        self.scale = scale
        kinds, self.kind = kinds_of_state(tally)
        self.phase_ends = np.full((len(kinds), running.n_allowed.max()), np.iinfo(np.int64).max)
        for ends, (n_actions, n) in zip(self.phase_ends, kinds, strict=True):
            lengths = rejects_lengths(n_actions, n)
            ends[: n_actions - 1] = np.cumsum(lengths) + np.arange(n_actions - 1, 0, -1) * lengths
        self.phase = np.zeros(len(self.shares), np.int64)
        self.hardness = running.n_allowed.astype(float)

    def pick(self, s: int) -> int:
        before = self.phase[s]
        while self.running.state_count[s] >= self.phase_ends[self.kind[s], self.phase[s]]:
            self.phase[s] += 1
        if self.phase[s] > before:
            self.hardness[s] = self.estimate(s)
        exploration = self.scale * (self.shares[s] - self.running.n_allowed[s]) / self.hardness[s]
        return self.upper_confidence_choice(s, exploration)

    def estimate(self, s: int) -> float:
        mean = np.sort(self.running.mean[s])
        n_actions = self.running.n_allowed[s]
        span = self.running.own_range(s)
        smallest_gap = 1 / math.sqrt(self.shares[s])
        hardness = 0.0
        for rank in range(n_actions - self.phase[s] + 1, n_actions + 1):
            gap = max((mean[-1] - mean[-rank]) / span, smallest_gap)
            hardness = max(hardness, rank / gap**2)
        return hardness


class OnlineHardness(ActionRule):
    """Any-time Adaptive UCB-E: a = s·t/Ĥ after t rollouts, where Ĥ = Σ (Δ̂ + √(1/2T))⁻² is renewed every K of them."""

    def __init__(self, running: RunningTally, scale: float = 1.0) -> None:
        super().__init__(running)
        self.scale = scale
        self.hardness = np.zeros(len(running.n_allowed))

    def pick(self, s: int) -> int:
        count = self.running.state_count[s]
        n_actions = self.running.n_allowed[s]
        if count % n_actions == 0 or self.hardness[s] == 0:
            self.hardness[s] = self.estimate(s)
        return self.upper_confidence_choice(s, self.scale * (count + 1 - n_actions) / self.hardness[s])

    def estimate(self, s: int) -> float:
        running = self.running
        best, second = running.leaders(s)
        mean = running.mean[s]
        hardness = 0.0
        for a in range(len(mean)):
            gap = _gap(mean, a, best, second) / running.own_range(s)
            hardness += 1 / (gap + running.inverse_root[s, a] * math.sqrt(0.5)) ** 2
        return max(hardness, 1e-9)


class GapIndex(ActionRule):
    """GapE (Gabillon et al. 2011): the largest −Δ̂ + √(a/T), with a = ηn/H over all pairs. Also a state selector.

    A `hardness` of 0 is estimated.
    """

    def __init__(self, running: RunningTally, limit: int, eta: float, hardness: float) -> None:
        super().__init__(running)
        self.estimates_hardness = hardness == 0
        self.scaled_budget = eta * limit
        self.exploration = np.array([self.scaled_budget / (hardness or 1.0)])
        self.chosen = np.zeros(len(running.n_allowed), np.int64)
        self.chosen_at = np.full(len(running.n_allowed), -1)
        """The state's count when its action was chosen."""

    def bonus(self, s: int, a: int, width: float, unit: float) -> float:
        """`width` is √a, and `unit` one over the range of the returns."""
        return width * self.running.inverse_root[s, a]

    def hardness_of_pair(self, s: int, a: int, gap: float, unit: float) -> float:
        return 1 / (gap * gap)

    def refresh(self) -> None:
        self.chosen_at[:] = -1
        if self.estimates_hardness:
            hardness = 0.0
            for s in range(len(self.chosen)):
                n_actions = self.running.n_allowed[s]
                if n_actions > 1 and self.running.state_count[s] >= self.first_rollouts * n_actions:
                    hardness += self.hardness_of_state(s)
            self.exploration[0] = self.scaled_budget / max(hardness, 1e-9)

    def hardness_of_state(self, s: int) -> float:
        running = self.running
        best, second = running.leaders(s)
        unit = 1 / running.whole_range()
        mean = running.mean[s]
        hardness = 0.0
        for a in range(len(mean)):
            gap = _gap(mean, a, best, second) * unit + running.inverse_root[s, a] * math.sqrt(0.5)
            hardness += self.hardness_of_pair(s, a, gap, unit)
        return hardness

    def priority(self, s: int) -> float:
        running = self.running
        best, second = running.leaders(s)
        unit = 1 / running.whole_range()
        width = math.sqrt(self.exploration[0])
        mean = running.mean[s]
        tie_breaker = running.tie_breaker[s]
        for a in range(len(mean)):
            running.index[a] = self.bonus(s, a, width, unit) + tie_breaker[a] - _gap(mean, a, best, second) * unit
        self.chosen[s] = running.largest_index()
        self.chosen_at[s] = running.state_count[s]
        return running.index[self.chosen[s]]

    def pick(self, s: int) -> int:
        if self.chosen_at[s] != self.running.state_count[s]:
            self.priority(s)
        return self.chosen[s]


class VarianceGapIndex(GapIndex):
    """GapE-V: the bonus is √(2a·var/T) + 7a/(3(T − 1))."""

    first_rollouts = 2

    def bonus(self, s: int, a: int, width: float, unit: float) -> float:
        running = self.running
        per_dof = 1 / max(running.count[s, a] - 1, 1)
        deviation = math.sqrt(2 * running.squares[s, a] * per_dof)
        return width * running.inverse_root[s, a] * deviation * unit + 7 / 3 * self.exploration[0] * per_dof

    def hardness_of_pair(self, s: int, a: int, gap: float, unit: float) -> float:
        if not self.running.allowed[s, a]:
            return 0.0
        dof = self.running.count[s, a] - 1
        deviation = max(math.sqrt(self.running.squares[s, a] / dof) * unit - math.sqrt(2 / dof), 0.0)
        return ((deviation + math.sqrt(deviation * deviation + 16 / 3 * gap)) / gap) ** 2


def _gap(mean: np.ndarray, a: int, best: int, second: float) -> float:
    """Δ̂: how far an action is behind the best, or the best ahead of the second."""
    return abs(mean[best] - (second if a == best else mean[a]))
