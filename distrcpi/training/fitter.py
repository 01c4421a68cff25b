"""The second half of a round: fit the policy and the critic."""

import time
from concurrent.futures import ThreadPoolExecutor

from distrcpi.learning.critics import CriticFit
from distrcpi.learning.stage import Stage
from distrcpi.policies.base import Policy
from distrcpi.policies.critic import Critic
from distrcpi.training.parts.fitting import PolicyFit
from distrcpi.training.sampling import Sample


class Fitter:
    """The two fits share nothing, so a run with several CPUs has them side by side, and gets the same result."""

    def __init__(self, policy_fit: PolicyFit, critic_fit: CriticFit, *, side_by_side: bool) -> None:
        self._policy_fit = policy_fit
        self._critic_fit = critic_fit
        self._thread = ThreadPoolExecutor(1) if side_by_side else None
        self.seconds = 0.0

    def learn(self, sample: Sample, stage: Stage) -> None:
        started = time.perf_counter()
        if self._thread and stage.number and sample.experience:  # the first round may compile
            critic = self._thread.submit(self._critic_fit.learn, sample.experience, stage)
            self._policy_fit.learn(sample.evidence, stage)
            critic.result()
        else:
            self._policy_fit.learn(sample.evidence, stage)
            if sample.experience:
                self._critic_fit.learn(sample.experience, stage)
        self.seconds += time.perf_counter() - started

    def finish(self) -> tuple[Policy | None, Critic | None]:
        started = time.perf_counter()
        fitted = self._policy_fit.finish(), self._critic_fit.finish()
        self.seconds += time.perf_counter() - started
        return fitted
