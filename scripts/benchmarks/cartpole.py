"""CartPole-v1 with defaults on 20 seeds, against Stable-Baselines3 PPO. Training calls are timed, imports aside.

PPO has the tuned settings of RL Baselines3 Zoo, and stops as soon as it scores 475; checking that is not timed."""

import time

import gymnasium
import numpy as np
from benchmarks.timing import timed

import distrcpi


def ppo(seed: int) -> float:
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    torch.set_num_threads(1)
    tuned = {"n_steps": 32, "batch_size": 256, "gae_lambda": 0.8, "gamma": 0.98, "n_epochs": 20, "learning_rate": 1e-3}
    agent, seconds = PPO("MlpPolicy", make_vec_env("CartPole-v1", 8, seed), seed=seed, device="cpu", **tuned), 0.0
    while agent.num_timesteps < 100_000:
        start = time.perf_counter()
        agent.learn(2048, reset_num_timesteps=False)
        seconds += time.perf_counter() - start
        if evaluate_policy(agent, make_vec_env("CartPole-v1", 20, 1000), 20)[0] >= 475:
            break
    return seconds


def main() -> None:
    env = gymnasium.make("CartPole-v1")
    distrcpi.train(env, iterations=1, states=20, workers=1)
    runs = [timed(lambda seed=seed: distrcpi.train(env, seed=seed)) for seed in range(100, 120)]
    scores = np.array(
        [distrcpi.evaluate(env, result.policy, episodes=30, workers=1)["policy"].mean for result, _ in runs]
    )
    times = [seconds for _, seconds in runs]
    print(f"distrcpi: {(scores >= 475).sum()} of 20 seeds score 475 (lowest {scores.min():.0f})", end="; ")
    print(f"median {np.median(times):.1f} s, longest {max(times):.1f} s", flush=True)
    theirs = [ppo(seed) for seed in range(9)]
    print(f"PPO: {np.round(theirs, 1)} s; ratio of medians {np.median(theirs) / np.median(times):.1f}")
