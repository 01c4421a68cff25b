"""Models written to files, for tests that edit them."""

import sys
from pathlib import Path

import pytest

from distrcpi.usercode.installed import FILE_PREFIX

_TEMPLATE = """
import functools, os
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import NamedTuple
import numpy as np
import distrcpi
{top}
@dataclass(frozen=True)
class Shop(distrcpi.Simulator):
    {members}
    n_actions, max_steps = 2, 1
    def reset(self, rng): return np.zeros(1)
    def step(self, state, action, rng):
        {first}
        state[0] = 1
        return float({reward}), True
"""


def shop(reward, top="", members="", first=""):
    """The text of a model whose only step pays `reward`."""
    return _TEMPLATE.format(top=top, members=members, first=first, reward=reward)


def write(folder, files, price=1):
    """Write files, with `price` in place of PRICE, and return the name of the model among them."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace("PRICE", str(price)))
    return f"{folder / 'model.py'}:Shop"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder. What is imported from it is forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    yield tmp_path
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if name.startswith(FILE_PREFIX) or (file and Path(file).is_relative_to(tmp_path)):
            del sys.modules[name]
