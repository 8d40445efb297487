"""The exported query, run by each engine, gives what `predict` does."""

import sqlite3
from functools import cache

import duckdb
import numpy as np
import polars as pl
import pytest
from export_cases import MODELS, assert_same, fitted, new_rows

import recta
from recta.report.export import sql


def query_of(fit, tmp_path, table=None):
    fit.export_model(tmp_path / "model.sql", table=table)
    return (tmp_path / "model.sql").read_text(encoding="utf-8")


def on_sqlite(rows, query):
    rows = rows.with_columns(pl.selectors.temporal().cast(pl.String))
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in rows.columns)
    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE data ({names})")
    database.executemany(f"INSERT INTO data VALUES ({', '.join('?' * rows.width)})", rows.rows())
    return read(database.execute(query), rows)


def on_duckdb(rows, query):
    return read(duckdb.connect().register("data", rows.to_arrow()).execute(query), rows)


def read(cursor, rows):
    assert [column[0] for column in cursor.description] == [*rows.columns, "prediction"]
    return [row[-1] for row in cursor.fetchall()]


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def engine(request):
    if request.param != "postgres":
        yield {"sqlite": on_sqlite, "duckdb": on_duckdb}[request.param]
        return
    url = request.getfixturevalue("postgres_url")
    from adbc_driver_postgresql.dbapi import connect

    def on_postgres(rows, query):
        old = pl.CompatLevel.oldest()
        cursor.adbc_ingest("data", rows.to_arrow(compat_level=old), "replace", temporary=True)
        cursor.execute(query)
        return read(cursor, rows)

    with connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        yield on_postgres


@pytest.mark.parametrize("name", MODELS)
def test_it_predicts_the_same(name, engine, tmp_path):
    assert_same(engine(new_rows(), query_of(fitted(name), tmp_path)), name)


def test_many_levels_are_joined(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(sql, "_MOST_CASES", 2)
    for name in ("many levels", "filled conditions"):
        query = query_of(fitted(name), tmp_path)
        assert "LEFT JOIN" in query
        rows = new_rows().with_columns(order=pl.int_range(pl.len()))
        assert_same(engine(rows, f'{query} ORDER BY "order"'), name)


@cache
def wide():
    values = np.random.default_rng(0).integers(100, size=(12, 1_100), dtype=np.int16)
    rows = pl.DataFrame(values, [f"x{k}" for k in range(1_100)])
    return rows, recta.fit(rows, values[:, 0] * 2.0, method="ridge", alpha=1, folds=0)


def test_a_sum_deeper_than_the_engines_allow(engine, tmp_path):
    rows, fit = wide()
    found = engine(rows, query_of(fit, tmp_path))
    np.testing.assert_allclose(found, fit.predict(rows)["prediction"], rtol=1e-9)


def test_times_with_and_without_an_offset(engine, tmp_path):
    start = pl.datetime(2024, 1, 1)
    times = pl.select(t=pl.datetime_range(start, start + pl.duration(days=300), "7h"))
    times = times.with_columns(
        pl.col("t").dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Madrid")
    )
    fit = recta.fit(
        times.with_columns(y=pl.col("t").dt.hour() + pl.int_range(pl.len())), "y ~ t + hour(t)"
    )
    texts = ["2024-07-01 09:00", "2024-01-01T09:00:30.5", "2024-07-01 09:00:00+02", "2024-07-01"]
    texts += ["2024-07-01T09:00:00Z", "2024-07-01 09:00:00-03:30"]
    clock = ["07-01T07:00:00", "01-01T08:00:30.5", "07-01T07:00:00", "06-30T22:00:00"]
    clock += ["07-01T09:00:00", "07-01T12:30:00"]
    instants = pl.Series([np.datetime64(f"2024-{one}", "ms").item() for one in clock])
    wanted = fit.predict({"t": instants.dt.replace_time_zone("UTC")})["prediction"]
    found = engine(pl.DataFrame({"t": [*texts, "1/7/2024"]}), query_of(fit, tmp_path))
    np.testing.assert_allclose(np.array(found, float), [*wanted, np.nan], rtol=1e-9)


def test_a_csv_imported_into_sqlite_as_text(tmp_path):
    (tmp_path / "a.csv").write_text(
        "x,zip,y\n"
        + "".join(
            f"{-999 if k == 3 else k},0100{k % 2},{2 * k + k % 2 + k % 3}\n" for k in range(30)
        )
    )
    fit = recta.fit(tmp_path / "a.csv", "y ~ x + C(zip)", na="-999", missing="fill")
    rows = pl.DataFrame({"x": ["4", "", "NA", "-999"], "zip": ["01001", "1001", " 01000", "1000"]})
    rows.write_csv(tmp_path / "b.csv", quote_style="never")
    wanted = fit.predict(tmp_path / "b.csv")["prediction"]
    np.testing.assert_allclose(on_sqlite(rows, query_of(fit, tmp_path)), wanted, rtol=1e-9)


def test_the_table_is_named_as_text_and_an_absent_column_is_an_error(tmp_path):
    query = query_of(fitted("line"), tmp_path, 'main.my "sales"')
    assert 'FROM "main"."my ""sales""" AS t' in query
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        on_sqlite(new_rows().drop("z"), query_of(fitted("line"), tmp_path))
