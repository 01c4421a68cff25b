"""What every part of a training run may use."""

from distrcpi.core.keys import key_of
from distrcpi.evaluation.evaluate import evaluator_for
from distrcpi.evaluation.evaluator import Evaluator
from distrcpi.executors.dispatch import Dispatcher
from distrcpi.policies.base import Policy
from distrcpi.policies.critic import Critic
from distrcpi.training.history import History, Past

_SHARE = 1 / 20  # of the evaluation allowance


class Context:
    def __init__(self, dispatcher: Dispatcher, history: History, seed: int) -> None:
        self.dispatcher = dispatcher
        self.model = dispatcher.model
        self.history = history
        self.seed = seed
        self.evaluator = self.new_evaluator("selection")
        """Its episodes are those on which policies are chosen. No rollout state comes from them."""
        self.evaluator.keep_to_ranking()
        self.episodes = self.evaluator.allowance.episodes(_SHARE)
        """For an iteration's score."""

    def new_evaluator(self, *purpose: int | str) -> Evaluator:
        """With episodes of its own."""
        return evaluator_for(self.dispatcher, key_of(self.seed, *purpose))

    def current_policy(self, past: Past) -> Policy:
        return self.history.policy(past.standing.current)

    def current_critic(self, past: Past) -> Critic | None:
        return self.history.critic(past.critic_of(past.standing.current))

    def time_price(self, past: Past) -> float:
        return self.evaluator.time_price(self.current_policy(past), self.episodes)

    def episodes_end(self, past: Past) -> bool:
        """Whether any policy so far has been seen to come to the end of its episodes."""
        shortest = min(iteration.verdict.performance.episode_steps for iteration in past.iterations)
        return self.evaluator.episodes_end(shortest)
