"""The loops behind every sequential allocator.

They run compiled until they need a return that has not been fetched, and then ask for more in bulk. What depends on all
states (ln t, GapE's H) is renewed when the range grows, and once in every N turns, or N·K/10 if that is more.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from typing import NamedTuple

import numpy as np

from distrcpi.allocators.contract import Asking, Fresh, Peek, Recommendation, Request
from distrcpi.allocators.sequential.actions import ActionRule
from distrcpi.allocators.sequential.fetching import worth_fetching
from distrcpi.allocators.sequential.running import TIE_SCALE, RunningTally
from distrcpi.allocators.sequential.selectors import Selector
from distrcpi.allocators.sequential.tournament import TournamentTree
from distrcpi.allocators.tally import Tally
from distrcpi.compiler import bind

# What a loop's `run` returns
FINISHED, NEEDS_RETURNS, NEEDS_STATES, PAUSED = range(4)

# The entries of `_AcrossStates.status`
_STATE = 0  # whose turn it is
_TO_GO = 1  # its rollouts in this turn
_UNTIL_REFRESH = 2  # turns
_IN_PLAY = 3  # the states that have entered so far, decided or not
_DECIDED = 4

_TURNS_AT_ONCE = 2**18
_UNTRIED_PRIORITY = 1e6  # of a state with actions that have not had their first rollouts


class Stop(NamedTuple):
    """With a `delta`, a state retires once its best action is significant, and a fresh one replaces it if it can."""

    delta: float
    examples: float
    """The allocation ends after this many states are decided."""


def per_state(tally: Tally, make_rule: Callable[[RunningTally], ActionRule]) -> Asking:
    """Every state gets its share of the budget, which the action rule spends."""
    running = RunningTally(tally)
    loop = _PerState(tally, running, make_rule(running))
    yield from _run(loop, tally)
    return _best_means(tally, running)


def across_states(
    tally: Tally, make_parts: Callable[[RunningTally], tuple[Selector, ActionRule]], stop: Stop
) -> Asking:
    """The selector gives each turn to a state, in which the action rule chooses."""
    running = RunningTally(tally)
    loop = _AcrossStates(tally, running, *make_parts(running), stop)
    while (yield from _run(loop, tally)) == NEEDS_STATES:
        yield Fresh(max(len(tally.count) // 2, 16))
        running = running.extended(tally)
        loop = _AcrossStates(tally, running, *make_parts(running), stop).resuming(loop)
    return _best_means(tally, running)


def _run(loop: _PerState | _AcrossStates, tally: Tally) -> Generator[Request, None, int]:
    """Until it has finished or needs states. The tally has then caught up."""
    routine = bind(loop)
    while True:
        outcome = routine.run(_TURNS_AT_ONCE)
        if outcome == PAUSED:
            continue
        yield loop.running.uncounted(tally)
        if outcome != NEEDS_RETURNS:
            return outcome
        yield Peek(np.maximum(worth_fetching(tally, loop.wanted(tally), loop.short), loop.short))
        loop.short[:] = False
        if loop.running.follow(tally):
            routine = bind(loop)


def _best_means(tally: Tally, running: RunningTally) -> Recommendation:
    """These allocators answer with the best plain mean, even on paired rollouts."""
    return Recommendation(np.where(running.state_count > 0, tally.rank(running.mean).argmin(axis=1), -1))


def _order_of_first_rollouts(tally: Tally) -> np.ndarray:
    """Each action's place in it, within its state."""
    return tally.rank(np.where(tally.allowed, tally.tie_breaker.astype(float), -np.inf))


class _Loop(ABC):
    def __init__(self, running: RunningTally, rule: ActionRule, shares: np.ndarray) -> None:
        self.running = running
        self.rule = rule
        self.first_rollouts = rule.first_rollouts
        self.shares = shares
        """The most rollouts that each state may have."""
        self.undecided = np.ones(len(shares), bool)
        self.short = np.zeros(running.count.shape, bool)
        """Marks the pairs whose next return was needed and had not been fetched."""

    def wanted(self, tally: Tally) -> np.ndarray:
        """Marks the pairs that may yet be chosen."""
        has_turns_left = self.undecided & (self.running.state_count < self.shares)
        wanted = tally.allowed & has_turns_left[:, None]
        return wanted & self.reached(tally) if tally.limit < tally.allowed.sum() else wanted

    @abstractmethod
    def reached(self, tally: Tally) -> np.ndarray:
        """Marks the pairs that a budget below one rollout each reaches. No return has a say in that."""

    def has_untried(self, s: int) -> bool:
        return self.running.state_count[s] < self.first_rollouts * self.running.n_allowed[s]

    def roll_out(self, s: int) -> bool:
        """Take one return in the state. Returns False if that has to be fetched first."""
        has_no_choice = self.has_untried(s) or self.running.n_allowed[s] == 1
        a = self.running.least_tried(s) if has_no_choice else self.rule.pick(s)
        if self.running.take(s, a):
            return True
        self.short[s, a] = True
        return False


class _PerState(_Loop):
    """The states do not depend on each other, so one may go on while another waits."""

    def __init__(self, tally: Tally, running: RunningTally, rule: ActionRule) -> None:
        super().__init__(running, rule, tally.shares())

    def reached(self, tally: Tally) -> np.ndarray:
        return _order_of_first_rollouts(tally) < self.shares[:, None]

    def run(self, turns: int) -> int:
        outcome = FINISHED
        for s in range(len(self.shares)):
            while self.running.state_count[s] < self.shares[s]:
                if not self.roll_out(s):
                    outcome = NEEDS_RETURNS
                    break
        return outcome


