"""SQLite and PostgreSQL: read once and never written, with no password shown."""

import pickle
import socket
import sqlite3
import traceback
from contextlib import closing
from datetime import date, datetime

import pytest
from base import BASE
from postgres_server import PASSWORD, USER

import recta
from recta.cli import main
from recta.data.sources import spool
from recta.data.sources.postgres import Address, PostgresSource
from recta.data.sources.sqlite import SqliteSource

ROWS = ", ".join(map(str, zip(*BASE.values(), "aabbcc", strict=True)))
SALES = (
    f'CREATE TABLE "Sales 1" (x int, y float, z int, g text); INSERT INTO "Sales 1" VALUES {ROWS}'
)
SLOPE = pytest.approx({"x": 1.8857142857})


class Database:
    def __init__(self, address, run):
        self.address, self.run = address, run
        run(SALES)


@pytest.fixture
def sqlite(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "data #1?.db")) as connection:
        yield Database(str(path), connection.executescript)


@pytest.fixture(scope="session")
def own_database(postgres_url):
    from adbc_driver_postgresql.dbapi import connect

    with connect(postgres_url, autocommit=True) as server, server.cursor() as cursor:
        cursor.executescript("CREATE DATABASE sources")
    return f"{postgres_url.rpartition('/')[0]}/sources"


@pytest.fixture
def postgres(own_database):
    from adbc_driver_postgresql.dbapi import connect

    with connect(own_database, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.executescript("DROP SCHEMA public CASCADE")
        cursor.executescript("CREATE SCHEMA public")
        yield Database(
            own_database, lambda script: list(map(cursor.executescript, script.split("; ")))
        )


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)


def test_a_table_is_found_listed_or_chosen(database):
    assert recta.fit(database.address, "y ~ x").coef == SLOPE
    database.run('CREATE VIEW few AS SELECT * FROM "Sales 1" WHERE x < 5')
    with pytest.raises(recta.RectaError, match=r"2 tables: `Sales 1` and `few`.*--table"):
        recta.fit(database.address, "y ~ x")
    assert recta.fit(database.address, "y ~ x", table="sales 1").coef == SLOPE
    assert recta.fit(database.address, "y ~ x", table="few").rows.used == 4
    with pytest.raises(recta.RectaError, match=r"no table `fwe`. It has `few`"):
        recta.fit(database.address, "y ~ x", table="fwe")


def test_a_query_is_read_as_typed(database, table):
    query = '-- all\nWITH s AS (SELECT * FROM "Sales 1") SELECT x, y, z AS x FROM s; -- done'
    assert table(database.address, query=query) == {
        "x": BASE["x"],
        "y": BASE["y"],
        "x_2": BASE["z"],
    }
    with pytest.raises(recta.RectaError, match=r"Cannot read .*nowhere"):
        table(database.address, query="SELECT * FROM nowhere")
    with pytest.raises(recta.RectaError, match="no rows"):
        recta.fit(database.address, "y ~ x", query='SELECT * FROM "Sales 1" WHERE x < 0')


@pytest.mark.parametrize(
    "query",
    [
        'DELETE FROM "Sales 1" RETURNING *',
        'SELECT 1; DELETE FROM "Sales 1"',
        'SELECT 1 AS x) AS q; COMMIT; DELETE FROM "Sales 1"; SELECT * FROM (SELECT 1',
        'WITH gone AS (DELETE FROM "Sales 1" RETURNING *) SELECT * FROM gone',
        'WITH one AS (SELECT 1) DELETE FROM "Sales 1"',
    ],
)
def test_a_query_cannot_write(query, database, table):
    with pytest.raises(recta.RectaError, match="only reads"):
        table(database.address, query=query)
    assert table(database.address)["x"] == BASE["x"]


def test_a_function_cannot_write(postgres, table):
    postgres.run(
        'CREATE FUNCTION wipe() RETURNS int AS $$DELETE FROM "Sales 1" RETURNING 1$$ LANGUAGE sql'
    )
    with pytest.raises(recta.RectaError, match="only reads"):
        table(postgres.address, query="SELECT wipe() AS x")
    with pytest.raises(recta.RectaError):
        table(
            postgres.address,
            query="SELECT set_config('transaction_read_only', 'off', true), wipe()",
        )
    assert table(postgres.address)["x"] == BASE["x"]


