"""Run a user's `.py` file, so that its imports find the helper files in its own folder and not another's."""

import builtins
import importlib.util
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from distrcpi.core.arguments import unknown
from distrcpi.core.errors import blame
from distrcpi.usercode.installed import FILE_PREFIX, is_installed, package_of

_helper_texts: dict[Path, dict[Path, bytes]] = {}
"""For each folder, its helper files as they were when they ran."""


def load_file(path: Path) -> ModuleType:
    """Run a file afresh, from its text: bytecode caches miss an edit made within a second."""
    if not path.is_file():
        raise unknown("file", str(path), (str(other) for other in path.parent.glob("*.py")))
    file = path.resolve()
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # last, so that a `queue.py` hides nothing
    importlib.invalidate_caches()
    _forget_edited_helpers(file.parent)
    module = ModuleType(FILE_PREFIX + re.sub(r"[^0-9A-Za-z]", "_", path.stem))
    module.__file__ = str(file)
    with blame(f"Loading {path}"):
        _Folder(file.parent).run(module, file.read_bytes())
    return module


def _forget_edited_helpers(folder: Path) -> None:
    """After an edit to one helper all run again, since the others may hold things of its."""
    texts = _helper_texts.setdefault(folder, {})
    if all(file.is_file() and file.read_bytes() == text for file, text in texts.items()):
        return
    for name in list(sys.modules):
        if "." not in name and _file_of(name) in texts:
            _withdraw(name)
    texts.clear()


def _file_of(name: str) -> Path | None:
    namespace = getattr(sys.modules.get(name), "__dict__", {})
    file = namespace.get("__file__")
    return Path(file).resolve() if file else None


def _withdraw(package: str) -> dict[str, ModuleType]:
    """Take a module and its submodules out of `sys.modules`."""
    return {name: sys.modules.pop(name) for name in _loaded(package)}


def _loaded(package: str) -> list[str]:
    return [name for name in list(sys.modules) if package_of(name) == package]


class _Helper(NamedTuple):
    spec: ModuleSpec
    file: Path


class _Folder:
    """Its modules have an `__import__` of their own, which also serves the imports inside their functions."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._builtins = vars(builtins) | {"__import__": self._import}
        self._imported: dict[tuple[str, tuple[str, ...]], ModuleType] = {}
        self._hidden: dict[str, dict[str, ModuleType]] = {}
        """The helpers whose names, in `sys.modules`, belong to files elsewhere."""

    def run(self, module: ModuleType, text: bytes) -> None:
        vars(module)["__builtins__"] = self._builtins
        sys.modules[module.__name__] = module
        try:
            code = compile(text, module.__file__ or "", "exec", dont_inherit=True)
            exec(code, vars(module))
        except BaseException:
            sys.modules.pop(module.__name__, None)
            raise

    def _import(
        self,
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        fromlist = tuple(fromlist or ())
        if level:
            return builtins.__import__(name, globals, locals, fromlist, level)
        statement = name, fromlist
        if statement not in self._imported:
            with self._preferring(package_of(name)):
                self._imported[statement] = builtins.__import__(name, globals, locals, fromlist)
        return self._imported[statement]

    @contextmanager
    def _preferring(self, name: str) -> Iterator[None]:
        """Within the block, the name stands for this folder's helper, if it has one."""
        helper = self._find_helper(name)
        if helper is None or _file_of(name) == helper.file:
            yield
            return
        others = _withdraw(name)
        sys.modules.update(self._hidden.pop(name, {}))
        try:
            if name not in sys.modules:
                self._run_helper(helper)
            yield
            self._note_submodules(name)
        finally:
            if others:
                self._hidden[name] = _withdraw(name)
                sys.modules.update(others)

    def _find_helper(self, name: str) -> _Helper | None:
        """A file with the name of an installed package does not hide that."""
        spec = PathFinder.find_spec(name, [str(self._path)])
        if spec is None:
            return None
        file = Path(spec.origin or "").resolve()
        if file.suffix != ".py" or is_installed(name):
            return None
        return _Helper(spec, file)

    def _run_helper(self, helper: _Helper) -> None:
        text = helper.file.read_bytes()
        _helper_texts[self._path][helper.file] = text
        self.run(importlib.util.module_from_spec(helper.spec), text)

    def _note_submodules(self, package: str) -> None:
        for name in _loaded(package):
            file = _file_of(name)
            if file is not None:
                _helper_texts[self._path].setdefault(file, file.read_bytes())
