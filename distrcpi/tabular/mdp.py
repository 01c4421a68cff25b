"""A finite Markov decision process, in the one sparse form that every source is converted to."""

from __future__ import annotations

import operator
import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from distrcpi.core.arguments import as_discount
from distrcpi.core.errors import InputError
from distrcpi.tabular import arrays
from distrcpi.tabular.environments import read_environment
from distrcpi.tabular.inputs import ROUNDING, DenseOrSparse, as_start
from distrcpi.tabular.names import Names
from distrcpi.tabular.pairs import Pairs
from distrcpi.tabular.threads import row_sums
from distrcpi.tabular.transitions import Transitions, from_rows, start_by_name

if TYPE_CHECKING:
    import gymnasium

NEGLIGIBLE = 1e-13
"""A smaller probability that a step ends the episode counts as none."""


@dataclass(frozen=True, eq=False, repr=False)
class TabularMDP:
    """A finite model whose transitions are all listed. Build one with a `from_` method.

    It has a row for each allowed state-action pair, sorted by state and then action. A state with none is terminal.
    Below, S is the number of states, A of actions and L of pairs.
    """

    first: np.ndarray
    """The rows of state s are `first[s]:first[s + 1]`."""
    action: np.ndarray
    """The action number of each row."""
    transitions: sparse.csr_array
    """(L, S) probabilities. What a row lacks of 1 is the probability that the episode ends."""
    rewards: np.ndarray
    """The expected reward of each row."""
    start: np.ndarray
    """The probability of starting in each state."""
    states: Names
    """The name of each state. In a table made from a simulator, an array of its states."""
    actions: Sequence[Any]
    """The name of each action."""
    discount: float = 0.99
    """The weight of the next step's reward. 1 asks for total reward."""
    average_reward: bool = False
    """Whether the objective is the long-run average reward per step. `discount` is then ignored."""
    ends: bool = True
    """Whether any episode can end."""
    times: np.ndarray | None = None
    """The expected time of each row, if it was made from a simulator whose steps differ in length. The discount is then
    per unit of time, and each probability in `transitions` is already multiplied by that of its step."""
    entry_names: tuple[str, ...] = ()
    """Of the entries of a simulator's state, if it names them."""
    part_names: tuple[str, ...] = ()
    """Likewise of the parts of its action."""
    title: str = ""  # the name of a built-in model

    def __post_init__(self) -> None:
        as_discount(self.discount)
        if not (isinstance(self.average_reward, int | np.bool_) and self.average_reward in (True, False)):
            raise InputError(f"average_reward must be true or false, not {self.average_reward!r}.")

    def __repr__(self) -> str:
        return f"TabularMDP({self.n_states:,} states, {self.n_actions:,} actions, {self.transitions.nnz:,} transitions)"

    @property
    def n_states(self) -> int:
        """S, which includes terminal states."""
        return len(self.first) - 1

    @property
    def n_actions(self) -> int:
        """A."""
        return len(self.actions)

    @property
    def effective_discount(self) -> float:
        """`discount`, or 1 under average reward."""
        return 1.0 if self.average_reward else self.discount

    @property
    def backup_discount(self) -> float:
        """What the next state's value is multiplied by, besides its entry in `transitions`."""
        return self.effective_discount if self.times is None else 1.0

    @property
    def is_enumerated(self) -> bool:
        """Whether it was made from a simulator, whose states are then its `states`."""
        return isinstance(self.states, np.ndarray)

    @property
    def terminal(self) -> np.ndarray:
        """Whether each state is terminal."""
        return self.first[1:] == self.first[:-1]

    @property
    def state_of_row(self) -> np.ndarray:
        """The state number of each row."""
        return np.arange(self.n_states).repeat(np.diff(self.first))

    @cached_property
    def can_end(self) -> np.ndarray:
        """Whether the episode can end on each row."""
        going_on = self.transitions @ np.where(self.terminal, 0.0, 1.0)
        rounding = np.finfo(float).eps * np.diff(self.transitions.indptr)
        return going_on < 1 - NEGLIGIBLE - rounding

    def name(self, state: int | np.integer) -> Any:
        """The name of a state, or the simulator's state as a list.

        Args:
            state: Its number.
        """
        name = self.states[operator.index(state)]
        return name.tolist() if isinstance(name, np.ndarray | np.generic) else name

    @classmethod
    def from_transitions(
        cls,
        transitions: Iterable[Sequence[Any]],
        *,
        start: Hashable | Mapping[Any, float] | None = None,
        discount: float = 0.99,
        average_reward: bool = False,
    ) -> TabularMDP:
        """Build a table from a list of transitions. Repeats add up, and a state that only follows others is terminal.

        Args:
            transitions: Rows of (state, action, next_state, probability, reward), with any hashable names.
            start: A state, or a mapping from states to probabilities. Default: uniform, apart from terminal states.
            discount: The weight of the next step's reward. 1 asks for total reward.
            average_reward: Whether to optimise the long-run average reward per step instead.

        Example:
            >>> rows = [("low", "charge", "high", 1.0, -1), ("high", "work", "low", 1.0, 3)]
            >>> distrcpi.TabularMDP.from_transitions(rows, discount=0.9).states
            ['low', 'high']
        """
        listed = from_rows(transitions)
        probabilities = None if start is None else start_by_name(start, listed.state_names)
        return _from_listed(listed, probabilities, discount, average_reward)

    @classmethod
    def from_file(cls, path: str | os.PathLike, *, discount: float = 0.99, average_reward: bool = False) -> TabularMDP:
        """Read the transitions from a file. Episodes start in any state that is not terminal.

        Args:
            path: A CSV, Excel or Parquet file with the columns state, action, next_state, probability and reward.
            discount: As for `from_transitions`.
            average_reward: As for `from_transitions`.

        Example:
            >>> with open("door.csv", "w") as file:
            ...     print("state,action,next_state,probability,reward", "in,leave,out,1,5", sep="\\n", file=file)
            >>> distrcpi.TabularMDP.from_file("door.csv").states
            ['in', 'out']
        """
        from distrcpi.tabular.files import read_transitions  # which imports pyarrow

        return _from_listed(read_transitions(path), None, discount, average_reward)

    @classmethod
    def from_gymnasium(cls, env: gymnasium.Env, *, discount: float = 0.99) -> TabularMDP:
        """Read the table `P` of an environment. It is refused if a trial of the environment contradicts it.

        Args:
            env: Its `P[state][action]` lists (probability, next_state, reward, terminated).
            discount: As for `from_transitions`.

        Example:
            >>> import gymnasium
            >>> distrcpi.TabularMDP.from_gymnasium(gymnasium.make("FrozenLake-v1")).n_states
            16
        """
        listed, start = read_environment(env)
        return _from_listed(listed, start, discount, average_reward=False)

    @classmethod
    def from_arrays(
        cls,
        P: DenseOrSparse,
        R: DenseOrSparse,
        *,
        allowed: DenseOrSparse | None = None,
        terminal: ArrayLike = (),
        start: ArrayLike | None = None,
        discount: float = 0.99,
        average_reward: bool = False,
    ) -> TabularMDP:
        """Build a table from dense or sparse arrays that are ordered by state.

        Args:
            P: Probabilities: (S, A, S), or (S·A, S) with row s·A + a. A CSR matrix is shared, not copied.
            R: Rewards: (S, A). One of -inf bars the action.
            allowed: (S, A) booleans. Default: every action is allowed.
            terminal: State numbers, or a boolean for each state.
            start: A state number, or S probabilities. Default: uniform.
            discount: As for `from_transitions`.
            average_reward: As for `from_transitions`.

        Example:
            >>> P = [[[1, 0], [0, 1]], [[0, 1], [0.5, 0.5]]]
            >>> distrcpi.TabularMDP.from_arrays(P, R=[[0, -1], [2, 3]])
            TabularMDP(2 states, 2 actions, 5 transitions)
        """
        pairs = arrays.by_state(P, R).usable(allowed, terminal)
        return _from_numbered(pairs, start, discount, average_reward)

    @classmethod
    def from_mdptoolbox(
        cls,
        P: DenseOrSparse,
        R: DenseOrSparse,
        discount: float = 0.99,
        *,
        allowed: DenseOrSparse | None = None,
        terminal: ArrayLike = (),
        start: ArrayLike | None = None,
        average_reward: bool = False,
    ) -> TabularMDP:
        """Build a table from the arguments of pymdptoolbox's solvers.

        Args:
            P: Probabilities: (A, S, S), or a list of A dense or sparse matrices.
            R: Rewards: (S,), (S, A), or like P.
            discount: As for `from_transitions`.
            allowed: As for `from_arrays`.
            terminal: As for `from_arrays`.
            start: As for `from_arrays`.
            average_reward: As for `from_transitions`.

        Example:
            >>> stay, switch = np.eye(2), np.eye(2)[::-1]
            >>> distrcpi.TabularMDP.from_mdptoolbox([stay, switch], [0, 1], 0.9).rewards.tolist()
            [0.0, 0.0, 1.0, 1.0]
        """
        pairs = arrays.by_action(P, R).usable(allowed, terminal)
        return _from_numbered(pairs, start, discount, average_reward)

    @classmethod
    def from_quantecon(
        cls,
        R: DenseOrSparse,
        Q: DenseOrSparse,
        beta: float,
        s_indices: ArrayLike | None = None,
        a_indices: ArrayLike | None = None,
        *,
        terminal: ArrayLike = (),
        start: ArrayLike | None = None,
        average_reward: bool = False,
    ) -> TabularMDP:
        """Build a table from the arguments of QuantEcon's `DiscreteDP`.

        Args:
            R: Rewards: (S, A), or (L,) with the indices.
            Q: Probabilities: (S, A, S), or (L, S) with the indices.
            beta: The discount.
            s_indices: The state of each of the L pairs, which may be in any order.
            a_indices: The action of each.
            terminal: As for `from_arrays`.
            start: As for `from_arrays`.
            average_reward: As for `from_transitions`.

        Example:
            >>> R, Q = [5, 10, -1], [[0.5, 0.5], [0, 1], [0, 1]]
            >>> distrcpi.TabularMDP.from_quantecon(R, Q, 0.95, s_indices=[0, 0, 1], a_indices=[0, 1, 0])
            TabularMDP(2 states, 2 actions, 4 transitions)
        """
        pairs = arrays.by_quantecon(Q, R, s_indices, a_indices).usable(None, terminal)
        return _from_numbered(pairs, start, beta, average_reward)


