"""Ways in which regression tools have gone wrong in silence, each with its right answer."""

import json
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from base import BASE, flats
from pytest import approx

import recta
from recta.cli import main
from recta.sklearn import LinearRegression, Ridge

X, Y, Z = BASE.values()
SLOPE = 1.8857142857
CASES = Path(__file__).parent / "cases"


@pytest.fixture
def csv(write):
    def csv(name="table.csv", **columns):
        cells = {
            key: ["" if v is None else str(v) for v in values] for key, values in columns.items()
        }
        return write(
            "\n".join(map(",".join, [cells, *zip(*cells.values(), strict=True)])) + "\n", name
        )

    return csv


def column(fit, key="estimate"):
    return [term[key] for term in fit.to_dict()["coefficients"]]


def said(fit):
    return " ".join(str(fit).split())


def test_unlike_scales(csv):
    pib, tasa = [12e6, 45e6, 23e6, 67e6, 31e6, 54e6], [0.03, 0.01, 0.05, 0.04, 0.02, 0.06]
    path = csv(pib=pib, tasa=tasa, y=[6.2, 7.5, 9.3, 12.7, 7.1, 13.4])
    assert column(recta.fit(path, "y ~ pib + tasa")) == approx([2, 1e-7, 100], rel=1e-12, abs=0)


def test_timestamps(csv):
    fit = recta.fit(csv(x=[x + 1_700_000_000 for x in X], y=Y), "y ~ x")
    assert column(fit) == approx([-3205714285.3142857, 66 / 35], rel=1e-15)


def test_a_redundant_column(csv):
    fit = recta.fit(csv(x=X, x2=[2 * x for x in X], y=Y), "y ~ x + x2")
    assert (column(fit)[2], fit.train.residual_df) == (None, 4)
    assert "x2 = 2·x" in said(fit)


def test_a_constant_target(csv):
    fit = recta.fit(csv(x=X, y=[0.1] * 6), "y ~ x")
    assert (fit.coef["x"], fit.train.r2) == (0, None)


def test_no_intercept(csv):
    fit = recta.fit(csv(x=X, y=[21, 19, 22, 20, 23, 21]), "y ~ x - 1")
    assert (fit.coef["x"], fit.train.r2) == approx((4.9010989011, 0.8230007944))
    assert "uncentred" in said(fit)


@pytest.mark.parametrize(
    ("option", "w", "estimates", "errors"),
    [
        ("weights", [1, 2, 1, 0, 3, 0], [1.4918032787, 1.4590163934], [1.2843506417, 0.3523636928]),
        ("counts", [2, 1, 3, 1, 2, 1], [0.2068965517, 1.8160919540], [1.0016336240, 0.2726101431]),
        ("weights", [2, 1, 3, 1, 2, 1], [0.2068965517, 1.8160919540], [1.4165238556, 0.3855289616]),
    ],
)
def test_zero_weights_and_counts(option, w, estimates, errors, csv):
    fit = recta.fit(csv(x=X, y=Y, w=w), "y ~ x", **{option: "w"})
    assert column(fit) + column(fit, "std_error") == approx(estimates + errors)


def test_leverage_one_under_hc3():
    fit = recta.fit(BASE | {"d": [0, 0, 0, 0, 0, 1]}, "y ~ x + d", se="hc3")
    assert column(fit) == approx([1.3, 1.5, 2.7])
    assert column(fit, "std_error") == approx([0.8139410298, 0.2, None])
    assert "row 6" in said(fit).lower()


def test_an_unseen_level(csv):
    found = recta.fit(csv(g="aabbcc", y=Y), "y ~ g").predict(csv("new.csv", g="bq"))
    assert found["prediction"].to_list() == approx([6, None])
    assert "`q`" in found["note"][1]


