"""Write docs/reference.md from the docstrings of the public names. A test fails if that page is out of date."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import distrcpi

PAGE = Path(__file__).parent.parent / "docs" / "reference.md"
INTRODUCTION = """# Reference

`python scripts/reference.py` makes this page from the docstrings. The examples assume `import distrcpi` and
`import numpy as np`, and the tests run them.

| Where the type is | you may pass |
|---|---|
| `ModelLike` | A simulator, a table or an environment; a class or function that makes one; or a [name or file](simulators.md). |
| `PolicyLike` | A policy, a fitted classifier over the features, a function of one state, `"baseline"`, `"random"` or `file.py:function`. |
| `TablePolicyLike` | Any of those, a mapping from state names to action names, or an action number for each state. |
| `DenseOrSparse` | An array, or a SciPy sparse matrix. |
| `AllocatorLike` | An allocator, its class, `file.py:Class`, or a [name](allocators.md#which-to-use) with optional parameters. |
"""  # noqa: E501
SECTIONS = {
    "Models": ["Simulator", "Family", "check", "Checked", "TabularMDP"],
    "Training": ["train", "Result", "Policy", "CallablePolicy", "load_policy"],
    "Scores": ["evaluate", "Evaluation", "PairedScores", "Score"],
    "Q values": ["estimate_q", "QEstimates", "sample_states"],
    "Exact solutions": [
        "solve",
        "exact.Solution",
        "exact.evaluate_policy",
        "exact.optimality_gap",
        "exact.Gap",
        "exact.q_values",
        "exact.greedy_policy",
        "exact.as_mdp",
        "export_policy",
    ],
    "Sweeps and reports": ["sweep", "load_results", "report"],
    "Allocators": [
        "Allocator",
        "allocators.Tally",
        "allocators.Recommendation",
        "allocators.Peek",
        "allocators.Fresh",
        "allocators.as_allocator",
        "testing.check_allocator",
        "testing.run_allocator",
        "testing.uniform_noise",
    ],
    "Errors": ["InputError", "SimulatorError", "WorkerError"],
}
FOR_THE_PACKAGE_ITSELF = {
    "among",
    "bind",
    "decide",
    "decide_whole",
    "complete",
    "backup_discount",
    "width",
    "deterministic",
}


def public(name: str) -> Any:
    found = distrcpi
    for part in name.split("."):
        found = getattr(found, part)
    return found


def definition(thing: Any) -> Any:
    """Its syntax tree, in which types stand as they were written."""
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def signature(name: str, function: Any) -> str:
    node = definition(function)
    parameters = ast.unparse(node.args).removeprefix("self").removeprefix("cls").removeprefix(", ")
    parameters = re.sub(r"(: [^=]+)=", r"\1 = ", parameters)
    returns = ast.unparse(node.returns).strip("'")
    text = f"{name}({parameters}) -> {returns}"
    return "```text\n" + textwrap.fill(text, 110, subsequent_indent="    ") + "\n```"


def prose(docstring: str) -> Iterator[str]:
    """The paragraphs of a docstring, whose Args and Raises become lists."""
    text, *sections = re.split(r"^(Args|Raises|Example):\n", docstring, flags=re.MULTILINE)
    yield text.strip()
    for title, body in zip(sections[::2], map(textwrap.dedent, sections[1::2]), strict=True):
        if title == "Example":
            yield f"```pycon\n{body.strip()}\n```"
        else:
            lead = "Raises " if title == "Raises" else ""
            yield re.sub(r"^([*\w]+):", rf"- {lead}`\1`:", re.sub(r"\n +", " ", body.strip()), flags=re.MULTILINE)


def attributes(kind: type) -> Iterator[tuple[str, str]]:
    """The fields and properties that have a docstring."""
    body = definition(kind).body
    for node, after in pairwise(body):
        if isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(after, ast.Expr):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            yield ast.unparse(target), ast.literal_eval(after.value)
    for name, member in vars(kind).items():
        if isinstance(member, property | cached_property) and member.__doc__:
            yield name, member.__doc__


def methods(kind: type) -> Iterator[tuple[str, Any]]:
    for node in definition(kind).body:
        if isinstance(node, ast.FunctionDef) and is_shown(node.name):
            method = getattr(kind, node.name)
            if inspect.isroutine(method) and not isinstance(method, cached_property) and method.__doc__:
                yield node.name, method


def is_shown(name: str) -> bool:
    return name == "__call__" or not (name.startswith("_") or name in FOR_THE_PACKAGE_ITSELF)


def entry(name: str) -> Iterator[str]:
    thing = public(name)
    yield f"### `{name}`"
    if inspect.isfunction(thing):
        yield signature(f"distrcpi.{name}", thing)
    yield from prose(inspect.getdoc(thing))
    if inspect.isclass(thing):
        rows = [f"| `{key}` | {' '.join(text.split())} |" for key, text in attributes(thing) if is_shown(key)]
        if rows:
            yield "\n".join(["| Attribute | Meaning |", "|---|---|", *rows])
        for key, method in methods(thing):
            yield signature(f"{thing.__name__}.{key}", method)
            yield from prose(inspect.getdoc(method))


def page() -> str:
    paragraphs = [INTRODUCTION.strip()]
    for title, names in SECTIONS.items():
        paragraphs.append(f"## {title}")
        for name in names:
            paragraphs += entry(name)
    return "\n\n".join(paragraphs) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
