"""The IPv4 addresses of a cluster's head and of this machine."""

import ipaddress
import socket
from typing import NamedTuple

from distrcpi.core.errors import InputError

LOOPBACK = "127.0.0.1"


class Route(NamedTuple):
    head: str
    """Its IP:PORT."""
    own_ip: str
    """This machine's address, as the head sees it."""


def resolve(host: str) -> str:
    """The IPv4 address of `host`. Ray would take a loopback address such as 127.0.1.1 to mean every interface."""
    try:
        address = socket.gethostbyname(host)
    except (OSError, UnicodeError) as error:
        raise InputError(f"{host!r} has no IPv4 address: {error}.") from error
    return LOOPBACK if ipaddress.ip_address(address).is_loopback else address


def route_to(address: str) -> Route:
    """The way to HOST:PORT, if something answers there. Ray itself would retry for minutes."""
    host, _, port = address.rpartition(":")
    is_valid = host and port.isdigit() and int(port) < 2**16 and "/" not in host
    if not is_valid:
        raise InputError(f'ray must be "local", "auto" or HOST:PORT, not {address!r}.')
    ip = resolve(host)
    try:
        with socket.create_connection((ip, int(port)), timeout=10) as link:
            own_ip, _ = link.getsockname()
    except OSError as error:
        raise InputError(f"No Ray cluster answers at {address}: {error}.") from error
    return Route(f"{ip}:{port}", own_ip)
