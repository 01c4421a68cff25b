"""What scoring has in common under every objective."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from distrcpi.evaluation.presets import EpisodeCount, allowance_for
from distrcpi.evaluation.results import Evaluation, PairedScores, Sample
from distrcpi.evaluation.scores import Score, ratio_of_sums
from distrcpi.executors.dispatch import Dispatcher
from distrcpi.policies.base import Policy
from distrcpi.rollouts.episodes import Episodes, Span, blank_records, player_for

NEGLIGIBLE_TAIL = 1e-6  # of a return
GROWTH = 4  # from one length to the next
_EXPLOSION = 1e30  # rewards that have grown this far could overflow at the next length


class Evaluator(ABC):
    """Plays policies on one endless series of episodes. What it has played is remembered, and never changes an answer.

    An episode may have any of several lengths, `spans`, each four times the last. A sample of episodes shows whether
    its span was long enough: if not, its score is still drifting.
    """

    def __init__(self, dispatcher: Dispatcher, key: int) -> None:
        self.objective = dispatcher.model.objective
        self.unit = self.objective.unit
        self.timed = dispatcher.model.spaces.timed
        self.allowance = allowance_for(dispatcher.model)
        self.probing = self.allowance.probing
        self.spans = self.lengths()
        self.last_index = len(self.spans) - 1
        self._dispatcher = dispatcher
        self._key = key
        self._played: dict[tuple[Policy, int], np.ndarray] = {}

    @abstractmethod
    def lengths(self) -> list[Span]:
        """To choose among, from the shortest."""

    @abstractmethod
    def samples(self, policies: Sequence[Policy], count: EpisodeCount) -> list[Sample]:
        """As many episodes for each policy, all long enough to give its score."""

    def keep_to_ranking(self) -> None:
        """From now on, a policy that would be dear to score need only be ranked against others."""
        return

    def episodes_behind(self, sample: Sample, policy: Policy, count: EpisodeCount) -> np.ndarray:
        """The sample's own. If it has no score, some that the policy did play."""
        return self.play(policy, count.least) if sample.reason else sample.episodes

    def episodes_end(self, mean_steps: float) -> bool:
        """Whether a policy with episodes of this mean length comes to the end of some."""
        return mean_steps < self.spans[0].steps

    def time_price(self, policy: Policy, count: EpisodeCount) -> float:
        """What the policy's rollouts must be charged for a unit of time, so that long and short ones compare fairly."""
        return 0.0

    def evaluate(self, policies: Mapping[str, Policy], count: EpisodeCount) -> Evaluation:
        samples = dict(zip(policies, self.samples(list(policies.values()), count), strict=True))
        return Evaluation(
            unit=self.unit_name(),
            higher_is_better=self.unit.higher_is_better,
            samples={name: sample.scores(self.unit) for name, sample in samples.items()},
            returns={name: Score.of(sample.episodes["reward"]) for name, sample in samples.items()},
            steps={name: Score.of(sample.episodes["steps"]) for name, sample in samples.items()},
            unscored={name: sample.reason for name, sample in samples.items() if sample.reason},
            cut_at=self.cut_at(samples.values()),
            measures=self._measures(samples),
        )

    def _measures(self, samples: Mapping[str, Sample]) -> dict[str, PairedScores]:
        names = self._dispatcher.model.names
        totals = {
            measure: {policy: sample.episodes["measures"][:, k].copy() for policy, sample in samples.items()}
            for k, measure in enumerate(names.measures)
        }
        ratios = {
            ratio: {policy: ratio_of_sums(totals[above][policy], totals[below][policy]) for policy in samples}
            for ratio, (above, below) in names.ratios.items()
        }
        scores = {name: PairedScores(self.measure_unit(name), by_policy) for name, by_policy in totals.items()}
        return scores | {name: PairedScores(name, by_policy) for name, by_policy in ratios.items()}

    def measure_unit(self, name: str) -> str:
        is_discounted = self.unit.measure == "discounted" and self.objective.discount < 1
        return f"{name} per episode{', discounted' if is_discounted else ''}"

    def unit_name(self) -> str:
        return self.unit.name

    def cut_at(self, samples: Iterable[Sample]) -> int | None:
        """The user's own limit on the steps, if it stopped any of these episodes."""
        return None

    def samples_at(self, span_index: int, policies: Sequence[Policy], count: EpisodeCount) -> list[Sample]:
        """Episodes of one length, which can rank policies but need not give their scores."""
        number = self.affordable(span_index, policies, count)
        return [self.sample(policy, number, span_index) for policy in policies]

    def affordable(self, span_index: int, policies: Sequence[Policy], count: EpisodeCount) -> int:
        """How many episodes to play, going by a few of the policy with the longest."""
        few = min(self.probing.few, count.least)
        return count.at(max(self.sample(policy, few, span_index).length for policy in policies))

    def sample(self, policy: Policy, number: int, span_index: int) -> Sample:
        return Sample(self.play(policy, number, span_index), self.spans[span_index])

    def play(self, policy: Policy, number: int, span_index: int = 0) -> np.ndarray:
        """The first so many episodes."""
        played = self._played.get((policy, span_index), blank_records(self._dispatcher.model, 0))
        if len(played) < number:
            more = Episodes(self._key, len(played), number - len(played), self.spans[span_index])
            played = np.concatenate([played, self.run(policy, more)])
            self._played[policy, span_index] = played
        return played[:number]

    def forget_all_but(self, policies: Collection[Policy]) -> None:
        self._played = {key: episodes for key, episodes in self._played.items() if key[0] in policies}

    def run(self, policy: Policy, episodes: Episodes) -> np.ndarray:
        return self._dispatcher.episodes(player_for(self.objective), policy, episodes)

    def growing_from(self, first: Span) -> list[Span]:
        spans = [first]
        while len(spans) < 2 or spans[-1].steps < self.allowance.longest_episode:
            spans.append(Span(*(GROWTH * length for length in spans[-1])))
        return spans

    def unscored(self, number: int, span_index: int, direction: int, reason: str) -> Sample:
        """For a score that is drifting up (1) or down (-1). `reason` may name {what}, {way} and {steps}."""
        episodes = blank_records(self._dispatcher.model, number)
        episodes["reward"] = episodes["steps"] = episodes["measures"] = np.nan
        text = reason.format(
            what="cost" if self.unit.is_cost else "reward",
            way="rising" if direction > 0 else "falling",
            steps=f"{self.spans[span_index].steps:,} steps",
        )
        return Sample(episodes, self.spans[span_index], text, direction * math.inf)


def has_exploded(episodes: np.ndarray) -> bool:
    return bool(np.abs(episodes["reward"]).max() > _EXPLOSION)