class _AcrossStates(_Loop):
    def __init__(self, tally: Tally, running: RunningTally, selector: Selector, rule: ActionRule, stop: Stop) -> None:
        super().__init__(running, rule, np.where(running.n_allowed > 1, tally.limit, 1))
        n_states = len(tally.count)
        self.selector = selector
        self.first_rollouts = max(rule.first_rollouts, selector.first_rollouts)
        self.limit = tally.limit
        self.delta = float(stop.delta)
        self.examples = float(stop.examples)
        self.replaces = tally.replaceable and stop.delta > 0
        self.n_undecided = n_states
        """How many states are kept in play, if decided ones are replaced."""
        self.refresh_every = max(n_states, tally.count.size // 10)
        self.range_at_refresh = np.zeros(1)
        self.status = np.zeros(5, np.int64)
        self.status[_IN_PLAY] = n_states
        self.state_tie_breaker = running.tie_breaker[:, 0] * 1024 % TIE_SCALE  # the low digits, which favour no action
        self.priorities = TournamentTree(n_states)

    def resuming(self, old: _AcrossStates) -> _AcrossStates:
        """Carry on from a loop over fewer states."""
        self.undecided[: len(old.undecided)] = old.undecided
        self.n_undecided = old.n_undecided
        self.refresh_every = old.refresh_every
        self.status = old.status
        self.status[_UNTIL_REFRESH] = 0
        return self

    def reached(self, tally: Tally) -> np.ndarray:
        n_states, n_actions = tally.allowed.shape
        state_place = np.argsort(np.argsort(-self.state_tie_breaker, kind="stable"))[:, None]
        action_place = _order_of_first_rollouts(tally)
        if self.rule.tries_all_in_a_turn:
            place = state_place * n_actions + action_place
        else:
            place = action_place * n_states + state_place
        return place < np.partition(place[tally.allowed], tally.limit)[tally.limit]

    def run(self, turns: int) -> int:
        status = self.status
        for _ in range(turns):
            if self.running.spent[0] >= self.limit or status[_DECIDED] >= self.examples:
                return FINISHED
            if status[_TO_GO] == 0:
                if self.replaces and status[_IN_PLAY] < self.n_undecided + status[_DECIDED]:
                    if status[_IN_PLAY] == len(self.undecided):
                        return NEEDS_STATES
                    status[_IN_PLAY] += 1
                    self.update_priority(status[_IN_PLAY] - 1)
                if not self.start_turn():
                    return FINISHED
            if not self.roll_out(status[_STATE]):
                return NEEDS_RETURNS
            status[_TO_GO] -= 1
            if status[_TO_GO] == 0:
                self.end_turn(status[_STATE])
        return PAUSED

    def start_turn(self) -> bool:
        """Returns False if no state wants one."""
        status = self.status
        if status[_UNTIL_REFRESH] == 0 or self.range_at_refresh[0] != self.running.whole_range():
            self.refresh()
        status[_UNTIL_REFRESH] -= 1
        s = self.priorities.top_item()
        status[_STATE] = s
        status[_TO_GO] = self.running.n_allowed[s] if self.rule.tries_all_in_a_turn else 1
        return self.priorities.top_value() > -np.inf

    def refresh(self) -> None:
        self.status[_UNTIL_REFRESH] = self.refresh_every
        self.range_at_refresh[0] = self.running.whole_range()
        self.rule.refresh()
        self.selector.refresh()
        for s in range(self.status[_IN_PLAY]):
            self.priorities.put(s, self.priority(s))
        self.priorities.rebuild()

    def end_turn(self, s: int) -> None:
        if self.delta > 0 and not self.has_untried(s) and self.is_significant(s):
            self.undecided[s] = False
            self.status[_DECIDED] += 1
        self.update_priority(s)

    def is_significant(self, s: int) -> bool:
        """Whether the best action's confidence interval lies above every other's."""
        running = self.running
        best = running.leaders(s)[0]
        lowest = running.mean[s, best] - self.radius(s, best)
        for a in range(running.count.shape[1]):
            if a != best and running.allowed[s, a] and running.mean[s, a] + self.radius(s, a) > lowest:
                return False
        return True

    def radius(self, s: int, a: int) -> float:
        """range · √((T + 1) · ln((T + 1)·K²/δ²)) / 2T, Robbins's normal-mixture bound for returns within that range.

        The test is repeated after every turn, so the bound must hold at all T at once. It does, with chance 1 − δ/K.
        """
        count = self.running.count[s, a]
        logarithm = math.log(count + 1) + 2 * math.log(self.running.n_allowed[s] / self.delta)
        return self.running.whole_range() * math.sqrt((count + 1) * logarithm) / (2 * count)

    def priority(self, s: int) -> float:
        count = self.running.state_count[s]
        if not self.undecided[s] or count >= self.shares[s]:
            return -np.inf
        value = _UNTRIED_PRIORITY - count if self.has_untried(s) else self.selector.priority(s)
        return value + self.state_tie_breaker[s]

    def update_priority(self, s: int) -> None:
        self.priorities.update(s, self.priority(s))
