"""What a sweep knows of the user's code and data, by which it notices an edit."""

import hashlib
from typing import NamedTuple


class Fingerprints(NamedTuple):
    """Both are by `qualified_name`."""

    of_code: dict[str, str]
    """Of each simulator and part, whatever its parameters."""
    of_models: dict[str, dict[str, str]]
    """Of each simulator, under the digest of each set of its parameters."""

    def edited_since(self, earlier: Fingerprints) -> set[str]:
        """A simulator that has changed under one set of parameters counts as edited under all."""
        edited = _changed(self.of_code, earlier.of_code)
        for name, by_parameters in self.of_models.items():
            if _changed(by_parameters, earlier.of_models.get(name, {})):
                edited.add(name)
        return edited

    def added_to(self, earlier: Fingerprints) -> Fingerprints:
        """These, and those of the earlier ones that no edit has made stale."""
        edited = self.edited_since(earlier)
        of_models = {name: by_parameters for name, by_parameters in earlier.of_models.items() if name not in edited}
        for name, by_parameters in self.of_models.items():
            of_models[name] = of_models.get(name, {}) | by_parameters
        return Fingerprints(earlier.of_code | self.of_code, of_models)


def _changed(now: dict[str, str], before: dict[str, str]) -> set[str]:
    return {name for name in now.keys() & before.keys() if now[name] != before[name]}


def qualified_name(setting: str, shown: object) -> str:
    """Such as "allocator auto" or "simulator model.py:Shop"."""
    return f"{setting} {shown}"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]
