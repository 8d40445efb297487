"""Compressed files and archives give the table inside them, within a limit."""

import gzip
import importlib
import io
import sqlite3
import tarfile
import zipfile

import polars as pl
import pytest
from base import BASE

import recta
from recta.data import packing

CSV = pl.DataFrame(BASE).write_csv().encode()
OTHER = b"x,y,z\n" + b"".join(b"%d,%d,%d\n" % (i, i * i, i % 3) for i in range(10, 17))


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def tarred(**members):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


PACKERS = {
    **{one.suffix: importlib.import_module(one.module).compress for one in packing.COMPRESSIONS},
    ".zip": lambda data: zipped(**{"data/t.csv": data, "__MACOSX/._t.csv": b"\0", "README": b"Hi"}),
    ".tgz": lambda data: tarred(**{"./t.csv": data}),
    ".gz.zip": lambda data: zipped(**{"t.csv.gz": gzip.compress(data)}),
}


def stored_as(kind):
    content = io.BytesIO()
    getattr(pl.DataFrame(BASE), f"write_{kind}")(content)
    return content.getvalue()


@pytest.mark.parametrize("suffix", PACKERS)
@pytest.mark.parametrize("kind", ["csv", "parquet", "ndjson", "excel"])
def test_any_format_may_be_packed_in_any_way(suffix, kind, write, table):
    assert table(write(PACKERS[suffix](stored_as(kind)), "no-suffix")) == BASE


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_long_table_is_streamed(suffix, write, table, small_chunks):
    text = "x,y\n" + "".join(f"{i},{i % 7}.5\n" for i in range(3000))
    assert table(write(PACKERS[suffix](text.encode("utf-16"))))["x"] == list(range(3000))


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_file_cut_short_is_called_so(suffix, write, table):
    packed = PACKERS[suffix](CSV + OTHER[6:] * 50)
    with pytest.raises(recta.RectaError, match="damaged or cut short"):
        table(write(packed[: len(packed) * 2 // 3]))


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_several_tables_are_listed_and_one_is_chosen(pack, write, table):
    path = write(pack(**{"2023/a.csv": CSV, "2024/b.csv": OTHER, "notes.txt": b"About"}))
    with pytest.raises(recta.RectaError, match=r"2 tables: `2023/a\.csv` and `2024/b.*--table"):
        table(path)
    for name in ("2023/a.csv", "a.csv", "A"):
        assert table(path, table=name) == BASE
    with pytest.raises(recta.RectaError, match=r"no table `c\.csv`"):
        table(path, table="c.csv")
    first = recta.fit(path, "y ~ x", table="a")
    assert first.update(path, table="b").rows.used == 13
    with pytest.raises(recta.RectaError, match="twice"):
        first.update(path, table="a.csv")


def test_what_was_not_read_is_named(write):
    text = str(recta.fit(write(zipped(**{"t.csv": CSV, "more.txt": OTHER})), "y ~ x"))
    assert "The table is `t.csv`, in the archive. Did not read `more.txt`." in " ".join(
        text.split()
    )


def test_a_zipped_database_takes_table_and_query(write, table):
    database = sqlite3.connect(":memory:")
    database.executescript("CREATE TABLE a AS SELECT 1 x; CREATE TABLE b AS SELECT 2 x")
    path = write(zipped(**{"all.db": database.serialize()}))
    assert table(path, table="b") == table(path, query="SELECT x + 1 x FROM a") == {"x": [2]}


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zst", ".zip", ".tgz"])
def test_expansion_is_limited(suffix, write, table, monkeypatch):
    path = write(PACKERS[suffix](b"x,y\n" + b"1,2\n" * 300_000))
    assert len(table(path)["x"]) == 300_000
    monkeypatch.setattr(packing, "FREE_BYTES", 100_000)
    with pytest.raises(recta.RectaError, match="over 200 times its size"):
        table(path)


def test_packing_has_a_depth(write, table):
    content = CSV
    for _ in range(5):
        content = zipped(**{"t.csv": content})
    with pytest.raises(recta.RectaError, match="packed too many times"):
        table(write(content))


def test_a_folder_reads_packed_tables_and_passes_over_a_model(tmp_path, write):
    write(PACKERS[".xz"](CSV), "a.csv.xz")
    write(OTHER, "b.csv")
    recta.fit(BASE, "y ~ x").save(tmp_path / "model.json")
    fit = recta.fit(tmp_path, "y ~ x")
    assert fit.rows.used == 13
    assert "Did not read `model.json`" in str(fit)
    write(stored_as("ndjson"), "copy.jsonl")
    with pytest.raises(recta.RectaError, match=r"a\.csv\.xz and .*copy\.jsonl hold the same rows"):
        recta.fit(tmp_path, "y ~ x")


@pytest.mark.parametrize("option", ["table", "query"])
def test_an_option_with_nothing_to_choose_is_refused(option, write):
    for data in (write(CSV), BASE):
        with pytest.raises(recta.RectaError, match=f"--{option} does not apply"):
            recta.fit(data, "y ~ x", **{option: "SELECT 1"})
