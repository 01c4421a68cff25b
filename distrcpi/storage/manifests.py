"""The file that marks a folder as a run or a sweep. It may be damaged or another program's, so it is checked."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from distrcpi.core.arguments import unknown
from distrcpi.core.errors import InputError
from distrcpi.storage.json_files import read_json
from distrcpi.storage.versions import FORMAT, NUMERICS


def read_manifest(path: Path, kind: str, layout: Mapping[str, Any]) -> dict[str, Any]:
    """`layout` is as for `misfit`."""
    if not path.exists():
        raise unknown(f"{kind} folder", str(path.parent), _folders_nearby(path))
    manifest = read_json(path)
    _refuse_a_later_format(path.parent, manifest)
    wrong = misfit(manifest, {"format": range(1, FORMAT + 1), "versions": {"distrcpi": str}, **layout})
    if wrong:
        raise InputError(
            f"{path} is damaged, or does not belong to a distrcpi {kind}: {wrong} is missing or wrong. "
            "Choose another folder."
        )
    return manifest


def _folders_nearby(path: Path) -> list[str]:
    """Those that have such a manifest, inside the folder that lacks it or beside that."""
    inside = path.parent.glob(f"*/{path.name}")
    beside = path.parent.parent.glob(f"*/{path.name}")
    return sorted(str(other.parent) for other in (*inside, *beside))


def _refuse_a_later_format(folder: Path, manifest: Any) -> None:
    has_format = not misfit(manifest, {"format": int})
    if has_format and manifest["format"] > FORMAT:
        raise InputError(f"{folder} has format {manifest['format']}; this release reads {FORMAT}. Upgrade distrcpi.")


def misfit(value: object, layout: Any, name: str = "") -> str:
    """The name of the first entry of a JSON value that does not fit the layout, or "" if all do.

    A layout is a type, a list or range of the valid values, or a dictionary of layouts.
    There, a key that ends in "?" may be absent, and the key "*" stands for every key.
    """
    if isinstance(layout, Mapping) and isinstance(value, dict):
        return _first_misfit(value, layout, name)
    if _fits(value, layout):
        return ""
    return name or "its content"


def _fits(value: object, layout: Any) -> bool:
    """For a value that has no entries to check."""
    if isinstance(layout, Mapping):
        return False
    if isinstance(layout, list | range):
        return type(value) is type(layout[0]) and value in layout
    return isinstance(value, layout)


def _first_misfit(value: dict[str, Any], layout: Mapping[str, Any], name: str) -> str:
    for key, entry_layout in _layouts_of_entries(value, layout).items():
        wrong = misfit(value.get(key), entry_layout, f"{name}.{key}".lstrip("."))
        if wrong:
            return wrong
    return ""


def _layouts_of_entries(value: dict[str, Any], layout: Mapping[str, Any]) -> dict[str, Any]:
    """Of those that the value has or must have."""
    if "*" in layout:
        return dict.fromkeys(value, layout["*"])
    layouts = {}
    for written, entry_layout in layout.items():
        key = written.removesuffix("?")
        if key in value or not written.endswith("?"):
            layouts[key] = entry_layout
    return layouts


def require_same_numerics(folder: Path, numerics: object) -> None:
    if numerics != NUMERICS:
        raise InputError(
            f"{folder} was written by another release of distrcpi, and the numbers of this release differ, so it "
            "cannot be continued. Its results still open. Choose a new folder."
        )


def require_traceable(folder: Path, part: str, obstacle: str) -> None:
    """Refuse to resume with a part, such as the simulator, whose identity has an obstacle."""
    if obstacle:
        raise InputError(f"{folder} cannot be resumed: {_cause(part, obstacle)}. Change that, or choose a new folder.")


def warn_if_untraceable(kind: str, part: str, obstacle: str) -> None:
    """`kind` is "run" or "sweep"."""
    if obstacle:
        message = "This %s will be stored, but cannot be resumed: %s."
        logging.getLogger("distrcpi").warning(message, kind, _cause(part, obstacle))


def _cause(part: str, obstacle: str) -> str:
    return f"the {part} {obstacle}, so an edit to it could go unseen"
