import numpy as np
import polars as pl
import pytest
from base import BASE, flats

import recta
from recta.design import screening


def reasons(fit):
    return {left.column: left.reason for left in fit.left_out}


def test_labels_are_left_out_and_measurements_kept():
    table = flats(60).with_columns(
        fila=pl.int_range(1, 61),
        counter=pl.int_range(60),
        customerID=pl.int_range(60).shuffle(0) * 7 + 5000,
        reference=pl.format("A-{}", pl.int_range(60)),
        remarks=pl.format("a bright flat on floor {}", pl.int_range(60)),
        country=pl.lit("ES"),
        floors=pl.lit(3),
        pool=pl.when(pl.int_range(60) < 45).then(pl.col("m2").sqrt()),
        year=pl.int_range(1961, 2021),
        income=pl.int_range(60).shuffle(1) * 131 + 9000,
    )
    fit = recta.fit(table, y="price")
    assert reasons(fit) == {
        "fila": "row_number",
        "counter": "row_number",
        "customerID": "identifier",
        "reference": "identifier",
        "remarks": "free_text",
        "country": "constant",
        "floors": "constant",
        "pool": "missing",
    }
    assert {"m2", "age", "sold", "year", "income", "lift[true]", "area[Sur]"} <= set(fit.coef)
    assert "`pool` (25%)" in fit.text()


@pytest.mark.parametrize("name", ["x", "day", "Mes", "dose"])
def test_a_scale_that_counts_from_one_is_a_measurement(name):
    assert name in recta.fit(flats(40).with_row_index(name, 1), y="price").coef


def test_a_named_column_is_never_left_out():
    fit = recta.fit(BASE | {"id": [1, 2, 3, 5, 4, 6]}, "y ~ . + id")
    assert (list(fit.coef), fit.left_out) == (["x", "z", "id"], [])


def test_columns_with_a_role_are_not_predictors():
    fit = recta.fit(flats(), "price ~ .", weights="w", cluster="area")
    assert list(fit.coef) == ["m2", "age", "lift[true]", "sold"]


def test_the_whole_table_decides_what_is_constant_or_sparse(monkeypatch):
    monkeypatch.setattr(screening, "JUDGED_VALUES", 50)
    row, noise = pl.int_range(1000), pl.Series(np.random.default_rng(0).standard_normal(1000))
    table = flats(1000).select(
        "price",
        varies_late=(row > 900).cast(int),
        starts_late=pl.when(row > 70).then(noise),
        stops_early=pl.when(row < 800).then(pl.col("m2")),
    )
    fit = recta.fit(list(table.iter_slices(60)), "price ~ .")
    assert (list(fit.coef), reasons(fit)) == (
        ["varies_late", "starts_late"],
        {"stops_early": "missing"},
    )
    assert fit.rows.used == 929


def test_nothing_left_is_an_error():
    with pytest.raises(recta.RectaError, match=r"No column is left.*`name`"):
        recta.fit({"name": list("abcdef"), "y": BASE["y"]}, y="y")


@pytest.mark.parametrize("name", ["load", "peso", "stress (MPa)"])
def test_a_quantity_may_run_one_two_three(name):
    table = flats(20).select("price", "m2").with_columns(pl.int_range(1, 21).alias(name))
    assert name in recta.fit(table, y="price").coef


def test_counting_is_a_scale_when_nothing_else_is_left():
    table = flats(20).select("price", coats=pl.int_range(1, 21), country=pl.lit("ES"))
    assert reasons(recta.fit(table, y="price")) == {"country": "constant"}
