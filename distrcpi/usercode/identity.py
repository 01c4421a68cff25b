"""Identify a value together with the user's code and data behind it, so that old and new results never mix."""

import ast
import functools
import hashlib
from dataclasses import dataclass
from pathlib import Path

from distrcpi.usercode.datafiles import data_files, unnamed_readers
from distrcpi.usercode.reach import Reach


@dataclass(frozen=True)
class Identity:
    values: str
    """A digest of the data and bytecode that were reached."""
    files: dict[str, str]
    """A digest of the user's modules and data files, by name."""
    obstacle: str = ""
    """Why an edit could go unseen, if it could. Stored results must not be reused then."""

    @property
    def digest(self) -> str:
        return _short_digest(self.values, sorted(self.files.items()), self.obstacle)

    def edited_files(self, earlier: Identity) -> list[str]:
        in_both = self.files.keys() & earlier.files.keys()
        return sorted(name for name in in_both if self.files[name] != earlier.files[name])


def identify(value: object) -> Identity:
    """Fills the caches that the user's code relies on, and imports what it imports inside functions."""
    reach = Reach(value)
    data = data_files(reach.functions, reach.strings) if reach.functions else set()
    obstacles = set(reach.obstacles)
    if data:
        for cache in reach.caches:
            cache.cache_clear()  # it may hold an earlier version of a file
    for function in unnamed_readers(reach.functions, reach.strings):
        obstacles.add(f"reads a file in {function.__qualname__} that it does not name")
    return Identity(
        values=_short_digest(reach.data, sorted(reach.members)),
        files=_digests_by_name(data.union(map(Path, reach.sources))),
        obstacle=min(obstacles, default=""),
    )


def fingerprint(value: object) -> str:
    """The digest of its identity. An equal one allows reuse only if `identify` finds no obstacle."""
    return identify(value).digest


def data_digest(value: object) -> str:
    """Of what a value holds, whatever the code of its classes."""
    return _short_digest(Reach(value).data)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digests_by_name(paths: set[Path]) -> dict[str, str]:
    """Files of one name in several folders share a digest."""
    digests: dict[str, list[str]] = {}
    for path in paths:
        digests.setdefault(path.name, []).append(_content_digest(path))
    return {name: _short_digest(sorted(digests[name])) for name in sorted(digests)}


def _content_digest(path: Path) -> str:
    try:
        return _source_digest(path.read_bytes()) if path.suffix == ".py" else file_digest(path)
    except OSError, SyntaxError:  # changed since it was loaded; what was loaded is among the values
        return "unreadable"


@functools.lru_cache(maxsize=256)
def _source_digest(source: bytes) -> str:
    tree = _WithoutInert().visit(ast.parse(source))
    return _short_digest(ast.dump(tree))


class _WithoutInert(ast.NodeTransformer):
    """Drops what importing a module does not run: docstrings, and the block for when it is the script."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        if ast.unparse(node.test) == "__name__ == '__main__'":
            return node.orelse
        return self.generic_visit(node)


def _short_digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]
