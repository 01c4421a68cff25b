"""A setting that is declared reaches every front end, and the loop's state survives the file format."""

import inspect
from dataclasses import fields

import pytest
from hypothesis import given
from hypothesis import strategies as st

import distrcpi
from distrcpi.runs.rows import HistoryRow
from distrcpi.training.checkpoints import as_row, from_row
from distrcpi.training.settings import SETTINGS

VALUES = {
    "policy": "random",
    "allocator": "uniform",
    "labels": "cost-sensitive",
    "learner": "tree",
    "critic": "linear",
    "effort": 2.0,
    "time_limit": 1000.0,
    "states": 20,
    "sampling": "visited",
    "budget": 3.0,
    "horizon": 30,
    "discount": 0.9,
    "iterations": 1,
    "paired": True,
    "textbook": True,
    "seed": 5,
}


def test_python_the_command_line_and_a_sweep_give_one_run(cli, tmp_path):
    assert VALUES.keys() == SETTINGS.keys() <= inspect.signature(distrcpi.train).parameters.keys()
    result = distrcpi.train("mountain-car", workers=1, out=tmp_path / "python", **VALUES)
    options = [
        f"--{name}" if value is True else f"--{name.replace('_', '-')}={value}" for name, value in VALUES.items()
    ]
    assert cli("train", "mountain-car", *options, "--workers=1", "--out=command")[0] == 0
    for name in ("settings.json", "result.json"):
        assert (tmp_path / "python" / name).read_text() == (tmp_path / "command" / name).read_text()
    (row,) = distrcpi.sweep({"simulator": "mountain-car", **VALUES}, workers=1).to_pylist()
    assert row["curve"] == result.history["score"].to_pylist()
    assert VALUES.items() <= row.items()


def test_a_misspelt_setting_is_named():
    with pytest.raises(distrcpi.InputError, match="Did you mean 'budget'"):
        distrcpi.train("mountain-car", budgett=3)


@given(st.builds(HistoryRow, **{field.name: st.integers(0, 10**6) for field in fields(HistoryRow)}))
def test_every_column_of_the_history_comes_back_from_the_loops_state(row):
    assert as_row(from_row(row)) == row


def test_given_states_cannot_be_redrawn():
    with pytest.raises(distrcpi.InputError, match="states must be a number"):
        distrcpi.train("mountain-car", states=[[-0.5, 0.0]], sampling="redrawn")
