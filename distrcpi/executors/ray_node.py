"""Run one quiet, token-protected Ray node until SIGTERM or Ctrl-C.

Once the node is up, the cluster's HOST:PORT is printed as one line on standard output.
"""

import argparse
import os
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from distrcpi.core.arguments import whole
from distrcpi.core.errors import InputError, WorkerError
from distrcpi.executors.ray_launch import NODE, processes_of, quiet, reach, resolve, short_temporary_folder
from distrcpi.processes import supervisor
from distrcpi.processes.cpus import usable_cpus


def read_token() -> str:
    """Only a token that the environment names counts: one left in the home folder may not be the other nodes'."""
    token, path = os.environ.get("RAY_AUTH_TOKEN", ""), os.environ.get("RAY_AUTH_TOKEN_PATH")
    if not token and path:
        try:
            token = Path(path).read_text()
        except (OSError, UnicodeError) as error:
            raise InputError(f"Cannot read the token in RAY_AUTH_TOKEN_PATH: {error}.") from error
    if not token.strip():
        raise InputError("A node does not start without a token: set RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH.")
    return token.strip()


def _head(host: str, port: int) -> dict[str, Any]:
    """The options of a head."""
    ip = resolve(host)
    try:
        socket.create_server((ip, whole("--port", port, 0, 2**16 - 1))).close()  # Ray would wait, then not say why
    except OSError as error:
        raise InputError(f"Cannot listen on {ip}:{port}: {error}.") from error
    return {"node_ip_address": ip, "gcs_server_port": port, "no_monitor": True}


def _worker(address: str) -> dict[str, Any]:
    """The options of a node that joins the head at `address`."""
    route = reach(address)
    return {"node_ip_address": route.own_ip, "gcs_address": f"{route.head_ip}:{address.rpartition(':')[2]}"}


@contextmanager
def _started(options: dict[str, Any]) -> Iterator[Any]:
    from ray._private import node, parameter
    from ray.exceptions import AuthenticationError

    head = options.get("gcs_address")
    any_ports = {"min_worker_port": 0, "max_worker_port": 0}  # several nodes may share a machine
    settings = parameter.RayParams(**NODE, **options, **any_ports, include_log_monitor=False)
    try:
        started = node.Node(settings, head=not head, shutdown_at_exit=False, spawn_reaper=True)
    except AuthenticationError as error:
        raise InputError(f"The cluster at {head} has a different token.") from error
    except (ConnectionError, RuntimeError) as error:
        raise WorkerError(f"The node could not start: {error}") from error
    try:
        yield started
    finally:
        processes = processes_of(started)
        started.kill_all_processes(check_alive=False, allow_graceful=True, wait=True)  # says goodbye to the head
        supervisor.kill_all(processes)  # agents that cannot reach the head would stay


def serve(options: dict[str, Any], token: str) -> None:
    """Block for as long as all of the node's processes live."""
    with (
        quiet(options["node_ip_address"], token),
        short_temporary_folder() as folder,
        _started(options | {"temp_dir": folder}) as node,
    ):
        print(node.gcs_address, flush=True)
        while not (dead := node.dead_processes()):
            time.sleep(0.5)
        raise WorkerError(f"Ray's {dead[0][0]} ended with status {dead[0][1].returncode}.")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m distrcpi.executors.ray_node", description=__doc__)
    role = parser.add_mutually_exclusive_group(required=True)
    role.add_argument("--head", metavar="HOST", help="start a cluster that others reach at this name or address")
    role.add_argument("--join", metavar="HOST:PORT", help="add this machine to a cluster")
    parser.add_argument("--port", type=int, default=0, help="the head's port (default: any free one)")
    parser.add_argument("--cpus", type=int, default=usable_cpus(), help="default: all that this process may use")
    return parser.parse_args()


def _run() -> None:
    given = _arguments()
    try:
        token, cpus = read_token(), whole("--cpus", given.cpus, 0)
        options = _head(given.head, given.port) if given.join is None else _worker(given.join)
        serve(options | {"num_cpus": cpus}, token)
    except (InputError, WorkerError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


def main() -> None:
    status = supervisor.supervise(_run, if_parent_is_killed=signal.SIGTERM)
    sys.exit(0 if status in supervisor.STOPPED else status)  # a signal is the usual end of a node


if __name__ == "__main__":
    main()
