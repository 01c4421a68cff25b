"""Dataclasses of arrays in an `.npz` file, with their structure as JSON. Nothing is pickled."""

import dataclasses
import json
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from distrcpi.errors import InputError, blame
from distrcpi.identity import is_framework, package_of
from distrcpi.storage.files import replacing


def save(path: Path, record: Any) -> None:
    """Any value that is not a dataclass, list, array or JSON scalar is an estimator, and is stored by skops."""
    arrays: dict[str, Any] = {}

    def store(array: np.ndarray) -> str:
        arrays[name := f"array_{len(arrays)}"] = array
        return name

    def encode(value: Any) -> Any:
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray):
            return {"array": store(value)}
        if isinstance(value, list):
            return [encode(item) for item in value]
        if dataclasses.is_dataclass(value) and type(value).__module__.startswith("distrcpi."):
            fields = {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
            return {"kind": type(value).__name__, "fields": fields}
        return {"estimator": store(np.frombuffer(_dump_estimator(value), np.uint8))}

    structure = json.dumps(encode(record))
    with replacing(path) as file:
        np.savez(file, structure=np.array(structure), allow_pickle=False, **arrays)


def load(path: Path, kinds: Iterable[type], trusts: Callable[[str], bool] = lambda name: False) -> Any:
    """Only `kinds` are built, and in an estimator only scikit-learn's classes and those that the caller `trusts`."""
    known = {kind.__name__: kind for kind in kinds}

    def decode(node: Any) -> Any:
        if isinstance(node, list):
            return [decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "array" in node:
            return arrays[node["array"]]
        if "estimator" in node:
            return _load_estimator(arrays[node["estimator"]].tobytes(), trusts)
        return known[node["kind"]](**{name: decode(value) for name, value in node["fields"].items()})

    try:
        with np.load(path, allow_pickle=False) as arrays:
            return decode(json.loads(str(arrays["structure"])))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged: {error!r}. Run the training command again to redo it.") from error


def _dump_estimator(estimator: Any) -> bytes:
    import skops.io

    with blame("Storing the estimator without pickle"):
        return skops.io.dumps(estimator)


def trust_in(estimator: Any) -> Callable[[str], bool]:
    """Trusts what the caller's own unfitted estimator is made of, and the rest of those packages."""
    import skops.io

    own = set(skops.io.get_untrusted_types(data=_dump_estimator(estimator)))
    if lambdas := [name for name in own if "<" in name]:
        raise InputError(f"The learner holds {lambdas[0]}, which cannot be stored. Use a named function of a module.")
    packages = {package_of(name) for name in own if not is_framework(package_of(name))}
    return lambda name: name in own or package_of(name) in packages


def _load_estimator(data: bytes, trusts: Callable[[str], bool]) -> Any:
    import skops.io

    names = skops.io.get_untrusted_types(data=data)
    strangers = [name for name in names if not (_is_sklearn_class(name) or trusts(name))]
    if strangers:
        raise InputError(
            f"Loading this policy would run {', '.join(strangers)}. If you trust that, pass trusted={strangers}."
        )
    with blame("Loading the stored estimator"):
        return skops.io.loads(data, trusted=names)


def _is_sklearn_class(name: str) -> bool:
    return (
        name.startswith("sklearn.") and ".externals." not in name and name.rpartition(".")[2].lstrip("_")[0].isupper()
    )