def _from_numbered(pairs: Pairs, start: ArrayLike | None, discount: float, average_reward: bool) -> TabularMDP:
    if start is None:
        start = np.ones(pairs.n_states) / pairs.n_states
    mdp = _from_pairs(pairs, start, discount, average_reward)
    return _checked(mdp, end_probability=0.0)


@np.errstate(over="ignore", invalid="ignore")  # what is not finite is refused at the end
def _from_listed(listed: Transitions, start: ArrayLike | None, discount: float, average_reward: bool) -> TabularMDP:
    pairs, end_probability = listed.added_up()
    if start is None:
        has_actions = np.diff(pairs.first) > 0
        start = has_actions / has_actions.sum()
    mdp = _from_pairs(pairs, start, discount, average_reward)
    return _checked(replace(mdp, states=listed.state_names, actions=listed.action_names), end_probability)


def _from_pairs(pairs: Pairs, start: ArrayLike, discount: float, average_reward: bool) -> TabularMDP:
    """Its states and actions are named by their numbers."""
    return TabularMDP(
        first=pairs.first,
        action=pairs.action,
        transitions=pairs.transitions,
        rewards=pairs.rewards,
        start=as_start(start, pairs.n_states),
        states=range(pairs.n_states),
        actions=range(pairs.n_actions),
        discount=discount,
        average_reward=average_reward,
    )


