"""Any input to a table's constructors gives a sound model or an InputError.

DISTRCPI_FUZZ sets how many inputs of each kind are tried.
"""

import csv
import datetime
import io
import os
import random
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from scipy import sparse

from distrcpi import InputError, TabularMDP, solve

COUNT = int(os.environ.get("DISTRCPI_FUZZ", 60))
HEADER = ["state", "action", "next_state", "probability", "reward"]
ODD_CELLS = [
    *(None, True, 0, 1, -1, 2, 0.5, 1e-320, 1e308, -1e308, 10**30, np.nan, np.inf, -np.inf, datetime.date(2020, 1, 2)),
    *("", " ", "s0", "S0", "1", "1,5", "1.000", "1/0", "1/2", "50%", "%", "nan", "1e999", "9" * 400 + "/1", "٣", "é"),
    *('"', "a\nb", "a,b;c", "#REF!", "=A1", "state", "reward"),
]
ODD_VALUES = [
    *ODD_CELLS,
    10**400,
    1j,
    b"x",
    (),
    [],
    [[]],
    [0, 1],
    [[1], [1, 2]],
    {},
    {0: 1},
    {"s0": "x"},
    {1},
    object(),
]


def table(rng):
    """The rows of a valid model, after the header."""
    states = [f"s{i}" if rng.random() < 0.9 else i for i in range(3)] if rng.random() < 0.6 else [0, 1, 2]
    rows = [HEADER.copy()]
    for state in states[: rng.randint(2, 3)]:
        for action in ("stay", "go"):
            rows += [[state, action, following, 0.5, rng.randint(-3, 3)] for following in rng.sample(states, 2)]
    return rows


def with_odd_cells(rows, rng, odd=ODD_CELLS):
    for _ in range(rng.randint(0, 2)):
        row, column = rng.choice(rows), rng.randrange(5)
        match rng.randrange(8):
            case 0:
                rows.insert(rng.randrange(len(rows)), row.copy())
            case 1:
                rows[:] = rows[: rng.randint(1, len(rows))]
            case 2:
                row[column:] = []
            case 3:
                value = rng.choice(odd)
                for other in rows[1:]:
                    other[column : column + 1] = [value]
            case _:
                row[column : column + 1] = [rng.choice(odd)]
    return rows


def with_odd_bytes(data, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(data))
        new = rng.choice([b"", rng.randbytes(1), rng.randbytes(4), b'"', b"\n", b"\r", b",", b"\0", b"9", b"-"])
        data = data[:at] + new + data[at + rng.choice([0, len(new), len(new), len(new), 7, len(data)]) :]
    return data


def as_csv(rows, rng):
    text = io.StringIO()
    csv.writer(text, delimiter=rng.choice(",;\t|")).writerows(rows)
    return text.getvalue().encode()


def as_parquet(rows, rng):
    columns = []
    for i in range(len(rows[0])):
        cells = [row[i] if i < len(row) else None for row in rows[1:]]
        try:
            columns.append(pa.array(cells))
        except pa.ArrowException, OverflowError, TypeError:
            columns.append(pa.array([str(cell) for cell in cells]))
    file = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(columns, [str(name) for name in rows[0]]), file, compression="none")
    return file.getvalue()


def as_xlsx(rows, rng):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return repacked(file.getvalue(), lambda name, part: part)


