"""An allocator reads statistics that it cannot change, and answers with a recommendation."""

import numpy as np
import pytest

import distrcpi
from distrcpi.allocators import ALLOCATORS, Recommendation
from distrcpi.testing import run_allocator, uniform_noise

ALLOWED = np.ones((4, 3), bool)


def returns(state, action, replicate):
    return action + uniform_noise(0, state, action, replicate)


class Answers(distrcpi.Allocator):
    """Tries the first two actions."""

    def __init__(self, answer):
        self.answer = answer

    def ask(self, tally):
        yield tally.allowed * [2, 2, 0]
        return self.answer


class Marks(distrcpi.Allocator):
    def ask(self, tally):
        yield 2 * tally.allowed
        tally.contending &= np.array([True, True, False])


class Writes(distrcpi.Allocator):
    def __init__(self, name):
        self.name = name

    def ask(self, tally):
        yield tally.allowed
        getattr(tally, self.name)[0] = 0


def test_the_recommendation_is_the_answer_and_regrets_are_against_it():
    allocator = Answers(Recommendation(np.array([0, 1, 0, 1])))
    q = distrcpi.estimate_q("mountain-car", "random", 4, allocator=allocator, horizon=5, workers=1)
    assert q.best.tolist() == [0, 1, 0, 1]
    assert not q.shortfall[np.arange(4), q.best].any()


def test_without_a_recommendation_the_best_marked_action_is_the_answer():
    assert run_allocator(Marks(), returns, ALLOWED, 2).best().tolist() == [1] * 4


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (np.zeros(4, int), "must return a Recommendation"),
        (Recommendation(np.zeros(3, int)), "for each of 4 states"),
        (Recommendation(np.zeros(4)), "for each of 4 states"),
        (Recommendation(np.full(4, 3)), "for each of 4 states"),
        (Recommendation(np.full(4, 2)), "has had a rollout"),
        (Recommendation(np.full(4, -1)), "has had a rollout"),
        (Recommendation(np.zeros(4, int), twin_of=np.array([0, 1, 3])), "twin_of"),
    ],
)
def test_an_unsound_recommendation_is_refused(answer, message):
    with pytest.raises(distrcpi.InputError, match=message):
        run_allocator(Answers(answer), returns, ALLOWED, 2)


@pytest.mark.parametrize("name", ["allowed", "count", "total", "squares", "weight", "tie_breaker"])
def test_statistics_cannot_be_written(name):
    with pytest.raises(distrcpi.InputError, match="read-only"):
        run_allocator(Writes(name), returns, ALLOWED, 2)


@pytest.mark.parametrize("name", ALLOCATORS)
def test_built_ins_leave_the_marks_alone_and_recommend(name):
    class Wrapper(distrcpi.Allocator):
        def ask(self, tally):
            answer = yield from distrcpi.allocators.as_allocator(name).ask(tally)
            assert tally.contending.all()
            assert answer.action.tolist() == [2] * 4
            return answer

    assert run_allocator(Wrapper(), returns, ALLOWED, 20).best().tolist() == [2] * 4
