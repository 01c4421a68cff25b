"""Ctrl-C and SIGTERM end a command that would otherwise never end, and leave nothing behind."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from distrcpi.executors.ray_launch import short_temporary_folder
from tests.models import all_gone, start, wait_until

MODEL = """
import os, subprocess, time
from dataclasses import dataclass
import numba, numpy as np, distrcpi

@numba.njit(nogil=True)
def compiled():
    while True:
        pass

def holding_the_lock():
    sum(range(10**18))

def deaf():
    while True:
        try:
            time.sleep(999)
        except BaseException:
            pass

def a_second_of_work():
    if not os.path.exists("slept"):
        os.mkdir("slept")
        time.sleep(1)

def crashing():
    os.kill(os.getpid(), 9)

@dataclass(frozen=True)
class Stuck(distrcpi.Simulator):
    how: str = ""
    n_actions = 2
    def reset(self, rng): return np.array([rng.random()])
    sample_state = reset
    def step(self, state, action, rng):
        if self.how == "slow":
            a_second_of_work()
        elif not os.path.exists("cured"):
            if self.how == "compiled":
                compiled.compile(())
            helper = subprocess.Popen(["sleep", "999"], start_new_session=True)
            os.symlink(str(helper.pid), "stuck")
            next(f for f in (compiled, holding_the_lock, deaf, crashing) if f.__name__ == self.how)()
        return float(action), True
"""


@pytest.fixture
def launch(tmp_path):
    """Starts commands in their own process groups, as a shell does, and checks that they leave no temporary file."""
    (tmp_path / "model.py").write_text(MODEL)
    started = []
    with short_temporary_folder() as temporary:

        def run(*args):
            started.append(start(*args, cwd=tmp_path, env=os.environ | {"TMPDIR": temporary}, start_new_session=True))
            return started[-1]

        yield run
        for command in started:
            command.terminate()
            command.communicate()
        assert not list(Path(temporary).glob("r*"))


def family_once_stuck(command, folder):
    wait_until(lambda: (folder / "stuck").is_symlink() or command.poll() is not None)
    assert command.poll() is None, command.stderr.read()
    return psutil.Process(command.pid).children(recursive=True)


def assert_stops(command, number, family):
    if number == signal.SIGINT:
        os.killpg(command.pid, number)  # as a terminal does
    else:
        command.send_signal(number)
    assert command.wait(60) == 128 + number
    assert all_gone(family)
    assert "Traceback" not in command.stderr.read()


@pytest.mark.parametrize(
    ("how", "line", "number"),
    [
        ("compiled", "train --workers 1", signal.SIGINT),
        ("holding_the_lock", "check", signal.SIGTERM),
        ("deaf", "train --workers 1", signal.SIGTERM),
        ("holding_the_lock", "train --workers 2", signal.SIGINT),
        ("holding_the_lock", "train --ray local --workers 1", signal.SIGTERM),
    ],
)
def test_a_stuck_simulator(launch, tmp_path, how, line, number):
    command = launch(*line.split(), "model.py:Stuck", "--set", f"how={how}")
    assert_stops(command, number, family_once_stuck(command, tmp_path))


def test_a_driver_that_is_stuck_beside_its_ray(launch, tmp_path):
    (tmp_path / "stall.py").write_text(
        "import os, sys, model\n"
        "class Stall(model.Stuck):\n"
        "    def __reduce__(self):\n"  # which the driver calls to send it to the workers
        "        if 'ray' in sys.modules and sys.modules['ray'].is_initialized():\n"
        "            os.symlink('driver', 'stuck')\n"
        "            model.holding_the_lock()\n"
        "        return Stall, ()\n"
    )
    command = launch("train", "stall.py:Stall", "--ray", "local", "--workers", 1)
    family = family_once_stuck(command, tmp_path)
    assert "raylet" in [process.name() for process in family]
    assert_stops(command, signal.SIGINT, family)


def test_saved_cells_outlast_a_forced_stop(launch, tmp_path):
    grid = 'simulator = "model.py:Stuck"\nmeasure = "labels"\nstates = 2\ntruth = 2\n[set]\nhow = ["slow", "deaf"]'
    (tmp_path / "grid.toml").write_text(grid)
    command = launch("sweep", "grid.toml", "--workers", 1)
    assert_stops(command, signal.SIGTERM, family_once_stuck(command, tmp_path))
    (tmp_path / "cured").mkdir()  # a file that the model names would count as changed data
    summary = json.loads(launch("sweep", "grid.toml", "--workers", 1, "--json").stdout.read())
    assert (summary["stored"], summary["ran"], summary["failed"]) == (1, 1, 0)


def test_a_crash_is_named_and_leaves_no_process(launch, tmp_path):
    command = launch("check", "model.py:Stuck", "--set", "how=crashing")
    assert command.wait(120) == 128 + signal.SIGKILL
    assert not psutil.pid_exists(int(os.readlink(tmp_path / "stuck")))
    assert "Ended by signal 9" in command.stderr.read()


def test_a_process_that_the_command_did_not_start_is_spared(tmp_path):
    line = f"sleep 999 >/dev/null 2>&1 & echo $!; exec {sys.executable} -m distrcpi no-such-command"
    done = subprocess.run(["sh", "-c", line], capture_output=True)
    neighbour = psutil.Process(int(done.stdout))
    state = neighbour.status()
    neighbour.kill()
    assert done.returncode == 2 and state != psutil.STATUS_ZOMBIE
