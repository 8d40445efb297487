"""Every line is a row or is reported, and no answer depends on size, order or engine."""

import random
import re
from datetime import date
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import recta
from recta.data.opening import open_source
from recta.data.sources import delimited
from recta.data.text import chunks
from recta.errors import RectaError

CASES = Path(__file__).parent / "cases"
BASE = {"x": [1, 2, 3, 4, 5, 6], "y": [3, 5, 4, 8, 9, 13]}
HEADER = "name,g,x,y,w\n"


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"processes": False, "dashboard_address": None, "set_as_default": False}
    with distributed.Client(n_workers=1, threads_per_worker=1, **options) as client:
        yield client


def as_large(patch):
    """Make a file of a few hundred rows stream, and be shared out, as a huge one does."""
    patch.setattr(chunks, "HEAD_BYTES", 2000)
    patch.setattr(chunks, "CHUNK_BYTES", 1500)
    patch.setattr(chunks, "TAIL_BYTES", 300)
    patch.setattr(delimited, "PART_BYTES", 3000)


def quirky_groups(seed):
    """A table as groups of rows, each with its subtotal if it has one. Also the rows of data."""
    chance = random.Random(seed)

    def has(share=0.3):
        return chance.random() < share

    unit, totals = chance.choice(["", "", "kg"]), chance.choice(["", "above", "below"])
    rows = [
        [
            f"n{i}",
            chance.choice(["red", "blue"]),
            f"{chance.randint(10, 999) / 10}{unit}",
            str(i),
            "1",
        ]
        for i in range(360)
    ]
    odd = [(0, '5" disk'), (0, '"two\nlines, or\nthree"'), (0, '"'), (0, "x^2"), (0, "w" * 5000)]
    odd += [(1, "NA"), (1, "NA"), (4, "NA"), (2, "?"), (2, "n/a")] + [(2, "7.5*")] * (not unit)
    for column, cell in odd:
        for row in chance.sample(rows[1:-1], 2) if has(0.5) else ():
            row[column] = cell
    if has(0.15):
        start = chance.choice([0, 200])
        for row in rows[start : start + chance.choice([1, 150])]:
            row[2] = "pending"
    groups = []
    for start in range(0, len(rows), 30):
        lines = [",".join(row) + "\n" for row in rows[start : start + 30]]
        if has(0.2):
            lines.insert(15, chance.choice(["\n", ",,,,\n", HEADER, "# checked\n"]))
        if totals:
            total = f"Total {start},,{500}{unit},{sum(range(start, start + 30))},30\n"
            lines.insert(0 if totals == "above" else len(lines), total)
        groups.append("".join(lines))
    return groups, len(rows)


def outcome(data, **options):
    try:
        fit = recta.fit(data, "y ~ x + g", folds=0, **options)
    except RectaError as error:
        return error.fields.get("value", str(error)), None
    estimates = {term: float(f"{value:.9g}") for term, value in fit.coef.items()}
    return (fit.rows.read, fit.rows.used, estimates), [str(n) for n in fit.fitted.origin.notes]


@pytest.mark.parametrize("seed", range(6))
def test_one_answer_at_any_size_in_any_order_and_on_dask(seed, tmp_path, write, client):
    groups, rows = quirky_groups(seed)
    path = write(HEADER + "".join(groups))
    small = outcome(path)
    assert small[0] == "pending" or small[0][0] == rows
    random.Random(seed).shuffle(groups)
    parts = [write(HEADER + "".join(groups[i::3]), f"part{i}.csv") for i in range(3)]
    shuffled = outcome(parts)
    assert shuffled[0] == outcome(parts[::-1])[0] == small[0]
    assert outcome(parts, scheduler=client) == shuffled
    with pytest.MonkeyPatch.context() as patch:
        as_large(patch)
        assert outcome(path) == outcome(path, scheduler=client) == small


@pytest.mark.parametrize("seed", [*range(12), 121])
@pytest.mark.parametrize("large", [False, True])
def test_the_rows_read_and_the_lines_reported_are_the_lines_of_the_file(
    seed, large, write, monkeypatch
):
    chance = random.Random(seed)
    above = chance.choice(["", "Sales\n", "Sales\n\n# by hand\n", "sep=,\n"])
    below = chance.choice(["", "\n\n", ",,,,\nSource: a survey\n", "\nMade up for a test\n\n"])
    content = above + HEADER + "".join(quirky_groups(seed)[0]) + below
    if large:
        as_large(monkeypatch)
    source = open_source(write(content))
    names = pl.concat(batch.frame for batch in source.batches(["name"]))["name"]
    read = len(names) + names.str.count_matches("\n").sum()
    reported = sum(note.fields["n"] for note in source.notes() if str(note).startswith("Left out"))
    assert len(names) == 360
    assert 1 + read + reported == content.count("\n")


