"""The one place where Ray is started or joined.

Left to itself, Ray listens on every interface, and its dashboard process probes cloud metadata
addresses even with the dashboard and usage statistics off. It finds its own address by connecting
a socket to a public DNS server. No public setting prevents any of this, so `quiet` sets the private
ones, and refuses to go on if they have moved.
"""

import ipaddress
import logging
import os
import secrets
import signal
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple
from unittest import mock

import psutil

from distrcpi.core.errors import InputError, WorkerError
from distrcpi.executors.host import ONE_THREAD
from distrcpi.processes import supervisor

LOOPBACK = "127.0.0.1"
NODE: dict[str, Any] = {
    "include_dashboard": False,
    "num_gpus": 0,
    "resources": {"TPU": 0},
    "object_store_memory": 2**29,
}
_TOKEN = secrets.token_hex(32)


@contextmanager
def quiet(own_ip: str, token: str | None = None) -> Iterator[None]:
    """Within the block, Ray makes no contact of its own, and if `own_ip` is loopback binds no other address."""
    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0", "RAY_ENABLE_AUTO_CONNECT": "0"}
    # Keeps the processes that Ray starts from looking for their address. Their command lines have it.
    settings |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    settings |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token} | ONE_THREAD if token else {}
    with ExitStack() as stack:
        import ray  # noqa: F401 (before the settings, so that none of them outlives the block)
        from ray._private import node, ray_constants, services
        from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

        stack.enter_context(mock.patch.dict(os.environ, settings))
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


def short_temporary_folder() -> tempfile.TemporaryDirectory:
    """Ray's socket paths must fit in about 100 bytes."""
    usual = tempfile.gettempdir()
    parent = usual if len(usual) < 24 else "/tmp"
    folder = tempfile.TemporaryDirectory(prefix="r", dir=parent, ignore_cleanup_errors=True)
    supervisor.remove_afterwards(folder.name)
    return folder


def processes_of(node: Any) -> list[psutil.Process]:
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
    with ExitStack() as stack:
        if address == "local":
            stack.enter_context(quiet(LOOPBACK, _TOKEN))
            options = NODE | {"num_cpus": cpus, "_temp_dir": stack.enter_context(short_temporary_folder())}
            stack.enter_context(mock.patch("ray._private.node.Node.kill_all_processes", _kill_at_once))
        else:
            head = _find_head() if address == "auto" else address
            stack.enter_context(quiet(reach(head).own_ip))
            options = {}
        stack.callback(ray.shutdown)
        _init(address, options)
        yield


def _kill_at_once(node: Any, **options: bool) -> None:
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


def resolve(host: str) -> str:
    """The IPv4 address of `host`. Ray would take a loopback address such as 127.0.1.1 to mean every interface."""
    try:
        address = socket.gethostbyname(host)
    except (OSError, UnicodeError) as error:
        raise InputError(f"{host!r} has no IPv4 address: {error}.") from error
    return LOOPBACK if ipaddress.ip_address(address).is_loopback else address


class Route(NamedTuple):
    head_ip: str
    own_ip: str
    """This machine's address, as the head sees it."""


def reach(address: str) -> Route:
    """The way to HOST:PORT, if something answers there. Ray itself would retry for minutes."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdigit() and int(port) < 2**16) or "/" in host:
        raise InputError(f'ray must be "local", "auto" or HOST:PORT, not {address!r}.')
    ip = resolve(host)
    try:
        with socket.create_connection((ip, int(port)), timeout=10) as link:
            return Route(ip, link.getsockname()[0])
    except OSError as error:
        raise InputError(f"No Ray cluster answers at {address}: {error}.") from error


def _init(address: str, options: dict[str, Any]) -> None:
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
