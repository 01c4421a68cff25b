"""A run folder's `settings.json`: what it records, and whether a run with given settings may resume there."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from distrcpi.core.errors import InputError
from distrcpi.core.simulator import defines
from distrcpi.models.model import Model
from distrcpi.models.spaces import MAX_ACTIONS, MAX_STATE_SIZE
from distrcpi.simulators.describing import describe, numbering, unstored_parameters
from distrcpi.storage.json_files import plain
from distrcpi.storage.manifests import read_manifest, require_same_numerics, require_traceable, warn_if_untraceable
from distrcpi.storage.versions import FORMAT, NUMERICS, versions
from distrcpi.usercode.identity import Identity, identify

MANIFEST = "settings.json"
_LAYOUT = {
    "settings": {"policy": ["random", "baseline", "given"], "discount": int | float, "code": {"*": str}},
    "simulator": {
        "name": str,
        "parameters": dict,
        "changed": list,
        "unstored?": {"*": str},
        "built_in": bool,
        "vary?": {"*": str | list},
        "members?": int,
        "n_actions": range(1, MAX_ACTIONS + 1),
        "parts?": list,
        "size": range(1, 100 * MAX_STATE_SIZE + MAX_ACTIONS),  # an environment's holds its mask too
        "dtype": ["int64", "float64"],
        "masked": bool,
        "has_features": bool,
        "unit": str,
        "names?": {"state": list, "features": list, "actions": list},
    },
    "identities?": {"*": {"values": str, "files": {"*": str}, "obstacle": str}},
}


def manifest_of(model: Model, settings: Mapping[str, Any], code: Mapping[str, object]) -> dict[str, Any]:
    """`settings` are as they should be shown. `code` has the objects that may hold the user's code or data."""
    description = describe(model.simulator)
    identities = {name: identify(part) for name, part in {**code, "simulator": model.simulator}.items()}
    spaces = model.spaces
    manifest = {
        "format": FORMAT,
        "settings": {
            "simulator": description.name,
            **{f"set.{name}": value for name, value in description.parameters.items()},
            **{f"vary.{name}": values for name, values in description.vary.items()},
            **settings,
            "numerics": NUMERICS,
            "code": {name: identity.digest for name, identity in identities.items()},
        },
        "simulator": {
            **description._asdict(),
            "n_actions": spaces.n_actions,
            "parts": spaces.parts,
            "size": spaces.state_size,
            "dtype": spaces.dtype.name,
            "n_features": spaces.n_features,
            "has_features": spaces.has_features,
            "n_pair_features": spaces.n_pair_features,
            "masked": defines(model.simulator, "allowed") if spaces.parts else spaces.masked,
            "unit": model.objective.unit.name,
            "names": {"state": model.names.state, "features": model.names.features, "actions": model.names.actions},
            "average_reward": model.objective.average_reward,
            "numbering": numbering(model.simulator),
            "unstored": unstored_parameters(model.simulator),
        },
        "identities": {name: asdict(identity) for name, identity in identities.items()},
        "versions": versions(),
    }
    return plain(manifest)


def read_run_manifest(run: Path) -> dict[str, Any]:
    manifest = read_manifest(run / MANIFEST, "run", _LAYOUT)
    about = manifest["simulator"]
    if not all(isinstance(name, str) and name in about["parameters"] for name in about["changed"]):
        raise InputError(f"{run / MANIFEST} is damaged: it lists a changed parameter that has no value.")
    return manifest


def identity_in(manifest: dict[str, Any], part: str) -> Identity | None:
    entry = manifest.get("identities", {}).get(part)
    return Identity(entry["values"], entry["files"], entry["obstacle"]) if entry else None


def warn_if_unresumable(manifest: dict[str, Any]) -> None:
    for part, identity in manifest["identities"].items():
        warn_if_untraceable("run", part, identity["obstacle"])


def require_same_run(run: Path, stored: dict[str, Any], asked: dict[str, Any]) -> None:
    require_same_numerics(run, stored["settings"].get("numerics"))
    changes = _changed_settings(stored["settings"], asked["settings"]) or _changed_code(stored, asked)
    if changes:
        raise InputError(f"{run} holds another run: {'; '.join(changes)}. Choose a new folder, or the old settings.")
    for part, identity in asked["identities"].items():
        require_traceable(run, part, identity["obstacle"])


def _changed_settings(stored: dict[str, Any], asked: dict[str, Any]) -> list[str]:
    def shown(value: object) -> str:
        return "the default" if value is None else str(value)

    keys = [key for key in stored | asked if key != "code" and repr(stored.get(key)) != repr(asked.get(key))]
    keys = [key for key in keys if stored.get(key) != asked.get(key)]  # by both tests, so NaN equals NaN and 1 is 1.0
    return [f"{key} was {shown(stored.get(key))} and is now {shown(asked.get(key))}" for key in keys]


def _changed_code(stored: dict[str, Any], asked: dict[str, Any]) -> list[str]:
    changes = []
    for part, digest in asked["settings"]["code"].items():
        if stored["settings"]["code"].get(part) != digest:
            before = identity_in(stored, part)
            now = identity_in(asked, part)
            files = now.edited_files(before) if before and now else []
            where = f" ({', '.join(files)})" if files else ""
            changes.append(f"the code or data of the {part} has changed{where}")
    return changes
