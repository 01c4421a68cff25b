"""Dataclasses of arrays in an `.npz` file, with their structure as JSON. Nothing is pickled."""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from distrcpi.storage import estimators
from distrcpi.storage.files import REDO, reading, replacing


class Kind(NamedTuple):
    """A dataclass as files know it. The names in files are fixed, whatever the code calls things."""

    name: str
    dataclass: type
    renamed: Mapping[str, str] = {}
    """The name in files of each field that has another there."""

    def field_names(self) -> dict[str, str]:
        """From the names in files to those in the code."""
        return {self.renamed.get(field.name, field.name): field.name for field in dataclasses.fields(self.dataclass)}


def write(path: Path, record: object, kinds: Iterable[Kind]) -> None:
    """A value that is no list, array, JSON scalar or one of `kinds` is an estimator, and is stored by skops."""
    known = {kind.dataclass: kind for kind in kinds}
    arrays: dict[str, Any] = {}

    def store(array: np.ndarray) -> str:
        name = f"array_{len(arrays)}"
        arrays[name] = array
        return name

    def encode(value: object) -> object:
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray):
            return {"array": store(value)}
        if isinstance(value, list):
            return [encode(item) for item in value]
        if kind := known.get(type(value)):
            fields = {stored: encode(getattr(value, name)) for stored, name in kind.field_names().items()}
            return {"kind": kind.name, "fields": fields}
        return {"estimator": store(np.frombuffer(estimators.dump(value), np.uint8))}

    structure = json.dumps(encode(record))
    with replacing(path) as file:
        np.savez(file, structure=np.array(structure), allow_pickle=False, **arrays)


def read(path: Path, kinds: Iterable[Kind], trusts: estimators.Trust = estimators.trust_nothing) -> Any:
    """Only `kinds` are built, and in an estimator only scikit-learn's classes and those that the caller `trusts`."""
    known = {kind.name: kind for kind in kinds}

    def decode(node: object) -> object:
        if isinstance(node, list):
            return [decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "array" in node:
            return arrays[node["array"]]
        if "estimator" in node:
            return estimators.load(arrays[node["estimator"]].tobytes(), trusts)
        kind = known[node["kind"]]
        names = kind.field_names()
        return kind.dataclass(**{names[stored]: decode(value) for stored, value in node["fields"].items()})

    with reading(path, REDO), np.load(path, allow_pickle=False) as arrays:
        return decode(json.loads(str(arrays["structure"])))