def _checked(mdp: TabularMDP, end_probability: np.ndarray | float) -> TabularMDP:
    """Refuse what is no distribution, and absorb rounding. `end_probability` is that of the episode, on each row."""
    if not len(mdp.rewards):
        raise InputError("Every state is terminal, so there is nothing to decide.")
    matrix = mdp.transitions
    sums = row_sums(matrix)
    if sums.min(initial=0) < 0:
        raise InputError(f"{_pair_of(mdp, sums.argmin())} has the negative probability {sums.min():g}.")
    sums += end_probability
    error = np.abs(sums - 1)
    sums_to_one = error <= ROUNDING
    if not sums_to_one.all():
        row = sums_to_one.argmin()
        raise InputError(f"The probabilities of {_pair_of(mdp, row)} sum to {sums[row]:.9g}, not 1.")
    require_finite_rewards(mdp)
    if error.max(initial=0) > 1e-14:
        matrix.data = matrix.data / sums.repeat(np.diff(matrix.indptr))  # not in place: the user may share the array
    return replace(mdp, ends=bool(np.any(end_probability) or mdp.terminal.any()))


def require_finite_rewards(mdp: TabularMDP) -> None:
    finite = np.isfinite(mdp.rewards)
    if not finite.all():
        row = finite.argmin()
        raise InputError(f"The reward of {_pair_of(mdp, row)} is {mdp.rewards[row]}.")


def _pair_of(mdp: TabularMDP, row: np.integer) -> str:
    return f"state {mdp.name(mdp.state_of_row[row])!r}, action {mdp.actions[mdp.action[row]]!r}"
