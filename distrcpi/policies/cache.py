"""The decision cache: with integer states, a policy need decide each state only once.

A state's numbers are packed side by side into one 63-bit key, so equal keys mean equal states and an
answer is never wrong. A state too large to pack is simply decided each time. The table has a fixed
size, and a newcomer takes the place of what was there. Where it rarely hits, it steps aside for a while.
"""

from collections.abc import Callable

import numpy as np

from distrcpi.compiler import Constant, Routine, bind
from distrcpi.models.lanes import Lanes
from distrcpi.models.spaces import Spaces

MAX_SIZE = 21
"""The longest state that can be packed."""
_SLOT_BITS = 20
_REVIEW_AFTER, _REST, _WORTHWHILE = 1_000_000, 8_000_000, 0.15  # look-ups, look-ups, and a share of hits
LOOKUPS, MISSES, RESTING = range(3)


def can_hold(spaces: Spaces) -> bool:
    return spaces.integer_states and spaces.state_size <= MAX_SIZE


def cached(decide: Callable[[Lanes], Routine], lanes: Lanes) -> Routine:
    """`decide` binds a deterministic policy to lanes; here, to lanes that hold only the states not seen before."""
    memory = _Memory(lanes, Lanes(lanes.state_size, lanes.states.dtype, lanes.width))
    return bind(_Cached(bind(_Recall(memory)), decide(memory.unseen), bind(_Remember(memory))))


class _Memory:
    def __init__(self, lanes: Lanes, unseen: Lanes) -> None:
        self.lanes, self.unseen, self.bits = lanes, unseen, Constant(63 // lanes.state_size)
        self.table = np.zeros((2**_SLOT_BITS, 2), np.uint64)
        """Rows of (key, action). No key is 0."""
        self.key, self.slot, self.origin = np.zeros((3, lanes.width), np.uint64)
        self.counters = np.zeros(3, np.int64)


class _Cached:
    def __init__(self, recall: Routine, decide: Routine, remember: Routine) -> None:
        self.recall, self.decide, self.remember = recall, decide, remember

    def run(self, n: int) -> int:
        misses = self.recall.run(n)
        if misses:
            self.decide.run(misses)
            self.remember.run(misses)
        return n


class _Recall:
    def __init__(self, memory: _Memory) -> None:
        self.memory = memory

    def run(self, n: int) -> int:
        """Answer the states that are known, gather the others, and return how many those are."""
        memory, lanes = self.memory, self.memory.lanes
        misses = self.look_up(n) if memory.counters[RESTING] <= 0 else self.rest(n)
        for row in range(lanes.state_size):
            for k in range(misses):
                memory.unseen.states[row, k] = lanes.states[row, memory.origin[k]]
        return misses

    def rest(self, n: int) -> int:
        self.memory.counters[RESTING] -= n
        for i in range(n):
            self.memory.origin[i], self.memory.key[i] = i, 0
        return n

    def look_up(self, n: int) -> int:
        memory, lanes, bits = self.memory, self.memory.lanes, np.uint64(self.memory.bits)
        for i in range(n):
            key, overflow = np.uint64(1), np.uint64(0)
            for row in range(lanes.state_size):
                field = np.uint64(lanes.states[row, i] + (1 << (memory.bits - 3)))  # room for small negative numbers
                key, overflow = key << bits | field, overflow | field
            memory.key[i] = np.uint64(0) if overflow >> bits else key
            memory.slot[i] = (key ^ key >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _SLOT_BITS)
        misses = np.uint64(0)
        for i in range(n):
            slot, key = memory.slot[i], memory.key[i]
            lanes.action[i], memory.origin[misses] = memory.table[slot, 1], i
            misses += np.uint64((memory.table[slot, 0] != key) | (key == 0))
        self.review(n, np.int64(misses))  # type: ignore[arg-type]
        return np.int64(misses)  # type: ignore[return-value]

    def review(self, n: int, misses: int) -> None:
        counters = self.memory.counters
        counters[LOOKUPS] += n
        counters[MISSES] += misses
        if counters[LOOKUPS] >= _REVIEW_AFTER:
            counters[RESTING] = _REST if counters[MISSES] > (1 - _WORTHWHILE) * counters[LOOKUPS] else 0
            counters[LOOKUPS] = counters[MISSES] = 0


class _Remember:
    def __init__(self, memory: _Memory) -> None:
        self.memory = memory

    def run(self, n: int) -> int:
        memory = self.memory
        for k in range(n):
            lane, action = memory.origin[k], memory.unseen.action[k]
            memory.lanes.action[lane] = action
            if memory.key[lane]:
                memory.table[memory.slot[lane], 0], memory.table[memory.slot[lane], 1] = memory.key[lane], action
        return n
