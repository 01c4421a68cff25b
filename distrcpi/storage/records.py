"""Dataclasses of arrays in an `.npz` file, with their structure as JSON. Nothing is pickled."""

import dataclasses
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from distrcpi.storage import estimators
from distrcpi.storage.files import reading, replacing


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
        return {"estimator": store(np.frombuffer(estimators.dump(value), np.uint8))}

    structure = json.dumps(encode(record))
    with replacing(path) as file:
        np.savez(file, structure=np.array(structure), allow_pickle=False, **arrays)


def load(path: Path, kinds: Iterable[type], trusts: estimators.Trust = lambda name: False) -> Any:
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
            return estimators.load(arrays[node["estimator"]].tobytes(), trusts)
        return known[node["kind"]](**{name: decode(value) for name, value in node["fields"].items()})

    with reading(path, "Run the training command again to redo it."), np.load(path, allow_pickle=False) as arrays:
        return decode(json.loads(str(arrays["structure"])))
