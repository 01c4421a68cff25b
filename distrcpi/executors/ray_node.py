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

from distrcpi.cpus import usable_cpus
from distrcpi.errors import InputError, WorkerError, whole
from distrcpi.executors.ray_launch import LOOPBACK, NODE, quiet, reach, resolve, short_temporary_folder

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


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


def _head(host: str, port: int) -> tuple[str, dict[str, Any]]:
    """The head's IP address, and its options."""
    ip = resolve(host)
    try:
        socket.create_server((ip, whole("--port", port, 0, 2**16 - 1))).close()  # Ray would wait, then not say why
    except OSError as error:
        raise InputError(f"Cannot listen on {ip}:{port}: {error}.") from error
    return ip, {"node_ip_address": ip, "gcs_server_port": port, "no_monitor": True}


def _worker(address: str) -> tuple[str, dict[str, Any]]:
    """The head's IP address, and the options of a node that joins it."""
    ip = reach(address)
    return ip, {"gcs_address": f"{ip}:{address.rpartition(':')[2]}"}


@contextmanager
def _started(options: dict[str, Any]) -> Iterator[Any]:
    from ray._private import node, parameter, services
    from ray.exceptions import AuthenticationError

    head = options.get("gcs_address")
    own = {"node_ip_address": services.get_node_ip_address(head)} if head else {}
    any_ports = {"min_worker_port": 0, "max_worker_port": 0}  # several nodes may share a machine
    settings = parameter.RayParams(**NODE, **options, **own, **any_ports, include_log_monitor=False)
    try:
        started = node.Node(settings, head=not head, shutdown_at_exit=False, spawn_reaper=True)
    except AuthenticationError as error:
        raise InputError(f"The cluster at {head} has a different token.") from error
    except (ConnectionError, RuntimeError) as error:
        raise WorkerError(f"The node could not start: {error}") from error
    try:
        yield started
    finally:
        started.kill_all_processes(check_alive=False, allow_graceful=True, wait=True)


def serve(head_ip: str, options: dict[str, Any], token: str) -> None:
    """Block for as long as all of the node's processes live."""
    with (
        quiet(loopback=head_ip == LOOPBACK, token=token),
        short_temporary_folder() as folder,
        _started(options | {"temp_dir": folder}) as node,
    ):
        print(node.gcs_address, flush=True)
        while not (dead := node.dead_processes()):
            time.sleep(0.5)
        raise WorkerError(f"Ray's {dead[0][0]} ended with status {dead[0][1].returncode}.")


def _stop(number: int, frame: Any) -> None:
    for stop in _STOP_SIGNALS:
        signal.signal(stop, signal.SIG_IGN)  # a second signal must not cut the clean-up short
    raise SystemExit(0)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m distrcpi.executors.ray_node", description=__doc__)
    role = parser.add_mutually_exclusive_group(required=True)
    role.add_argument("--head", metavar="HOST", help="start a cluster that others reach at this name or address")
    role.add_argument("--join", metavar="HOST:PORT", help="add this machine to a cluster")
    parser.add_argument("--port", type=int, default=0, help="the head's port (default: any free one)")
    parser.add_argument("--cpus", type=int, default=usable_cpus(), help="default: all that this process may use")
    return parser.parse_args()


def main() -> None:
    given = _arguments()
    for stop in _STOP_SIGNALS:
        signal.signal(stop, _stop)
    try:
        token, cpus = read_token(), whole("--cpus", given.cpus, 0)
        head_ip, options = _head(given.head, given.port) if given.join is None else _worker(given.join)
        serve(head_ip, options | {"num_cpus": cpus}, token)
    except (InputError, WorkerError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


if __name__ == "__main__":
    main()