def test_new_rows_in_another_order_or_with_a_gap(csv):
    both, one = recta.fit(BASE, "y ~ x + z"), recta.fit(BASE, "y ~ x")
    assert both.predict(csv(z=[2], x=[7]))["prediction"][0] == approx(16.4912472648)
    found = one.predict(csv(x=[7, None, 9]))
    assert found["prediction"].to_list() == approx([13.6, None, 17.3714285714])
    assert "`x`" in found["note"][1]


def test_levels_called_na_or_none(csv):
    g = ["EU", "EU", "NA", "NA", "None", "None", "AS", "AS"]
    assert column(recta.fit(csv(g=g, y=[*Y, 1, 3]), "y ~ g")) == approx([2, 2, 4, 9])


@pytest.mark.parametrize("name", ["año", "precio m2", "2024T1", "Nº", "x-z"])
def test_ordinary_names(name, csv):
    path = csv(**{name: [1, 4, 2, 8, 5, 7]}, y=Y)
    for fit in (
        recta.fit(path, y="y", x=name),
        recta.fit(path, y="y"),
        recta.fit(path, f"y ~ `{name}`"),
    ):
        assert column(fit) == approx([1.96, 1.12])


def test_one_marker_among_numbers(csv):
    fit = recta.fit(csv(x=[1, 2, "?", 3, 4, 5, 6, 2], y=[3, 5, 7, 4, 8, 9, 13, 6]), "y ~ x")
    assert column(fit) == approx([1.0588235294, 1.7647058824])
    assert "`?`" in said(fit)


def test_thousands_or_decimals(write):
    path = write("m2;precio\n50;95.500\n70;128.000\n90;171.250\n110;199.900\n")
    with pytest.raises(recta.RectaError, match=r"precio.*--decimal"):
        recta.fit(path, "precio ~ m2")
    assert column(recta.fit(path, "precio ~ m2", decimal=",")) == approx([6082.5, 1782.25])


def test_nothing_left(csv):
    with pytest.raises(recta.RectaError, match=r"1 usable row.* 3 coefficients.*2 rows.*`z`"):
        recta.fit(csv(x=[1, 2, 3], z=[2, None, None], y=[3, 5, 4]), "y ~ x + z")


def test_the_printed_equation_can_be_used(csv):
    lines = str(recta.fit(csv(year=range(2001, 2007), y=Y), "y ~ year")).splitlines()
    _, _, intercept, _, slope = next(line for line in lines if " = " in line).split()
    assert float(intercept) + 2007 * float(slope.partition("·")[0]) == approx(13.6, abs=0.05)


@pytest.mark.parametrize("step", [1, -1])
def test_a_totals_row(step, csv):
    columns = {"id": [*"abcdef", "Total"], "x": [*X, 21], "y": [*Y, 42]}
    fit = recta.fit(csv(**{name: cells[::step] for name, cells in columns.items()}), "y ~ x")
    assert fit.coef["x"] == approx(SLOPE)
    assert "a total" in said(fit)
    assert recta.fit(csv(x=[1, 2, 3], y=[1, 2, 3]), "y ~ x").rows.used == 3


def test_leaks_and_identifiers():
    table = (
        flats().select("m2", "price", each=pl.col("price") / pl.col("m2")).with_row_index("n", 1)
    )
    fit = recta.fit(table.with_columns(ref="F" + pl.col("n").cast(str)), "price ~ .")
    assert {left["column"] for left in fit.to_dict()["left_out"]} == {"n", "ref"}
    assert any("`each`" in finding.message for finding in fit.findings if "leak" in finding.code)


@pytest.mark.parametrize("name", ["table.csv", "renamed.csv"])
def test_a_file_that_grew(name, write):
    fit = recta.fit(write(flats().head(200).write_csv()), "price ~ m2")
    assert fit.update(write(flats().write_csv(), name)).rows.used == 300


