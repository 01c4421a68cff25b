"""The result of training."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from distrcpi.core.errors import InputError
from distrcpi.evaluation.results import Evaluation
from distrcpi.evaluation.scores import Score
from distrcpi.models.model import Model
from distrcpi.policies.calling import CallablePolicy
from distrcpi.policies.critic import Critic, ValueFunction
from distrcpi.policies.members import critic_on_member, member_of
from distrcpi.runs.rows import history_table
from distrcpi.training.checkpoints import as_row
from distrcpi.training.diagnosis import advice
from distrcpi.training.history import Iteration, Past

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True, repr=False)
class Result:
    """What `train` returns. Printing it shows the policy's score against the starting one's.

    Example:
        >>> result = distrcpi.train("race-car", iterations=2)
        >>> result.history["iteration"].to_pylist()
        [0, 1, 2]
        >>> result.evaluation.difference("policy", "start").low > 0
        True
    """

    policy: CallablePolicy
    """The best policy found: the starting one, unless another beat it."""
    evaluation: Evaluation
    """Of "policy" against "start", on fresh paired episodes."""
    start_name: str
    """What the run started from: "baseline", "random" or "given"."""
    iterations: tuple[Iteration, ...]
    """What `history` is made from."""
    critic: Critic | None
    """What `value` asks."""

    def value(self, state: Any, **parameters: Any) -> float:
        """The critic's estimate of the return from a state: its rewards from there on, under the discount.

        Costs count as negative rewards. Where returns grow without end, as under average reward, only differences
        between values mean anything. It is a fitted estimate, and is best in the states that the policy visits.

        Args:
            state: As for `policy(state)`.
            parameters: In a family, as for `policy.given`.
        """
        if self.critic is None:
            raise InputError("This run has no critic, so it has no values. Train with critic=True.")
        return _value_function(self.policy.model, self.critic, **parameters)(state)

    @property
    def advice(self) -> str:
        """Whether more effort is likely to pay."""
        return advice(Past(self.iterations))

    @property
    def history(self) -> pa.Table:
        """An Arrow table with a row for each iteration; 0 is the starting policy."""
        return history_table([as_row(iteration) for iteration in self.iterations])

    @property
    def score(self) -> Score:
        """The policy's, from `evaluation`."""
        return self.evaluation["policy"]

    @property
    def best_iteration(self) -> int:
        """The one that made the policy."""
        return self.iterations[-1].verdict.standing.best

    def summary(self) -> dict[str, Any]:
        """The main figures, as `--json` prints them and `result.json` holds them."""
        return {
            "score": self.score.mean,
            "interval": [self.score.low, self.score.high],
            "start": self.start_name,
            "start_score": self.evaluation["start"].mean,
            "best_iteration": self.best_iteration,
            "iterations": self.iterations[-1].number,
            "rollouts": sum(iteration.spending.rollouts for iteration in self.iterations),
            "steps": sum(iteration.spending.steps for iteration in self.iterations),
            "advice": self.advice,
        } | self.evaluation.to_dict()

    def __repr__(self) -> str:
        text = f"Kept iteration {self.best_iteration} of {self.iterations[-1].number}\n{self.evaluation}"
        return f"{text}\n{self.advice}" if self.best_iteration else text


@lru_cache(maxsize=8)
def _value_function(model: Model, critic: Critic, /, **parameters: Any) -> ValueFunction:
    if not parameters:
        return ValueFunction(model, critic)
    member = member_of(model, parameters)
    return ValueFunction(member, critic_on_member(critic, model, member))
