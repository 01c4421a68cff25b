"""No other program's files are overwritten, and one driver holds a folder at a time."""

import json
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import distrcpi
from distrcpi.storage.json_files import plain, write_json
from distrcpi.storage.leases import holding

STORED = Path(__file__).parents[1] / "stored/format-1"
CAR = {"simulator": "mountain-car", "iterations": 0, "episodes": 2}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("theirs", [{"format": 1}, {"format": 1, "settings": {}, "code": {}}, {"format": "1"}, [], {}])
def test_another_programs_manifest_is_refused(tmp_path, theirs):
    for name in ("settings.json", "sweep.json", "history.parquet"):
        (tmp_path / name).write_text(json.dumps(theirs))
    before = contents(tmp_path)
    with pytest.raises(distrcpi.InputError, match="does not belong to a distrcpi run"):
        distrcpi.train("mountain-car", iterations=0, workers=1, out=tmp_path)
    with pytest.raises(distrcpi.InputError, match="does not belong to a distrcpi sweep"):
        distrcpi.sweep(CAR, tmp_path, workers=1)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["report/index.html", "report/scores.png", "report"])
def test_a_report_replaces_only_a_report(tmp_path, name):
    shutil.copytree(STORED / "sweep", tmp_path, dirs_exist_ok=True)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("my notes")
    before = contents(tmp_path)
    with pytest.raises(distrcpi.InputError, match=r"not part of a distrcpi report|Cannot write"):
        distrcpi.report(tmp_path)
    assert contents(tmp_path) == before
    (tmp_path / name).unlink()
    assert distrcpi.report(tmp_path) == distrcpi.report(tmp_path)


def test_a_link_in_the_folder_is_not_written_through(tmp_path):
    (tmp_path / "notes").write_text("mine")
    (tmp_path / ".result.json.part").symlink_to(tmp_path / "notes")
    write_json(tmp_path / "result.json", 1)
    assert [(tmp_path / name).read_text() for name in ("notes", "result.json")] == ["mine", "1"]


def test_folders_of_other_numerics_are_refused_and_kept_whole(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    before = contents(tmp_path)
    with pytest.raises(distrcpi.InputError, match="the numbers of this release differ"):
        distrcpi.train("mountain-car", workers=1, out=tmp_path / "run")
    with pytest.raises(distrcpi.InputError, match="the numbers of this release differ"):
        distrcpi.sweep(CAR, tmp_path / "sweep", workers=1)
    assert contents(tmp_path) == before


def test_a_large_array_is_named_as_format_1_names_it():
    assert plain(np.arange(200.0).reshape(2, 100)) == "array of shape (2, 100), 1dcf498c"


@contextmanager
def driver_on_another_host(folder):
    """It has no `flock`, holds the folder, and writes there when it is told to."""
    program = f"""
import errno, fcntl, pathlib, socket
def flock(*args): raise OSError(errno.ENOSYS, "Function not implemented")
fcntl.flock, socket.gethostname = flock, lambda: "another-host"
from distrcpi.storage import json_files, leases
leases.LEASE, folder = 1.0, pathlib.Path({str(folder)!r})
with leases.holding(folder, "settings.json"):
    input("holding\\n")
    json_files.write_json(folder / "settings.json", "first")
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", program], text=True, **pipes) as process:
        try:
            assert process.stdout.readline() == "holding\n"
            yield process
        finally:
            process.kill()


def test_without_flock_a_live_driver_is_respected_and_a_killed_one_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr("distrcpi.storage.leases.LEASE", 1.0)
    with driver_on_another_host(tmp_path), pytest.raises(distrcpi.InputError, match="Another process is working"):
        distrcpi.train("mountain-car", iterations=0, workers=1, out=tmp_path)
    assert len(distrcpi.train("mountain-car", iterations=0, workers=1, out=tmp_path).iterations) == 1


def test_a_paused_driver_stops_once_it_has_been_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr("distrcpi.storage.leases.LEASE", 1.0)
    with driver_on_another_host(tmp_path) as first:
        first.send_signal(signal.SIGSTOP)
        with holding(tmp_path, "settings.json"):
            write_json(tmp_path / "settings.json", "second")
            first.send_signal(signal.SIGCONT)
            assert "Another process took over" in first.communicate("\n")[1]
    assert json.loads((tmp_path / "settings.json").read_text()) == "second"