@pytest.mark.parametrize("level", ["NA", "red"])
def test_na_means_one_thing_in_all_the_files(write, client, level):
    first = write("g,x,y\nNA,1,3\nred,2,5\nblue,3,4\nblue,4,9\n", "a.csv")
    second = write(f"g,x,y\n{level},4,8\nred,NA,9\nblue,6,13\nred,7,11\n", "b.csv")
    right = outcome([first, second])[0]
    assert "g[NA]" not in right[2] and right[1] == 6 - (level == "NA")
    assert outcome([second, first])[0] == outcome([second, first], scheduler=client)[0] == right


@pytest.mark.parametrize("sep", [",", "\t", ";"])
def test_quotes_never_hide_rows(read, sep):
    rows = ["bolt,1,2", '"big,2,4', "bolt,3,6", "nut,4,7", 'size 12",5,9', "nut,6,13"]
    content = "\n".join(["item,x,y", *rows]).replace(",", sep)
    if sep == "\t":
        assert read(content)["x"] == BASE["x"]
    else:
        with pytest.raises(RectaError, match=r"Row 3 .* quote"):
            read(content)


def test_long_and_unusual_cells(read):
    long = "w" * 140_000
    assert read(f'n,x\n"{long}\n",1\n5",2\n"a\nb",3\n')["x"] == [1, 2, 3]
    assert read("n,x\nx^2,1\nx^3,2\n") == {"n": ["x^2", "x^3"], "x": [1, 2]}


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("firm,x\nAlfa,1\nBeta,3\nTotal,4\n", 3),
        ("firm,x\nAlfa,1\nBeta,3\n\nGamma,\nDelta and Sons Ltd,\n", 4),
        ("x,firm\n1,a\n3,b\nTotal,\n", 3),
        ("firm,x\nAlfa,1\nBeta,3\n\nSource: a survey\n", 2),
    ],
)
def test_predict_keeps_rows_that_look_like_a_footer(write, client, content, rows):
    fit, path = recta.fit(BASE, "y ~ x"), write(content)
    assert len(fit.predict(path)) == len(fit.predict(path, scheduler=client)) == rows


def test_update_still_leaves_totals_out(write):
    path = write("firm,x,y\nAlfa,7,14\nBeta,8,15\nTotal,15,29\n")
    assert recta.fit(BASE, "y ~ x").update(path).rows.used == 8


def test_carried_columns_of_sheets():
    fit = recta.fit(BASE, "y ~ x")
    assert fit.predict(CASES / "carried.xlsx").row(1)[:3] == (2, "25:30", "01002")
    assert fit.predict(CASES / "time.ods")["z"][-1] == "10:00:00"
    assert recta.fit(CASES / "carried.xlsx", "x ~ hours").coef["hours"] == pytest.approx(1)


def test_carried_columns_have_one_type_at_any_size(write, client, monkeypatch):
    rows = [f"{i},{i},{i},2024-01-31,{i}\n" for i in range(900)] + ["5,2.5,01001,2024-02-01,\n"]
    path, fit = write("x,real,zip,day,n\n" + "".join(rows)), recta.fit(BASE, "y ~ x")
    small = fit.predict(path)
    assert small.row(-1)[:5] == (5, 2.5, "01001", date(2024, 2, 1), None)
    assert small.schema["n"] == pl.Int64
    files = [write("x,real,zip,day,n\n" + "".join(rows[i : i + 600]), f"{i}.csv") for i in (0, 600)]
    as_large(monkeypatch)
    for data in (path, files):
        for options in ({}, {"scheduler": client}):
            found = fit.predict(data, **options)
            assert found.schema == small.schema and found[:, :5].equals(small[:, :5])


def test_a_period_in_parquet_is_carried(tmp_path):
    months = pd.period_range("2024-01", periods=6, freq="M")
    pd.DataFrame({**BASE, "month": months}).to_parquet(tmp_path / "a.parquet")
    found = recta.fit(BASE, "y ~ x").predict(tmp_path / "a.parquet")
    found.write_parquet(tmp_path / "b.parquet")
    assert re.match("2024-01", str(pd.read_parquet(tmp_path / "b.parquet")["month"][0]))
