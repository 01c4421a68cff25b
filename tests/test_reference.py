"""The public names are documented, their examples hold, and docs/reference.md is made from them."""

import doctest
import inspect
import re

import numpy as np
import pytest

import distrcpi
from scripts import reference

NAMES = [name for names in reference.SECTIONS.values() for name in names]


def documented(name):
    """The thing itself and, of a class, the methods that the page shows."""
    thing = reference.public(name)
    return [thing, *(method for _, method in (reference.methods(thing) if inspect.isclass(thing) else ()))]


def test_the_page_is_up_to_date():
    assert reference.PAGE.read_text("utf-8") == reference.page(), "Run python scripts/reference.py"


def test_the_page_has_every_public_name():
    exported = {*distrcpi.__all__}
    for package in ("allocators", "exact", "testing"):
        exported |= {f"{package}.{name}" for name in getattr(distrcpi, package).__all__}
    shown = [reference.public(name) for name in NAMES]
    assert {name for name in exported if reference.public(name) not in shown} == {"allocators.ALLOCATORS"}


@pytest.mark.parametrize("name", NAMES)
def test_every_argument_is_described(name):
    for function in filter(inspect.isroutine, documented(name)):
        described = re.findall(r"^    \**(\w+):", inspect.getdoc(function), re.MULTILINE)
        assert set(inspect.signature(function).parameters) - {"self"} <= set(described), function


@pytest.mark.parametrize("name", NAMES)
def test_examples_hold(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "\n\n".join(map(inspect.getdoc, documented(name)))
    test = doctest.DocTestParser().get_doctest(text, {"distrcpi": distrcpi, "np": np}, name, None, None)
    results = doctest.DocTestRunner().run(test)
    assert not results.failed
    assert results.attempted or inspect.isclass(reference.public(name))
