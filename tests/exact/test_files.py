import json
from pathlib import Path

import openpyxl
import pyarrow.csv
import pyarrow.parquet
import pytest

import distrcpi

SAMPLE = Path(__file__).with_name("race_car.csv")
CLEAN = SAMPLE.read_text()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Race car\n\n" + CLEAN.replace(",", ";").replace(".", ",") + ";;;;\n",
        CLEAN.replace("next_state,probability", "Next State, PROBABILITY").replace(",", "\t").replace("0.5", "50%"),
        CLEAN.replace("0.5", "1/2").replace("\n", ",note\n\n"),
        CLEAN.replace("\n", ',"a note,\non two lines"\n'),
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (tmp_path / "car.csv").write_text(text, newline="")
    solution = distrcpi.solve(tmp_path / "car.csv", 0.5)
    assert (solution.states, solution.values) == (
        ["cool", "warm", "overheated"],
        pytest.approx([3.5, 2.5, 0], abs=1e-6),
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("reward", "gain", "one column named reward"),
        ("fast,warm", "fast,Warm", "differ only in spelling"),
        ("-10", '"-1,000"', "ambiguous"),
        ("-10", "", "has no reward"),
        ("fast,warm", "fast,\x1b[32mwarm\x1b[0m", "differ only in spelling"),
        ("overheated", "#N/A", "error of a formula"),
        ("-10", "lots", "not a number"),
        ("fast,warm,0.5", "fast,warm,0.4", "state 'cool', action 'fast' sum to 0.9"),
    ],
)
def test_faults_are_named(tmp_path, old, new, cause):
    (tmp_path / "car.csv").write_text(CLEAN.replace(old, new))
    with pytest.raises(distrcpi.InputError, match=cause):
        distrcpi.solve(tmp_path / "car.csv")


def test_a_large_file_with_cells_of_several_lines(tmp_path):
    rows = (f'{s},go,{s + 1},1,1,"first\nsecond\nthird"\n' for s in range(60_000))
    (tmp_path / "long.csv").write_text("state,action,next_state,probability,reward,note\n" + "".join(rows))
    mdp = distrcpi.TabularMDP.from_file(tmp_path / "long.csv")
    assert (mdp.n_states, mdp.rewards.sum()) == (60_001, 60_000)


def test_rows_are_not_lost_to_an_open_quotation_mark(tmp_path):
    lines = [f"{line},note" for line in CLEAN.splitlines()]
    lines[3] = lines[3].replace("note", '"note')
    (tmp_path / "car.csv").write_text("\n".join(lines))
    with pytest.raises(distrcpi.InputError, match="inside a quoted cell"):
        distrcpi.solve(tmp_path / "car.csv")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def sheet_rows():
    table = pyarrow.csv.read_csv(SAMPLE)
    return [["Race car"], [], [None, *table.column_names], *([None, *row.values()] for row in table.to_pylist())]


def test_a_workbook(tmp_path):
    solution = distrcpi.solve(workbook(tmp_path / "car.xlsx", notes=[["state of play"]], model=sheet_rows()), 0.5)
    assert solution.values == pytest.approx([3.5, 2.5, 0], abs=1e-6)
    assert solution.action("warm") == "slow"


def test_faults_of_a_workbook_are_named(tmp_path):
    with pytest.raises(distrcpi.InputError, match="'old' and 'new' both hold a table"):
        distrcpi.solve(workbook(tmp_path / "two.xlsx", old=sheet_rows(), new=sheet_rows()))
    for name, cause in ("text.xlsx", "cannot be read as an Excel workbook"), ("old.xls", r"Save it as \.xlsx"):
        (tmp_path / name).write_text(CLEAN)
        with pytest.raises(distrcpi.InputError, match=cause):
            distrcpi.solve(tmp_path / name)


def test_the_commands(cli, tmp_path):
    pyarrow.parquet.write_table(pyarrow.csv.read_csv(SAMPLE), tmp_path / "car.parquet")
    result = json.loads(cli("solve", "car.parquet", "--discount", 0.5, "--json")[1])
    assert (result["policy"], result["start_value"]) == (["fast", "slow", None], pytest.approx(3, abs=1e-6))
    assert (
        "2  cool 2.750000 fast | warm 1.750000 slow"
        in cli("solve", "race-car", "--method", "value-iteration", "--trace")[1]
    )
    assert cli("train", "race-car", "--iterations", 2, "--budget", 200, "--workers", 1, "--out", "run")[0] == 0
    exact = json.loads(cli("evaluate", "run", "--exact", "--json")[1])
    assert (exact["value"], exact["gap"]) == pytest.approx((3.5, 0), abs=2e-6)


def test_a_run_keeps_its_objective_and_refuses_a_reordered_table(cli, tmp_path):
    header, *rows = "state,action,next_state,probability,reward", "a,go,b,1,1", "a,stay,a,1,0", "b,go,a,1,3"
    (tmp_path / "loop.csv").write_text("\n".join([header, *rows]))
    assert cli("train", "loop.csv", "--set", "average_reward=true", "--iterations", 1, "--out", "run")[0] == 0
    assert json.loads(cli("evaluate", "run", "--simulator", "loop.csv", "--json")[1])["score"] == pytest.approx(2)
    (tmp_path / "loop.csv").write_text("\n".join([header, *rows[::-1]]))
    status, _, err = cli("export", "run", "policy.csv", "--simulator", "loop.csv")
    assert status == 2 and "in another order" in err
