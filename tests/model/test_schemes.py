"""Rows are held out as the model will be used: later ones in a series, and whole clusters."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import recta

MONTHS = [date(2001 + at // 12, at % 12 + 1, 1) for at in range(120)]
NOISE = np.random.default_rng(0).normal(size=120)
SERIES = pl.DataFrame({"date": MONTHS, "y": 0.1 * np.arange(120) + NOISE, "x": NOISE[::-1]})


@pytest.mark.parametrize("order", [range(120), np.random.default_rng(0).permutation(120)])
def test_a_series_is_scored_by_fits_on_its_earlier_rows(order):
    fit = recta.fit(SERIES[list(order)], "y ~ date")
    days, y, misses = SERIES["date"].to_physical().to_numpy(), SERIES["y"].to_numpy(), []
    for start in range(60, 120, 12):
        line = np.polyfit(days[:start], y[:start], 1)
        misses += list(y[start : start + 12] - np.polyval(line, days[start : start + 12]))
    assert (fit.cv.scheme, fit.cv.by, fit.cv.folds) == ("time", "date", 5)
    assert fit.cv.rmse == pytest.approx(np.sqrt(np.mean(np.square(misses))))


def test_the_test_rows_of_a_series_are_its_latest():
    rows = recta.fit(SERIES, "y ~ date", test_size=0.25).table("rows")
    assert rows.filter(set="test")["date"].min() == pytest.approx(rows["date"][90])


@pytest.mark.parametrize(
    ("data", "formula", "options", "scheme"),
    [
        (SERIES, "y ~ date", {"shuffle": True}, "random"),
        (SERIES, "y ~ x", {}, "random"),
        (SERIES, "y ~ x", {"time": "date"}, "time"),
        (SERIES, "y ~ date", {"method": "lasso"}, "time"),
        (SERIES, "y ~ date", {"quantile": 0.7}, "time"),
        (SERIES.with_columns(year=pl.int_range(1900, 2020)), "y ~ year", {}, "time"),
        (pl.concat([SERIES.with_columns(g=pl.lit(g)) for g in "ab"]), "y ~ date + g", {}, "time"),
        (
            SERIES.with_columns(
                date=pl.Series([MONTHS[0] + timedelta(int(300 * v)) for v in NOISE])
            ),
            "y ~ date",
            {},
            "random",
        ),
    ],
)
def test_the_scheme(data, formula, options, scheme):
    assert recta.fit(data, formula, **options).cv.scheme == scheme


def panel():
    random, firm = np.random.default_rng(0), np.arange(30).repeat(8)
    x = random.normal(size=240)
    return pl.DataFrame(
        {
            "firm": firm,
            "name": [f"firm {at}" for at in firm],
            "region": [f"r{at % 3}" for at in firm],
            "size": random.normal(size=30)[firm],
            "x": x,
            "y": x + 9 * random.normal(size=30)[firm] + random.normal(size=240),
        }
    )


@pytest.mark.parametrize(
    ("formula", "scheme"),
    [("y ~ x + C(firm)", "random"), ("y ~ x + name", "random"), ("y ~ x + region", "clusters")],
)
def test_folds_do_not_hold_out_the_levels_that_are_estimated(formula, scheme):
    cv = recta.fit(panel(), formula, cluster="firm").cv
    assert cv.scheme == scheme
    assert (cv.rmse < 1.3) == (scheme == "random")


@pytest.mark.parametrize("determined", ["size", "region"])
def test_what_a_category_determines_gives_way_to_it(determined):
    alone = recta.fit(panel(), "y ~ x + name", cluster="firm")
    for formula in (f"y ~ {determined} + x + name", f"y ~ x + name + {determined}"):
        slopes = recta.fit(panel(), formula, cluster="firm").coef
        assert {term for term, slope in slopes.items() if slope is not None} == set(alone.coef)
        assert {term: slopes[term] for term in alone.coef} == pytest.approx(alone.coef)


@pytest.mark.parametrize("months", [range(1, 13), list("abcdefghijkl")], ids=["numbers", "names"])
def test_a_year_and_a_month_in_two_columns_are_a_series(months):
    noise = np.random.default_rng(0).normal(size=84)
    rows = {
        "Año": np.arange(2015, 2022).repeat(12),
        "Mes": list(months) * 7,
        "y": np.arange(84) + noise,
    }
    for fit in (recta.fit(rows, "y ~ Año + C(Mes)"), recta.auto(rows, y="y")):
        assert (fit.cv.scheme, fit.cv.by) == ("time", "Año")
        assert fit.cv.rmse < 2
