"""The one loop behind every pairing of a state selector with an action rule.

It runs compiled until it needs a return that has not been fetched, and then asks for more in bulk.
What depends on all states (ln t, GapE's H) is renewed when the range grows, and once in every
N turns, or N·K/10 if that is more.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from distrcpi.allocators.contract import Fresh, Peek, Request
from distrcpi.allocators.sequential.actions import ActionRule
from distrcpi.allocators.sequential.board import LUCK, Board, look_ahead
from distrcpi.allocators.tally import Tally
from distrcpi.compiler import bind

# Entries of `status`: the state whose turn it is, and its pulls to go; turns until the next refresh;
# the states in play so far; and how many are decided.
STATE, TO_GO, UNTIL_REFRESH, AWAKE, DECIDED = range(5)
FINISHED, NEEDS_RETURNS, NEEDS_STATES, PAUSED = range(4)
_WARMING = 1e6  # the priority of a state with untried actions


def pull_by_pull(
    tally: Tally, build: Callable[[Board], tuple[Any, ActionRule]], *, delta: float = 0.0, examples: float = math.inf
) -> Iterator[Request]:
    """`build` gives the selector and the action rule. With no selector, every state gets its share of the budget.

    With `delta`, a state retires once its best action is significant, and a fresh one replaces it if it can.
    """
    rows = len(tally.count)
    board = Board(tally, np.full(rows, np.inf), np.full(rows, -np.inf))
    selector, rule = build(board)
    loop = (_Loop if selector else _Apart)(tally, board, selector, rule, delta, examples)
    routine = bind(loop)
    while (outcome := routine.run(2**18)) != FINISHED:
        if outcome == NEEDS_RETURNS:
            wanted = tally.allowed & (loop.open & (board.pulls < loop.shares))[:, None]
            if tally.limit < tally.allowed.sum():
                wanted &= loop.first_pulls(tally)
            yield Peek(np.maximum(look_ahead(tally, wanted, loop.short), loop.short))
            loop.short[:] = False
            routine = bind(loop) if board.follow(tally) else routine
        elif outcome == NEEDS_STATES:
            yield Fresh(more := max(len(tally.count) // 2, 16))
            board = Board(
                tally,
                *(np.pad(x, (0, more), constant_values=v) for x, v in ((board.low, np.inf), (board.high, -np.inf))),
            )
            loop = _Loop(tally, board, *build(board), delta, examples).resuming(loop)
            routine = bind(loop)
    # These rules answer with the best plain mean, even on paired rollouts.
    tally.contending &= tally.rank(board.mean) == 0


def _places_by_luck(tally: Tally) -> np.ndarray:
    """The order in which each state's untried actions are pulled."""
    return tally.rank(np.where(tally.allowed, tally.luck.astype(float), -np.inf))