def repacked(data, change):
    """A workbook with changed parts, and no dates that would differ from run to run."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            if name != "docProps/core.xml":
                new.writestr(zipfile.ZipInfo(name), change(name, old.read(name)))
    return file.getvalue()


def from_file(suffix, write):
    def build(rng, folder):
        if rng.random() < 0.5:
            data = write(with_odd_cells(table(rng), rng), rng)
        elif suffix == "xlsx" and rng.random() < 0.7:  # past the archive's checksums
            target = rng.choice(["sheet1", "sheet1", "workbook", "styles"])
            data = repacked(
                write(table(rng), rng), lambda name, part: with_odd_bytes(part, rng) if target in name else part
            )
        else:
            data = with_odd_bytes(write(table(rng), rng), rng)
        (folder / f"table.{suffix}").write_bytes(data)
        return TabularMDP.from_file(folder / f"table.{suffix}")

    return build


def from_transitions(rng, folder):
    rows = with_odd_cells(table(rng)[1:], rng, ODD_VALUES) if rng.random() < 0.95 else rng.choice(ODD_VALUES)
    return TabularMDP.from_transitions(rows, **odd_options(rng, ["start", "discount", "average_reward"]))


def odd_options(rng, names):
    if rng.random() < 0.7:
        return {}
    arrays = [np.ones(shape, kind) for shape in (2, 3, (2, 2), (3, 2)) for kind in (bool, int)]
    return {rng.choice(names): rng.choice(rng.choice([ODD_VALUES, arrays]))}


def with_odd_form(array, rng):
    """Most often the array as it is."""
    match rng.randrange(24):
        case 0:
            return rng.choice(ODD_VALUES)
        case 1:
            return array.T
        case 2:
            return rng.choice([array[:0], array[1:], array[..., 1:], array[None], array[0], array.ravel()])
        case 3:
            return array.astype(rng.choice([int, bool, complex, str, object, np.float16, np.float32, ">f8"]))
        case 4 | 5:
            cells = array.astype(object)
            cells[tuple(rng.randrange(size) for size in array.shape)] = rng.choice(ODD_VALUES)
            return rng.choice([cells, cells.tolist()])
        case 6:
            return sparse.coo_array(array)
        case 7 if array.ndim == 2:
            return sparse.coo_matrix(array).asformat(rng.choice(["csr", "csc", "lil", "dok", "dia", "bsr"]))
        case 8 if array.ndim > 1:
            return [sparse.coo_array(part) for part in array]
    return array


def from_layout(layout):
    def build(rng, folder):
        S, A, numbers = rng.randint(1, 3), rng.randint(1, 3), np.random.default_rng(rng.getrandbits(32))
        P, R = numbers.dirichlet(np.ones(S), (S, A)), numbers.normal(size=(S, A))
        options = odd_options(rng, ["terminal", "start", "average_reward"] + ["allowed"] * (layout != "quantecon"))
        if layout == "arrays":
            arrays = rng.choice([P, P.reshape(-1, S)]), R
        elif layout == "mdptoolbox":
            arrays = P.transpose(1, 0, 2), rng.choice([R, R[:, 0], numbers.normal(size=(A, S, S))])
        else:
            arrays = rng.choice([(R, P), (R.ravel(), P.reshape(-1, S), *np.divmod(numbers.permutation(S * A), A))])
        first, second, *indices = (with_odd_form(array, rng) for array in arrays)
        rest = [0.9, *indices] if layout == "quantecon" else []
        return getattr(TabularMDP, f"from_{layout}")(first, second, *rest, **options)

    return build


SOURCES = {
    "csv": from_file("csv", as_csv),
    "parquet": from_file("parquet", as_parquet),
    "xlsx": from_file("xlsx", as_xlsx),
    "transitions": from_transitions,
    **{layout: from_layout(layout) for layout in ("arrays", "mdptoolbox", "quantecon")},
}


@pytest.mark.parametrize("source", SOURCES)
def test_any_input_gives_a_model_or_an_input_error(source, tmp_path):
    solved = 0
    for seed in range(COUNT):
        try:
            mdp = SOURCES[source](random.Random(seed), tmp_path)
            np.testing.assert_allclose(mdp.transitions.sum(axis=1), 1)
            assert mdp.transitions.min() >= 0 and mdp.start.sum() == pytest.approx(1)
            solution = solve(mdp)
            assert np.isfinite([*solution.values, solution.error_bound]).all()
            solved += 1
        except InputError:
            pass
        except Exception as error:
            error.add_note(f"The seed was {seed}.")
            raise
    assert 0.05 * COUNT < solved < 0.95 * COUNT
