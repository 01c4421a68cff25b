"""The decision cache: with integer states, a policy need decide each state only once, and a critic value it once.

A state's numbers are packed side by side into a key of one or more 63-bit words, so equal keys mean equal states
and an answer is never wrong. A state with a number too large to pack is simply decided each time. The table has a fixed
size, and a new entry replaces what was in its slot. Where it rarely hits, it is bypassed for a while.
"""

import math
from collections.abc import Callable

import numpy as np

from distrcpi.compiler import Constant, Routine, bind
from distrcpi.core.keys import GOLDEN
from distrcpi.models.lanes import Lanes
from distrcpi.models.spaces import Spaces
from distrcpi.policies.some_lanes import ForSomeLanes, SomeLanes

MAX_SIZE = 63
"""The longest state that is packed."""
_MOST_IN_A_WORD = 7
_SLOT_BITS = 20
_FEW_SLOT_BITS = 16  # for a table that is emptied in every round
_REVIEW_AFTER = 1_000_000  # look-ups
_BYPASS_FOR = 8_000_000  # decisions
_LEAST_HIT_RATE = 0.15

# The entries of `_Memory.counters`
LOOKUPS = 0  # since the last review
MISSES = 1  # among those
TO_BYPASS = 2  # how many more decisions skip the table
RELOADS = 3  # of the predictor, when the table was last emptied

Answers = Callable[[Lanes], np.ndarray]
"""Picks the array that is filled in: the actions or the values."""


def can_hold(spaces: Spaces) -> bool:
    return spaces.integer_states and spaces.state_size <= MAX_SIZE


def cached(decide: Callable[[Lanes], Routine], lanes: Lanes, answers: Answers, reloads: np.ndarray | None) -> Routine:
    """`decide` binds a deterministic policy or a critic to lanes; here, to those of the states not seen before.

    All is forgotten when its predictor's `reloads` change.
    """
    memory = _Memory(lanes, answers, reloads)
    recall = bind(_Recall(memory))
    decide_unseen = decide(memory.unseen.picked)
    remember = bind(_Remember(memory))
    return bind(ForSomeLanes(recall, decide_unseen, remember))


class _Memory:
    def __init__(self, lanes: Lanes, answers: Answers, reloads: np.ndarray | None) -> None:
        self.lanes = lanes
        self.unseen = SomeLanes(lanes)
        self.words = Constant(math.ceil(lanes.state_size / _MOST_IN_A_WORD))
        self.per_word = Constant(math.ceil(lanes.state_size / self.words))
        self.bits = Constant(63 // self.per_word)
        """Of a key, for each number of the state."""
        self.answers = answers(lanes).view(np.uint64)
        self.new_answers = answers(self.unseen.picked).view(np.uint64)
        self.reloads = np.zeros(1, np.int64) if reloads is None else reloads
        self.slot_bits = (_SLOT_BITS if reloads is None else _FEW_SLOT_BITS) - (self.words - 1).bit_length()
        self.table = np.zeros((2**self.slot_bits, self.words + 1), np.uint64)
        """Each row has a key, and then its answer. No key's first word is 0."""
        self.key = np.zeros((self.words, lanes.width), np.uint64)
        """Of each lane's state. Its first word is 0 if that is not to be stored."""
        self.slot = np.zeros(lanes.width, np.uint64)
        self.counters = np.zeros(4, np.int64)


class _Recall:
    def __init__(self, memory: _Memory) -> None:
        self.memory = memory

    def run(self, n: int) -> int:
        """Answer the states that are known, gather the others, and return how many those are."""
        memory = self.memory
        if memory.counters[RELOADS] != memory.reloads[0]:
            memory.counters[RELOADS] = memory.reloads[0]
            for slot in range(len(memory.table)):
                memory.table[slot, 0] = 0
        misses = self.look_up(n) if memory.counters[TO_BYPASS] <= 0 else self.bypass(n)
        memory.unseen.gather(misses)
        return misses

    def bypass(self, n: int) -> int:
        self.memory.counters[TO_BYPASS] -= n
        for i in range(n):
            self.memory.unseen.origin[i] = i
            self.memory.key[0, i] = 0
        return n

    def make_keys(self, n: int) -> None:
        memory = self.memory
        lanes = memory.lanes
        bits = np.uint64(memory.bits)
        for i in range(n):
            overflow = hashed = np.uint64(0)
            for word in range(memory.words):
                key = np.uint64(1)
                for row in range(word * memory.per_word, min((word + 1) * memory.per_word, lanes.state_size)):
                    field = np.uint64(
                        lanes.states[row, i] + (1 << (memory.bits - 3))
                    )  # room for small negative numbers
                    key = key << bits | field
                    overflow = overflow | field
                memory.key[word, i] = key
                hashed = (hashed + (key ^ key >> np.uint64(29))) * np.uint64(GOLDEN)
            memory.key[0, i] = np.uint64(0) if overflow >> bits else memory.key[0, i]
            memory.slot[i] = hashed >> np.uint64(64 - memory.slot_bits)

    def look_up(self, n: int) -> int:
        memory = self.memory
        self.make_keys(n)
        misses = np.uint64(0)
        for i in range(n):
            slot = memory.slot[i]
            is_miss = memory.key[0, i] == 0
            for word in range(memory.words):
                is_miss |= memory.table[slot, word] != memory.key[word, i]
            memory.answers[i] = memory.table[slot, memory.words]
            memory.unseen.origin[misses] = i  # the next lane overwrites this after a hit, which spares a branch
            misses += np.uint64(is_miss)
        self.review(n, np.int64(misses))  # type: ignore[arg-type]
        return np.int64(misses)  # type: ignore[return-value]

    def review(self, n: int, misses: int) -> None:
        counters = self.memory.counters
        counters[LOOKUPS] += n
        counters[MISSES] += misses
        if counters[LOOKUPS] >= _REVIEW_AFTER:
            rarely_hits = counters[MISSES] > (1 - _LEAST_HIT_RATE) * counters[LOOKUPS]
            counters[TO_BYPASS] = _BYPASS_FOR if rarely_hits else 0
            counters[LOOKUPS] = 0
            counters[MISSES] = 0


class _Remember:
    def __init__(self, memory: _Memory) -> None:
        self.memory = memory

    def run(self, n: int) -> int:
        memory = self.memory
        for k in range(n):
            lane = memory.unseen.origin[k]
            answer = memory.new_answers[k]
            memory.answers[lane] = answer
            if memory.key[0, lane]:
                for word in range(memory.words):
                    memory.table[memory.slot[lane], word] = memory.key[word, lane]
                memory.table[memory.slot[lane], memory.words] = answer
        return n
