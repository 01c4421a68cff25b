"""The node command, the loopback script, and what can be checked of the other recipes without their platforms."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import jsonschema
import psutil
import pytest
import yaml

from distrcpi.executors import addresses
from tests.models import all_gone

RECIPES = Path(__file__).parents[2] / "cluster"


def test_the_launcher_file_fits_rays_schema_and_requires_a_token():
    config = yaml.safe_load((RECIPES / "launcher.yaml").read_text())
    jsonschema.validate(config, json.loads((files("ray") / "autoscaler/ray-schema.json").read_text()))
    assert config["head_node_type"] in config["available_node_types"]
    assert "~/.ray/auth_token" in config["file_mounts"]
    for role in ("head", "worker"):
        assert "RAY_AUTH_MODE=token ray start" in config[f"{role}_start_ray_commands"][-1]


def test_the_ray_job_requires_a_token_and_matches_the_image():
    _, job = yaml.safe_load_all((RECIPES / "kuberay.yaml").read_text())
    cluster = job["spec"]["rayClusterSpec"]
    assert cluster["authOptions"] == {"mode": "token"}
    assert f"ARG RAY_VERSION={cluster['rayVersion']}\n" in (RECIPES / "Dockerfile").read_text()


def test_the_image_names_the_home_that_the_launcher_mounts_the_token_in():
    lines = (RECIPES / "Dockerfile").read_text().splitlines()
    assert "ENV HOME=/home/ray" in lines and "WORKDIR /home/ray" in lines


def test_the_slurm_script_parses():
    subprocess.run(["bash", "-n", RECIPES / "slurm.sbatch"], check=True)


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.1.1", "localhost"])
def test_every_loopback_address_becomes_the_one_that_ray_keeps_private(host):
    assert addresses.resolve(host) == "127.0.0.1"


def node_error(*args, **variables):
    env = {name: value for name, value in os.environ.items() if not name.startswith("RAY_AUTH")} | variables
    line = [sys.executable, "-m", "distrcpi.executors.ray_node", *map(str, args)]
    done = subprocess.run(line, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2 and "Traceback" not in done.stderr, done.stderr
    return done.stderr


def test_a_node_refuses_to_start_without_a_token(tmp_path):
    assert "without a token" in node_error("--head", "127.0.0.1")
    assert "Cannot read" in node_error("--head", "127.0.0.1", RAY_AUTH_TOKEN_PATH=str(tmp_path / "none"))


def test_a_head_refuses_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "Cannot listen" in node_error("--head", "127.0.0.1", "--port", port, RAY_AUTH_TOKEN="token")


def test_the_loopback_script_is_private_and_cleans_up():
    line = [sys.executable, RECIPES / "loopback.py", "--nodes", "1"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as script:
        try:
            advice = "".join(script.stdout.readline() for _ in range(3))
            token = Path(re.search(r"RAY_AUTH_TOKEN_PATH=(\S+)", advice)[1])
            family = psutil.Process(script.pid).children(recursive=True)
            bound = {link.laddr.ip for process in family for link in process.net_connections()}
            assert bound and bound <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
            assert token.stat().st_mode & 0o777 == 0o600
            assert "different token" in node_error("--join", advice.split()[-1], RAY_AUTH_TOKEN="wrong")
        finally:
            script.send_signal(signal.SIGTERM)
    assert script.returncode == 0 and all_gone(family)
    assert not token.parent.exists()
