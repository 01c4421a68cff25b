import os
import re
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from tests.models import all_gone, start, wait_until

LOOPBACK = {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


@pytest.mark.parametrize("where", [("--ray", "local"), ("--workers", 2)])
def test_only_loopback_listens_and_ctrl_c_leaves_nothing(tmp_path, where):
    run = start("train", "mountain-car", "--iterations", 999, *where, "--out", tmp_path, start_new_session=True)
    wait_until((tmp_path / "iterations/001/record.json").exists)
    family = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
    sockets = [socket for process in family for socket in process.net_connections()]
    protected = [process.environ().get("RAY_AUTH_MODE") for process in family if process.name() == "raylet"]
    os.killpg(run.pid, signal.SIGINT)
    assert run.wait(60) == 130
    assert "Traceback" not in run.stderr.read()
    assert len(family) > 2 and all_gone(family)
    assert {socket.laddr.ip for socket in sockets} <= LOOPBACK
    assert (bool(sockets), protected) == ((True, ["token"]) if "--ray" in where else (False, []))


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_local_ray_contacts_nothing_outside(tmp_path):
    trace = [
        "strace",
        "-f",
        "-qq",
        "--seccomp-bpf",
        "-e",
        "trace=connect,bind,sendto,sendmsg",
        "-o",
        tmp_path / "calls",
    ]
    program = "import ray, distrcpi; distrcpi.train('mountain-car', iterations=1, states=50, budget=2, ray='local')"
    subprocess.run([*trace, sys.executable, "-c", program], check=True)
    calls = (tmp_path / "calls").read_text(errors="replace")
    addresses = set(re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', calls))
    assert addresses and addresses <= LOOPBACK
    assert "htons(53)" not in calls
