import io
import pickle
import shutil
from datetime import date, datetime

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from recta.data import bundled
from recta.data.opening import open_source
from recta.data.sources import columnar
from recta.errors import RectaError

FRAME = pl.DataFrame({"x": [1, 2, 3], "g": ["a", "b", None]})
RIGHT = FRAME.to_dict(as_series=False)


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return workbook


@pytest.mark.parametrize(
    "writer", ["write_parquet", "write_ipc", "write_ipc_stream", "write_excel"]
)
def test_content_decides_the_format_and_a_cut_file_is_an_error(tmp_path, table, writer):
    buffer, path = io.BytesIO(), tmp_path / "datos [1].bin"
    getattr(FRAME, writer)(buffer)
    path.write_bytes(buffer.getvalue())
    assert table(path) == RIGHT
    path.write_bytes(buffer.getvalue()[: len(buffer.getvalue()) // 2])
    with pytest.raises(RectaError, match="damaged"):
        table(path)


def test_ods(tmp_path, table):
    pd.DataFrame(RIGHT).to_excel(tmp_path / "a.ods", index=False)
    assert table(tmp_path / "a.ods") == RIGHT


def test_a_sheet_keeps_its_own_numbers_exact_beside_numbers_typed_as_text(workbook, table):
    rows = [
        ["Ventas"],
        [],
        [None, "x", "día", "g", "ok"],
        [None, 1.234, date(2024, 1, 31), 7, True],
        [None, "1.234,5", datetime(2024, 2, 1, 6), "a", False],
        [None, 1.23456789012345e-12, "13/02/2024", "b", None],
    ]
    source = open_source(workbook(Hoja=rows))
    assert table(source) == {
        "x": [1.234, 1234.5, 1.23456789012345e-12],
        "día": [datetime(2024, 1, 31), datetime(2024, 2, 1, 6), datetime(2024, 2, 13)],
        "g": ["7", "a", "b"],
        "ok": [True, False, None],
    }
    assert str(next(source.batches([])).place([0])) == "row 4"


def test_the_first_sheet_with_a_table_is_read_unless_one_is_named(workbook, table):
    path = workbook(
        Vacía=[], Notas=[["Leer"], ["esto"]], Datos=[["x", "y"], [1, 2], [3, 4], [5, 6]]
    )
    assert table(path)["x"] == [1, 3, 5]
    assert table(path, sheet="notas") == table(path, sheet=2) == {"Leer": ["esto"]}
    with pytest.raises(RectaError, match=r"no sheet `Otra`.*`Datos`"):
        table(path, sheet="Otra")
    with pytest.raises(RectaError, match="no table"):
        table(path, sheet=1)


def test_folders_globs_and_lists(tmp_path, write, table):
    paths = [write("x,g\n1,\n", "p2.csv"), write("g;x\na;2,5\n", "p10.csv")]
    for name in ("_SUCCESS", ".hidden.csv", "README.txt"):
        write("no", name)
    for data in (tmp_path, str(tmp_path / "*.csv"), paths):
        assert table(data) == {"x": [1, 2.5], "g": [None, "a"]}
    source = open_source(tmp_path)
    assert [str(b.place([0])) for b in source.batches(["x"])] == [f"row 2 of {p}" for p in paths]
    parts = pickle.loads(pickle.dumps(source.parts()))
    assert [table(part)["x"] for part in parts] == [[1], [2.5]]


@pytest.mark.parametrize(
    ("second", "message"), [("x,z\n1,2\n", r"b.csv.*`y` and `z`"), ("x,y\n1,2O\n", r"b.csv.*row 2")]
)
def test_a_fault_in_one_file_names_it(write, table, second, message):
    with pytest.raises(RectaError, match=message):
        table([write("x,y\n1,2\n", "a.csv"), write(second, "b.csv")])


def test_hive_folders_give_their_columns(tmp_path, table):
    for year in (2023, 2024):
        folder = tmp_path / f"year={year}" / "city=A%20Coru%C3%B1a"
        folder.mkdir(parents=True)
        pl.DataFrame({"x": [year - 2000]}).write_parquet(folder / "0.parquet")
    assert table(tmp_path) == {"x": [23, 24], "year": [2023, 2024], "city": ["A Coruña"] * 2}


def test_parquet_parts_keep_their_row_numbers(tmp_path, table, monkeypatch):
    monkeypatch.setattr(columnar, "PART_BYTES", 1)
    monkeypatch.setattr(columnar, "_PART_ROWS", 2)
    FRAME.write_parquet(tmp_path / "a.parquet")
    parts = pickle.loads(pickle.dumps(open_source(tmp_path / "a.parquet").parts()))
    assert [table(part)["x"] for part in parts] == [[1, 2], [3]]
    assert str(next(parts[1].batches(["x"])).place([0])) == "row 3"


def test_standard_input_can_be_read_twice(monkeypatch, table):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(FRAME.write_csv().encode())))
    source = open_source("-")
    assert table(source) == table(source) == RIGHT


def test_missing_files_and_columns_get_the_nearest_name(tmp_path, write, table, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("precio,m2\n1,2\n", "casas.csv")
    with pytest.raises(RectaError, match=r"Did you mean `casas\.csv`"):
        table("casa.csv")
    with pytest.raises(RectaError, match="Did you mean `diabetes`"):
        table("diabetis")
    with pytest.raises(RectaError, match="Did you mean `precio`"):
        table("casas.csv", ["Precio"])


def test_a_renamed_copy_has_the_same_fingerprint(tmp_path, write):
    first, other = write("x,y\n1,2\n", "a.csv"), write("x,y\n1,3\n", "b.csv")
    copy = shutil.copy(first, tmp_path / "c.csv")
    prints = open_source([first, other, copy]).fingerprint()
    assert prints[0] == prints[2] != prints[1]
    assert open_source(FRAME).fingerprint() == []


@pytest.mark.parametrize("name", ["diabetes", "diabetes-raw"])
def test_diabetes_is_scikit_learns_bit_for_bit(table, name):
    from sklearn.datasets import load_diabetes

    reference = load_diabetes(scaled=name == "diabetes")
    columns = table(name)
    assert list(columns) == [*reference.feature_names, "Y"]
    assert (np.column_stack([*columns.values()]) == np.c_[reference.data, reference.target]).all()
    assert "Efron" in str(bundled.description(name))


def test_a_file_wins_over_a_bundled_name(tmp_path, write, table, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(table("houses")["m2"]) == 28
    write("x,y\n1,2\n", "houses")
    assert table("houses") == {"x": [1], "y": [2]}


def test_a_folder_reads_tables_of_any_usual_name_and_names_the_rest(tmp_path, table):
    files = {
        "a.csv": "x,y\n1,3\n",
        "b.txt": "x,y\n2,5\n",
        "README.txt": "Hi",
        "a.bak": "x,y\n1,3\n",
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert table(tmp_path) == {"x": [1, 2], "y": [3, 5]}
    assert "Did not read `README.txt` and `a.bak`" in str(open_source(tmp_path).notes()[1])


def test_files_in_two_currencies_are_refused(tmp_path, table):
    (tmp_path / "a.csv").write_text("x,y\n$1,3\n$2,5\n")
    (tmp_path / "b.csv").write_text("x,y\n4 €,8\n", encoding="utf-8")
    with pytest.raises(RectaError, match=r"b.csv: Column `x` is in \$, but row 2 has `4 €`"):
        table(tmp_path)
