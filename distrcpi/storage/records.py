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
    encoder = _Encoder(kinds)
    structure = json.dumps(encoder.encode(record))
    with replacing(path) as file:
        np.savez(file, structure=np.array(structure), allow_pickle=False, **encoder.arrays)


def read(path: Path, kinds: Iterable[Kind], trusts: estimators.Trust = estimators.trust_nothing) -> Any:
    """Only `kinds` are built, and in an estimator only scikit-learn's classes and those that the caller `trusts`."""
    with reading(path, REDO), np.load(path, allow_pickle=False) as arrays:
        structure = json.loads(str(arrays["structure"]))
        return _Decoder(kinds, arrays, trusts).decode(structure)


class _Encoder:
    """From a value to JSON that names its arrays."""

    def __init__(self, kinds: Iterable[Kind]) -> None:
        self._kinds = {kind.dataclass: kind for kind in kinds}
        self.arrays: dict[str, np.ndarray] = {}

    def encode(self, value: object) -> object:
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray):
            return {"array": self._add(value)}
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        if type(value) in self._kinds:
            return self._encode_dataclass(value, self._kinds[type(value)])
        return {"estimator": self._add(np.frombuffer(estimators.dump(value), np.uint8))}

    def _encode_dataclass(self, value: object, kind: Kind) -> object:
        fields = {stored: self.encode(getattr(value, name)) for stored, name in kind.field_names().items()}
        return {"kind": kind.name, "fields": fields}

    def _add(self, array: np.ndarray) -> str:
        name = f"array_{len(self.arrays)}"
        self.arrays[name] = array
        return name


class _Decoder:
    def __init__(self, kinds: Iterable[Kind], arrays: Mapping[str, np.ndarray], trusts: estimators.Trust) -> None:
        self._kinds = {kind.name: kind for kind in kinds}
        self._arrays = arrays
        self._trusts = trusts

    def decode(self, node: object) -> object:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "array" in node:
            return self._arrays[node["array"]]
        if "estimator" in node:
            return estimators.load(self._arrays[node["estimator"]].tobytes(), self._trusts)
        return self._decode_dataclass(self._kinds[node["kind"]], node["fields"])

    def _decode_dataclass(self, kind: Kind, fields: dict[str, object]) -> object:
        names = kind.field_names()
        values = {names[stored]: self.decode(node) for stored, node in fields.items()}
        return kind.dataclass(**values)
