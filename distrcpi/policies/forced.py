"""Where the mask leaves one action, a policy need not be asked. In an action of many parts, that is common."""

from collections.abc import Callable

from distrcpi.compiler import Routine, bind
from distrcpi.compiler.columns import scratch, take
from distrcpi.models.lanes import Lanes
from distrcpi.models.model import Model
from distrcpi.policies.base import Choosing
from distrcpi.policies.some_lanes import ForSomeLanes, SomeLanes

_OPEN = -1


def unless_forced(model: Model, decide: Callable[[Lanes], Routine], lanes: Lanes) -> Routine:
    """`decide` binds a deterministic policy to lanes; here, to those of the states that offer a choice."""
    some = SomeLanes(lanes)
    pick = bind(_PickOpen(model.dynamics.bind(_TakeForced(model, lanes)), some))
    return bind(ForSomeLanes(pick, decide(some.picked), bind(_PutBack(some))))


class _TakeForced(Choosing):
    def lane(self, i: int) -> None:
        lanes = self.lanes
        state = take(lanes.states, i, scratch(lanes.states, lanes.state_size))
        lanes.action[i] = _OPEN
        for action in range(self.n_actions):
            if self.mask.allowed(state, action):
                if lanes.action[i] != _OPEN:
                    lanes.action[i] = _OPEN
                    break
                lanes.action[i] = action


class _PickOpen:
    def __init__(self, take_forced: Routine, some: SomeLanes) -> None:
        self.take_forced = take_forced
        self.some = some

    def run(self, n: int) -> int:
        self.take_forced.run(n)
        count = 0
        for i in range(n):
            self.some.origin[count] = i
            count += self.some.lanes.action[i] == _OPEN
        self.some.gather(count)
        return count


class _PutBack:
    def __init__(self, some: SomeLanes) -> None:
        self.some = some

    def run(self, n: int) -> int:
        some = self.some
        for k in range(n):
            some.lanes.action[some.origin[k]] = some.picked.action[k]
        return n
