"""Which modules are the user's, which `helper.py` a model gets, and what reaches workers."""

import importlib
import pickle
import sys

import pytest

import distrcpi
from distrcpi.executors.shipping import pack
from distrcpi.simulators.loading import load_simulator
from distrcpi.usercode.identity import fingerprint
from distrcpi.usercode.installed import is_installed
from tests.written_models import folder, shop, write  # noqa: F401

pytestmark = pytest.mark.usefixtures("folder")


def score(model, workers=1):
    return distrcpi.evaluate(model, "random", episodes=2, workers=workers)["policy"].mean


def install(target, files, price=1):
    """As `pip install --target` leaves a package."""
    write(target, files | {"kit-1.0.dist-info/RECORD": "".join(f"{name},,\n" for name in files)}, price)
    sys.path.append(str(target))
    importlib.invalidate_caches()


def test_a_package_on_the_path_is_not_the_users_code(tmp_path):
    library = "import threading\nLOCAL = threading.local()\ndef fee(x):\n    LOCAL.x = x\n    return 1 / x\n"
    install(tmp_path / "target", {"kit/__init__.py": library})
    write(tmp_path / "target", {"mine.py": ""})
    assert is_installed("kit") and not is_installed("mine")
    model = write(tmp_path, {"model.py": shop("kit.fee(self.x)", "import kit", "x: int = 1")})
    assert distrcpi.check(model).actions == 2
    for _ in range(2):
        assert distrcpi.train(model, iterations=0, workers=1, out="run").score.mean == 1
    with pytest.raises(distrcpi.SimulatorError, match=r"model.py, line \d+: return float\(kit.fee"):
        distrcpi.check(f"{model}:x=0")


def test_an_installed_model_is_identified_by_its_code(tmp_path):
    files = {"kit/__init__.py": shop("fee()", "from kit.fees import fee"), "kit/fees.py": "def fee(): return PRICE"}
    seen = set()
    for price in (1, 5):
        install(tmp_path / "target", files, price)
        seen.add(fingerprint(load_simulator("kit:Shop")))
        assert is_installed("kit") and score("kit:Shop") == price
        del sys.modules["kit"], sys.modules["kit.fees"]
    assert len(seen) == 2


@pytest.mark.parametrize(
    "files",
    [
        {"model.py": shop("helper.P", "import helper"), "helper.py": "P = PRICE"},
        {"model.py": shop("P", first="from helper import P"), "helper.py": "P = PRICE"},
        {"model.py": shop("helper.fee()", "import helper"), "fees.py": "P = PRICE"}
        | {"helper.py": "def fee():\n import fees\n return fees.P"},
        {"model.py": shop("P", "from helper.fees import P"), "helper/__init__.py": "", "helper/fees.py": "P = PRICE"},
    ],
    ids=["at the top", "in step", "in the helper", "package"],
)
def test_each_folder_has_its_own_helper(tmp_path, files):
    cheap, costly = (load_simulator(write(tmp_path / str(price), files, price)) for price in (1, 5))
    assert [score(cheap), score(costly), score(cheap)] == [1, 5, 1]


def test_a_sweep_over_two_folders_keeps_their_helpers_apart_on_workers(tmp_path):
    files = {"model.py": shop("helper.P", "import helper"), "helper.py": "P = PRICE"}
    grid = {"simulator": [write(tmp_path / str(p), files, p) for p in (1, 5)], "iterations": 0, "episodes": 2}
    assert distrcpi.sweep(grid, workers=2)["score"].to_pylist() == [1, 5]


def test_two_helpers_of_one_name_are_not_sent_to_be_imported(tmp_path):
    files = {"model.py": shop("P", first="from helper import P"), "helper.py": "P = PRICE"}
    with pytest.raises(distrcpi.InputError, match="two different modules named helper"):
        pack([load_simulator(write(tmp_path / str(price), files, price)) for price in (1, 5)])


def test_helpers_reach_workers_that_cannot_import_them(tmp_path):
    cached = "@functools.cached_property\n    def fixed(self): return 20"
    first = "from late import fee; import kit.part"
    files = {
        "model.py": shop(
            "fibonacci(5) + fee() + kit.part.P + self.fixed", "from early import fibonacci", cached, first
        ),
        "early.py": "import functools\n@functools.lru_cache\n"
        "def fibonacci(n): return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)",
        "late.py": "def fee():\n from later import P\n return P",
        "later.py": "P = 300",
        "kit/__init__.py": "",
        "kit/part.py": "from . import base\nP = base.P",
        "kit/base.py": "P = 4000",
    }
    model = load_simulator(write(tmp_path / "code", files))
    sys.path.remove(str(tmp_path / "code"))
    assert score(model, workers=2) == 4325


def test_packing_leaves_a_model_as_it_was(tmp_path):
    model = load_simulator(write(tmp_path, {"model.py": shop("2")}))
    before = fingerprint(model)
    assert pickle.loads(pack(model)).step([0], 0, None) == (2, True)
    assert fingerprint(model) == before
