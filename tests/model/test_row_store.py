"""Later passes read kept rows: from memory, from a temporary file, or failing that the source."""

import errno
import tempfile

import numpy as np
import polars as pl
import pytest

import recta
from recta.data import coalescing
from recta.data.sources.delimited import TextSource
from recta.data.text import chunks
from recta.passes import dataset, row_store
from recta.passes.rows import Reader

FORMULA = "log(y) ~ x + z + g"
OPTIONS = [
    {"se": "hc3", "weights": "w"},
    {"cluster": "shop", "test_size": 0.25},
    {"missing": "fill", "split_by": "x"},
]


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "HEAD_BYTES", 20_000)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 20_000)
    monkeypatch.setattr(chunks, "TAIL_BYTES", 2_000)
    monkeypatch.setattr(coalescing, "LEAST_ROWS", 200)
    monkeypatch.setattr(dataset, "THREADED_CELLS", 0)
    rng, n = np.random.default_rng(0), 1_500
    x, z = rng.normal(size=(2, n))
    columns = {
        "y": np.exp(x + z + rng.normal(size=n)),
        "x": x,
        "z": np.where(rng.random(n) < 0.1, np.nan, z),
        "w": rng.integers(0, 4, n),
        "g": rng.choice(["north", "south", "a rather long name"], n),
        "shop": rng.integers(0, 40, n),
    }
    pl.DataFrame(columns, nan_to_null=True).write_csv(tmp_path / "t.csv")
    return tmp_path / "t.csv"


@pytest.fixture
def full_readings(monkeypatch):
    counted, usable = [], Reader.usable

    def counting(reader, source):
        if isinstance(source, TextSource):
            counted.append(source)
        return usable(reader, source)

    monkeypatch.setattr(Reader, "usable", counting)
    return counted


def no_space(**options):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("options", OPTIONS)
def test_where_the_rows_wait_changes_nothing(path, options, monkeypatch, full_readings):
    def outcome():
        full_readings.clear()
        fit = recta.fit(path, FORMULA, **options)
        schemas = [rows.frame.schema for rows, _ in fit.fitted.kept.dataset.batches()]
        return fit.to_dict(), fit.table("rows").to_dicts(), schemas

    in_memory = outcome()
    assert len(full_readings) == 1
    monkeypatch.setattr(row_store, "MEMORY_BYTES", 30_000)
    assert outcome() == in_memory
    assert len(full_readings) == 1
    monkeypatch.setattr(tempfile, "TemporaryFile", no_space)
    assert outcome() == in_memory
    assert len(full_readings) > 1


@pytest.mark.parametrize("options", OPTIONS)
def test_levels_that_were_written_out_keep_their_names(path, options, monkeypatch):
    late = pl.int_range(pl.len())
    level = pl.when(late % 7 > 0).then(pl.when(late > 1_200).then(pl.lit("east")).otherwise("g"))
    table = pl.read_csv(path).with_columns(g=level)
    table.write_csv(path)
    monkeypatch.setattr(row_store, "MEMORY_BYTES", 0)
    ours, in_memory = (recta.fit(data, FORMULA, **options) for data in (path, table))
    assert ours.table("rows")["g"].equals(in_memory.table("rows")["g"], check_dtypes=True)
    for one, other in zip(ours.coefficients, in_memory.coefficients, strict=True):
        assert one.term == other.term
        assert one.estimate == pytest.approx(other.estimate, rel=1e-12)
        assert one.std_error == pytest.approx(other.std_error, rel=1e-12)


def test_threads_change_nothing(path):
    alone, together = (recta.fit(path, FORMULA, se="hc3", threads=n).to_dict() for n in (1, 4))
    assert alone == together


def test_a_plain_fit_writes_nothing_out(path, monkeypatch):
    monkeypatch.setattr(row_store, "MEMORY_BYTES", 0)
    monkeypatch.setattr(tempfile, "TemporaryFile", pytest.fail)
    assert recta.fit(path, "y ~ x + g").rows.read == 1_500


def test_only_the_latest_large_table_stays(path, monkeypatch, full_readings):
    monkeypatch.setattr(row_store, "SMALL_BYTES", 0)
    earlier, latest = (recta.fit(path, "y ~ x") for _ in range(2))
    full_readings.clear()
    rows = latest.table("rows")
    assert not full_readings
    assert earlier.table("rows").equals(rows)
    assert len(full_readings) == 1


def test_the_first_bad_row_is_the_one_named(path):
    lines = path.read_text().splitlines()
    lines[400] = "-1" + lines[400][lines[400].index(",") :]
    lines[700] = "oops"
    path.write_text("\n".join(lines))
    with pytest.raises(recta.RectaError, match="row 401"):
        recta.fit(path, "log(y) ~ x", threads=4)
