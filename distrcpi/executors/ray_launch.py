"""The one place where Ray is started or joined.

Left to itself, Ray listens on every interface, and its dashboard process probes cloud metadata
addresses even with the dashboard and usage statistics off. It finds its own address by connecting
a socket to a public DNS server. No public setting prevents any of this, so `quiet` sets the private
ones, and refuses to go on if they have moved.
"""

from __future__ import annotations

import logging
import os
import secrets
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any
from unittest import mock

import psutil

from distrcpi.core.errors import InputError, WorkerError
from distrcpi.executors.addresses import LOOPBACK, route_to
from distrcpi.executors.host import ONE_THREAD
from distrcpi.processes import supervisor

if TYPE_CHECKING:
    from ray._private.node import Node

NODE: dict[str, Any] = {
    "include_dashboard": False,
    "num_gpus": 0,
    "resources": {"TPU": 0},
    "object_store_memory": 2**29,
}
"""The options that every node is started with."""
_TOKEN = secrets.token_hex(32)


@contextmanager
def quiet(own_ip: str, token: str | None = None) -> Iterator[None]:
    """Within the block, Ray makes no contact of its own, and if `own_ip` is loopback binds no other address."""
    with ExitStack() as stack:
        import ray  # noqa: F401 (before the variables are set, so that none of them outlives the block)
        from ray._private import node, ray_constants, services
        from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

        stack.enter_context(mock.patch.dict(os.environ, _variables(token)))
        # patch.object raises if a later Ray no longer has the attribute.
        stack.enter_context(mock.patch.object(node.Node, "start_api_server", lambda self, **options: None))
        stack.enter_context(mock.patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        stack.enter_context(mock.patch.object(services, "node_ip_address_from_perspective", lambda address: own_ip))
        if own_ip == LOOPBACK:
            stack.enter_context(mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        Config.initialize("")
        AuthenticationTokenLoader.instance().reset_cache()
        stack.callback(AuthenticationTokenLoader.instance().reset_cache)
        yield


def _variables(token: str | None) -> dict[str, str]:
    """Of the environment. There is a token where this process starts a node, whose workers inherit them."""
    variables = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_ENABLE_AUTO_CONNECT": "0",
        # Keeps the processes that Ray starts from looking for their address. Their command lines have it.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    if token:
        variables |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token}
        variables |= ONE_THREAD
    return variables


def short_temporary_folder() -> tempfile.TemporaryDirectory:
    """Ray's socket paths must fit in about 100 bytes."""
    usual = tempfile.gettempdir()
    parent = usual if len(usual) < 24 else "/tmp"
    folder = tempfile.TemporaryDirectory(prefix="r", dir=parent, ignore_cleanup_errors=True)
    supervisor.remove_afterwards(folder.name)
    return folder


def processes_of(node: Node) -> list[psutil.Process]:
    """Those that a Ray node started, with the agents and workers that they started in turn."""
    return supervisor.with_descendants(psutil.Process(process.pid) for _, process in node.live_processes())


@contextmanager
def connected(address: str, cpus: int) -> Iterator[None]:
    """Start a private Ray if `address` is "local", or join that cluster; and leave it afterwards."""
    import ray

    if ray.is_initialized():
        if address == "local":
            raise InputError('This process is already connected to Ray. Use ray="auto" to work on that cluster.')
        yield
        return
    with _private_ray(cpus) if address == "local" else _cluster(address):
        yield


@contextmanager
def _private_ray(cpus: int) -> Iterator[None]:
    with (
        quiet(LOOPBACK, _TOKEN),
        short_temporary_folder() as folder,
        mock.patch("ray._private.node.Node.kill_all_processes", _kill_at_once),
        _initialised("local", **NODE, num_cpus=cpus, _temp_dir=folder),
    ):
        yield


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    head = _find_head() if address == "auto" else address
    with quiet(route_to(head).own_ip), _initialised(address):
        yield


def _kill_at_once(node: Node, **options: bool) -> None:
    """A private Ray has nothing to save. Its own shutdown takes over a second, and can leave the agents running."""
    for _, process in node.live_processes():
        process.send_signal(signal.SIGSTOP)  # so that it starts no other while they are being listed
    supervisor.kill_all(processes_of(node))
    for _, process in node.live_processes():
        process.wait()


def _find_head() -> str:
    """The HOST:PORT that Ray takes "auto" to mean."""
    from ray._private import services

    try:
        return services.get_ray_address_from_environment("auto", None)
    except ConnectionError as error:
        raise WorkerError(f"Could not use Ray at auto: {error}") from error


@contextmanager
def _initialised(address: str, **options: object) -> Iterator[None]:
    import ray

    try:
        _init(address, options)
        yield
    finally:
        ray.shutdown()


def _init(address: str, options: dict[str, object]) -> None:
    import ray
    from ray.exceptions import AuthenticationError

    on_term = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False, **options)
    except AuthenticationError as error:
        raise InputError(
            f"The cluster at {address} needs its token, which is missing or wrong. "
            "Set RAY_AUTH_MODE=token, and RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH."
        ) from error
    except (ConnectionError, RuntimeError) as error:
        raise WorkerError(f"Could not use Ray at {address}: {error}") from error
    finally:
        if on_term is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_term)  # ray.init replaces it
