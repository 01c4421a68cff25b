"""An environment as something that can be reset, stepped and copied at will."""

from typing import Any, NamedTuple

import numpy as np

from distrcpi.core.errors import SimulatorError
from distrcpi.core.keys import generator
from distrcpi.simulators.description import Description
from distrcpi.simulators.gym.copies import HOOKS, Copier, GlobalDraw, HookedCopier, layers_of, time_limit
from distrcpi.simulators.gym.spaces import Actions, Observations
from distrcpi.usercode.identity import fingerprint


class Transition(NamedTuple):
    row: np.ndarray
    """The features, and then the mask if there is one."""
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False


class EnvSimulator:
    """All that is known of an environment, and how to reset and step its copies."""

    discount, unit = 0.99, "total reward"

    def __init__(self, env: Any, description: Description) -> None:
        self.description = description
        if limit := time_limit(env):
            self.max_steps = limit
        self.goal = env.spec and env.spec.reward_threshold
        self.actions, self.observations = Actions(env.action_space), Observations(env.observation_space)
        self.n_actions = self.actions.count
        hooked = env.has_wrapper_attr("snapshot") and env.has_wrapper_attr("restore")
        self.copier: Any = HookedCopier(env) if hooked else Copier(env)
        self.mask_from = "method" if env.has_wrapper_attr("action_masks") else ""
        if not self.actions.single:
            self.action_features = lambda action, actions=self.actions: actions.value(action).ravel()

    @property
    def name(self) -> str:
        return self.description.name

    def reset(self, key: int) -> tuple[Any, Transition]:
        env = self.copier.open(self.copier.initial)
        self.copier.generators.reseed(key)
        observation, info = env.reset()
        if not self.mask_from and "action_mask" in info:
            self.mask_from = "info"
        elif not self.mask_from and isinstance(observation, dict) and "action_mask" in observation:
            self.mask_from = "observation"
        return env, Transition(self._row(env, observation, info, False))

    def step(self, env: Any, action: int, key: int) -> Transition:
        self.copier.generators.reseed(key)
        observation, reward, terminated, truncated, info = env.step(self.actions.value(action))
        return Transition(self._row(env, observation, info, terminated), reward, terminated, truncated)

    def _row(self, env: Any, observation: Any, info: dict[str, Any], over: bool) -> np.ndarray:
        features = self.observations.features(observation)
        if not self.mask_from:
            return features
        if over:
            return np.concatenate([features, np.ones(self.n_actions)])
        holder = info if self.mask_from == "info" else observation
        mask = env.get_wrapper_attr("action_masks")() if self.mask_from == "method" else holder["action_mask"]
        return np.concatenate([features, self.actions.mask(mask)])

    def verify(self) -> None:
        """Refuse an environment whose copies, made mid-episode, do not behave as it does."""
        try:
            self._compare_copies()
        except GlobalDraw:
            self.copier.generators.shared = True
            self._compare_copies()

    def _compare_copies(self) -> None:
        rng, generators = generator("verify"), self.copier.generators
        with generators.borrowing():
            (env, seen), twin = self.reset(1), None
        for t, key in enumerate(rng.integers(2**63, size=120).tolist()):
            allowed = np.flatnonzero(seen.row[self.observations.size :]) if self.mask_from else range(self.n_actions)
            if not len(allowed):
                raise SimulatorError(
                    f"No action is allowed after the observation {seen.row[: self.observations.size]}."
                )
            action = int(allowed[rng.integers(len(allowed))])
            with generators.borrowing():
                if twin is None or t % 5 == 0:
                    twin = self.copier.open(self.copier.save(env))
                seen, echo = self.step(env, action, key), self.step(twin, action, key)
            if not np.array_equal(seen.row, echo.row, equal_nan=True) or seen[1:] != echo[1:]:
                raise SimulatorError(
                    f"A copy of {self.name} behaves differently from the original"
                    f"{self._culprit(env, twin)}. It "
                    f"draws from something other than self.np_random, or keeps state that copying loses. {HOOKS}"
                )
            if seen.terminated or seen.truncated:
                with generators.borrowing():
                    (env, seen), twin = self.reset(key), None

    def _culprit(self, env: Any, twin: Any) -> str:
        if isinstance(self.copier, HookedCopier):
            return ""
        pairs = zip(layers_of(env)[::-1], layers_of(twin)[::-1], strict=True)
        names = [
            k
            for a, b in pairs
            for k in vars(a)
            if k != "env" and fingerprint([vars(a)[k]]) != fingerprint([vars(b).get(k)])
        ]
        return f", in {', '.join(names)}" if names else ""
