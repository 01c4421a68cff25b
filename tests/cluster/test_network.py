"""Nodes on other addresses than loopback, in namespaces that have no route out and that end with the test."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from distrcpi.executors.ray_launch import short_temporary_folder
from tests.cluster.two_machines import HEAD, OTHER

ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
SHORT_TIMEOUTS = {
    "RAY_grpc_client_keepalive_time_ms": "1000",
    "RAY_grpc_client_keepalive_timeout_ms": "3000",
    "RAY_gcs_rpc_server_reconnect_timeout_s": "5",
    "RAY_raylet_liveness_self_check_interval_ms": "500",
}


def namespaces_work():
    if not all(map(shutil.which, ["unshare", "nsenter", "ip", "strace"])):
        return False
    return (
        subprocess.run([*ISOLATED, "strace", "ip", "link", "add", "type", "veth"], capture_output=True).returncode == 0
    )


def test_nodes_contact_only_each_other_and_leave_nothing_when_the_link_is_cut(tmp_path):
    if not namespaces_work():
        pytest.skip("needs network namespaces, ip and strace")
    calls = tmp_path / "calls"
    trace = ["strace", "-f", "-qq", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmmsg", "-o", calls]
    with short_temporary_folder() as temporary:
        done = subprocess.run(
            [*ISOLATED, *trace, sys.executable, "-m", "tests.cluster.two_machines"],
            cwd=Path(__file__).parents[2],
            env=os.environ
            | SHORT_TIMEOUTS
            | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "token", "TMPDIR": temporary},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        assert not os.listdir(temporary)
    nodes = json.loads(done.stdout)
    statuses = {end: node["status"] for end, node in nodes.items()}
    assert statuses == {"stopped": 0, "killed": -signal.SIGKILL, "cut off": 1, "head": 0}
    assert all(node["had"] >= 4 and not node["left"] for node in nodes.values()), nodes

    text = calls.read_text(errors="replace")
    addresses = set(re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"(?:::ffff:)?([^"]+)"', text))
    assert {HEAD, OTHER} <= addresses <= {HEAD, OTHER, "127.0.0.1", "::1"}
    assert "htons(53)" not in text
