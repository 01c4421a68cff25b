"""The policy that scores each allowed action from its `pair_features`, and takes the best.

The pairs pass through in batches, so its memory does not grow with the number of actions.
"""

from dataclasses import dataclass
from functools import lru_cache, partial
from operator import attrgetter

import numpy as np

from distrcpi.compiler import Routine, bind, in_sequence
from distrcpi.compiler.columns import scratch, take
from distrcpi.compiler.simd import aligned
from distrcpi.core.errors import InputError
from distrcpi.models.lanes import WIDTH, Lanes
from distrcpi.models.model import Model
from distrcpi.models.pairs import Describe, Pairs
from distrcpi.policies import cache
from distrcpi.policies.base import Choosing, Policy
from distrcpi.policies.predictors.base import Predictor


@dataclass(frozen=True, eq=False)
class ScoringPolicy(Policy):
    predictor: Predictor
    """From a pair's features to one output."""

    def bind(self, model: Model, lanes: Lanes) -> Routine:
        if not model.spaces.n_pair_features:
            raise InputError(f"The policy scores actions by their pair_features, and {model.name} has none.")
        if lanes.repeating and cache.can_hold(model.spaces):
            return cache.cached(partial(self._decide, model), lanes, attrgetter("action"), self.predictor.reloads)
        return self._decide(model, lanes)

    def among(self, actions: np.ndarray) -> Policy:
        return _AmongSome(self.predictor, actions)

    def scored_actions(self, model: Model) -> np.ndarray:
        return np.arange(model.spaces.n_actions)

    def _decide(self, model: Model, lanes: Lanes) -> Routine:
        ranking = _Ranking(lanes.width, 1)
        take_first = model.dynamics.bind(_TakeFirst(model, lanes, ranking))
        return in_sequence(_ranker(model, self, lanes, ranking), take_first)


@dataclass(frozen=True, eq=False)
class _AmongSome(ScoringPolicy):
    actions: np.ndarray

    def scored_actions(self, model: Model) -> np.ndarray:
        return self.actions


def best_actions_in(model: Model, policy: ScoringPolicy, states: np.ndarray, count: int) -> np.ndarray:
    """(states, count), from the highest score down. It is -1 where fewer are allowed."""
    lanes, routine, ranking = _ranking(model, policy, count)
    actions = np.empty((len(states), count), np.int64)
    for part, n in lanes.chunks(states):
        routine.run(n)
        actions[part] = ranking.action[:n]
    return actions


class _Ranking:
    """The best few actions of each lane, from the highest score down. Of equal ones, the first is ahead."""

    def __init__(self, width: int, count: int) -> None:
        self.action = np.zeros((width, count), np.int64)
        self.score = np.zeros((width, count), np.float32)

    def enter(self, lane: int, action: int, score: float) -> None:
        place = self.action.shape[1]
        while place > 0 and (self.action[lane, place - 1] < 0 or score > self.score[lane, place - 1]):
            place -= 1
            if place + 1 < self.action.shape[1]:
                self.action[lane, place + 1] = self.action[lane, place]
                self.score[lane, place + 1] = self.score[lane, place]
            self.action[lane, place] = action
            self.score[lane, place] = score


@lru_cache(maxsize=2)
def _ranking(model: Model, policy: ScoringPolicy, count: int) -> tuple[Lanes, Routine, _Ranking]:
    lanes = model.spaces.lanes(WIDTH)
    ranking = _Ranking(WIDTH, count)
    return lanes, _ranker(model, policy, lanes, ranking), ranking


def _ranker(model: Model, policy: ScoringPolicy, lanes: Lanes, ranking: _Ranking) -> Routine:
    pairs = Pairs(model.spaces.n_pair_features)
    scores = aligned(1, WIDTH)
    describe = model.dynamics.bind(Describe(model.simulator, model.mask, lanes, pairs))
    score = policy.predictor.bind(pairs.features, scores)
    return bind(_Rank(policy.scored_actions(model), pairs, describe, score, scores, ranking))


class _Rank:
    def __init__(
        self,
        actions: np.ndarray,
        pairs: Pairs,
        describe: Routine,
        score: Routine,
        scores: np.ndarray,
        ranking: _Ranking,
    ) -> None:
        self.actions = actions
        self.pairs = pairs
        self.describe = describe
        self.score = score
        self.scores = scores
        self.ranking = ranking

    def run(self, n: int) -> int:
        pairs = self.pairs
        self.ranking.action[:n] = -1
        lane = place = 0
        while lane < n:
            count = 0
            while count < WIDTH and lane < n:
                pairs.lane[count] = lane
                pairs.action[count] = self.actions[place]
                count += 1
                lane, place = (lane, place + 1) if place + 1 < len(self.actions) else (lane + 1, 0)
            self.describe.run(count)
            count = self.keep_allowed(count)
            self.score.run(count)
            for slot in range(count):
                self.ranking.enter(pairs.lane[slot], pairs.action[slot], self.scores[0, slot])
        return n

    def keep_allowed(self, count: int) -> int:
        """Move them to the first slots, and return how many they are."""
        pairs = self.pairs
        kept = 0
        for slot in range(count):
            if pairs.allowed[slot]:
                pairs.lane[kept] = pairs.lane[slot]
                pairs.action[kept] = pairs.action[slot]
                for k in range(len(pairs.features)):
                    pairs.features[k, kept] = pairs.features[k, slot]
                kept += 1
        return kept


class _TakeFirst(Choosing):
    def __init__(self, model: Model, lanes: Lanes, ranking: _Ranking) -> None:
        super().__init__(model, lanes)
        self.ranking = ranking

    def lane(self, i: int) -> None:
        lanes = self.lanes
        lanes.action[i] = self.ranking.action[i, 0]
        if lanes.action[i] < 0:
            lanes.action[i] = self.first_allowed(take(lanes.states, i, scratch(lanes.states, lanes.state_size)), i)
