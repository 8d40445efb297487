"""A number never becomes a category unannounced, and a code is its text."""

from datetime import date, datetime

import polars as pl
import pytest

import recta
from recta.data.opening import open_source
from recta.data.source import ColumnFormat
from recta.errors import RectaError

Y = [3, 5, 4, 8, 9, 13]


def column(*cells):
    return "v;y\n" + "".join(f"{cell};{Y[i % 6]}\n" for i, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "right"),
    [
        (["8GB", "16 GB", "4gb", "NA", "0"], [8, 16, 4, None, 0]),
        (["50 m²", "70,5 m2", "1.200 m²"], [50, 70.5, 1200]),
        (["$10.4 B", "$2 B", "-$3 B"], [10.4, 2, -3]),
        (["1 year", "2 years", "10 years"], [1, 2, 10]),
        (["21.5°C", "-3 °C"], [21.5, -3]),
        (["1,200.5 sq ft", "900 sq ft"], [1200.5, 900]),
        (["12 widgets", "7 widgets"], [12, 7]),
        (["22.5*", "3†", "4 p", "5 bp", "6[1]", "7 (e)", ": c"], [22.5, 3, 4, 5, 6, 7, None]),
        (["12%*", "5%"], [0.12, 0.05]),
    ],
)
def test_numbers_with_a_unit_or_a_mark(read, cells, right):
    assert read(column(*cells))["v"] == right


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd", "3rd"],
        ["1A", "1B", "2A", "2C"],
        ["4WD", "4WD", "4WD", "2WD", "FWD"],
        ["1 year", "2 years", "10+ years", "< 1 year"] * 2,
        ["12 Main St", "7 Elm Road", "9 High St"],
        ["S", "M", "L", "2XL", "3XL"],
    ],
)
def test_names_that_start_with_a_number_are_text(read, cells):
    assert read(column(*cells))["v"] == cells


@pytest.mark.parametrize(
    ("cells", "odd"),
    [
        (["8GB", "16GB", "512MB"], "512MB"),
        (["$10.4 B", "$2 B", "$900 M"], "900 M"),
        (["1.2kg", "1.5kg", "1500"], "1500"),
        (["1", "2", "3", "4", "5", "6kg", "7kg", "8kg", "9kg"], "6kg"),
    ],
)
@pytest.mark.parametrize("bad_cells", [None, "missing"])
def test_mixed_units_stop_the_read(read, cells, odd, bad_cells):
    with pytest.raises(RectaError, match=f"{odd}`.*one unit"):
        read(column(*cells), bad_cells=bad_cells)


def test_many_measures_in_unfamiliar_units_are_no_category(read):
    with pytest.raises(RectaError, match=r"in bushels, but row 3 has `1 pecks`"):
        read(column(*(f"{n} {'pecks' if n % 2 else 'bushels'}" for n in range(20))))


def test_a_unit_is_named_and_learnt_and_c_gives_its_levels(write):
    path = write(column(*["4GB", "8GB", "16GB"] * 2))
    fit = recta.fit(path, "y ~ v")
    assert "`v` in GB" in str(fit)
    at_8 = fit.intercept + 8 * fit.coef["v"]
    for new in ("v\n8 GB\n", "v\n8\n"):
        assert fit.predict(write(new, "new.csv"))["prediction"][0] == pytest.approx(at_8)
    with pytest.raises(RectaError, match="is in GB"):
        fit.predict(write("v\n512MB\n", "new.csv"))
    with pytest.raises(RectaError, match="in GB in one model and in MB"):
        fit.merge(recta.fit(write(column("1MB", "2MB", "5MB"), "other.csv"), "y ~ v"))
    assert list(recta.fit(path, "y ~ C(v)").coef) == ["v[8GB]", "v[16GB]"]


def test_many_different_strays_stop_the_read_or_are_counted(write):
    path = write(column(*range(10, 30), *(f"{n} - {n + 5}" for n in range(8))))
    with pytest.raises(RectaError, match=r"row 22 has `0 - 5`.*--bad-cells"):
        recta.fit(path, "y ~ v")
    fit = recta.fit(path, "y ~ v", bad_cells="missing")
    assert fit.rows.used == 20
    assert "8 stray cells" in str(fit)


def test_a_second_decimal_mark_is_no_stray(read):
    with pytest.raises(RectaError, match="decimal mark"):
        read(column("1,5", "3,5", "1.250", "2.5"), bad_cells="missing")


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["20140104T103000", "20140210T000000"], datetime(2014, 1, 4, 10, 30)),
        (["20140104T1030+0100", "20140210T0000Z"], datetime(2014, 1, 4, 9, 30)),
        (["20140104", "20140210", "20151231"], datetime(2014, 1, 4)),
        (["20140104", "20140210", "20151331"], 20140104),
    ],
)
def test_basic_dates(read, cells, first):
    assert read(column(*cells))["v"][0] == first