@pytest.mark.parametrize(
    "text", ["firm,x\nAlfa,1\nBeta,3\nTotal,4\n", "firm,x\nAlfa,1\n\nB7,\nB8,\n"]
)
def test_new_rows_that_look_like_a_footer(text, write, tmp_path, capsys):
    fit, path = recta.fit(BASE, "y ~ x"), write(text)
    fit.save(tmp_path / "model.json")
    assert main(["predict", str(tmp_path / "model.json"), str(path), "--json"]) == 0
    on_dask = fit.predict(dd.read_csv(path)).compute()
    assert len(json.loads(capsys.readouterr().out)) == len(fit.predict(path)) == len(on_dask) == 3


def test_carried_columns():
    written = recta.fit(BASE, "y ~ x").predict(CASES / "carried.xlsx").write_csv()
    assert "25:30" in written
    assert "01001" in written


def test_the_order_of_files(csv):
    first = csv("a.csv", g=["NA", "NA", "red", "red", "blue", "blue"], x=X, y=Y)
    second = csv("b.csv", g=["NA", "red", "red", "blue", "blue", "red"], x=[*Z[:5], "NA"], y=X)
    assert recta.fit([first, second], "y ~ x + g").coef == approx(
        recta.fit([second, first], "y ~ x + g").coef
    )


def test_codes_that_look_like_numbers(csv):
    groups = recta.fit(csv(x=X, y=Y, zip=["01001", "1001"] * 3), "y ~ x", by="zip")
    assert groups.table()["zip"].to_list() == ["01001", "1001"]


@pytest.mark.parametrize(
    "cells",
    [["w" * 140_000, *"bcdef"], ['5"', "b", '"c\nd"', *"def"], ["x^2", *"bcdef"]],
    ids=range(3),
)
def test_odd_cells_in_an_unused_column(cells, csv):
    assert recta.fit(csv(note=cells, x=X, y=Y), "y ~ x").coef["x"] == approx(SLOPE)


def test_every_column_of_x_is_used():
    fit = recta.fit(pd.DataFrame({"const": 1, "x": X}), np.add(Y, 100), intercept=False)
    assert fit.coef == approx({"const": 100.4, "x": SLOPE})


def test_indexes_out_of_step():
    table = pd.DataFrame(BASE)
    with pytest.raises(recta.RectaError, match="different pandas indexes"):
        recta.fit(table[["x"]], table.y.sort_values(ascending=False))


def test_a_declared_order():
    levels = ["low", "mid", "high"]
    g = pl.Series(np.repeat(levels, 2), dtype=pl.Enum(levels))
    assert column(recta.fit({"g": g, "y": Y}, "y ~ g")) == approx([4, 2, 7])


def test_a_time_without_a_zone(csv):
    hours = [datetime(2024, 7, 1, 2 + x, tzinfo=ZoneInfo("Europe/Madrid")) for x in X]
    fit = recta.fit({"t": hours, "y": Y}, "y ~ t")
    assert fit.predict(csv(t=["2024-07-01 09:00"]))["prediction"][0] == approx(13.6)


def test_levels_and_names():
    dose = np.repeat(np.float32([0.1, 0.2, 0.3]), 2)
    assert recta.fit({"d": dose, "y": Y}, "y ~ C(d)").predict({"d": [0.2]})["prediction"][
        0
    ] == approx(6)
    assert len(recta.fit({"g": list("aabbab"), "g[b]": X, "y": Y}, "y ~ g + `g[b]`").coef) == 2


def test_least_norm():
    indicators = np.repeat(np.eye(3), 2, axis=0)
    unseen = (
        LinearRegression().fit(indicators, np.repeat([10, 20, 90], 2)).predict(np.zeros((1, 3)))
    )
    assert unseen == approx([40])
    assert Ridge(alpha=0).fit(np.c_[X, X], Y).coef_ == approx([SLOPE / 2] * 2)


def test_arrays_of_dates():
    days = (np.datetime64("2024-01-01") + np.arange(7))[:, None]
    assert LinearRegression().fit(days[:6].astype("M8[ns]"), Y).predict(days[6:]) == approx([13.6])
