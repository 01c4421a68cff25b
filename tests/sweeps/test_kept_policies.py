import pytest

import distrcpi
from tests.models import Queue

SPEC = {"simulator": Queue, "states": 50, "budget": 4, "iterations": 2, "set": {"arrival": [0.4, 0.6]}}


def test_policies_are_kept_also_for_rows_that_were_stored_without_them(tmp_path):
    before = distrcpi.sweep(SPEC, tmp_path, workers=1)
    assert not (tmp_path / "runs").exists()
    assert distrcpi.sweep(SPEC | {"keep_policies": True}, tmp_path, workers=2) == before
    for row in before.to_pylist():
        alone = distrcpi.train(Queue(row["arrival"]), states=50, budget=4, iterations=2, workers=1).policy
        kept = distrcpi.load_policy(tmp_path / "runs" / row["cell"], Queue)
        assert kept.predict(range(13)).tolist() == alone.predict(range(13)).tolist()
    assert distrcpi.report(tmp_path / "runs" / row["cell"], Queue).exists()


def test_a_cell_can_train_on_a_family(tmp_path):
    spec = {"simulator": Queue, "iterations": 1, "vary": {"arrival": [0.4, 0.6]}, "keep_policies": True}
    (row,) = distrcpi.sweep(spec, tmp_path, workers=1).to_pylist()
    assert row["score"] > row["start_score"]
    policy = distrcpi.load_policy(tmp_path / "runs" / row["cell"], Queue)
    assert distrcpi.exact.optimality_gap(Queue(0.6), policy).percent < 1


def test_they_need_a_folder():
    with pytest.raises(distrcpi.InputError, match="needs a folder"):
        distrcpi.sweep(SPEC | {"keep_policies": True})
