"""Tetris as in Scherrer, Ghavamzadeh, Gabillon, Lesner and Geist (2015), with their features of a move.

A column is a whole number whose bit r says if row r is filled, counting from the floor.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from distrcpi.core.arguments import whole
from distrcpi.core.simulator import Simulator

if TYPE_CHECKING:
    from distrcpi.core.rng import Rng

WIDTH = 10
PIECE = WIDTH  # its place in the state, after the columns
_PICTURES = ("####", "##/##", "###/.#.", ".##/##.", "##./.##", "###/#..", "###/..#")
_BITS = 12  # that are looked up at once
_FILLED = np.array([number.bit_count() for number in range(2**_BITS)])
_LENGTH = np.array([number.bit_length() for number in range(2**_BITS)])
_BOARD_FEATURES = 9


def _moves_of(picture: str) -> list[list[int]]:
    """Each is its leftmost column, its width, its height, and then the bits of up to four columns."""
    cells = np.array([[mark == "#" for mark in row] for row in picture.split("/")])
    shapes = {tuple(2 ** np.arange(len(turned)) @ turned[::-1]) for turned in (np.rot90(cells, k) for k in range(4))}
    return [
        [left, len(shape), int(max(shape)).bit_length(), *shape, *[0] * (4 - len(shape))]
        for shape in sorted(shapes)
        for left in range(WIDTH - len(shape) + 1)
    ]


_MOVES_BY_PIECE = [_moves_of(picture) for picture in _PICTURES]
_N_MOVES = np.array([len(moves) for moves in _MOVES_BY_PIECE])
_MOVES = np.array([moves + moves[:1] * (_N_MOVES.max() - len(moves)) for moves in _MOVES_BY_PIECE])
_LEFT, _WIDE, _HIGH, _SHAPE = range(4)


def _filled(bits: int) -> int:
    return _FILLED[bits & 2**_BITS - 1] + _FILLED[bits >> _BITS]


def _top(column: int) -> int:
    return _BITS + _LENGTH[column >> _BITS] if column >> _BITS else _LENGTH[column]


@dataclass(frozen=True)
class Tetris(Simulator):
    """The state is the ten columns, then the piece to place. An action is an orientation and a column for it.

    The reward is the rows cleared. A piece that sticks out of the top ends the game, so such a move is allowed only
    when there is no other. The score is a whole game's rows; the usual discount serves only for training.
    """

    height: int = 10

    n_actions = int(_N_MOVES.max())
    unit = "total reward"

    def __post_init__(self) -> None:
        object.__setattr__(self, "height", whole("height", self.height, 4, 20))

    def reset(self, rng: Rng) -> np.ndarray:
        state = np.zeros(WIDTH + 1, np.int64)
        state[PIECE] = rng.integers(len(_N_MOVES))
        return state

    def allowed(self, state: np.ndarray, action: int) -> bool:
        if action >= _N_MOVES[state[PIECE]]:
            return False
        if self.fits(state, action):
            return True
        for other in range(_N_MOVES[state[PIECE]]):  # noqa: SIM110 (a generator does not compile)
            if self.fits(state, other):
                return False
        return True

    def step(self, state: np.ndarray, action: int, rng: Rng) -> tuple[float, bool]:
        if not self.fits(state, action):
            return 0.0, True
        cleared, _ = self.drop(state, action)
        state[PIECE] = rng.integers(len(_N_MOVES))
        return float(cleared), False

    def pair_features(self, state: np.ndarray, action: int) -> np.ndarray:
        """The landing height, the eroded cells, and then the features of the board that the move leaves."""
        features = np.zeros(2 + _BOARD_FEATURES)
        board = state.copy()
        features[0] = self.landing_row(state, action) + (_MOVES[state[PIECE], action, _HIGH] - 1) / 2
        if self.fits(state, action):
            cleared, own_cells = self.drop(board, action)
            features[1] = cleared * own_cells
        self.describe(board, features[2:])
        return features

    def features(self, state: np.ndarray) -> np.ndarray:
        """Those of the board, the height of each column, and the piece."""
        features = np.zeros(_BOARD_FEATURES + WIDTH + 1)
        self.describe(state, features)
        for k in range(WIDTH):
            features[_BOARD_FEATURES + k] = _top(state[k])
        features[-1] = state[PIECE]
        return features

    def landing_row(self, state: np.ndarray, action: int) -> int:
        move = _MOVES[state[PIECE], action]
        row = 0
        for k in range(move[_WIDE]):
            cells = move[_SHAPE + k]
            row = max(row, _top(state[move[_LEFT] + k]) - (_LENGTH[cells & -cells] - 1))
        return row

    def fits(self, state: np.ndarray, action: int) -> bool:
        return self.landing_row(state, action) + _MOVES[state[PIECE], action, _HIGH] <= self.height

    def drop(self, state: np.ndarray, action: int) -> tuple[int, int]:
        """Place the piece. Returns the rows cleared, and how many of the piece's cells were in them."""
        move = _MOVES[state[PIECE], action]
        row = self.landing_row(state, action)
        for k in range(move[_WIDE]):
            state[move[_LEFT] + k] |= move[_SHAPE + k] << row
        full = state[0]
        for k in range(1, WIDTH):
            full &= state[k]
        cleared = _filled(full)
        own_cells = 0
        for k in range(move[_WIDE]):
            own_cells += _filled(move[_SHAPE + k] << row & full)
        while full:
            below = (1 << _top(full) - 1) - 1
            for k in range(WIDTH):
                state[k] = state[k] & below | state[k] >> 1 & ~below
            full &= below
        return cleared, own_cells

    def describe(self, board: np.ndarray, features: np.ndarray) -> None:
        """Fill in the changes along rows, and up columns; the holes; the wells; the cells above holes; the rows with
        holes; how many kinds of small step lie between columns; and the highest and the mean height."""
        wall = (1 << self.height) - 1
        row_changes = _filled(board[WIDTH - 1] ^ wall)
        column_changes = holes = wells = covering = rows_with_holes = kinds_of_step = highest = total_height = 0
        for k in range(WIDTH):
            column = board[k]
            left = board[k - 1] if k > 0 else wall
            right = board[k + 1] if k < WIDTH - 1 else wall
            top = _top(column)
            hidden = ~column & (1 << top) - 1
            row_changes += _filled(column ^ left)
            column_changes += _filled(column ^ (column << 1 | 1))
            holes += _filled(hidden)
            wells += _wells(column, left & right & ~column)
            covering += _filled(column & column + 1)
            rows_with_holes |= hidden
            step = top - _top(left)
            if k > 0 and abs(step) <= 2:
                kinds_of_step |= 1 << step + 2
            highest = max(highest, top)
            total_height += top
        features[0] = row_changes
        features[1] = column_changes
        features[2] = holes
        features[3] = wells
        features[4] = covering
        features[5] = _filled(rows_with_holes)
        features[6] = _filled(kinds_of_step)
        features[7] = highest
        features[8] = total_height / WIDTH


def _wells(column: int, walled_in: int) -> int:
    """A run of d empty cells, from one whose neighbours are both filled downwards, counts 1 + 2 + ... + d."""
    total = 0
    while walled_in:
        mouth = _top(walled_in)
        floor = _top(column & (1 << mouth) - 1)
        total += (mouth - floor) * (mouth - floor + 1) // 2
        walled_in &= (1 << floor) - 1
    return total
