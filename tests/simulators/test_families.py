"""One policy for many values of a simulator's parameters."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import distrcpi
from distrcpi.exact import optimality_gap
from distrcpi.models.varied import Varied


@dataclass(frozen=True)
class Guess(distrcpi.Simulator):
    """The best action depends on the state and on each parameter. Members differ in their states and actions."""

    offset: float = 0.0
    size: int = 1
    side: str = "up"

    discount = 0.5
    unit = "cost"

    @property
    def n_actions(self):
        return 5 + self.size

    def reset(self, rng):
        return np.full(self.size, rng.integers(3))

    def step(self, state, action, rng):
        wanted = self.offset + (state[0] if self.side == "up" else 2 - state[0]) + self.size - 1
        state[:] = (state[0] + 1) % 3
        return -1.0 - abs(action - wanted), False

    def baseline(self, state):
        return self.n_actions - 1


@dataclass(frozen=True)
class InParts(distrcpi.Simulator):
    """It runs in plain Python."""

    room: int = 2

    n_actions = (3, 4)
    discount = 0.5

    def reset(self, rng):
        return np.array([0])

    def allowed(self, state, action, part):
        return action[: part + 1].sum() <= {"room": self.room}["room"]

    def step(self, state, action, rng):
        return -1.0 * abs(action[0] - self.room % 3) - abs(action[1] - 3), False


@dataclass(frozen=True)
class Scored(distrcpi.Simulator):
    wanted: int = 2

    n_actions = 6
    discount = 0.5

    def reset(self, rng):
        return np.array([0])

    def pair_features(self, state, action):
        return np.array([action])

    def step(self, state, action, rng):
        return -1.0 * abs(action - self.wanted), False


VARY = {"offset": [0.0, 1.0, 3.0], "size": (1, 2), "side": ["up", "down"]}
MEMBERS = Varied.of(VARY, Guess()).combinations(100)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("family")
    return distrcpi.train(distrcpi.Family(Guess, VARY), iterations=1, workers=1, out=out), out


def test_each_member_gets_its_optimum_also_from_the_folder(trained):
    result, out = trained
    assert len(MEMBERS) == 12
    assert result.score.mean == pytest.approx(2, abs=1e-3)
    stored = distrcpi.load_policy(out, Guess)
    for values in MEMBERS:
        member = Guess(**values)
        states = np.arange(3)[:, None].repeat(member.size, axis=1)
        best = member.offset + (states[:, 0] if member.side == "up" else 2 - states[:, 0]) + member.size - 1
        for policy in (result.policy.given(**values), stored.given(**values), distrcpi.load_policy(out, member)):
            assert policy.predict(states).tolist() == best.tolist()
    assert optimality_gap(member, result.policy).percent == pytest.approx(0, abs=1e-6)
    assert result.value(states[0], **values) == pytest.approx(-2, abs=0.2)


def test_workers_give_the_same_answer_and_the_folder_goes_on(trained):
    result, out = trained
    family = distrcpi.Family(Guess, VARY)
    assert distrcpi.train(family, iterations=1, workers=2).evaluation["start"] == result.evaluation["start"]
    assert len(distrcpi.train(family, iterations=2, workers=1, out=out).iterations) == 3
    with pytest.raises(distrcpi.InputError, match=r"vary\.offset"):
        distrcpi.train(distrcpi.Family(Guess, VARY | {"offset": [0.0, 2.0]}), workers=1, out=out)


def test_a_score_is_the_mean_over_members_and_a_function_gets_their_own_states():
    def rule(state):
        return len(state)

    costs = [-optimality_gap(Guess(**values), rule).value for values in MEMBERS]
    score = distrcpi.evaluate(distrcpi.Family(Guess, VARY), rule, episodes=20_000, workers=1)["policy"]
    assert abs(score.mean - np.mean(costs)) < 4 * score.stderr


def test_set_narrows_the_family(trained, cli, caplog):
    _, out = trained

    def baseline_cost(*assignments):
        options = [f"--set={each}" for each in assignments]
        status, text, errors = cli("evaluate", out, f"--simulator={__file__}:Guess", *options, "--workers=1", "--json")
        assert status == 0, errors
        return json.loads(text)["scores"]["start"]["mean"]

    assert baseline_cost("offset=3") == pytest.approx(4, abs=0.2)
    assert baseline_cost("offset=1", "size=2", "side=down") == pytest.approx(8, abs=0.2)
    assert "not the code" not in caplog.text


def test_parts_in_plain_python():
    family = distrcpi.Family(InParts, {"room": [3, 4]})
    assert not distrcpi.check(family).compiled
    policy = distrcpi.train(family, iterations=1, workers=1).policy
    assert [policy.given(room=room)([0]).tolist() for room in (3, 4)] == [[0, 3], [1, 3]]


def test_scored_actions():
    policy = distrcpi.train(distrcpi.Family(Scored, {"wanted": (1, 4)}), iterations=1, workers=1).policy
    assert [policy.given(wanted=wanted)([0]) for wanted in range(1, 5)] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({}, "from 1 to"),
        ({"ofset": (0, 1)}, "offset"),
        ({"offset": (2, 1)}, "from low to high"),
        ({"offset": [1, 1]}, "different"),
        ({"offset": (0, np.inf)}, "from low to high"),
    ],
)
def test_bad_ranges_are_refused(vary, message):
    with pytest.raises(distrcpi.InputError, match=message):
        distrcpi.Family(Guess, vary)


def test_mistakes_in_use_are_named(trained):
    policy = trained[0].policy
    with pytest.raises(distrcpi.InputError, match="needs the value of side"):
        policy.given(offset=1, size=1)
    with pytest.raises(distrcpi.InputError, match="one of"):
        policy.given(offset=1, size=1, side="left")
    with pytest.raises(distrcpi.InputError, match="at most 2 features"):
        policy.given(offset=1, size=3, side="up")
    with pytest.raises(distrcpi.InputError, match=r"policy\.given"):
        policy([0])
    with pytest.raises(distrcpi.InputError, match="Family"):
        distrcpi.solve(distrcpi.Family(Guess, VARY))


@given(st.integers(-5, 5), st.integers(1, 30), st.floats(1e-3, 1e3), st.integers(2, 200))
def test_members_lie_in_their_ranges_and_the_ranges_are_stored_exactly(low, width, high, most):
    varied = Varied.of({"size": (low, low + width), "offset": (0, high)}, Guess())
    members = varied.combinations(most)
    assert len(members) == most
    assert all(each["size"] in range(low, low + width + 1) and 0 <= each["offset"] <= high for each in members)
    assert Varied.of(json.loads(json.dumps(varied.stored)), None) == varied
