"""Folders that one driver holds at a time."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from distrcpi.core.errors import InputError

if TYPE_CHECKING:
    from filelock import SoftFileLease

LEASE = 10.0
"""The seconds of silence after which the driver that holds a folder counts as dead."""

_leases: dict[Path, SoftFileLease] = {}


@contextmanager
def holding(folder: Path, manifest: str) -> Iterator[None]:
    """Create and lock a folder, which must be empty unless it has the manifest.

    The lock is a lease, since shared file systems often lack `flock`. That of a killed driver is taken over at once on
    its own host, and from another when it has run out.
    """
    from filelock import SoftFileLease, Timeout

    _require_ours_or_empty(folder, manifest)
    lease = SoftFileLease(folder / ".lease", lease_duration=LEASE, heartbeat_interval=LEASE / 10)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = lease.acquire(timeout=1.2 * LEASE)
    except Timeout:
        raise InputError(f"Another process is working in {folder}. Wait for it, or choose another folder.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
    with held:
        _leases[folder] = lease
        try:
            yield
        finally:
            del _leases[folder]


def _require_ours_or_empty(folder: Path, manifest: str) -> None:
    if (folder / manifest).exists():
        return
    if folder.is_file() or any(folder.glob("[!.]*")):
        raise InputError(f"{folder} already holds something else. Choose a new or empty folder.")


def require_still_held(path: Path) -> None:
    """A driver that was suspended for longer than its lease must not write beside its successor."""
    for folder in _leases.keys() & path.parents:
        lease = _leases[folder]
        owner = lease.owner
        has_another_owner = owner and owner.token != lease.token
        if has_another_owner or not os.path.exists(lease.lock_file):
            raise InputError(f"Another process took over {folder} while this one was paused, so this one stops.")
