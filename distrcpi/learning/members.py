"""What learning must allow for in a family, whose members differ in their gains and in the size of their returns."""

from dataclasses import replace

import numpy as np

from distrcpi.learning.examples import Examples

_NEWTON_STEPS = 5
_PENALTY = 1e-3


def member_numbers(parameters: np.ndarray) -> np.ndarray:
    """The same for equal rows of (states, parameter features), and from 0 up."""
    _, numbers = np.unique(
        (parameters * np.sqrt(np.arange(parameters.shape[1]) + np.pi)).sum(axis=1), return_inverse=True
    )
    return numbers


def levelled(examples: Examples, parameter_features: slice) -> Examples:
    """With targets of one size for all members, so that those with large returns do not drown the others."""
    parameters = examples.features[:, parameter_features]
    if not parameters.size:
        return examples
    sizes = np.sqrt(np.square(examples.target).sum(axis=1) / examples.tried.sum(axis=1))
    return replace(examples, target=examples.target / usual_sizes(parameters, sizes)[:, None])


def usual_sizes(parameters: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """How large each state's size usually is, for its parameters and relative to the mean, by a log-linear fit.

    A state's own size has almost no part in that, so dividing by it biases nothing.
    """
    if not sizes.any():
        return np.ones(len(sizes))
    inputs = np.column_stack([np.ones(len(sizes)), parameters - parameters.mean(axis=0)])
    relative = sizes / sizes.mean()
    weights = np.zeros(inputs.shape[1])
    penalty = _PENALTY * len(sizes) * np.eye(len(weights))
    for _ in range(_NEWTON_STEPS):
        usual = np.exp(inputs @ weights)
        weights += np.linalg.solve(
            (inputs.T * usual) @ inputs + penalty, (relative - usual) @ inputs - penalty @ weights
        )
    return np.exp(inputs @ weights)
