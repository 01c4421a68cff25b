"""Tell the user's own code from Python, distrcpi and installed packages."""

import functools
import importlib.util
import sys
import sysconfig
from pathlib import Path

FILE_PREFIX = "distrcpi_file_"
"""Begins the name of a module that was loaded as `file.py:name`."""
_LIBRARIES = {"numpy", "scipy", "sklearn", "numba", "gymnasium", "pandas", "pyarrow", "torch"}


def package_of(module: str | None) -> str:
    return (module or "").partition(".")[0]


def is_installed(module: str | None) -> bool:
    """Whether a module is part of Python, of distrcpi or of an installed package. It is not imported to find out."""
    package = package_of(module)
    if package in ("", "__main__") or package.startswith(FILE_PREFIX):
        return False
    if package == "distrcpi":
        return True
    path = getattr(sys.modules.get(module or ""), "__file__", None) or _location(package)
    if path:
        return is_installed_file(path)
    return package in sys.stdlib_module_names


def is_ours(module: str | None) -> bool:
    """Whether a module is part of distrcpi. The built-in simulators count as a user's."""
    return package_of(module) == "distrcpi" and not str(module).startswith("distrcpi.simulators")


def is_library(module: str | None) -> bool:
    """Whether a module is part of Python or of a library that no model lives in."""
    package = package_of(module)
    return package in _LIBRARIES or (package in sys.stdlib_module_names and is_installed(module))


@functools.cache
def is_installed_file(file: str) -> bool:
    """Packages also lie outside site-packages, as after `pip install --target`. A RECORD then lists their files."""
    path = Path(file).absolute()
    if path.is_relative_to(sysconfig.get_path("stdlib")) or path.is_relative_to(Path(__file__).parents[1]):
        return True
    if "site-packages" in path.parts or "dist-packages" in path.parts:
        return True
    return any(entry.name in _recorded_in(entry.parent) for entry in (path, *path.parents))


@functools.cache
def _recorded_in(folder: Path) -> frozenset[str]:
    """The files and folders that an installer put directly in this one."""
    names = set()
    for record in folder.glob("*.dist-info/RECORD"):
        for line in record.read_text("utf-8").splitlines():
            path = line.partition(",")[0]
            names.add(path.partition("/")[0])
    return frozenset(names - {""})


def _location(package: str) -> str | None:
    """The file or folder of a top-level module, if it has one."""
    if package in sys.modules:
        spec = getattr(sys.modules[package], "__spec__", None)
    else:
        spec = importlib.util.find_spec(package)
    if spec is None:
        return None
    if spec.has_location:
        return spec.origin
    folders = spec.submodule_search_locations or ()
    return next(iter(folders), None)
