"""Every edit that changes a model's rewards changes its identity, and nothing else does."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import distrcpi
from distrcpi.simulators.loading import load_simulator
from distrcpi.usercode.bytecode import code_digest
from distrcpi.usercode.identity import fingerprint, identify
from tests.written_models import folder, shop, write  # noqa: F401

pytestmark = pytest.mark.usefixtures("folder")
HELPER = {"helper.py": "P = PRICE"}
DATA = {"prices.txt": "PRICE"}
CACHED = "@functools.cached_property\n    def price(self): return np.loadtxt({})"
EDITS = {
    "global": {"model.py": shop("P", "P = PRICE")},
    "named tuple": {
        "model.py": shop("self.c.cost()", "class C(NamedTuple):\n a: int\n def cost(self): return PRICE", "c: C = C(1)")
    },
    "dunder": {"model.py": shop("T[0]", "class K:\n def __getitem__(self, i): return PRICE\nT = K()")},
    "enum": {"model.py": shop("K.A.value", "class K(Enum):\n A = PRICE")},
    "slots": {"model.py": shop("T.p", "class K:\n __slots__ = ('p',)\nT = K()\nT.p = PRICE")},
    "vectorize": {"model.py": shop("f(0.0)", "import numba\n@numba.vectorize\ndef f(x): return x + PRICE")},
    "partial": {"model.py": shop("f(0)", "f = functools.partial(max, PRICE)")},
    "data frame": {"model.py": shop("T.p[0]", "import pandas as pd\nT = pd.DataFrame({'p': [PRICE], 'n': ['a']})")},
    "distribution": {"model.py": shop("D.median()", "import scipy.stats\nD = scipy.stats.norm(PRICE)")},
    "sparse": {"model.py": shop("T.sum()", "import scipy.sparse\nT = scipy.sparse.csr_array([[0, PRICE]])")},
    "import in step": {"model.py": shop("P", first="from helper import P")} | HELPER,
    "package in step": {"model.py": shop("kit.part.P", first="import kit.part")}
    | {"kit/__init__.py": "", "kit/part.py": "P = PRICE"},
    "module as attribute": {"model.py": shop("self.cfg.P", "import helper", "cfg = helper")} | HELPER,
    "getattr": {"model.py": shop("getattr(helper, 'p'.upper())", "import helper")} | HELPER,
    "getattr of data": {"model.py": shop("getattr(helper, 'p'.upper())", "import helper")}
    | {"helper.py": "P = float(open('prices.txt').read())\n# PRICE"}
    | DATA,
    "cached property": {"model.py": shop("self.price", members=CACHED.format("'txt.secirp'[::-1]"))} | DATA,
    "cache": {"model.py": shop("f()", "@functools.cache\ndef f(): return np.loadtxt('txt.secirp'[::-1])")} | DATA,
    "cache with arguments": {
        "model.py": shop("f(3)", "@functools.cache\ndef f(n): return np.loadtxt(f'data/week_{n}.txt')"),
        "data/week_3.txt": "PRICE",
    },
    "file in step": {"model.py": shop("(Path(__file__).parent / 'in' / 'p').read_text()"), "in/p": "PRICE"},
    "a column called x": {"model.py": shop("{'x': float(open('prices.txt').read())}['x']")} | DATA,
    "file as parameter": {"model.py": shop("np.loadtxt(self.path)", members="path: str = 'prices.txt'")} | DATA,
}


def use(simulator):
    return simulator.step(np.zeros(1), 0, None)[0]


def python(*args, **environment):
    done = subprocess.run([sys.executable, *args], capture_output=True, text=True, env=os.environ | environment)
    return done.stdout.strip() or done.stderr.strip().splitlines()[-1]


@pytest.mark.parametrize("files", EDITS.values(), ids=EDITS)
def test_an_edit_changes_the_identity_and_use_does_not(tmp_path, files):
    seen = []
    for price in (1, 5, 1):
        simulator = load_simulator(write(tmp_path, files, price))
        fresh = identify(simulator)
        assert (use(simulator), fresh.obstacle) == (price, "")
        used = load_simulator(f"{tmp_path}/model.py:Shop")
        use(used)
        assert identify(simulator) == identify(used) == fresh
        seen.append(fresh.digest)
    assert seen[0] == seen[2] != seen[1]


def test_identities_are_the_same_in_every_process(tmp_path):
    colours = {"model.py": shop("len(S) + ('a' in {'a', 'b', 'c'})", "S = {'red', 'green', lambda: 1, (1, 'blue')}")}
    for number, files in enumerate([*EDITS.values(), colours]):
        write(tmp_path / str(number), files)
    program = """