@pytest.mark.parametrize(
    ("arguments", "columns"),
    [
        (["fit", "log(y) ~ x", "--se", "hc3", "--test-size", "0.2", "--missing", "fill"], "xy"),
        (["fit", "y ~ x", "--cluster", "g", "--weights", "1/z^2"], "xyzg"),
        (["fit", "y ~ x", "--by", "g"], "xyg"),
        (["fit", "-y", "y", "--scheduler", "local"], "xyzg"),
        (["compare", "y ~ x", "y ~ z"], "xyz"),
        (["fit", "I(exp(y)) ~ x", "--where", "z > 1", "--report", "r.html"], "xyz"),
        (["auto", "-y", "y", "-x", "x", "-x", "g"], "xyg"),
        (["describe"], "xyzg"),
    ],
)
def test_the_columns_in_use_are_read_once(arguments, columns, sqlite, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    more = 'SELECT a.x + b.z, a.y + b.x, a.z, b.g FROM "Sales 1" a, "Sales 1" b'
    sqlite.run(f'INSERT INTO "Sales 1" {more}')
    fetches, fetch = [], SqliteSource._fetch
    monkeypatch.setattr(SqliteSource, "_fetch", lambda s, c: fetches.append(c) or fetch(s, c))
    monkeypatch.setattr(spool, "_BYTES_IN_MEMORY", 0)
    assert main([arguments[0], sqlite.address, *arguments[1:]]) == 0
    assert fetches == [list(columns)]


def test_a_column_that_is_not_used_is_not_asked_for(postgres):
    postgres.run(
        'CREATE VIEW v AS SELECT x, y, 1 / (x - 3) AS bad, (1 / (x - 3))::text FROM "Sales 1"'
    )
    assert recta.fit(postgres.address, "y ~ x", table="public.v").coef == SLOPE
    with pytest.raises(recta.RectaError, match="division by zero"):
        recta.fit(postgres.address, "y ~ bad", table="v")


def test_predict_carries_every_column_and_update_adds_only_new_rows(database):
    fit = recta.fit(database.address, "y ~ x")
    assert fit.predict(database.address)["g"].to_list() == list("aabbcc")
    with pytest.raises(recta.RectaError, match="twice"):
        fit.update(database.address)
    database.run("""INSERT INTO "Sales 1" VALUES (7, 12, 1, 'a'), (8, 17, 2, 'b')""")
    assert fit.update(database.address).coef == pytest.approx(
        recta.fit(database.address, "y ~ x").coef
    )


def test_a_password_in_a_query_is_not_saved(sqlite):
    query = """SELECT x, y, 'user=ana password=horse ' AS link FROM "Sales 1" """
    assert b"horse" not in pickle.dumps(recta.fit(sqlite.address, "y ~ x", query=query))


def test_sqlite_cells_may_have_any_type(sqlite, table):
    sqlite.run(
        "CREATE TABLE t (n REAL, imported TEXT, zip TEXT, day TEXT); INSERT INTO t VALUES "
        "(1, '10', '01001', '2024-01-31'), ('', '20', '1001', NULL), "
        "(1.125, 'NA', NULL, '2024-02-01')"
    )
    found = table(sqlite.address, table="t")
    assert [day and day.day for day in found.pop("day")] == [31, None, 1]
    assert found == {
        "n": [1, None, 1.125],
        "imported": [10, 20, None],
        "zip": ["01001", "1001", None],
    }


def test_postgres_types_keep_their_meaning(postgres, table):
    cells = {
        "1.50::numeric(8, 2)": 1.5,
        "9007199254740993::numeric": 9007199254740993,
        "12.5::numeric::money": 12.5,
        "'36 hours'::interval": 1.5,
        "'2024-01-31'::date": date(2024, 1, 31),
        "'infinity'::date": None,
        "'2024-01-31 10:00+05:30'::timestamptz": datetime(2024, 1, 31, 4, 30),
        "'ab'::char(4)": "ab",
        "'01001'::varchar": "01001",
        "ARRAY[1, 2]": "{1,2}",
        "'10.0.0.0/8'::cidr": "10.0.0.0/8",
        "true": True,
    }
    query = "SELECT " + ", ".join(f"{cell} AS c{at}" for at, cell in enumerate(cells))
    assert [column[0] for column in table(postgres.address, query=query).values()] == list(
        cells.values()
    )
    postgres.run("CREATE TYPE size AS ENUM ('c', 'a', 'b')")
    fit = recta.fit(postgres.address, "y ~ g", query='SELECT y, g::size FROM "Sales 1"')
    assert fit.coef == pytest.approx({"g[a]": -7, "g[b]": -5})


def test_a_lost_connection_gives_no_fit(postgres):
    query = (
        "SELECT i AS x, i % 7 + CASE WHEN i = 50000 THEN "
        "pg_terminate_backend(pg_backend_pid())::int ELSE 0 END AS y "
        "FROM generate_series(1, 100000) i"
    )
    with pytest.raises(recta.RectaError, match=r"connection to .* was lost"):
        recta.fit(postgres.address, "y ~ x", query=query)


def test_a_server_that_does_not_answer_is_named(postgres_url):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"postgresql://ana:{PASSWORD}@127.0.0.1:{silent.getsockname()[1]}/shop"
        with pytest.raises(
            recta.RectaError, match=r"Cannot connect to postgresql://ana@127.*refused"
        ):
            recta.fit(url, "y ~ x")


@pytest.mark.parametrize("wrong", ["horse", "horse%zz", "horse@x/y?z#", "1/horse"])
def test_a_wrong_password_is_named_but_not_shown(wrong, postgres_url):
    url = postgres_url.replace(PASSWORD, wrong)
    with pytest.raises(recta.RectaError, match="did not accept the user or the password") as raised:
        recta.fit(url, "y ~ x")
    assert "horse" not in "".join(traceback.format_exception(raised.value)) + repr(
        raised.value.fields
    )


@pytest.mark.parametrize("in_settings", [False, True])
def test_the_password_reaches_no_output(in_settings, postgres, tmp_path, capsys, monkeypatch):
    url = postgres.address
    if in_settings:
        url = f"{url.replace(f':{PASSWORD}', '')}?password={PASSWORD}&sslmode=disable"
    out = tmp_path / "out"
    out.mkdir()
    monkeypatch.chdir(out)
    assert (
        main(["fit", url, "y ~ x", "--save", "m.json", "--report", "r.html", "--rows", "r.csv"])
        == 0
    )
    assert main(["fit", url, "y ~ x", "--json"]) == main(["describe", url, "--json"]) == 0
    slips = [["fit", "houses", url], ["predict", url, "m.json"], ["fit", "my" + url, "y ~ x"]]
    assert all(map(main, slips))
    with pytest.raises(SystemExit):
        main(["describe", "houses", "--skip", url])
    shown = "".join(capsys.readouterr()).encode() + pickle.dumps(recta.fit(url, "y ~ x"))
    assert b"horse" not in shown + b"".join(path.read_bytes() for path in out.iterdir())
    assert f"postgresql://{USER}@127.0.0.1".encode() in shown
    assert PASSWORD not in repr(vars(PostgresSource(url, recta.data.source.Request())))


@pytest.mark.parametrize(
    ("url", "name", "secret"),
    [
        ("postgres://a:p@ss@db.example:5/d", "postgresql://a@db.example:5/d", ":p%40ss@"),
        ("postgresql+psycopg://a@b:p%2F@[::1]/d", "postgresql://a%40b@[::1]/d", ":p%2F@"),
        ("postgresql://h:5/d?password=a@b&user=c", "postgresql://h:5/d?user=c", "password=a%40b"),
        ("postgresql://a:12/3?x@h1:5,h2:6/d", "postgresql://a@h1:5,h2:6/d", ":12%2F3%3Fx@"),
    ],
)
def test_a_password_is_told_from_the_rest_of_a_url(url, name, secret):
    address = Address.of(url)
    assert address.name == name
    assert secret in address.whole
