"""The rows of a model whose data was edited move to superseded/, those outside the present grid too."""

import pyarrow.parquet as pq
import pytest

import distrcpi
from tests.written_models import folder, shop, write  # noqa: F401

pytestmark = pytest.mark.usefixtures("folder")
TABLE = {"table.csv": "state,action,next_state,probability,reward\nx,go,end,1,PRICE\n"}
READER = {"model.py": shop("self.fee", members="@functools.cached_property\n    def fee(self): return np.loadtxt('a')")}


def table_in_memory(price):
    return distrcpi.TabularMDP.from_transitions([("x", "go", "end", 1, price)])


def scores(simulator, **axes):
    grid = {"simulator": simulator, "iterations": 0, "episodes": 2} | axes
    return distrcpi.sweep(grid, "out", workers=1)["score"].to_pylist()


@pytest.mark.parametrize("kind", ["table.csv", "model.py:Shop", "memory"])
def test_rows_of_edited_data_are_superseded(tmp_path, kind):
    def edited(price):
        write(tmp_path, TABLE | READER | {"a": "PRICE"}, price)
        return table_in_memory(price) if kind == "memory" else kind

    assert scores(edited(1), seed=[0, 1, 2]) == [1, 1, 1]
    assert scores(edited(5), seed=0) == [5]
    assert scores(edited(5), seed=1) == [5, 5]
    assert [pq.read_table(path)["score"].to_pylist() for path in tmp_path.glob("out/superseded/*")] == [[1, 1, 1]]


def test_other_parameters_are_not_an_edit_but_an_edit_counts_under_all(tmp_path):
    write(tmp_path, TABLE)
    assert scores("table.csv", set={"discount": 0.5}) == [1]
    assert scores("table.csv", set={"discount": 0.6}) == [1, 1]
    write(tmp_path, TABLE, 5)
    assert scores("table.csv", set={"discount": 0.7}) == [5]


def test_tables_in_memory_are_numbered_and_their_arrays_are_no_columns():
    assert scores([table_in_memory(1), table_in_memory(5)]) == [1, 5]
    results = distrcpi.load_results("out")
    assert results["simulator"].to_pylist() == ["table 1", "table 2"]
    assert "rewards" not in results.column_names