import json, os
from distrcpi.usercode.identity import fingerprint
from distrcpi.plugins.names import load
found = {}
for name in sorted(os.listdir(), reverse=os.environ["PYTHONHASHSEED"] == "2"):
    os.chdir(name)
    found[name] = fingerprint(load("model.py:Shop")())
    os.chdir("..")
print(json.dumps(found))
"""
    first, second = (json.loads(python("-B", "-c", program, PYTHONHASHSEED=seed)) for seed in "12")
    assert first == second and len(set(first.values())) == len(EDITS) + 1


def test_comments_layout_and_the_script_block_do_not_count(tmp_path):
    plain = shop("f(1)", "def f(x):\n    try: return x\n    finally: x = 0")
    tidied = shop("f( 1 )", 'def f(x):\n  """Doc."""  # why\n\n  try:\n    return (\n x)\n  finally:\n    x = 0')
    tidied += "if __name__ == '__main__':\n    distrcpi.train(Shop(), iterations=9)\n"
    assert len({fingerprint(load_simulator(write(tmp_path, {"model.py": text}))) for text in (plain, tidied)}) == 1


def test_a_script_resumes_until_its_model_is_edited(tmp_path, caplog):
    def run(price, iterations, after=""):
        start = f"if __name__ == '__main__':\n  N = {iterations}\n"
        start += "  result = distrcpi.train(Shop(), iterations=N, states=2, budget=2, workers=1, out='run')\n"
        write(tmp_path, {"model.py": shop("P", "P = PRICE") + start + f"  print(len(result.iterations)){after}"}, price)
        return python("model.py")

    assert run(1, 0) == "1"
    distrcpi.load_policy("run", "model.py:Shop")
    assert "not the code" not in caplog.text
    assert run(1, 1, "; print('done')") == "2\ndone"
    assert "the code or data of the simulator has changed" in run(5, 1)


def test_a_notebook_resumes_after_its_cell_runs_again():
    def run(price, **more):
        cell = {"__name__": "__main__", **more}
        exec(shop("P", f"P = {price}"), cell)
        return distrcpi.train(cell["Shop"](), iterations=0, workers=1, out="run").score.mean

    assert run(1) == run(1, result="of another cell") == 1
    with pytest.raises(distrcpi.InputError, match="has changed"):
        run(5)


def test_the_refusal_names_the_edited_file(tmp_path):
    distrcpi.train(write(tmp_path, EDITS["file as parameter"]), iterations=0, workers=1, out="run")
    with pytest.raises(distrcpi.InputError, match=r"simulator has changed \(prices.txt\)"):
        distrcpi.train(write(tmp_path, EDITS["file as parameter"], 5), iterations=0, workers=1, out="run")


@pytest.mark.parametrize("name", ["'FEE'", "NAME", "self.name"])
def test_an_environment_variable_counts(tmp_path, monkeypatch, name):
    text = shop(f"os.environ[{name}]", "NAME = 'FEE'", "name: str = 'FEE'" if "self" in name else "")
    simulator = load_simulator(write(tmp_path, {"model.py": text}))
    seen = set()
    for fee in "15":
        monkeypatch.setenv("FEE", fee)
        seen.add(fingerprint(simulator))
    assert len(seen) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (shop("next(G)", "G = (1 for _ in iter(int, 1))"), "holds an object of type generator"),
        (shop("eval('1')"), "calls eval in Shop.step"),
        (shop("np.loadtxt('txt.secirp'[::-1])"), "reads a file in Shop.step that it does not name"),
        (shop("np.loadtxt('prices.txt') * f()", "def f(): return np.loadtxt('txt.secirp'[::-1])"), "reads a file in f"),
    ],
    ids=["generator", "eval", "file", "second file"],
)
def test_what_cannot_be_followed_runs_once_and_is_never_reused(tmp_path, text, cause):
    model = write(tmp_path, {"model.py": text} | DATA)
    grid = {"simulator": model, "iterations": 0, "episodes": 2}
    assert distrcpi.train(model, iterations=0, workers=1, out="run").score.mean == 1
    assert distrcpi.sweep(grid, "sweep", workers=1)["score"].to_pylist() == [1]
    with pytest.raises(distrcpi.InputError, match=f"cannot be resumed: the simulator {cause}"):
        distrcpi.train(model, iterations=0, workers=1, out="run")
    with pytest.raises(distrcpi.InputError, match=f"cannot be resumed: .* {cause}"):
        distrcpi.sweep(grid, "sweep", workers=1)


def test_methods_that_the_run_never_calls_are_not_run_and_do_not_block(tmp_path):
    members = """load: float = 0.5
    @classmethod
    def from_csv(cls, path): return cls(np.loadtxt(path))
    def plot(self): import helper
    @functools.cached_property
    def report(self): Path("marker").touch()"""
    files = {"model.py": shop("self.load", members=members), "helper.py": "open('marker', 'w')"}
    assert identify(load_simulator(write(tmp_path, files))).obstacle == ""
    assert not (tmp_path / "marker").exists()


def test_a_log_that_the_model_writes_is_not_its_data(tmp_path):
    text = shop("1", first="open(os.path.join('.', 'log.txt'), 'a', encoding='utf-8').write('step')")
    simulator = load_simulator(write(tmp_path, {"model.py": text}))
    before = identify(simulator)
    use(simulator)
    assert (identify(simulator), before.obstacle) == (before, "")


def test_a_data_frame_field_is_checked_and_stored(tmp_path):
    field = "history: object = field(default_factory=lambda: pd.DataFrame({'day': ['a'], 'units': [PRICE]}))"
    files = {"model.py": shop("self.history.units.iloc[0]", "import pandas as pd", field)}
    assert distrcpi.check(write(tmp_path, files)).actions == 2
    for _ in range(2):
        assert distrcpi.train("model.py:Shop", iterations=0, workers=1, out="run").score.mean == 1
    with pytest.raises(distrcpi.InputError, match="another value of history"):
        distrcpi.load_policy("run", write(tmp_path, files, 5))


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from([0.0, 1.0, "", "1", b"1"]),
    lambda inner: st.lists(inner, max_size=3) | st.tuples(inner, inner) | st.dictionaries(st.integers(0, 2), inner),
    max_leaves=6,
)


@given(st.lists(VALUES, min_size=20, max_size=20))
def test_data_has_one_fingerprint_for_each_value(values):
    assert len({fingerprint(value) for value in values}) == len(set(map(repr, values)))
    assert [fingerprint(value) for value in values] == [fingerprint(eval(repr(value))) for value in values]


def test_joining_lines_is_no_edit():
    apart = "def f(x, y):\n    if x:\n        a = x\n        y = (a,\n            y)\n    return y"
    joined = "def f(x, y):\n    if x: a = x; y = (a, y)\n    return y"
    edited = joined.replace("(a, y)", "(y, a)")
    first, second, third = (code_digest(compile(text, "", "exec")) for text in (apart, joined, edited))
    assert first == second != third
