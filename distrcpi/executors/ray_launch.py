"""The one place where Ray is started or joined.

Left to itself, Ray listens on every interface, and its dashboard process probes cloud metadata
addresses even with the dashboard and usage statistics off. No public setting prevents either, so
`quiet` sets the private ones, and refuses to go on if they have moved.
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
from typing import Any
from unittest import mock

from distrcpi.errors import InputError, WorkerError
from distrcpi.executors.host import ONE_THREAD

LOOPBACK = "127.0.0.1"
NODE: dict[str, Any] = {
    "include_dashboard": False,
    "num_gpus": 0,
    "resources": {"TPU": 0},
    "object_store_memory": 2**29,
}
_TOKEN = secrets.token_hex(32)


@contextmanager
def quiet(*, loopback: bool, token: str | None = None) -> Iterator[None]:
    """Within the block, Ray makes no contact of its own, and with `loopback` binds no other address."""
    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0", "RAY_ENABLE_AUTO_CONNECT": "0"}
    settings |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"} if loopback else {}
    settings |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token} | ONE_THREAD if token else {}
    with ExitStack() as stack:
        import ray  # noqa: F401 (before the settings, so that none of them outlives the block)
        from ray._private import node, ray_constants
        from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

        stack.enter_context(mock.patch.dict(os.environ, settings))
        # patch.object raises if a later Ray no longer has the attribute.
        stack.enter_context(mock.patch.object(node.Node, "start_api_server", lambda self, **options: None))
        stack.enter_context(mock.patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        if loopback:
            stack.enter_context(mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        Config.initialize("")
        AuthenticationTokenLoader.instance().reset_cache()
        stack.callback(AuthenticationTokenLoader.instance().reset_cache)
        yield


def short_temporary_folder() -> tempfile.TemporaryDirectory:
    """Ray's socket paths must fit in about 100 bytes."""
    usual = tempfile.gettempdir()
    return tempfile.TemporaryDirectory(prefix="r", dir=usual if len(usual) < 24 else "/tmp", ignore_cleanup_errors=True)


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
            stack.enter_context(quiet(loopback=True, token=_TOKEN))
            options = NODE | {"num_cpus": cpus, "_temp_dir": stack.enter_context(short_temporary_folder())}
        else:
            stack.enter_context(quiet(loopback=address != "auto" and reach(address) == LOOPBACK))
            options = {}
        stack.callback(ray.shutdown, wait_for_processes=True)
        _init(address, options)
        yield


def resolve(host: str) -> str:
    """The IPv4 address of `host`. Ray would take a loopback address such as 127.0.1.1 to mean every interface."""
    try:
        address = socket.gethostbyname(host)
    except (OSError, UnicodeError) as error:
        raise InputError(f"{host!r} has no IPv4 address: {error}.") from error
    return LOOPBACK if ipaddress.ip_address(address).is_loopback else address


def reach(address: str) -> str:
    """The IP address of HOST:PORT, if something answers there. Ray itself would retry for minutes."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdigit() and int(port) < 2**16) or "/" in host:
        raise InputError(f'ray must be "local", "auto" or HOST:PORT, not {address!r}.')
    ip = resolve(host)
    try:
        socket.create_connection((ip, int(port)), timeout=10).close()
    except OSError as error:
        raise InputError(f"No Ray cluster answers at {address}: {error}.") from error
    return ip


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
