"""The compiled network and its gradients, against the formulas in NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from distrcpi.compiler import bind
from distrcpi.compiler.simd import aligned
from distrcpi.learning.online.descent import BATCH, Descent
from distrcpi.learning.online.embeddings import with_embeddings_for
from distrcpi.learning.online.losses import CriticLoss, PolicyLoss, Rows
from distrcpi.learning.online.policy import OnlineLearner
from distrcpi.learning.online.trainer import Trainer
from distrcpi.learning.stage import Stage
from distrcpi.policies.predictors.swish import CHUNK, Layers

STAGE = Stage(number=0, rounds=1, age=0.0, work=1.0, passes=1.0, least_steps=1)


def some_features(count, rng):
    return np.column_stack([rng.normal(3, 20, count), rng.integers(-2, 9, count), rng.random(count) < 0.3])


def some_network(features, n_outputs, rng, width=64):
    network = with_embeddings_for(features, OnlineLearner(width).new_network(features, n_outputs, rng))
    return replace(network, weights=network.weights + rng.normal(0, 0.1, network.weights.shape)).copy()


def by_formula(network, features, weights=None):
    def swish(x):
        return x * np.clip(x / 4 + 0.5, 0, 1)

    layers = Layers(network, network.weights.astype(float) if weights is None else weights)
    inputs = np.column_stack([features, np.sign(features) * np.log1p(np.abs(features))])
    sums = (inputs - network.shift) * network.scale @ layers.first + layers.first_bias
    first_row = 0
    for feature, lowest, count in network.embedded:
        sums += layers.embeddings[first_row + np.clip(features[:, feature] - lowest, 0, count - 1).astype(int)]
        first_row += count
    second = swish(swish(sums) @ layers.second + layers.second_bias)
    return second @ layers.output.T + layers.output_bias[: network.n_outputs]


def compiled(network, features):
    outputs = aligned(network.n_outputs, len(features))
    network.bind(features.T.copy(), outputs).run(len(features))
    return outputs.T


@settings(max_examples=20, deadline=None)
@given(st.integers(1, 200), st.integers(1, 70), st.sampled_from([64, 128]))
def test_the_kernel_gives_the_formulas_outputs(count, n_outputs, width):
    rng = np.random.default_rng(count)
    network = some_network(some_features(50, rng), n_outputs, rng, width)
    features = 2 * some_features(count, rng)  # some are beyond the embedding
    np.testing.assert_allclose(compiled(network, features), by_formula(network, features), atol=2e-4)


def gradient_of(network, loss, rows):
    """Adam's first mean is a tenth of the gradient. Its rate is 0, so the weights stay."""
    descent = Descent(network, loss)
    descent.descend(rows, np.tile(np.arange(CHUNK), BATCH // CHUNK))
    return descent._steps.adam.mean * 10 / (BATCH // CHUNK)


def assert_is_gradient(gradient, function, network, rng):
    """Along a random direction in each of the layers."""
    for name in vars(Layers(network, gradient)):
        direction = np.zeros(gradient.shape)
        part = getattr(Layers(network, direction), name)
        part[:] = rng.normal(size=part.shape)
        rise = function(network.weights + 1e-6 * direction) - function(network.weights - 1e-6 * direction)
        assert (gradient * direction).sum() == pytest.approx(rise / 2e-6, rel=2e-3, abs=2e-3), name


@pytest.mark.parametrize("width", [64, 128])
def test_the_policys_gradient_is_that_of_the_linear_loss(width):
    rng = np.random.default_rng(width)
    features = some_features(CHUNK, rng)
    network = some_network(features, 7, rng, width)
    which = rng.permuted(np.tile(np.arange(7), (CHUNK, 1)), axis=1)[:, :4]
    tried = np.arange(4) < rng.integers(2, 5, (CHUNK, 1))
    advantage = rng.normal(size=tried.shape)
    weight = rng.random(CHUNK)

    def outputs(weights=None):
        return np.take_along_axis(by_formula(network, features, weights), which, axis=1)

    highest = outputs().max(axis=1, where=tried, initial=-np.inf, keepdims=True)
    share = tried / (1 + 0.7 * abs(highest - outputs())) ** 3
    share /= share.sum(axis=1, keepdims=True)

    def linear_loss(weights):
        z = outputs(weights)
        z -= (share * z).sum(axis=1, keepdims=True)
        return weight @ (share * z * (0.3 * z / 2 - advantage)).sum(axis=1)

    loss = PolicyLoss(4)
    loss.settings[:] = 0.3, 0.7
    gradient = gradient_of(network, loss, Rows(features, which, advantage, tried, weight))
    assert_is_gradient(gradient, linear_loss, network, rng)


def test_the_critics_gradient_is_that_of_levels_and_paired_differences():
    rng = np.random.default_rng(0)
    features = some_features(CHUNK, rng)
    network = some_network(features, 1, rng)
    target = rng.normal(5, 1, (CHUNK, 1))
    paired = rng.random(CHUNK // 2) < 0.6

    def errors(weights=None):
        error = (by_formula(network, features, weights) - target).ravel()
        return error - error.mean(), (error[::2] - error[1::2])[paired]

    level_size, difference_size = (np.mean(error**2) for error in errors())

    def scaled_loss(weights):
        levels, differences = errors(weights)
        return level_size**0.5 / 2 * (levels @ levels / level_size + 3 * differences @ differences / difference_size)

    rows = Rows(features, np.zeros((CHUNK, 1)), target, paired.repeat(2)[:, None], np.ones(CHUNK))
    assert_is_gradient(gradient_of(network, CriticLoss(3.0), rows), scaled_loss, network, rng)


@pytest.mark.parametrize("focus", [0.0, 0.3])
def test_the_linear_loss_is_least_at_the_mean_advantage_however_skewed_the_noise(focus):
    """Action 0 is best in 7 of 8 examples, and yet worse on average."""
    loss = PolicyLoss(2)
    loss.settings[:] = 0.5, focus
    loss.chunk.target[:, 0] = np.where(np.arange(CHUNK) % 8, 1.0, -11.0)
    loss.chunk.marked[:] = loss.chunk.weight[:] = 1
    loss.chunk.output[:] = loss.chunk.target.mean(axis=0) / 0.5
    bind(loss).run(CHUNK)
    assert loss.chunk.output[0].argmax() == 1
    np.testing.assert_allclose(loss.chunk.slope.sum(axis=0), 0, atol=1e-4)


def test_an_action_that_was_written_off_still_has_a_slope():
    loss = PolicyLoss(2)
    loss.settings[:] = 0.01, 0.1
    loss.chunk.marked[:] = loss.chunk.weight[:] = loss.chunk.target[:, 1] = 1
    loss.chunk.output[:, 1] = -50
    bind(loss).run(CHUNK)
    assert loss.chunk.slope[0, 1] < -0.005


def test_new_scaling_and_wider_embeddings_leave_the_outputs_as_they_were():
    rng = np.random.default_rng(0)
    network = some_network(some_features(100, rng), 3, rng)
    later = 3 * some_features(100, rng)
    wider = with_embeddings_for(later, network)
    assert wider.embedded.tolist() == [[1, -6, 31], [2, 0, 4]] and network.embedded.tolist() == [[1, -2, 11]]
    trainer = Trainer(wider, wider, PolicyLoss(1), OnlineLearner(rate=1e-30), rng)
    ones = np.ones((100, 1))
    trainer.learn(Rows(later, 0 * ones, ones, ones, ones[:, 0]), STAGE)
    assert not np.allclose(trainer.network.scale, network.scale)
    np.testing.assert_allclose(by_formula(trainer.averaged(), later), by_formula(network, later), atol=1e-4)


@pytest.mark.parametrize(
    "damage",
    [{"n_outputs": 9}, {"embedded": np.array([[3, 0, 11]])}, {"scale": np.ones(2)}],
    ids=lambda d: next(iter(d)),
)
def test_a_damaged_network_is_refused_before_it_runs(damage):
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="do not fit"):
        replace(some_network(some_features(100, rng), 3, rng), **damage)


def test_a_feature_that_has_not_varied_yet_is_not_magnified():
    rng = np.random.default_rng(0)
    features = np.column_stack([rng.random(100), np.full(100, 7.3)])
    network = some_network(features, 1, rng)
    trainer = Trainer(network, network, PolicyLoss(1), OnlineLearner(), rng)
    ones = np.ones((100, 1))
    for _ in range(20):
        trainer.learn(Rows(features, 0 * ones, ones, ones, ones[:, 0]), STAGE)
    np.testing.assert_allclose(trainer.network.scale[1::2], 1)
