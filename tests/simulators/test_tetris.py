"""The built-in Tetris, against a plain grid of cells and the published controller."""

from itertools import pairwise

import numpy as np

import distrcpi
from distrcpi.core.rng import Rng
from distrcpi.simulators import Tetris

HEIGHT = 7
DT_10 = [-2.18, 2.42, -2.17, -3.31, 0.95, -2.22, -0.81, -9.65, 1.27, 0, 0]


def grid_of(state):
    """(rows from the floor, columns)."""
    return (state[:10] >> np.arange(HEIGHT)[:, None] & 1).astype(bool)


def board_features(grid):
    walled = np.pad(grid, ((0, 0), (1, 1)), constant_values=True)
    columns = np.vstack([np.ones(10, bool), grid, np.zeros(10, bool)])
    holes = ~grid & np.logical_or.accumulate(grid[::-1])[::-1]
    heights = [max(np.flatnonzero(column) + 1, default=0) for column in grid.T]
    wells = 0
    for k in range(10):
        depth = 0
        for row in reversed(range(HEIGHT)):
            is_in_well = not grid[row, k] and (depth or (walled[row, k] and walled[row, k + 2]))
            depth = depth + 1 if is_in_well else 0
            wells += depth
    return [
        (walled[:, 1:] != walled[:, :-1]).sum(),
        (columns[1:] != columns[:-1]).sum(),
        holes.sum(),
        wells,
        (grid & np.logical_or.accumulate(~grid)).sum(),
        holes.any(axis=1).sum(),
        len({right - left for left, right in pairwise(heights)} & {-2, -1, 0, 1, 2}),
        max(heights),
        np.mean(heights),
    ]


def test_moves_and_features_are_those_of_a_grid():
    game, rng = Tetris(HEIGHT), np.random.default_rng(0)
    state = game.reset(Rng(0))
    cleared_in_all = 0
    for key in range(400):
        moves = [action for action in range(game.n_actions) if game.allowed(state, action)]
        best = max(moves, key=lambda action: game.pair_features(state, action) @ DT_10)
        action = best if rng.random() < 0.9 else rng.choice(moves)
        features, cells = game.pair_features(state, action), grid_of(state).sum()
        cleared, done = game.step(state, action, Rng(key))
        if done:
            state = game.reset(Rng(key))
            continue
        assert grid_of(state).sum() == cells + 4 - 10 * cleared and not grid_of(state).all(axis=1).any()
        assert features[2:].tolist() == board_features(grid_of(state))
        cleared_in_all += cleared
    assert cleared_in_all > 50


def test_the_pieces_have_their_published_numbers_of_moves():
    counts = [sum(Tetris().allowed(np.array([0] * 10 + [piece]), a) for a in range(34)) for piece in range(7)]
    assert sorted(counts) == [9, 17, 17, 17, 34, 34, 34]


class Controller:
    game = Tetris()
    weights = np.array(DT_10)

    def __call__(self, state):
        scores = np.full(self.game.n_actions, -np.inf)
        for action in range(self.game.n_actions):
            if self.game.allowed(state, action):
                scores[action] = (self.game.pair_features(state, action) * self.weights).sum()
        return scores.argmax()


def test_the_published_controller_clears_5000_rows():
    score = distrcpi.evaluate("tetris", Controller(), episodes=40, workers=1)["policy"]
    assert score.low < 5000 < score.high < 3 * score.low
