"""The part that says which actions a policy chooses among on its walks and in its rollouts.

Evaluation always lets it choose among all of them, as its user will.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from distrcpi.core.keys import generator, key_of
from distrcpi.estimation.states import sampled_states
from distrcpi.policies.base import Policy
from distrcpi.policies.calling import actions_in
from distrcpi.training.context import Context
from distrcpi.training.history import Past

_MASKS_SEEN = 8

Narrowing = Callable[[Policy], Policy]


class Scanning:
    """Among all."""

    def narrowing(self, context: Context, past: Past) -> Narrowing:
        """For the next iteration's policies."""
        return lambda policy: policy

    def share_of(self, n_actions: int) -> float:
        """What a decision then costs, as a share of one among all."""
        return 1.0


@dataclass(frozen=True)
class Shortlisting(Scanning):
    """Among those that the policy takes in some states, and as many at random. Each iteration has its own list.

    So a decision's cost does not grow with the number of actions (Hubert et al. 2021).
    """

    size: int

    def narrowing(self, context: Context, past: Past) -> Narrowing:
        model = context.model
        policy = context.current_policy(past)
        half = self.size // 2
        shuffled = generator(context.seed, "shortlist", past.next_number).permutation(model.spaces.n_actions)
        key = key_of(context.seed, "shortlist states", past.next_number)
        first_guess = policy.among(np.sort(shuffled[: self.size]))
        states = sampled_states(context.dispatcher, first_guess, half, key, past.episode_steps)

        # Where the mask bars most actions, it takes more at random to leave a state as many.
        at_random = shuffled[: math.ceil(half / model.allowed(states[:: half // _MASKS_SEEN]).mean())]
        taken = actions_in(model, policy, states) if policy.deterministic else shuffled[-half:]
        shortlist = np.union1d(taken, at_random)
        return lambda policy: policy.among(shortlist)

    def share_of(self, n_actions: int) -> float:
        return self.size / n_actions
