"""Where a run stops, what it says then, and how it goes on."""

import io
import sys
from itertools import count
from types import ModuleType, SimpleNamespace

import pytest

import distrcpi
from distrcpi.evaluation.comparison import Gain
from distrcpi.training.diagnosis import advice
from distrcpi.training.history import Iteration, Past, Performance, Spending, Standing, Verdict
from distrcpi.training.loop import Listener
from distrcpi.training.parts.stopping import AtEffort
from distrcpi.training.plan import DEFAULT_WORK
from tests.models import Queue, numbers

SMALL = {"states": 100, "budget": 4, "workers": 1}


def past_with(gain_of, iterations, *, beats_start=True, episode_steps=50):
    performance = Performance(100.0, 99.0, 101.0, episode_steps, 1000)
    verdicts = [Verdict(performance, gain_of(n), Standing(n * beats_start, n)) for n in range(iterations + 1)]
    return Past(
        tuple(Iteration(number, verdict, Spending(rounds=20, horizon=16)) for number, verdict in enumerate(verdicts))
    )


def work_at(effort, gain_of, **options):
    rule = AtEffort(effort, least_work=10, waits_for_critic=True, goal=None)
    past = next(filter(rule.has_finished, (past_with(gain_of, n, **options) for n in count())))
    return past.work_up_to(past.last.number)


def improving(number):
    return Gain(1.0, 0.01)


def settled(number):
    return Gain(0.001, 0.01)


@pytest.mark.parametrize("gain_of", [improving, settled])
@pytest.mark.parametrize("effort", [0.3, 2, 4, 50])
def test_effort_multiplies_the_work_of_a_default_run(gain_of, effort):
    assert work_at(effort, gain_of) == pytest.approx(effort * work_at(1, gain_of), rel=0.2)


def test_a_run_ends_early_once_it_has_beaten_its_start_and_settled():
    assert work_at(1, improving) == pytest.approx(DEFAULT_WORK, rel=0.1)
    assert work_at(1, settled) < DEFAULT_WORK / 3
    assert work_at(1, settled, beats_start=False) == work_at(1, settled, episode_steps=64_000) == work_at(1, improving)


def test_a_small_gain_counts_for_less_after_a_great_one():
    def work_after(start_score):
        rule = AtEffort(1, least_work=10, waits_for_critic=False, goal=None)
        start = Iteration(0, Verdict(Performance(start_score, start_score, start_score, 50, 1000), Gain(), Standing()))
        return rule.most_work(Past((start, *past_with(lambda number: Gain(0.2, 0.01), 8).iterations[1:])))

    assert work_after(500.0) < DEFAULT_WORK / 3
    assert work_after(90.0) == work_after(-float("inf")) == DEFAULT_WORK


def test_the_advice_follows_the_last_gains():
    assert "still improving" in advice(past_with(improving, 8))
    assert "unlikely to pay" in advice(past_with(settled, 8))
    assert "too noisy" in advice(past_with(lambda number: Gain(0.0, 5.0), 8))


def test_more_effort_continues_the_same_folder(tmp_path):
    whole = distrcpi.train("mountain-car", effort=0.05, workers=1)
    less = distrcpi.train("mountain-car", effort=0.02, workers=1, out=tmp_path)
    written = (tmp_path / "iterations/001/critic.npz").stat().st_mtime_ns
    more = distrcpi.train("mountain-car", effort=0.05, workers=1, out=tmp_path)
    assert len(less.history) < len(more.history) and more.score.mean < less.score.mean
    assert numbers(more.history) == numbers(whole.history) and more.value([-0.5, 0]) == whole.value([-0.5, 0])
    assert (tmp_path / "iterations/001/critic.npz").stat().st_mtime_ns == written
    assert more.advice in str(more) and "still improving" in more.summary()["advice"]


class Clock(Listener):
    """An hour passes in each iteration."""

    def __init__(self, monkeypatch):
        self.now = 1.0
        for module in ("loop", "train", "parts.stopping"):
            real = sys.modules[f"distrcpi.training.{module}"].time
            clock = SimpleNamespace(monotonic=lambda: self.now, perf_counter=real.perf_counter)
            monkeypatch.setattr(sys.modules[f"distrcpi.training.{module}"], "time", clock)

    def iteration(self, iteration, *, resumed):
        self.now += 3600 * (not resumed and iteration.number > 0)


def test_the_clock_picks_only_where_to_stop(tmp_path, monkeypatch):
    whole = distrcpi.train(Queue(), iterations=16, **SMALL)
    clock = Clock(monkeypatch)
    first = distrcpi.train(Queue(), time_limit=1.5 * 3600, out=tmp_path, progress=clock, **SMALL)
    second = distrcpi.train(Queue(), time_limit=13.5 * 3600, out=tmp_path, progress=clock, **SMALL)
    assert numbers(first.history) == numbers(whole.history[:3])
    assert numbers(second.history) == numbers(whole.history)


def test_an_iteration_that_outlasts_the_limit_is_given_up_unless_it_is_the_first(monkeypatch):
    clock = Clock(monkeypatch)
    clock.iteration = lambda iteration, resumed: None
    clock.work = lambda done, most: setattr(clock, "now", clock.now + 3600 * (done > 2))
    assert len(distrcpi.train(Queue(), time_limit=3000, progress=clock, **SMALL).history) == 3
    assert len(distrcpi.train(Queue(), time_limit=1e-6, **SMALL).history) == 2


@pytest.mark.parametrize("bad", [{"effort": 0}, {"effort": 1e9}, {"time_limit": -1}, {"time_limit": "long"}], ids=str)
def test_bad_limits_name_themselves(bad):
    with pytest.raises(distrcpi.InputError, match=next(iter(bad))):
        distrcpi.train(Queue(), **bad)


@pytest.mark.parametrize("place", ["terminal", "notebook", "file"])
def test_python_shows_a_bar_where_someone_watches(place, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: place == "terminal"
    monkeypatch.setattr(sys, "stderr", stream)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", ModuleType("ipykernel"))
    distrcpi.train(Queue(), iterations=1, progress=False, **SMALL)
    assert not stream.getvalue()
    distrcpi.train(Queue(), iterations=3, **SMALL)
    assert ("iteration 2" in stream.getvalue() and " left" in stream.getvalue()) == (place != "file")


def test_a_run_ends_once_every_episode_lasts_as_long_as_it_can():
    result = distrcpi.train("inverted-pendulum", workers=1)
    assert result.history["score"].to_pylist().index(3000) == len(result.history) - 1
