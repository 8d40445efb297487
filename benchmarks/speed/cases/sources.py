"""Databases, JSON, statistical files, archives and --where: whole process against whole process."""

import atexit
import io
import shutil
import sqlite3
import sys
import zipfile
from contextlib import ExitStack, closing
from functools import cache, partial
from pathlib import Path

import numpy as np
import tables
from race import Case, command, python

sys.path.append(str(Path(__file__).parents[3] / "tests"))
import postgres_server

PANDAS = """
import sys, pandas as pd
from sklearn.linear_model import LinearRegression
source = sys.argv[1]
{}
print(LinearRegression().fit(table.drop(columns="y"), table["y"]).coef_)
"""
READERS = {
    "postgres": "table = pd.read_sql(sys.argv[2], source.replace('://', '+psycopg://'))",
    "sqlite": "import sqlite3; table = pd.read_sql('SELECT * FROM t', sqlite3.connect(source))",
    "json": "table = pd.read_json(source)",
    "jsonl": "table = pd.read_json(source, lines=True)",
    "dta": "table = pd.read_stata(source)",
    "sav": "table = pd.read_spss(source)",
    "xlsx": "table = pd.read_excel(source, engine='calamine')",
    "zip": "table = pd.read_csv(source)",
    "where": "table = pd.read_csv(source, engine='pyarrow').query('x1 > 0 & x2 < 1')",
}


def _to_sqlite(frame, path):
    with closing(sqlite3.connect(path)) as database:
        frame.to_pandas().to_sql("t", database, index=False)


def _to_spss(frame, path):
    import pyreadstat

    pyreadstat.write_sav(frame.to_pandas(), path)


def _as_workbook(frame):
    frame.write_excel(content := io.BytesIO())
    return content.getvalue()


def _to_zip(frame, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("table.csv", frame.write_csv())


WRITERS = {
    "sqlite": _to_sqlite,
    "json": lambda frame, path: frame.write_json(path),
    "jsonl": lambda frame, path: frame.write_ndjson(path),
    "dta": lambda frame, path: frame.to_pandas().to_stata(path, write_index=False, version=118),
    "sav": _to_spss,
    "xlsx": lambda frame, path: path.write_bytes(_as_workbook(frame)),
    "zip": _to_zip,
}


def from_file(kind, rows):
    if not (path := tables.scratch(f"plain-{rows}.{kind}")).exists():
        frame = tables.numbers(rows, 10, np.random.default_rng(0))
        WRITERS[kind](frame.select(column.round(6) for column in frame), tables.scratch(kind))
        shutil.move(tables.scratch(kind), path)
    return {
        "recta": command("fit", path, "-y", "y"),
        "pandas and scikit-learn": python(PANDAS.format(READERS[kind]), path),
    }


@cache
def _server():
    stack = ExitStack()
    url = stack.enter_context(postgres_server.running())
    atexit.register(stack.close)  # last, so that it runs before Python removes the folder
    return url


def from_postgres(rows):
    from adbc_driver_postgresql.dbapi import connect

    url, name = _server(), f"t{rows}"
    with connect(url, autocommit=True) as database, database.cursor() as cursor:
        cursor.adbc_ingest(name, tables.numbers(rows, 10, np.random.default_rng(0)).to_arrow())
        cursor.executescript(f"VACUUM {name}")
    return {
        "recta": command("fit", url, "-y", "y", "--table", name),
        "pandas and scikit-learn": python(
            PANDAS.format(READERS["postgres"]), url, f"SELECT * FROM {name}"
        ),
    }


def filtered(rows):
    path = tables.plain(rows, "csv")
    return {
        "recta": command("fit", path, "-y", "y", "--where", "x1 > 0 & x2 < 1"),
        "pandas and scikit-learn": python(PANDAS.format(READERS["where"]), path),
    }


def cases(sizes):
    for size, rows in sizes.among([("small", 1_000), ("large", 500_000)]):
        rows = sizes.vary(rows)
        for kind in WRITERS:
            length = rows // 5 if kind == "xlsx" else rows
            yield Case(f"command {size} {kind} {length}x10", partial(from_file, kind, length))
        yield Case(f"command {size} where csv {4 * rows}x10", partial(filtered, 4 * rows))
        if postgres_server.programs():
            yield Case(f"command {size} postgres {10 * rows}x10", partial(from_postgres, 10 * rows))