class _Loop:
    def __init__(
        self, tally: Tally, board: Board, selector: Any, rule: ActionRule, delta: float, examples: float
    ) -> None:
        rows = len(tally.count)
        self.board, self.selector, self.rule, self.limit = board, selector, rule, tally.limit
        self.delta, self.examples, self.replaces = float(delta), float(examples), tally.replaceable and delta > 0
        self.shares = np.where(board.arms > 1, tally.limit, 1)
        self.open, self.short = np.ones(rows, bool), np.zeros(tally.count.shape, bool)
        self.in_play, self.period, self.span = rows, max(rows, tally.count.size // 10), np.zeros(1)
        self.status = np.array([0, 0, 0, rows, 0])
        self.state_luck = board.luck[:, 0] * 1024 % LUCK  # the low digits, which favour no action
        self.leaves = 1 << rows.bit_length()
        self.key, self.winner = np.full(2 * self.leaves, -np.inf), np.arange(-self.leaves, self.leaves)
        """A tournament tree over the states' priorities."""

    def resuming(self, old: "_Loop") -> "_Loop":
        """Carry on from a loop over fewer states."""
        self.open[: len(old.open)], self.status = old.open, old.status
        self.in_play, self.period = old.in_play, old.period
        self.status[UNTIL_REFRESH] = 0
        return self

    def first_pulls(self, tally: Tally) -> np.ndarray:
        """Marks the pairs that a budget below one pull each reaches. No return has a say in that."""
        states, actions = tally.allowed.shape
        state_place = np.argsort(np.argsort(-self.state_luck, kind="stable"))[:, None]
        action_place = _places_by_luck(tally)
        turn = state_place * actions + action_place if self.rule.sweeps else action_place * states + state_place
        return turn < np.partition(turn[tally.allowed], tally.limit)[tally.limit]

    def run(self, turns: int) -> int:
        board, status = self.board, self.status
        for _ in range(turns):
            if board.spent[0] >= self.limit or status[DECIDED] >= self.examples:
                return FINISHED
            if status[TO_GO] == 0:
                if self.replaces and status[AWAKE] < self.in_play + status[DECIDED]:
                    if status[AWAKE] == len(self.open):
                        return NEEDS_STATES
                    status[AWAKE] += 1
                    self.place(status[AWAKE] - 1)
                if not self.start_turn():
                    return FINISHED
            if not self.pull(status[STATE]):
                return NEEDS_RETURNS
            status[TO_GO] -= 1
            if status[TO_GO] == 0:
                self.end_turn(status[STATE])
        return PAUSED

    def warming(self, s: int) -> bool:
        return self.board.pulls[s] < self.rule.warm_up * self.board.arms[s]

    def pull(self, s: int) -> bool:
        a = self.board.least_pulled(s) if self.warming(s) or self.board.arms[s] == 1 else self.rule.pick(s)
        if self.board.take(s, a):
            return True
        self.short[s, a] = True
        return False

    def start_turn(self) -> bool:
        status = self.status
        if status[UNTIL_REFRESH] == 0 or self.span[0] != self.board.whole_range():
            status[UNTIL_REFRESH], self.span[0] = self.period, self.board.whole_range()
            self.rule.refresh()
            self.selector.refresh()
            for s in range(status[AWAKE]):
                self.key[self.leaves + s] = self.priority(s)
            for node in range(self.leaves - 1, 0, -1):
                self.play(node)
        status[UNTIL_REFRESH] -= 1
        s = status[STATE] = self.winner[1]
        status[TO_GO] = self.board.arms[s] if self.rule.sweeps else 1
        return self.key[1] > -np.inf

    def end_turn(self, s: int) -> None:
        if self.delta > 0 and not self.warming(s) and self.significant(s):
            self.open[s] = False
            self.status[DECIDED] += 1
        self.place(s)

    def significant(self, s: int) -> bool:
        """Whether the best action's confidence interval lies above every other's."""
        board, best = self.board, self.board.leaders(s)[0]
        lowest = board.mean[s, best] - self.radius(s, best)
        for a in range(board.count.shape[1]):
            if a != best and board.allowed[s, a] and board.mean[s, a] + self.radius(s, a) > lowest:
                return False
        return True

    def radius(self, s: int, a: int) -> float:
        """range · √((T + 1) · ln((T + 1)·K²/δ²)) / 2T, Robbins's normal-mixture bound for returns within that range.

        The test is repeated after every turn, so the bound must hold at all T at once. It does, with chance 1 − δ/K.
        """
        pulls = self.board.count[s, a]
        logarithm = math.log(pulls + 1) + 2 * math.log(self.board.arms[s] / self.delta)
        return self.board.whole_range() * math.sqrt((pulls + 1) * logarithm) / (2 * pulls)

    def priority(self, s: int) -> float:
        if not self.open[s] or self.board.pulls[s] >= self.shares[s]:
            return -np.inf
        value = _WARMING - self.board.pulls[s] if self.warming(s) else self.selector.priority(s)
        return value + self.state_luck[s]

    def place(self, s: int) -> None:
        node = self.leaves + s
        self.key[node] = self.priority(s)
        while node > 1:
            node //= 2
            self.play(node)

    def play(self, node: int) -> None:
        child = 2 * node + (self.key[2 * node + 1] > self.key[2 * node])
        self.key[node], self.winner[node] = self.key[child], self.winner[child]


class _Apart(_Loop):
    """States that do not depend on each other, so that one may go on while another waits."""

    def __init__(self, tally: Tally, *args: Any) -> None:
        super().__init__(tally, *args)
        self.shares = tally.shares()

    def first_pulls(self, tally: Tally) -> np.ndarray:
        return _places_by_luck(tally) < self.shares[:, None]

    def run(self, turns: int) -> int:
        outcome = FINISHED
        for s in range(len(self.open)):
            while self.board.pulls[s] < self.shares[s]:
                if not self.pull(s):
                    outcome = NEEDS_RETURNS
                    break
        return outcome