@pytest.mark.parametrize("ages", [range(30, 75), range(25, 99), range(-8, 40), [2, 80]])
def test_two_digit_years_keep_together_and_out_of_the_far_future(read, ages):
    years = [date.today().year - age for age in ages]
    found = read(column(*(f"15/06/{year % 100:02}" for year in years)))["v"]
    assert [day.year for day in found] == years


def test_a_pattern_or_an_older_model_asks_for_the_posix_years(read):
    assert read(column("15/06/68"), date_format="%d/%m/%y")["v"] == [datetime(2068, 6, 15)]
    assert read(column("15/06/68"), known={"v": ColumnFormat("date")})["v"][0].year == 2068


def test_a_saved_model_keeps_its_unit_its_codes_and_its_century(write, tmp_path):
    rows = (f"{i % 5 + 1}GB,{(2, 10, '01')[i % 3]},15/06/{30 + 2 * i},{i * i}\n" for i in range(30))
    fit = recta.fit(write("size,code,born,y\n" + "".join(rows)), "y ~ size + C(code) + born")
    fit.save(tmp_path / "model.json")
    loaded, new = recta.load(tmp_path / "model.json"), write("size,code,born\n2GB,01,15/06/31\n")
    spelled_out = {"size": [2], "code": ["01"], "born": [date(1931, 6, 15)]}
    assert list(loaded.coef) == ["size", "code[2]", "code[10]", "born"]
    assert loaded.predict(new)["prediction"][0] == fit.predict(spelled_out)["prediction"][0]


def test_an_older_model_reads_its_levels_as_it_did(read):
    assert read(column("8GB", "4GB"), known={"v": ColumnFormat("text")})["v"] == ["8GB", "4GB"]
    assert read(column("01", "1.10"), known={"v": ColumnFormat("number", ".")})["v"] == [1, 1.1]


def test_times_without_a_zone_follow_the_training_zone(write, read):
    trained = open_source(write(column("2024-07-01T09:00+05:30", "2024-07-02T09:00+05:30")))
    assert read("v\n2024-07-01 09:00\n", known=trained.formats)["v"] == [
        datetime(2024, 7, 1, 3, 30)
    ]
    madrid = {"v": ColumnFormat("date", time_zone="Europe/Madrid")}
    new = "v\n2024-07-01 09:00:00\n1 Jan 2024 09:00\n2024-07-01T09:00Z\n"
    assert [time.hour for time in read(new, known=madrid)["v"]] == [7, 8, 9]


def test_codes_are_their_text_under_by_cluster_and_c(write):
    path = write(
        "zip,x,y\n" + "".join(f"{'01001' if i % 2 else '1001'},{i},{Y[i]}\n" for i in range(6))
    )
    assert recta.fit(path, "y ~ x", by="zip").table()["zip"].to_list() == ["01001", "1001"]
    assert list(recta.fit(path, "y ~ C(zip)").coef) == ["zip[1001]"]
    assert recta.fit(path, "y ~ x", cluster="zip").rows.used == 6  # one cluster is refused


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_codes_are_their_text_in_the_names_of_folders(tmp_path, suffix):
    for code, shift in (("01001", 0), ("1001", 10)):
        (tmp_path / f"zip={code}").mkdir()
        frame = pl.DataFrame({"x": range(6), "y": [y + shift for y in Y]})
        getattr(frame, f"write_{suffix}")(tmp_path / f"zip={code}" / f"0.{suffix}")
    fit = recta.fit(tmp_path, "y ~ x + C(zip)")
    assert fit.coef["zip[1001]"] == pytest.approx(10)
    assert fit.predict(tmp_path)["zip"].unique().sort().to_list() == ["01001", "1001"]


def test_levels_sort_by_value_and_survive_other_programs(write):
    fit = recta.fit(write(column("2.0", "10.0", "0.50", "2", "10", "0.50")), "y ~ C(v)")
    assert list(fit.coef) == ["v[2]", "v[10]"]
    means = pytest.approx([5.5, 7, 8.5])
    assert (
        fit.predict(pl.DataFrame({"v": [2, 10, 0.5]}, strict=False))["prediction"].to_list()
        == means
    )
    assert (
        fit.predict(write("v;k\n2,0;a\n10;a\n0,5;a\n", "new.csv"))["prediction"].to_list() == means
    )


def test_a_column_may_be_a_number_and_a_label_at_once(write):
    path = write(column(1, 2, 3, 1, 2, 3, 4, 4))
    assert list(recta.fit(path, "y ~ v", cluster="v").coef) == ["v"]
    assert len(recta.compare(path, "y ~ C(v)", "y ~ v").table()) == 2
