"""Run one quiet, token-protected Ray node until SIGTERM or Ctrl-C.

Once the node is up, the cluster's HOST:PORT is printed as one line on standard output.
"""

from __future__ import annotations

import argparse
import os
import signal
import socket
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from distrcpi.core.arguments import whole
from distrcpi.core.errors import InputError, WorkerError
from distrcpi.executors.addresses import resolve, route_to
from distrcpi.executors.ray_launch import NODE, processes_of, quiet, short_temporary_folder
from distrcpi.processes import supervisor
from distrcpi.processes.cpus import usable_cpus

if TYPE_CHECKING:
    from ray._private.node import Node


class Role(NamedTuple):
    """The place of a node in its cluster."""

    own_ip: str
    head: str | None
    """The IP:PORT that it joins, or None if it is the head itself."""
    options: dict[str, object]
    """Those of Ray's parameters that only this role has."""


def read_token() -> str:
    """Only a token that the environment names counts: one left in the home folder may not be the other nodes'."""
    token = os.environ.get("RAY_AUTH_TOKEN", "")
    path = os.environ.get("RAY_AUTH_TOKEN_PATH")
    if not token and path:
        try:
            token = Path(path).read_text()
        except (OSError, UnicodeError) as error:
            raise InputError(f"Cannot read the token in RAY_AUTH_TOKEN_PATH: {error}.") from error
    if not token.strip():
        raise InputError("A node does not start without a token: set RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH.")
    return token.strip()


def _as_head(host: str, port: int) -> Role:
    ip = resolve(host)
    whole("--port", port, 0, 2**16 - 1)
    try:
        socket.create_server((ip, port)).close()  # Ray would wait, then not say why
    except OSError as error:
        raise InputError(f"Cannot listen on {ip}:{port}: {error}.") from error
    return Role(ip, None, {"gcs_server_port": port, "no_monitor": True})


def _joining(address: str) -> Role:
    route = route_to(address)
    return Role(route.own_ip, route.head, {"gcs_address": route.head})


def _start(role: Role, cpus: int, folder: str) -> Node:
    from ray._private import node, parameter
    from ray.exceptions import AuthenticationError

    parameters = parameter.RayParams(
        **NODE,
        **role.options,
        node_ip_address=role.own_ip,
        num_cpus=cpus,
        temp_dir=folder,
        min_worker_port=0,  # any ports, since several nodes may share a machine
        max_worker_port=0,
        include_log_monitor=False,
    )
    try:
        return node.Node(parameters, head=role.head is None, shutdown_at_exit=False, spawn_reaper=True)
    except AuthenticationError as error:
        raise InputError(f"The cluster at {role.head} has a different token.") from error
    except (ConnectionError, RuntimeError) as error:
        raise WorkerError(f"The node could not start: {error}") from error


def _stop(node: Node) -> None:
    processes = processes_of(node)
    node.kill_all_processes(check_alive=False, allow_graceful=True, wait=True)  # tells the head that it is leaving
    supervisor.kill_all(processes)  # agents that cannot reach the head would stay


def _wait_for_a_failure(node: Node) -> None:
    while not (dead := node.dead_processes()):
        time.sleep(0.5)
    name, process = dead[0]
    raise WorkerError(f"Ray's {name} ended with status {process.returncode}.")


def serve(role: Role, cpus: int, token: str) -> None:
    """Block for as long as all of the node's processes live."""
    with quiet(role.own_ip, token), short_temporary_folder() as folder:
        node = _start(role, cpus, folder)
        try:
            print(node.gcs_address, flush=True)
            _wait_for_a_failure(node)
        finally:
            _stop(node)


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
        token = read_token()
        cpus = whole("--cpus", given.cpus, 0)
        role = _as_head(given.head, given.port) if given.join is None else _joining(given.join)
        serve(role, cpus, token)
    except (InputError, WorkerError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


def main() -> None:
    status = supervisor.supervise(_run, if_parent_is_killed=signal.SIGTERM)
    sys.exit(0 if status in supervisor.STOPPED else status)  # a signal is the usual end of a node


if __name__ == "__main__":
    main()
