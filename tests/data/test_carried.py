"""`predict` gives a row for each row, and the other columns as they came."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import product

import dask.dataframe as dd
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from base import BASE

import recta
from recta.cli import main
from recta.data.carried_columns import spelling_of, spellings_of
from recta.data.periods import period_names, period_starts
from recta.data.source import ColumnFormat, Request
from recta.data.sources.columns import ColumnsSource
from recta.data.writing import write_table

FIT = recta.fit(BASE, "y ~ x")
NEW = pd.DataFrame(
    {
        "firm": ["Alfa", " Beta", "Total"],
        "x": [1, np.nan, 4],
        "zip": ["01001", "1001", None],
        "lasted": pd.to_timedelta(["25:30:00", "-00:00:01.5", None]),
        "at": [time(9, 30), time(0, 0, 1, 500_000), None],
        "day": [date(2024, 1, 31), None, None],
        "exact": pd.to_datetime(["2024-01-31 09:00:00.000000001", None, None]),
        "madrid": pd.to_datetime(["2024-01-31 09:00", None, None]).tz_localize("Europe/Madrid"),
        "delhi": pd.to_datetime(["2024-01-31 09:00+05:30", None, None]),
        "month": pd.PeriodIndex(["2024-01", None, "1969-12"], freq="M"),
        "grade": pd.Categorical([3, None, 1]),
        "cost": [Decimal("0.10"), Decimal("12345678901234567.89"), None],
        "card": [2**70 + 1, 1, None],
        "count": pd.array([2**60 + 1, None, 1], "Int64"),
        "dose": np.float32([0.2, 1, 2]),
    }
)


def cells(column):
    return [None if pd.isna(value) else value for value in column]


def test_a_pandas_frame_keeps_its_values():
    predicted = FIT.predict(NEW)
    assert predicted["prediction"].is_null().to_list() == [False, True, False]
    for name in NEW:
        back = predicted[name].to_frame().to_arrow().to_pandas(integer_object_nulls=True)[name]
        assert cells(back) == cells(NEW[name]), name
    assert predicted.schema["madrid"].time_zone == "Europe/Madrid"
    assert predicted.schema["day"] == pl.Date
    assert "2024-01-31" in repr(predicted.select("delhi"))


def test_a_polars_frame_keeps_its_values_and_types():
    new = pl.DataFrame({"x": ["1", "?"], "g": [" a", ""], "l": [[1], []]}).with_columns(
        e=pl.lit("b", pl.Enum(["b", "a"])), t=timedelta(hours=25), u=pl.lit(1, pl.UInt8)
    )
    for data in (new, new.lazy(), [new[:1], new[1:]], iter([new[:1], new[1:]])):
        back = FIT.predict(data).select(new.columns)
        assert back.schema == new.schema
        assert back.equals(new)
    assert FIT.predict(new[:0]).select(new.columns).schema == new.schema


def test_batches_whose_types_differ(tmp_path):
    batches = [pd.DataFrame({"x": 1, "c": [value]}) for value in (np.nan, "a")]
    assert FIT.predict(batches)["c"].to_list() == [None, "a"]
    batches = [pl.DataFrame({"x": 1, "e": pl.Series([e], dtype=pl.Enum([e]))}) for e in "ab"]
    write_table(FIT.predict_batches(batches), tmp_path / "out.parquet")
    for predicted in (FIT.predict(batches), pl.read_parquet(tmp_path / "out.parquet")):
        assert predicted["e"].to_list() == ["a", "b"]


def test_a_row_with_nothing_in_it_is_a_row():
    predicted = FIT.predict([{"x": 1}, {}, {"id": "Total"}])
    assert predicted["prediction"].is_null().to_list() == [False, True, True]


def test_a_dask_frame_keeps_its_rows_index_and_types():
    new = NEW.drop(columns=["at", "day", "cost", "card"]).assign(note=1, note_input=2)
    new = dd.from_pandas(new.set_axis([5, 5, 7]).astype({"x": str}), 2)
    predicted = FIT.predict(new[new.dose != 2]).compute()  # so that a partition is empty
    right = new[new.dose != 2].compute().rename(columns={"note": "note_input_input"})
    pd.testing.assert_frame_equal(predicted[right.columns], right)
    assert cells(predicted["prediction"]) == [pytest.approx(0.4 + 66 / 35), None]


def test_csv_spells_them_as_people_do(tmp_path):
    write_table(FIT.predict_batches(NEW), tmp_path / "out.csv")
    written = pl.read_csv(tmp_path / "out.csv", infer_schema=False).to_dict(as_series=False)
    assert written["lasted"] == ["25:30:00", "-0:00:01.500", None]
    assert written["at"] == ["09:30:00", "00:00:01.500", None]
    assert written["month"] == ["2024-01", None, "1969-12"]
    assert written["zip"] == ["01001", "1001", None]
    assert written["card"][0] == str(2**70 + 1)
    for name in ("madrid", "delhi", "exact"):
        assert pd.Timestamp(written[name][0]).isoformat() == NEW[name][0].isoformat()


def test_a_workbook_has_them_as_its_own_types(tmp_path):
    write_table(FIT.predict_batches(NEW), tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    written = {name: values for name, *values in sheet.iter_cols(values_only=True)}
    assert written["lasted"] == [timedelta(hours=25.5), "-0:00:01.500", None]
    assert written["at"][0] == time(9, 30)
    assert written["madrid"][0] == written["delhi"][0] == datetime(2024, 1, 31, 9)
    assert written["cost"] == [0.1, "12345678901234567.89", None]
    assert [written[name][0] for name in ("month", "zip", "dose")] == ["2024-01", "01001", 0.2]


def test_parquet_gives_pandas_its_types_back(tmp_path):
    new = NEW[["x", "lasted", "at", "madrid", "delhi", "month", "exact"]]
    stored = new.assign(delhi=new.delhi.dt.tz_convert("Asia/Kolkata"))
    stored.to_parquet(tmp_path / "in.parquet")
    for data in (new, tmp_path / "in.parquet"):
        write_table(FIT.predict_batches(data), tmp_path / "out.parquet")
        back = pd.read_parquet(tmp_path / "out.parquet")
        assert back.dtypes[["month", "lasted"]].equals(new.dtypes[["month", "lasted"]])
        assert {name: cells(back[name]) for name in new} == {name: cells(new[name]) for name in new}


@pytest.mark.parametrize(
    "frequency", ["Y", "Y-MAR", "Q", "Q-JAN", "M", "2M", "W", "W-SAT", "D", "h", "min", "s", "ms"]
)
def test_periods_start_and_are_named_as_in_pandas(frequency):
    own = pd.PeriodIndex(["1960-02-29", "1970-01-01", None, "2024-11-30 09:10:11"], freq=frequency)
    column = ColumnsSource({"p": own}, Request()).column("p", 0, 4)
    assert period_starts(column).to_list() == cells(own.to_timestamp())
    assert period_names(column).to_list() == [p and str(p) for p in cells(own)]


def test_a_period_in_parquet_is_a_date(tmp_path):
    days = pd.period_range("2024-01-01", periods=6, freq="D")
    pd.DataFrame({"day": days, "y": BASE["y"]}).to_parquet(tmp_path / "t.parquet")
    assert recta.fit(tmp_path / "t.parquet", "y ~ day").coef["day"] == pytest.approx(66 / 35)


def test_codes_that_look_like_numbers_are_two_groups():
    table = pd.DataFrame(BASE).assign(zip=["01001", "1001"] * 3)
    for data in (table, pl.from_pandas(table), dd.from_pandas(table, 2)):
        assert set(recta.fit(data, "y ~ x", by="zip").table()["zip"]) == {"01001", "1001"}


def test_codes_with_a_point_are_their_text():
    table = {**BASE, "code": ["1.1", "1.10"] * 3}
    assert list(recta.fit(table, "y ~ C(code)").coef) == ["code[1.10]"]


@pytest.mark.parametrize("mark", [".", ","])
def test_columns_are_spelled_alike_together_and_alone(mark):
    cells = ["1", "-0", "1.5", "1.50", "2.25", "007", "1e+05", "0.1234567890123456789", "NA", None]
    pairs = product([cell and cell.replace(".", mark) for cell in cells], repeat=2)
    columns = {str(pair): pl.Series(pair, dtype=pl.String) for pair in pairs}
    form = ColumnFormat("number", mark)
    together = spellings_of(columns, dict.fromkeys(columns, form))
    assert together == {name: spelling_of(column, form) for name, column in columns.items()}
    assert together[str((f"1{mark}5", f"2{mark}25"))].keeps_values
    assert not together[str((f"1{mark}5", f"1{mark}50"))].keeps_values


@pytest.mark.parametrize("pattern", ["%Y-%m-%d", "%d/%m/%Y"])
@pytest.mark.parametrize("na", [False, True])
def test_a_date_that_is_both_copied_and_used(tmp_path, small_chunks, pattern, na):
    days = pl.date_range(date(2020, 1, 1), date(2023, 12, 31), eager=True)
    table = pl.DataFrame({"day": days, "y": np.arange(len(days)) + np.sin(np.arange(len(days)))})
    table.write_csv(tmp_path / "t.csv", date_format=pattern)
    fit = recta.fit(table, "y ~ day")
    expected, options = fit.predict(table)["prediction"], {}
    if na:
        expected, options = expected.scatter(800, None), {"na": days[800].strftime(pattern)}
    found = fit.predict(tmp_path / "t.csv", **options)
    assert found["prediction"].equals(expected)
    assert found["day"].equals(days)


@pytest.mark.parametrize("streams", [False, True])
def test_a_text_output_has_numbers_and_iso_dates_as_they_were_typed(streams, request, tmp_path):
    if streams:
        request.getfixturevalue("small_chunks")
    rows = [[f"{k / 8 - 50:.3f}", f"1.{k % 20}", f"2024-01-{k % 28 + 1:02}"] for k in range(2_000)]
    rows[900][1], rows[1_200][1], rows[1_500][0] = "007", "-1+cmd()", ""
    path, model, output = (tmp_path / name for name in ("new.csv", "m.json", "out.csv"))
    path.write_text("x,code,day\n" + "".join(",".join(row) + "\n" for row in rows))
    days = [date(2024, 1, day) for day in (1, 9, 4, 20, 7)]
    fit = recta.fit({"x": [1, 2, 3, 4, 9], "day": days, "y": [2, 3, 7, 8, 9]}, "y ~ x + day")
    fit.save(model)
    assert main(["predict", str(model), str(path), "-o", str(output)]) == 0
    rows[1_200][1] = "'-1+cmd()"
    assert [line.split(",")[:3] for line in output.read_text().splitlines()[1:]] == rows
    assert pl.read_csv(output, infer_schema_length=None)["prediction"].equals(
        fit.predict(path)["prediction"]
    )
