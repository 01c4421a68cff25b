"""The file that marks a folder as a run or a sweep. It may be damaged or another program's, so it is checked."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from distrcpi.core.arguments import unknown
from distrcpi.core.errors import InputError
from distrcpi.storage.files import FORMAT, NUMERICS, read_json


def read_manifest(path: Path, kind: str, layout: Mapping[str, Any]) -> dict[str, Any]:
    """`layout` is as for `misfit`."""
    if not path.exists():
        near = (*path.parent.glob(f"*/{path.name}"), *path.parent.parent.glob(f"*/{path.name}"))
        raise unknown(f"{kind} folder", str(path.parent), sorted(str(other.parent) for other in near))
    manifest = read_json(path)
    if not misfit(manifest, {"format": int}) and manifest["format"] > FORMAT:
        raise InputError(
            f"{path.parent} has format {manifest['format']}; this release reads {FORMAT}. Upgrade distrcpi."
        )
    if entry := misfit(manifest, {"format": [FORMAT], "versions": {"distrcpi": str}, **layout}):
        raise InputError(
            f"{path} is damaged, or does not belong to a distrcpi {kind}: {entry} is missing or wrong. "
            "Choose another folder."
        )
    return manifest


def misfit(value: object, layout: Any, name: str = "") -> str:
    """The name of the first entry of a JSON value that does not fit the layout, or "" if all do.

    A layout is a type, a list or range of the valid values, or a dictionary of layouts.
    There, a key that ends in "?" may be absent, and the key "*" stands for every key.
    """
    if isinstance(layout, list | range):
        fits = type(value) is type(layout[0]) and value in layout
    elif not isinstance(layout, Mapping):
        fits = isinstance(value, layout)
    elif isinstance(value, dict):
        found = (misfit(value.get(key), part, f"{name}.{key}".lstrip(".")) for key, part in _entries(value, layout))
        return next(filter(None, found), "")
    else:
        fits = False
    return "" if fits else name or "its content"


def _entries(value: dict[str, Any], layout: Mapping[str, Any]) -> list[tuple[str, Any]]:
    if "*" in layout:
        return [(key, layout["*"]) for key in value]
    return [(key.rstrip("?"), part) for key, part in layout.items() if not key.endswith("?") or key[:-1] in value]


def require_same_numerics(folder: Path, numerics: object) -> None:
    if numerics != NUMERICS:
        raise InputError(
            f"{folder} was written by another release of distrcpi, and the numbers of this release differ, so it "
            "cannot be continued. Its results still open. Choose a new folder."
        )
